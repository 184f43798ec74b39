"""One equilibrium of a game of two: by Lemke and Howson's path, or by a linear program if the sum is constant."""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction
from itertools import count

import numpy as np

from pmdsl.core.arrays import Array
from pmdsl.core.context import Context
from pmdsl.engines.games.matrix import Matrix, Profile, unit_rows
from pmdsl.engines.games.mixtures import normalised, settled
from pmdsl.engines.programs.tableau import Tableau

# Paths differ greatly in length, so each gets a few pivots before the next is tried, and then ever more.
_FIRST_PIVOTS, _TRIES_TO_DOUBLE = 16, 6
_MOST_TRIES = 100


def lemke_howson(game: Matrix, context: Context, is_demanded: bool, label: int | None = None) -> Profile:
    """`label` is the strategy that the path drops, counting the first player's and then the second's."""
    rough = _followed(game.levelled + 1, context, label)
    return settled(game, rough, lambda: _followed(positive(game), context, label) or [], context, is_demanded)


def optimal(game: Matrix, context: Context, is_demanded: bool) -> Profile:
    rough = _maximin(game.levelled[0] + 1, context)
    return settled(game, rough, lambda: _maximin(positive(game)[0], context) or [], context, is_demanded)


def positive(game: Matrix) -> Array:
    """Each player's payoffs as fractions from 1 to 2."""
    return np.stack([1 + rows * Fraction(1, span) for rows, span in map(unit_rows, game.exact.numbers)])


def _maximin(payoffs: Array, context: Context) -> Profile | None:
    tableau = Tableau(payoffs, 1, 1, context)
    return [normalised(tableau.prices), normalised(tableau.point)] if tableau.maximise() else None


def _followed(payoffs: Array, context: Context, label: int | None) -> Profile | None:
    rows, columns = payoffs.shape[1:]
    context.reserve(24.0 * (rows + columns) ** 2, "the table of pivots")
    matrix = np.zeros((rows + columns, rows + columns), payoffs.dtype)
    matrix[:rows, rows:], matrix[rows:, :rows] = payoffs[0], payoffs[1].T
    for first, most in _tries(rows + columns, payoffs.dtype == object) if label is None else [(label, None)]:
        tableau = Tableau(matrix, 1, None, context)
        if tableau.complement(first, most=most):
            point = tableau.point
            return [normalised(point[:rows]), normalised(point[rows:])]
    return None


def _tries(labels: int, is_endless: bool) -> Iterator[tuple[int, int]]:
    for number in count() if is_endless else range(_MOST_TRIES):
        yield number % labels, int(_FIRST_PIVOTS * 2 ** (number / _TRIES_TO_DOUBLE))
