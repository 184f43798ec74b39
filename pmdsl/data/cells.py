"""What the cells of a table mean: numbers as people spell them, labels and gaps."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import chain, compress

import numpy as np

from pmdsl.core.arrays import Flags, Ints
from pmdsl.core.context import Context
from pmdsl.core.errors import Error
from pmdsl.core.labels import Value, label_of
from pmdsl.core.series import Blank, Series
from pmdsl.core.source import Span
from pmdsl.data.codes import narrow

GAPS = frozenset(("", "?", "NA", "na", "N/A", "n/a", "#N/A", "NaN"))
# Typographic signs and spaces, and full-width digits.
_TO_ASCII = str.maketrans("−–‐‑\u202f\u2009’％＋，－．０１２３４５６７８９", "----  '%+,-.0123456789")


def _spelling(mark: str, group: str) -> str:
    """A number with this decimal mark. `007` and integers of over 18 digits are names, and do not match."""
    whole = rf"(?:0|[1-9]\d{{0,17}}+|[1-9]\d{{0,2}}(?:[{group} ']\d{{3}}){{1,5}}|\d\d?(?:{group}\d\d)+{group}\d{{3}})"
    return rf"[-+]?(?:{whole}(?:{mark}\d*+)?|{mark}\d++)(?:[eE][-+]?\d{{1,3}})?(?: ?%)?"


_POINT, _COMMA = _spelling(r"\.", ","), _spelling(",", r"\.")
_NUMBER = re.compile(f"{_POINT}|{_COMMA}", re.ASCII)
# A number shows its decimal mark if it cannot be read with the other one.
_SHOWS = {".": re.compile(f"(?m)^(?!{_COMMA}$).+"), ",": re.compile(f"(?m)^(?!{_POINT}$).+")}


def spells_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.translate(_TO_ASCII)))


class Column:
    """Each row's code among the distinct `cells`. `place` gives a row's line."""

    def __init__(self, cells: list[str], codes: Ints, place: Callable[[int], Span], context: Context) -> None:
        self.cells, self.codes, self.place, self.context = cells, codes, place, context
        self.is_gap = self.flags(GAPS.__contains__)
        self.plain = cells if all(map(str.isascii, cells)) else [c.translate(_TO_ASCII) for c in self._each(cells)]
        self.is_number = np.fromiter(map(_NUMBER.fullmatch, self._each(self.plain)), bool, len(cells))
        self.is_text = ~(self.is_number | self.is_gap)
        if self.is_text.any() and self.is_number.any():
            # Beside `1,2,3`, the cell `1,2` is a list too.
            texts = compress(self.plain, self.is_text)
            if any(map(re.compile(r"\d+(, ?\d+)+").fullmatch, self._each(list(texts)))):
                self.is_number &= ~self.flags(lambda cell: "," in cell)
        self.numbers = "\n".join(compress(self.plain, self.is_number.tolist()))

    def flags(self, test: Callable[[str], object]) -> Flags:
        return np.fromiter(map(test, self._each(self.cells)), bool, len(self.cells))

    def error(self, flags: Flags, problem: str, hint: str) -> Error:
        """An error at the first row whose cell is flagged."""
        row = int(flags[self.codes].argmax())
        return Error(f"`{self.cells[self.codes[row]]}` {problem}", self.place(row), hint)

    @cached_property
    def marks(self) -> set[str]:
        """The decimal marks that these numbers show."""
        # A mark shows by being there, or by the other one's repeating. Those quick tests save a slow search.
        text = self.numbers
        return {m for m, other in (".,", ",.") if (m in text or _twice(other, text)) and _SHOWS[m].search(text)}

    def series(self, file_marks: set[str], separator: str) -> Series:
        spelt = self._with_points(file_marks, separator)
        is_empty = self.flags("".__eq__) if self.is_gap.any() else self.is_gap
        if (self.is_number | is_empty).all():
            is_whole = not any(map("".join(spelt).__contains__, ".eE"))
            kind = int if is_whole and not is_empty.any() else float
            values = np.full(len(self.cells), 0 if kind is int else np.nan, np.int64 if kind is int else float)
            values[self.is_number] = np.fromiter(map(kind, self._each(spelt)), values.dtype, len(spelt))
            # Where a float would change a number, the labels below keep it.
            if kind is int or not (abs(values) >= (2**53 if is_whole else np.inf)).any():
                return Series(values[self.codes])
        places: dict[Value, int] = {}
        numbers, merged = iter(spelt), []
        for cell, is_number in zip(self._each(self.cells), self.is_number.tolist(), strict=True):
            label = _number(next(numbers), cell) if is_number else Blank(cell) if cell in GAPS else label_of(cell)
            # True and 1 would be one key.
            merged.append(places.setdefault((label,) if type(label) is bool else label, len(places)))
        labels = [key[0] if type(key) is tuple else key for key in places]
        is_same = len(labels) == len(merged)
        return Series(self.codes if is_same else np.array(merged, narrow(len(labels)))[self.codes], labels)

    def _with_points(self, file_marks: set[str], separator: str) -> list[str]:
        """The numbers as Python spells them."""
        text, marks = self.numbers, self.marks
        if not text:
            return []
        if len(marks) == 2:
            commas = self.is_number & self.flags(_SHOWS[","].match)
            raise self.error(commas, "has a decimal comma, and others here have a point", "use one mark in a column")
        if not marks and ("." in text or "," in text):
            # Commas between the cells speak for decimal points, unless they are in the numbers too.
            marks = file_marks | ({"."} if separator == "," and "," not in text else set())
            if len(marks) != 1:
                hint = "remove the marks between thousands; if these are decimals, add a 0 to the end of one"
                marked = self.is_number & self.flags(re.compile("[.,．，]").search)
                raise self.error(marked, "is ambiguous: its mark may set off thousands or decimals", hint)
        signed = compress(self.plain, self.is_text)
        if all(map(re.compile(r"\([\d.,]+\)|[\d.,]+-").fullmatch, signed)) and self.is_text.any():
            raise self.error(self.is_text, "may be a negative number", "write a minus sign in front")
        if "%" in text and (bare := re.search(r"(?m)^[^%\n1-9]*[1-9][^%\n]*$", text)):
            flags = self.flags(lambda cell: cell.translate(_TO_ASCII) == bare[0])
            raise self.error(flags, "has no `%`, and others here have one", "write it on all of them, or on none")
        text = text.replace(".", "").replace(",", ".") if "," in marks else text.replace(",", "")
        spelt = text.replace(" ", "").replace("'", "").split("\n")
        return list(map(_share, self._each(spelt))) if "%" in text else spelt

    def _each(self, cells: list[str]) -> Iterator[str]:
        """The cells, with a look at the clock now and then."""

        def batch(start: int) -> list[str]:
            self.context.check()
            return cells[start : start + 50_000]

        return chain.from_iterable(map(batch, range(0, len(cells), 50_000)))


def _twice(mark: str, text: str) -> bool:
    return bool(re.search(rf"[{mark}]\d++[{mark}]", text))


def _number(spelt: str, cell: str) -> Value:
    if spelt.lstrip("+-").isdigit():
        return int(spelt)
    return cell if abs(number := float(spelt)) == np.inf else number


def _share(spelt: str) -> str:
    # Moving the exponent gives the float nearest to the share, as a division might not.
    digits, _, exponent = spelt.rstrip("%").lower().partition("e")
    return f"{digits}e{int(exponent or 0) - 2}"
