"""A POMDP as arrays, and what its solvers give."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pmdsl.core.arrays import Floats, Ints


class Hidden(NamedTuple):
    """Row `state * actions + action` lists what may follow, from `starts[row]` up to `starts[row + 1]`: the next
    state, the signal that is observed, and the chance of both. A row sums to 1, and may list an outcome twice.

    `rewards[state, action]` is the expected reward.
    """

    signal_count: int
    starts: Ints
    targets: Ints
    signals: Ints
    chances: Floats
    rewards: Floats
    discount: float

    def following(self, belief: Floats, action: int) -> Floats:
        """The chance of each signal together with each next state."""
        states, actions = self.rewards.shape
        sources = np.flatnonzero(belief)
        firsts = self.starts[sources * actions + action]
        widths = self.starts[sources * actions + action + 1] - firsts
        own = np.arange(widths.sum()) + (firsts - widths.cumsum() + widths).repeat(widths)
        cells, shares = (
            self.signals[own] * states + self.targets[own],
            belief[sources].repeat(widths) * self.chances[own],
        )
        return np.bincount(cells, shares, self.signal_count * states).reshape(-1, states)


class Plans(NamedTuple):
    """Each row of `vectors` is what a plan is worth in each state, and `actions` has each plan's first action.

    The optimal value of the belief that was asked about lies from `lower` to `upper`.
    """

    vectors: Floats
    actions: Ints
    lower: float
    upper: float
