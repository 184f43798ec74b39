"""Follow some rules from many states at once, branching at each draw."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pmdsl.core import limits
from pmdsl.core.arrays import Flags, Floats, Ints, spans
from pmdsl.core.context import Context
from pmdsl.core.errors import Unsupported
from pmdsl.core.labels import SAFE_INTEGER, Domain
from pmdsl.variables.model import Lookup, Sparse, Table, Variable


class Paths(NamedTuple):
    """The ways that the draws can go: where each starts, in rising order, its chance, and its variables' positions."""

    sources: Ints
    chances: Floats
    columns: dict[str, Ints]

    def where(self, is_kept: Flags) -> Paths:
        return Paths(
            self.sources[is_kept], self.chances[is_kept], {name: x[is_kept] for name, x in self.columns.items()}
        )


def follow(
    columns: Mapping[str, Ints],
    count: int,
    rules: Sequence[Variable],
    kept: Collection[str],
    domain_of: Callable[[str], Domain],
    context: Context,
    faults: list[tuple[Variable, Paths]] | None = None,
) -> Paths:
    """From `count` states, with `rules` tabulated and parents first. Only the `kept` variables tell paths apart.

    The paths on which a rule is undefined go to `faults`.
    """
    sizes = {rule.name: rule.domain.size for rule in rules}
    sizes |= {name: domain_of(name).size for name in columns}
    last_use = {parent: place for place, rule in enumerate(rules) for parent in rule.parents}
    paths = Paths(np.arange(count), np.ones(count), {x: columns[x] for x in columns if x in last_use or x in kept})
    draws = 0
    for place, rule in enumerate(rules):
        context.check("listing the states", place / len(rules))
        assert isinstance(rule.rule, Table | Lookup | Sparse)
        row = code_of([paths.columns[x] for x in rule.parents], [sizes[x] for x in rule.parents], len(paths.sources))
        table = Sparse.of(rule.rule.values) if isinstance(rule.rule, Table) else rule.rule
        if faults is not None:
            is_undefined = table.values < 0 if isinstance(table, Lookup) else np.diff(table.starts) == 0
            if is_undefined.any() and (is_fault := is_undefined[row]).any():
                faults.append((rule, paths.where(is_fault)))
                paths, row = paths.where(~is_fault), row[~is_fault]
        live = {name: x for name, x in paths.columns.items() if name in kept or last_use.get(name, -1) > place}
        has_dropped = not live.keys() >= {name for name in paths.columns if name not in columns}
        paths = paths._replace(columns=live)
        if isinstance(table, Lookup):
            values = table.values[row]
        else:
            paths, values = _branched(paths, table, row, context)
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


def _branched(paths: Paths, table: Sparse, row: Ints, context: Context) -> tuple[Paths, Ints]:
    widths = np.diff(table.starts)[row]
    total = int(widths.sum())
    limits.require(total, limits.TRANSITIONS, "transitions between states")
    context.reserve(8.0 * total * (len(paths.columns) + 6), "listing the transitions")
    cells, columns = spans(table.starts[row], widths), {name: x.repeat(widths) for name, x in paths.columns.items()}
    chances = paths.chances.repeat(widths) * table.chances[cells]
    return Paths(paths.sources.repeat(widths), chances, columns), table.positions[cells]


def _merged(paths: Paths, sizes: Sequence[int]) -> Paths:
    if math.prod(sizes) > SAFE_INTEGER:
        return paths
    codes = code_of([paths.sources, *paths.columns.values()], sizes, 0)
    _, firsts, groups = np.unique(codes, return_index=True, return_inverse=True)
    columns = {name: column[firsts] for name, column in paths.columns.items()}
    return Paths(paths.sources[firsts], np.bincount(groups, paths.chances), columns)
