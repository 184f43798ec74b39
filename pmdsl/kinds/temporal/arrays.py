"""Models from arrays of numbers."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from pmdsl.core import limits
from pmdsl.core.arrays import Floats
from pmdsl.core.context import Context
from pmdsl.core.distributions import MOST_MISS
from pmdsl.core.errors import Error
from pmdsl.core.labels import Domain
from pmdsl.core.terms import Op, Ref, settled
from pmdsl.variables.defining import defined
from pmdsl.variables.model import Table, Variable
from pmdsl.variables.timed.model import Stream, lagged


def state_stream(name: str, domain: Domain | None, start: Any, transition: Any) -> Stream:
    prior = _rows("start", start, (None,))
    domain = domain or Domain(range(prior.shape[1]))
    moves = _rows("transition", transition, (domain.size, domain.size))
    rule = Variable(name, domain, (lagged(name, 1),), Table(moves, moves))
    return Stream(name, domain, rule, {1: Variable(name, domain, (), Table(prior, prior))}, is_declared=True)


def table_stream(name: str, domain: Domain | None, state: Stream, emission: Any) -> Stream:
    table = _rows("emission", emission, (state.domain.size, None))
    domain = domain or Domain(range(table.shape[1]))
    return Stream(name, domain, Variable(name, domain, (state.name,), Table(table, table)), {}, is_declared=True)


def family_stream(name: str, state: Stream, op: str, context: Context, **parameters: Any) -> Stream:
    """A reading whose distribution has its own parameters in each state."""
    columns = [_numbers(title, numbers, (state.domain.size,)).tolist() for title, numbers in parameters.items()]
    leaves = [Op(op, [Fraction(repr(number)) for number in row]) for row in zip(*columns, strict=True)]
    for leaf in leaves if op == "normal" else ():
        settled(leaf)
    term = Op("match", [Ref(state.name), *leaves], keys=[(label,) for label in state.domain.labels])
    rule = defined(name, term, True, None, lambda _: state.domain, context)
    return Stream(name, rule.domain, rule, {})


def _numbers(title: str, given: Any, shape: Sequence[int | None]) -> Floats:
    if hasattr(given, "toarray"):
        limits.require(np.prod(given.shape, dtype=float), limits.TABLE_CELLS, "cells in a table")
        given = given.toarray()
    try:
        numbers = np.array(given, np.float64)
    except (TypeError, ValueError):
        raise Error(f"`{title}` is not an array of numbers") from None
    if numbers.ndim != len(shape) or any(
        x not in (None, y) or not y for x, y in zip(shape, numbers.shape, strict=True)
    ):
        wanted = ", ".join("n" if size is None else str(size) for size in shape)
        raise Error(f"`{title}` has the shape {numbers.shape}, and it needs ({wanted})")
    if not np.isfinite(numbers).all():
        raise Error(f"`{title}` holds a number that is not finite")
    return numbers


def _rows(title: str, given: Any, shape: Sequence[int | None]) -> Floats:
    rows = np.atleast_2d(_numbers(title, given, shape))
    totals = rows.sum(axis=1)
    if (is_wrong := (np.abs(totals - 1) > MOST_MISS) | (rows.min(axis=1) < 0)).any():
        row = int(is_wrong.argmax())
        where = f"row {row} of `{title}`" if len(shape) > 1 else f"`{title}`"
        fault = "has a negative number" if rows[row].min() < 0 else f"sums to {totals[row]:.6g}, not 1"
        raise Error(f"{where} {fault}", hint="each row is the distribution that follows one state" * (len(shape) > 1))
    return np.asarray(np.where(np.abs(totals - 1)[:, None] > 1e-14, rows / totals[:, None], rows))
