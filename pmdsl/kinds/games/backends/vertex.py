"""Every extreme equilibrium of two players, from the vertices of two polytopes."""

from __future__ import annotations

from pmdsl.engines.games import extremes
from pmdsl.kinds.games.backends.found import Ask, Found, listed, require_two
from pmdsl.kinds.games.views import Views


def solve(views: Views, ask: Ask) -> Found:
    require_two(views, "vertex")
    return listed(views, "vertex", lambda game: extremes.by_vertices(game, views.context))
