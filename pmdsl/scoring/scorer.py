"""Score one chunk. This is the same code in this process, in another, and on a cluster."""

from __future__ import annotations

import math
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import deepcopy
from functools import lru_cache
from time import perf_counter
from typing import NamedTuple

import numpy as np

from pmdsl.core.answer import Answer
from pmdsl.core.context import Context
from pmdsl.core.errors import Error, LimitReached, TimedOut
from pmdsl.core.kernel import Kernel
from pmdsl.core.labels import Value
from pmdsl.core.series import Series
from pmdsl.data.sheet import Chunk, Rows
from pmdsl.evaluation import asking
from pmdsl.evaluation.evaluator import Evaluator
from pmdsl.evaluation.model import guarded
from pmdsl.evaluation.scope import Binding, Scope, Skipped
from pmdsl.scoring import calls, cells
from pmdsl.scoring.job import CURRENT, Job
from pmdsl.syntax import printer, tree
from pmdsl.syntax.reader import parse_statement

_PROBES = 50
_CHUNK_SECONDS = 0.25
_CHUNK_CELLS = 2**18
_CHUNK_CHARACTERS = 2**20
_working = threading.Lock()


class Scored(NamedTuple):
    """A chunk's output. `faults` and `remarks` count rows by message, and `lines` has the first line of each fault."""

    data: bytes
    rows: int
    faults: Counter[str]
    lines: dict[str, int]
    remarks: Counter[str]


class _Outcome(NamedTuple):
    """What is added to each row of one case, and what the summary says of it."""

    added: list[str]
    fault: str | None
    remarks: Sequence[str] = ()


def question(text: str) -> tree.ExpressionStatement:
    # The parser shares its trees, and this one will be changed.
    statement = deepcopy(parse_statement(text))
    if not isinstance(statement, tree.ExpressionStatement):
        raise Error("`score` takes a query", statement.span, 'write one such as "P(X)" or "logP()"')
    return statement


class Scorer:
    """`headings` are those of the answer's columns. They come from the first answer that the sample gives."""

    def __init__(self, job: Job, context: Context) -> None:
        self.job, self.sheet, self.context = job, job.sheet, context
        self.statement = question(job.query)
        core = self.statement.value
        self.core = core.query if isinstance(core, tree.Using) else core
        self.title = printer.expression(self.core)
        models, self.scope = job.loaded(context)
        self.current = models.get(CURRENT)
        self.calls = calls.opened(self.statement, models, job)
        self.feeders = [call.feeder for call in self.calls]
        self._check()
        if context.backend in (None, "auto") and len(pinned := {feeder.backend for feeder in self.feeders}) == 1:
            context.backend = pinned.pop()
        self.variables = {name for feeder in self.feeders for name in feeder.model.vocabulary.domains}
        self.spreads = all(feeder.has_fixed_labels for feeder in self.feeders)
        # A list that the user writes around queries has nothing to do with steps, however long it is.
        lists = [node for node in tree.walk(self.core) if isinstance(node, tree.ListOf | tree.Generator)]
        is_listed = any(call.node in tree.walk(node) for call in self.calls for node in lists)
        self.is_stepped = not is_listed and all(feeder.is_stepped for feeder in self.feeders)
        marks = "".join(self.sheet.marks)
        self.writer = cells.Writer(job.separator, job.separator == ";" and ("," in marks or "." not in marks))
        self.headings, self.has_remarks, self.seconds = [self.title], not self.spreads, 0.01
        with self._pinned():
            self._probe()
            self.is_batch = self._prepare()

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys(note for feeder in self.feeders for note in feeder.notes))

    def header(self) -> str:
        names = list(self.sheet.headings)
        for name in [*self.headings, *["note"] * self.has_remarks, "error"]:
            while name in names:
                name += "'"
            names.append(name)
        return self.writer.line(names) + "\n"

    def chunk_size(self) -> int:
        """How many characters make a chunk that is soon done, and whose output is small."""
        sample = self.job.sample.text
        cases = len(self.sheet.cases(self.sheet.rows(self.job.sample, self.context)))
        most = min(
            _CHUNK_CELLS / (8 + len(self.headings)), math.inf if self.is_batch else _CHUNK_SECONDS / self.seconds
        )
        return max(1, min(_CHUNK_CHARACTERS, int(most * len(sample) / max(cases, 1))))

    def score(self, chunk: Chunk) -> Scored:
        with self._pinned():
            rows = self.sheet.rows(chunk, self.context, math.inf if self.is_batch and not self.job.is_short else 0)
            size, writer = len(rows.lines), self.writer
            if self.is_batch:
                kinds, numbers, is_done = self.feeders[0].answers(rows)
                kinds[list(rows.faults)] = -1
                endings = [*writer.numbers(numbers, writer.separator * (1 + self.has_remarks)), ""]
                added = np.array(endings, object)[kinds].tolist()
                left = [range(row, row + 1) for row in np.flatnonzero(~np.append(is_done, False)[kinds]).tolist()]
            else:
                kinds, added, left = np.full(size, -1), [""] * size, self.sheet.cases(rows)
            faults, lines, remarks = Counter[str](), dict[str, int](), Counter[str]()
            known: dict[int, _Outcome] = {}
            for run in left:
                kind = int(kinds[run[0]])
                outcome = known[kind] = (kind >= 0 and known.get(kind)) or self._outcome(rows, run)
                added[run.start : run.stop] = outcome.added
                remarks.update(dict.fromkeys(outcome.remarks, len(run)))
                if outcome.fault is not None:
                    faults[outcome.fault] += len(run)
                    lines.setdefault(outcome.fault, int(rows.lines[run[0]]))
        pieces = ["\n"] * (3 * size)
        pieces[::3], pieces[1::3] = writer.kept(rows, len(self.sheet.headings), self.sheet.separator), added
        return Scored("".join(pieces).encode(), size, faults, lines, remarks)

    def _outcome(self, rows: Rows, run: range) -> _Outcome:
        writer = self.writer
        try:
            answer = self._ask(rows, run)
            added = [writer.separator + writer.line(row) for row in self._cells(answer, len(run))]
        except TimedOut:
            raise
        except Error as error:
            empty = writer.separator * (1 + len(self.headings) + self.has_remarks)
            return _Outcome([empty + writer.cell(cells.fault(error))] * len(run), error.message)
        remarks = [] if self.has_remarks else list(answer.notes)
        if answer.status != "exact":
            remarks.append(f"{answer.status} by {answer.backend}" if answer.backend else answer.status)
        return _Outcome(added, None, remarks)

    @contextmanager
    def _pinned(self) -> Iterator[None]:
        """Plain and compiled kernels differ in the last digits, so the choice must not rest on what ran before."""
        spent = Kernel.spent
        if any(feeder.needs_kernels for feeder in self.feeders):
            Kernel.spent = math.inf
        try:
            yield
        finally:
            Kernel.spent = spent

    def _check(self) -> None:
        """Refuse a query that no row could mend."""
        scope = Scope({call.name: Binding("parameter", ()) for call in self.calls}, self.scope)
        with suppress(Skipped), guarded(self.statement.span):
            Evaluator(self.context, self.current, True).known(self.statement.value, scope)
        if not self.calls:
            hint = 'ask a query that takes evidence or a sentence, such as "P(X)" or "logP()"'
            raise Error("this would be the same for every row", self.statement.span, hint)
        for feeder in self.feeders:
            if feeder.model.queries[feeder.request.query].takes_backend and self.core is self.statement.value:
                feeder.model.backend(None, {})

    def _probe(self) -> None:
        answers = []
        if all(feeder.blank is not None for feeder in self.feeders):
            try:
                answers.append(self._answer([feeder.blank for feeder in self.feeders]))
            except LimitReached as error:
                if isinstance(error, TimedOut):
                    raise
        rows = self.sheet.rows(self.job.sample, self.context)
        wanted = len(answers) + 2
        for run in self.sheet.cases(rows)[:_PROBES]:
            started = perf_counter()
            try:
                answers.append(self._ask(rows, run))
            except TimedOut:
                raise
            except Error:
                continue
            # The first may have loaded compiled code, so the second says how long a row takes.
            self.seconds = perf_counter() - started
            if len(answers) == wanted:
                break
        self.is_shaped = bool(answers)
        if answers:
            self.headings = list(self._parts(answers[0]))
            self.has_remarks |= any(answer.status != "exact" for answer in answers)

    def _prepare(self) -> bool:
        call, using = self.calls[0], self.statement.value
        if len(self.calls) > 1 or call.node is not self.core or not self.is_shaped:
            return False
        backend = using.backend.text if isinstance(using, tree.Using) else self.context.backend
        return backend is not None and backend in (call.feeder.backend, "auto") and call.feeder.prepare(call.terms)

    def _ask(self, rows: Rows, run: range) -> Answer:
        self.context.check()
        for row in run if rows.faults else ():
            if row in rows.faults:
                raise rows.faults[row].with_traceback(None)
        place = int(rows.lines[run[0]]) - self.sheet.first_line
        self.context.seed = (self.job.seed * 0x9E3779B97F4A7C15 + place) % 2**63
        return self._answer([feeder.case(rows, run) for feeder in self.feeders])

    def _answer(self, cases: Sequence[Value]) -> Answer:
        names = {call.name: Binding("parameter", case) for call, case in zip(self.calls, cases, strict=True)}
        with guarded(self.statement.span):
            answer = asking.ask(self.statement, Scope(names, self.scope), lambda: Evaluator(self.context, self.current))
        if answer.status == "unknown":
            raise LimitReached("the answer is unknown", hint=next(iter(answer.notes), None))
        return answer

    def _parts(self, answer: Answer) -> dict[str, Value]:
        return cells.parts(answer.result, self.title, self.variables, self.spreads)

    def _cells(self, answer: Answer, steps: int) -> list[list[str]]:
        """The added cells of each row. A list with an item for each row of a sequence goes down its rows."""
        found = self._parts(answer) if self.is_shaped else {self.title: answer.result}
        if extra := found.keys() - set(self.headings):
            raise Error(f"this answer has the part `{min(extra)}`, for which the first rows made no column")
        spelt, columns = self.writer.spelt, []
        for heading in self.headings:
            value = found.get(heading, "")
            is_down = self.is_stepped and isinstance(value, tuple | list | Series) and len(value) == steps
            columns.append(list(map(spelt, value)) if is_down else [spelt(value)] * steps)
        ending = [self.writer.remark(answer), ""] if self.has_remarks else [""]
        return [[column[step] for column in columns] + ending for step in range(steps)]


def work(job: bytes, text: str, line: int) -> Scored:
    """What a worker runs. Its threads take turns, as they share the scorer."""
    with _working:
        scorer = _scorer(job)
        scorer.context.start()
        return scorer.score(Chunk(text, line))


@lru_cache(2)
def _scorer(packed: bytes) -> Scorer:
    job = Job.unpacked(packed)
    return Scorer(job, Context(job.timeout, job.memory, job.seed, job.backend))
