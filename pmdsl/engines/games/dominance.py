"""Dominated strategies, and outcomes that no other betters."""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from pmdsl.core.arrays import Array, Flags, Ints
from pmdsl.core.context import Context
from pmdsl.engines.games.bimatrix import optimal
from pmdsl.engines.games.matrix import Matrix, certain, unit_rows
from pmdsl.engines.games.mixtures import normalised
from pmdsl.engines.programs.systems import NEAR, System, maximum
from pmdsl.engines.programs.tableau import Tableau

_FIRST_COLUMNS = 8


class Elimination(NamedTuple):
    """The strategy loses to the mixture `by`, against the others' strategies that were `left`."""

    player: int
    strategy: int
    by: Array
    left: tuple[Ints, ...]


def dominant(game: Matrix, player: int, is_weak: bool) -> list[int]:
    """The strategies that are always the only best response, or with `is_weak` always one of the best."""
    best = game.rows(player, game.best_responses)
    always = best.all(axis=1)
    return list(np.flatnonzero(always).tolist()) if is_weak or best.sum() == best.shape[1] else []


def dominated(
    game: Matrix, player: int, is_weak: bool, is_mixed: bool, context: Context
) -> Iterator[tuple[int, Array]]:
    """Each dominated strategy, with a mixture that dominates it."""
    payoffs, best = game.rows(player), game.rows(player, game.best_responses)
    safe = (best & (best.sum(axis=0) == 1) if is_weak else best).any(axis=1)
    for strategy in np.flatnonzero(~safe).tolist():
        context.check("looking for dominated strategies")
        if (better := _better_row(payoffs, strategy, is_weak)) is not None:
            yield strategy, certain(len(payoffs), better)
        elif (
            is_mixed
            and len(payoffs) > 2
            and (by := _better_mixture(game, player, strategy, is_weak, context)) is not None
        ):
            yield strategy, by


def iterated(game: Matrix, is_weak: bool, is_mixed: bool, context: Context) -> tuple[list[Ints], list[Elimination]]:
    """What survives, and the eliminations in order. Each round drops all that is dominated, for all players at once."""
    left = [np.arange(size) for size in game.shape]
    eliminations: list[Elimination] = []
    # Strict dominance ends the same in any order, so mixtures wait until single strategies are no help.
    uses_mixtures = is_mixed and is_weak
    while True:
        smaller, before, number = game.kept(left), tuple(left), len(eliminations)
        for player in game.players:
            lost = list(dominated(smaller, player, is_weak, uses_mixtures, context))
            for strategy, by in lost:
                mixture = widened(by, before[player], game.shape[player])
                eliminations.append(Elimination(player, int(before[player][strategy]), mixture, before))
            left[player] = np.delete(left[player], [strategy for strategy, _ in lost]) if lost else left[player]
        if len(eliminations) == number and uses_mixtures == is_mixed:
            return left, eliminations
        uses_mixtures = is_mixed and (is_weak or len(eliminations) == number)


def widened(mixture: Array, places: Ints, size: int) -> Array:
    wide = np.zeros(size, mixture.dtype)
    wide[places] = mixture
    return wide


def efficient(game: Matrix, context: Context) -> Flags:
    """For each outcome, whether every other is worse for someone or the same for all."""
    if game.is_constant_sum and len(game.players) > 1:
        return np.ones(game.shape, bool)
    ranks = np.column_stack([np.unique(own.ravel(), return_inverse=True)[1] for own in game.numbers])
    points, owners = np.unique(ranks, axis=0, return_inverse=True)
    # In this order, a point can be bettered only by a later one.
    is_best = np.zeros(len(points), bool)
    if len(game.players) == 2:
        is_best = points[:, 1] > np.append(np.maximum.accumulate(points[:0:-1, 1])[::-1], -1)
    left = np.arange(len(points) * (len(game.players) != 2))
    while len(left):
        context.check("comparing outcomes")
        is_best[left[-1]] = True
        left = left[(points[left] > points[left[-1]]).any(axis=1)]
    return is_best[owners].reshape(game.shape)


def _better_row(payoffs: Array, strategy: int, is_weak: bool) -> int | None:
    own, beats = payoffs[strategy], np.greater_equal if is_weak else np.greater
    step = -(-len(own) // _FIRST_COLUMNS)
    rivals = np.flatnonzero(beats(payoffs[:, ::step], own[::step]).all(axis=1))
    rivals = rivals[beats(payoffs[rivals], own).all(axis=1) & (payoffs[rivals] > own).any(axis=1)]
    return int(rivals[0]) if len(rivals) else None


def _better_mixture(game: Matrix, player: int, strategy: int, is_weak: bool, context: Context) -> Array | None:
    size = game.shape[player]
    others = np.delete(np.arange(size), strategy)
    rough = game.rows(player, game.levelled)
    margins = rough[others] - rough[strategy]
    # Floats settle it when some belief makes this strategy clearly the best.
    tableau = Tableau(margins + 2, 1, 1, context)
    if tableau.maximise() and (margins @ normalised(tableau.point)).max() < -NEAR:
        return None
    whole, span = unit_rows(game.exact.rows(player))
    margins = whole[others] - whole[strategy]
    if not is_weak:
        contest = Matrix.of(np.stack([margins, -margins]))
        profile = optimal(contest, context, is_demanded=True)
        return widened(profile[0], others, size) if contest.payoffs(profile)[0] > 0 else None
    # Never earn less, and earn as much more in all as can be.
    margins = margins * Fraction(1, span)
    rows = [{at: -margin for at, margin in enumerate(column) if margin} for column in margins.T.tolist()]
    system = System([*rows, dict.fromkeys(range(size - 1), 1)], [0] * len(rows) + [1], size - 1)
    weights, _ = maximum(system, gains := margins.sum(axis=1).tolist(), context, is_demanded=True)
    return widened(weights, others, size) if weights @ np.array(gains, object) > 0 else None
