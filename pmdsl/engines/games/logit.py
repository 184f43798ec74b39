"""One equilibrium for any number of players: the end of the branch of logit responses that starts from even play."""

from __future__ import annotations

import numpy as np

from pmdsl.core.arrays import Floats, offsets
from pmdsl.core.context import Context
from pmdsl.core.errors import LimitReached
from pmdsl.engines.games.matrix import Matrix, Profile
from pmdsl.engines.games.mixtures import confirmed
from pmdsl.engines.games.newton import on_support, slopes

_MOST_STEPS, _CORRECTIONS = 20_000, 5
_FIRST_LOOK, _MOST_PRECISION = 200.0, 1e12


class _Branch:
    """A point is the logarithms of all the chances, and last the players' precision."""

    def __init__(self, game: Matrix) -> None:
        self.game = game
        self.firsts = offsets(np.array(game.shape))[:-1]
        self.owners = np.arange(len(game.shape)).repeat(game.shape)

    def equations(self, point: Floats) -> tuple[Floats, Floats]:
        logs, precision, bases = point[:-1], point[-1], self.firsts[self.owners]
        chances = np.exp(np.minimum(logs, 1))
        earned, changes = (part[0] for part in slopes(self.game.levelled, chances[None]))
        misses = logs - precision * earned
        jacobian = np.column_stack([np.eye(len(logs)) - precision * changes * chances, -earned])
        misses, jacobian = misses - misses[bases], jacobian - jacobian[bases]
        misses[self.firsts] = np.add.reduceat(chances, self.firsts) - 1
        jacobian[self.firsts, :-1] = chances * (self.owners == np.arange(len(self.firsts))[:, None])
        return misses, jacobian

    def advanced(self, point: Floats, tangent: Floats, step: float) -> tuple[Floats, Floats] | None:
        """The point a step along the branch and its tangent, or None if the step is too long to trust."""
        guess = moved = point + step * tangent
        for _ in range(_CORRECTIONS):
            misses, jacobian = self.equations(moved)
            sides = np.column_stack([np.append(misses, 0), np.eye(len(point))[-1]])
            try:
                correction, turned = np.linalg.solve(np.vstack([jacobian, tangent]), sides).T
            except np.linalg.LinAlgError:
                return None
            moved = moved - correction
            if not np.abs(moved - guess).max() < 0.1 * step:
                return None
            if np.abs(correction).max() < 1e-9 * (1 + abs(moved[-1])):
                turned = turned / np.linalg.norm(turned)
                is_near = np.abs(np.exp(np.minimum(moved[:-1], 1)) - np.exp(point[:-1])).max() < 0.05
                return (moved, turned) if is_near and turned @ tangent > 0.98 else None
        return None

    def limit(self, point: Floats) -> Profile | None:
        """An equilibrium close to this point, among the strategies that are still played."""
        profile = np.split(np.exp(point[:-1]), self.firsts[1:])
        for least in (point[-1] ** -0.4, point[-1] ** -1.5):
            supports = [np.flatnonzero(own > least * own.max()) for own in profile]
            starts = [own[None, used] / own[used].sum() for own, used in zip(profile, supports, strict=True)]
            if sum(len(used) > 1 for used in supports) > 1:
                candidates = on_support(self.game, supports, starts)
            else:
                candidates = [[np.bincount(x, y[0], len(z)) for x, y, z in zip(supports, starts, profile, strict=True)]]
            for found in candidates:
                if np.abs(np.concatenate(found) - np.concatenate(profile)).max() < 0.05 and self.game.is_equilibrium(
                    found
                ):
                    return found
        return None


def logit(game: Matrix, context: Context) -> Profile:
    """In fractions, where the equilibrium has short ones."""
    context.reserve(64.0 * sum(game.shape) ** 2, "following the branch")
    branch = _Branch(game)
    point = np.append(-np.log(np.repeat(game.shape, game.shape)), 0)
    tangent = np.linalg.solve(np.vstack([branch.equations(point)[1], last := np.eye(len(point))[-1]]), last)
    tangent, step, look = tangent / np.linalg.norm(tangent), 0.5, _FIRST_LOOK
    for _ in range(_MOST_STEPS):
        context.check("following the logit branch")
        if step < 1e-9 or not 0 <= point[-1] < _MOST_PRECISION:
            break
        if (further := branch.advanced(point, tangent, step)) is None:
            step /= 2
            continue
        (point, tangent), step = further, step * 1.5
        if point[-1] > look:
            look = 2 * point[-1]
            if found := branch.limit(point):
                return confirmed(game, found, context) or found
    raise LimitReached("the logit branch could not be followed to an equilibrium", hint="try `using support`")
