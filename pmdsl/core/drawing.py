"""What diagrams share: labels that keep users' text as text, and writing a graph to a file."""

from __future__ import annotations

import html
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

from pmdsl.core import limits
from pmdsl.core.context import Context
from pmdsl.core.errors import Error, listing, printable
from pmdsl.core.files import extension, write_atomically

Diagram: TypeAlias = Any  # a graphviz.Digraph, or a Plot

FORMATS = (".svg", ".png", ".pdf", ".dot")
INK, MUTED, LINE, SHADE = "#1f2933", "#616e7c", "#9aa5b1", "#f7f9fb"
PLAIN, GIVEN, ASKED, FORCED = "#eef2f6", "#ffe2a8", "#cfe3ff", "#f6cfd6"
_BAR, _GIVEN_BAR, _TRACK = "#3b7dd8", "#e39b12", "#e9edf2"
BLUE, RED = (59, 125, 216), (224, 96, 80)
_BAR_POINTS = 60
_LARGE_DIAGRAM = 150
_MOST_CHARACTERS = 200


def new_diagram(nodes: int, caption: Sequence[str] = ()) -> Diagram:
    from pmdsl.core.digraph import Digraph

    limits.require(nodes, limits.DIAGRAM_NODES, "nodes in a diagram")
    font = {"fontname": "Helvetica", "fontcolor": INK}
    graph = {"labelloc": "t", "fontsize": "14", "pad": "0.2", "nodesep": "0.3", "ranksep": "0.45", **font}
    if caption:
        graph["label"] = "<" + "<BR/>".join(map(escaped, caption)) + "<BR/> >"
    if nodes > _LARGE_DIAGRAM:
        # Without these caps, laying out a few hundred nodes can take minutes.
        graph |= {"nslimit": "2", "nslimit1": "2", "mclimit": "0.3", "splines": "line"}
    return Digraph(
        graph_attr=graph,
        node_attr={"fontsize": "11", "color": LINE, **font},
        edge_attr={"color": MUTED, "arrowsize": "0.7"},
    )


def escaped(text: str) -> str:
    """Text for an HTML-like label, where Graphviz would also expand `\\N` and the like."""
    shown = printable(text if len(text) <= _MOST_CHARACTERS else text[:_MOST_CHARACTERS] + "…")
    return html.escape(shown).replace("\\", "\\\\").replace("]", "&#93;") or " "


def cell(text: str, **attributes: object) -> str:
    return f"<TD{_attributes(attributes)}>{escaped(text)}</TD>"


def bar_cell(share: float, is_given: bool = False) -> str:
    filled = round(share * _BAR_POINTS)
    parts = ((filled, _GIVEN_BAR if is_given else _BAR), (_BAR_POINTS - filled, _TRACK))
    cells = "".join(f'<TD WIDTH="{points}" HEIGHT="9" BGCOLOR="{colour}"></TD>' for points, colour in parts if points)
    size = _attributes({"border": 0, "cellspacing": 0, "cellpadding": 0, "width": _BAR_POINTS, "height": 9})
    return f'<TD><TABLE FIXEDSIZE="TRUE"{size}><TR>{cells}</TR></TABLE></TD>'


def chance_text(p: float) -> str:
    """Three decimals, which never show a mere likelihood as 0 or 1."""
    if 0 < p < 0.0005:
        return f"{p:.0e}"
    return ">0.999" if 0.9995 <= p < 1 - 1e-12 else f"{p:.3f}"


def shade(share: float, hue: tuple[int, int, int] = BLUE) -> str:
    """A colour from white, at 0, towards the hue, at 1."""
    return "#" + "".join(f"{round(255 + 0.85 * min(max(share, 0), 1) * (part - 255)):02x}" for part in hue)


def heading(text: str, **attributes: object) -> str:
    return f"<TD{_attributes(attributes)}><B>{escaped(text)}</B></TD>"


def card(title: str, colour: str, rows: Sequence[Sequence[str]]) -> str:
    """A label: a title above rows of cells."""
    head = f'<TD BGCOLOR="{colour}"><B>{escaped(title)}</B></TD>'
    return f"<{_table([[head], *rows], border=1, bgcolor='white', color=LINE)}>"


def sheet(rows: Sequence[Sequence[str]]) -> str:
    """A label that is only rows of cells."""
    return f"<{_table(rows, border=0, color=LINE)}>"


def nested(rows: Sequence[Sequence[str]]) -> str:
    """A cell that holds rows with columns of their own."""
    return f'<TD CELLPADDING="0" BORDER="1" SIDES="T">{_table(rows, border=0)}</TD>'


def _table(rows: Sequence[Sequence[str]], **attributes: object) -> str:
    """A row of one cell spans the table."""
    wide = f'<TD COLSPAN="{max(map(len, rows))}"'
    body = "".join(f"<TR>{row[0].replace('<TD', wide, 1) if len(row) == 1 else ''.join(row)}</TR>" for row in rows)
    return f'<TABLE CELLBORDER="0" CELLSPACING="0" CELLPADDING="3"{_attributes(attributes)}>{body}</TABLE>'


def check_format(path: Path) -> None:
    if extension(path) not in FORMATS:
        raise Error(f"cannot draw to {path}", hint=f"end its name in {listing(FORMATS, 'or')}")


def write(diagram: Diagram, path: Path, context: Context) -> None:
    check_format(path)
    write_atomically(path, image(diagram, extension(path)[1:], context))


def image(diagram: Diagram, form: str, context: Context) -> bytes:
    if hasattr(diagram, "source"):
        source = str(diagram.source).encode()
        return source if form == "dot" else _laid_out(source, form, context)
    if form == "dot":
        raise Error("this answer is drawn as a plot, which DOT cannot hold", hint="draw it to .svg, .png or .pdf")
    from pmdsl.core import plotting

    return plotting.image(diagram, form)


def _laid_out(source: bytes, form: str, context: Context) -> bytes:
    from pmdsl.core.worker import Worker

    with Worker(Path(__file__).with_name("layout.py"), source, form) as layout:
        while not layout.is_done(0.1):
            context.check("laying out the diagram")
        return layout.result("Graphviz could not draw this diagram")


def _attributes(attributes: dict[str, object]) -> str:
    return "".join(f' {name.upper()}="{value}"' for name, value in attributes.items())
