"""Estimate the plain numbers that a formula gives to its distributions."""

from __future__ import annotations

import math
from collections.abc import Iterator
from fractions import Fraction
from itertools import product
from typing import Any

import numpy as np

from pmdsl.core import limits
from pmdsl.core.arrays import Array, Flags, Floats
from pmdsl.core.labels import Domain, Value, is_number
from pmdsl.core.terms import Op, Ref, Term, branches, evaluate, is_op, mentioned, settled, with_branches
from pmdsl.variables import rows
from pmdsl.variables.defining import defined, filled
from pmdsl.variables.floats import Arithmetic, Columns
from pmdsl.variables.model import Formula, Variable
from pmdsl.variables.parameters.base import NEGLIGIBLE, NO_DATA, Parameters, simplest, summed, totals_at

# The arguments that can be estimated, by operator.
_FREE = {"normal": (0, 1), "binomial": (1,), "gamma by rate": (1,), "gamma by scale": (1,)}
_FREE |= dict.fromkeys(("bernoulli", "poisson", "geometric", "exponential by rate", "exponential by scale"), (0,))
_CHANCES = ("bernoulli", "binomial", "geometric", "record")
# No sd falls below this share of the data's.
_LEAST_SD = 1e-6


class FormulaParameters(Parameters):
    """Each plain number in an argument of a distribution is one slot, and so is each chance in a record.

    The sums hold a numerator and a denominator for each slot, with a spare slot last for what is fixed.
    After those come three sums for each pair of a normal's mean and sd: of 1, the residual, and its square.
    """

    def __init__(self, variable: Variable, arithmetic: Arithmetic, is_noise_only: bool) -> None:
        super().__init__(variable, arithmetic)
        assert isinstance(variable.rule, Formula)
        self.formula = variable.rule
        self.is_noise_only = is_noise_only
        self.numbers: list[Value] = []
        self.kinds: list[tuple[str, int]] = []
        self.records: list[dict[int, int]] = []  # for each, the slot of each value's position
        self.template = with_branches(self.formula.term, self._slotted) if self.formula.is_random else None
        self.written = np.array(self.numbers, np.float64)
        self.is_kept = np.zeros(len(self.numbers), bool)
        self.spare = len(self.numbers)
        self.slots = {kind: self._finder(*kind) for kind in dict.fromkeys(self.kinds)}
        self.arguments = {
            op: self._argument(op, 0) for op, _ in self.slots if op.startswith(("normal", "binomial", "gamma"))
        }
        self.sds = self._argument("normal", 1)
        self.is_sd = np.array([kind == ("normal", 1) for kind in self.kinds], bool)
        self.pairs = (self.spare + 1) ** 2 if "normal" in self.arguments else 0

    def blank(self) -> Floats:
        return np.zeros(2 * (self.spare + 1) + 3 * self.pairs)

    def add(self, sums: Floats, numbers: Floats, columns: Columns, values: Array, weights: Any) -> None:
        tops, bottoms, _ = self._split(sums)
        domain, size = self.variable.domain, self.spare + 1
        if "normal" in self.arguments:
            self._add_normal(sums, numbers, columns, values, weights)
        for op, at in (kind for kind in self.slots if kind[0] != "normal"):
            slots = self._slots((op, at), columns)
            if op == "record":
                table = np.full((len(self.records) + 1, domain.size), self.spare)
                for row, record in zip(table, self.records, strict=False):
                    row[list(record)] = list(record.values())
                tops += totals_at(table[np.minimum(slots, len(self.records)), values], weights, size)
                continue
            if op == "bernoulli":
                amount: Any = values == domain.true_at
            else:
                amount = values if values.dtype.kind == "f" else domain.column.astype(np.float64)[values]
            trials = self.arithmetic.number(self.arguments[op], columns) if op in self.arguments else 1.0
            is_inverse = op == "geometric" or op.endswith("by rate")
            tops += totals_at(slots, weights * (trials if is_inverse else amount), size)
            bottoms += totals_at(slots, weights * (amount if is_inverse else trials), size)

    def add_squares(self, sums: Floats, columns: Columns, squares: Floats, weights: Any) -> None:
        """Count cases of which only the expected square of a normal's residual is known."""
        if self.pairs:
            pairs, places = self._split(sums)[2], self.spare * (self.spare + 1) + self._slots(("normal", 1), columns)
            pairs[0] += totals_at(places, weights * np.ones_like(squares), self.pairs)
            pairs[2] += totals_at(places, weights * squares, self.pairs)

    def estimated(self, numbers: Floats, sums: Floats, smoothing: float) -> Floats:
        tops, bottoms, pairs = self._split(sums.copy())
        for record in self.records:
            own = list(record.values())
            tops[own] += smoothing
            bottoms[own] = tops[own].sum()
        is_chance = np.array([op in _CHANCES[:-1] for op, _ in self.kinds] + [False])
        tops, bottoms = tops + smoothing * is_chance, bottoms + 2 * smoothing * is_chance
        is_mean = np.array([kind == ("normal", 0) for kind in self.kinds] + [False])
        counts = pairs[0].reshape(self.spare + 1, -1).sum(axis=1) if self.pairs else bottoms
        has_data = (np.where(is_mean, counts, bottoms) > NO_DATA) & (bottoms > 0) & ~np.append(self._is_held, True)
        ratios = np.divide(tops, bottoms, out=np.zeros(len(tops)), where=has_data)
        found = np.where(is_mean, np.append(numbers, 0) + ratios, np.where(has_data, ratios, np.append(numbers, 0)))[
            :-1
        ]
        if self.pairs:
            ones, residuals, squares = pairs.reshape(3, self.spare + 1, -1)
            shifts = (ratios * is_mean)[:, None]
            spreads, counts = (squares - 2 * shifts * residuals + shifts * shifts * ones).sum(axis=0), ones.sum(axis=0)
            is_found = self.is_sd & ~self.is_kept & (counts[:-1] > NO_DATA)
            found[is_found] = np.sqrt(np.maximum(spreads[:-1][is_found] / counts[:-1][is_found], self._least_sd() ** 2))
        is_positive = np.array([op == "geometric" or " by " in op for op, _ in self.kinds], bool)
        is_share = is_chance[:-1] & (found > 1)
        return np.asarray(np.where(is_share, 1, np.where(is_positive & (found <= 0), numbers, found)))

    def scattered(self, numbers: Floats, random: np.random.Generator) -> Floats:
        found = numbers * np.exp(random.normal(size=len(numbers)))
        for slot, (op, at) in enumerate(self.kinds):
            if op in _CHANCES:
                found[slot] = random.uniform(0.05, 0.95)
            elif len(self.readings) and op in ("normal", "poisson") and not self.is_noise_only:
                spread = self.readings.std() or 1
                picked = random.choice(self.readings) + random.normal() * spread / 10
                found[slot] = spread * random.uniform(0.3, 1) if at else picked if op == "normal" else abs(picked)
        for record in self.records:
            found[list(record.values())] /= found[list(record.values())].sum()
        return np.where(self._is_held, numbers, found)

    def rule(self, numbers: Floats, is_final: bool = False) -> Variable:
        if (numbers == self.written).all():
            return self.variable

        def written(value: Value) -> Value:
            if isinstance(value, _Slot):
                number, old = float(numbers[value.place]), self.numbers[value.place]
                is_tiny = self.kinds[value.place][0] in _CHANCES and number < NEGLIGIBLE
                return (
                    old
                    if number == self.written[value.place]
                    else 0
                    if is_tiny
                    else Fraction(
                        simplest(number)
                        if is_final and self.is_counted and self.kinds[value.place][0] in _CHANCES
                        else repr(number)
                    )
                )
            return value.over(list(map(written, value.args))) if isinstance(value, Op) else value

        term = with_branches(written(self.template), lambda leaf: settled(leaf) if is_op(leaf, "record") else leaf)
        name, domain, arithmetic = self.variable.name, self.variable.domain, self.arithmetic
        variable = filled(
            defined(
                name,
                term,
                True,
                None if self.has_own_domain else domain,
                arithmetic.domain_of,
                arithmetic.context,
                is_partial=True,
            )
        )
        assert isinstance(variable.rule, Formula)
        return variable._replace(
            rule=variable.rule._replace(is_declared=self.formula.is_declared), span=self.variable.span
        )

    def keep(self, columns: Columns, holds: Flags) -> None:
        for kind in self.slots:
            for slot in set(np.broadcast_to(self._slots(kind, columns), holds.shape)[holds].tolist()):
                if kind[0] == "record" and slot < len(self.records):
                    self.is_kept[list(self.records[slot].values())] = True
                elif kind[0] != "record" and slot < self.spare:
                    self.is_kept[slot] = True

    def remarks(self, numbers: Floats, sums: Floats, title: str) -> Iterator[str]:
        if (self.is_sd & ~self.is_kept & (numbers <= self._least_sd() * 1.000001)).any():
            yield f"an sd of `{title}` fell to its floor, {self._least_sd():.3g}: the data shows no noise there"
        tops, bottoms, pairs = self._split(sums)
        seen = pairs[0].reshape(self.spare + 1, -1).sum(axis=0) if self.pairs else tops + bottoms
        is_judged = (
            self.is_sd if self.is_sd.any() else np.array([op not in ("record", "normal") for op, _ in self.kinds], bool)
        )
        if ((seen[:-1] <= NO_DATA) & ~self.is_kept & is_judged).any():
            yield f"no data bears on some of the numbers of `{title}`"

    @property
    def _is_held(self) -> Flags:
        """With hidden values, a chance of 0 or 1 is part of the model's structure."""
        is_sure = np.array([op in _CHANCES for op, _ in self.kinds], bool) & (self.written % 1 == 0)
        return np.asarray(self.is_kept | (is_sure & (not self.is_counted)))

    def _least_sd(self) -> float:
        written = self.written[self.is_sd].max(initial=0)
        scale = (self.readings.std() or np.abs(self.readings).max()) if len(self.readings) else 0
        return _LEAST_SD * float(min(scale, written) if self.is_noise_only and scale else scale or written)

    def _add_normal(self, sums: Floats, numbers: Floats, columns: Columns, values: Array, weights: Any) -> None:
        tops, bottoms, pairs = self._split(sums)
        means, sds = (self._slots(("normal", at), columns) for at in (0, 1))
        current = np.append(numbers, 0)
        residuals = values - (current[means] + self.arithmetic.number(self.arguments["normal"], columns))
        precisions = np.square(current[sds] + self.arithmetic.number(self.sds, columns)) ** -1
        weighted = weights * residuals
        shape = np.broadcast(means, sds, precisions).shape
        own = [summed(x, shape) for x in (np.broadcast_to(weights, weighted.shape), weighted)]
        bottoms += totals_at(means, own[0] * precisions, len(tops))
        tops += totals_at(means, own[1] * precisions, len(tops))
        for totals, amounts in (
            zip(
                pairs,
                (*own, np.multiply(weighted, residuals, out=residuals if residuals.shape == weighted.shape else None)),
                strict=True,
            )
            if self.pairs
            else ()
        ):
            totals += totals_at(means * len(tops) + sds, amounts, self.pairs)

    def _split(self, sums: Floats) -> tuple[Floats, Floats, Floats]:
        size = self.spare + 1
        return sums[:size], sums[size : 2 * size], sums[2 * size :].reshape(3, self.pairs)

    def _slots(self, kind: tuple[str, int], columns: Columns) -> Array:
        return self.arithmetic.number(self.slots.get(kind, self.spare), columns).astype(np.int64)

    def _slotted(self, leaf: Value) -> Value:
        if isinstance(leaf, Op) and leaf.op in _FREE:
            free = (1,) * (leaf.op == "normal") if self.is_noise_only else _FREE[leaf.op]
            return leaf.over(
                [self._slotted_argument(x, (leaf.op, at)) if at in free else x for at, x in enumerate(leaf.args)]
            )
        domain = self.variable.domain
        if domain.is_real or mentioned([leaf]) or not rows.is_distribution(value := settled(leaf)):
            return leaf
        row = rows.row_of(value, domain, self.variable.name)
        slots = {place: self._slot(chance, ("record", 0)) for place, chance in enumerate(row) if chance}
        self.records.append({place: slot.place for place, slot in slots.items()})
        return Op("record", list(slots.values()), keys=Domain([domain.labels[place] for place in slots]))

    def _slotted_argument(self, term: Value, kind: tuple[str, int]) -> Value:
        def slotted(leaf: Value) -> Value:
            if is_op(leaf, "item") and self.arithmetic.is_discrete(leaf) and leaf.keys is None:
                return with_branches(self._as_match(leaf), slotted)
            return self._slot(leaf, kind) if is_number(leaf) else leaf

        return with_branches(term, slotted)

    def _as_match(self, term: Term) -> Op:
        """`means[State]` as a `match`, which has a place for each number."""
        domains = [self.arithmetic.domain_of(name).labels for name in term.variables]
        limits.require(math.prod(map(len, domains)), limits.EVIDENCE_CASES, "cases of a parameter")
        keys = list(product(*domains))
        values = [evaluate(term, dict(zip(term.variables, key, strict=True))) for key in keys]
        return Op("match", [*map(Ref, term.variables), *values], keys=keys)

    def _slot(self, number: Value, kind: tuple[str, int]) -> _Slot:
        self.numbers.append(number)
        self.kinds.append(kind)
        return _Slot(len(self.numbers) - 1)

    def _finder(self, op: str, at: int) -> Value:
        """A term that gives the slot of this argument, or for records the number of the record."""
        numbers = iter(range(self.spare))

        def find(leaf: Value) -> Value:
            if not is_op(leaf, op) or (op == "record" and not isinstance(leaf.args[0], _Slot)):
                return self.spare
            if op == "record":
                return next(numbers)
            return with_branches(leaf.args[at], lambda x: x.place if isinstance(x, _Slot) else self.spare)

        return with_branches(self.template, find)

    def _argument(self, op: str, at: int) -> Value:
        """A term that gives this argument where it is fixed, and 0 where it has a slot."""

        def fixed(leaf: Value) -> Value:
            return with_branches(leaf.args[at], lambda x: 0 if isinstance(x, _Slot) else x) if is_op(leaf, op) else 1

        return with_branches(self.template, fixed)

    @property
    def has_fixed_numbers(self) -> bool:
        """Whether some number stands inside a formula, or in a distribution that has no estimate."""
        leaves = [leaf for leaf in branches(self.template) if isinstance(leaf, Op) and leaf.op != "binomial"]
        return any(_holds_number(part) for leaf in leaves for arg in leaf.args for part in branches(arg))


class _Slot:
    def __init__(self, place: int) -> None:
        self.place = place


def _holds_number(term: Value) -> bool:
    return is_number(term) or (isinstance(term, Op) and any(map(_holds_number, term.args)))
