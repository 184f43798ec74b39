"""`sweep`: one expression for each value of a `let`, as a table and as a plot."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, NamedTuple

from pmdsl.core import limits
from pmdsl.core.answer import Answer
from pmdsl.core.errors import Error, ImpossibleEvidence, count, listing, unknown
from pmdsl.core.labels import Value, is_number, label_text
from pmdsl.core.operations import as_list, describe
from pmdsl.core.plots import MOST_LINES, Line, Lines, Plot, spans_decades
from pmdsl.core.shapes import Distribution, Record, Step, Table, to_float, weakest
from pmdsl.core.text import inline
from pmdsl.evaluation import asking
from pmdsl.evaluation.scope import Binding, Scope, Skipped, frozen, rebound
from pmdsl.syntax import printer, tree

if TYPE_CHECKING:
    from pmdsl.evaluation.evaluator import Evaluator

_USAGE = "write `sweep(P(X | Y), p: between(0, 1))`, or give a list or a range of values"
# The name, which no user can write, of the current model.
_CURRENT = ""


def sweep(evaluator: Evaluator, node: tree.Call, scope: Scope) -> Table:
    """The `let` changes as `--set` would change it: at the top of the file, and inside any model."""
    if len(node.args) != 2 or not isinstance(entry := node.args[1], tree.Entry) or isinstance(node.args[0], tree.Entry):
        raise Error("`sweep` takes an expression, and a `let` with its values", hint=_USAGE)
    if evaluator.is_inside:
        raise Error("`sweep` cannot stand inside a query or a model", hint=_USAGE)
    asked, name = node.args[0], getattr(entry.key, "text", entry.key.span.text)
    values = as_list(evaluator.known(entry.value, scope))
    if not len(values):
        raise Error("there is no value here to sweep over", entry.value.span, _USAGE)
    limits.require(len(values), limits.EVIDENCE_CASES, "values to sweep over", entry.value.span)
    bindings = _bindings(evaluator, asked, scope)
    if name not in (lets := _lets(bindings)):
        raise unknown("`let`", name, sorted(lets), entry.key.span, " behind this expression")

    results, parts, impossible = [], list[Answer](), list[str]()
    for place, value in enumerate(values[:1] if evaluator.is_dry else values):
        evaluator.context.check("sweeping", place / len(values))
        own, changed = evaluator.fresh(), rebound(bindings, {name: value}, is_deep=True)
        own.using, own.backends_offered = evaluator.using, evaluator.backends_offered
        try:
            if _CURRENT in changed:
                own.current = changed[_CURRENT].get()
                own.vocabulary = own.current.vocabulary
            results.append(asking.decided(own, asked, Scope(changed, scope)))
        except Error as error:
            if not isinstance(error, ImpossibleEvidence) or len(impossible) == len(values) - 1:
                for single in error.errors:
                    single.message = f"at {name} = {inline(value)}, {single.message}"
                raise
            results.append(None)
            impossible.append(inline(value))
        parts += own.answers
    if evaluator.is_dry:
        raise Skipped

    title = printer.expression(asked)
    table = _table(name, values, title, results, asked)
    backend = ", ".join(dict.fromkeys(part.backend for part in parts if part.backend)) or None
    answer = Answer(table, backend, weakest([part.status for part in parts]), _Swept(table, title, results))
    answer.query, answer.model = node.span.text, next((part.model for part in parts), None)
    answer.observed = list(dict.fromkeys(seen for part in parts for seen in part.observed))
    answer.notes = [
        *list(dict.fromkeys(note for part in parts for note in part.notes))[:5],
        *[f"the evidence is impossible where {name} is {listing(impossible, 'or')}"] * bool(impossible),
        *["`0..1` is two whole numbers; for those in between too, write `between(0, 1)`"] * (values == range(2)),
    ]
    evaluator.answers.append(answer)
    return table


def _bindings(evaluator: Evaluator, asked: tree.Expression, scope: Scope) -> dict[str, Binding]:
    """What the expression uses, with the current model if it asks one of that model's queries."""
    bindings, current = scope.captured_by(asked), evaluator.current
    called = {getattr(part.callee, "text", "") for part in tree.walk(asked) if isinstance(part, tree.Call)}
    if current and called.intersection(current.queries):
        holders = (found for other in scope if (found := scope.find(other)) and found.value is current)
        if (holder := next(holders, None)) is None:
            # A model that Python made has no name, and knows for itself how to change.
            holder = Binding("model", current)
            holder.lets, holder.recipe = current.lets, lambda _, overrides: (current.changed(overrides), ())
        bindings[_CURRENT] = holder
    return frozen(bindings)


def _lets(bindings: dict[str, Binding]) -> set[str]:
    found, met, pending = set[str](), set[Binding](), list(bindings.items())
    while pending:
        name, binding = pending.pop()
        found |= binding.lets | ({name} if binding.role == "let" else set())
        pending += binding.captured.items() if binding not in met else ()
        met.add(binding)
    return found


def _table(name: str, values: Sequence[Value], title: str, results: Sequence[Value], asked: tree.Expression) -> Table:
    """A distribution or a record gives a column for each of its keys."""
    rows = [
        dict(zip(x.keys.texts, x.values, strict=True)) if isinstance(x, Record) else {} if x is None else {title: x}
        for x in results
    ]
    for cell in (cell for row in rows for cell in row.values()):
        if cell is not None and not is_number(cell) and not isinstance(cell, str | bool):
            hint = "pick a part of it, as in `mpe().logP`"
            raise Error(f"`sweep` takes numbers, labels or a record of them, not {describe(cell)}", asked.span, hint)
    keys = list(dict.fromkeys(key for row in rows for key in row)) or [title]
    cells = [
        [
            to_float(value) if isinstance(value, Fraction) else value,
            *(row.get(key, 0 if isinstance(result, Distribution) else None) for key in keys),
        ]
        for value, row, result in zip(values, rows, results, strict=True)
    ]
    return Table.of_rows([name, *keys], cells)


class _Swept(NamedTuple):
    table: Table
    title: str
    results: Sequence[Value]
    is_visual: bool = True

    def steps(self) -> Sequence[Step]:
        name, values = next(iter(self.table.columns)), count(len(self.table), "value")
        return [Step(f"For each of the {values} of {name}, build what rests on it again, and find {self.title}.")]

    def diagram(self, caption: Sequence[str], tables: bool) -> Plot:
        (name, values), *columns = self.table.columns.items()
        is_numeric = all(map(is_number, values))
        order = sorted(range(len(values)), key=values.__getitem__) if is_numeric else range(len(values))
        xs = [values[at] if type(values[at]) is int else to_float(values[at]) for at in order] if is_numeric else order
        is_one = any(isinstance(result, Distribution) for result in self.results)
        if is_one and len(columns) > MOST_LINES:
            columns = sorted(columns, key=lambda column: -max(x or 0 for x in column[1]))[:MOST_LINES]
            caption = [*caption, f"the {MOST_LINES} likeliest values"]
        panels = [_panel(key, xs, [cells[at] for at in order]) for key, cells in columns]
        if is_one or _are_on_one_scale([list(cells) for _, cells in columns]):
            lines = [panel.lines[0]._replace(name=panel.up) for panel in panels]
            panels = [Lines(self.title, lines, is_share=is_one)]
        labels = () if is_numeric else list(map(inline, values))
        return Plot(caption, name, panels, labels, is_numeric and spans_decades(xs))


def _are_on_one_scale(columns: Sequence[Sequence[Value]]) -> bool:
    """Whether their ranges overlap, so that what matters is where they cross."""
    numbers = [[cell for cell in cells if cell is not None] for cells in columns]
    if not 1 < len(columns) <= MOST_LINES or not all(cells and all(map(is_number, cells)) for cells in numbers):
        return False
    return bool(max(map(min, numbers)) <= min(map(max, numbers)))


def _panel(title: str, xs: Sequence[float], cells: Sequence[Value]) -> Lines:
    if not all(cell is None or is_number(cell) for cell in cells):
        labels = list(dict.fromkeys(label_text(cell) for cell in cells if cell is not None))
        places = [math.nan if cell is None else labels.index(label_text(cell)) for cell in cells]
        return Lines(title, [Line("", xs, places, "steps")], labels=labels)
    ys = [math.nan if cell is None else to_float(cell) for cell in cells]
    errors = [2 * (cell.error or 0) if getattr(cell, "status", "") == "sampled" else 0 for cell in cells]
    low, high = ([y + sign * error for y, error in zip(ys, errors, strict=True)] for sign in (-1, 1))
    band = (low, high) if any(errors) else None
    return Lines(title, [Line("± 2 standard errors" * bool(band), xs, ys, "dotted" if len(xs) < 60 else "plain", band)])
