"""The correlated equilibrium that pays the players most in all."""

from __future__ import annotations

from fractions import Fraction
from itertools import permutations

import numpy as np

from pmdsl.core import limits
from pmdsl.core.arrays import Array
from pmdsl.core.context import Context
from pmdsl.engines.games.dominance import iterated
from pmdsl.engines.games.matrix import Matrix, unit_rows
from pmdsl.engines.programs.equations import Row
from pmdsl.engines.programs.systems import System, maximum


def best_correlated(game: Matrix, context: Context, is_demanded: bool) -> Array:
    """The chance of each outcome. A player who is told only their own part of it gains nothing by another."""
    left, _ = iterated(game, False, False, context)
    found = _best(game.kept(left), context, is_demanded)
    chances = np.zeros(game.shape, found.dtype)
    chances[np.ix_(*left)] = found
    return chances


def _best(game: Matrix, context: Context, is_demanded: bool) -> Array:
    outcomes = game.numbers[0].size
    limits.require(
        outcomes * sum(game.shape), limits.TABLE_CELLS, "terms in the conditions on a correlated equilibrium"
    )
    context.reserve(250.0 * outcomes * sum(game.shape), "the linear program")
    places = np.broadcast_to(np.arange(outcomes).reshape(game.shape), game.numbers.shape)
    rows: list[Row] = []
    for player in game.players:
        (payoffs, span), cells = unit_rows(game.exact.rows(player)), game.rows(player, places).tolist()
        for told, other in permutations(range(game.shape[player]), 2):
            context.check("writing the conditions")
            gains = (payoffs[other] - payoffs[told]).tolist()
            rows.append({cell: Fraction(gain, span) for cell, gain in zip(cells[told], gains, strict=True) if gain})
    # Every outcome is made worth something, so the chances come to 1 without being told to.
    totals, span = unit_rows(game.exact.numbers.sum(axis=0).ravel())
    system = System([*rows, dict.fromkeys(range(outcomes), 1)], [0] * len(rows) + [1], outcomes)
    chances, _ = maximum(system, [1 + Fraction(total, span) for total in totals.tolist()], context, is_demanded)
    return chances.reshape(game.shape)
