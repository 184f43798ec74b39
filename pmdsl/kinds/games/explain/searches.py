"""The steps of a search, and the part of its tree that is small enough to show."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from pmdsl.core.errors import count
from pmdsl.core.labels import Number, Value, label_text
from pmdsl.core.shapes import Step
from pmdsl.core.text import brief
from pmdsl.engines.games.search import CHANCE, END, MAX, Path, Position, Visit, move_label
from pmdsl.kinds.games.backends.searching import Searched
from pmdsl.kinds.games.views import Views

_MOST_LINES = 60
_DEEPEST = 12
_ENDINGS = {"estimated": ", estimated", "remembered": ", met before"}


class Shown(NamedTuple):
    """A node, and the move or the chance that leads to it."""

    path: Path
    label: Value
    position: Position
    turn: int

    def branch(self, parent: Shown) -> str:
        return brief(self.label) if parent.turn == CHANCE else label_text(move_label(self.label))


def top(views: Views, most: int, depth: float = math.inf) -> list[Shown]:
    """As many whole levels of the tree as `most` nodes allow, and at least one, in reading order."""
    rules = views.rules
    level = [(Shown((), None, views.start, rules.turn(views.start)), depth)]
    nodes = [level[0][0]]
    while level and len(level[0][0].path) < _DEEPEST:
        views.context.check()
        level = [
            (Shown((*node.path, number), label, after, rules.turn(after)), left - (node.turn != CHANCE))
            for node, left in level
            if node.turn == CHANCE or (node.turn != END and left > 0)
            for number, (label, after) in enumerate(rules.branches(node.position))
        ]
        if len(nodes) > 1 and len(nodes) + len(level) > most:
            break
        nodes += [node for node, _ in level[:most]]
    return sorted(nodes, key=lambda node: node.path)


def value_text(visit: Visit) -> str:
    return f"{visit.relation} {brief(visit.value)}".strip()


def search(views: Views, done: Searched) -> Iterator[Step]:
    nodes, (first, second) = top(views, _MOST_LINES, done.depth), [*views.players, "nobody"][:2]
    traced = done.again(max(len(node.path) for node in nodes))
    pruning = " Stop at a node once it cannot change the choice above it." * traced.is_pruned
    yield Step(f"{first} takes the largest value, {second} the least, and chance the average.{pruning}")
    by_path, lines = {node.path: node for node in nodes}, []
    for node in nodes:
        parent, visit = by_path[node.path[:-1]], traced.visits.get(node.path)
        head = "  " * len(node.path) + (f"{node.branch(parent)}: " if node.path else "")
        if visit:
            mover = ["chance", first, second][0 if node.turn == CHANCE else 1 + node.turn % 2]
            lines.append(
                head
                + (f"{mover} {'' if visit.relation else '= '}" if visit.how == "searched" else "")
                + value_text(visit)
                + _ENDINGS.get(visit.how, "")
            )
        elif (above := traced.visits.get(parent.path)) and above.how == "searched":
            lines.append(f"{head}pruned, as {_cause(above, parent.turn, first, second)}")
    yield Step("From the top down:", lines)
    recalls = f", and looked up {traced.recalls:,} that it had met before" * bool(traced.recalls)
    leaves = f"{traced.leaves:,} {'leaf' if traced.leaves == 1 else 'leaves'}"
    yield Step(f"The search visited {count(traced.nodes, 'node')}, valued {leaves}{recalls}.")


def _cause(visit: Visit, turn: int, first: str, second: str) -> str:
    bound: Number = visit.beta if turn == MAX else visit.alpha
    return f"{second if turn == MAX else first} can have {brief(bound)} elsewhere"
