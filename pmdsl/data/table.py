"""CSV and TSV. Rows may be time steps, so one that might not be data is refused, not guessed at."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import compress, islice
from itertools import count as counter

import numpy as np

from pmdsl.core.arrays import Ints
from pmdsl.core.context import Context
from pmdsl.core.errors import Error
from pmdsl.core.kernel import Kernel
from pmdsl.core.shapes import Table
from pmdsl.core.source import Source
from pmdsl.data.cells import GAPS, Column, spells_number
from pmdsl.data.codes import CSV_SECONDS, Coded, narrow, of_rows, of_text, pays
from pmdsl.data.layout import ONE_COLUMN, Layout, misfit, whole_rows

_STRETCH = 2**20
_NO_CELL = "\n"  # fills the row of an empty line, to tell it from a row of empty cells
TOTAL = re.compile(r"((grand )?totals?|sum|average):?", re.IGNORECASE)
_ADD_HEADER = "put a line of names above the data, or change a name that is also a value"


def read(source: Source, context: Context) -> Table:
    layout = Layout(source)
    columns = _columns(layout, context)
    named: dict[str, Column] = {}
    for place, (name, column) in enumerate(zip(layout.headings, columns, strict=True)):
        if not name:
            # pandas and R leave their index without a heading. Row numbers are no data.
            is_index = place == 0 and len(column.cells) == len(column.codes) and column.cells[:1] in (["0"], ["1"])
            if not any(column.cells) or (is_index and _is_run(column.cells)):
                continue
            if place or "index" in layout.headings:
                raise Error(f"column {place + 1} has values and no heading", layout.place(-1))
        if name in named:
            hint = _ADD_HEADER if spells_number(name) or name in column.cells else "rename one of them"
            raise Error(f"two columns have the heading `{name}`", layout.place(-1), hint)
        named[name or "index"] = column
    _check_header(named, layout)
    if len(columns[0].codes) > 2:
        _check_ends(list(named.values()))
    marks = {mark for column in columns if not column.is_text.any() for mark in column.marks}
    return Table.of_data({name: column.series(marks, layout.separator) for name, column in named.items()})


def _columns(layout: Layout, context: Context) -> list[Column]:
    """Each column as codes, so that a cell which repeats is held and understood once."""
    width, done = len(layout.headings), 0
    places: list[dict[str, int]] = [defaultdict(counter().__next__) for _ in range(width)]
    pieces: list[list[Ints]] = [[np.empty(0, np.int8)] for _ in range(width)]
    for batch in _batches(layout, context):
        context.check()
        done += len(batch[0].codes)
        size = 8 * len(layout.text) + 12 * width * done + 200 * sum(map(len, places))
        context.reserve(size, f"reading {layout.source.name}")
        for (met, local), seen, piece in zip(batch, places, pieces, strict=True):
            known = np.fromiter(map(seen.__getitem__, met), np.int32, len(met))
            piece.append(known.astype(narrow(len(seen))).take(local))
    codes = [np.concatenate(pieces.pop(0)) for _ in range(width)]
    texts = [list(map(str.strip, seen)) for seen in places]
    kept = _data_rows(texts, codes, places[0], layout)
    columns = []
    for cells, column in zip(texts, codes, strict=True):
        if len(kept) < done:
            is_used = np.bincount(column[kept], minlength=len(cells)) > 0
            cells, column = list(compress(cells, is_used.tolist())), (is_used.cumsum() - 1)[column[kept]]
        columns.append(Column(cells, column, lambda row: layout.place(int(kept[row])), context))
    return columns


def _batches(layout: Layout, context: Context) -> Iterator[list[Coded]]:
    """The rows, a stretch at a time: in compiled code where they are regular, and by the csv module elsewhere."""
    text, width, start, done = layout.text, len(layout.headings), layout.body(), 0
    is_large = pays(layout.end - start)
    while start < layout.end:
        stop = layout.line_end(start + _STRETCH) if is_large else layout.end
        if is_large and (batch := of_text(text[start:stop], layout.separator, width, context)):
            yield batch
            done += len(batch[0].codes)
        else:
            if stop < layout.end:
                stop = whole_rows(text, layout.separator, start, stop)
            stop = stop if stop > start else layout.end
            records = layout.records(start, stop)
            while rows := list(islice(records, 500)):
                if set(map(len, rows)) != {width}:
                    rows = [r if len(r) == width else _fitted(r, done + at, layout) for at, r in enumerate(rows)]
                yield of_rows(rows, width)
                done += len(rows)
            Kernel.charge((stop - start) * CSV_SECONDS)
        start = stop


def _fitted(row: list[str], place: int, layout: Layout) -> list[str]:
    width = len(layout.headings)
    if len(row) < 2 and not "".join(row).strip():
        return [_NO_CELL] * width
    if error := misfit(row, width):
        raise error.at(layout.place(place))
    return (row + [""] * width)[:width]


def _data_rows(texts: list[list[str]], codes: list[Ints], first: dict[str, int], layout: Layout) -> Ints:
    """The rows that are not blank. A blank one among them must not be a step with nothing known."""
    is_data = np.zeros(len(codes[0]), bool)
    for cells, column in zip(texts, codes, strict=True):
        is_data |= np.fromiter(cells, bool, len(cells))[column] if "" in cells else True
    if is_alone := layout.separator == ONE_COLUMN:
        is_data |= codes[0] == first.get("", -1)  # the line `""`
    kept = np.flatnonzero(is_data)
    is_unclear = ~is_data if is_alone else ~is_data & (codes[0] != first.get(_NO_CELL, -1))
    if len(kept) and is_unclear[: kept[-1]].any():
        # Where the first column names each row, a step would have its name.
        names = [texts[0][code] for code in codes[0][kept].tolist()]
        is_named = len(set(names) - GAPS) == len(names) and not any(map(spells_number, names))
        if len(texts) == 1 or len(names) < 3 or not (is_named or _is_run(names)):
            hint = "write `?` in each cell of a step that is unknown, or else delete the line"
            raise Error("this empty row may be a gap in the data", layout.place(int(is_unclear.argmax())), hint)
    return kept


def _is_run(cells: list[str]) -> bool:
    """Whether the cells count up by one."""
    start = int(cells[0]) if re.fullmatch("[0-9]{1,18}", cells[0]) else None
    return start is not None and cells == list(map(str, range(start, start + len(cells))))


def _check_header(columns: dict[str, Column], layout: Layout) -> None:
    numbers = [name for name in columns if spells_number(name)]
    # After a named column, years or a count can be headings.
    are_names = all(re.fullmatch(r"(19|20)\d\d", name) for name in numbers) or (len(numbers) > 1 and _is_run(numbers))
    if numbers and (not are_names or numbers[0] == next(iter(columns))):
        raise Error(f"the header is missing: `{numbers[0]}` is a number, not a name", layout.place(-1), _ADD_HEADER)
    if all(name in numbers or name in GAPS or name in column.cells for name, column in columns.items()):
        raise Error("the header is missing or repeated: its names are also values", layout.place(-1), _ADD_HEADER)


def _check_ends(columns: list[Column]) -> None:
    """Refuse a second header or units at the top, and totals or a comment further down."""
    first = columns[0]
    is_rule = all(re.fullmatch(":?---+:?", column.cells[column.codes[0]]) for column in columns)
    numeric = [column for column in columns if column.is_number.any() and not column.is_text[column.codes[1:]].any()]
    is_heading = any(column.is_text.any() for column in numeric) and not any(c.is_number[c.codes[0]] for c in numeric)
    if is_rule or (is_heading and '"' not in first.place(0).text):
        hint = "keep one line of headings, and start a title with `#`; if this is data, put a cell of it in quotes"
        raise Error("this row has text above numbers, so it may be units or a second header", first.place(0), hint)
    if TOTAL.fullmatch(first.cells[first.codes[-1]]) and (first.codes == first.codes[-1]).sum() == 1:
        raise Error("this row looks like totals", first.place(-1), "delete it; if it is data, give it another name")
    if len(columns) == 1 and first.is_text.any():
        second = first.codes[1]
        if not first.cells[first.codes[0]] and first.is_text[second] and (first.codes == second).sum() == 1:
            hint = "start a title with `#` and delete the empty row; if that row is a gap, write `?` there"
            raise Error("this row may be the header, below a title", first.place(1), hint)
        if (comments := first.flags(re.compile("# ").match)).any():
            raise first.error(comments, "looks like a comment among the data", "move it above the header")
        if all(len(parts := cell.split()) > 1 and all(map(spells_number, parts)) for cell in first.cells):
            raise first.error(first.is_text, "looks like several cells", "separate them with commas, not spaces")
