"""Linear programs and complementarity problems with exact numbers: solve in floats, then confirm in fractions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from pmdsl.core.arrays import Array, Floats, Ints
from pmdsl.core.context import Context
from pmdsl.core.errors import LimitReached
from pmdsl.engines.programs.equations import Exact, Row, TooDear, solution
from pmdsl.engines.programs.tableau import Tableau

# Within this a float counts as 0, among numbers of about 1.
NEAR = 1e-9
# Unless fractions are demanded, they get about a second.
_CHEAP_EFFORT, _CHEAP_CELLS = 4_000_000, 10_000
_DENSE_CELLS = 300_000


class System:
    """`rows @ x <= limits`, for x >= 0 with `width` entries. Its numbers should be about 1 in size."""

    def __init__(self, rows: Sequence[Row], limits: Sequence[Exact], width: int) -> None:
        self.rows = rows
        self.limits = limits
        self.width = width
        self.cells = len(rows) * width

    @cached_property
    def entries(self) -> tuple[Ints, Ints, Floats]:
        rows = np.arange(len(self.rows)).repeat([len(row) for row in self.rows])
        columns = np.array([column for row in self.rows for column in row], np.int64)
        return rows, columns, np.array([float(number) for row in self.rows for number in row.values()])

    def dense(self, context: Context, is_exact: bool = False) -> Array:
        context.reserve(24.0 * self.cells, "the table of pivots", "try `using cfr`")
        matrix, (rows, columns, numbers) = (
            np.zeros((len(self.rows), self.width), object if is_exact else float),
            self.entries,
        )
        matrix[rows, columns] = [number for row in self.rows for number in row.values()] if is_exact else numbers
        return matrix

    def dual(self, gains: Sequence[Exact]) -> System:
        columns: list[dict[int, Exact]] = [{} for _ in gains]
        for place, row in enumerate(self.rows):
            for column, number in row.items():
                columns[column][place] = -number
        return System(columns, [-gain for gain in gains], len(self.rows))

    def slacks(self, point: Array) -> Array:
        if point.dtype == object:
            known = point.tolist()
            used = [sum(number * known[at] for at, number in row.items() if known[at]) for row in self.rows]
            return np.asarray(np.array(self.limits, object) - np.array(used, object))
        rows, columns, numbers = self.entries
        return np.asarray(np.array(self.limits, float) - np.bincount(rows, numbers * point[columns], len(self.rows)))

    def holds(self, point: Array) -> bool:
        return bool(min(point.min(), self.slacks(point).min()) >= _margin(point))

    def confirmed(self, point: Floats, context: Context, is_demanded: bool) -> Array | None:
        """The exact point with the same zeros and the same tight rows, if it meets every limit."""
        guess = {int(place): float(point[place]) for place in np.flatnonzero(point > NEAR)}
        tight = np.flatnonzero(self.slacks(point) < NEAR).tolist()
        equations = [({at: x for at, x in self.rows[row].items() if at in guess}, self.limits[row]) for row in tight]
        if (values := solution(equations, guess, context, math.inf if is_demanded else _CHEAP_EFFORT)) is None:
            return None
        exact = np.array([values.get(place, 0) for place in range(self.width)], object)
        return exact if self.holds(exact) else None


def maximum(system: System, gains: Sequence[Exact], context: Context, is_demanded: bool) -> tuple[Array, Array]:
    """The best point and the price of each limit, none of which is negative.

    They are fractions if those are demanded or cheap, and otherwise floats.
    """
    dual = system.dual(gains)

    def is_best(point: Array | None, prices: Array | None) -> bool:
        if point is None or prices is None or not system.holds(point) or not dual.holds(prices):
            return False
        return bool(
            np.array(gains, point.dtype) @ point - np.array(system.limits, point.dtype) @ prices >= _margin(point)
        )

    found = _by_pivots(system, gains, context) if system.cells <= _DENSE_CELLS else None
    if (found is None or not is_best(*found)) and system.cells > _CHEAP_CELLS:
        found = _by_highs(system, gains, context)
    if found is not None and is_best(*found):
        try:
            point, prices = (
                system.confirmed(found[0], context, is_demanded),
                dual.confirmed(found[1], context, is_demanded),
            )
        except TooDear:
            return found
        if point is not None and prices is not None and is_best(point, prices):
            return point, prices
        if not is_demanded and system.cells > _CHEAP_CELLS:
            return found
    if (found := _by_pivots(system, gains, context, is_exact=True)) is None:
        raise LimitReached("the linear program has no optimum")
    return found


def complementary(system: System, context: Context, is_demanded: bool) -> Array:
    """Lemke's method: a point at which each variable or the slack of its row is 0. Fractions are as in `maximum`."""

    def is_solved(point: Array | None) -> bool:
        return (
            point is not None and system.holds(point) and bool(-(point * system.slacks(point)).max() >= _margin(point))
        )

    if (found := _by_lemke(system, context, is_exact=False)) is not None and is_solved(found):
        try:
            exact = system.confirmed(found, context, is_demanded)
        except TooDear:
            return found
        if exact is not None and is_solved(exact):
            return exact
        if not is_demanded and system.cells > _CHEAP_CELLS:
            return found
    if (found := _by_lemke(system, context, is_exact=True)) is None:
        raise LimitReached("Lemke's method found no solution")
    return found


def _margin(point: Array) -> float:
    return 0 if point.dtype == object else -NEAR


def _by_pivots(
    system: System, gains: Sequence[Exact], context: Context, is_exact: bool = False
) -> tuple[Array, Array] | None:
    matrix = system.dense(context, is_exact)
    tableau = Tableau(matrix, np.array(system.limits, matrix.dtype), np.array(gains, matrix.dtype), context)
    return (tableau.point, tableau.prices) if tableau.maximise() else None


def _by_highs(system: System, gains: Sequence[Exact], context: Context) -> tuple[Array, Array] | None:
    from pmdsl.engines.programs import highs

    context.reserve(600.0 * len(system.entries[0]), "the linear program", "try `using cfr`")
    bounds = np.tile([0, np.inf], (system.width, 1))
    return highs.minimum(-np.array(gains, float), system.entries, np.array(system.limits, float), bounds, context)


def _by_lemke(system: System, context: Context, is_exact: bool) -> Array | None:
    matrix = system.dense(context, is_exact)
    # One more variable loosens every limit. It enters at the lowest, whose last row the lexicographic rule picks.
    covered = np.column_stack([matrix, np.full(len(matrix), -1, matrix.dtype)])
    tableau = Tableau(covered, np.array(system.limits, matrix.dtype), None, context)
    lowest = min(reversed(range(len(matrix))), key=system.limits.__getitem__)
    return tableau.point[:-1] if tableau.complement(system.width, lowest) else None
