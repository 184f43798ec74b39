"""The shapes that values and answers take, beyond labels and lists."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple, Self

import numpy as np

from pmdsl.core.arrays import Array
from pmdsl.core.labels import Domain, Number, Value, column_of, exact_text, label_text
from pmdsl.core.series import Series

_PLAIN = (float, int)

# From strongest to weakest.
STATUSES = ("exact", "bounded", "sampled", "approximate", "learned", "unknown")


# What stands for the distribution of a continuous variable.
MOMENTS = Domain(("mean", "sd"))


def weakest(statuses: Sequence[str]) -> str:
    return max(statuses, key=STATUSES.index, default="exact")


class Estimate(float):
    """A number that is not exact, with its standard error or its bound if it has one."""

    __slots__ = ("error", "status")
    error: float | None
    status: str

    def __new__(cls, value: float, error: float | None = None, status: str = "sampled") -> Self:
        self = super().__new__(cls, value)
        self.error = error
        self.status = status
        return self


class Record:
    """Values by label."""

    def __init__(self, keys: Domain, values: Sequence[Value]) -> None:
        self.keys = keys
        self._values = values

    @classmethod
    def of(cls, entries: Mapping[str, Value]) -> Self:
        return cls(Domain(tuple(entries)), tuple(entries.values()))

    @property
    def values(self) -> Sequence[Value]:
        return self._values

    def at(self, position: int) -> Value:
        return self._values[position]

    def items(self) -> Iterator[tuple[Value, Value]]:
        return zip(self.keys.labels, self.values, strict=True)

    def __len__(self) -> int:
        return self.keys.size


class Distribution(Record):
    """Probabilities by label. One that was cut short has a `tail`, which gives the probability of any integer."""

    tail: Callable[[int], Number] | None = None


class Assignment(Record):
    """A value for each symbol or variable. Those with two indices print as a grid."""


class Policy(Record):
    """A decision's distributions, in one level of records for each variable that is `known` at it."""

    known: Sequence[str] = ()
    name = ""

    def rows(self) -> list[tuple[tuple[Value, ...], Value]]:
        rows: list[tuple[tuple[Value, ...], Value]] = [((), self)]
        for _ in self.known:
            rows = [((*seen, label), inner) for seen, record in rows for label, inner in record.items()]
        return rows


class Decisions(Record):
    """For each of a player's decisions, a distribution or a policy."""


class Strategies(Record):
    """For each player, a distribution or their decisions. `payoffs` works out what each then expects."""

    payoffs: Callable[[], Sequence[Number]]


class Marginals(Record):
    """A distribution for each variable, held end to end in one list until they are asked for."""

    def __init__(self, names: Domain, domains: Sequence[Domain], starts: Sequence[int], flat: list[Number]) -> None:
        self.keys = names
        self.domains = domains
        self._starts = starts
        self.flat = flat

    @property
    def values(self) -> Sequence[Value]:
        return [self.at(position) for position in range(len(self))]

    def at(self, position: int) -> Distribution:
        return Distribution(self.domains[position], self.flat[self._starts[position] : self._starts[position + 1]])


class Table:
    """Named columns of one length. A column with `labels` holds a distribution, or its `MOMENTS`, in each row.

    `precision` gives the error and the status of each column of numbers that are not exact.
    """

    precision: Mapping[str, tuple[float | None, str]] = {}

    def __init__(
        self, columns: Mapping[str, Sequence[Value] | Array], labels: Mapping[str, Domain] | None = None
    ) -> None:
        self.columns = columns
        self.labels = labels or {}
        self.keys = Domain(tuple(columns))

    @classmethod
    def of_data(cls, columns: Mapping[str, Series]) -> Table:
        table = cls(columns)
        table.keys.is_from_data = True
        return table

    @classmethod
    def of_rows(cls, names: Sequence[str], rows: Sequence[Sequence[Value]]) -> Table:
        """A table from its rows. A repeated name gains a prime, so that no column is lost."""
        columns: dict[str, Sequence[Value]] = {}
        for place, name in enumerate(names):
            while name in columns:
                name += "'"
            columns[name] = [row[place] for row in rows]
        return cls(columns)

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def column(self, name: str, rows: slice = slice(None)) -> tuple[Value, ...]:
        column = self.columns[name][rows]
        cells = column.tolist() if isinstance(column, np.ndarray) else column
        if name in self.precision:
            return tuple(cell if cell is None else Estimate(cell, *self.precision[name]) for cell in cells)
        if name not in self.labels:
            return tuple(cells)
        shape = Record if self.labels[name] is MOMENTS else Distribution
        return tuple(shape(self.labels[name], cell) for cell in cells)

    def taken(self, rows: slice) -> Table:
        table = Table({name: column[rows] for name, column in self.columns.items()}, self.labels)
        table.keys, table.precision = self.keys, self.precision
        return table

    def rows(self, rows: slice = slice(None)) -> list[Record]:
        return [Record(self.keys, row) for row in zip(*(self.column(name, rows) for name in self.columns), strict=True)]


class Step(NamedTuple):
    """One step of a derivation: a sentence, and the lines or the table that go under it."""

    text: str
    lines: Sequence[str] = ()
    table: Table | None = None


class ByLabel(dict[str, Value]):
    """A dict whose keys are labels as text, so `[True]` and `[3]` find `"true"` and `"3"`."""

    __slots__ = ()

    def __missing__(self, label: Value) -> Value:
        if isinstance(label, str):
            raise KeyError(label)
        # Imported networks spell true as True or TRUE.
        spelt = [key for key in self if isinstance(label, bool) and key.lower() == label_text(label)]
        return self[spelt[0] if spelt else label_text(label)]


def to_python(value: Value, exact: bool = False) -> Value:
    """Plain dicts, lists and numbers, with a table as a dict of arrays. Fractions become floats unless `exact`."""
    if type(value) in _PLAIN:
        return value
    if type(value) is Fraction:
        return value if exact else to_float(value) if value else 0.0
    if isinstance(value, Marginals):
        numbers = iter(value.flat if exact or set(map(type, value.flat)) == {float} else map(float, value.flat))
        return ByLabel(zip(value.keys.labels, [ByLabel(zip(d.texts, numbers)) for d in value.domains]))  # noqa: B905
    if isinstance(value, Record):
        values = [item if type(item) in _PLAIN else to_python(item, exact) for item in value.values]
        return ByLabel(zip(value.keys.texts, values, strict=True))
    if isinstance(value, Table):
        return ByLabel((name, _array(column, exact)) for name, column in value.columns.items())
    if isinstance(value, Series):
        return value.tolist()
    if isinstance(value, tuple | range):
        return [to_python(item, exact) for item in value]
    if isinstance(value, Estimate):
        return to_float(value)
    return str(value) if isinstance(value, str) else value


def to_json(value: Value, exact: bool = False) -> Value:
    """The value as `--json` gives it. With `exact`, fractions are strings."""
    if isinstance(value, Record):
        return {text: to_json(item, exact) for text, item in zip(value.keys.texts, value.values, strict=True)}
    if isinstance(value, Table | tuple | range | Series):
        return [to_json(item, exact) for item in (value.rows() if isinstance(value, Table) else value)]
    if isinstance(value, Fraction) and exact:
        return exact_text(value, decimals=0)
    if isinstance(value, Fraction | float):
        number = to_float(value)
        return number if math.isfinite(number) else str(number)
    if isinstance(value, int) and value.bit_length() > 10_000:
        return exact_text(value)
    return value if value is None or isinstance(value, int | str) else str(value)


def to_float(number: Number) -> float:
    try:
        return float(number)
    except OverflowError:
        return math.inf if number > 0 else -math.inf


def numbers_in(value: Value) -> Iterator[Value]:
    """The leaves of a value, apart from arrays of plain numbers."""
    if isinstance(value, Marginals):
        yield from value.flat
    elif isinstance(value, Table):
        yield from (Estimate(0, *precision) for precision in value.precision.values())
        for column in value.columns.values():
            if isinstance(column, np.ndarray) and column.dtype == object:
                yield from column.flat
            elif not isinstance(column, np.ndarray | Series):
                yield from numbers_in(tuple(column))
    elif isinstance(value, Record | tuple):
        for item in value.values if isinstance(value, Record) else value:
            yield from numbers_in(item)
    else:
        yield value


def _array(column: Sequence[Value] | Array, exact: bool) -> Array:
    if isinstance(column, np.ndarray):
        return column.astype(np.float64) if column.size and isinstance(column.flat[0], Estimate) else column
    if isinstance(column, Series):
        return column.array()
    cells = [to_python(cell, exact) for cell in column]
    return np.array(cells) if set(map(type, cells)) == {float} else column_of(cells)
