"""From an equilibrium in floats to the one in fractions beside it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction

import numpy as np

from pmdsl.core.arrays import Array, Floats
from pmdsl.core.context import Context
from pmdsl.engines.games.matrix import Matrix, Profile, certain
from pmdsl.engines.programs.equations import solution
from pmdsl.engines.programs.systems import NEAR

# Unless fractions are demanded, they are worked out for supports up to this size, and smaller ones if payoffs are long.
_CHEAP_SUPPORT, _CHEAP_CELLS = 40, 36
_SHORT_DENOMINATOR = 100_000


def levelling(payoffs: Array, tied: Sequence[int], guess: Mapping[int, float], context: Context) -> Array | None:
    """The mixture of the columns in `guess` against which these rows of integers all earn the same."""
    first, *others = payoffs[np.ix_(tied, list(guess))].tolist()
    equations = [({at: a - b for at, a, b in zip(guess, row, first, strict=True)}, 0) for row in others]
    if (chances := solution([*equations, (dict.fromkeys(guess, 1), 1)], guess, context)) is None:
        return None
    mixture = np.zeros(payoffs.shape[1], object)
    mixture[list(chances)] = list(chances.values())
    return mixture


def normalised(weights: Array) -> Array:
    if weights.dtype != object:
        weights = np.where(weights > 1e-3 * NEAR * weights.max(), weights, 0)
    return np.asarray(weights / (weights.sum() or 1))


def confirmed(game: Matrix, profile: Sequence[Floats], context: Context) -> Profile | None:
    """An exact equilibrium with the same supports, if one is found. With three who mix, it may be irrational."""
    supports = [np.flatnonzero(own > NEAR).tolist() for own in profile]
    mixers = [player for player in game.players if len(supports[player]) > 1]
    exact: list[Array] = [certain(len(own), int(own.argmax())) for own in profile]
    for player in mixers if len(mixers) > 2 else ():
        exact[player][supports[player]] = [
            Fraction(chance).limit_denominator(_SHORT_DENOMINATOR) for chance in profile[player][supports[player]]
        ]
    pair = sorted([*mixers, *(player for player in game.players if player not in mixers)][:2])
    for player, other in (pair, pair[::-1]) if len(mixers) <= 2 <= len(pair) else ():
        place = (other, *(slice(None) if own in pair else supports[own][0] for own in game.players))
        payoffs, rough = (x[place] if other < player else x[place].T for x in (game.exact.numbers, game.levelled))
        earned = rough @ profile[player]
        tied = np.flatnonzero(earned > earned.max() - NEAR).tolist()
        if (mixture := levelling(payoffs, tied, {at: profile[player][at] for at in supports[player]}, context)) is None:
            return None
        exact[player] = mixture
    return exact if game.is_equilibrium(exact) else None


def settled(
    game: Matrix, rough: Profile | None, exactly: Callable[[], Profile], context: Context, is_demanded: bool
) -> Profile:
    """The equilibrium that floats found, in fractions if those are demanded or cheap. If it fails, `exactly`."""
    if rough is not None:
        size = max(map(np.count_nonzero, rough))
        is_cheap = game.numbers[0].size <= _CHEAP_CELLS if game.has_floats else size <= _CHEAP_SUPPORT
        if not (is_cheap or is_demanded) and game.is_equilibrium(rough):
            return rough
        if exact := confirmed(game, rough, context):
            return exact
    return exactly()
