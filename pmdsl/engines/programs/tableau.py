"""Run the pivoting kernels on a dense table of floats or of fractions."""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

from pmdsl.core.arrays import Array, Flags
from pmdsl.core.context import Context
from pmdsl.core.kernel import Kernel
from pmdsl.engines.programs import pivots

_TOLERANCE = 1e-10
_NOISE = 2e-14
# How many cells a kernel updates between checks, compiled and as plain Python.
_COMPILED_CELLS, _PLAIN_CELLS = 200_000_000, 100_000
_PLAIN_SECONDS = 2e-7
# Rounding can make floats cycle, so they get this many pivots for each variable.
_PATIENCE = 200

fractions_of: Callable[[Array], Any] = np.frompyfunc(Fraction, 1, 1)


class Tableau:
    """`matrix @ x + slacks = limits`, at x = 0, and an objective to raise if there are `gains`."""

    def __init__(self, matrix: Array, limits: Any, gains: Any, context: Context) -> None:
        rows, width = matrix.shape
        self.context = context
        self.is_exact = matrix.dtype == object
        context.reserve((200.0 if self.is_exact else 16.0) * matrix.size, "the table of pivots")
        table = np.zeros((rows + (gains is not None), width + 1), matrix.dtype)
        table[:rows, :width], table[:rows, width] = matrix, limits
        if gains is not None:
            table[rows, :width] -= gains
        self.table: Array = fractions_of(table) if self.is_exact else table
        self.basics, self.others = np.arange(width, width + rows), np.arange(width)
        self.places = np.concatenate([-1 - self.others, self.basics - width])
        self._tolerance = 0 if self.is_exact else _TOLERANCE

    @property
    def point(self) -> Array:
        places = self.places[: len(self.others)]
        return np.where(places >= 0, self.table[np.maximum(places, 0), -1], 0)

    @property
    def prices(self) -> Array:
        """The solution of the dual program."""
        places = self.places[len(self.others) :]
        return np.where(places < 0, self.table[-1, np.maximum(-1 - places, 0)], 0)

    def maximise(self) -> bool:
        """Whether it reached the optimum. No limit may be negative."""
        left, state = self._patience, 0
        while state == 0 and left > 0:
            climb, budget = self._chosen(pivots.climb, min(self.table.shape), left)
            state, left = (
                climb(self.table, self.basics, self.others, self.places, self._tolerance, budget),
                left - budget,
            )
        return state == pivots.DONE

    def complement(self, first: int, row: int = -1, most: float | None = None) -> bool:
        """Bring this variable in, and follow the path until it or its partner leaves. Whether that happened."""
        left, state = most or self._patience, first
        while state >= 0 and left > 0:
            follow, budget = self._chosen(pivots.follow, min(left, len(self.table) / 4), left)
            arrays = self.table, self.basics, self.others, self.places
            state = int(follow(*arrays, (state, row, first), self._tolerance, budget))
            left, row = left - budget, -1
        return state == pivots.DONE

    @property
    def _patience(self) -> float:
        return math.inf if self.is_exact else _PATIENCE * len(self.places)

    def _chosen(self, kernel: Kernel[..., int], expected: float, most: float) -> tuple[Callable[..., int], int]:
        """The kernel's form for about this many pivots, and how many to make at a call."""
        self.context.check("pivoting in fractions" if self.is_exact else "pivoting")
        seconds = expected * self.table.size * _PLAIN_SECONDS
        is_compiled = not self.is_exact and kernel.pays(seconds)
        budget = (_COMPILED_CELLS if is_compiled else _PLAIN_CELLS / (1 + 20 * self.is_exact)) // self.table.size
        return kernel.plain if self.is_exact else kernel.choose(seconds, self.context), int(max(1, min(budget, most)))


def vertices(matrix: Array, exactly: Callable[[], Array], span: float, context: Context) -> Flags:
    """For each vertex of {x >= 0, matrix @ x <= 1} but the origin, which of x and then of the slacks are 0.

    The matrix holds floats from 1 to 2, which are multiples of 1/`span` when taken `exactly`.
    A basis that floats cannot settle is taken again in fractions, so no vertex is lost.
    """
    rows, width = matrix.shape
    # No whole multiples of these weights cancel, so the objective is never level along an edge.
    gains = 2 + np.sin(np.arange(1, width + 1))
    start, exact = Tableau(matrix, 1, gains, context).table, None
    stack, height = np.zeros((64 * width, rows + width), bool), 1
    stack[0, :width] = True
    cells = start.size * (3 + min(rows, width) // 2)
    seconds = math.comb(rows + width, rows) ** 0.55 * cells * _PLAIN_SECONDS
    pieces, size = [], 0
    while height:
        context.check(f"listing vertices: {size:,} so far")
        context.reserve(4.0 * size * (rows + width), "the list of vertices", "ask `nash(first: true)`")
        budget = max(1, min(_COMPILED_CELLS // cells, 8192) if pivots.explore.pays(seconds) else _PLAIN_CELLS // cells)
        found, sure = np.empty((budget, rows + width), bool), np.empty(budget, bool)
        height, taken = pivots.explore.choose(seconds, context)(start, stack, height, found, sure, _NOISE, span)
        for place in np.flatnonzero(~sure[:taken]).tolist():
            context.check()
            exact = Tableau(exactly(), 1, gains.astype(object), context).table if exact is None else exact
            own = np.repeat(found[place : place + 1], width + 1, axis=0)
            children, _ = pivots.explore.plain(exact, own, 1, found[place : place + 1], sure, 0, 0)
            stack, height = (
                np.concatenate([stack[:height], own[:children], stack[height + children :]]),
                height + children,
            )
        if height > len(stack) - width:
            stack = np.concatenate([stack, stack])
        pieces.append(found[:taken].copy())
        size += taken
    zeros = np.concatenate(pieces)
    return np.asarray(zeros[~zeros[:, :width].all(axis=1)])
