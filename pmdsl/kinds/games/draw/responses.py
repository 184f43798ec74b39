"""The best-response lines of a 2×2 game, which cross at its equilibria."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction

from pmdsl.core.plots import Line, Lines, Plot
from pmdsl.kinds.games.backends.found import Found
from pmdsl.kinds.games.views import Views


def best_responses(views: Views, found: Found, caption: Sequence[str]) -> Plot:
    """Each axis is the chance of one player's first strategy."""
    first, second = views.matrix.fractions()
    lines = []
    for player, payoffs in enumerate((first, second.T)):
        others, own = zip(*_replies(*(payoffs[0] - payoffs[1])), strict=True)
        xs, ys = ([float(x) for x in axis] for axis in ((own, others) if player == 0 else (others, own)))
        is_indifferent = not (payoffs[0] - payoffs[1]).any()
        name = f"{views.players[player]}{': anything is best' if is_indifferent else ' responds best'}"
        band = ([0.0, 0.0], [1.0, 1.0]) if is_indifferent else None
        lines.append(Line(name, [0.0, 1.0], [float("nan")] * 2, "wide", band) if band else Line(name, xs, ys, "wide"))
    xs, ys = ([float(profile[player][0]) for profile in found.profiles] for player in (0, 1))
    lines += [Line("equilibrium", xs, ys, "rings")] * bool(xs)
    across, up = (f"P({views.players[x]} plays {views.strategic.strategies[x].texts[0]})" for x in (0, 1))
    return Plot(caption, across, [Lines(up, lines, is_share=True)], is_square=True)


def _replies(when_first: Fraction, when_second: Fraction) -> list[tuple[Fraction | int, int]]:
    """The corners of a player's line, as the other's chance and their own.

    The arguments are what their first strategy gains over their second, against each of the other's.
    """
    if when_first * when_second > 0 or when_first == when_second:
        return [(0, int(when_first > 0)), (1, int(when_first > 0))]
    turn, rises = Fraction(when_second) / (when_second - when_first), int(when_first > when_second)
    return [(0, 1 - rises), (turn, 1 - rises), (turn, rises), (1, rises)]
