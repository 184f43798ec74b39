"""Gambit's extensive form: nodes in prefix order. A set or an outcome may be described only the first time."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import Any

from pmdsl.core.context import Context
from pmdsl.core.distributions import MOST_MISS, rescaled
from pmdsl.core.labels import Number, label_of, label_text
from pmdsl.engines.games.tree import Draw, InformationSet, Tree
from pmdsl.kinds.games.formats import gambit
from pmdsl.kinds.games.model import Extensive
from pmdsl.kinds.games.views import UNCHOSEN, Views, set_text

_ANY = 10**18


def read(path: Path, context: Context) -> tuple[str, Extensive]:
    reader = _Reader(path)
    if reader.is_at_text:
        reader.text()
    tree = reader.tree
    # An outcome on the way is added to every leaf below it.
    pending: list[tuple[int, tuple[Number, ...] | None]] = [(0, None)]
    while pending:
        node, before = pending.pop()
        if node % 1024 == 0:
            context.check(f"reading {path.name}", reader.place / len(reader.tokens))
        kind = reader.expect("c", "p", "t")
        reader.text()
        content = reader.draw() if kind == "C" else reader.information_set() if kind == "P" else None
        own = reader.outcome()
        paid = tuple(x + y for x, y in zip(before, own, strict=True)) if before and own else before or own
        if content is None:
            tree.nodes[node] = paid or (0,) * len(reader.players)
        else:
            pending += [(child, paid) for child in tree.branch(node, content)[::-1]]
    reader.finish("the tree's branches have room for")
    labels = Counter((own.player, own.decision) for own in tree.sets)
    unnamed = {player for (player, label), times in labels.items() if times > 1 or label == ""}
    for (player, number), place in reader.sets.items():
        if player in unnamed:
            tree.sets[place] = tree.sets[place]._replace(decision=number)
    return reader.name, Extensive(reader.players, tree)


class _Reader(gambit.Reader):
    def __init__(self, path: Path) -> None:
        super().__init__(path, "EFG")
        self.tree = Tree(len(self.players))
        self.sets: dict[tuple[int, int], int] = {}
        self._moves: list[list[str]] = []
        self._draws: dict[int, Draw] = {}
        self._outcomes: dict[int, tuple[Number, ...]] = {}

    def information_set(self) -> int:
        start = self.place
        key = (
            self.whole("a player's number", 1, len(self.players)) - 1,
            self.whole("an information set's number", 0, _ANY),
        )
        name = self.text() if self.is_at_text else ""
        moves = self.labels() if self.peek() == "{" or key not in self.sets else None
        if moves and key not in self.sets:
            self.sets[key] = len(self.tree.sets)
            self.tree.sets.append(InformationSet(key[0], gambit.domain(moves), label_of(name.strip())))
            self._moves.append(moves)
        elif moves and moves != self._moves[self.sets[key]]:
            raise self.error(f"information set {key[1]} of player {key[0] + 1} had other moves before", start + 1)
        return self.sets[key]

    def draw(self) -> Draw:
        start, number = self.place, self.whole("an information set's number", 0, _ANY)
        name = self.text() if self.is_at_text else ""
        if self.peek() != "{" and number in self._draws:
            return self._draws[number]
        self.expect("{")
        labels, chances = list[str](), list[Any]()
        while not self.has("}"):
            labels.append(self.text())
            chances.append(self.number())
        if min(chances, default=0) < 0 or abs(sum(chances) - 1) > MOST_MISS:
            fault = (
                "include a negative one" if min(chances, default=0) < 0 else f"sum to {label_text(sum(chances))}, not 1"
            )
            raise self.error(f"the chances of this node {fault}", start)
        self._draws[number] = Draw(rescaled(chances), gambit.domain(labels).labels if any(labels) else None, name)
        return self._draws[number]

    def outcome(self) -> tuple[Number, ...] | None:
        start, number = self.place, self.whole("an outcome's number", 0, _ANY)
        if self.is_at_text:
            self.text()
        if self.has("{"):
            if number == 0:
                raise self.error("outcome 0 stands for no outcome, so it has no payoffs", start, "number it from 1")
            if self._outcomes.setdefault(number, payoffs := self.payoffs()) != payoffs:
                raise self.error(f"outcome {number} had other payoffs before", start)
        if number and number not in self._outcomes:
            raise self.error(f"outcome {number} has no payoffs", start)
        return self._outcomes.get(number)


def write(game: tuple[str, Views]) -> str:
    name, views = game
    tree, lines, pending = views.tree, [gambit.header("EFG", name, views.players), '""', ""], [0]
    numbers = {own: number for player in tree.players for number, own in enumerate(views.sets_of(player), 1)}
    outcomes: dict[tuple[Number, ...], int] = {}
    draws = 0
    while pending:
        content = tree.nodes[node := pending.pop()]
        pending += tree.children[node][::-1]
        if isinstance(content, tuple):
            number = outcomes.setdefault(content, len(outcomes) + 1)
            lines.append(f't "" {number} "" {{ {", ".join(map(gambit.spelt, content))} }}')
        elif isinstance(content, Draw):
            labels = [
                label_text(UNCHOSEN if x is None else x) for x in content.labels or range(1, len(content.chances) + 1)
            ]
            branches = (f"{gambit.quoted(x)} {gambit.spelt(p)}" for x, p in zip(labels, content.chances, strict=True))
            lines.append(f'c "" {(draws := draws + 1)} "" {gambit.braced(branches)} 0')
        else:
            own = tree.sets[content]
            moves = gambit.braced(map(gambit.quoted, own.moves.texts))
            lines.append(f'p "" {own.player + 1} {numbers[content]} {gambit.quoted(set_text(own))} {moves} 0')
    return "\n".join([*lines, ""])
