"""Sparse linear equations, solved in fractions."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from typing import TypeAlias

from pmdsl.core.context import Context

Exact: TypeAlias = int | Fraction
# A coefficient for each unknown's number.
Row: TypeAlias = Mapping[int, Exact]

_CONSTANT = -1
_SHORT_DENOMINATOR = 10_000


class TooDear(Exception):
    """The fractions would take more work than was allowed."""


def whole(numbers: Iterable[Exact]) -> tuple[list[int], int]:
    """The numbers over their common denominator, and that denominator."""
    listed = list(numbers)
    if Fraction not in set(map(type, listed)):
        return listed, 1  # type: ignore[return-value]
    scale = math.lcm(*{number.denominator for number in listed})
    return [number.numerator * (scale // number.denominator) for number in listed], scale


def solution(
    equations: Iterable[tuple[Row, Exact]], guess: Mapping[int, float], context: Context, effort: float = math.inf
) -> dict[int, Fraction] | None:
    """A value for each unknown in `guess`, or None if the equations conflict.

    An unknown that they leave free takes a short fraction near its guess. `effort` counts products of machine words.
    """
    rows: dict[int, dict[int, int]] = {}
    holders: dict[int, set[int]] = defaultdict(set)
    for number, (row, constant) in enumerate(equations):
        pairs = zip([*row, _CONSTANT], whole([*row.values(), constant])[0], strict=True)
        rows[number] = {unknown: factor for unknown, factor in pairs if factor}
        for unknown in rows[number]:
            holders[unknown].add(number)
    solved: list[tuple[int, dict[int, int]]] = []
    while rows:
        # The shortest row and its rarest unknown add the fewest new entries.
        number = min(rows, key=lambda number: len(rows[number]))
        pivot = rows.pop(number)
        for unknown in pivot:
            holders[unknown].discard(number)
        if not pivot.keys() - {_CONSTANT}:
            if pivot:
                return None
            continue
        lead = min(pivot.keys() - {_CONSTANT}, key=lambda unknown: (len(holders[unknown]), unknown))
        solved.append((lead, pivot))
        for other in list(holders[lead]):
            context.check("working out the fractions")
            effort -= (len(pivot) + len(rows[other])) * (1 + (pivot[lead].bit_length() >> 7)) ** 2
            if effort < 0:
                raise TooDear
            rows[other] = _without(lead, before := rows[other], pivot)
            for unknown in before.keys() ^ rows[other].keys():
                holders[unknown] ^= {other}
    return _substituted(solved, guess)


def _without(lead: int, row: Mapping[int, int], pivot: Mapping[int, int]) -> dict[int, int]:
    shared = math.gcd(pivot[lead], row[lead])
    own, other = pivot[lead] // shared, row[lead] // shared
    merged = {unknown: factor * own for unknown, factor in row.items()}
    for unknown, factor in pivot.items():
        merged[unknown] = merged.get(unknown, 0) - factor * other
    divisor = math.gcd(*merged.values())
    return {unknown: factor // divisor for unknown, factor in merged.items() if factor}


def _substituted(solved: Sequence[tuple[int, Mapping[int, int]]], guess: Mapping[int, float]) -> dict[int, Fraction]:
    free = guess.keys() - {lead for lead, _ in solved}
    values = {unknown: Fraction(guess[unknown]).limit_denominator(_SHORT_DENOMINATOR) for unknown in free}
    for lead, row in reversed(solved):
        known = [unknown for unknown in row if unknown not in (lead, _CONSTANT)]
        tops, scale = whole(values[unknown] for unknown in known)
        total = sum(row[unknown] * top for unknown, top in zip(known, tops, strict=True))
        values[lead] = Fraction(row.get(_CONSTANT, 0) * scale - total, row[lead] * scale)
    return values
