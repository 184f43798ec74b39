"""Answers from weighted cases: every combination of some variables, or samples of them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import product

import numpy as np

from pmdsl.core import limits
from pmdsl.core.arrays import Flags, Floats, Ints
from pmdsl.core.errors import Error, LimitReached, Unsupported
from pmdsl.core.labels import Domain, Number, Value, is_number
from pmdsl.core.operations import OPERATIONS, describe
from pmdsl.core.shapes import MOMENTS, Distribution, Estimate, Record, Table
from pmdsl.core.terms import Ref, is_op
from pmdsl.syntax import spell
from pmdsl.variables.defining import TRUTHS
from pmdsl.variables.floats import Arithmetic, Columns


class Population:
    """Exact cases. `weights` need not sum to 1."""

    def __init__(self, columns: Columns, weights: Floats, arithmetic: Arithmetic) -> None:
        self.columns = columns
        self.weights = weights / weights.sum()
        self.arithmetic = arithmetic
        self.live = weights > 0

    def mean(self, numbers: Floats) -> Number:
        return float(np.sum(self.weights * numbers, where=self.live))

    def shares(self, codes: Ints, size: int) -> list[Number]:
        """The probability of each code below `size`."""
        shares: list[Number] = np.bincount(codes, self.weights, size + 1)[:size].tolist()
        return shares

    def expectation(self, term: Value) -> Number:
        return self.mean(np.where(self.live, self.arithmetic.number(term, self.columns, self.live), 0))

    def posterior(self, name: str) -> Record:
        """A discrete variable's distribution, or the mean and sd of a continuous one."""
        column = np.broadcast_to(self.columns[name], self.weights.shape)
        domain = self.arithmetic.domain_of(name)
        return self.moments(column) if domain.is_real else Distribution(domain, self.shares(column, domain.size))

    def moments(self, means: Floats, variances: Floats | float = 0.0) -> Record:
        """The mean and sd of a mixture."""
        mean = self.mean(means)
        variance = self.mean(variances + np.square(np.where(self.live, means - mean, 0)))
        sd = math.sqrt(variance)
        if isinstance(variance, Estimate):
            sd = Estimate(sd, math.sqrt(variance + (variance.error or 0)) - sd)
        return Record(MOMENTS, (mean, sd))

    def holds(self, formulas: Sequence[Value]) -> Flags:
        holds = self.live
        for formula in formulas:
            holds = holds & self.arithmetic.truth(formula, self.columns, holds)
        return holds

    def probability(self, formulas: Sequence[Value]) -> Value:
        """As `P`: a number, or a distribution or table where a part ranges over its values."""
        for formula in formulas:
            if is_op(formula, "do", "likelihood"):
                raise Error(f"`{formula.op}` is evidence, so it stands after the bar", formula.span)
        if len(formulas) == 1 and isinstance(formulas[0], Ref) and self.arithmetic.domain_of(formulas[0].name).is_real:
            return self.posterior(formulas[0].name)
        parts = [(formula, *self._values(formula)) for formula in formulas]
        ranging = [part for part in parts if not part[1].is_boolean]
        return self._table(ranging, self.holds([formula for formula, domain, _ in parts if domain.is_boolean]))

    def joint(self, names: Sequence[str]) -> Value:
        """As `posterior` of several variables. With a continuous one among them, it gives each by itself."""
        if any(self.arithmetic.domain_of(name).is_real for name in names):
            each = {name: self.posterior(name) for name in names}
            return each[names[0]] if len(each) == 1 else Record.of(each)
        return self._table([(Ref(name), *self._values(Ref(name))) for name in names], self.live)

    def _values(self, term: Value) -> tuple[Domain, Ints]:
        if isinstance(term, Ref) and not (domain := self.arithmetic.domain_of(term.name)).is_real:
            return domain, self.columns[term.name]
        if is_op(term, *TRUTHS):
            return Domain((True, False)), np.zeros((), np.int64)
        labels, codes = self.arithmetic.labels(term, self.columns, self.live)
        if not self.arithmetic.is_discrete(term) and any(isinstance(label, float) for label in labels):
            text = spell.text_of(term)
            hint = f"ask for a range, as in `P({text} > 0)`, or for its mean, `E({text})`"
            raise Error(f"`{text}` is continuous, so it has no list of values", hint=hint)
        for label in labels:
            if not isinstance(label, str | bool) and not is_number(label):
                raise Error(f"expected a formula with one value, and this is {describe(label)}")
        return Domain((True, False) if all(isinstance(label, bool) for label in labels) else labels), codes

    def _table(self, ranging: Sequence[tuple[Value, Domain, Ints]], holds: Flags) -> Value:
        size = math.prod(domain.size for _, domain, _ in ranging)
        limits.require(size, limits.DOMAIN_VALUES, "rows in a joint distribution")
        row = np.zeros((), np.int64)
        for _, domain, codes in ranging:
            row = row * domain.size + codes
        shares = self.shares(np.where(holds, row, size), size)
        if len(ranging) < 2:
            return Distribution(ranging[0][1], shares) if ranging else shares[0]
        rows = zip(product(*(domain.labels for _, domain, _ in ranging)), shares, strict=True)
        names = [spell.text_of(term) for term, _, _ in ranging]
        return Table.of_rows([*names, "P"], [(*labels, share) for labels, share in rows])


class Samples(Population):
    """Weighted samples in independent groups of one size, end to end. The groups' spread gives each error."""

    def __init__(
        self, columns: Columns, weights: Floats, arithmetic: Arithmetic, groups: int, doubt: float = 1
    ) -> None:
        super().__init__(columns, weights, arithmetic)
        self.doubt = doubt  # multiplies each error
        self.groups = groups
        self.totals = self.weights.reshape(groups, -1).sum(axis=1)
        self.effective = float(1 / np.square(self.weights).sum())

    def mean(self, numbers: Floats) -> Number:
        # Counting from one of the numbers leaves a constant with no error at all.
        origin = float(np.broadcast_to(numbers, self.live.shape)[self.weights.argmax()])
        shares = np.where(self.live, self.weights * (numbers - origin), 0)
        mean = self._estimates(shares.reshape(self.groups, -1).sum(axis=1, keepdims=True), 0.0)[0]
        return Estimate(origin + mean, getattr(mean, "error", None))

    def shares(self, codes: Ints, size: int) -> list[Number]:
        self.arithmetic.context.reserve(32.0 * self.groups * size, "the tally of the samples")
        cells = codes.reshape(self.groups, -1) + (size + 1) * np.arange(self.groups)[:, None]
        sums = np.bincount(cells.ravel(), self.weights, self.groups * (size + 1)).reshape(self.groups, -1)
        # An outcome that no sample showed may still have about one sample's share.
        return self._estimates(sums[:, :size], 1 / (self.effective + 1))

    def _estimates(self, sums: Floats, least_error: float) -> list[Number]:
        means, is_live = sums.sum(axis=0), self.totals > 1e-290
        # Every group shows how far one can be off, even when a few of them hold all the weight.
        squares = np.square(sums[is_live] / self.totals[is_live, None] - means).sum(axis=0)
        errors = self.doubt * np.sqrt(squares / max(is_live.sum() - 1, 1) * np.square(self.totals).sum())
        return [Estimate(*pair) for pair in zip(means.tolist(), np.maximum(errors, least_error).tolist(), strict=True)]


def logs_of(found: Value, may_have_underflowed: bool) -> Value:
    """The logarithms of a probability or of a distribution."""
    if not isinstance(found, Distribution | float | int):
        raise Unsupported("here `logP` takes an event or one discrete variable", hint="ask `P`")
    if isinstance(found, Distribution):
        return Record(found.keys, [OPERATIONS["log"](p) for p in found.values])
    if may_have_underflowed and found < 1e-300:
        raise LimitReached("this probability is 0, or too small for a float to give its logarithm")
    return OPERATIONS["log"](found)


def log_mean(logs: Floats) -> Estimate:
    """The log of the mean of independent estimates that are given as logs, with its error."""
    shares = np.exp(logs - logs.max())
    error = float(shares.std(ddof=1) / shares.mean() / math.sqrt(len(logs)))
    finite = logs[np.isfinite(logs)]
    if finite.std() > 1:
        # One estimate outweighs the rest, and the true value is likely to lie above them all.
        error = max(error, float(finite.std()), float(finite.mean() + finite.var() / 2 - logs.max()))
    return Estimate(float(logs.max()) + math.log(shares.mean()), error)
