"""Every error that a user can cause, and the one way they are shown."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable, Sequence
from itertools import islice

from pmdsl.core.source import Span

_EXCERPT_WIDTH = 120


class Error(Exception):
    """Bad input: what is wrong, where, and what to try."""

    exit_status = 2

    def __init__(self, message: str, span: Span | None = None, hint: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.span = span
        self.hint = hint

    def at(self, span: Span | None) -> Error:
        """Give the error a place, unless it has a closer one already."""
        if self.span is None:
            self.span = span
        return self

    @property
    def errors(self) -> Sequence[Error]:
        """The single errors that this one stands for."""
        return (self,)

    def __str__(self) -> str:
        lines = [f"{self.span or 'pmdsl'}: error: {self.message}"]
        if self.span:
            lines += _excerpt(self.span)
        if self.hint:
            lines.append(f"  hint: {self.hint}")
        return "\n".join(printable(line) for line in lines)


class ParseError(Error):
    """Text that the grammar does not allow."""


class Unfinished(ParseError):
    """Text that stops in the middle of a statement."""


class UnknownName(Error):
    """A variable, value, query, option or backend that does not exist."""


class ImpossibleEvidence(Error):
    """Evidence of probability 0."""


class Unsupported(Error):
    """Something that this backend, format or version cannot do."""


class AssertionFailed(Error):
    exit_status = 1


class LimitReached(Error):
    """A limit on size, memory or time was reached, so the answer is unknown."""

    exit_status = 3


class TimedOut(LimitReached):
    """The time limit was reached. Unlike other errors, it is never collected to go on."""


class Errors(Error):
    """Several errors found in one pass."""

    def __init__(self, errors: Sequence[Error]) -> None:
        super().__init__(errors[0].message, errors[0].span, errors[0].hint)
        self._errors = errors
        self.exit_status = min(error.exit_status for error in errors)

    @property
    def errors(self) -> Sequence[Error]:
        return self._errors

    def __str__(self) -> str:
        return "\n".join(map(str, self._errors))


def in_order(errors: Iterable[Error]) -> list[Error]:
    """Single errors by their place in each file. A loop's body reports each place once."""
    files: dict[object, int] = {}
    unique: dict[tuple[int, int, str], Error] = {}
    for error in (single for group in errors for single in group.errors):
        span = error.span
        file = files.setdefault(span and span.source, len(files))
        unique.setdefault((file, span.start, "") if span else (file, 0, error.message), error)
    return [unique[place] for place in sorted(unique)]


def raise_all(errors: Iterable[Error]) -> None:
    if found := in_order(errors):
        raise found[0] if len(found) == 1 else Errors(found)


def unknown(what: str, name: str, known: Iterable[str], span: Span | None = None, where: str = "") -> UnknownName:
    """The error for a name that does not exist, with the nearest spelling or else the choices."""
    choices = list(islice(dict.fromkeys(known), 50_000))
    if close := nearest(name, choices):
        hint = f"did you mean `{close}`?"
    else:
        hint = f"the choices are {listing(choices, 'and', 12)}" if choices else ""
    return UnknownName(f"unknown {what} `{name}`{where}", span, hint or None)


def nearest(name: str, known: Iterable[str], likeness: float = 0.6) -> str | None:
    import difflib

    folded = {choice.casefold(): choice for choice in known}
    close = difflib.get_close_matches(name.casefold()[:200], folded, 1, likeness)
    return folded[close[0]] if close else None


def listing(words: Sequence[str], joint: str = "and", most: int = 8) -> str:
    """`a, b and c`, cut short when there are many."""
    if len(words) > most:
        return f"{', '.join(words[:most])} {joint} {len(words) - most:,} more"
    return f"{', '.join(words[:-1])} {joint} {words[-1]}" if len(words) > 1 else "".join(words)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def printable(text: str) -> str:
    """The text with control characters spelt out, so that it cannot steer a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def width(text: str) -> int:
    """How many terminal cells the text takes."""
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def _excerpt(span: Span) -> list[str]:
    text = span.source.text
    line_start = span.start - span.column + 1
    line_end = end if (end := text.find("\n", span.start)) >= 0 else len(text)
    first = line_start if span.column < _EXCERPT_WIDTH - 20 else span.start - _EXCERPT_WIDTH // 2
    last = min(line_end, first + _EXCERPT_WIDTH)

    def shown(start: int, stop: int) -> str:
        return printable(text[start:stop].replace("\t", "    "))

    before = ("…" if first > line_start else "") + shown(first, span.start)
    carets = "^" * max(1, width(shown(span.start, min(span.end, last))))
    number = str(span.line)
    return [
        f"  {number} | {before}{shown(span.start, last)}{'…' if last < line_end else ''}",
        f"  {' ' * len(number)} | {' ' * width(before)}{carets}",
    ]
