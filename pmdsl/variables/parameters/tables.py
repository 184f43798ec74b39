"""Estimate a table's rows."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from pmdsl.core.arrays import Array, Flags, Floats
from pmdsl.variables.floats import Arithmetic, Columns
from pmdsl.variables.model import Table, Variable, case_text
from pmdsl.variables.parameters.base import MOST_FRACTIONS, NEGLIGIBLE, NO_DATA, Parameters, simplest, totals_at


class TableParameters(Parameters):
    def __init__(self, variable: Variable, arithmetic: Arithmetic) -> None:
        super().__init__(variable, arithmetic)
        self.domains = list(map(arithmetic.domain_of, variable.parents))
        size = variable.domain.size
        shape = math.prod(domain.size for domain in self.domains), size
        self.written = variable.rule.values if isinstance(variable.rule, Table) else np.full(shape, 1 / size)
        self.is_kept = np.zeros(shape[0], bool)

    @property
    def support(self) -> Flags | bool:
        """Counting may fill in a 0 that is written. With hidden values, a 0 is part of the model's structure."""
        return self.is_counted or self.written > 0

    def blank(self) -> Floats:
        return np.zeros(self.written.shape)

    def add(self, sums: Floats, numbers: Floats, columns: Columns, values: Array, weights: Any) -> None:
        cells = self.arithmetic.row(self.variable.parents, columns) * sums.shape[1] + values
        sums += totals_at(cells, weights, sums.size).reshape(sums.shape)

    def estimated(self, numbers: Floats, sums: Floats, smoothing: float) -> Floats:
        counts = sums + smoothing * self.support if smoothing else sums
        totals = counts.sum(axis=1, keepdims=True)
        return np.asarray(
            np.divide(counts, totals, out=numbers.copy(), where=(totals > NO_DATA) & ~self.is_kept[:, None])
        )

    def scattered(self, numbers: Floats, random: np.random.Generator) -> Floats:
        return self.estimated(numbers, np.asarray(random.exponential(size=numbers.shape) * self.support), 0)

    def rule(self, numbers: Floats, is_final: bool = False) -> Variable:
        if isinstance(self.variable.rule, Table) and (numbers == self.written).all():
            return self.variable
        numbers = np.where((numbers > NEGLIGIBLE) | (numbers == self.written), numbers, 0)
        written: Any = numbers
        if is_final and self.is_counted and numbers.size <= MOST_FRACTIONS:
            written = [list(map(simplest, row)) for row in numbers.tolist()]
        return self.variable._replace(rule=Table(numbers, written, self.variable.domain.true_at))

    def keep(self, columns: Columns, holds: Flags) -> None:
        self.is_kept[np.broadcast_to(self.arithmetic.row(self.variable.parents, columns), holds.shape)[holds]] = True

    def remarks(self, numbers: Floats, sums: Floats, title: str) -> Iterator[str]:
        if len(empty := np.flatnonzero((sums.sum(axis=1) <= NO_DATA) & ~self.is_kept)):
            case = case_text(self.variable.parents, self.domains, int(empty[0]))
            others = f", nor in {len(empty) - 1:,} more of its rows" * (len(empty) > 1)
            yield f"no data bears on `{title}`{case and ' when '}{case}{others}"
