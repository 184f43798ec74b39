"""A sparse table given by entries with wildcards, where a later entry overrides an earlier one."""

from __future__ import annotations

import math
from array import array
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from pmdsl.core.arrays import Floats, Ints

ANY = -1


class Entries:
    """Each entry has a position or `ANY` on every axis, a value, and a place in its file. Cells start at 0."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape = shape
        self._strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        self.patterns, self.values, self.places = array("q"), array("d"), array("q")
        self.add((), 0.0, -1)

    def add(self, given: Sequence[int], value: float, place: int) -> None:
        """Set every cell whose first positions are those given."""
        self.patterns.extend(given)
        self.patterns.extend([ANY] * (len(self.shape) - len(given)))
        self.values.append(value)
        self.places.append(place)

    def add_many(self, columns: Sequence[int | Ints], values: Floats, places: int | Ints) -> None:
        *pattern, places = np.broadcast_arrays(*columns, places)
        self.patterns.frombytes(np.column_stack(pattern).astype(np.int64).tobytes())
        self.values.frombytes(values.tobytes())
        self.places.frombytes(places.astype(np.int64).tobytes())

    def depends_on(self, axis: int) -> bool:
        return any(axis in axes for axes, _, _ in self._groups)

    def last(self, cells: Sequence[Ints]) -> Ints:
        """The entry that decides each cell. Axes that nothing depends on may be left off the end."""
        last = np.zeros(len(cells[0]), np.int64)
        for axes, keys, entries in self._groups:
            wanted = sum(cells[axis] * self._strides[axis] for axis in axes)
            at = np.minimum(keys.searchsorted(wanted), len(keys) - 1)
            np.maximum(last, np.where(keys[at] == wanted, entries[at], 0), out=last)
        return last

    def at(self, cells: Sequence[Ints]) -> Floats:
        return np.asarray(self.values)[self.last(cells)]

    def most_filled(self) -> int:
        """How many cells `filled` has to look at."""
        return sum(len(keys) * math.prod(self.shape[axis] for axis in free) for free, keys in self._nonzero)

    def filled(self) -> tuple[tuple[Ints, ...], Floats]:
        """The cells that are not 0, in order, and their values."""
        pieces = [np.zeros(0, np.int64)]
        for free, keys in self._nonzero:
            for axis in free:
                keys = np.add.outer(keys, np.arange(self.shape[axis]) * self._strides[axis]).ravel()
            pieces.append(keys)
        keys = np.sort(np.concatenate(pieces))
        cells = np.unravel_index(keys[np.diff(keys, prepend=-1) > 0], self.shape)
        values = self.at(cells)
        return tuple(column[values != 0] for column in cells), values[values != 0]

    @cached_property
    def _groups(self) -> list[tuple[list[int], Ints, Ints]]:
        """For each set of axes that some entries fix: those axes, the sorted keys, and each key's last entry."""
        patterns = np.asarray(self.patterns).reshape(-1, len(self.shape))
        kinds = (patterns != ANY) @ (1 << np.arange(len(self.shape)))
        groups = []
        for kind in np.flatnonzero(np.bincount(kinds)):
            entries = np.flatnonzero(kinds == kind)[::-1]
            keys, first = np.unique(np.maximum(patterns[entries], 0) @ self._strides, return_index=True)
            groups.append(([axis for axis in range(len(self.shape)) if kind >> axis & 1], keys, entries[first]))
        return groups

    @cached_property
    def _nonzero(self) -> list[tuple[list[int], Ints]]:
        values = np.asarray(self.values)
        return [
            ([axis for axis in range(len(self.shape)) if axis not in axes], keys[values[entries] != 0])
            for axes, keys, entries in self._groups
            if values[entries].any()
        ]
