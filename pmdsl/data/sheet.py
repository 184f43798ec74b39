"""How a streamed file is laid out: enough to read any chunk of it alone, in any process."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pmdsl.core.arrays import Ints
from pmdsl.core.context import Context
from pmdsl.core.errors import Error, unknown
from pmdsl.core.labels import Domain, Value, label_of
from pmdsl.core.series import Blank
from pmdsl.core.source import NOWHERE, Source, Span
from pmdsl.data import codes
from pmdsl.data.cells import GAPS, Column, spells_number
from pmdsl.data.codes import Coded
from pmdsl.data.layout import ONE_COLUMN, misfit, split, unclosed, unpadded

# Most measurements are spelt so, and need not wait for a `Column` each.
_PLAIN_DECIMAL = re.compile(r"-?(0|[1-9][0-9]{0,14})\.[0-9]+")


class Chunk(NamedTuple):
    text: str
    line: int


class Rows(NamedTuple):
    """A chunk's cells, the line of each row, and what is wrong with some rows.

    `plain` is the chunk's text, if each line is a row with no quotes. A FASTA record has one more column, its letters.
    """

    columns: Sequence[Coded]
    lines: Ints
    faults: Mapping[int, Error] = {}
    plain: str | None = None

    def cell(self, place: int, row: int) -> str:
        cells, positions = self.columns[place]
        return cells[int(positions[row])].strip()


class Sheet(NamedTuple):
    """`form` is `table`, `text` or `fasta`, and `by` the column that splits a table into sequences.

    For each column, the first rows give its decimal `marks`, and whether a cell `is_spaced`.
    """

    name: str
    form: str
    separator: str
    headings: Sequence[str]
    first_line: int
    by: int | None = None
    marks: Sequence[str] = ()
    is_spaced: Sequence[bool] = ()
    is_borrowed: Sequence[bool] = ()  # whether the marks are only those of other columns
    is_percent: Sequence[bool | None] = ()

    def informed(self, sample: Chunk, context: Context) -> Sheet:
        found = [_column(cells, context) for cells, _ in self.rows(sample, context).columns]
        shared = {mark for column in found if not column.is_text.any() for mark in column.marks}
        return self._replace(
            marks=["".join(sorted(column.marks or shared)) for column in found],
            is_borrowed=[not column.marks for column in found],
            is_percent=["%" in column.numbers if column.numbers else None for column in found],
            is_spaced=[any(len(cell.split()) > 1 for cell in column.cells) for column in found],
        )

    def place_of(self, heading: str) -> int:
        place = Domain(self.headings).find_loosely(heading)
        if place is None:
            raise unknown("column", heading, filter(None, self.headings), where=f" of {self.name}")
        return place

    def span(self, line: int, text: str) -> Span:
        return Source(self.name, "\n" * (line - 1) + text).line(line)

    def rows(self, chunk: Chunk, context: Context, size: float = 0) -> Rows:
        """The chunk's rows. `size` is how much text there is to read in all, which may pay for compiled code."""
        text, width = chunk.text.removesuffix("\n"), len(self.headings)
        if self.form == "fasta":
            return _records(chunk)
        lines = chunk.line + np.arange(text.count("\n") + 1)
        if self.form == "text":
            return Rows(codes.of_rows([[line] for line in text.split("\n")], 1), lines)
        text = unpadded(text, self.separator)
        columns = codes.of_text(text + "\n", self.separator, width, context) if codes.pays(size) else None
        if columns and len(columns[0].codes) == len(lines):
            return Rows(columns, lines, plain=None if '"' in text else text)
        reader, line = split(io.StringIO(text + "\n"), self.separator), 0
        rows, starts, faults = [], list[int](), dict[int, Error]()
        try:
            for row in reader:
                # An empty line is a row only in a table of one column.
                if len(row) > 1 or width == 1 or "".join(row).strip():
                    if len(row) != width:
                        if fault := misfit(row, width):
                            faults[len(starts)] = fault
                            row[width - 1 :] = [self.separator.join(row[width - 1 :])]
                        row = (row + [""] * width)[:width]
                    rows.append(row)
                    starts.append(chunk.line + line)
                line = reader.line_num
        except csv.Error:
            raise unclosed(self.span(chunk.line + line, text.split("\n")[line])) from None
        return Rows(codes.of_rows(rows, width), np.array(starts, np.int64), faults)

    def cases(self, rows: Rows) -> list[range]:
        """The rows that are answered together."""
        bounds: Sequence[int] = range(len(rows.lines) + 1)
        if self.by is not None and len(rows.lines):
            cells, positions = rows.columns[self.by]
            keys = np.array([cell.strip() for cell in cells], object)[positions]
            bounds = [0, *(np.flatnonzero(keys[1:] != keys[:-1]) + 1).tolist(), len(keys)]
        return [range(start, stop) for start, stop in pairwise(bounds)]

    def value(self, place: int, cell: str, domain: Domain, context: Context) -> Value:
        """What a cell means for a variable: one of its labels as typed, or else what `read` makes of it."""
        if cell in domain.positions:
            return cell
        marks, separator = (set(self.marks[place]), self.separator) if self.form == "table" else ({"."}, ONE_COLUMN)
        is_percent = self.is_percent[place] if self.form == "table" else None
        if marks == {"."} and not is_percent and _PLAIN_DECIMAL.fullmatch(cell):
            return float(cell)
        if not spells_number(cell.replace("\xa0", " ")):
            return Blank(cell) if cell in GAPS and domain.find_loosely(cell) is None else label_of(cell)
        column, is_borrowed = _column([cell], context), self.form != "table" or self.is_borrowed[place]
        if is_percent is not None and is_percent != ("%" in column.numbers) and re.search("[1-9]", column.numbers):
            raise Error(f"`{cell}` has {'no' if is_percent else 'a'} `%`, unlike the first numbers of its column")
        if column.marks and not is_borrowed and column.marks != marks:
            raise Error(f"`{cell}` is in a column that has decimal points and decimal commas", hint="use one mark")
        # Only the column's own numbers can show that a mark sets off thousands.
        is_unclear = is_borrowed and self.form == "table" and not set(re.findall("[.,]", column.numbers)) <= marks
        return column.series(set() if is_unclear else marks, separator)[0]


def _column(cells: Sequence[str], context: Context) -> Column:
    plain = [cell.replace("\xa0", " ").strip() for cell in cells]
    return Column(plain, np.arange(len(plain)), lambda row: NOWHERE, context)


def _records(chunk: Chunk) -> Rows:
    above, *parts = re.split(r"(?m)^[ \t]*>(.*)", chunk.text)
    names, bodies = parts[::2], parts[1::2]
    lines = np.cumsum([chunk.line, *(text.count("\n") for text in [above, *bodies])])[:-1]
    if re.search(r"(?m)^\s*[^\s;]", above):
        names, bodies = ["", *names], [above, *bodies]
    else:
        lines = lines[1:]
    order = np.arange(len(names))
    return Rows([Coded([name.strip() for name in names], order), Coded(bodies, order)], lines)
