"""Rows of CSV text as codes, so that a cell which repeats is held and understood once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from itertools import count, pairwise
from typing import NamedTuple

import numpy as np

from pmdsl.core.arrays import Array, Ints
from pmdsl.core.context import Context
from pmdsl.core.kernel import Kernel

# What the csv module takes for a character of a table of labels.
CSV_SECONDS = 3e-8

_LINE_END, _QUOTE = ord("\n"), ord('"')
_EXACT_BYTES = 7
_LOW_BITS = 2**48 - 1
_IRREGULAR, _CROWDED = -1, -2


class Coded(NamedTuple):
    """A column: its distinct cells in the order met, and each row's position among them."""

    cells: list[str]
    codes: Ints


def narrow(size: int) -> type:
    """The smallest type for positions among this many things. It is signed, so -1 can mark a gap."""
    return np.int8 if size < 2**7 else np.int16 if size < 2**15 else np.int32


def of_rows(rows: Sequence[Sequence[str]], width: int) -> list[Coded]:
    columns = []
    for part in zip(*rows, strict=True) if rows else [()] * width:
        seen: dict[str, int] = defaultdict(count().__next__)
        codes = np.fromiter(map(seen.__getitem__, part), np.int32, len(part))
        columns.append(Coded(list(seen), codes))
    return columns


def of_text(text: str, separator: str, width: int, context: Context) -> list[Coded] | None:
    """The columns of these lines, in compiled code. None unless each is a row of `width` plain or quoted cells."""
    data = (text if text.endswith("\n") else text + "\n").encode()
    if not separator.isascii() or (width == 1 and b"\n\n" in b"\n" + data):
        return None
    run, octets = _scan.choose(np.inf, context), np.frombuffer(data, np.uint8)
    # An odd length keeps the columns off each other's cache lines.
    codes = np.empty((width, (np.count_nonzero(octets == _LINE_END) + 32) | 1), np.int32)
    rows, room = _CROWDED, 1024 + 16 * width
    while rows == _CROWDED:
        slots, found = np.zeros(4 << room.bit_length(), np.int32), np.empty((room, 5), np.int64)
        sizes = np.zeros(width, np.int64)
        rows, room = run(octets, ord(separator), slots, found, sizes, codes), min(32 * room, codes.size + 2)
    if rows == _IRREGULAR:
        return None
    found = found[1 : sizes.sum() + 1]
    starts, stops = found[found[:, 1].argsort(kind="stable"), 3:].T.tolist()
    cells = [data[start:stop].decode() for start, stop in zip(starts, stops, strict=True)]
    if b'"' in data:
        cells = [cell[1:-1].replace('""', '"') if cell.startswith('"') else cell for cell in cells]
    bounds = pairwise([0, *sizes.cumsum().tolist()])
    return [Coded(cells[first:last], column[:rows]) for (first, last), column in zip(bounds, codes, strict=True)]


def pays(characters: float) -> bool:
    """Whether `of_text` is worth loading for this much text."""
    return characters > 2**16 and _scan.pays(characters * CSV_SECONDS)


@Kernel
def _scan(data: Array, separator: int, slots: Array, found: Ints, sizes: Ints, codes: Array) -> int:
    """Fill `codes` (columns by rows), and return the number of rows. `data` ends with a line end.

    `slots` is a hash table of rows of `found`: key, column, code, start and stop. A short cell's key is its bytes.
    """
    width, mask, end = len(sizes), len(slots) - 1, len(data)
    at = row = column = used = 0
    while at < end:
        start, key = at, np.int64(0)
        byte = np.int64(data[at])
        if byte == _QUOTE:
            is_open = False
            while is_open or byte == _QUOTE:
                is_open ^= byte == _QUOTE
                key = ((key & _LOW_BITS) << 8 | byte) ^ (key >> 48)
                at += 1
                if at == end:
                    return _IRREGULAR
                byte = np.int64(data[at])
            if byte != separator and byte != _LINE_END:
                return _IRREGULAR
        else:
            while byte != separator and byte != _LINE_END:
                key = ((key & _LOW_BITS) << 8 | byte) ^ (key >> 48)
                at += 1
                byte = np.int64(data[np.uint64(at)])
        if (byte == _LINE_END) != (column == width - 1):
            return _IRREGULAR
        mixed = (key & 0xFFFFFFF) * 0x61C88647 + (key >> 28) * 0x2545F491 + column * 0x3C6EF372F
        slot = (mixed ^ (mixed >> 29)) & mask
        while True:
            entry = np.uint64(slots[np.uint64(slot)])
            if entry == 0:
                used += 1
                if used == len(found):
                    return _CROWDED
                slots[slot], entry = used, np.uint64(used)
                found[used, 0], found[used, 1], found[used, 2] = key, column, sizes[column]
                found[used, 3], found[used, 4] = start, at
                sizes[column] += 1
                break
            other, length = found[entry, 3], at - start
            if found[entry, 0] == key and found[entry, 1] == column and found[entry, 4] - other == length:
                same = length if length <= _EXACT_BYTES else 0
                while same < length and data[start + same] == data[other + same]:
                    same += 1
                if same == length:
                    break
            slot = (slot + 1) & mask
        codes[np.uint64(column), np.uint64(row)] = found[entry, 2]
        at += 1
        column += 1
        if column == width:
            row, column = row + 1, 0
    return row
