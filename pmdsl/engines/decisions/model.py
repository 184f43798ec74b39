"""An MDP as arrays, and a solution of one."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pmdsl.core.arrays import Flags, Floats, Ints, offsets, spans
from pmdsl.core.context import Context


@dataclass(frozen=True, eq=False)
class Decisions:
    """A choice is an action in a state. State s has those from `firsts[s]` up to `firsts[s + 1]`; with none, it is
    terminal and has its `worths`. Each choice has an expected reward and a row, which several may share.

    Row r lists its outcomes from `starts[r]` on, and may list a state twice. `gains` is how far each outcome's
    reward is from the expected one, or is empty.
    """

    firsts: Ints
    actions: Ints
    rewards: Floats
    rows: Ints
    starts: Ints
    targets: Ints  # uint32
    chances: Floats
    worths: Floats
    discount: float
    gains: Floats = field(default_factory=lambda: np.zeros(0))

    @property
    def size(self) -> int:
        return len(self.worths)

    @cached_property
    def is_terminal(self) -> Flags:
        return np.asarray(self.firsts[1:] == self.firsts[:-1])

    @cached_property
    def owners(self) -> Ints:
        """Each choice's state."""
        return np.arange(self.size).repeat(np.diff(self.firsts))

    @cached_property
    def widths(self) -> Ints:
        """How many outcomes each choice has."""
        return np.diff(self.starts)[self.rows]

    def outcomes(self, choices: Ints, context: Context) -> tuple[Ints, Ints]:
        """For each outcome of these choices: the choice's place among them, and the outcome's number."""
        widths = self.widths[choices]
        context.reserve(64.0 * widths.sum(), "the transitions, written out for each action")
        return np.arange(len(choices)).repeat(widths), spans(self.starts[self.rows[choices]], widths)

    def only(self, choices: Ints, **changes: Any) -> Decisions:
        """With just these choices, which rise. A state that loses all of its own is terminal."""
        firsts = offsets(np.bincount(self.owners[choices], minlength=self.size))
        kept = {name: getattr(self, name)[choices] for name in ("actions", "rewards", "rows")}
        return replace(self, **{"firsts": firsts, **kept, **changes})

    def nearest(self, state: int, depths: Ints, context: Context) -> int:
        """The goal that this state is nearest, given each state's steps from one."""
        while depths[state]:
            outcomes = self.outcomes(np.arange(self.firsts[state], self.firsts[state + 1]), context)[1]
            state = next(x for x in self.targets[outcomes].tolist() if depths[x] == depths[state] - 1)
        return state

    def worth_of(self, state: int, values: Floats) -> Floats:
        """The value of each of a state's choices, where `values` may be infinite."""
        own = np.arange(self.firsts[state], self.firsts[state + 1])
        places = spans(self.starts[self.rows[own]], self.widths[own])
        with np.errstate(invalid="ignore"):
            later = np.add.reduceat(self.chances[places] * values[self.targets[places]], offsets(self.widths[own])[:-1])
        return np.asarray(self.rewards[own] + self.discount * later)


class Solution(NamedTuple):
    """Each state's value and best choice, or -1 for none. No value is off by more than `bound`, or None if exact.

    `later` has the values one step on, where those differ.
    """

    values: Floats
    choices: Ints
    bound: float | None = None
    iterations: int = 0
    later: Floats | None = None
