"""A sentence's trees from the best down, read from the chart of best weights."""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from functools import cache
from itertools import count
from typing import Any

import numpy as np

from pmdsl.engines.parsing import kernels
from pmdsl.engines.parsing.chart import Chart
from pmdsl.engines.parsing.layout import EMPTY

Span = tuple[int, int, int]  # an item, its start and its end
Way = tuple[float, int, int]  # what it loses beside the best, its edge and its split


def ranked(chart: Chart) -> Iterator[list[int]]:
    """Each tree as the rules of its leftmost derivation.

    A tree is a series of choices. Each later one departs from an earlier tree at one choice, and is best from there on.
    Lists of choices and of open spans are linked, so that trees share them.
    """
    layout, arrays = chart.layout, chart.for_ways()
    best_ways: Any = kernels.best_ways.choose(chart.seconds / 10, chart.context)
    lefts, rights, rules = layout.edge_lists

    @cache
    def ways(span: Span) -> list[Way]:
        number, best, _, _ = best_ways(*span, *arrays)
        made, edges, splits = (part[:number] for part in arrays[2])
        losses = np.maximum(made[best] - made, 0)
        order = np.lexsort((losses, np.arange(number) != best))
        return list(zip(losses[order].tolist(), edges[order].tolist(), splits[order].tolist(), strict=True))

    queue: list[Any] = [(0.0, 0, 0, None, (((int(layout.symbols[0]), 0, chart.length)), None))]
    order = count(1)
    while queue:
        chart.context.check()
        loss, _, rank, chosen, spans = heapq.heappop(queue)
        departures = []
        while spans:
            departures.append((rank, chosen, spans))
            span, spans = spans
            edge, split = ways(span)[rank][1:] if rank else best_ways(*span, *arrays)[2:]
            rank, chosen = 0, (rules[edge], chosen) if rules[edge] >= 0 else chosen
            for part in ((rights[edge], int(split), span[2]), (lefts[edge], span[1], int(split))):
                spans = (part, spans) if EMPTY < part[0] < layout.size else spans
        derivation = []
        while chosen:
            rule, chosen = chosen
            derivation.append(rule)
        yield derivation[::-1]
        for rank, chosen, spans in departures:
            if rank + 1 < len(own := ways(spans[0])):
                heapq.heappush(queue, (loss + own[rank + 1][0] - own[rank][0], next(order), rank + 1, chosen, spans))
