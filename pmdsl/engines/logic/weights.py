"""Weighted counts on a decision diagram. A skipped variable counts 1, as its two probabilities sum to."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from pmdsl.core.arrays import Array
from pmdsl.core.context import Context
from pmdsl.core.kernel import IndexingKernel
from pmdsl.engines.logic.bdd import Branches

_NODE_SECONDS = 1.5e-6
_ZERO = -(2**50)


@IndexingKernel
def _weigh(graph: Branches, weights: Any, is_max: bool, digits: Any, powers: Any, shares: Any) -> None:
    """Each count is digits times a power of two, so none underflows. `shares` is the part that the high child gives."""
    digits[0], powers[0], digits[1], powers[1] = 1.0, 0, 0.0, _ZERO
    for node in range(2, len(digits)):
        at, low, high = 2 * graph.variables[node], graph.lows[node], graph.highs[node]
        no, yes = weights[at] * digits[low], weights[at + 1] * digits[high]
        power = max(powers[low] if no else _ZERO, powers[high] if yes else _ZERO)
        no = math.ldexp(no, min(max(powers[low] - power, -1100), 0))
        yes = math.ldexp(yes, min(max(powers[high] - power, -1100), 0))
        total = max(no, yes) if is_max else no + yes
        digit, shift = math.frexp(total)
        digits[node], powers[node], shares[node] = digit, power + shift, yes / (no + yes) if total else 0.0


@IndexingKernel
def _spread(graph: Branches, shares: Any, flows: Any, counts: Any) -> None:
    for node in range(len(flows) - 1, 1, -1):
        yes = flows[node] * shares[node]
        flows[graph.highs[node]] += yes
        flows[graph.lows[node]] += flows[node] - yes
        counts[2 * graph.variables[node]] += flows[node] - yes
        counts[2 * graph.variables[node] + 1] += yes


class Weighed:
    """`weights` has that of false and that of true for each variable. With `is_max`, a count is its best term."""

    def __init__(self, graph: Branches, weights: Array, context: Context, is_max: bool = False) -> None:
        size = len(graph.lows)
        self.graph, self.context, self.variables = graph, context, len(weights)
        digits, powers, self.shares = np.empty(size), np.empty(size, np.int64), np.zeros(size)
        _weigh.choose(size * _NODE_SECONDS, context)(graph, weights.ravel(), is_max, digits, powers, self.shares)
        self.digits, self.powers = digits[graph.roots], powers[graph.roots]

    def logs(self) -> Array:
        """Of each root's count."""
        with np.errstate(divide="ignore"):
            logs: Array = np.log(self.digits * 2) + (self.powers - 1) * math.log(2)
        return logs

    def expected(self, times: Array) -> Array:
        """How often each variable is tested and found false and true, if each root holds so many times."""
        flows, counts = np.bincount(self.graph.roots, times, len(self.shares)), np.zeros(2 * self.variables)
        _spread.choose(len(flows) * _NODE_SECONDS / 2, self.context)(self.graph, self.shares, flows, counts)
        return counts.reshape(-1, 2)

    def best_path(self) -> dict[int, bool]:
        """The variables that are tested on the way to the first root's best term."""
        node, path = self.graph.roots[0], {}
        while node > 1:
            is_high = path[int(self.graph.variables[node])] = bool(self.shares[node] > 0.5 + 1e-12)
            node = (self.graph.highs if is_high else self.graph.lows)[node]
        return path

    def condition(self, draws: Array, random: np.random.Generator) -> None:
        """Redraw the tested variables of samples from the prior, a column each, so that the first root holds."""
        nodes, samples = np.full(draws.shape[1], self.graph.roots[0]), np.arange(draws.shape[1])
        while (is_open := nodes > 1).any():
            self.context.check("sampling")
            nodes, samples = nodes[is_open], samples[is_open]
            is_high = draws[self.graph.variables[nodes], samples] = random.random(len(nodes)) < self.shares[nodes]
            nodes = np.where(is_high, self.graph.highs[nodes], self.graph.lows[nodes])


def exact_counts(graph: Branches, chances: Sequence[Fraction]) -> list[Fraction]:
    counts = [Fraction(1), Fraction(0)]
    for variable, low, high in zip(*(column[2:].tolist() for column in graph[:3]), strict=True):
        counts.append(counts[low] + chances[variable] * (counts[high] - counts[low]))
    return [counts[root] for root in graph.roots]
