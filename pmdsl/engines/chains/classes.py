"""The graph of a chain: which states lead to which, and its closed classes."""

from __future__ import annotations

import numpy as np

from pmdsl.core.arrays import Flags, Ints
from pmdsl.core.context import Context
from pmdsl.core.kernel import Kernel
from pmdsl.engines.states.space import Matrix

_EDGE_SECONDS = 1e-6


@Kernel
def _spread(starts: Ints, sources: Ints, is_open: Flags, is_marked: Flags) -> None:
    queue, size = np.empty(len(is_marked), np.int64), 0
    for state in range(len(is_marked)):
        if is_marked[state]:
            queue[size], size = state, size + 1
    while size:
        size -= 1
        state = queue[size]
        for k in range(starts[state], starts[state + 1]):
            if is_open[sources[k]] and not is_marked[sources[k]]:
                is_marked[sources[k]] = True
                queue[size], size = sources[k], size + 1


@Kernel
def _components(starts: Ints, sources: Ints) -> Ints:
    """Tarjan's algorithm without recursion. Each state gets the root of its strongly connected component."""
    size = len(starts) - 1
    roots, order, low = np.full(size, -1), np.zeros(size, np.int64), np.zeros(size, np.int64)
    calls, stack, edge = np.empty(size, np.int64), np.empty(size, np.int64), starts[:-1].copy()
    visited = stacked = 0
    for first in range(size):
        calls[0], depth = first, 1 if order[first] == 0 else 0
        while depth:
            state = calls[depth - 1]
            if order[state] == 0:
                visited += 1
                order[state] = low[state] = visited
                stack[stacked], stacked = state, stacked + 1
            if edge[state] < starts[state + 1]:
                other = sources[edge[state]]
                if order[other] == 0:
                    calls[depth], depth = other, depth + 1
                    continue
                if roots[other] < 0:
                    low[state] = min(low[state], low[other])
                edge[state] += 1
                continue
            depth -= 1
            while low[state] == order[state] and roots[state] < 0:
                stacked -= 1
                roots[stack[stacked]] = state
    return roots


def leading_to(matrix: Matrix, goals: Flags, through: Flags, context: Context) -> Flags:
    """The goals, and the states from which a path through the `through` states leads to one."""
    is_marked = goals.copy()
    _spread.choose(len(matrix.sources) * _EDGE_SECONDS, context)(matrix.starts(), matrix.sources, through, is_marked)
    return is_marked


def components(starts: Ints, neighbours: Ints, context: Context) -> Ints:
    """For each state, one state that stands for all those that it both leads to and is led to from."""
    return _components.choose(2 * len(neighbours) * _EDGE_SECONDS, context)(starts, neighbours)


def closed_classes(matrix: Matrix, context: Context) -> list[Ints]:
    """The sets of states that lead to each other and to nothing else, by their first state."""
    roots = components(matrix.starts(), matrix.sources, context)
    is_left = np.zeros(matrix.size, bool)
    is_left[roots[matrix.sources][roots[matrix.sources] != roots[matrix.targets]]] = True
    states = np.flatnonzero(~is_left[roots])
    states = states[roots[states].argsort(kind="stable")]
    return sorted(np.split(states, np.flatnonzero(np.diff(roots[states])) + 1), key=lambda members: members[0])
