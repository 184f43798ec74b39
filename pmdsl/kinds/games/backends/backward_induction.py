"""The best moves from the last decisions back. A tie goes to the first."""

from __future__ import annotations

from pmdsl.core.errors import Unsupported
from pmdsl.engines.games.matrix import certain
from pmdsl.kinds.games.backends.found import Ask, Found
from pmdsl.kinds.games.views import Views


def solve(views: Views, ask: Ask) -> Found:
    sets = () if views.is_matrix and len(views.players) > 1 else views.tree.sets
    chosen = [0] * len(sets)
    if (sets or not views.is_matrix) and views.tree.has_perfect_information:
        views.tree.values(None, chosen)
    elif len(views.players) > 1:
        raise Unsupported("`backward_induction` needs one player, or players who see every move")
    profile = [certain(own.moves.size, move) for own, move in zip(sets, chosen, strict=True)]
    if views.tree.has_perfect_information:
        return Found("backward_induction", [profile], is_behaviour=not views.is_matrix)
    from pmdsl.engines.games.plans import best_reply

    return Found("backward_induction", [best_reply(views.sequences, 0, profile, views.context)[1]], is_behaviour=True)
