"""The tree whose links hold the most mutual information."""

from __future__ import annotations

from itertools import combinations

import numpy as np

from pmdsl.core.arrays import Flags
from pmdsl.engines.structure.counts import Counter, dependence


def best_tree(counter: Counter, root: int) -> Flags:
    """Its arrows point away from the root."""
    size = len(counter.sizes)
    information = np.zeros((size, size))
    for pair in combinations(range(size), 2):
        # Counting each pair over its own known rows would favour those that are seldom known together.
        information[pair] = information[pair[::-1]] = round(dependence(counter.table(pair)) / counter.rows, 12)
    arcs, is_joined = np.zeros((size, size), bool), np.arange(size) == root
    nearest = np.full(size, root)
    for _ in range(size - 1):
        best = information[nearest, np.arange(size)]
        child = int(np.where(is_joined, -np.inf, best).argmax())
        arcs[nearest[child], child] = is_joined[child] = True
        nearest = np.where(information[child] > best, child, nearest)
    return arcs
