"""The Pygments lexer, registered as `pmdsl`. Only Pygments imports this."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from pygments import token as styles
from pygments.lexer import Lexer

from pmdsl.core.source import Source
from pmdsl.syntax import grammar, words
from pmdsl.syntax.scanner import GAP, STRAY, Token

_STYLES = {"NUMBER": styles.Number, "STRING": styles.String, STRAY: styles.Error}


class PmdslLexer(Lexer):  # type: ignore[misc]
    """Works on tokens alone, so that a fragment or a broken file is coloured too."""

    name = "pmdsl"
    aliases = ("pmdsl",)
    filenames = ("*.pm",)
    priority = -1  # Perl has the same extension, and keeps it where the text cannot be seen

    def get_tokens_unprocessed(self, text: str) -> Iterator[tuple[int, Any, str]]:
        source, position, starts = Source("", text), 0, True
        for token in grammar.scanner().tokens(source):
            if position < token.start:
                yield position, styles.Whitespace, source.text[position : token.start]
            if token.type == GAP:
                style = styles.Comment.Single if "#" in token.value else styles.Whitespace
            else:
                style = _style(token, starts)
            yield token.start, style, token.text
            position, starts = token.end, token.type == GAP or token.value in ("{", ";")
        if position < len(source.text):
            yield position, styles.Whitespace, source.text[position:]

    def analyse_text(text: Any) -> float:
        """Pygments calls this without an instance. A model's heading is not Perl."""
        headings = (line.split() for line in text.splitlines())
        return float(any(len(parts) > 2 and parts[0] in words.MODEL_WORDS and parts[2] == "{" for parts in headings))


def _style(token: Token, starts_statement: bool) -> Any:
    if token.type != "NAME":
        return _STYLES.get(token.type) or (styles.Punctuation if token.value in "()[]{},;:." else styles.Operator)
    if token.value in ("true", "false"):
        return styles.Keyword.Constant
    if token.value in words.RESERVED or token.value in words.SOFT:
        return styles.Keyword
    if starts_statement and token.value in words.STATEMENT_WORDS:
        return styles.Keyword.Declaration
    return styles.Name.Function if token.source.text.startswith("(", token.end) else styles.Name
