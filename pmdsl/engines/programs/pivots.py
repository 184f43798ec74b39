"""Pivoting. Each kernel takes floats, or runs as plain Python on fractions with a tolerance of 0.

Row i of a table says: basics[i] + Σ table[i, j] · others[j] = table[i, -1]. A last row without a basic variable is
the objective. The variables of the first columns are numbered first, and then those of the first rows.
`places` gives each variable's row, or -1 minus its column.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from pmdsl.core.arrays import Array, Flags, Ints
from pmdsl.core.kernel import Kernel, helper

DONE, STUCK = -1, -2
_FRESH, _FINEST = 8, 1e30


@helper
def _pivot(table: Array, basics: Ints, others: Ints, places: Ints, row: int, column: int) -> None:
    lead, last, own = table[row, column], len(others), table[row]
    own[column] = lead / lead
    low, high = last, 0
    for j in range(last):
        if own[j] != 0:
            own[j] /= lead
            low, high = min(low, j), j + 1
    own[last] /= lead
    source = own[low:high]
    for i in range(len(table)):
        factor = table[i, column]
        if i != row and factor != 0:
            table[i, column] = factor - factor
            target = table[i, low:high]
            for j in range(len(source)):
                target[j] -= factor * source[j]
            table[i, last] -= factor * own[last]
    basics[row], others[column] = others[column], basics[row]
    places[basics[row]], places[others[column]] = row, -1 - column


@helper
def _leaving(table: Array, places: Ints, ties: Ints, column: int, tolerance: Any) -> tuple[int, Any]:
    """The row that first reaches 0 as this column grows, or -1. Ties go by the lexicographic rule, so nothing cycles.

    With it comes the widest margin within which a number was taken for 0.
    """
    count, slack, last = 0, tolerance - tolerance, table.shape[1] - 1
    for i in range(len(ties)):
        if table[i, column] > tolerance:
            ties[count] = i
            count += 1
        elif table[i, column] >= -tolerance:
            slack = tolerance
    key, variable = last, last
    while count > 1:
        kept = 0
        if key < 0:
            # A basic variable's column is 1 in its own row, and 0 in the rest.
            for at in range(count):
                if ties[at] != -1 - key:
                    ties[kept] = ties[at]
                    kept += 1
        else:
            least, lead = table[ties[0], key] / table[ties[0], column], table[ties[0], column]
            for at in range(1, count):
                if table[ties[at], key] < least * table[ties[at], column]:
                    least, lead = table[ties[at], key] / table[ties[at], column], table[ties[at], column]
            widest = slack
            for at in range(count):
                # A small lead makes its ratio that much less sure.
                margin = tolerance * (1 + abs(least)) * (lead + table[ties[at], column])
                if (table[ties[at], key] - least * table[ties[at], column]) * lead <= margin:
                    ties[kept] = ties[at]
                    kept, widest = kept + 1, max(widest, margin)
            slack = widest if kept > 1 else slack
        count = kept
        if variable == len(places):
            break
        key, variable = -1 - places[variable], variable + 1
    return (ties[0] if count else -1), slack


@Kernel
def climb(table: Array, basics: Ints, others: Ints, places: Ints, tolerance: Any, budget: int) -> int:
    """The simplex method, by the steepest edge. Gives DONE, STUCK, or 0 if the budget of pivots ran out."""
    ties, lengths = np.empty(len(basics), np.int64), table[-1, :-1].copy()
    for _ in range(budget):
        lengths[:] = 1
        for i in range(len(basics)):
            own = table[i]
            for j in range(len(lengths)):
                lengths[j] += own[j] * own[j]
        column, steepest = -1, tolerance - tolerance
        for j in range(len(others)):
            if table[-1, j] < -tolerance and table[-1, j] * table[-1, j] > steepest * lengths[j]:
                column, steepest = j, table[-1, j] * table[-1, j] / lengths[j]
        if column < 0:
            return DONE
        row, _ = _leaving(table, places, ties, column, tolerance)
        if row < 0:
            return STUCK
        _pivot(table, basics, others, places, row, column)
    return 0


@Kernel
def follow(
    table: Array, basics: Ints, others: Ints, places: Ints, path: tuple[int, int, int], tolerance: Any, budget: int
) -> int:
    """Complementary pivoting: the partner of what left comes in next. Gives DONE, STUCK, or the next to come in.

    `path` is what comes in first, the row that it must take or -1, and the pair whose leaving ends the path.
    """
    entering, row, goal = path
    ties, width = np.empty(len(basics), np.int64), len(others)
    for _ in range(budget):
        column = -1 - places[entering]
        if row < 0:
            row, _ = _leaving(table, places, ties, column, tolerance)
        if row < 0:
            return STUCK
        left = basics[row]
        _pivot(table, basics, others, places, row, column)
        if left % width == goal:
            return DONE
        entering, row = (left + width) % (2 * width), -1
    return entering


@helper
def _reset(start: Array, table: Array, basics: Ints, others: Ints, places: Ints) -> None:
    width = len(others)
    for j in range(width):
        others[j], places[j] = j, -1 - j
    for i in range(len(basics)):
        basics[i], places[width + i] = width + i, i
    for i in range(len(start)):
        for j in range(width + 1):
            table[i, j] = start[i, j]


@helper
def _move_to(table: Array, basics: Ints, others: Ints, places: Ints, zeros: Flags, least: Any) -> Any:
    """Pivot to the basis whose other variables are `zeros`. Gives the product of the pivots, or 0 if one is tiny."""
    product = least - least + 1
    for column in range(len(others)):
        if not zeros[others[column]]:
            row = -1
            for i in range(len(basics)):
                if zeros[basics[i]] and (row < 0 or abs(table[i, column]) > abs(table[row, column])):
                    row = i
            if abs(table[row, column]) <= least:
                return least - least
            product *= abs(table[row, column])
            _pivot(table, basics, others, places, row, column)
    return product


@helper
def _rank(table: Array, rates: Array, leaders: Ints) -> None:
    """For all columns at once: the two highest rates at which they use up a row, and the row of the highest.

    This has no branch to mispredict, so it is about twice as quick as `_leaving`. No row may be 0 already.
    """
    inverses = rates[2]
    for i in range(len(table) - 1):
        inverses[i] = 1 / table[i, len(leaders)]
    for j in range(len(leaders)):
        highest = second = table[0, 0] - table[0, 0]
        leader = 0
        for i in range(len(table) - 1):
            rate = table[i, j] * inverses[i]
            leader = i if rate > highest else leader
            second, highest = max(second, min(rate, highest)), max(highest, rate)
        rates[0, j], rates[1, j], leaders[j] = highest, second, leader


@helper
def _is_child(table: Array, basics: Ints, others: Ints, row: int, column: int, tolerance: Any) -> int:
    """1 if the simplex method, by least index, would undo this pivot at once. -1 if that is too close to call."""
    share = table[-1, column] / table[row, column]
    noise, inverse, leaver = tolerance * (1 - share), 1 / table[row, column], basics[row]
    surely = maybe = share
    for j in range(len(others)):
        slope, margin = table[-1, j] - share * table[row, j], noise * (1 + abs(table[row, j]) * inverse)
        is_earlier = (j != column) & (others[j] < leaver)
        surely, maybe = (
            max(surely, slope - margin if is_earlier else share),
            max(maybe, slope + margin if is_earlier else share),
        )
    return 0 if surely > 0 else -1 if maybe > 0 else 1


@Kernel
def explore(start: Array, stack: Flags, height: int, found: Flags, sure: Flags, noise: Any, span: Any) -> Any:
    """Reverse search for a polytope's vertices. Gives the stack's height, and how many bases it took off it.

    A basis is its flags of the variables that are not basic. For each one taken, `found` gets the variables that are
    0 and the stack gets its children. But if floats cannot settle it, `found` gets the basis itself, and is not `sure`.
    """
    table, rows, width = start.copy(), len(start) - 1, start.shape[1] - 1
    basics, others, ties = np.empty(rows, np.int64), np.empty(width, np.int64), np.empty(rows, np.int64)
    places, zeros, taken = np.empty(rows + width, np.int64), stack[0].copy(), 0
    rates, leaders = np.zeros((3, max(rows, width)), start.dtype), np.zeros(width, np.int64)
    cells, age, determinant, passed = table.ravel(), 0, noise, noise
    while 0 < height <= len(stack) - width and taken < len(found):
        height -= 1
        for j in range(rows + width):
            zeros[j] = found[taken, j] = stack[height, j]
        # Neighbours on the stack are a pivot or two apart. Going back to the origin keeps errors from adding up.
        if age % _FRESH == 0:
            _reset(start, table, basics, others, places)
            age, determinant, passed = 0, noise - noise + 1, noise - noise
        determinant *= _move_to(table, basics, others, places, zeros, noise * 10**7)
        largest = noise - noise
        for j in range(rows * (width + 1)):
            largest = max(largest, abs(cells[j]))
        # The error grows with the basis's condition, and with that of each table on the way to it.
        tolerance, slack = noise * (1 + largest) * (1 + largest) * (1 + passed / 8), noise - noise
        passed, rough, fineness = max(passed, largest), tolerance, determinant * span if span < _FINEST else span
        # Every entry is a multiple of 1/fineness, so one that is nearer than that to 0 is 0.
        for j in range(width if span < _FINEST else 0):
            fineness = fineness if zeros[j] else min(fineness * span, _FINEST)
        if age == 0 and 0 < tolerance * fineness < 0.25:
            # Putting them back on that grid leaves only the last digit in doubt.
            fineness, tolerance = np.rint(fineness), noise * (1 + largest) / 32
            for j in range(rows * (width + 1)):
                cells[j] = np.rint(cells[j] * fineness) / fineness
        below, is_sure = height, determinant > 0
        lowest = table[0, width]
        for i in range(rows):
            lowest = min(lowest, table[i, width])
            if table[i, width] <= tolerance:
                found[taken, basics[i]], slack = True, tolerance
        if lowest > tolerance:
            _rank(table, rates, leaders)
        for column in range(width if is_sure else 0):
            if table[rows, column] < -rough:
                row, margin = leaders[column], noise - noise
                # The gap between the two rates, as what is left in the rival row, must be clear of the tolerance.
                best = rates[0, column]
                if lowest <= tolerance or (best - rates[1, column]) * lowest <= tolerance * (2 + 2 * best):
                    row, margin = _leaving(table, places, ties, column, tolerance)
                verdict = _is_child(table, basics, others, row, column, rough) if row >= 0 else -1
                slack, is_sure = max(slack, margin), is_sure and verdict >= 0
                if verdict > 0:
                    for j in range(rows + width):
                        stack[height, j] = zeros[j]
                    stack[height, others[column]], stack[height, basics[row]] = False, True
                    height += 1
            elif table[rows, column] < rough:
                is_sure = False
        sure[taken] = is_sure and slack * fineness < 0.25
        age = age + 1 if sure[taken] else 0 if age else _FRESH
        if not sure[taken]:
            height = below
            for j in range(rows + width):
                found[taken, j] = zeros[j]
        if age == 0:
            # It may be settled from a fresh start.
            for j in range(rows + width):
                stack[height, j] = zeros[j]
            height += 1
            continue
        taken += 1
    return height, taken
