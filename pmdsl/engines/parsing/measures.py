"""The weights that make a chart give the best tree, the total probability, or the number of trees."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pmdsl.core.arrays import Array, Flags, Floats
from pmdsl.core.context import Context
from pmdsl.engines.parsing import equations
from pmdsl.engines.parsing.kernels import BEST, EXACT, LOGS, NOTHING, SUMS
from pmdsl.engines.parsing.layout import EMPTY, Layout

# Every edge costs at least this much, so that the best tree never goes round a cycle.
_LEAST_LOSS = 1e-9
_LEAST_SAFE_LOG = math.log(1e-60)


class Measure(NamedTuple):
    """The weight of each link, arc and edge, and of each item as the empty string."""

    mode: int
    links: Array
    arcs: Array
    edges: Array
    empties: Array


class Measures:
    """For a grammar with these chances of its rules."""

    def __init__(self, layout: Layout, chances: Floats, context: Context) -> None:
        self.layout = layout
        self.context = context
        self.weights = np.append(chances, 1)[layout.rules]
        self.is_empty: Flags = np.arange(len(layout.is_wordy)) == EMPTY
        self.is_null_edge: Flags = layout.is_nullable[layout.edges.lefts] & layout.is_nullable[layout.edges.rights]
        self.null_edges = layout.edges.only(self.is_null_edge)

    @cached_property
    def best(self) -> Measure:
        logs = np.minimum(_log(self.weights), -_LEAST_LOSS)
        return self._in_logs(BEST, logs, self._best_empties(logs), np.maximum)

    @cached_property
    def logs(self) -> Measure:
        logs = _log(self.weights)
        # A total too small for a float is at least its best tree.
        return self._in_logs(LOGS, logs, np.maximum(_log(self.empties), self._best_empties(logs)), np.logaddexp)

    @cached_property
    def sums(self) -> Measure | None:
        """The same as plain numbers, unless some are too small for that to be safe."""
        if any(((part > NOTHING) & (part < _LEAST_SAFE_LOG)).any() for part in self.logs[1:]):
            return None
        # Only the cycles go by way of logarithms, so that a plain product keeps its last digit.
        layout = self.layout
        steps = self.weights[layout.step_edges] * self.empties[layout.steps.rights]
        closures = self.logs.links[layout.link_order.argsort()[np.count_nonzero(~layout.is_inner) :]]
        return self._measure(SUMS, self.weights, self.empties, steps, np.exp(closures))

    @cached_property
    def empties(self) -> Floats:
        """The chance that each item comes to the empty string."""
        return equations.totals(self.null_edges, self.weights[self.is_null_edge], self.is_empty, self.context)

    @cached_property
    def totals(self) -> Floats:
        """The chance that each item comes to a finite tree."""
        is_given = self.is_empty | (np.arange(len(self.is_empty)) >= self.layout.size)
        return equations.totals(self.layout.edges, self.weights, is_given, self.context)

    @cached_property
    def counts(self) -> Measure:
        """In Python's integers. Where there are endlessly many ways, it counts one."""
        empties = np.array([1 if count is None else count for count in self._empty_counts], object)
        return self._measure(EXACT, np.ones(len(self.weights), object), empties, empties[self.layout.steps.rights], 1)

    @cached_property
    def float_counts(self) -> Measure | None:
        is_small = self.counts.empties.max() < 2**53
        return Measure(SUMS, *(part.astype(np.float64) for part in self.counts[1:])) if is_small else None

    @cached_property
    def endless(self) -> Measure | None:
        """Its best is above 0 if some tree has a part that can be repeated. None if the grammar has no such part."""
        is_endless = np.array([count is None for count in self._empty_counts])
        if not is_endless.any() and not self.layout.cycles:
            return None
        empties = np.where(self.layout.is_nullable, is_endless, NOTHING)
        return self._measure(BEST, np.zeros(len(self.weights)), empties, empties[self.layout.steps.rights], 1.0)

    @cached_property
    def _empty_counts(self) -> list[int | None]:
        return equations.counts(self.null_edges, self.is_empty)

    def _best_empties(self, logs: Floats) -> Floats:
        return equations.best_logs(self.null_edges, logs[self.is_null_edge], self.is_empty)

    def _in_logs(self, mode: int, logs: Floats, empties: Floats, add: np.ufunc) -> Measure:
        layout = self.layout
        steps, closures = logs[layout.step_edges] + empties[layout.steps.rights], [np.zeros(0)]
        inner = np.flatnonzero(layout.is_inner)
        inner = inner[layout.steps.targets[inner].argsort()]
        targets, sources = layout.steps.targets[inner], layout.steps.lefts[inner]
        for cycle in layout.cycles:
            own, matrix = slice(*targets.searchsorted([cycle.start, cycle.stop])), np.full((len(cycle),) * 2, -math.inf)
            add.at(matrix, (sources[own] - cycle.start, targets[own] - cycle.start), steps[inner[own]])
            closures.append(equations.closure(matrix, add, self.context).ravel())
            equations.require_exit(math.exp(min(closures[-1].max(), 100)))
        measure = self._measure(mode, logs, empties, steps, np.concatenate(closures))
        return Measure(mode, *(np.maximum(part, NOTHING) for part in measure[1:]))

    def _measure(self, mode: int, edges: Array, empties: Array, steps: Array, closures: Any) -> Measure:
        layout, outer = self.layout, steps[~self.layout.is_inner]
        links = np.empty(len(layout.link_order), steps.dtype)
        links[: len(outer)], links[len(outer) :] = outer, closures
        return Measure(mode, links[layout.link_order], edges[layout.arc_edges], edges, empties)


def _log(weights: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(weights)
