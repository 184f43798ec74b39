"""The IR of a decision problem that is written with variables."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pmdsl.core.labels import Number
from pmdsl.variables.clauses import Clause
from pmdsl.variables.timed.model import Process


class Problem(NamedTuple):
    process: Process
    requires: Sequence[Clause] = ()
    rewards: Sequence[Clause] = ()
    terminals: Sequence[Clause] = ()
    discount: Number | None = None
    horizon: int | None = None

    @property
    def early_terminals(self) -> int:
        """How many of the terminals are written before the grid, and so count before its exits."""
        grid = self.process.grid
        return sum(clause.span.start < grid.span.start for clause in self.terminals) if grid else 0
