"""Gather errors, so that one run reports them all and none that merely follows from another."""

from __future__ import annotations

import re
from collections.abc import Iterable
from types import TracebackType

from pmdsl.core import limits
from pmdsl.core.errors import Error, LimitReached, TimedOut, UnknownName
from pmdsl.core.source import Span
from pmdsl.evaluation.scope import Pending, Skipped

_WORD = re.compile(r"`([^`]*)`|(\w+)")
_MOST_ERRORS = 100


class Findings:
    """As a context manager, it takes the errors of one statement, whose span `at` gave."""

    def __init__(self) -> None:
        self.errors: list[Error] = []
        self.failures = 0
        self._doubtful: set[str] = set()
        self._spans: list[Span | None] = []

    def copy(self) -> Findings:
        other = Findings()
        other.errors, other.failures, other._doubtful = list(self.errors), self.failures, set(self._doubtful)
        return other

    def doubt(self, names: Iterable[str]) -> None:
        """These names may have been meant to exist, so their absence is not reported."""
        self._doubtful.update(word for name in names for word in _words(name)[:1])

    def doubt_line(self, span: Span) -> None:
        """Doubt every name on a line that could not be read."""
        self.failures += 1
        self._doubtful.update(_words(span.source.line(span.line).text))

    def add(self, error: Error) -> None:
        self.failures += 1
        first = _words(error.span.text[:200])[:1] if error.span else []
        if not (isinstance(error, UnknownName) and self._doubtful.intersection(first)):
            self.errors.append(error)

    @property
    def is_full(self) -> bool:
        return len(self.errors) >= _MOST_ERRORS

    def at(self, span: Span | None) -> Findings:
        self._spans.append(span)
        return self

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> bool:
        span = self._spans.pop()
        if isinstance(error, RecursionError):
            error = limits.too_deep()
        elif isinstance(error, MemoryError):
            error = LimitReached("this machine ran out of memory")
        if isinstance(error, Error) and not isinstance(error, TimedOut):
            self.add(error.at(span))
            return True
        self.failures += isinstance(error, Skipped | Pending)
        return isinstance(error, Skipped | Pending)


def _words(text: str) -> list[str]:
    return [quoted or plain for quoted, plain in _WORD.findall(text)]
