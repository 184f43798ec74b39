"""A search tree: the first player's nodes point up and the second's down, and what was pruned is grey."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from pmdsl.core import drawing
from pmdsl.core.drawing import Diagram
from pmdsl.core.labels import label_text
from pmdsl.core.text import brief, gridded
from pmdsl.engines.games.search import CHANCE, END, Path, Visit
from pmdsl.kinds.games.backends.searching import Searched
from pmdsl.kinds.games.draw.style import FADED, colour_of, footnote, label
from pmdsl.kinds.games.explain.searches import Shown, top, value_text
from pmdsl.kinds.games.model import TURN, Turns
from pmdsl.kinds.games.views import Views

_MOST_NODES, _MOST_POSITIONS, _MOST_VARIABLES = 70, 45, 6
_FEW_NODES = 12
_PRUNED, _BEST = {"style": "dashed", "color": FADED}, {"penwidth": "2.4", "color": drawing.INK}
_SHAPES = ("triangle", "invtriangle", "circle", "plain")


def search(views: Views, done: Searched, caption: Sequence[str]) -> Diagram:
    nodes = top(views, _MOST_POSITIONS if isinstance(views.form, Turns) else _MOST_NODES, done.depth)
    return _drawn(views, nodes, done.again(max(len(node.path) for node in nodes)).visits, caption)


def opening(views: Views) -> Diagram:
    return _drawn(views, top(views, _MOST_POSITIONS), None, ["the first moves"])


def _drawn(
    views: Views, nodes: Sequence[Shown], visits: Mapping[Path, Visit] | None, caption: Sequence[str]
) -> Diagram:
    diagram = drawing.new_diagram(len(nodes), caption)
    diagram.graph_attr.update(ordering="out", nodesep="0.2" if len(nodes) > _FEW_NODES else "0.4", splines="line")
    if isinstance(views.form, Turns):
        diagram.edge_attr.update(tailport="s", headport="n")
        diagram.graph_attr.update(ranksep="0.7")
    diagram.edge_attr.update(arrowhead="none", fontsize="10", fontname="Helvetica")
    by_path, seen, hidden = {node.path: node for node in nodes}, visits or {}, set[Path]()
    best = _best_play(nodes, seen)
    for node in nodes:
        visit, parent = seen.get(node.path), by_path[node.path[:-1]]
        # Below a position that was met before, nothing was searched and nothing pruned.
        if node.path and (parent.path in hidden or getattr(seen.get(parent.path), "how", "") == "remembered"):
            hidden.add(node.path)
            continue
        is_pruned = visits is not None and visit is None
        ink = drawing.LINE if is_pruned else drawing.INK
        colour = FADED if is_pruned else colour_of(node.turn) if node.turn < CHANCE else drawing.MUTED
        diagram.node(str(node.path), color=colour, fontcolor=ink, **_look(views, node, visit))
        if node.path:
            is_plain_leaf = not isinstance(views.form, Turns) and node.turn == END and parent.turn != CHANCE
            text = None if is_plain_leaf and node.label == node.path[-1] + 1 else label(f" {node.branch(parent)}")
            style = _PRUNED if is_pruned else _BEST if node.path in best else {}
            if isinstance(views.form, Turns) and node.turn != CHANCE:
                # Among many branches, a label on the line could be any one's.
                diagram.node(str(node.path), _card(views, node, visit, node.branch(parent)))
                text = None
            diagram.edge(str(parent.path), str(node.path), text, fontcolor=ink, **style)
    return diagram


def _best_play(nodes: Sequence[Shown], visits: Mapping[Path, Visit]) -> set[Path]:
    """The first best move at each node that best play comes to, and every branch of chance there."""
    turns, reached, settled = {node.path: node.turn for node in nodes}, set[Path]([()]), set[Path]()
    for path in (node.path for node in nodes[1:] if node.path in visits):
        parent = path[:-1]
        is_best = parent not in settled and visits[path].value == visits[parent].value
        if parent in reached and (turns[parent] == CHANCE or is_best):
            reached.add(path)
            settled.add(parent)
    return reached


def _look(views: Views, node: Shown, visit: Visit | None) -> dict[str, str]:
    if isinstance(views.form, Turns) and node.turn != CHANCE:
        return {"label": _card(views, node, visit, ""), "shape": "box", "style": "rounded", "margin": "0.04"}
    width, height = ("0.45", "0.45") if node.turn == CHANCE else ("0.85", "0.6")
    size = {} if node.turn == END else {"fixedsize": "shape", "width": width, "height": height}
    return {"label": label(_value(views, node, visit)), "shape": _SHAPES[node.turn], **size}


def _value(views: Views, node: Shown, visit: Visit | None) -> str:
    return value_text(visit) if visit else brief(views.rules.worth(node.position)) if node.turn == END else ""


def _card(views: Views, node: Shown, visit: Visit | None, move: str) -> str:
    text = _value(views, node, visit)
    state = views.rules.assignment(node.position)  # type: ignore[attr-defined]
    grids, rest = gridded(state)
    rows = [[drawing.nested([[drawing.cell(x, cellpadding=1) for x in row[1:]] for row in grid[1:]])] for grid in grids]
    parts = [f"{name} = {label_text(value)}" for name, value in rest if name != TURN]
    rows += [
        [f'<TD CELLPADDING="1">{footnote(part)}</TD>']
        for part in [*parts[:_MOST_VARIABLES], *["…"] * (len(parts) > _MOST_VARIABLES)]
    ]
    how = {"remembered": "met before", "estimated": "estimate"}.get(
        visit.how if visit else "", "end" if node.turn == END else f"{views.players[node.turn % 2]} moves"
    )
    return drawing.sheet(
        [[drawing.cell(move, bgcolor=drawing.PLAIN, cellpadding=1)]] * bool(move)
        + [[drawing.heading(text, cellpadding=1)]] * bool(text)
        + [[f'<TD CELLPADDING="1">{footnote(how)}</TD>'], *rows]
    )
