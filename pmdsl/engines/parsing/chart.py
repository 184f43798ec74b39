"""Fill a chart, bottom-up or top-down, and read totals and counts from it."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pmdsl.core.arrays import Floats, Ints
from pmdsl.core.context import Context
from pmdsl.core.kernel import Kernel
from pmdsl.engines.parsing import kernels
from pmdsl.engines.parsing.kernels import EXACT, NOTHING, SUMS, UNSAFE
from pmdsl.engines.parsing.layout import Layout
from pmdsl.engines.parsing.measures import Measure, Measures

_ARC_SECONDS = 5e-7
_FIRST_ROOM = 2**21
_MOST_SLOTS = 2**31 - 1


class Chart:
    """The weight of each item over each span. In floats, word i counts `scales[i]` times, to keep them near 1."""

    def __init__(self, layout: Layout, measure: Measure, words: Sequence[int], context: Context) -> None:
        self.layout = layout
        self.measure = measure
        self.context = context
        self.length = length = len(words)
        self._fixed_bytes = 8.0 * (length + 1) * layout.size
        context.reserve(self._fixed_bytes, "the chart")
        self.words = np.array([layout.size + word for word in words] + [-1])
        self.slots = np.zeros((length + 1, layout.size), np.int32)
        room = min(layout.size * length * (length + 1) // 2, _FIRST_ROOM, context.memory // 16)
        self.pool = np.empty(length + 2 + room, measure.links.dtype)
        self.pool[0], self.used = 0 if measure.mode >= SUMS else NOTHING, np.array([length + 2])
        self.scales = [1.0] * length
        self.seconds = _ARC_SECONDS * length**2 * (layout.size / 8 + len(measure.arcs) * (1 + length / 8))
        self.wanted: Any = None

    def fill(self, is_top_down: bool, is_scaled: bool = True) -> bool:
        """Whether floats could hold every weight."""
        layout, measure = self.layout, self.measure
        grammar = *layout.links, measure.links, *layout.arcs, measure.arcs
        one = 1 if measure.mode == EXACT else float(measure.mode == SUMS)
        fill = self._by_ends(grammar) if is_top_down else self._by_starts(grammar)
        scale = one
        for done, position in enumerate(range(self.length) if is_top_down else reversed(range(self.length))):
            self.context.check("parsing", (done / self.length) ** 3)
            if (top := fill(position, scale)) == UNSAFE:
                return False
            if measure.mode == SUMS and is_scaled:
                self.scales[position], scale = scale, 2.0 ** -math.frexp(top)[1]
        return True

    @property
    def whole(self) -> Any:
        """The weight of the start symbol over the whole sentence, as the pool holds it."""
        item = self.layout.symbols[0]
        if not self.length:
            return self.measure.empties[item]
        return self.pool[self.slots[0, item] + self.length if self.slots[0, item] else 0]

    @property
    def log(self) -> float:
        if self.whole <= self.pool[0]:
            return -math.inf
        if self.measure.mode != SUMS:
            return float(self.whole)
        return math.log(self.whole) - math.log(2) * sum(map(math.log2, self.scales))

    @property
    def chance(self) -> float:
        if self.measure.mode != SUMS:
            return math.exp(self.log)
        return math.ldexp(self.whole, -round(sum(map(math.log2, self.scales))))

    def logs(self, start: int, items: Ints) -> Floats:
        """For each of these items, its log weight from `start` to each later end."""
        slots = self.slots[start, np.where(items < self.layout.size, items, items != self.words[start])]
        weights = self.pool[(slots[:, None] + np.arange(start + 1, self.length + 1)) * (slots > 0)[:, None]]
        if self.measure.mode != SUMS:
            return np.where(weights > NOTHING, weights, -math.inf)
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(weights) - np.log(self.scales[start:]).cumsum())

    def for_ways(self) -> tuple[Any, Any, Any]:
        """The chart, the grammar and the room for results, as the kernels that list ways take them."""
        layout, measure, room = self.layout, self.measure, self.layout.most_ways * (self.length + 1)
        grammar = layout.starts, layout.edges.lefts, layout.edges.rights, measure.edges, measure.empties
        return (self.words, self.slots, self.pool), grammar, (np.empty(room), *np.empty((2, room), np.int64))

    def _by_starts(self, grammar: tuple[Any, ...]) -> Callable[[int, Any], float]:
        kernel, reach = self._kernel(kernels.fill_start), np.zeros(self.slots.shape, np.int16)

        def fill(start: int, scale: Any) -> float:
            self._make_room(start)
            return kernel(
                self.measure.mode, start, scale, self.words, self.slots, self.pool, self.used, reach, *grammar
            )

        return fill

    def _by_ends(self, grammar: tuple[Any, ...]) -> Callable[[int, Any], float]:
        layout, kernel = self.layout, self._kernel(kernels.fill_span)
        self.wanted = np.zeros(self.slots.shape, bool)
        self.wanted[0, layout.symbols[0]] = True

        def fill(word: int, scale: Any) -> float:
            predict = kernels.predict.choose(self.length * len(layout.rules) * _ARC_SECONDS, self.context)
            predict(self.wanted[word], layout.starts, *layout.edges[1:], layout.is_nullable)
            for start in reversed(range(word + 1)):
                self._make_room(start)
                self.context.check()
                arrays = self.words, self.slots, self.pool, self.used, self.wanted, layout.hosts
                if (top := kernel(self.measure.mode, start, word + 1, scale, *arrays, *grammar)) == UNSAFE:
                    break
            return top

        return fill

    def _kernel(self, kernel: Kernel[Any, float]) -> Callable[..., float]:
        return kernel.plain if self.measure.mode == EXACT else kernel.choose(self.seconds, self.context)

    def _make_room(self, start: int) -> None:
        """For every item to have spans from this start."""
        used = int(self.used[0])
        if (needed := used + self.layout.size * (self.length - start)) > len(self.pool):
            self.context.reserve(
                self._fixed_bytes + 8.0 * (used + needed) if needed < _MOST_SLOTS else math.inf, "the chart"
            )
            old, self.pool = self.pool, np.empty(min(max(needed, 3 * used), _MOST_SLOTS), self.pool.dtype)
            self.pool[:used] = old[:used]


def best_chart(measures: Measures, words: Sequence[int], is_top_down: bool) -> Chart:
    return _first_safe(measures, [measures.best], words, is_top_down)


def total_chart(measures: Measures, words: Sequence[int], is_top_down: bool) -> Chart:
    """In floats, or in logarithms if those could underflow."""
    return _first_safe(measures, [measures.sums, measures.logs], words, is_top_down)


def count(measures: Measures, words: Sequence[int], is_top_down: bool) -> int | float:
    """The number of trees, which may be infinite."""
    if measures.endless and (repeats := _first_safe(measures, [measures.endless], words, is_top_down).log):
        return math.inf if repeats > 0 else 0
    chart = _first_safe(measures, [measures.float_counts, measures.counts], words, is_top_down, False)
    if chart.measure.mode == SUMS and chart.whole >= 2**53:
        chart = _first_safe(measures, [measures.counts], words, is_top_down)
    return int(chart.whole)


def _first_safe(
    measures: Measures,
    choices: Sequence[Measure | None],
    words: Sequence[int],
    is_top_down: bool,
    is_scaled: bool = True,
) -> Chart:
    charts = (Chart(measures.layout, measure, words, measures.context) for measure in choices if measure)
    return next(chart for chart in charts if chart.fill(is_top_down, is_scaled))
