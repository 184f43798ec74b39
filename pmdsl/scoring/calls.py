"""Find the calls of queries in an expression, and give each a place for the row."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import NamedTuple

from pmdsl.core.errors import Error, Unsupported
from pmdsl.core.labels import Domain, Value
from pmdsl.core.registry import KINDS
from pmdsl.core.terms import mentioned
from pmdsl.data.feeding import Feeder, Request
from pmdsl.evaluation.model import Model
from pmdsl.scoring.job import CURRENT, Job
from pmdsl.syntax import printer, tree


class Call(NamedTuple):
    """`name` is what the row is called in `node`. `args` and `given` are as the user wrote them."""

    node: tree.Call
    name: str
    feeder: Feeder
    args: Sequence[tree.Node]
    given: Sequence[tree.Node]

    def terms(self) -> tuple[list[Value], list[Value]]:
        """The arguments and the evidence, if they are all formulas."""
        model: Model = self.feeder.model
        args, given = (", ".join(map(printer.expression, nodes)) for nodes in (self.args, self.given))
        return model.parsed(args, "Formula"), model.parsed(given, "Formula")


def opened(query: tree.Node, models: Mapping[str, Model], job: Job) -> list[Call]:
    """Change each call so that it takes the row, as its first argument or as more evidence."""
    calls: list[Call] = []
    # What one part of the expression asks about is evidence for no part.
    parts = [x for node in tree.walk(query) if isinstance(node, tree.Call) for x in [*node.args, *node.given]]
    parts += [node.value for node in tree.walk(query) if isinstance(node, tree.Clause)]
    for node in [node for node in tree.walk(query) if isinstance(node, tree.Call)]:
        holder, name = CURRENT, getattr(node.callee, "text", "")
        if isinstance(node.callee, tree.Field):
            holder, name = getattr(node.callee.holder, "text", "?"), node.callee.name.text
            if name == "with" or not isinstance(node.callee.holder, tree.Name):
                hint = "name the model with `let` in the file, or use --set"
                raise Unsupported("`score` asks models that have a name", node.callee.span, hint)
        if (model := models.get(holder)) is None or name not in model.queries:
            continue
        declared, column, args = model.queries[name], job.column, list(node.args)
        is_argument = bool(declared.parameters) and declared.parameters[0].role == "Data"
        if not is_argument and (declared.given is None or declared.given.role != "Evidence"):
            continue
        if "model" in declared.shape or "grammar" in declared.shape:
            raise Error(f"`{name}` gives a model, which a cell cannot hold", node.span)
        if is_argument and args and not isinstance(first := args[0], tree.Entry | tree.Number):
            # `parse(review)` names the column, and `parse(sentence)` just marks the place.
            if not isinstance(first, tree.Name):
                raise Error("each row is put in this place", first.span, f"leave it empty: `{name}()`")
            is_heading = Domain(job.sheet.headings).find_loosely(first.text) is not None
            column, args = first.text if is_heading or first.text not in ("sentence", "text") else column, args[1:]
        request = Request(name, _named(model, parts), column, is_argument, job.is_short)
        calls.append(Call(node, f"row {len(calls)}", _feeder(model, job, request), args, node.given))
    for call in calls:
        row = tree.Name(call.node.span, call.name)
        if call.feeder.request.is_argument:
            call.node.args = [row, *call.args]
        else:
            call.node.given = [*call.given, row]
    return calls


def _feeder(model: Model, job: Job, request: Request) -> Feeder:
    module = f"{KINDS[model.kind].load().__module__.rpartition('.')[0]}.scoring"
    if find_spec(module) is None:
        hint = "it takes Bayes nets, models over time, grammars and n-gram models"
        raise Unsupported(f"`score` does not take a `{model.kind}` model", hint=hint)
    feeder: Feeder = import_module(module).Feeder(model, job.sheet, request)
    return feeder


def _is_query(call: tree.Call, model: Model) -> bool:
    return isinstance(call.callee, tree.Field) or getattr(call.callee, "text", "") in model.queries


def _named(model: Model, nodes: Sequence[tree.Node]) -> set[str]:
    """The variables that these arguments mention."""
    names: set[str] = set()
    for node in nodes:
        try:
            if any(isinstance(part, tree.Call) and _is_query(part, model) for part in tree.walk(node)):
                continue
            names.update(mentioned(model.parsed(printer.expression(node), "Formula")))
        except Error:
            # It is no formula, or it needs the loop around it. Any variable that it might mean counts.
            words = [part.text for part in tree.walk(node) if isinstance(part, tree.Name)]
            names.update(words, *(model.vocabulary.families.get(word, ()) for word in words))
    return names
