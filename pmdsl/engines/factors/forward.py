"""Draw many samples at once, parents first."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from pmdsl.core.arrays import Floats, Ints
from pmdsl.engines.factors.algebra import LOGS
from pmdsl.engines.factors.graph import Graph
from pmdsl.variables.picker import Picker

_CHUNK_CELLS, _LONGEST_CHUNK = 4_000_000, 8192


class Forward:
    """Samples the variables in `order`, which holds each after its parents."""

    def __init__(self, graph: Graph, order: Sequence[int], random: np.random.Generator) -> None:
        self.graph = graph
        self.order = order
        self.random = random
        self.chunk = max(100, min(_LONGEST_CHUNK, _CHUNK_CELLS // max(len(order), 1)))
        self._pickers: dict[int, Picker] = {}

    def draw(self, size: int, fixed: Mapping[int, Ints], seen: Mapping[int, int]) -> tuple[dict[int, Ints], Floats]:
        """Each variable's values, and each sample's log likelihood of what is `seen`. `fixed` values are kept."""
        values = dict(fixed)
        log_weights = np.zeros(size)
        for variable in self.order:
            if variable in fixed:
                continue
            _, parents, rows = self.graph.nodes[variable]
            row = values[parents[0]] if parents else np.zeros(1, np.int64)
            for parent in parents[1:]:
                row = row * self.graph.sizes[parent] + values[parent]
            table = rows.values
            if variable in seen:
                value = seen[variable]
                log_weights += LOGS.lift(table == value if table.ndim == 1 else table[:, value]).take(row)
                values[variable] = np.full(size, value)
            elif table.ndim == 1:
                values[variable] = np.broadcast_to(table.take(row), size)
            else:
                if variable not in self._pickers:
                    self._pickers[variable] = Picker(table)
                values[variable] = self._pickers[variable].pick(row, size, self.random)
        return values, log_weights
