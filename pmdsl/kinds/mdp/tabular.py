"""A decision problem that comes as numbers, from arrays or a file: one variable each for state, action and reading."""

from __future__ import annotations

from typing import NamedTuple

from pmdsl.core.arrays import Floats, Ints
from pmdsl.core.labels import Domain


class Tabular(NamedTuple):
    """Row `state * actions.size + action` lists the next states, from `starts[row]` up to `starts[row + 1]`.

    Each of those rows sums to 1. `rewards[state, action]` is the expected reward, or -inf where the action is not
    allowed. In a POMDP, `sensing[action, next state, observation]` is the chance of the observation.
    """

    name: str
    states: Domain
    actions: Domain
    starts: Ints
    targets: Ints
    chances: Floats
    rewards: Floats
    discount: float
    start: Floats | None = None
    observations: Domain | None = None
    sensing: Floats | None = None
