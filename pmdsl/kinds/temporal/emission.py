"""What hangs below the state at one step: the likelihood of the readings, and the posterior of the rest.

Variables that share a hidden parent form a group, with one row for each state and each value of what is hidden.
Arrays have a row for each of those, and a column for each step.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from pmdsl.core.arrays import Array, Floats, Ints
from pmdsl.core.errors import Unsupported
from pmdsl.core.labels import Domain, Value, base_of
from pmdsl.core.terms import mentioned
from pmdsl.engines.chains.moves import Likelihoods
from pmdsl.engines.states.paths import code_of, follow
from pmdsl.engines.states.space import Space
from pmdsl.variables.arrows import ancestors, linked_groups
from pmdsl.variables.conditional import Calculated, Tabulated, conditional, flattened
from pmdsl.variables.floats import Arithmetic
from pmdsl.variables.model import Variable, is_hidden, is_tabulated
from pmdsl.variables.simulation import log_agreement
from pmdsl.variables.timed.model import Process

Values: TypeAlias = Mapping[str, Array]

_MOST_CELLS = 4_000_000
# A name that no variable has, which ties together all that is asked about.
_SHOWN = "\ud800shown"


class Group(NamedTuple):
    """`sources` gives each row's state, unless the rows are the states. `marks` are observed columns."""

    sources: Ints | None
    logs: Floats
    columns: dict[str, Array]
    leaves: Sequence[Tabulated | Calculated]
    marks: Sequence[str]
    rules: Sequence[Variable]


class Emission:
    """`rules` are the outer streams', parents first. `marks` are the parts of the state that are observed."""

    def __init__(
        self,
        process: Process,
        space: Space,
        rules: Sequence[Variable],
        observed: Sequence[str],
        marks: Sequence[str],
        shown: Sequence[str],
        tests: Sequence[Value],
    ) -> None:
        self.process = process
        self.space = space
        self.by_name = {rule.name: rule for rule in rules}
        self._hidden = {x.name: x.domain for rule in rules for x in flattened(rule) if is_hidden(x.name)}
        self.arithmetic = Arithmetic(self._domain, space.context)
        asked = [*shown, *mentioned(tests)]
        if reals := [name for name in mentioned(tests) if process.domain(name).is_real]:
            raise Unsupported(f"a formula on the continuous `{reals[0]}` needs sampling", hint="try `using particles`")
        self.observed = [name for name in observed if name in self.by_name]
        needed = set(ancestors([x for x in [*observed, *asked] if x in self.by_name], self._outer_parents))
        self.rules = [rule for rule in rules if rule.name in needed]
        self.open = {*asked, *(x for rule in self.rules for x in rule.parents)} & needed
        self.open -= {name for name in self.open if process.domain(name).is_real}
        links = [[rule.name, *(x for x in rule.parents if x in self.open)] for rule in self.rules]
        groups = linked_groups([[_SHOWN, *(x for x in asked if x in needed)], *links])
        # Readings that need nothing hidden share the group whose rows are the states.
        plain = [names for names in groups[1:] if not self.open.intersection(names) and not self._has_steps(names)]
        self.groups = [self._group(groups[0], asked, (), tests)] if asked else []
        self.groups += [self._group(names, (), (), ()) for names in groups[1:] if names not in plain]
        self.groups.append(self._group([name for names in plain for name in names], (), marks, ()))
        reals = [x for rule in self.rules for x in rule.parents if process.domain(x).is_real]
        self.inputs = list(dict.fromkeys([*self.observed, *marks, *reals]))
        self.rows = max(len(group.logs) if group.sources is not None else space.size for group in self.groups)

    @cached_property
    def symbols(self) -> dict[str, Ints] | None:
        """Every combination of the inputs' values and gaps, if they are discrete and few."""
        sizes = [self._domain(name).size + 1 for name in self.inputs]
        if any(self._is_number(name) for name in self.inputs) or math.prod(sizes) * self.rows > _MOST_CELLS:
            return None
        return dict(zip(self.inputs, np.indices(sizes).reshape(len(sizes), -1) - 1 if sizes else (), strict=True))

    @cached_property
    def table(self) -> Likelihoods:
        """The likelihoods of `symbols`."""
        assert self.symbols is not None
        return Likelihoods(self.logs(self.symbols, max(map(len, self.symbols.values()), default=1)))

    def codes(self, values: Values, count: int) -> Ints:
        """Each step's place among `symbols`."""
        sizes = [self._domain(name).size + 1 for name in self.inputs]
        return code_of([values[name] + 1 for name in self.inputs], sizes, count)

    def logs(self, values: Values, count: int) -> Floats:
        """The log likelihood of each step's readings, in each state."""
        parts = [self._by_state(group, self._row_logs(group, values)) for group in self.groups]
        total = sum(parts[1:], parts[0])
        return total if total.shape == (self.space.size, count) else np.broadcast_to(total, (self.space.size, count))

    def weights(self, group: Group, values: Values, posteriors: Floats) -> Floats:
        """The posterior of each row at each step, from that of each state."""
        if group.sources is None:
            return posteriors
        logs = self._row_logs(group, values)
        totals = self._by_state(group, logs)
        return np.asarray(
            np.exp(logs - np.where(totals > -math.inf, totals, 0)[group.sources]) * posteriors[group.sources]
        )

    def with_reals(self, rule: Variable, group: Group, values: Values, steps: Array | slice = slice(None)) -> Values:
        """The columns that a rule needs at some steps: the group's, and the readings of its continuous parents."""
        columns = dict(group.columns)
        for name in (parent for parent in rule.parents if parent not in columns):
            columns[name] = values[name][None, steps]
            if np.isnan(columns[name]).any():
                message = f"`{rule.name}` depends on the continuous `{base_of(name)}`, which has a gap"
                raise Unsupported(message, hint="try `using particles`")
        return columns

    def seen_steps(self, name: str, values: Values) -> Array | slice:
        is_seen = ~np.isnan(values[name]) if self._is_number(name) else values[name] >= 0
        return slice(None) if is_seen.all() else is_seen

    def _domain(self, name: str) -> Domain:
        return self._hidden.get(name) or self.process.domain(name)

    def _is_number(self, name: str) -> bool:
        return self._domain(name).is_real or name in self.process.counts

    def _outer_parents(self, name: str) -> Iterator[str]:
        return (parent for parent in self.by_name[name].parents if parent in self.by_name)

    def _has_steps(self, names: Sequence[str]) -> bool:
        return any(len(flattened(self.process.as_observed(self.by_name[name]))) > 1 for name in names)

    def _group(self, names: Sequence[str], asked: Sequence[str], marks: Sequence[str], tests: Sequence[Value]) -> Group:
        rules = [rule for rule in self.rules if rule.name in names]
        drawn: list[Variable] = []
        leaves = []
        for rule in rules:
            if rule.name in self.open:
                if not is_tabulated(rule):
                    raise Unsupported(
                        f"the hidden `{rule.name}` depends on a continuous variable", hint="try `using particles`"
                    )
                drawn += flattened(rule)
            elif rule.name in self.observed:
                *steps, last = flattened(self.process.as_observed(rule))
                drawn += steps
                leaves.append(conditional(last, self.arithmetic))
        marks = [*marks, *(rule.name for rule in rules if rule.name in self.open and rule.name in self.observed)]
        kept = {
            *asked,
            *marks,
            *self.open,
            *(x for rule in [*rules, *(y.variable for y in leaves)] for x in rule.parents),
        }
        space = self.space
        sources, logs, own = None, np.zeros((1, 1)), {x: space.columns[x] for x in space.parts if x in kept}
        if drawn:
            sources, chances, own = follow(space.columns, space.size, drawn, kept, self._domain, space.context)
            logs = np.log(chances)[:, None]
        columns = {name: column[:, None] for name, column in own.items()}
        for test in tests:
            logs = logs + log_agreement(test, columns, self.arithmetic)
        return Group(sources, logs, columns, leaves, marks, rules)

    def _row_logs(self, group: Group, values: Values) -> Floats:
        parts = [group.logs] if group.logs.size > 1 or group.logs.any() else []
        for name in group.marks:
            domain, value = self._domain(name), values[name]
            is_count = name in self.process.counts
            is_same = (domain.column[group.columns[name]] if is_count else group.columns[name]) == value
            weight = math.log(domain.size) if base_of(name) in self.process.actions else 0.0
            parts.append(
                np.where(np.isnan(value) if is_count else value < 0, 0.0, np.where(is_same, weight, -math.inf))
            )
        for leaf in group.leaves:
            name = leaf.variable.name
            steps = self.seen_steps(name, values)
            if isinstance(steps, slice) or steps.any():
                own = leaf.log_chance(values[name][None, steps], self.with_reals(leaf.variable, group, values, steps))
                parts.append(own if isinstance(steps, slice) else np.zeros((len(own), len(steps))))
                if not isinstance(steps, slice):
                    parts[-1][:, steps] = own
        return sum(parts[1:], parts[0]) if parts else group.logs

    def _by_state(self, group: Group, logs: Floats) -> Floats:
        if group.sources is None:
            return logs
        firsts = np.flatnonzero(np.diff(group.sources, prepend=-1))
        logs = np.broadcast_to(logs, (len(group.sources), logs.shape[1]))
        tops = np.maximum.reduceat(logs, firsts)
        tops = np.where(tops > -math.inf, tops, 0)
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(np.add.reduceat(np.exp(logs - tops[group.sources]), firsts)) + tops)
