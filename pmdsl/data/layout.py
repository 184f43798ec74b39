"""Where the table is in a CSV file: its separator, its header and its rows."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import compress, dropwhile, islice
from typing import Any

from pmdsl.core import limits
from pmdsl.core.errors import Error, count
from pmdsl.core.source import Source, Span
from pmdsl.data.cells import GAPS, spells_number

ONE_COLUMN = "\x1f"  # a separator that no text holds
_SAMPLE = 200
_TAIL = 2**20
_QUOTED = r'"(?:[^"]++|"")*+"'
# Comments, Excel's `sep=` line, and the fence of a block copied from Markdown.
_ABOVE = re.compile(r'(?:[^\S\n]*+(?:(?:"?#(?!\s*[,;\t|"])|```).*|"?sep=(.)"?[,;\t ]*)?(?:\n|\Z))*', re.IGNORECASE)


class Layout:
    def __init__(self, source: Source) -> None:
        self.source = source
        above = _ABOVE.match(source.text)
        assert above
        self.skipped = above[0].count("\n")
        text = source.text[above.end() :].replace("\xa0", " ")
        # A large text is not copied to cut off its end.
        self.end = len(text) - len(tail := text[-_TAIL:]) + len(tail.rstrip("\n\x1a").removesuffix("\n```"))
        self.separator = above[1] or _separator(text[: min(self.end, 200_000)])
        if self.separator in '" ':
            raise Error("cells are separated by commas, semicolons, tabs or `|`", source.line(1))
        if '"' in text:
            text = unpadded(text[: self.end], self.separator)
            self.end = len(text)
        self.text, self.first = text, 0
        sample = [[cell.strip() for cell in row] for row in islice(self.records(0, self.end), _SAMPLE)]
        self.headings, self.first = self._header(sample, above[0].rstrip("\n").rpartition("\n")[2].strip())

    def place(self, row: int) -> Span:
        """The line on which this row starts. The header is row -1."""
        return self.source.line(self.skipped + self._lines_of(max(0, self.first + row)) + (self.first + row >= 0))

    def lines_above(self) -> int:
        """How many lines of the source lie above the data."""
        return self.skipped + self._lines_of(self.first)

    def body(self) -> int:
        """Where in `text` the rows below the header start."""
        return min(self.end, sum(map(len, islice(self._lines(0, self.end), self._lines_of(self.first)))))

    def line_end(self, place: int) -> int:
        """Just past the first line end from this place on."""
        return self.text.find("\n", place, self.end) + 1 or self.end

    def records(self, start: int, stop: int) -> Iterator[list[str]]:
        """The rows in this part of `text`."""
        reader, line = split(self._lines(start, stop), self.separator), 0
        try:
            for row in reader:
                yield row
                line = reader.line_num
        except csv.Error:
            raise unclosed(self.source.line(self.skipped + self.text.count("\n", 0, start) + line + 1)) from None

    def _lines(self, start: int, stop: int) -> Iterator[str]:
        while start < stop:
            yield from io.StringIO(self.text[start : (start := min(stop, self.line_end(start + 2**16)))])

    def _lines_of(self, rows: int) -> int:
        reader = split(self._lines(0, self.end), self.separator)
        for _ in islice(reader, rows):
            pass
        return int(reader.line_num)

    def _header(self, sample: list[list[str]], comment: str) -> tuple[list[str], int]:
        """The headings, and how many rows lie above the data."""
        widths = [len(_trimmed(row)) for row in sample]
        if not any(widths):
            raise Error(f"{self.source.name} holds no table")
        filled = sorted(filter(None, widths))
        width = filled[len(filled) // 2]
        top = next(place for place, cells in enumerate(widths) if cells >= width)
        has_numbers = [any(map(spells_number, row)) for row in sample]
        is_evident = not has_numbers[top] and any(has_numbers[top:])
        names = [name.strip(' "') for name in comment.removeprefix("#").split(self.separator)]
        if comment.startswith("#") and top == 0 and len(_trimmed(names)) == width and not is_evident:
            # NumPy writes its header as a comment.
            if all(cell in GAPS or spells_number(cell) for cell in sample[0]):
                return names, 0
            if width > 1:
                hint = "if it is the header, remove the `#`; if not, delete it"
                raise Error("this line may be a comment or the header", self.source.line(self.skipped), hint)
        # What lies above the first full row is a title only if an empty row or the numbers below say so.
        if any(widths[:top]) and not is_evident and (widths[top - 1] or has_numbers[top]):
            title = next(place for place, cells in enumerate(widths) if cells)
            hint = "give every column a heading, and quote a cell that holds the separator; start a title with `#`"
            raise Error(f"this line names {widths[title]} of the {width} columns below", self.place(title), hint)
        for at in (at for at in range(top) if len(set(filter(None, sample[at])) & set(sample[top])) > 1):
            hint = "keep one table in a file, and start each line above it with `#`"
            raise Error("this line looks like a header, and another follows it", self.place(at), hint)
        for at in range(top + 2, len(sample) - 1):
            is_heading = not widths[at - 1] and widths[at] > 1 and not has_numbers[at] and GAPS.isdisjoint(sample[at])
            if is_heading and has_numbers[at + 1] and all(compress(has_numbers[at + 1 :], widths[at + 1 :])):
                hint = "keep one table in a file, and start each line above it with `#`"
                raise Error("this row looks like the header of another table", self.place(at), hint)
        return _trimmed(sample[top]), top + 1


def split(lines: Iterable[str], separator: str) -> Any:
    """A reader of rows. An empty line is an empty list."""
    csv.field_size_limit(limits.FILE_BYTES)
    return csv.reader(lines, delimiter=separator, strict=True)


def unclosed(span: Span | None) -> Error:
    hint = 'inside quotes, write a quote twice: `""`'
    return Error("a quote in this row is not closed at the end of its cell", span, hint)


def misfit(row: list[str], width: int) -> Error | None:
    """What is wrong with a row of another width, unless only empty cells make the difference."""
    if not "".join(row[width:] if len(row) > width else row).strip():
        return None
    hint = "put quotes around a cell that holds the separator" if len(row) > width else "write `?` for a gap"
    return Error(f"this row has {count(len(row), 'cell')}, and the header has {width}", hint=hint)


def unpadded(text: str, separator: str) -> str:
    """The csv module refuses spaces after a closing quote, and keeps a quote after other spaces than its own."""
    mark = re.escape(separator)
    pad = rf"[^\S\n{mark}]"
    if '"' in text and re.search(rf'"(?:{pad}+(?:{mark}|\n|\Z)|(?<={pad}"))', text):
        return re.sub(rf"(?<![^\n{mark}]){pad}*+({_QUOTED}){pad}*", r"\1", text)
    return text


def whole_rows(text: str, separator: str, start: int, stop: int) -> int:
    """Just past the last line end up to `stop` that is not inside quotes, or `start` if there is none."""
    if text.find('"', start, stop) < 0:
        return text.rfind("\n", start, stop) + 1 or start
    mark = re.escape(separator)
    pad = rf"[^\S\n{mark}]"
    cell = rf'(?:{pad}*+{_QUOTED}|(?!{pad}*+"))[^\n{mark}]*+'
    rows = re.compile(rf'(?:[^"\n]*+\n|{cell}(?:{mark}{cell})*+\n)*+').match(text, start, stop)
    assert rows
    return rows.end()


def _trimmed(row: list[str]) -> list[str]:
    return list(dropwhile("".__eq__, reversed(row)))[::-1]


def _separator(text: str) -> str:
    """The mark that splits the most lines, and the most evenly."""
    text = re.sub(rf"(?<![^\s,;|]){_QUOTED}", "0", text)
    lines = [line for line in re.sub(r"([,;]) *\t", r"\1", text).split("\n", _SAMPLE)[:_SAMPLE] if line.strip()]

    def fit(mark: str) -> tuple[int, int]:
        counts = Counter(line.count(mark) for line in lines if mark in line)
        return counts.total(), max(counts.values(), default=0)

    mark = max("\t;,|", key=fit)
    split = [line.strip() for line in lines if mark in line]
    # A lone column may have decimal commas, or now and then a mark that its writer had no cause to quote.
    is_stray = mark != "," and 2 * len(split) < len(lines) and not all(mark in line for line in lines[-2:])
    is_alone = lines and mark not in lines[0] and (is_stray or all(map(spells_number, split)))
    return ONE_COLUMN if is_alone else mark
