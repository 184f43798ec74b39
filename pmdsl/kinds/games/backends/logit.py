"""One equilibrium of any number of players, as the limit of logit responses."""

from __future__ import annotations

from pmdsl.core.errors import Unsupported
from pmdsl.engines.games.logit import logit
from pmdsl.kinds.games.backends.found import Ask, Found
from pmdsl.kinds.games.views import Views


def solve(views: Views, ask: Ask) -> Found:
    if len(views.players) < 2:
        raise Unsupported("`logit` needs two or more players")
    return Found("logit", [logit(views.matrix, views.context)])
