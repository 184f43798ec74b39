"""Draw from the rows of a table, many samples at once."""

from __future__ import annotations

import numpy as np

from pmdsl.core.arrays import Floats, Ints

# Up to this many values, counting the thresholds passed beats a binary search.
_FEW_VALUES = 12


class Picker:
    def __init__(self, table: Floats) -> None:
        self.count = table.shape[1]
        running = table.cumsum(axis=1)
        running /= running[:, -1:]
        is_few = self.count <= _FEW_VALUES
        self.thresholds = running.T[:-1].copy() if is_few else (running + np.arange(len(table))[:, None]).ravel()

    def pick(self, row: Ints, size: int, random: np.random.Generator) -> Ints:
        """For each sample, the position of a value drawn from its row."""
        chance = random.random(size)
        if self.count > _FEW_VALUES:
            places: Ints = self.thresholds.searchsorted(np.minimum(row + chance, np.nextafter(row + 1, 0)), "right")
            places -= row * self.count
            return places
        passed = np.zeros(size, np.int8)
        for threshold in self.thresholds:
            passed += (chance >= threshold.take(row)).view(np.int8)
        return passed.astype(np.int64)
