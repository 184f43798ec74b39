"""Questions about variables that are jointly Gaussian, in each of several cases."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np

from pmdsl.core.arrays import Array, Floats
from pmdsl.core.errors import Unsupported
from pmdsl.core.labels import Value
from pmdsl.core.terms import Op, is_op
from pmdsl.syntax import spell
from pmdsl.variables.floats import Arithmetic
from pmdsl.variables.linear import Linear, linear

_SIGNS = {"<": -1, "<=": -1, ">": 1, ">=": 1}
_TRY_SAMPLING = "leave out `using`, and it is answered by sampling"
_upper_tail = np.vectorize(lambda z: math.erfc(z / math.sqrt(2)) / 2, otypes=[float])


class Bell:
    """In each case, a variable is its mean plus its loadings times independent standard normal draws.

    `columns` has the other variables' values in each case.
    """

    def __init__(
        self,
        places: Mapping[str, int],
        means: Floats,
        loadings: Floats,
        columns: dict[str, Array],
        arithmetic: Arithmetic,
    ) -> None:
        self.places = places
        self.means = means
        self.loadings = loadings
        self.columns = columns
        self.arithmetic = arithmetic
        self.cases = len(means)

    def form(self, term: Value) -> Linear:
        if (form := linear(term, self.places)) is None:
            raise Unsupported(f"`{spell.text_of(term)[:60]}` is not linear", hint=_TRY_SAMPLING)
        return form

    def spread(self, form: Linear) -> tuple[Floats, Floats]:
        """The mean and the loadings of a linear form."""
        mean = np.zeros(self.cases) + self.arithmetic.number(form.offset, self.columns)
        loadings = np.zeros((self.cases, self.loadings.shape[2]))
        for name, term in form.slopes.items():
            slope = self.arithmetic.number(term, self.columns)
            mean += slope * self.means[:, self.places[name]]
            loadings += slope[..., None] * self.loadings[:, self.places[name]]
        return mean, loadings

    def mean(self, term: Value) -> Floats:
        """The mean of a linear term, of its square, or of a product of two."""
        if linear(term, self.places) is None and (is_op(term, "*") or (is_op(term, "^") and term.args[1] == 2)):
            factors = (Op("*", term.args[:-1]), term.args[-1]) if term.op == "*" else (term.args[0], term.args[0])
            (first, a), (second, b) = (self.spread(self.form(factor)) for factor in factors)
            return np.asarray(first * second + (a * b).sum(axis=1))
        return self.spread(self.form(term))[0]

    def chance(self, bounds: Sequence[Value]) -> Floats:
        """The probability of inequalities that all bound one quantity."""
        low, high, direction = np.full(self.cases, -math.inf), np.full(self.cases, math.inf), None
        refusal = Unsupported("only a range of one uncertain quantity, as in `P(X > 1)`, is exact", hint=_TRY_SAMPLING)
        for bound in bounds:
            if not is_op(bound, *_SIGNS):
                raise refusal
            difference = Op("+", (bound.args[0], Op("neg", [bound.args[1]])))
            mean, loadings = (_SIGNS[bound.op] * part for part in self.spread(self.form(difference)))
            sd = np.linalg.norm(loadings, axis=1)
            if not (sd > 1e-12 * np.abs(mean)).all():
                raise refusal
            direction = loadings / sd[:, None] if direction is None else direction
            agreement = (direction * loadings).sum(axis=1) / sd
            if (np.abs(agreement) < 1 - 1e-13).any():
                raise refusal
            low = np.where(agreement > 0, np.maximum(low, -mean / sd), low)
            high = np.where(agreement < 0, np.minimum(high, mean / sd), high)
        # Subtracting on the side of the smaller tails keeps a tiny probability's digits.
        low, high = np.where(high < 0, (-high, -low), (low, high))
        return np.asarray(np.maximum(_upper_tail(low) - _upper_tail(high), 0))
