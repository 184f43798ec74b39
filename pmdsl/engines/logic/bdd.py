"""Reduced ordered binary decision diagrams, with complemented edges.

A function is an edge: twice a node's number, plus 1 to negate it. A variable with a higher number is tested first,
so new ones can be put above what is built.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from pmdsl.core.context import Context
from pmdsl.core.kernel import IndexingKernel, helper

TRUE, FALSE = 0, 1

_NODE_BYTES = 60
_STEP_SECONDS = 2e-6
_PLAIN_SLICE, _COMPILED_SLICE = 10_000, 2**19
_COUNT, _DEPTH, _RESULT, _STEPS = range(4)


class OverBudget(Exception):
    """The diagram has taken more steps than it was allowed."""


class Branches(NamedTuple):
    """Some functions as plain nodes, each after its children. Nodes 0 and 1 are true and false."""

    variables: Any
    lows: Any
    highs: Any
    roots: Any


@helper
def _mixed(a: int, b: int, c: int) -> int:
    mix = a * 1_000_003 + b * 998_244_353 + c * 472_882_049
    return mix ^ (mix >> 23)


@helper
def _bucket(nodes: Any, buckets: Any, variable: int, low: int, high: int) -> int:
    """Where this node is listed, or would be."""
    mask = len(buckets) - 1
    slot = _mixed(variable, low, high) & mask
    while buckets[slot]:
        at = 3 * buckets[slot]
        if nodes[at + 1] == low and nodes[at + 2] == high and nodes[at] == variable:
            break
        slot = (slot + 1) & mask
    return slot


@helper
def _node(nodes: Any, buckets: Any, state: Any, variable: int, low: int, high: int) -> int:
    if low == high:
        return low
    flip = high & 1
    slot = _bucket(nodes, buckets, variable, low ^ flip, high ^ flip)
    if buckets[slot] == 0:
        at = 3 * state[_COUNT]
        nodes[at], nodes[at + 1], nodes[at + 2] = variable, low ^ flip, high ^ flip
        buckets[slot] = state[_COUNT]
        state[_COUNT] += 1
    edge: int = 2 * buckets[slot] + flip
    return edge


@IndexingKernel
def _conjoin(nodes: Any, buckets: Any, cache: Any, stack: Any, state: Any, budget: int) -> None:
    """Go on with the frames on the stack: two functions, how many of their halves are done, and the first half."""
    depth, result, mask, steps = state[_DEPTH], state[_RESULT], len(cache) // 3 - 1, 0
    while depth > 0 and steps < budget:
        at = 4 * depth - 4
        f, g, done = stack[at], stack[at + 1], stack[at + 2]
        if done == 0 and (f <= FALSE or f >> 1 == g >> 1):
            result = g if f == TRUE else f if f == g else FALSE
            depth -= 1
            continue
        slot = 3 * (_mixed(0, f, g) & mask)
        if done == 0 and cache[slot] == f and cache[slot + 1] == g:
            result = cache[slot + 2]
            depth -= 1
            continue
        f_at, g_at = 3 * (f >> 1), 3 * (g >> 1)
        top = max(nodes[f_at], nodes[g_at])
        if done == 2:
            result = _node(nodes, buckets, state, top, stack[at + 3], result)
            cache[slot], cache[slot + 1], cache[slot + 2] = f, g, result
            depth -= 1
            steps += 1
            continue
        f = nodes[f_at + 1 + done] ^ (f & 1) if nodes[f_at] == top else f
        g = nodes[g_at + 1 + done] ^ (g & 1) if nodes[g_at] == top else g
        stack[at + 2], stack[at + 3] = done + 1, result
        stack[at + 4], stack[at + 5], stack[at + 6] = min(f, g), max(f, g), 0
        depth += 1
    state[_DEPTH], state[_RESULT] = depth, result
    state[_STEPS] += steps


@IndexingKernel
def _list_nodes(nodes: Any, buckets: Any, first: int, stop: int) -> None:
    for node in range(first, stop):
        buckets[_bucket(nodes, buckets, nodes[3 * node], nodes[3 * node + 1], nodes[3 * node + 2])] = node


@IndexingKernel
def _gather(nodes: Any, roots: Any, places: Any, edges: Any, stack: Any) -> int:
    """List the edges below the roots, children first."""
    size = 2
    for root in roots:
        stack[0], depth = root, 1
        while depth:
            edge = stack[depth - 1]
            low, high = nodes[3 * (edge >> 1) + 1] ^ (edge & 1), nodes[3 * (edge >> 1) + 2] ^ (edge & 1)
            if places[edge]:
                depth -= 1
            elif places[low] and places[high]:
                edges[size] = edge
                size += 1
                places[edge] = size
            else:
                stack[depth] = high if places[low] else low
                depth += 1
    return size


class Diagram:
    """No node is ever freed. Past `allowed` steps in all, an operation raises `OverBudget`."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.variables = 0
        self.allowed = float("inf")
        self._state = np.array([1, 0, 0, 0])
        self._nodes = np.array([-1, 0, 0], np.int32)
        self._stack, self._cache = np.zeros(64, np.int32), np.zeros(0, np.int32)
        self._make_room(2 * _PLAIN_SLICE)

    @property
    def size(self) -> int:
        return int(self._state[_COUNT])

    @property
    def steps(self) -> int:
        return int(self._state[_STEPS])

    def new_variable(self) -> int:
        """The function that is true when a new, topmost variable is."""
        self.variables += 1
        if len(self._stack) < 4 * self.variables + 12:
            self._stack = np.zeros(8 * self.variables + 12, np.int32)
        self._make_room(1)
        return _node(self._nodes.data, self._buckets.data, self._state.data, self.variables - 1, FALSE, TRUE)

    def both(self, f: int, g: int) -> int:
        f, g = (f, g) if f < g else (g, f)
        if f <= FALSE:
            return g if f == TRUE else FALSE
        state, stack = self._state.data, self._stack.data
        stack[0], stack[1], stack[2], state[_DEPTH] = f, g, 0, 1
        begun = state[_STEPS]
        while state[_DEPTH]:
            if 6 * (state[_STEPS] - begun) > len(self._cache):
                # A cache that is too small for one operation makes it redo its parts over and over.
                self._reserve(4 * self._cache.nbytes + self._nodes.nbytes + self._buckets.nbytes)
                self._cache = np.zeros(4 * len(self._cache), np.int32)
            if state[_STEPS] > self.allowed:
                raise OverBudget
            self.context.check("compiling the rules")
            run = _conjoin.choose(0, self.context)
            self._make_room(_PLAIN_SLICE)
            most = _COMPILED_SLICE if _conjoin.compiled else _PLAIN_SLICE
            budget = min(most, len(self._nodes) // 3 - state[_COUNT])
            run(self._nodes, self._buckets, self._cache, self._stack, self._state, budget)
        return state[_RESULT]

    def either(self, f: int, g: int) -> int:
        return self.both(f ^ 1, g ^ 1) ^ 1

    def all(self, functions: Iterable[int]) -> int:
        """From the lowest up, so that each step mostly adds nodes above the result so far."""
        listed, nodes, result = list(functions), self._nodes.data, TRUE
        for function in sorted(listed, key=lambda f: nodes[3 * (f >> 1)]):
            result = self.both(result, function)
        return result

    def any(self, functions: Iterable[int]) -> int:
        return self.all(f ^ 1 for f in functions) ^ 1

    def branches(self, roots: Sequence[int]) -> Branches:
        places, edges = np.zeros(2 * self.size, np.int32), np.empty(2 * self.size, np.int32)
        places[:2], edges[:2], tops = (1, 2), (TRUE, FALSE), np.array(roots, np.int64)
        gather = _gather.choose(min(self.size, 10**5) * _STEP_SECONDS / 4, self.context)
        edges = edges[: gather(self._nodes, tops, places, edges, self._stack)]
        variables, lows, highs = self._nodes.reshape(-1, 3)[edges >> 1].T
        return Branches(variables.copy(), places[lows ^ edges & 1] - 1, places[highs ^ edges & 1] - 1, places[tops] - 1)

    def _reserve(self, size: float) -> None:
        self.context.reserve(size, "compiling the rules", "try `using weighting`")

    def _make_room(self, more: int) -> None:
        size = self._state.data[_COUNT]
        if 3 * (size + more) <= len(self._nodes):
            return
        room = 2 ** (size + more).bit_length()
        self._reserve(room * _NODE_BYTES if room < 2**30 else 1e18)
        nodes, buckets = np.zeros(3 * room, np.int32), np.zeros(2 * room, np.int32)
        nodes[: 3 * size] = self._nodes[: 3 * size]
        relist = _list_nodes.choose(size * _STEP_SECONDS / 2, self.context)
        for first in range(1, size, _COMPILED_SLICE):
            self.context.check()
            relist(nodes, buckets, first, min(first + _COMPILED_SLICE, size))
        self._nodes, self._buckets = nodes, buckets
        self._cache = np.zeros(3 * room, np.int32) if len(self._cache) < 3 * room else self._cache
