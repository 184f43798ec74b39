"""FASTA: sequences of letters."""

from __future__ import annotations

import re
from itertools import accumulate, islice, pairwise
from string import ascii_uppercase

import numpy as np

from pmdsl.core.context import Context
from pmdsl.core.errors import Error
from pmdsl.core.series import Series
from pmdsl.core.source import Source, Span

_LETTERS = f"{ascii_uppercase}*-.".encode()  # with a protein's stop and an alignment's gaps


def read(source: Source, context: Context) -> Series | tuple[Series, ...]:
    context.reserve(8 * len(source.text) + 400 * source.text.count(">"), f"reading {source.name}")
    data = b"\n" + source.text.replace("\xa0", " ").encode()
    before, *records = re.split(rb"\n[ \t]*>.*", data)
    if (before := _letters(before)) and records:
        raise Error("there is text above the first `>` line", _find(source, r"^[^\S\n]*[^\s;].*"), "delete it")
    records = records or [before]
    for place, record in enumerate(records):
        context.check()
        records[place] = _letters(record)
        if not records[place]:
            raise Error("this record has no letters", _find(source, r"^[^\S\n]*>.*", place))
    letters = bytearray().join(records)
    if letters.translate(None, _LETTERS):
        span = _find(source, r"^(?![^\S\n]*>)[A-Za-z*. \t\xa0-]*+([^;\n])")
        raise Error(f"`{span.text}` is not a letter of a sequence", span, "a record's name goes on a line after `>`")
    context.check()
    used = bytes(letter for letter in _LETTERS if letter in letters)
    codes = np.frombuffer(letters.translate(bytes.maketrans(used, bytes(range(len(used))))), np.uint8)
    labels, ends = list(used.decode()), accumulate(map(len, records), initial=0)
    sequences = tuple(Series(codes[start:end], labels) for start, end in pairwise(ends))
    return sequences if len(sequences) > 1 else sequences[0]


def _letters(record: bytes) -> bytes:
    return (re.sub(rb";.*", b"", record) if b";" in record else record).translate(None, b" \t\n").upper()


def _find(source: Source, pattern: str, skipped: int = 0) -> Span:
    match = next(islice(re.finditer(pattern, source.text, re.MULTILINE), skipped, None), None)
    return Span(source, *match.span(match.lastindex or 0)) if match else source.line(1)
