"""Follow some rules from many states at once, branching at each draw."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pmdsl.core import limits
from pmdsl.core.arrays import Floats, Ints
from pmdsl.core.context import Context
from pmdsl.core.errors import Unsupported
from pmdsl.core.labels import SAFE_INTEGER, Domain
from pmdsl.variables.model import Lookup, Table, Variable


class Paths(NamedTuple):
    """The ways that the draws can go: where each starts, in rising order, its chance, and its variables' positions."""

    sources: Ints
    chances: Floats
    columns: dict[str, Ints]


def follow(
    columns: Mapping[str, Ints],
    count: int,
    rules: Sequence[Variable],
    kept: Collection[str],
    domain_of: Callable[[str], Domain],
    context: Context,
) -> Paths:
    """From `count` states, with `rules` tabulated and parents first. Only the `kept` variables tell paths apart."""
    sizes = {rule.name: rule.domain.size for rule in rules}
    sizes |= {name: domain_of(name).size for name in columns}
    last_use = {parent: place for place, rule in enumerate(rules) for parent in rule.parents}
    paths = Paths(np.arange(count), np.ones(count), {x: columns[x] for x in columns if x in last_use or x in kept})
    draws = 0
    for place, rule in enumerate(rules):
        context.check("listing the states", place / len(rules))
        assert isinstance(rule.rule, Table | Lookup)
        row = code_of([paths.columns[x] for x in rule.parents], [sizes[x] for x in rule.parents], len(paths.sources))
        values = rule.rule.values[row] if isinstance(rule.rule, Lookup) else None
        live = {name: x for name, x in paths.columns.items() if name in kept or last_use.get(name, -1) > place}
        has_dropped = not live.keys() >= {name for name in paths.columns if name not in columns}
        paths = paths._replace(columns=live)
        if values is None:
            paths, values = _branched(paths, rule.rule.values, row, context)
            draws += 1
        paths.columns[rule.name] = values
        # Draws that are summed out would otherwise multiply, as in a sum of twenty dice.
        if has_dropped and draws > 1 and len(paths.sources) > 8 * count and place < len(rules) - 1:
            paths = _merged(paths, [count, *(sizes[name] for name in paths.columns)])
    if not paths.chances.all():
        raise Unsupported("the chance of some step is too small for a float", hint="try `using unrolled`")
    return paths


def code_of(columns: Sequence[Ints], sizes: Sequence[int], count: int) -> Ints:
    """One number for each combination of positions, the last changing fastest."""
    code = columns[0] if columns else np.zeros(count, np.int64)
    for column, size in zip(columns[1:], sizes[1:], strict=True):
        code = code * size + column
    return code


def _branched(paths: Paths, table: Floats, row: Ints, context: Context) -> tuple[Paths, Ints]:
    rows, values = table.nonzero()
    widths = np.bincount(rows, minlength=len(table))
    own = widths[row]
    total = int(own.sum())
    limits.require(total, limits.TRANSITIONS, "transitions between states")
    context.reserve(8.0 * total * (len(paths.columns) + 6), "listing the transitions", "try `using particles`")
    cells = np.arange(total) + (widths.cumsum()[row] - own.cumsum()).repeat(own)
    columns = {name: column.repeat(own) for name, column in paths.columns.items()}
    return Paths(paths.sources.repeat(own), paths.chances.repeat(own) * table[rows, values][cells], columns), values[
        cells
    ]


def _merged(paths: Paths, sizes: Sequence[int]) -> Paths:
    if math.prod(sizes) > SAFE_INTEGER:
        return paths
    codes = code_of([paths.sources, *paths.columns.values()], sizes, 0)
    _, firsts, groups = np.unique(codes, return_index=True, return_inverse=True)
    columns = {name: column[firsts] for name, column in paths.columns.items()}
    return Paths(paths.sources[firsts], np.bincount(groups, paths.chances), columns)
