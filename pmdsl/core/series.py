"""A long list held as one array: a column of data, a genome or a path."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from pmdsl.core.arrays import Array
from pmdsl.core.errors import Error
from pmdsl.core.labels import Value, column_of


class Blank(str):
    """A cell that was empty, `?` or `NA`. It is unknown, unless its variable has such a value."""


class Series(Sequence[Value]):
    """`cells` holds truths or numbers, with NaN for a gap. With `labels`, it holds positions among those."""

    description = "a list"

    def __init__(self, cells: Array, labels: Sequence[Value] | None = None) -> None:
        self.cells = cells
        self.labels = labels

    @classmethod
    def of(cls, items: Any) -> Series:
        """From a list, a NumPy array or a pandas column. An array of numbers is not copied."""
        if isinstance(items, Series):
            return items
        if hasattr(items, "dtype"):
            cells = items.astype(object).filled(math.nan) if np.ma.is_masked(items) else np.asarray(items)
            cells = cells[:, 0] if cells.ndim == 2 and cells.shape[1] == 1 else cells
            if cells.ndim != 1:
                raise Error(f"expected one list of values, and this array has the shape {cells.shape}")
            if cells.dtype.kind in "biuf":
                return cls(cells)
            items = items.to_numpy(object, na_value=None).tolist() if hasattr(items, "to_numpy") else cells.tolist()
        kinds = set(map(type, items))
        if kinds == {float} or (kinds == {int} and max(map(abs, items)) < 2**63):
            return cls(np.array(items))
        try:
            # True and 1 are one key, so each goes with its type.
            keys = items if len(kinds) == 1 else list(zip(map(type, items), items, strict=True))
            places = {key: place for place, key in enumerate(dict.fromkeys(keys))}
        except TypeError:
            raise Error("expected one list of values, and this list holds lists") from None
        labels = [_plain(key if len(kinds) == 1 else key[1]) for key in places]
        return cls(np.fromiter(map(places.__getitem__, keys), np.int64, len(keys)), labels)

    @classmethod
    def joined(cls, parts: Sequence[Series]) -> Series:
        is_alike = len({part.cells.dtype == bool for part in parts}) == 1
        if is_alike and all(part.labels is parts[0].labels for part in parts):
            return cls(np.concatenate([part.cells for part in parts]), parts[0].labels) if len(parts) > 1 else parts[0]
        return cls.of([x for part in parts for x in (part if part.labels is None else part.spelt())])

    def spelt(self) -> list[Value]:
        """The items, with each blank as it was typed."""
        return self.tolist() if self.labels is None else [self.labels[cell] for cell in self.cells.tolist()]

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, place: Any) -> Value:
        if isinstance(place, slice):
            return Series(self.cells[place], self.labels)
        cell = self.cells[place].item()
        return _known(cell if self.labels is None else self.labels[cell])

    def __iter__(self) -> Iterator[Value]:
        return iter(self.tolist())

    def copy(self) -> Series:
        return Series(self.cells.copy(), self.labels)

    def taken(self, places: Array) -> Series:
        return Series(self.cells[places], self.labels)

    def array(self) -> Array:
        if self.labels is None:
            return self.cells
        if len(self.cells) < len(self.labels):
            return column_of(list(map(_known, self.spelt())))
        column: Array = column_of([_known(label) for label in self.labels])[self.cells]
        return column

    def tolist(self) -> list[Value]:
        cells = self.array()
        if cells.dtype.kind == "f" and (gaps := np.isnan(cells)).any():
            cells = np.where(gaps, None, cells)  # type: ignore[call-overload]
        items: list[Value] = cells.tolist()
        return items


def _plain(label: Value) -> Value:
    label = label.item() if isinstance(label, np.generic) else label
    return None if isinstance(label, float) and math.isnan(label) else label


def _known(label: Value) -> Value:
    return None if isinstance(label, Blank) else _plain(label)
