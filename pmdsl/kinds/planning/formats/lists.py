"""The bracketed lists that PDDL is written in. Letter case does not count."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pmdsl.core import files, limits
from pmdsl.core.errors import Error, ParseError
from pmdsl.core.source import Span

_TOKEN = re.compile(r";.*|[()]|\??[^\s();?]+|\?")


class Item(NamedTuple):
    """A word, or with no `word` a list."""

    word: str
    items: Sequence[Item]
    span: Span

    @property
    def head(self) -> str:
        return self.items[0].word if self.items else ""

    def parts(self, number: int | None = None) -> Sequence[Item]:
        """What follows the head."""
        if self.word:
            raise Error("expected a list in brackets", self.span)
        if number is not None and len(self.items) != number + 1:
            raise Error(f"`{self.head}` takes {number} {'part' if number == 1 else 'parts'}", self.span)
        return self.items[1:]


def read_lists(path: Path) -> list[Item]:
    source = files.foreign_text(str(path), files.read_bytes(path))
    stack: list[tuple[int, list[Item]]] = [(0, [])]
    for token in _TOKEN.finditer(source.text):
        if token[0] == "(":
            stack.append((token.start(), []))
            if len(stack) > limits.NESTING:
                raise limits.too_deep(Span(source, *token.span()))
        elif token[0] == ")":
            if len(stack) == 1:
                raise ParseError("this `)` closes nothing", Span(source, *token.span()))
            start, items = stack.pop()
            stack[-1][1].append(Item("", items, Span(source, start, token.end())))
        elif token[0][0] != ";":
            stack[-1][1].append(Item(token[0].lower(), (), Span(source, *token.span())))
    if len(stack) > 1:
        raise ParseError("this `(` is never closed", Span(source, stack[-1][0], stack[-1][0] + 1))
    return stack[0][1]


def typed(items: Sequence[Item]) -> list[tuple[Item, list[Item]]]:
    """`a b - t c` as each name with its types: none, one, or those of an `either`."""
    found, waiting, rest = list[tuple[Item, list[Item]]](), list[Item](), iter(items)
    for item in rest:
        if item.word[:1] != "-":
            waiting.append(item)
            continue
        kind = item._replace(word=item.word[1:]) if item.word != "-" else next(rest, None)
        if kind is None or (not kind.word and kind.head != "either"):
            raise Error("expected a type after this `-`", item.span)
        found += [(name, [kind] if kind.word else list(kind.parts())) for name in waiting]
        waiting = []
    return found + [(name, []) for name in waiting]
