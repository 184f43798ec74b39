"""Mixed equilibria for any number of players, by Newton's method on the equations of indifference."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import chain, combinations, islice, product

import numpy as np

from pmdsl.core.arrays import Floats, Ints, offsets
from pmdsl.core.context import Context
from pmdsl.engines.games.dominance import widened
from pmdsl.engines.games.matrix import Matrix, Profile, rows_of
from pmdsl.engines.games.mixtures import confirmed

_STARTS, _STEPS = 12, 30
_SAME, _SOLVED = 1e-6, 1e-12


def slopes(payoffs: Floats, chances: Floats) -> tuple[Floats, Floats]:
    """What each strategy earns, and how that changes with each chance. A row of `chances` is a profile, end to end."""
    players, starts = range(len(payoffs)), offsets(np.array(payoffs.shape[1:]))
    parts = [slice(starts[player], starts[player + 1]) for player in players]
    changes = np.zeros((*chances.shape, chances.shape[1]))
    batch = len(payoffs)
    for first, second in combinations(players, 2):
        rest = [
            x for other in players if other not in (first, second) for x in (chances[:, parts[other]], [batch, other])
        ]
        axes = [batch + 1, *players]
        both = np.einsum(
            payoffs[[first, second]], axes, *rest, chances[:, 0] * 0 + 1, [batch], [batch + 1, batch, first, second]
        )
        changes[:, parts[first], parts[second]] = both[0]
        changes[:, parts[second], parts[first]] = both[1].swapaxes(1, 2)
    earned = (changes @ chances[..., None])[..., 0] / (len(payoffs) - 1)
    return earned, changes


def on_support(game: Matrix, supports: Sequence[Ints], starts: Sequence[Floats]) -> list[Profile]:
    """The equilibria that use just these strategies, found from these starts: an array of them for each player."""
    mixers = [player for player in game.players if len(supports[player]) > 1]
    sizes = [len(supports[player]) for player in mixers]
    payoffs = game.levelled[np.ix_(np.array(mixers), *supports)].reshape(len(mixers), *sizes)
    chances, owners = np.hstack([starts[player] for player in mixers]), np.arange(len(mixers)).repeat(sizes)
    firsts = offsets(np.array(sizes))[:-1]
    for _ in range(_STEPS):
        earned, changes = slopes(payoffs, chances)
        # Each strategy earns what its player's first does, whose own equation says that the chances sum to 1.
        misses, jacobians = earned - earned[:, firsts[owners]], changes - changes[:, firsts[owners]]
        misses[:, firsts] = np.add.reduceat(chances, firsts, axis=1) - 1
        jacobians[:, firsts] = owners == np.arange(len(mixers))[:, None]
        is_solved = np.abs(misses).max(axis=1) < _SOLVED
        steps = (np.linalg.pinv(jacobians, 1e-10) @ misses[..., None])[..., 0]
        chances = chances - steps
        is_alive = (np.abs(chances).max(axis=1) < 10) & (is_solved | (np.abs(steps).max(axis=1) > _SOLVED / 1000))
        chances, jacobians, is_solved = chances[is_alive], jacobians[is_alive], is_solved[is_alive]
        if is_solved.all():
            break
    found: list[Floats] = []
    profiles: list[Profile] = []
    for point, jacobian in zip(chances[is_solved], jacobians[is_solved], strict=True):
        if point.min() > _SAME and all(np.abs(point - other).max() > _SAME for other in found):
            found.append(point)
            parts = dict(zip(mixers, np.split(point, firsts[1:]), strict=True))
            profile = [widened(parts.get(x, np.ones(1)), supports[x], game.shape[x]) for x in game.players]
            if game.is_equilibrium(profile):
                profiles.append(profile)
                if np.linalg.matrix_rank(jacobian, _SAME) < len(point):
                    # It lies in a continuum, of which one point is enough.
                    break
    return profiles


def by_supports(game: Matrix, context: Context, most: int) -> Iterator[Profile]:
    """Mixed equilibria from the `most` smallest supports on which two or more players mix."""
    random = np.random.default_rng(0)
    total = min(most, math.prod(2.0 ** min(size, 30) - 1 for size in game.shape))
    for number, supports in enumerate(islice(_supports(game.shape), most)):
        context.check("trying supports", number / total)
        if not any(_has_dominated(game, player, supports) for player in game.players):
            starts = [random.dirichlet(np.ones(len(own)), _STARTS) for own in supports]
            yield from (confirmed(game, x, context) or x for x in on_support(game, supports, starts))


def _supports(shape: Sequence[int]) -> Iterator[list[Ints]]:
    for spare in range(2, sum(shape) - len(shape) + 1):
        # Unless the game is degenerate, no player has more equations than the others have unknowns.
        for extras in (extras for extras in _shares(spare, shape) if 2 * max(extras) <= spare):
            choices = (combinations(range(size), 1 + extra) for size, extra in zip(shape, extras, strict=True))
            yield from ([np.array(own) for own in supports] for supports in product(*choices))


def _shares(spare: int, shape: Sequence[int]) -> Iterator[tuple[int, ...]]:
    if not shape:
        return iter([()] * (spare == 0))
    extras = range(max(0, spare - sum(shape[1:]) + len(shape) - 1), min(spare + 1, shape[0]))
    return chain.from_iterable([(extra, *rest) for rest in _shares(spare - extra, shape[1:])] for extra in extras)


def _has_dominated(game: Matrix, player: int, supports: Sequence[Ints]) -> bool:
    places = [np.arange(game.shape[x]) if x == player else supports[x] for x in game.players]
    payoffs = rows_of(game.levelled[player][np.ix_(*places)], player)
    margins = payoffs[:, None] - payoffs[supports[player]]
    return bool(((margins >= 0).all(axis=2) & (margins > 0).any(axis=2)).any())
