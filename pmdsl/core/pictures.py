"""The diagrams that notebooks and reports show unasked. One that is large or slow gives way to a remark."""

from __future__ import annotations

import base64
from collections.abc import Callable
from typing import TYPE_CHECKING

from pmdsl.core import drawing, markup
from pmdsl.core.context import Context
from pmdsl.core.errors import Error, TimedOut

if TYPE_CHECKING:
    from pmdsl.core.answer import Answer

_MOST_STATEMENTS = 700
_SECONDS = 20


def picture(draw: Callable[[], drawing.Diagram], embed: Callable[[bytes], str]) -> str:
    """`embed` turns an SVG file into markup."""
    try:
        diagram = draw()
        if len(getattr(diagram, "body", ())) > _MOST_STATEMENTS:
            return _remark("The diagram is too large to show here; `render` draws it.")
        (context := Context(_SECONDS)).start()
        try:
            return embed(drawing.image(diagram, "svg", context))
        except TimedOut:
            return _remark("The diagram takes too long to show here; `render` draws it.")
    except TimedOut:
        raise
    except Error as error:
        return _remark(f"There is no diagram: {error.message}.")


def illustrated(answer: Answer, embed: Callable[[bytes], str]) -> str:
    """An answer, with its diagram if it is explained or is better seen than read."""
    if (derivation := answer.derivation) is None or not (answer.is_visual or answer.is_explained):
        return markup.answer(answer)
    return markup.answer(answer, picture(lambda: derivation.diagram((), False), embed))


def as_image(svg: bytes) -> str:
    """A notebook that is not trusted drops inline SVG, and keeps this."""
    return f'<img alt="a diagram" src="data:image/svg+xml;base64,{base64.b64encode(svg).decode()}">'


def styled(html: str) -> str:
    return f"<style>{markup.STYLE}</style>{html}"


def _remark(text: str) -> str:
    return f'<p class="pm-quiet">{markup.sentence(text)}</p>'
