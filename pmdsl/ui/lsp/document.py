"""A file in the editor, checked: its errors, and the model that is current at each place."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from time import perf_counter

from pmdsl.core.collector import collector_paused
from pmdsl.core.context import Context
from pmdsl.core.errors import Error, TimedOut, in_order
from pmdsl.core.source import Source, Span
from pmdsl.evaluation.model import Model
from pmdsl.interpreter.interpreter import Interpreter
from pmdsl.syntax import tree
from pmdsl.syntax.reader import parse, starts_statement
from pmdsl.ui.lsp.symbols import Symbols

_SECONDS = 10
_SECONDS_BETWEEN_MARKS = 0.002


class Document:
    """After an edit, checking goes on from the last mark above it, so large models and data are not read again."""

    def __init__(self, path: str) -> None:
        self.source = Source(path, "")
        self.interpreter = Interpreter(Context(_SECONDS), is_checking=True)
        self.module = tree.Module([], [], [])
        self.errors: list[tuple[Span, Error]] = []  # each with its place in this file
        self._currents: list[Model | None] = []
        self._marks = {0: self.interpreter.copy()}  # the state before each of some statements
        self._places: dict[Error, Span] = {}

    def check(self, text: str, is_afresh: bool = False, is_wanted: Callable[[], bool] = lambda: True) -> Document:
        self.interpreter.context.start()
        if not is_wanted():
            return self
        # A mark of byte order stays as a space, so that columns are the editor's.
        text = Source("", f" {text[1:]}" if text.startswith("\ufeff") else text).text
        done = 0 if is_afresh else self._unchanged(text)
        start, old = self.module.statements[done].span.start if done else 0, self.module
        self._marks = {at: mark for at, mark in self._marks.items() if at <= done}
        self.source.text, self.interpreter, self._currents = text, self._marks[done].copy(), self._currents[:done]
        self.module = tree.Module(old.statements[:done], [x for x in old.comments if x.start < start], [])
        vars(self).pop("symbols", None)
        stopped = []
        try:
            with collector_paused():
                rest = parse(self.source, self.interpreter.context, start)
            statements = [*self.module.statements, *rest.statements]
            self.module = tree.Module(statements, [*self.module.comments, *rest.comments], rest.errors)
            self._run()
        except TimedOut:
            place = next(
                (x.span for x in self.module.statements[len(self._currents) :]), Span(self.source, start, start)
            )
            stopped.append(TimedOut(f"checking stopped here after {_SECONDS} s", place, "`pmdsl check` goes on"))
        errors = in_order([*self.module.errors, *self.interpreter.findings.errors, *stopped])
        self._places = {error: place for error, place in self._places.items() if error in errors}
        self.errors = [(self._places.get(error) or error.span or Span(self.source, 0, 0), error) for error in errors]
        return self

    def interrupt(self) -> None:
        """Stop a check that is under way, from another thread."""
        self.interpreter.context.deadline = 0

    def model_at(self, offset: int) -> Model | None:
        """The model that is being defined there, or else the current one."""
        done = bisect_right(self.module.statements, offset, hi=len(self._currents), key=lambda own: own.span.start)
        return self._currents[done - 1] if done else None

    def block_at(self, offset: int) -> tree.Model | None:
        blocks = (own for own in self.module.statements if isinstance(own, tree.Model))
        return next((own for own in blocks if own.name.span.end < offset < own.span.end), None)

    @cached_property
    def symbols(self) -> Symbols:
        return Symbols(self.module)

    def _unchanged(self, text: str) -> int:
        """The last mark with no syntax error above it, and the same text up to a statement that cannot run on."""
        old, limit = self.source.text, min((x.span.start for x in self.module.errors if x.span), default=len(text))
        for at in sorted(self._marks, reverse=True)[:-1]:
            if at < len(self.module.statements) and (start := self.module.statements[at].span.start) < limit:
                is_broken = isinstance(self.module.statements[at], tree.Broken)
                if not is_broken and text.startswith(old[:start]) and starts_statement(text, start):
                    return at
        return 0

    def _run(self) -> None:
        interpreter, marked = self.interpreter, perf_counter()
        for statement in self.module.statements[len(self._currents) :]:
            if perf_counter() > marked + _SECONDS_BETWEEN_MARKS:
                self._marks[len(self._currents)], marked = interpreter.copy(), perf_counter()
            before = len(interpreter.findings.errors)
            interpreter.run_statement(statement, Path(self.source.name).parent)
            for error in (single for own in interpreter.findings.errors[before:] for single in own.errors):
                if error.span and error.span.source is not self.source:
                    self._places[error] = statement.span
            self._currents.append(interpreter.current)
