"""The chance of each row under a network, with its gaps and hidden variables summed out."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from pmdsl.core.arrays import Array, Flags, Floats, Ints
from pmdsl.core.context import Context
from pmdsl.core.errors import Unsupported
from pmdsl.engines.factors.graph import Graph, Node
from pmdsl.engines.factors.plan import WORK_SECONDS, Planner
from pmdsl.engines.factors.rowwise import Buckets
from pmdsl.engines.factors.tree import Layout
from pmdsl.kinds.bayes.learning.cases import Cases
from pmdsl.variables.arrows import ancestors
from pmdsl.variables.conditional import conditional
from pmdsl.variables.floats import Arithmetic, Columns
from pmdsl.variables.model import Table, Variable

_ANY_TABLE = Table(np.ones((1, 1)), ())
# The floats that a batch of rows works on, and the cells in a row that cost as much as a group of its own.
_BATCH_CELLS, _LEAST_BATCH, _GROUP_CELLS = 2_000_000, 16, 25_000
_NARROW_CELLS = 100


class Family(NamedTuple):
    """One variable's cases in some rows. A hidden variable's column runs along an axis of its own."""

    name: str
    columns: Columns
    values: Array
    weights: Floats


class _Group(NamedTuple):
    """Rows that share one elimination. `scopes` has the hidden part of each variable's family."""

    rows: Ints
    scopes: Mapping[str, tuple[str, ...]]
    distinct: Sequence[tuple[str, ...]]
    buckets: Buckets


class Likelihood:
    """A gap in a variable that has no child says nothing, so it is skipped unless the rows are to be `filled`."""

    def __init__(
        self, variables: Mapping[str, Variable], cases: Cases, context: Context, is_filled: bool = False
    ) -> None:
        self.cases = cases
        self.context = context
        self.variables = {name: variables[name] for name in ancestors(cases.columns, lambda x: variables[x].parents)}
        self.arithmetic = Arithmetic(lambda name: variables[name].domain, context)
        parents = {parent for variable in self.variables.values() for parent in variable.parents}
        gappy = [name for name in self.variables if name not in cases.columns or cases.gaps(name).any()]
        self.skipped = {name for name in gappy if name not in parents and not is_filled}
        self.hidden = [name for name in gappy if name not in self.skipped]
        for name in (name for name in self.hidden if variables[name].domain.is_real):
            hint = "leave out the rows that lack it"
            raise Unsupported(
                f"`{name}` is continuous and others depend on it, so the data must give it in every row", hint=hint
            )
        self._groups = self._grouped()

    def is_plain(self, name: str) -> bool:
        """Whether nothing in the variable's family is hidden."""
        return all(not group.scopes[name] for group in self._groups)

    def logs(self, variables: Mapping[str, Variable]) -> Floats:
        logs = np.empty(len(self.cases.numbers))
        for rows, own, _ in self.passes(variables, self.variables):
            logs[rows] = own
        return logs

    def passes(
        self, variables: Mapping[str, Variable], names: Collection[str], times: Floats | None = None
    ) -> Iterator[tuple[Ints, Floats, Callable[[], Iterator[Family]]]]:
        """For each batch: its rows, their log chances by the rules of `names`, and a call for those families."""
        rules = {name: self._rule(variables[name]) for name in names}
        for group, rows in self._batches():
            families = [self._family(name, group, rows) for name in names]
            conditionals, logs = self._collected(group, families, rules, rows)

            weights = np.ones(len(rows)) if times is None else times[rows]
            yield rows, logs, partial(self._weighed, group, families, conditionals, weights)

    def _weighed(
        self, group: _Group, families: Sequence[Family], conditionals: Sequence[Floats], weights: Floats
    ) -> Iterator[Family]:
        beliefs = dict(zip(group.distinct, group.buckets.posteriors(conditionals, weights), strict=True))
        for family in families:
            own = beliefs.get(group.scopes[family.name], weights)
            yield family._replace(weights=own * family.weights if family.name in self.skipped else own)

    def plain_families(self, name: str, times: Floats | None) -> Iterator[Family]:
        """The cases of a variable that `is_plain`."""
        for start in range(0, len(self.cases.numbers), 2**16):
            self.context.check("counting")
            family = self._family(name, self._groups[0], rows := slice(start, start + 2**16))
            yield family if times is None else family._replace(weights=family.weights * times[rows])

    def filled(self, variables: Mapping[str, Variable], random: np.random.Generator) -> dict[str, Array]:
        """The columns, with each row's gaps drawn together from their posterior."""
        columns = {name: column.copy() for name, column in self.cases.columns.items()}
        rules = {name: self._rule(variables[name]) for name in self.variables}
        for group, rows in self._batches():
            conditionals, _ = self._collected(group, [self._family(x, group, rows) for x in rules], rules, rows)
            for name, values in group.buckets.draw(conditionals, len(rows), random).items():
                columns[name][rows] = values
        return columns

    def _rule(self, variable: Variable) -> Callable[[Array, Columns], Floats]:
        if (bags := self.cases.bags.get(variable.name)) and isinstance(table := variable.rule, Table):
            return lambda texts, columns: bags.log_chance(
                table.values, self.arithmetic.row(variable.parents, columns), texts
            )
        return conditional(variable, self.arithmetic).log_chance

    def _batches(self) -> Iterator[tuple[_Group, Ints]]:
        for group in self._groups:
            size = int(min(max(_BATCH_CELLS // (group.buckets.cells + 20), _LEAST_BATCH), 2**14))
            for start in range(0, len(group.rows), size):
                self.context.check()
                yield group, group.rows[start : start + size]

    def _family(self, name: str, group: _Group, rows: Ints | slice) -> Family:
        scope, columns = group.scopes[name], dict[str, Array]()
        for member in (*self.variables[name].parents, name):
            if member in scope:
                columns[member] = self._axis(member, scope)
            else:
                column = self.cases.columns[member][rows] if member in self.cases.columns else np.zeros(1, np.int64)
                is_number = column.dtype.kind == "f"
                columns[member] = (
                    column
                    if is_number
                    else np.maximum(column, 0, dtype=np.int64)
                    if member in self.hidden
                    else column.astype(np.int64)
                )
        values = columns[name]
        is_known: Array = np.ones(1)
        if name in self.skipped:
            is_known = ~np.isnan(values) if values.dtype.kind == "f" else values >= 0
            values = np.where(is_known, values, values[is_known.argmax()] if is_known.any() else 0)
        return Family(name, columns, values, is_known)

    def _collected(
        self,
        group: _Group,
        families: Sequence[Family],
        rules: Mapping[str, Callable[[Array, Columns], Floats]],
        rows: Ints,
    ) -> tuple[list[Floats], Floats]:
        # Families with one scope add up as logarithms, as their readings may be very sure and yet disagree.
        sums: dict[tuple[str, ...], Floats] = {(): np.zeros(len(rows))}
        for name, columns, values, is_known in families:
            own, scope = rules[name](values, columns), group.scopes[name]
            own = np.where(is_known, own, 0) if name in self.skipped else own
            sums[scope] = sums[scope] + own if scope in sums else own
        logs, factors = sums[()], []
        for scope in group.distinct:
            own = np.broadcast_to(sums[scope], np.broadcast_shapes(sums[scope].shape, (*self._sizes(scope), 1)))
            is_sharp = own.shape[-1] > 1
            for member in scope if is_sharp else ():
                own = np.where(self._fits(member, scope, rows), own, -np.inf)
            top = np.maximum(own.reshape(-1, own.shape[-1]).max(axis=0), -1e300)
            factor, logs = np.exp(own - top), logs + top
            for member in () if is_sharp else (x for x in scope if group.scopes[x] == scope):
                factor = factor * self._fits(member, scope, rows)
            factors.append(factor)
        conditionals, total = group.buckets.collect(factors)
        return conditionals, logs + total

    def _sizes(self, scope: Sequence[str]) -> list[int]:
        return [self.variables[name].domain.size for name in scope]

    def _axis(self, name: str, scope: Sequence[str]) -> Ints:
        return np.arange(self.variables[name].domain.size).reshape(-1, *[1] * (len(scope) - scope.index(name)))

    def _fits(self, name: str, scope: Sequence[str], rows: Ints) -> Flags:
        """Whether each value of a hidden variable agrees with each row."""
        if name not in self.cases.columns:
            return np.ones(1, bool)
        seen = self.cases.columns[name][rows]
        return np.asarray((seen < 0) | (seen == self._axis(name, scope)))

    def _grouped(self) -> list[_Group]:
        """All the rows together, unless that elimination is so wide that each pattern of gaps is better off alone."""
        rows, gappy = np.arange(len(self.cases.numbers)), [name for name in self.hidden if name in self.cases.columns]
        groups = [self._group(rows, self.hidden)]
        if gappy and groups[0].buckets.cells > _NARROW_CELLS * len(self.variables):
            patterns, kinds = np.unique(
                np.column_stack([self.cases.gaps(x) for x in gappy]), axis=0, return_inverse=True
            )
            if groups[0].buckets.cells * len(rows) > _GROUP_CELLS * len(self.variables) * len(patterns):
                parts = np.split(kinds.argsort(kind="stable"), np.bincount(kinds).cumsum()[:-1])
                known = [
                    {name for name, is_gap in zip(gappy, own, strict=True) if not is_gap} for own in patterns.tolist()
                ]
                groups = [
                    self._group(x, [name for name in self.hidden if name not in y])
                    for x, y in zip(parts, known, strict=True)
                ]
        self.context.reserve(32.0 * _LEAST_BATCH * max(x.buckets.cells for x in groups), "summing out what is hidden")
        return groups

    def _group(self, rows: Ints, hidden: Sequence[str]) -> _Group:
        names, order = list(self.variables), list[str]()
        sizes = {name: variable.domain.size or 1 for name, variable in self.variables.items()}
        if hidden:
            self.context.check("planning")
            numbers = {name: number for number, name in enumerate(names)}
            graph = Graph(
                [Node(sizes[x], tuple(map(numbers.__getitem__, self.variables[x].parents)), _ANY_TABLE) for x in names]
            )
            observed = np.array([-(name in hidden) for name in names])
            tree = Planner(graph, observed, self.context, 10 * WORK_SECONDS * len(rows), use_zeros=False).tree(
                -observed
            )
            # A tree too wide to lay out has no order, and any will show the cost.
            order = (
                [names[x] for x in Layout(tree).owners[: int(tree.buckets)]]
                if tree.buckets
                else [x for x in hidden if sizes[x] > 1]
            )
        ranks = {name: rank for rank, name in enumerate(order)}
        scopes = {
            name: tuple(sorted(ranks.keys() & {name, *own.parents}, key=ranks.__getitem__))
            for name, own in self.variables.items()
        }
        distinct = list(dict.fromkeys(filter(None, scopes.values())))
        return _Group(rows, scopes, distinct, Buckets(distinct, order, sizes))
