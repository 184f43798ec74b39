"""Graphs as square arrays of flags, in which `arcs[x, y]` is an arrow from x to y."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pmdsl.core.arrays import Flags


class Constraints(NamedTuple):
    required: Flags
    forbidden: Flags
    most_parents: int


def paths(arcs: Flags) -> Flags:
    """Whether some arrows lead from x to y."""
    reach = arcs.copy()
    for middle in np.flatnonzero(arcs.any(axis=0) & arcs.any(axis=1)).tolist():
        reach[reach[:, middle]] |= reach[middle]
    return reach
