"""Cut text into tokens, with no regard to where they stand. The patterns come from the grammar."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from pmdsl.core.source import Source, Span
from pmdsl.syntax.operators import BINARY, FIRST_SPELLING

# Tokens that the grammar does not have.
GAP, EOF, STRAY = "GAP", "EOF", "STRAY"

OPENERS = {"(": ")", "[": "]", "{": "}"}
CLOSERS = frozenset(OPENERS.values())


class Token(Span):
    """`type` is the grammar's terminal, and `value` the text, with an operator in its first spelling."""

    __slots__ = ("type", "value")

    def __init__(self, source: Source, start: int, end: int, type: str, value: str) -> None:
        self.source = source
        self.start = start
        self.end = end
        self.type = type
        self.value = value


class Scanner:
    """A GAP is a line end with the comments and blank lines around it."""

    def __init__(self, patterns: Mapping[str, str], spellings: Mapping[str, str]) -> None:
        self.types = {**dict.fromkeys(BINARY, "OPERATOR"), "forall": "QUANTIFIER", "exists": "QUANTIFIER", **spellings}
        symbols = sorted((text for text in [*self.types, *FIRST_SPELLING] if not text.isalpha()), key=len, reverse=True)
        groups = {
            **patterns,
            GAP: r"(?:#.*|\n)\s*(?:#.*\s*)*",
            "SYMBOL": "|".join(map(re.escape, symbols)),
            EOF: r"\Z",
            STRAY: r"\S",
        }
        choices = "|".join(f"(?P<{name}>{pattern})" for name, pattern in groups.items())
        self._match = re.compile(rf"[^\S\n]*(?:{choices})").match

    def token(self, source: Source, position: int) -> Token:
        text = source.text
        match = self._match(text, position)
        assert match is not None and match.lastgroup is not None
        kind = match.lastgroup
        start, end = match.span(kind)
        if kind == "SYMBOL":
            value = FIRST_SPELLING.get(match[kind], match[kind])
            return Token(source, start, end, self.types[value], value)
        if kind == "NAME" and text[start] != "`" and not text[start : end + 1].isascii():
            # Identifiers have combining marks, which `\w` lacks, and no superscripts, which it has.
            end = start + 1
            while end < len(text) and f"_{text[end]}".isidentifier():
                end += 1
            kind = kind if text[start].isidentifier() else STRAY
        return Token(source, start, end, kind, text[start:end])

    def tokens(self, source: Source, position: int = 0) -> Iterator[Token]:
        while (token := self.token(source, position)).type != EOF:
            yield token
            position = token.end
