"""What every estimate of a rule's numbers does."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from pmdsl.core import limits
from pmdsl.core.arrays import Array, Flags, Floats
from pmdsl.core.errors import Error
from pmdsl.core.labels import Value
from pmdsl.core.source import Span
from pmdsl.variables.floats import Arithmetic, Columns
from pmdsl.variables.model import Variable

NEGLIGIBLE = 1e-30
# An expected count below this is no data.
NO_DATA = 1e-10
MOST_FRACTIONS = 1000


class Parameters(ABC):
    """`written` has the numbers as they are in the rule, and `is_kept` says which must stay so.

    `readings` is some of the variable's data, if it is an observed number.
    """

    written: Floats
    is_kept: Flags
    readings: Floats = np.zeros(0)
    is_counted = False  # whether nothing is hidden
    has_own_domain = False  # whether the variable's values may change with the numbers, as a count's do

    def __init__(self, variable: Variable, arithmetic: Arithmetic) -> None:
        self.variable = variable
        self.arithmetic = arithmetic

    @abstractmethod
    def blank(self) -> Floats:
        """The sums before any case."""

    @abstractmethod
    def add(self, sums: Floats, numbers: Floats, columns: Columns, values: Array, weights: Any) -> None:
        """Count cases. The parents' columns, the variable's values and the weights broadcast."""

    @abstractmethod
    def estimated(self, numbers: Floats, sums: Floats, smoothing: float) -> Floats: ...

    @abstractmethod
    def scattered(self, numbers: Floats, random: np.random.Generator) -> Floats: ...

    @abstractmethod
    def rule(self, numbers: Floats, is_final: bool = False) -> Variable: ...

    @abstractmethod
    def keep(self, columns: Columns, holds: Flags) -> None:
        """Keep the numbers that these cases of the parents use."""

    def cases(self, typical: Mapping[str, float]) -> dict[str, Array]:
        """Every combination of the discrete parents, with each continuous one at a `typical` value, or else at 1."""
        domains = {name: self.arithmetic.domain_of(name) for name in self.variable.parents}
        limits.require(
            math.prod(sizes := [own.size or 1 for own in domains.values()]), limits.TABLE_CELLS, "rows in a table"
        )
        columns = zip(domains, np.indices(sizes).reshape(len(sizes), -1), strict=True) if sizes else ()
        return {name: own + typical.get(name, 1.0) if domains[name].is_real else own for name, own in columns}

    def keep_where(
        self, conditions: Sequence[Value], title: str, span: Span | None, typical: Mapping[str, float]
    ) -> None:
        """Keep the numbers of the rows that meet these conditions, or with none all of them."""
        if not conditions:
            self.is_kept[:] = True
            return
        columns = self.cases(typical)
        holds = np.ones(max(map(len, columns.values()), default=1), bool)
        for condition in conditions:
            if not set(condition.variables) <= set(columns):
                raise Error(f"a row of `{title}` is picked by its parents", span, "write them as its rule does")
            holds &= self.arithmetic.truth(condition, columns)
        self.keep(columns, holds)

    @abstractmethod
    def remarks(self, numbers: Floats, sums: Floats, title: str) -> Iterator[str]:
        """What the data could not settle."""


def simplest(number: float) -> Fraction:
    """A ratio of counts, such as 2/3, if the number is one. Otherwise its decimals."""
    ratio = Fraction(number).limit_denominator(10_000)
    return ratio if float(ratio) == number else Fraction(repr(number))


def summed(amounts: Any, shape: tuple[int, ...]) -> Floats:
    """The amounts, summed along each axis that this shape would only be repeated along."""
    whole = np.broadcast_shapes(shape, np.shape(amounts))
    axes = tuple(axis for axis in range(-len(whole), 0) if whole[axis] > (shape[axis] if -axis <= len(shape) else 1))
    amounts = amounts if np.shape(amounts) == whole else np.broadcast_to(amounts, whole)
    return np.asarray(amounts.sum(axis=axes, keepdims=True) if axes else amounts)


def totals_at(places: Array, amounts: Any, size: int) -> Floats:
    """The sum of the amounts at each place."""
    return np.bincount(places.ravel(), summed(amounts, places.shape).ravel(), size)
