"""Tidy a program as its author wrote it. Only white space changes, and every line break between tokens stays."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, pairwise, zip_longest
from typing import NamedTuple

from pmdsl.core.errors import Error, raise_all, width
from pmdsl.core.source import Source, Span
from pmdsl.syntax import grammar, tree
from pmdsl.syntax.build import PLAIN_ROWS
from pmdsl.syntax.printer import aligned
from pmdsl.syntax.reader import parse
from pmdsl.syntax.scanner import CLOSERS, GAP, OPENERS, Token

_STEP = 2
_SPACED = frozenset({":=", "|"})


@dataclass
class _Line:
    typed_indent: int
    follows_blank: bool = False
    tokens: list[Token] = field(default_factory=list)
    comment: str = ""
    comment_gap: int = 0
    indent: int = 0
    code: str = ""


class _Margin(NamedTuple):
    """Where a statement starts now, and how far that is from where it was typed."""

    indent: int
    shift: int


def formatted(source: Source) -> str:
    """The tidy text. It is parsed again, and refused if it would mean anything else."""
    module = parse(source)
    raise_all(module.errors)
    lines = _lines(source)
    for line in lines:
        line.code = _spaced(line.tokens)
    nodes = [node for statement in module.statements for node in tree.walk(statement)]
    tables = [node.rows for node in nodes if isinstance(node, tree.TableStatement | tree.Match)]
    row_starts = [[tokens[0].start for run in rows for tokens in _rows(run)] for rows in tables]
    blocks = [node.body for node in nodes if isinstance(node, tree.Model | tree.For | tree.Schema)]
    statements = chain(module.statements, *blocks)
    _indent(lines, {statement.span.start for statement in statements}.union(*row_starts))
    line_at = {line.tokens[0].start: line for line in lines if line.tokens}
    for starts in row_starts:
        _align([line_at[start] for start in starts if start in line_at])
    text = "".join(map(_written, lines))
    if text != source.text and not is_same_program(module, parse(Source(source.name, text))):
        raise Error(f"{source.name} is left as it was: tidying it would change its meaning, which is a fault in pmdsl")
    return text


def is_same_program(first: tree.Module, second: tree.Module) -> bool:
    return not second.errors and all(a == b for a, b in zip_longest(_content(first), _content(second)))


def _content(module: tree.Module) -> Iterator[object]:
    """The comments and the syntax tree, flat and without places."""
    yield [comment.text.rstrip() for comment in module.comments]
    stack: list[object] = [module.statements]
    while stack:
        part = stack.pop()
        if isinstance(part, tree.Row | tree.PlainRows):
            # Spacing decides which rows the reader leaves as text, so all that could be are compared as text.
            rows = [" ".join(token.value for token in tokens) + "\n" for tokens in _rows(part)]
            if isinstance(part, tree.PlainRows) or PLAIN_ROWS.fullmatch(rows[0]):
                yield from reversed(rows)
                continue
        if isinstance(part, tree.Node):
            yield type(part)
            stack += [value for value in vars(part).values() if not isinstance(value, Span)]
        elif isinstance(part, list | tuple):
            yield list
            stack += [Ellipsis, *part]
        else:
            yield part


def _rows(node: tree.Node) -> list[list[Token]]:
    """The tokens of each row in a `Row` or a run of plain ones."""
    rows: list[list[Token]] = [[]]
    for token in grammar.scanner().tokens(node.span.source, node.span.start):
        if token.start >= node.span.end:
            break
        if isinstance(node, tree.PlainRows) and token.type in (GAP, "_END"):
            rows.append([])
        elif token.type != GAP:
            rows[-1].append(token)
    return [row for row in rows if row]


def _lines(source: Source) -> list[_Line]:
    """The lines that hold anything. A string in triple quotes belongs to the line that it starts on."""
    lines = [_Line(_leading(source.text.partition("\n")[0]))]
    for token in grammar.scanner().tokens(source):
        if token.type != GAP:
            lines[-1].tokens.append(token)
            continue
        ending, *others = token.value.split("\n")
        lines[-1].comment = ending.rstrip()
        if lines[-1].tokens:
            lines[-1].comment_gap = token.start - lines[-1].tokens[-1].end
        lines += (_Line(_leading(text), comment=text.strip()) for text in others)
    for above, line in pairwise(lines):
        line.follows_blank = not above.tokens and not above.comment
    lines = [line for line in lines if line.tokens or line.comment]
    for line in lines[:1]:
        line.follows_blank = False
    return lines


def _leading(text: str) -> int:
    return len(text[: len(text) - len(text.lstrip())].expandtabs(4))


def _spaced(tokens: list[Token]) -> str:
    """The tokens as typed, but for the spaces that punctuation takes. Wider ones may be the author's columns."""
    pieces = [token.text for token in tokens[:1]]
    for before, token in pairwise(tokens):
        space = token.start - before.end
        if token.value in (",", ";"):
            space = 0
        elif (before.value in (",", ";", ":") and token.value not in CLOSERS) or _SPACED & {before.text, token.text}:
            space = max(space, 1)
        pieces += " " * space, token.text
    return "".join(pieces)


def _indent(lines: list[_Line], starts: set[int]) -> None:
    """A statement or row goes one step inside its block. A line that continues one moves with it."""
    margin = _Margin(0, 0)
    brackets: list[tuple[int, _Margin]] = []  # where each would close, and the statement that it is in
    comments: list[_Line] = []
    for line in lines:
        if not line.tokens:
            comments.append(line)
            continue
        first = line.tokens[0]
        if first.value in CLOSERS:
            line.indent = brackets[-1][0]
        elif first.start in starts:
            line.indent = brackets[-1][0] + _STEP if brackets else 0
            margin = _Margin(line.indent, line.indent - line.typed_indent)
        else:
            least = margin.indent + (0 if first.value == "{" else _STEP)
            line.indent = max(least, line.typed_indent + margin.shift)
        while comments:
            comments.pop().indent = line.indent + (_STEP if first.value in CLOSERS else 0)
        has_match = False
        for token in line.tokens:
            has_match |= token.value == "match"
            if token.value in OPENERS:
                ends_heading = token is line.tokens[-1] and token.value == "{" and not has_match
                is_in_brackets = bool(brackets) and brackets[-1][1] is margin
                brackets.append((margin.indent if ends_heading and not is_in_brackets else line.indent, margin))
            elif token.value in CLOSERS:
                margin = brackets.pop()[1]


def _align(lines: list[_Line]) -> None:
    """Put the keys of a table's rows in columns, and their comments in one."""
    by_keys: dict[int, list[tuple[_Line, tuple[list[str], str]]]] = defaultdict(list)
    for line in lines:
        if row := _keys_and_values(line.tokens):
            by_keys[len(row[0])].append((line, row))
    for group in by_keys.values():
        for (line, _), code in zip(group, aligned([row for _, row in group]), strict=True):
            line.code = code
    commented = [line for line in lines if line.comment and "\n" not in line.code]
    room = max((width(line.code) for line in commented), default=0)
    for line in commented:
        line.comment_gap = room - width(line.code) + _STEP


def _keys_and_values(tokens: list[Token]) -> tuple[list[str], str] | None:
    """None unless the line is one row, with its keys whole and its values begun."""
    if any(token.value == ";" for token in tokens[:-1]):
        return None
    keys, start, depth = [], 0, 0
    for place, token in enumerate(tokens[:-1]):
        depth += (token.value in OPENERS) - (token.value in CLOSERS)
        if depth == 0 and token.value in (",", ":"):
            keys.append(_spaced(tokens[start:place]))
            start = place + 1
            if token.value == ":":
                return keys, _spaced(tokens[start:])
    return None


def _written(line: _Line) -> str:
    gap = max(line.comment_gap, _STEP) if line.code and line.comment else 0
    return "\n" * line.follows_blank + " " * line.indent + line.code + " " * gap + line.comment + "\n"
