"""A data file of any size, as chunks of whole rows, records or groups."""

from __future__ import annotations

import codecs
import io
import os
from collections.abc import Generator, Iterator
from itertools import accumulate, chain, islice
from pathlib import Path

import numpy as np

from pmdsl.core import files, limits
from pmdsl.core.context import Context, format_size
from pmdsl.core.errors import Error, LimitReached
from pmdsl.core.source import Source
from pmdsl.data.layout import ONE_COLUMN, Layout, whole_rows
from pmdsl.data.reading import reader_of, refuse_workbook
from pmdsl.data.sheet import Chunk, Sheet
from pmdsl.data.table import TOTAL

_BLOCK = 2**20
_LONGEST_HEAD = 2**24
_SAMPLE = 2**15
_SHORT, _SHORT_ROWS = 2**18, 2_000
_BYTES_A_CHARACTER = 12
_UTF_16 = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


class Stream:
    """`sheet` says how the file is laid out, and `sample` is its beginning. Neither depends on the size of chunks."""

    def __init__(self, path: Path, by: str | None, context: Context) -> None:
        self.path, self.context = path, context
        self.share: float | None = None
        self.ends_in_totals = False
        self.has_mark = False  # whether a spreadsheet needs a BOM to show the same letters from UTF-8
        form = reader_of(path)
        if form not in ("table", "text", "fasta"):
            raise Error(f"cannot score {path}", hint="the data is a table, lines of text, or FASTA")
        if by is not None and form != "table":
            raise Error(f"`--by` splits a table, and {path} is not one")
        self._blocks = self._read()
        head = next(self._blocks, "")
        while head.count('"') % 2 and len(head) < _LONGEST_HEAD and (block := next(self._blocks, "")):
            head += block
        if not head or head.isspace():
            raise Error(f"{path} is empty")
        if form == "table":
            layout = Layout(Source(str(path), head))
            above = layout.lines_above()
            self.sheet = Sheet(str(path), form, layout.separator, layout.headings, above + 1)
            head = "".join(head.split("\n", above)[above:])
        else:
            self.sheet = Sheet(str(path), form, ONE_COLUMN, ["name" if form == "fasta" else "text"], 1)
        self._head = head
        self.sample = Chunk(self._sample(head), self.sheet.first_line)
        if by is not None:
            self.sheet = self.sheet._replace(by=self.sheet.place_of(by))
        if form == "table":
            self.sheet = self.sheet.informed(self.sample, context)
        self.is_short = len(head) < _SHORT and head.count("\n") <= _SHORT_ROWS
        self._keys = np.empty(0, np.int64)

    def close(self) -> None:
        self._blocks.close()

    def chunks(self, size: int) -> Iterator[Chunk]:
        """The data, in chunks of about this many characters."""
        text, line, reach = "", self.sheet.first_line, size
        blocks = chain([self._head], self._blocks)
        # What is held doubles, so that a long sequence is not copied again for each block.
        while more := list(islice(blocks, 1 + len(text) // _BLOCK)):
            text, start = "".join([text, *more]), 0
            # Blank rows wait for what follows, since those that end the file are no data.
            end = self._filled(text)
            while start + reach < end:
                if (stop := self._cut(text, start, start + reach, line)) == start:
                    reach *= 2
                    continue
                yield Chunk(text[start:stop], line)
                start, line, reach = stop, line + text.count("\n", start, stop), size
            text = text[start:]
            self._check_held(len(text), line)
        text = text.rstrip("\n\x1a").removesuffix("\n```") if self.sheet.form == "table" else text
        if text := text[: self._filled(text)]:
            if self.sheet.by is not None:
                self._check_groups(self._groups(Chunk(text, line)))
            first = text.rstrip().rpartition("\n")[2].partition(self.sheet.separator)[0].strip(' "')
            self.ends_in_totals = self.sheet.form == "table" and bool(TOTAL.fullmatch(first))
            yield Chunk(text, line)

    def _read(self) -> Generator[str, None, None]:
        """Blocks of whole lines."""
        with files.reading(self.path) as (stream, file):
            size, start = os.fstat(file.fileno()).st_size, stream.peek(4)  # type: ignore[attr-defined]
            refuse_workbook(self.path, start)
            self.has_mark = start.startswith((codecs.BOM_UTF8, *_UTF_16))
            # Latin-1 keeps every byte, so that a block can be decoded once it ends at a line's end.
            lines = io.TextIOWrapper(stream, "utf-16" if start.startswith(_UTF_16) else "latin-1")
            kinds: set[bool] = set()
            while block := lines.read(_BLOCK):
                self.context.check()
                block += lines.readline(limits.FILE_BYTES)
                if lines.encoding == "latin-1" and not block.isascii():
                    data = block.encode("latin-1")
                    block = files.foreign_text(str(self.path), data).text
                    self.has_mark |= len(block) == len(data)
                    kinds.add(len(block) == len(data))
                    if len(kinds) > 1:
                        raise Error(f"part of {self.path} is UTF-8, and part is not", hint="save it all as UTF-8")
                self.share = file.tell() / size if size else None
                yield block

    def _sample(self, head: str) -> str:
        if self.sheet.form == "fasta":
            return head[:_SAMPLE]
        if self.sheet.form == "text":
            return head[: head.find("\n", _SAMPLE) + 1 or None]
        stops = (whole_rows(head, self.sheet.separator, 0, stop) for stop in (_SAMPLE, len(head)))
        return head if len(head) < _SAMPLE else head[: next(filter(None, stops), 0)]

    def _filled(self, text: str) -> int:
        """Where the last line that is not blank ends."""
        end = len(text)
        while end and not (kept := text[(start := max(0, end - 4096)) : end].rstrip(f" \t\n{self.sheet.separator}")):
            end = start
        return end and (text.find("\n", start + len(kept)) + 1 or len(text))

    def _cut(self, text: str, start: int, stop: int, line: int) -> int:
        """The last place up to `stop` at which a chunk may end, or `start` if there is none."""
        if self.sheet.form == "text":
            return text.rfind("\n", start, stop) + 1 or start
        if self.sheet.form == "fasta":
            return text.rfind("\n>", start, stop) + 1 or start
        stop = whole_rows(text, self.sheet.separator, start, stop)
        if self.sheet.by is None:
            return stop
        groups = self._groups(Chunk(text[start:stop], line))
        if len(groups) < 2:
            return start
        self._check_groups(groups[:-1])
        lengths = map(len, islice(io.StringIO(text[start:stop]), groups[-1][1] - line))
        return max(accumulate(lengths, initial=start))

    def _groups(self, chunk: Chunk) -> list[tuple[str, int]]:
        """The key and the first line of each run of rows."""
        rows = self.sheet.rows(chunk, self.context)
        return [(rows.cell(self.sheet.by or 0, run[0]), int(rows.lines[run[0]])) for run in self.sheet.cases(rows)]

    def _check_groups(self, groups: list[tuple[str, int]]) -> None:
        """Refuse a key that comes back. Only a hash of each is kept."""
        groups = [(key, line) for key, line in groups if key]
        hashes = np.array([hash(key) for key, _ in groups], np.int64)
        keys, firsts = np.unique(hashes, return_index=True)
        places = self._keys.searchsorted(keys)
        is_new = np.zeros(len(groups), bool)
        is_new[firsts] = places == self._keys.searchsorted(keys, "right")
        if not is_new.all():
            (key, line), heading = groups[is_new.argmin()], self.sheet.headings[self.sheet.by or 0]
            message = f"the rows whose `{heading}` is `{key}` are not together: more come at line {line:,}"
            raise Error(message, hint=f"sort {self.path} by `{heading}`, keeping each sequence's order")
        self._keys = np.insert(self._keys, places, keys)

    def _check_held(self, size: int, line: int) -> None:
        """Refuse a row or a sequence that never ends, as after a quote that is not closed."""
        what = "the row" if self.sheet.form == "table" and self.sheet.by is None else "the sequence"
        if size > limits.FILE_BYTES:
            message = f"{what} at line {line:,} is too long: the limit is {format_size(limits.FILE_BYTES)}"
            raise LimitReached(message, hint="a quote in it may not be closed" if self.sheet.form == "table" else None)
        self.context.reserve(_BYTES_A_CHARACTER * size, f"{what} at line {line:,}")
