"""A parse tree, which is also its own text in brackets."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

from pmdsl.core.errors import printable

# Treebanks spell a word that is a bracket this way.
BRACKETS = {"(": "-LRB-", ")": "-RRB-"}
_DEEPEST_SHOWN = 60


class Node(NamedTuple):
    depth: int
    label: str
    is_word: bool = False


class Tree(str):
    """`nodes` are in reading order. They lie flat, so that no tree is too deep to walk."""

    nodes: Sequence[Node]
    description = "a tree"

    def __new__(cls, nodes: Sequence[Node]) -> Self:
        pieces, opened = [], 0
        for depth, label, is_word in nodes:
            if is_word:
                text = label.replace("(", BRACKETS["("]).replace(")", BRACKETS[")"])
            else:
                text = "(" + (re.sub(r"(?<!,) ", "_", label) if " " in label else label)
            pieces.append(f"{')' * (opened - depth)} {text}")
            opened = depth + (not is_word)
        self = super().__new__(cls, "".join(pieces)[1:] + ")" * opened)
        self.nodes = nodes
        return self

    def __getnewargs__(self) -> tuple[Any]:
        return (self.nodes,)

    @property
    def words(self) -> list[str]:
        return [node.label for node in self.nodes if node.is_word]

    def children(self) -> list[list[int]]:
        """For each node, the places of its children."""
        found: list[list[int]] = [[] for _ in self.nodes]
        path: list[int] = []
        for place, node in enumerate(self.nodes):
            path[node.depth :] = [place]
            if node.depth:
                found[path[-2]].append(place)
        return found

    def spans(self) -> Iterator[tuple[int, int, int]]:
        """The place of each node that is not a word, and the words that it starts at and ends before."""
        opened: list[tuple[int, int]] = []
        words = 0
        for place, (depth, _, is_word) in enumerate([*self.nodes, Node(0, "", True)]):
            while len(opened) > depth:
                yield *opened.pop(), words
            words += is_word
            opened += [] if is_word else [(place, words)]

    def drawn(self) -> list[str]:
        """An outline for a terminal. An only child stands on its parent's line."""
        children, lines, pending = self.children(), [], [(0, "", "")]
        while pending:
            place, first, margin = pending.pop()
            text = ""
            while True:
                node = self.nodes[place]
                text += f'"{printable(node.label)}"' if node.is_word else printable(node.label)
                if len(children[place]) != 1 or len(children[children[place][0]]) > 1:
                    break
                place, text = children[place][0], f"{text} ─ "
            lines.append(first + text + " ─ ε" * (not node.is_word and not children[place]))
            margin = margin if len(margin) < 3 * _DEEPEST_SHOWN else f"…{margin[4:]}"
            for child in reversed(children[place]):
                is_last = child == children[place][-1]
                pending.append((child, margin + ("└─ " if is_last else "├─ "), margin + ("   " if is_last else "│  ")))
        return lines
