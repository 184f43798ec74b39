"""The IR of a Bayes net."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from pmdsl.core.labels import Value, is_number
from pmdsl.core.terms import Op, branches, is_op
from pmdsl.variables.arrows import check_acyclic
from pmdsl.variables.model import Formula, Variable, Weight


class Network(NamedTuple):
    """Variables in the order written. `weights`, if any, multiply into their joint distribution."""

    name: str
    variables: tuple[Variable, ...]
    weights: tuple[Weight, ...] = ()

    @classmethod
    def of(cls, name: str, variables: Sequence[Variable], weights: Sequence[Weight] = ()) -> Network:
        check_acyclic(variables)
        return cls(name, tuple(variables), tuple(weights))

    @property
    def unlearned(self) -> list[Variable]:
        """The variables whose table is `?`."""
        weighted = {name for weight in self.weights for name in weight.variables}
        return [v for v in self.variables if v.rule is None and (v.parents or v.name not in weighted)]

    def free_parameters(self) -> dict[str, int]:
        """How many numbers each variable's rule is free to choose."""
        sizes = {variable.name: variable.domain.size for variable in self.variables}
        unlearned = {variable.name for variable in self.unlearned}
        counts = {}
        for name, domain, parents, rule, _ in self.variables:
            rows = prod(sizes[parent] for parent in parents)
            if isinstance(rule, Formula) and is_op(rule.term, "noisy_or", "noisy_max"):
                rows = len(rule.term.args) // 2
            is_fixed = not rule.is_random if isinstance(rule, Formula) else rule is None and name not in unlearned
            counts[name] = 0 if is_fixed else rows * (2 if domain.is_real else domain.size - 1)
            if isinstance(rule, Formula) and rule.is_random and not rule.steps:
                counts[name] = sum(map(_numbers_written, branches(rule.term)))
        for weight in self.weights:
            counts[weight.variables[-1]] += weight.table.values.size - 1
        return counts


def _numbers_written(term: Value) -> int:
    return sum(map(_numbers_written, term.args)) if isinstance(term, Op) else is_number(term)
