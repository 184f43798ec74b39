"""Names in a model over time: `X[3]`, `X[t-1]` and `X'`."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING, Any, TypeVar

from pmdsl.core import limits
from pmdsl.core.errors import Error
from pmdsl.core.labels import At, Value, base_of, is_number
from pmdsl.core.operations import as_integer, describe
from pmdsl.core.shapes import Record
from pmdsl.core.terms import Op, Ref, Term, branches, is_op, substituted
from pmdsl.evaluation.evaluator import Evaluator
from pmdsl.evaluation.scope import Scope, Vocabulary
from pmdsl.syntax import tree

if TYPE_CHECKING:
    from pmdsl.variables.timed.grid import Grid
    from pmdsl.variables.timed.model import Process

Held = TypeVar("Held")
_LAST_STEP = 10**18


class ByStream(dict[str, Held]):
    """A dict by stream, in which a stream at any step finds the stream's entry."""

    def __getitem__(self, name: str) -> Held:
        return super().__getitem__(base_of(name))

    def __setitem__(self, name: str, value: Held) -> None:
        super().__setitem__(base_of(name), value)

    def __contains__(self, name: Any) -> bool:
        return super().__contains__(base_of(name))

    def get(self, name: str, default: Any = None) -> Any:
        return super().get(base_of(name), default)


def is_now(node: tree.Node, scope: Scope) -> bool:
    """Whether the expression mentions `t`, the present step."""
    is_taken = getattr(scope.find("t"), "is_local", False)
    return not is_taken and any(isinstance(part, tree.Name) and part.text == "t" for part in tree.walk(node))


def offset_of(evaluator: Evaluator, index: tree.Expression, scope: Scope) -> int:
    """k, for an index that comes to t + k."""
    offset, later, far = (evaluator.known(index, scope.inner("t", now)) for now in (0, 1, 1009))
    if not all(map(is_number, (offset, later, far))) or (later, far) != (offset + 1, offset + 1009):
        raise Error("a step is `t`, or `t` plus or minus a whole number", index.span)
    limits.require(abs(offset), limits.LAG, "steps in a lag", index.span)
    return as_integer(offset)


def step_of(step: Value, index: tree.Expression) -> int:
    if not is_number(step) or abs(step) > _LAST_STEP or step != int(step):
        raise Error(f"a step is a whole number up to 10^18, and this is {describe(step)}", index.span)
    return int(step)


def moved(name: str, by: int) -> str:
    """A stream, or a stream at some step, this many steps later."""
    step, is_relative = (name.step + by, name.is_relative) if isinstance(name, At) else (by, True)
    return At(base_of(name), step, is_relative) if step or not is_relative else base_of(name)


class TimedVocabulary(Vocabulary):
    is_timed = True

    def __init__(
        self, domains: ByStream[Any], statics: Collection[str], grid: Grid | None, constants: Scope | None = None
    ) -> None:
        super().__init__(domains, constants)
        self.statics = statics
        self.grid = grid

    def stepped(self, evaluator: Evaluator, holder: Value, index: tree.Expression | None, scope: Scope) -> Value:
        if isinstance(holder, tuple) and index is None and all(isinstance(part, Term) for part in holder):
            return tuple(self.stepped(evaluator, part, None, scope) for part in holder)
        if not isinstance(holder, Term) or not holder.variables or any(map(_has_items, branches(holder))):
            return None
        if timed := [name for name in holder.variables if isinstance(name, At) and not name.is_relative]:
            raise Error(f"`{timed[0]}` has its step already")
        if index is None or is_now(index, scope):
            by = 1 if index is None else offset_of(evaluator, index, scope)
            return substituted(holder, lambda ref: ref if ref.name in self.statics else Ref(moved(ref.name, by)))
        steps = evaluator.value(index, scope)
        if isinstance(steps, Term):
            raise Error("a step cannot depend on a variable", index.span)
        if isinstance(steps, range | tuple):
            return tuple(self._at(holder, step_of(step, index)) for step in steps)
        return self._at(holder, step_of(steps, index))

    def call(self, evaluator: Evaluator, node: tree.Call, scope: Scope) -> Value:
        if getattr(node.callee, "text", "") != "wall":
            return None
        if self.grid is None:
            raise Error("`wall` needs a grid", node.span, 'draw one with `grid """…"""`')
        if len(node.args) != 1 or node.given:
            raise Error("`wall` takes a direction", node.span, "write `wall(north)`")
        return self.grid.wall(evaluator.value(node.args[0], scope, may_be_label=True), node.span)

    def _at(self, term: Term, step: int) -> Value:
        def fixed(ref: Ref) -> Ref:
            return ref if ref.name in self.statics else Ref(At(base_of(ref.name), step + getattr(ref.name, "step", 0)))

        return substituted(term, fixed)


def _has_items(value: Value) -> bool:
    is_picked = isinstance(value, Op) and value.op == "item" and value.keys is None
    return is_picked or isinstance(value, tuple | range | Record) or is_op(value, "list", "record", "..")


def vocabulary_of(process: Process, constants: Scope | None = None) -> TimedVocabulary:
    statics = {name for name, stream in process.streams.items() if stream.role == "static"}
    domains = ByStream({name: stream.domain for name, stream in process.streams.items()})
    return TimedVocabulary(domains, statics, process.grid, constants)
