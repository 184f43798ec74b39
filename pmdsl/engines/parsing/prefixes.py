"""The chance that a sentence begins with some words, and of what comes next."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from pmdsl.core.arrays import Floats
from pmdsl.engines.parsing.chart import Chart
from pmdsl.engines.parsing.equations import Linear, require_exit
from pmdsl.engines.parsing.measures import Measures

# Logs that differ by more than this are solved for apart, as no float holds both.
_BAND = 300


class Prefixes:
    """An item's *opening* at a position is the weight of all the trees in which the word there is its first."""

    def __init__(self, measures: Measures) -> None:
        self.layout = layout = measures.layout
        edges, weights = layout.edges, measures.weights
        parts = np.append(edges.lefts, edges.rights)
        corners = np.append(weights * measures.totals[edges.rights], weights * measures.empties[edges.lefts])
        kept = layout.is_wordy[parts] & (corners > 0)
        self._descend = Linear(parts[kept], np.tile(edges.targets, 2)[kept], corners[kept], measures.context)
        arcs = layout.arc_edges[edges.rights[layout.arc_edges].argsort(kind="stable")]
        self._arcs, self._logs = edges.only(arcs), measures.logs.edges[arcs]

    def nexts(self, chart: Chart) -> Iterator[Floats]:
        """For each position, the log chance of the words before it and then each word. `chart` has total weights."""
        layout, arcs, length = self.layout, self._arcs, chart.length
        chart.context.reserve(8.0 * (length + 1) * len(layout.is_wordy), "the chances of what comes next")
        wanted = np.full((length + 1, len(layout.is_wordy)), -math.inf)
        wanted[0, layout.symbols[0]] = 0
        for start in range(length + 1):
            chart.context.check("following the words", start / (length + 1))
            openings = self._openings(wanted[start])
            yield openings[layout.size :]
            is_begun = np.append(chart.slots[start] > 0, np.arange(layout.size, len(openings)) == chart.words[start])
            live = np.flatnonzero(is_begun[arcs.lefts] & (openings[arcs.targets] > -math.inf))
            if len(live):
                logs = chart.logs(start, arcs.lefts[live]) + (openings[arcs.targets[live]] + self._logs[live])[:, None]
                rights, firsts = np.unique(arcs.rights[live], return_index=True)
                later = wanted[start + 1 :]
                later[:, rights] = np.logaddexp(later[:, rights], np.logaddexp.reduceat(logs, firsts).T)

    def _openings(self, wanted: Floats) -> Floats:
        """Those of every item, from those of the items that follow a finished part."""
        openings = np.full(len(wanted), -math.inf)
        while (top := wanted.max()) > -math.inf:
            is_near = wanted > top - _BAND
            own = self._descend(np.exp(wanted - top) * is_near)
            require_exit(own.max() / is_near.sum())
            with np.errstate(divide="ignore"):
                openings = np.logaddexp(openings, top + np.log(own))
            wanted = np.where(is_near, -math.inf, wanted)
        return openings
