"""Elimination on factors that differ by row of data, with each factor's posterior, as EM needs.

A factor has an axis for each of its variables, in the order of elimination, and a last one for the rows.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pmdsl.core.arrays import Floats, Ints

# Scale a product after this many factors, before it can underflow.
_AT_ONCE = 8


class _Bucket(NamedTuple):
    scope: tuple[str, ...]
    inputs: list[int]


class Buckets:
    """Tables are numbered with the factors first, and then each bucket's message."""

    def __init__(self, scopes: Sequence[tuple[str, ...]], order: Sequence[str], sizes: Mapping[str, int]) -> None:
        self.sizes = sizes
        self.scopes = list(scopes)
        self.buckets: list[_Bucket] = []
        ranks = {name: rank for rank, name in enumerate(order)}
        inputs: dict[str, list[int]] = {name: [] for name in order}
        for number, scope in enumerate(scopes):
            inputs[scope[0]].append(number)
        for name in order:
            scope = tuple(sorted({x for number in inputs[name] for x in self.scopes[number]}, key=ranks.__getitem__))
            self.buckets.append(_Bucket(scope, inputs[name]))
            if scope[1:]:
                inputs[scope[1]].append(len(self.scopes))
            self.scopes.append(scope[1:])
        self.cells = sum(math.prod(float(sizes[name]) for name in bucket.scope) for bucket in self.buckets)

    def collect(self, factors: Sequence[Floats]) -> tuple[list[Floats], Floats]:
        """Each bucket's variable given the later ones, and the log of each row's total weight."""
        tables, conditionals, logs = list(factors), [], np.zeros(1)
        for scope, inputs in self.buckets:
            product = np.ones(1)
            for done, number in enumerate(sorted(inputs, key=lambda number: tables[number].size), 1):
                product = product * self._spread(tables[number], number, scope)
                if done % _AT_ONCE == 0:
                    product, logs = _scaled(product, logs)
            message = product.sum(axis=0)
            product *= 1 / np.maximum(message, 1e-300)
            conditionals.append(product)
            message, logs = _scaled(message, logs)
            tables.append(message)
        return conditionals, logs

    def posteriors(self, conditionals: Sequence[Floats], weights: Floats) -> list[Floats]:
        """For each factor, the posterior of its variables in each row, times the row's weight."""
        first = len(self.scopes) - len(self.buckets)
        beliefs = [weights] * len(self.scopes)
        for place in reversed(range(len(self.buckets))):
            scope, inputs = self.buckets[place]
            belief = conditionals[place] * beliefs[first + place]
            for number in inputs:
                axes = tuple(axis for axis, name in enumerate(scope) if name not in self.scopes[number])
                beliefs[number] = belief.sum(axis=axes) if axes else belief
        return beliefs[:first]

    def draw(self, conditionals: Sequence[Floats], rows: int, random: np.random.Generator) -> dict[str, Ints]:
        """One joint sample for each row."""
        drawn: dict[str, Ints] = {}
        for (scope, _), table in zip(self.buckets[::-1], conditionals[::-1], strict=True):
            places = *(drawn[name] for name in scope[1:]), np.arange(rows) % table.shape[-1]
            chances = np.moveaxis(table, 0, -1)[places].T
            drawn[scope[0]] = (random.random(rows) >= chances.cumsum(axis=0)[:-1]).sum(axis=0)
        return drawn

    def _spread(self, table: Floats, number: int, scope: Sequence[str]) -> Floats:
        return table.reshape([self.sizes[name] if name in self.scopes[number] else 1 for name in scope] + [-1])


def _scaled(table: Floats, logs: Floats) -> tuple[Floats, Floats]:
    largest = table.reshape(-1, table.shape[-1]).max(axis=0)
    with np.errstate(divide="ignore"):
        return table * (1 / np.maximum(largest, 1e-300)), logs + np.log(largest)
