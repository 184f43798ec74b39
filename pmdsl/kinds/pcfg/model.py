"""The IR of a grammar."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from pmdsl.core import limits
from pmdsl.core.arrays import Floats
from pmdsl.core.errors import listing
from pmdsl.core.labels import Number
from pmdsl.core.trees import Node, Tree

_HIDDEN = re.compile(r"\{.*\}\Z", re.DOTALL)
_WORD = re.compile(r"<unseen \S+(?: -\S+)?>|\S+")


def words_in(text: str) -> list[str]:
    """Spaces part words everywhere, but for those inside the label of a class of unseen words."""
    return _WORD.findall(text)


class Terminal(NamedTuple):
    text: str


Body = tuple[str | Terminal, ...]
# For each symbol, from the start symbol on, the chance of each of its bodies.
Rules = Mapping[str, Mapping[Body, Number]]


@dataclass(frozen=True, eq=False)
class Grammar:
    """Symbol 0 is the start. A body holds symbols by number, and ~w for word w. A symbol's rules lie together."""

    name: str
    symbols: Sequence[str]
    words: Mapping[str, int]
    heads: Sequence[int]
    bodies: Sequence[tuple[int, ...]]
    written: Sequence[Number]

    @classmethod
    def of(cls, name: str, rules: Rules) -> Self:
        """A symbol that has no rules gets one that leads only to itself, and so still has no tree."""
        limits.require(sum(map(len, rules.values())), limits.RULES, "rules in a grammar")
        symbols, words = {symbol: number for number, symbol in enumerate(rules)}, dict[str, int]()
        bodies = [
            tuple(
                symbols.setdefault(x, len(symbols)) if isinstance(x, str) else ~words.setdefault(x.text, len(words))
                for x in body
            )
            for own in rules.values()
            for body in own
        ]
        heads = [head for head, own in enumerate(rules.values()) for _ in own]
        chances, missing = (
            [chance for own in rules.values() for chance in own.values()],
            range(len(rules), len(symbols)),
        )
        return cls(
            name,
            list(symbols),
            words,
            [*heads, *missing],
            bodies + [(x,) for x in missing],
            chances + [1] * len(missing),
        )

    @cached_property
    def chances(self) -> Floats:
        return np.array(self.written, np.float64)

    @cached_property
    def firsts(self) -> list[int]:
        """Where each symbol's rules begin, and where the last end."""
        return list(np.searchsorted(self.heads, np.arange(len(self.symbols) + 1)).tolist())

    @cached_property
    def texts(self) -> list[str]:
        return list(self.words)

    @cached_property
    def shown(self) -> list[str]:
        """Each symbol as trees show it: without an ending in braces."""
        return [_HIDDEN.sub("", symbol) for symbol in self.symbols]

    @cached_property
    def oddities(self) -> list[str]:
        """Likely slips, to mention when a sentence has no parse."""
        used = {part for head, body in zip(self.heads, self.bodies, strict=True) for part in body if part != head}
        empty = [
            x for at, x in enumerate(self.symbols) if self.bodies[self.firsts[at] : self.firsts[at + 1]] == [(at,)]
        ]
        tops = [f"`{x}`" for at, x in enumerate(self.symbols) if at and at not in used and 0 in used]
        return [
            *[f"there is no rule for {listing([f'`{x}`' for x in empty], 'or', 3)}"] * bool(empty),
            *[f"`{self.symbols[0]}` is the start, as its rule is first, and no rule uses {listing(tops, 'or', 3)}"]
            * bool(tops),
        ]

    def body(self, rule: int) -> Body:
        return tuple(self.symbols[x] if x >= 0 else Terminal(self.texts[~x]) for x in self.bodies[rule])

    def text_of(self, rule: int) -> str:
        parts = [x if isinstance(x, str) else f'"{x.text}"' for x in self.body(rule)]
        return f"{self.symbols[self.heads[rule]]} → {' '.join(parts) or 'ε'}"

    def tree(self, derivation: Sequence[int], words: Sequence[str]) -> Tree:
        """The tree of a leftmost derivation. A symbol that shows as nothing gives way to its children."""
        nodes, pending, rules, texts = [], [(0, 0)], iter(derivation), iter(words)
        while pending:
            depth, part = pending.pop()
            if part < 0:
                nodes.append(Node(depth, next(texts), True))
                continue
            body = self.bodies[next(rules)]
            if (label := self.shown[part]) or not (nodes or (len(body) == 1 and body[0] >= 0)):
                nodes.append(Node(depth, label or self.symbols[part]))
                depth += 1
            pending += [(depth, child) for child in reversed(body)]
        return Tree(nodes)


def body_of(parts: Iterable[str | Terminal]) -> Body:
    """With each quoted text as its words, which may be none."""
    return tuple(x for part in parts for x in ([part] if isinstance(part, str) else map(Terminal, words_in(part.text))))


def local_rules(tree: Tree) -> Iterator[tuple[str, Body]]:
    """The rule at each node of a tree."""
    nodes = tree.nodes
    for node, children in zip(nodes, tree.children(), strict=True):
        if not node.is_word:
            yield node.label, tuple(Terminal(nodes[x].label) if nodes[x].is_word else nodes[x].label for x in children)
