"""Equilibria by trying each set of strategies that may be used."""

from __future__ import annotations

from pmdsl.core.errors import LimitReached
from pmdsl.engines.games import extremes, logit, newton
from pmdsl.engines.games.matrix import Matrix, Profile
from pmdsl.kinds.games.backends.found import (
    Ask,
    Found,
    listed,
    pure_profiles,
    support_pairs,
)
from pmdsl.kinds.games.views import Views

_MOST_SUPPORTS = 3_000
_MOST_PAIRS = 1_000_000


def solve(views: Views, ask: Ask) -> Found:
    def enumerate_(game: Matrix) -> list[Profile]:
        if len(game.players) == 2:
            if support_pairs(game.shape) > _MOST_PAIRS:
                raise LimitReached("there are too many supports to try", hint="try `using vertex`")
            return extremes.by_supports(game, views.context)
        found = [*pure_profiles(game, views.context), *newton.by_supports(game, views.context, _MOST_SUPPORTS)]
        return found or [logit.logit(game, views.context)]

    return listed(views, "support", enumerate_)
