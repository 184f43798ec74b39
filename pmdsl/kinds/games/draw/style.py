"""What the diagrams of games share."""

from __future__ import annotations

from pmdsl.core.drawing import MUTED, escaped

_PLAYERS = ("#1f5fbf", "#c2410c", "#15803d", "#7e22ce", "#a16207", "#0e7490")
FADED = "#c5ccd3"


def colour_of(player: int) -> str:
    return _PLAYERS[player % len(_PLAYERS)]


def footnote(text: str) -> str:
    return f'<FONT POINT-SIZE="9" COLOR="{MUTED}">{escaped(text)}</FONT>'


def label(*lines: str) -> str:
    """Users' text as a label."""
    return f"<{'<BR/>'.join(map(escaped, lines))}>"
