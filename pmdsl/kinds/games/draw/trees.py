"""The game tree, from left to right. The nodes of an information set share a dashed line and a number."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from pmdsl.core import drawing
from pmdsl.core.drawing import Diagram, escaped
from pmdsl.core.errors import listing
from pmdsl.core.labels import Number, label_text
from pmdsl.core.text import brief
from pmdsl.engines.games.matrix import Profile
from pmdsl.engines.games.tree import Draw, Tree
from pmdsl.kinds.games.draw.style import FADED, colour_of, label
from pmdsl.kinds.games.model import Sequential
from pmdsl.kinds.games.profiles import shown
from pmdsl.kinds.games.views import UNCHOSEN, Views

_MOST_NODES = 160
_NODE = {"style": "filled,rounded", "height": "0.2", "width": "0.3", "margin": "0.06,0.02", "fontsize": "10"}
_COLUMN, _ROW, _BOW = 130, 24, 0.1


def tree(views: Views, profile: Profile | None, caption: Sequence[str]) -> Diagram:
    """With a profile, the moves that it makes are bold."""
    game = views.tree
    depths = _top(game)
    places, values = _places(views, depths), game.values(profile) if profile else None
    notes = [f"the first {len(depths):,} of {len(game.nodes):,} nodes"] * (len(depths) < len(game.nodes))
    if isinstance(views.form, Sequential):
        from pmdsl.kinds.games.unfold import hidden_variables

        notes += [f"payoffs are averages over {listing(hidden)}"] if (hidden := hidden_variables(views.form)) else []
    diagram = drawing.new_diagram(len(depths), [*caption, *notes])
    # Graphviz's own layout of trees would reorder the branches to shorten the dashed lines.
    diagram.graph_attr.update(layout="nop2", splines="line", outputorder="edgesfirst")
    diagram.edge_attr.update(arrowhead="none", fontsize="10", fontname="Helvetica")
    members: dict[int, list[int]] = {}
    for node in places:
        if isinstance(content := game.nodes[node], int):
            members.setdefault(content, []).append(node)
    shared = [own for own, nodes in members.items() if len(nodes) > 1]
    numbers = {own: number for number, own in enumerate(shared, 1)} if len(shared) > 1 else {}
    for node, (x, y) in places.items():
        if isinstance(content := game.nodes[node], tuple):
            width = 6.2 * sum(len(brief(shown(views, number))) + 2 for number in content)
            diagram.node(str(node), f"<{_payoffs(views, content)}>", shape="plain", pos=f"{x + width / 2},{y}")
            continue
        is_cut = game.children[node][0] not in depths
        mark = f" #{numbers[content]}" if isinstance(content, int) and content in numbers else ""
        # A node's own value means nothing to a player who cannot tell it from others.
        value = values[node] if values and (is_cut or game.has_perfect_information) else None
        diagram.node(str(node), pos=f"{x},{y}", **_look(views, content, mark + " …" * is_cut, value))
        for move, child in enumerate(() if is_cut else game.children[node]):
            _branch(diagram, views, profile, node, move, child, places)
    for number, nodes in members.items():
        for a, b in pairwise(sorted(nodes, key=lambda node: -places[node][1])):
            _join(diagram, a, b, places, colour_of(game.sets[number].player), numbers.get(number, 0) % 3)
    return diagram


def _look(views: Views, content: int | Draw, mark: str, value: Sequence[Number] | None) -> dict[str, str]:
    name, colour = _mover(views, content)
    below = f'<BR/><FONT POINT-SIZE="9">{_payoffs(views, value)}</FONT>' if value else ""
    shape, fill = ("ellipse", drawing.PLAIN) if isinstance(content, Draw) else ("box", "white")
    text = f'<<FONT COLOR="{colour}">{escaped(name + mark)}</FONT>{below}>'
    return {"label": text, "color": colour, "shape": shape, "fillcolor": fill, **_NODE}


def _top(game: Tree) -> dict[int, int]:
    """The depth of each node that is drawn: whole families, level by level."""
    depths, level = {0: 0}, [0]
    while level:
        below: list[int] = []
        for node in level:
            if node and len(depths) + len(game.children[node]) > _MOST_NODES:
                return depths
            depths |= dict.fromkeys(game.children[node], depths[node] + 1)
            below += game.children[node]
        level = below
    return depths


def _places(views: Views, depths: dict[int, int]) -> dict[int, tuple[float, float]]:
    """Leaves go down the page in order, and a parent sits level with the middle of its children."""
    game = views.tree
    heights, order, pending, rows = dict[int, float](), [], [0], 0.0
    while pending:
        order.append(node := pending.pop())
        pending += (children := [child for child in game.children[node][::-1] if child in depths])
        if not children:
            heights[node], rows = -rows * _ROW, rows + (1.4 if game.children[node] else 1)
    for node in (node for node in reversed(order) if node not in heights):
        heights[node] = (heights[game.children[node][0]] + heights[game.children[node][-1]]) / 2
    inner = [content for node in order if not isinstance(content := game.nodes[node], tuple)]
    moves = [x for own in inner for x in ((own.labels or ()) if isinstance(own, Draw) else game.sets[own].moves.labels)]
    texts = [map(label_text, moves), (_mover(views, own)[0] for own in inner)]
    column = _COLUMN + sum(4.5 * min(max(map(len, own), default=0), 40) for own in texts)
    return {node: (depths[node] * column, heights[node]) for node in order}


def _mover(views: Views, content: int | Draw) -> tuple[str, str]:
    if isinstance(content, Draw):
        return content.name or "chance", drawing.MUTED
    own = views.tree.sets[content]
    name = views.players[own.player]
    if isinstance(views.form, Sequential) and own.decision != name:
        name = f"{name}: {own.decision}" if len(views.players) > 1 else str(own.decision)
    return name, colour_of(own.player)


def _payoffs(views: Views, payoffs: Sequence[Number]) -> str:
    parts = (
        f'<FONT COLOR="{colour_of(x)}">{escaped(brief(shown(views, own)))}</FONT>' for x, own in enumerate(payoffs)
    )
    return ", &#160;".join(parts)


def _branch(
    diagram: Diagram,
    views: Views,
    profile: Profile | None,
    node: int,
    move: int,
    child: int,
    places: dict[int, tuple[float, float]],
) -> None:
    content, style = views.tree.nodes[node], {}
    if isinstance(content, Draw):
        name = (
            "" if not content.labels else label_text(UNCHOSEN if content.labels[move] is None else content.labels[move])
        )
        chance = brief(shown(views, content.chances[move]))
        text, colour = f"{name} ({chance})" if name else chance, drawing.MUTED
    else:
        own, played = views.tree.sets[content], profile[content][move] if profile else 1  # type: ignore[index]
        text = own.moves.texts[move] + f" ({brief(shown(views, played))})" * bool(0 < played < 1)
        colour = colour_of(own.player) if played else FADED
        style = {"penwidth": f"{1 + 1.6 * float(played):.2f}"} if profile else {}
    (x, y), (far_x, far_y) = places[node], places[child]
    end = far_x - 6 * isinstance(views.tree.nodes[child], tuple)
    # An elbow leaves a level stretch for the label.
    corners = [(x, y), (x + 45, far_y), (end, far_y)]
    points = [corners[0], *(point for a, b in pairwise(corners) for point in (a, b, b))]
    after = views.tree.nodes[child]
    middle = (x + 45 + end - (0 if isinstance(after, tuple) else 16 + 3 * len(_mover(views, after)[0][:40]))) / 2
    diagram.edge(
        str(node),
        str(child),
        label(text),
        color=colour,
        fontcolor=drawing.LINE if colour == FADED else colour,
        pos=_spline(points),
        lp=f"{middle},{far_y + 8}",
        **style,
    )


def _join(diagram: Diagram, a: int, b: int, places: dict[int, tuple[float, float]], colour: str, lane: int) -> None:
    (x, y), (far_x, far_y) = places[a], places[b]
    bow = min(20 + _BOW * (y - far_y), 50) + 22 * lane
    points = [(x, y), (x - bow, y - (y - far_y) / 4), (far_x - bow, far_y + (y - far_y) / 4), (far_x, far_y)]
    diagram.edge(str(a), str(b), color=colour, style="dashed", pos=_spline(points))


def _spline(points: Sequence[tuple[float, float]]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
