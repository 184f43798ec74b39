"""The payoff matrix, with best responses in bold. Each function but `matrix` marks one topic of `Derived`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pmdsl.core import drawing, limits
from pmdsl.core.arrays import Array, Ints
from pmdsl.core.drawing import Diagram, escaped
from pmdsl.core.text import brief
from pmdsl.engines.games.dominance import Elimination
from pmdsl.engines.games.matrix import Profile
from pmdsl.kinds.games.backends.found import Found
from pmdsl.kinds.games.draw.style import colour_of, footnote
from pmdsl.kinds.games.profiles import shown
from pmdsl.kinds.games.views import Views

if TYPE_CHECKING:
    from pmdsl.kinds.games.answers.replies import Given

_MOST_MIXTURES = 4
_PANELS_ACROSS = 3


class Marks(NamedTuple):
    """`shades` and `notes` are by outcome, and `dropped` by player and strategy. `margins` are titled profiles."""

    shades: Mapping[tuple[int, ...], float]
    meaning: str
    margins: Sequence[tuple[str, Profile]] = ()
    dropped: Mapping[tuple[int, int], int] = {}
    notes: Mapping[tuple[int, ...], str] = {}


def marked(views: Views, outcomes: Ints | None) -> Marks:
    meaning = "shaded: a pure equilibrium" if outcomes is None else "shaded: no outcome is better for all"
    listed = views.matrix.pure_equilibria() if outcomes is None else outcomes
    return Marks(dict.fromkeys(map(tuple, listed.tolist()), 1), meaning * bool(len(listed)))


def equilibria(views: Views, found: Found) -> Marks:
    is_pure = [all(np.count_nonzero(own) == 1 for own in profile) for profile in found.profiles]
    shades = {
        tuple(int(x.argmax()) for x in own): 1.0 for own, pure in zip(found.profiles, is_pure, strict=True) if pure
    }
    mixed = [
        (f"no. {at + 1}" if len(is_pure) > 1 else "plays", own)
        for at, own in enumerate(found.profiles)
        if not is_pure[at]
    ]
    meanings = ["shaded: a pure equilibrium"] * bool(shades) + ["margins: mixed equilibria"] * bool(mixed)
    meanings += [f"{len(mixed) - _MOST_MIXTURES:,} more are not shown"] * (len(mixed) > _MOST_MIXTURES)
    return Marks(shades, "; ".join(meanings), mixed[:_MOST_MIXTURES])


def eliminations(views: Views, lost: Sequence[Elimination]) -> Marks:
    dropped = {(own.player, own.strategy): number for number, own in enumerate(lost, 1)}
    return Marks({}, "grey: dominated, numbered in the order dropped" * bool(lost), dropped=dropped)


def dominant(views: Views, facts: tuple[int, bool, Sequence[int]]) -> Marks:
    player, _, found = facts
    _require_small(views)
    return Marks(
        {own: 1 for own in np.ndindex(*views.matrix.shape) if own[player] in found}, "shaded: dominant" * bool(found)
    )


def advice(views: Views, chances: Array) -> Marks:
    used = {tuple(own): chances[tuple(own)] for own in np.argwhere(chances).tolist()}
    notes = {own: f"P = {brief(shown(views, chance))}" for own, chance in used.items()}
    return Marks({own: 0.3 + 0.7 * float(chance) for own, chance in used.items()}, "shaded: advised", notes=notes)


def replies(views: Views, given: Given) -> Marks:
    profile = list(given.profile)
    if given.free is not None:
        earned = views.matrix.earnings(given.free, profile)
        profile[given.free] = (earned == earned.max()) / (earned == earned.max()).sum()
    return Marks({}, "margins: the chances of the strategies", [("plays", profile)])


def matrix(views: Views, marks: Marks, caption: Sequence[str]) -> Diagram:
    """The first player picks the row, the second the column, and the rest the panel."""
    _require_small(views)
    game, players = views.matrix, views.players
    diagram, payoffs = drawing.new_diagram(1, caption), game.fractions()
    panels = [_panel(views, payoffs, rest, marks) for rest in np.ndindex(*game.shape[2:])]
    rows = [
        "".join(f"<TD>{panel}</TD>" for panel in panels[at : at + _PANELS_ACROSS])
        for at in range(0, len(panels), _PANELS_ACROSS)
    ]
    key = footnote(
        "; ".join(filter(None, ["bold: a best response" if len(players) > 1 else "bold: the best", marks.meaning]))
    )
    rows.append(f'<TD COLSPAN="{min(len(panels), _PANELS_ACROSS)}">{key}</TD>')
    diagram.node(
        "matrix",
        f'<<TABLE BORDER="0" CELLSPACING="8">{"".join(f"<TR>{row}</TR>" for row in rows)}</TABLE>>',
        shape="plain",
    )
    return diagram


def _require_small(views: Views) -> None:
    limits.require(views.matrix.numbers[0].size, limits.DIAGRAM_NODES, "cells in a drawn matrix")


def _panel(views: Views, payoffs: Array, rest: tuple[int, ...], marks: Marks) -> str:
    shape, players = views.matrix.shape, views.players
    columns = range(shape[1] if len(shape) > 1 else 1)

    def chances(player: int, strategy: int) -> list[str]:
        return [_plain(brief(shown(views, own[player][strategy])), colour_of(player)) for _, own in marks.margins]

    rows = []
    for player, strategy in enumerate(rest, 2):
        played = "".join(f"; {title}: {brief(shown(views, own[player][strategy]))}" for title, own in marks.margins)
        rows.append(
            [
                _blank(2),
                _plain(
                    f"{players[player]}: {_name(views, player, strategy, marks)}{played}",
                    colour_of(player),
                    len(columns),
                ),
            ]
        )
    if len(shape) > 1:
        rows.append([_blank(2), f'<TD BORDER="0" COLSPAN="{len(columns)}">{_bold(players[1], colour_of(1))}</TD>'])
    heads = [_heading(views, 1, x, marks) for x in columns] if len(shape) > 1 else [_blank(1)]
    rows.append([_blank(2), *heads, *(_plain(title, drawing.MUTED) for title, _ in marks.margins)])
    for row in range(shape[0]):
        side = [f'<TD BORDER="0" ROWSPAN="{shape[0]}">{_bold(players[0], colour_of(0))}</TD>'] * (row == 0)
        cells = [_cell(views, payoffs, (row, column, *rest)[: len(shape)], marks) for column in columns]
        rows.append([*side, _heading(views, 0, row, marks), *cells, *chances(0, row)])
    for place, (title, _) in enumerate(marks.margins if len(shape) > 1 else ()):
        rows.append([_blank(1), _plain(title, drawing.MUTED), *(chances(1, column)[place] for column in columns)])
    body = "".join(f"<TR>{''.join(row)}</TR>" for row in rows)
    return f'<TABLE BORDER="0" CELLBORDER="1" CELLSPACING="0" CELLPADDING="6" COLOR="{drawing.LINE}">{body}</TABLE>'


def _cell(views: Views, payoffs: Array, outcome: tuple[int, ...], marks: Marks) -> str:
    is_dropped = any((player, strategy) in marks.dropped for player, strategy in enumerate(outcome))
    parts = []
    for player in views.matrix.players:
        text, colour = brief(shown(views, payoffs[player][outcome])), drawing.LINE if is_dropped else colour_of(player)
        is_best = views.matrix.best_responses[player][outcome]
        parts.append(f"<U>{_bold(text, colour)}</U>" if is_best else f'<FONT COLOR="{colour}">{escaped(text)}</FONT>')
    fill = drawing.PLAIN if is_dropped else drawing.shade(0.55 * marks.shades.get(outcome, 0), (255, 196, 70))
    note = f"<BR/>{footnote(marks.notes[outcome])}" if outcome in marks.notes else ""
    return f'<TD BGCOLOR="{fill}">{", &#160;".join(parts)}{note}</TD>'


def _name(views: Views, player: int, strategy: int, marks: Marks) -> str:
    number = marks.dropped.get((player, strategy))
    return views.strategic.strategies[player].texts[strategy] + f" ({number})" * bool(number)


def _heading(views: Views, player: int, strategy: int, marks: Marks) -> str:
    return _plain(
        _name(views, player, strategy, marks),
        drawing.LINE if (player, strategy) in marks.dropped else colour_of(player),
    )


def _plain(text: str, colour: str, width: int = 1) -> str:
    return f'<TD BORDER="0" COLSPAN="{width}"><FONT COLOR="{colour}">{escaped(text)}</FONT></TD>'


def _blank(width: int) -> str:
    return f'<TD BORDER="0" COLSPAN="{width}"></TD>'


def _bold(text: str, colour: str) -> str:
    return f'<FONT COLOR="{colour}"><B>{escaped(text)}</B></FONT>'
