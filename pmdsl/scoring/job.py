"""A job as plain text, from which any process can build the same scorer."""

from __future__ import annotations

import json
import zlib
from collections.abc import Mapping
from typing import NamedTuple

from pmdsl import __version__
from pmdsl.core.context import Context
from pmdsl.core.errors import Error, Unsupported
from pmdsl.core.source import Source
from pmdsl.data.sheet import Chunk, Sheet
from pmdsl.evaluation.functions import BUILTINS
from pmdsl.evaluation.model import Model
from pmdsl.evaluation.scope import Binding, Function, Scope
from pmdsl.interpreter.interpreter import Interpreter
from pmdsl.syntax import printer, spell, tree

# The name of the model that a query asks if it names none.
CURRENT = ""


class Job(NamedTuple):
    """`models` has the source and the standing evidence of each model, and `lets` the other names that are used."""

    models: Mapping[str, tuple[str, list[str]]]
    lets: str
    query: str
    column: str | None
    sheet: Sheet
    sample: Chunk
    is_short: bool
    separator: str
    backend: str | None
    seed: int
    memory: int
    timeout: float | None

    def packed(self) -> bytes:
        return zlib.compress(json.dumps([__version__, *self]).encode(), 1)

    @classmethod
    def unpacked(cls, data: bytes) -> Job:
        version, *fields = json.loads(zlib.decompress(data))
        if version != __version__:
            raise Error(f"a worker has pmdsl {__version__}, and this is {version}", hint="install one version on all")
        job = cls(*fields)
        return job._replace(sheet=Sheet(*job.sheet), sample=Chunk(*job.sample))

    def loaded(self, context: Context) -> tuple[dict[str, Model], Scope]:
        """The models by name, and the names that the query sees."""
        models, outer = {}, Interpreter(context)
        for name, (source, standing) in self.models.items():
            inner = Interpreter(context)
            inner.run_source(Source("<model>", source), "load")
            model = models[name] = inner.model()
            model.observe(standing, check=False)
            model.scope, outer.scope.names[name] = outer.scope, Binding("model", model)
        outer.current = models.get(CURRENT)
        outer.run_source(Source("<model>", self.lets), "load")
        return models, outer.scope


def sources(model: Model, query: tree.Node) -> tuple[dict[str, tuple[str, list[str]]], str]:
    """The `models` and the `lets` of a job."""
    models: dict[str, Model] = {}
    lets: dict[str, str] = {}

    def gather(root: tree.Node, scope: Scope) -> None:
        places: list[tree.Node] = []
        for node in tree.walk(root):
            if isinstance(node, tree.Call) and (asked := model.queries.get(getattr(node.callee, "text", ""))):
                models[CURRENT] = model
                # In `logP(text)`, the name stands for the row, even if a `let` holds a whole corpus under it.
                places += node.args[: sum(parameter.role == "Data" for parameter in asked.parameters[:1])]
            if isinstance(node, tree.Call) and isinstance(callee := node.callee, tree.Name | tree.Field):
                is_query = isinstance(callee, tree.Field) or not (callee.text in BUILTINS or scope.find(callee.text))
                if is_query and root is not query:
                    hint = "write the query itself in the expression"
                    raise Unsupported("a query inside a function would not be given the row", node.span, hint)
                # The model can then say what it lacks.
                models.update({CURRENT: model} if is_query and isinstance(callee, tree.Name) else {})
            if not isinstance(node, tree.Name) or node in places or node.text in (*lets, *model.vocabulary.domains):
                continue
            binding = model.vocabulary.constants.names.get(node.text) or scope.find(node.text)
            if binding is None and node.text == model.name:
                models[node.text] = model
            if binding is None or binding.role not in ("let", "model"):
                continue
            if isinstance(value := binding.get(), Model):
                models[node.text] = value
                continue
            head = f"let {printer.name(node.text)}"
            if isinstance(value, Function):
                gather(value.body, value.scope)
                head += f"({', '.join(map(printer.name, value.parameters))})"
            try:
                body = printer.expression(value.body) if isinstance(value, Function) else spell.text_of(value)
            except Error:
                raise Unsupported(f"`score` cannot pass on `{node.text}`", node.span) from None
            lets[node.text] = f"{head} = {body}\n"

    gather(query, model.scope)
    return {name: (own.source(), list(own.standing)) for name, own in models.items()}, "".join(lets.values())
