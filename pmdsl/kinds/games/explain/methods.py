"""What each backend did to find its equilibria."""

from __future__ import annotations

from collections.abc import Iterator

from pmdsl.core.shapes import Step, Table
from pmdsl.kinds.games.backends.found import Found
from pmdsl.kinds.games.views import Views

_METHODS = {
    "vertex": "List the corners of each player's best-response polytope, and pair those that use only best responses.",
    "support": "Try each set of strategies that may be used, and solve for the chances that level their earnings.",
    "lemke_howson": "Give up one condition of an equilibrium, and pivot until it holds again.",
    "linear_program": "A linear program finds the strategy whose worst case is best. Its dual is the other player's.",
    "logit": "Start from even play, let the players make ever fewer mistakes, and solve where that leads.",
    "backward_induction": "Work from the last decisions back to the first, taking the best move at each.",
    "cfr": "Play again and again, favouring each move by the regret at not having made it, and average the play.",
}
_CHECKS_SHOWN = 6


def method(views: Views, found: Found) -> Iterator[Step]:
    if found.approached:
        history = found.approached.history
        rows = history[:: -(len(history) // _CHECKS_SHOWN + 1)][::-1]
        yield Step(_METHODS["cfr"], table=Table.of_rows(("rounds", "exploitability"), rows))
    else:
        yield Step(_METHODS[found.backend])
