"""Where the table is in a CSV file: its separator, its header and its rows."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import compress, dropwhile, islice
from typing import Any

from pmdsl.core import limits
from pmdsl.core.errors import Error
from pmdsl.core.source import Source, Span
from pmdsl.data.cells import GAPS, spells_number

ONE_COLUMN = "\x1f"  # a separator that no text holds
_SAMPLE = 200
_QUOTED = r'"(?:[^"]++|"")*+"'
# Comments, Excel's `sep=` line, and the fence of a block copied from Markdown.
_ABOVE = re.compile(r'(?:[^\S\n]*+(?:(?:"?#(?!\s*[,;\t|"])|```).*|"?sep=(.)"?[,;\t ]*)?(?:\n|\Z))*', re.IGNORECASE)


class Layout:
    def __init__(self, source: Source) -> None:
        self.source = source
        above = _ABOVE.match(source.text)
        assert above
        self.skipped = above[0].count("\n")
        text = source.text[above.end() :].rstrip("\n\x1a").removesuffix("\n```").replace("\xa0", " ")
        self.separator = above[1] or _separator(text[:200_000])
        if self.separator in '" ':
            raise Error("cells are separated by commas, semicolons, tabs or `|`", source.line(1))
        # The csv module refuses spaces after a closing quote, and keeps a quote after other spaces than its own.
        mark = re.escape(self.separator)
        pad = rf"[^\S\n{mark}]"
        if '"' in text and re.search(rf'"(?:{pad}+(?:{mark}|\n|\Z)|(?<={pad}"))', text):
            text = re.sub(rf"(?<![^\n{mark}]){pad}*+({_QUOTED}){pad}*", r"\1", text)
        self.text, self.first = text, 0
        sample = [[cell.strip() for cell in row] for row in islice(self.rows(), _SAMPLE)]
        self.headings, self.first = self._header(sample, above[0].rstrip("\n").rpartition("\n")[2].strip())

    def rows(self) -> Iterator[list[str]]:
        """The rows below the header. An empty line is an empty list."""
        return islice(self._records(), self.first, None)

    def place(self, row: int) -> Span:
        """The line on which this row starts. The header is row -1."""
        reader = self._reader()
        for _ in islice(reader, max(0, self.first + row)):
            pass
        return self.source.line(self.skipped + reader.line_num + (self.first + row >= 0))

    def _reader(self) -> Any:
        csv.field_size_limit(limits.FILE_BYTES)
        return csv.reader(io.StringIO(self.text), delimiter=self.separator, strict=True)

    def _records(self) -> Iterator[list[str]]:
        reader, line = self._reader(), 0
        try:
            for row in reader:
                yield row
                line = reader.line_num
        except csv.Error:
            span, hint = self.source.line(self.skipped + line + 1), 'inside quotes, write a quote twice: `""`'
            raise Error("a quote in this row is not closed at the end of its cell", span, hint) from None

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
        for at in range(top + 2, len(sample) - 1):
            is_heading = not widths[at - 1] and widths[at] > 1 and not has_numbers[at] and GAPS.isdisjoint(sample[at])
            if is_heading and has_numbers[at + 1] and all(compress(has_numbers[at + 1 :], widths[at + 1 :])):
                hint = "keep one table in a file, and start each line above it with `#`"
                raise Error("this row looks like the header of another table", self.place(at), hint)
        return _trimmed(sample[top]), top + 1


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
