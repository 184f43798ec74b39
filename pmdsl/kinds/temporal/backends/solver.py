"""What a backend provides, for one query's evidence."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from pmdsl.core.arrays import Array, Ints
from pmdsl.core.context import Context
from pmdsl.core.errors import Unsupported
from pmdsl.core.labels import Number, Value
from pmdsl.core.shapes import Step
from pmdsl.kinds.temporal.given import Given
from pmdsl.variables.population import logs_of

# For each stream, a row for each step: its distribution, or its mean and sd.
ByStep: TypeAlias = Mapping[str, Array]


class Best(NamedTuple):
    """For each stream its value's position at steps 1 to n, and the log probability of those with the evidence."""

    positions: Mapping[str, Ints]
    log: float


class Solver(ABC):
    """`compiled` is the model's store for whatever serves more than one query."""

    name: str
    status = "exact"
    is_smoothed = False  # whether the query is about a step before the last of the evidence

    def __init__(self, given: Given, context: Context, compiled: dict[Hashable, Any]) -> None:
        self.given = given
        self.process = given.process
        self.context = context
        self.compiled = compiled

    @abstractmethod
    def log_evidence(self) -> float: ...

    @abstractmethod
    def probability(self, formulas: Sequence[Value]) -> Value:
        """As `P`, for formulas whose variables have their steps."""

    @abstractmethod
    def expectation(self, term: Value) -> Number: ...

    @abstractmethod
    def by_step(self, names: Sequence[str], steps: range, is_filtering: bool) -> ByStep:
        """The posteriors at these steps, given all the evidence, or only that up to each."""

    @abstractmethod
    def steps(self) -> list[Step]:
        """How the backend went through the evidence."""

    def log_probability(self, formulas: Sequence[Value]) -> Value:
        return logs_of(self.probability(formulas), self.status == "exact")

    def best(self, names: Sequence[str], last: int) -> Best:
        raise Unsupported(f"`{self.name}` cannot find the most probable path of a discrete variable")
