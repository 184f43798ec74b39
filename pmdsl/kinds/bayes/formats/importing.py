"""What the readers share: check the variables and tables that a file gave, and build the network."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from fractions import Fraction
from math import prod
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pmdsl.core import files, limits
from pmdsl.core.arrays import Floats
from pmdsl.core.distributions import FLOAT_MISS, MOST_MISS
from pmdsl.core.errors import Error, count, unknown
from pmdsl.core.labels import Domain
from pmdsl.core.source import Source, Span
from pmdsl.kinds.bayes.model import Network
from pmdsl.variables.model import InfluenceDiagram, Table, Utility, Variable, case_text

_FLOAT_NOISE = 1e-15
_PLACEHOLDERS = ("unknown", "unnamed", "no_name", "internalnetwork", "network")


class _Given(NamedTuple):
    parents: tuple[str, ...]
    rows: int
    span: Span
    row_span: Callable[[int], Span] | None


class Importer:
    """Takes variables and then their tables. All numbers are converted and checked together, at the end."""

    def __init__(self, path: Path, format_name: str) -> None:
        self.source: Source = files.foreign_text(str(path), files.read_bytes(path))
        self.format_name = format_name
        self.path = path
        self.domains: dict[str, Domain] = {}
        self._spans: dict[str, Span] = {}
        self._shared: dict[tuple[str, ...], Domain] = {}
        self._tables: dict[str, _Given] = {}
        self._numbers: list[str] = []
        self.decisions: dict[str, tuple[str, ...]] = {}
        self.utilities: dict[str, Utility] = {}

    def span(self, start: int, end: int) -> Span:
        return Span(self.source, start, end)

    def declare(self, name: str, labels: Sequence[str], span: Span) -> None:
        if not name:
            raise Error("this variable has no name", span)
        if name in self.domains:
            raise Error(f"`{name}` is declared twice", span)
        if not labels or "" in labels:
            raise Error(f"`{name}` has {'a value with no name' if labels else 'no values'}", span)
        key = tuple(labels)
        self.domains[name] = self._shared.get(key) or self._shared.setdefault(key, Domain.of(key, span))
        self._spans[name] = span

    def shape(self, name: str, parents: Sequence[str], span: Span) -> tuple[list[Domain], Domain, int]:
        """The domains of a table's parents and of its variable, and its number of rows."""
        try:
            domains, domain = [self.domains[parent] for parent in parents], self.domains[name]
        except KeyError as missing:
            raise unknown("variable", missing.args[0], self.domains, span) from None
        rows = prod([parent.size for parent in domains])
        limits.require(rows * domain.size, limits.TABLE_CELLS, "cells in a table", span)
        return domains, domain, rows

    def add(
        self,
        name: str,
        parents: Sequence[str],
        numbers: Sequence[str],
        span: Span,
        rows: int | None = None,
        row_span: Callable[[int], Span] | None = None,
    ) -> None:
        """A table's numbers, with the variable's own values changing fastest and then the last parent's."""
        rows = rows or self.shape(name, parents, span)[2]
        if name in self._tables:
            raise Error(f"`{name}` has a second table", span)
        if len(parents) > 1 and len(set(parents)) < len(parents):
            raise Error(f"a parent of `{name}` is listed twice", span)
        if len(numbers) != rows * self.domains[name].size:
            wanted = count(rows * self.domains[name].size, "number")
            raise Error(f"the table of `{name}` needs {wanted}, and has {len(numbers):,}", span, comma_hint(numbers))
        self._tables[name] = _Given(tuple(parents), rows, span, row_span)
        self._numbers += numbers

    def decide(self, name: str, parents: Sequence[str], span: Span) -> None:
        self.shape(name, parents, span)
        self.decisions[name] = tuple(dict.fromkeys([*self.decisions.get(name, ()), *parents]))

    def pay(self, name: str, parents: Sequence[str], numbers: Sequence[str], span: Span) -> None:
        for parent in (parent for parent in parents if parent not in self.domains):
            raise unknown("variable", parent, self.domains, span)
        if name in self.utilities:
            raise Error(f"`{name}` has a second table", span)
        if len(numbers) != (size := prod(self.domains[parent].size for parent in parents)):
            message = f"the table of `{name}` needs {count(size, 'number')}, and has {len(numbers):,}"
            raise Error(message, span, comma_hint(numbers))
        self.utilities[name] = Utility(tuple(parents), exactly(numbers, self.source))

    def model(self, name: str) -> Network | InfluenceDiagram:
        if not self.decisions and not self.utilities:
            return self.network(name)
        for decision, parents in self.decisions.items():
            size, rows = self.domains[decision].size, self.shape(decision, parents, self._spans[decision])[2]
            # Any table will do for a decision while the network is checked.
            self.add(decision, parents, (["1"] + ["0"] * (size - 1)) * rows, self._spans[decision])
        network = self.network(name)
        variables = [x._replace(rule=None) if x.name in self.decisions else x for x in network.variables]
        return InfluenceDiagram(network.name, variables, list(self.utilities.values()))

    def network(self, name: str = "") -> Network:
        if not self.domains:
            raise Error(f"there is no variable in {self.source.name}", hint=f"is it really {self.format_name}?")
        if len(self._tables) < len(self.domains):
            lacking = next(name for name in self.domains if name not in self._tables)
            raise Error(f"`{lacking}` has no table", self._spans[lacking])
        written = floats(self._numbers, self.source)
        sizes = np.repeat([self.domains[name].size for name in self._tables], [t.rows for t in self._tables.values()])
        starts = sizes.cumsum() - sizes
        with np.errstate(over="ignore"):
            sums = np.add.reduceat(written, starts)
        misses = np.abs(sums - 1)
        if misses.max() > MOST_MISS + FLOAT_MISS or written.min() < 0:
            wrong = (misses > MOST_MISS + FLOAT_MISS) | (np.minimum.reduceat(written, starts) < 0)
            raise self._bad_row(int(wrong.argmax()), sums)
        values = written
        if misses.max() > _FLOAT_NOISE:
            values = written / np.where(misses > _FLOAT_NOISE, sums, 1).repeat(sizes)
        variables, start = {}, 0
        for variable, (parents, rows, span, _) in self._tables.items():
            domain = self.domains[variable]
            end = start + rows * domain.size
            table = values[start:end].reshape(rows, -1)
            rule = Table(table, table if values is written else written[start:end].reshape(rows, -1))
            variables[variable] = Variable(variable, domain, parents, rule, span)
            start = end
        name = files.model_name(self.path, "" if name.lower() in _PLACEHOLDERS else name)
        return Network.of(name, [variables[variable] for variable in self.domains])

    def _bad_row(self, number: int, sums: Floats) -> Error:
        row = number
        for name, given in self._tables.items():
            if row < given.rows:
                case = case_text(given.parents, [self.domains[parent] for parent in given.parents], row)
                fault = "has a negative probability" if abs(sums[number] - 1) <= MOST_MISS else "does not sum to 1"
                message = f"the row of `{name}`{case and ' for '}{case} {fault}; its sum is {sums[number]:.9g}"
                return Error(message, given.row_span(row) if given.row_span else given.span)
            row -= given.rows
        raise AssertionError("the row belongs to no table")


def floats(numbers: Sequence[str], source: Source) -> Floats:
    try:
        converted = np.fromiter(map(float, numbers), np.float64, len(numbers))
        if np.isfinite(converted).all():
            return converted
    except ValueError:
        pass
    bad = next(
        text for text in numbers if not re.fullmatch(r"[-+]?(\d{1,300}\.?\d*|\.\d+)([eE](-\d+|\+?\d{1,2}))?", text)
    )
    found = re.search(rf"(?<![\w.]){re.escape(bad)}(?![\w.])", source.text)
    raise Error(f"`{bad[:40]}` is not a number", Span(source, *found.span()) if found else None, comma_hint([bad]))


def exactly(numbers: Sequence[str], source: Source) -> list[Fraction]:
    """Numbers that a tool printed from floats, without the noise in their last digits."""
    return [Fraction(f"{number:.15g}") for number in floats(numbers, source).tolist()]


def comma_hint(numbers: Sequence[str]) -> str | None:
    return "a comma is not a decimal point" if any(re.search(r"\d,\d", text) for text in numbers) else None
