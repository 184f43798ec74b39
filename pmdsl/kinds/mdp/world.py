"""A decision problem as arrays, with the names of its states, actions and signals."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pmdsl.core.arrays import Array, Floats, Ints
from pmdsl.core.errors import Error, listing
from pmdsl.core.labels import Value, label_text
from pmdsl.core.series import Series
from pmdsl.core.shapes import Record
from pmdsl.core.terms import mentioned
from pmdsl.engines.decisions.model import Decisions
from pmdsl.engines.states.space import Space
from pmdsl.variables.floats import Arithmetic
from pmdsl.variables.population import Population


@dataclass(eq=False)
class World:
    """`signs` gives the signal of each outcome, in a POMDP. `fault` is something undefined in the model.

    The states that lead to it are left out. If the start is among those, `safe_steps` says how far off it is from each.
    """

    states: Space
    actions: Space
    signals: Space
    decisions: Decisions
    start: Floats | None
    signs: Ints | None = None
    fault: Error | None = None
    safe_steps: Floats | None = None

    def require_safe(self, states: Any, left: int | None) -> None:
        """Refuse to run so many steps from these states, if that could come to the fault."""
        if self.fault and self.safe_steps is not None and self.safe_steps[states].min() < (left or math.inf):
            raise Error(
                f"with so many steps left, the run can go wrong {self.fault.message}", self.fault.span, self.fault.hint
            )

    @property
    def first_belief(self) -> Floats:
        """The start, or without one, every state in which the run goes on."""
        is_open = ~self.decisions.is_terminal
        return np.asarray(is_open / max(is_open.sum(), 1)) if self.start is None else self.start

    @property
    def omissions(self) -> list[str]:
        fate = "are left out" if self.safe_steps is None else "within the steps left have no answer"
        return [f"states that can come to this fault {fate}: {self.fault.message}"] if self.fault else []

    def state(self, formulas: Sequence[Value]) -> int:
        """The one state that the formulas pick."""
        space = self.states
        if missing := [name for name in space.parts if name not in mentioned(formulas)]:
            hint = f"give {listing([f'`{name}`' for name in space.parts])}; `values()` and `policy()` list every state"
            raise Error(f"a state needs a value for `{missing[0]}`", hint=hint)
        found = np.flatnonzero(fitting(space, formulas))
        if not len(found) and self.fault:
            raise Error(f"no such state can be solved: {self.fault.message}", self.fault.span, self.fault.hint)
        if len(found) != 1:
            is_wall = space.codes is not None and not len(found)
            hint = "it is a wall, or cannot be reached from the start" * is_wall
            raise Error(
                "there is no such state" if not len(found) else f"this fits {len(found):,} states, not one", hint=hint
            )
        return int(found[0])


def fitting(space: Space, formulas: Sequence[Value]) -> Array:
    return Population(space.columns, np.ones(space.size), Arithmetic(space.domain_of, space.context)).holds(formulas)


def labels_of(space: Space, numbers: Ints) -> dict[str, Series]:
    """Each part's labels for these members, and `?` for -1."""
    return {
        part: Series(np.where(numbers < 0, size, space.columns[part][numbers]), [*space.domain_of(part).labels, None])
        if numbers.min(initial=0) < 0 or not isinstance(space.domain_of(part).labels, range)
        else Series(space.domain_of(part).column[space.columns[part][numbers]])
        for part, size in zip(space.parts, space.sizes, strict=True)
    }


def label_of(space: Space, number: int) -> Value:
    """A member as the label of its one part, or as a record of several."""
    labels = _labels(space, number)
    return next(iter(labels.values())) if len(labels) == 1 else Record.of(labels)


def text_of(space: Space, number: int, is_named: bool = True) -> str:
    pairs = _labels(space, number).items()
    return ", ".join(f"{name} = " * is_named + label_text(label) for name, label in pairs)


def _labels(space: Space, number: int) -> Mapping[str, Value]:
    return {part: space.domain_of(part).labels[space.columns[part][number]] for part in space.parts}
