"""How often each rule is used, on average over the trees of some sentences."""

from __future__ import annotations

import numpy as np

from pmdsl.core.arrays import Floats
from pmdsl.engines.parsing import kernels
from pmdsl.engines.parsing.chart import Chart
from pmdsl.engines.parsing.equations import Linear, slopes
from pmdsl.engines.parsing.measures import Measures


class Uses:
    def __init__(self, measures: Measures) -> None:
        self.measures = measures
        self._edges = np.zeros(len(measures.weights))
        self._empties = np.zeros(len(measures.is_empty))

    def add(self, chart: Chart, times: float) -> None:
        """A sentence that has a tree, from its chart of total weights."""
        layout, measure = chart.layout, chart.measure
        if not chart.length:
            self._empties[layout.symbols[0]] += times
            return
        chart.context.reserve(16.0 * chart.used[0], "the chart")
        shares, share = np.zeros(chart.used[0]), kernels.share_start.choose(2 * chart.seconds, chart.context)
        shares[chart.slots[0, layout.symbols[0]] + chart.length] = times
        arrays = *chart.for_ways(), (*layout.links, measure.links), layout.hosts, layout.groups
        for start in range(chart.length):
            chart.context.check()
            share(measure.mode, start, *arrays, shares, self._edges, self._empties)

    def of_rules(self, rules: int) -> Floats:
        measures, uses = self.measures, self._edges.copy()
        edges, weights, empties = measures.null_edges, measures.weights[measures.is_null_edge], measures.empties
        # The uses inside empty trees are the same wherever those stand, so they are found once.
        targets, parts, changes = slopes(edges, weights, empties, measures.is_empty)
        rates = Linear(parts, targets, changes, measures.context)(self._empties / np.where(empties > 0, empties, 1))
        uses[measures.is_null_edge] += rates[edges.targets] * weights * empties[edges.lefts] * empties[edges.rights]
        return np.bincount(measures.layout.rules + 1, uses, rules + 1)[1:]
