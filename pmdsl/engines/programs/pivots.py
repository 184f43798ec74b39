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
            least = table[ties[0], key] / table[ties[0], column]
            for at in range(1, count):
                least = min(least, table[ties[at], key] / table[ties[at], column])
            margin = tolerance * (1 + abs(least))
            for at in range(count):
                if table[ties[at], key] - least * table[ties[at], column] <= margin:
                    ties[kept] = ties[at]
                    kept += 1
            slack = max(slack, margin) if kept > 1 else slack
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
def _move_to(table: Array, basics: Ints, others: Ints, places: Ints, zeros: Flags, span: Any) -> Any:
    """Pivot from the origin to the basis whose other variables are `zeros`.

    If the first entries are multiples of 1/`span`, the new ones are multiples of 1 over what this gives.
    """
    fineness, width = span, len(others)
    for column in range(width):
        if not zeros[column]:
            row = -1
            for i in range(len(basics)):
                is_due = basics[i] >= width and zeros[basics[i]]
                if is_due and (row < 0 or abs(table[i, column]) > abs(table[row, column])):
                    row = i
            if abs(table[row, column]) * 10**9 <= (span > 0):
                return -1
            fineness = min(fineness * span * abs(table[row, column]), 1e30)
            _pivot(table, basics, others, places, row, column)
    return fineness


@helper
def _is_child(table: Array, basics: Ints, others: Ints, row: int, column: int, tolerance: Any) -> int:
    """1 if the simplex method, by least index, would undo this pivot at once. -1 if that is too close to call."""
    share, verdict = table[-1, column] / table[row, column], 1
    for j in range(len(others)):
        if j != column and others[j] < basics[row]:
            slope, margin = table[-1, j] - share * table[row, j], tolerance * (1 - share)
            if slope > margin:
                return 0
            verdict = -1 if slope > -margin else verdict
    return verdict


@Kernel
def explore(start: Array, stack: Flags, height: int, found: Flags, sure: Flags, noise: Any, span: Any) -> Any:
    """Reverse search for a polytope's vertices. Gives the stack's height, and how many bases it took off it.

    A basis is its flags of the variables that are not basic. For each one taken, `found` gets the variables that are
    0 and the stack gets its children. But if floats cannot settle it, `found` gets the basis itself, and is not `sure`.
    """
    table, rows, width = start.copy(), len(start) - 1, start.shape[1] - 1
    basics, others, ties = np.empty(rows, np.int64), np.empty(width, np.int64), np.empty(rows, np.int64)
    places, zeros, taken = np.empty(rows + width, np.int64), stack[0].copy(), 0
    while 0 < height <= len(stack) - width and taken < len(found):
        height -= 1
        for j in range(rows + width):
            zeros[j] = found[taken, j] = stack[height, j]
            places[j] = -1 - j if j < width else j - width
        for j in range(width):
            others[j] = j
        for i in range(rows + 1):
            for j in range(width + 1):
                table[i, j] = start[i, j]
        for i in range(rows):
            basics[i] = width + i
        # Starting from the origin each time keeps rounding errors from adding up.
        fineness, largest = _move_to(table, basics, others, places, zeros, span), noise - noise
        for i in range(rows):
            for j in range(width):
                largest = max(largest, abs(table[i, j]))
        tolerance, slack = noise * (1 + largest) * (1 + largest), noise - noise
        below, is_sure = height, fineness >= 0
        for i in range(rows):
            if table[i, width] <= tolerance:
                found[taken, basics[i]], slack = True, tolerance
        for column in range(width if is_sure else 0):
            if table[rows, column] < -tolerance:
                row, margin = _leaving(table, places, ties, column, tolerance)
                verdict = _is_child(table, basics, others, row, column, tolerance) if row >= 0 else -1
                slack, is_sure = max(slack, margin), is_sure and verdict >= 0
                if verdict > 0:
                    for j in range(rows + width):
                        stack[height, j] = zeros[j]
                    stack[height, others[column]], stack[height, basics[row]] = False, True
                    height += 1
            elif table[rows, column] < tolerance:
                is_sure = False
        # A number that near to 0 is 0, if no other multiple of 1/fineness is so near.
        sure[taken] = is_sure and slack * (1 + largest) * fineness < 0.25
        if not sure[taken]:
            height = below
            for j in range(rows + width):
                found[taken, j] = zeros[j]
        taken += 1
    return height, taken
