"""Continuous variables that are jointly Gaussian for each combination of their discrete parents."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np

from pmdsl.core import limits
from pmdsl.core.arrays import Array
from pmdsl.core.errors import LimitReached, Unsupported
from pmdsl.core.families import FAMILIES
from pmdsl.variables.bell import Bell
from pmdsl.variables.conditional import Calculated
from pmdsl.variables.floats import Arithmetic
from pmdsl.variables.linear import linear_rule
from pmdsl.variables.model import Variable

TRY_WEIGHTING = "try `using weighting`"
_NO_SPREAD = 1e-24


class Cluster(Bell):
    """`members` come parents first. There is one case for each combination of `switches`.

    Working on loadings, and not on a covariance, keeps the digits under a very wide prior.
    """

    def __init__(
        self, members: Sequence[Variable], switches: Sequence[str], values: Mapping[str, float], arithmetic: Arithmetic
    ) -> None:
        sizes = [arithmetic.domain_of(name).size for name in switches]
        cases = math.prod(sizes)
        places = {name: at for at, name in enumerate(v.name for v in members if v.name not in values)}
        if cases * (len(places) + 1) ** 2 > limits.TABLE_CELLS:
            shape = f"{len(places):,} continuous variables and {len(switches):,} discrete parents"
            raise Unsupported(f"{shape} are too many to take together", hint=TRY_WEIGHTING)
        columns: dict[str, Array] = dict(zip(switches, np.indices(sizes).reshape(-1, cases), strict=True))
        columns |= {name: np.asarray(values[name]) for v in members for name in v.parents if name in values}
        loadings = np.zeros((cases, len(places), len(places)))
        super().__init__(places, np.zeros((cases, len(places))), loadings, columns, arithmetic)
        self.log_likelihoods = np.zeros(self.cases)
        # How large each spread was before any evidence, and so how much of one is only rounding.
        self._scales = np.zeros(self.means.shape)
        for variable in members:
            arithmetic.context.check()
            self._take(variable, values.get(variable.name))

    def _take(self, variable: Variable, value: float | None) -> None:
        rule = Calculated(variable, self.arithmetic)
        if value is not None and not any(parent in self.places for parent in variable.parents):
            self.log_likelihoods += rule.log_chance(np.asarray(value), self.columns)
            return
        if (form := linear_rule(variable, self.places)) is None:
            raise Unsupported(f"`{variable.name}` is not a linear function with Gaussian noise", hint=TRY_WEIGHTING)
        mean, loadings = self.spread(form)
        # This checks that each sd is above 0. The noise does not depend on what is unknown.
        noise = rule.moments(self.columns | {name: self.means[:, self.places[name]] for name in form.slopes})[1]
        slopes = (
            np.abs(self.arithmetic.number(x, self.columns)) * self._scales[:, self.places[name]]
            for name, x in form.slopes.items()
        )
        scale = sum(slopes, np.zeros(self.cases))
        if value is None:
            place = self.places[variable.name]
            self._scales[:, place] = np.hypot(np.linalg.norm(loadings, axis=1) + 1e-3 * scale, np.sqrt(noise))
            loadings[:, place] = np.sqrt(noise)
            self.means[:, place], self.loadings[:, place] = mean, loadings
            if not max(np.abs(mean).max(), np.abs(loadings).max()) < 1e150:
                raise LimitReached(f"`{variable.name}` is too large for floats")
            return
        variance = np.square(loadings).sum(axis=1) + noise
        if (variance <= _NO_SPREAD * scale**2 * (noise == 0)).any():
            raise Unsupported(f"the other evidence already decides `{variable.name}`, so its value has no density")
        self.log_likelihoods += FAMILIES["normal"].log_chance(value, mean, np.sqrt(variance))
        gains = np.einsum("cij,cj->ci", self.loadings, loadings) / variance[:, None]
        self.means += gains * (value - mean)[:, None]
        self.loadings -= (gains / (1 + np.sqrt(noise / variance))[:, None])[:, :, None] * loadings[:, None, :]
