"""Score a whole file: read chunks, have them scored, and write them in order."""

from __future__ import annotations

import os
import sys
from collections import Counter
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

from pmdsl.core import files
from pmdsl.core.context import Context
from pmdsl.core.errors import Error, count
from pmdsl.data.stream import Stream
from pmdsl.evaluation.model import Model, PathLike, guarded
from pmdsl.scoring import workers
from pmdsl.scoring.job import Job, sources
from pmdsl.scoring.scorer import Scored, Scorer, question

_SHOWN = 5
_COUNTED = 1000


@dataclass
class Summary:
    """How many `rows` there were, and how many `failed`. `notes` say which columns were used.

    `faults` and `remarks` count rows by message, for the first thousand messages. `lines` has each fault's first line.
    """

    notes: Sequence[str]
    rows: int = 0
    failed: int = 0
    faults: Counter[str] = field(default_factory=Counter)
    lines: dict[str, int] = field(default_factory=dict)
    remarks: Counter[str] = field(default_factory=Counter)

    def add(self, scored: Scored) -> None:
        self.rows += scored.rows
        self.failed += scored.faults.total()
        for totals, more in ((self.faults, scored.faults), (self.remarks, scored.remarks)):
            for message, rows in more.items():
                if message in totals or len(totals) < _COUNTED:
                    totals[message] += rows
        self.lines = {fault: self.lines.get(fault) or scored.lines[fault] for fault in self.faults}

    def __str__(self) -> str:
        errors = f"{self.failed:,} with an error" if self.failed else "no errors"
        shown = self.faults.most_common(_SHOWN)
        lines = [f"scored {count(self.rows, 'row')}: {errors}"]
        for fault, rows in shown:
            lines.append(f"  {count(rows, 'row')}, {'first ' * (rows > 1)}at line {self.lines[fault]:,}: {fault}")
        if rest := self.failed - sum(rows for _, rows in shown):
            lines.append(f"  {count(rest, 'row')} with other errors")
        lines += [f"  note on {count(rows, 'row')}: {remark}" for remark, rows in self.remarks.most_common(_SHOWN)]
        return "\n".join(lines)


def score(
    model: Model,
    data: PathLike,
    query: str,
    out: PathLike | None = None,
    *,
    by: str | None = None,
    column: str | None = None,
    jobs: int = 1,
    cluster: str | None = None,
    chunk_size: int | None = None,
    on_note: Callable[[str], None] = lambda note: None,
) -> Summary:
    """Write the rows of `data`, each with its answer to the query, to `out` or else to standard output.

    `by` splits a table into sequences, and `column` holds the sequences or sentences. `jobs` is a number of local
    processes, and `cluster` a Dask scheduler's address. Neither they nor `chunk_size`, in characters, change the
    output. `on_note` is told which columns are used before the work starts. The limits are the model's context's.
    """
    data, out, context = Path(data), None if out is None else Path(out), model.context
    _check(data, out, jobs, cluster, context)
    context.start()
    with guarded(None), closing(Stream(data, by, context)) as stream:
        separator = _separator(stream.sheet.separator, out)
        job = Job(
            *sources(model, question(query)), query, column, stream.sheet, stream.sample, stream.is_short, separator,
            context.backend, context.seed, context.memory, context.timeout,
        )  # fmt: skip
        own = Context(context.timeout, context.memory, context.seed, context.backend, context.progress)
        own.deadline = context.deadline
        scorer = Scorer(job, own)
        summary = Summary([*scorer.notes, *_caveats(model)])
        for note in summary.notes:
            on_note(note)

        def report() -> None:
            context.check(f"scoring, {count(summary.rows, 'row')} done", stream.share if summary.rows else None)

        own.progress = context.progress and (lambda task, _: context.check(task) if "compiling" in task else report())

        def pieces() -> Generator[bytes, None, None]:
            chunks = stream.chunks(chunk_size or scorer.chunk_size())
            if cluster is not None:
                results = workers.on_cluster(job.packed(), chunks, cluster, report)
            elif jobs > 1:
                results = workers.on_cores(job.packed(), chunks, jobs, report)
            else:
                results = (scorer.score(chunk) for chunk in chunks)
            with closing(results):
                yield scorer.header().encode("utf-8-sig" if stream.has_mark and out else "utf-8")
                for scored in results:
                    summary.add(scored)
                    report()
                    yield scored.data
            if not summary.rows:
                raise Error(f"{data} has no rows to score")
            if stream.ends_in_totals:
                summary.remarks["the last row looks like totals, and was scored like the others"] = 1

        with closing(pieces()) as output:
            if out is None:
                for piece in output:
                    sys.stdout.write(piece.decode())
            else:
                files.write_pieces(out, output)
    return summary


def _check(data: Path, out: Path | None, jobs: int, cluster: str | None, context: Context) -> None:
    if out and files.real(out) in (files.real(data), *context.data_files):
        role = "being scored" if files.real(out) == files.real(data) else "that the model reads"
        raise Error(f"{out} is the data {role}", hint="name another file for the output")
    with suppress(OSError, ValueError):
        if out is None and data.is_file() and os.path.samestat(os.fstat(sys.stdout.fileno()), data.stat()):
            raise Error(f"standard output goes to {data}, the data being scored", hint="send it to another file")
    if out and files.extension(out) not in (".csv", ".tsv", ".tab", ".txt", ""):
        raise Error(f"cannot write {out}: the output is a table", hint="end its name in .csv or .tsv")
    if jobs < 1:
        raise Error("`jobs` is 1 or more")
    if cluster is not None:
        if jobs > 1 or not cluster.strip():
            raise Error("give either a number of jobs or a cluster's address")
        workers.dask()


def _separator(given: str, out: Path | None) -> str:
    """Semicolons stay, since the spreadsheet that wrote them expects them back."""
    return "\t" if out and files.extension(out) in (".tsv", ".tab") else ";" if given == ";" else ","


def _caveats(model: Model) -> list[str]:
    """What the model's source does not carry, or a row would not show."""
    built = [f"`{model.name}` was built from {model.status} numbers"] * (model.status != "exact")
    return [*built, *model.caveats, *[f"standing evidence: {', '.join(model.standing)}"] * bool(model.standing)]
