"""Exact answers where the unobserved continuous variables are linear with Gaussian noise, given the discrete ones.

Each cluster of continuous variables becomes a weight on its discrete parents, which leaves a discrete network.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from pmdsl.core.arrays import Floats
from pmdsl.core.errors import ImpossibleEvidence, LimitReached, Unsupported
from pmdsl.core.labels import Number, Value
from pmdsl.core.shapes import Record, Step, numbers_in
from pmdsl.core.shapes import Table as Rows
from pmdsl.core.terms import Op, Ref, is_op, mentioned, substituted
from pmdsl.kinds.bayes.continuous.cluster import TRY_WEIGHTING, Cluster
from pmdsl.kinds.bayes.continuous.given import Given, Method
from pmdsl.kinds.bayes.model import Network
from pmdsl.kinds.bayes.queries import BayesNet
from pmdsl.syntax import spell
from pmdsl.variables.arrows import linked_groups
from pmdsl.variables.defining import defined
from pmdsl.variables.floats import Arithmetic
from pmdsl.variables.linear import Linear
from pmdsl.variables.model import Formula, Table, Variable, Weight, case_text, is_tabulated
from pmdsl.variables.population import Population

# A weight is a float, so a likelihood beyond this many nats below the best is split among several.
_NATS_A_WEIGHT = 600
_MOST_WEIGHTS = 8
_MOST_SHOWN = 30


class Gaussian(Method):
    name = "gaussian"

    def __init__(self, given: Given, asked: Sequence[str]) -> None:
        super().__init__(given, asked)
        self.arithmetic = Arithmetic(lambda name: given.variables[name].domain, self.context)
        self.reals = {v.name: v for v in self.relevant if v.domain.is_real and v.name not in given.forced}
        self.free = {name for name in self.reals if name not in given.values}
        self.order = {name: place for place, name in enumerate(self.reals)}
        self.formulas = [self._with_numbers(formula) for formula in given.formulas]
        if ranged := self.free.intersection(mentioned(self.formulas)):
            raise Unsupported(f"the evidence gives `{min(ranged)}` no one value", hint=TRY_WEIGHTING)
        self.groups = linked_groups([v.name, *(p for p in v.parents if p in self.free)] for v in self.reals.values())
        self.group_of = {name: place for place, group in enumerate(self.groups) for name in group}
        self._clusters: dict[tuple[tuple[int, ...], tuple[str, ...]], tuple[Cluster, list[str]]] = {}
        self.log_scale = 0.0
        self.was_cut = False
        self.net = self._discrete_net()
        if self.was_cut and self.log_evidence() - self.log_scale < 40 - _NATS_A_WEIGHT * _MOST_WEIGHTS:
            raise LimitReached("parts of this evidence disagree by more than `gaussian` can weigh")

    def log_evidence(self) -> float:
        return float(self._ask("logP")) + self.log_scale

    def posterior(self, names: Sequence[str]) -> Value:
        if not any(self.arithmetic.domain_of(name).is_real for name in names):
            return self._ask("posterior", *map(Ref, names))
        each = {name: self.marginal(name) for name in names}
        return each[names[0]] if len(each) == 1 else Record.of(each)

    def marginal(self, name: str) -> Value:
        if not self.arithmetic.domain_of(name).is_real:
            return self._marginals.at(self._marginals.keys.positions[name])
        cluster, cases = self._cases([Ref(name)])
        mean, loadings = cluster.spread(cluster.form(Ref(name)))
        return cases.moments(mean, np.square(loadings).sum(axis=1))

    def expectation(self, term: Value) -> Number:
        if is_op(term, "+"):
            return math.fsum(map(self.expectation, term.args))
        if not self.free.intersection(mentioned([term])):
            return float(self._ask("E", self._with_numbers(term)))
        cluster, cases = self._cases([term])
        return cases.mean(cluster.mean(term))

    def probability(self, formulas: Sequence[Value]) -> Value:
        if len(formulas) == 1 and isinstance(formulas[0], Ref) and self.arithmetic.domain_of(formulas[0].name).is_real:
            return self.marginal(formulas[0].name)
        bounds = [term for term in formulas if self.free.intersection(mentioned([term]))]
        if not bounds:
            return self._ask("P", *map(self._with_numbers, formulas))
        rest = [term for term in formulas if term not in bounds]
        if not all(map(self._is_truth, rest)):
            raise Unsupported("`gaussian` finds the probability of a range, as in `P(X > 1)`", hint=TRY_WEIGHTING)
        cluster, cases = self._cases(formulas)
        return cases.mean(cluster.chance(bounds) * cases.holds(rest))

    def log_probability(self, formulas: Sequence[Value]) -> Value:
        if self.free.intersection(mentioned(formulas)):
            return super().log_probability(formulas)
        logs = self._ask("logP", *map(self._with_numbers, formulas))
        if self.was_cut and any(
            -math.inf < x < 100 - _NATS_A_WEIGHT * _MOST_WEIGHTS for x in numbers_in(logs) if isinstance(x, float)
        ):
            raise LimitReached("this probability is too small for `gaussian` to give its logarithm")
        return logs

    def best(self, names: Sequence[str]) -> Record:
        if any(self.arithmetic.domain_of(name).is_real for name in names):
            hint = "ask `map` of the discrete variables, and `posterior` of the continuous ones"
            raise Unsupported("most probable values are found for discrete variables only", hint=hint)
        found = self._ask("map", *map(Ref, names))
        return Record(found.keys, [found.at(0), found.at(1) + self.log_scale])

    def steps(self) -> list[Step]:
        steps = []
        for place, group in enumerate(self.groups[:_MOST_SHOWN]):
            cluster, switches = self._cluster([place], ())
            domains = list(map(self.arithmetic.domain_of, switches))
            seen = [f"{name} = {self.given.values[name]:.6g}" for name in group if name not in self.free]
            rows = range(min(cluster.cases, _MOST_SHOWN))
            table: dict[str, Value] = {"case": [case_text(switches, domains, row) for row in rows]} if switches else {}
            if seen:
                table["log density of the evidence"] = cluster.log_likelihoods[: len(rows)]
            for name in [name for name in cluster.places if name in self.asked][:4]:
                mean, loadings = cluster.spread(Linear({name: 1}, 0))
                table[f"mean of {name}"] = mean[: len(rows)]
                table[f"sd of {name}"] = np.linalg.norm(loadings[: len(rows)], axis=1)
            text = f"Weigh {', '.join(seen)} by its density."
            if cluster.places:
                text = f"{spell.text_of(tuple(map(Ref, list(cluster.places)[:12])))} is Gaussian"
                text += " in each case" * bool(switches) + (
                    f"; condition it on {', '.join(seen[:6])}." if seen else "."
                )
            steps.append(Step(text, table=Rows(table) if table else None))
        if self.net.network.variables:
            steps.append(
                Step("Multiply the discrete tables by those densities, normalise, and average over the cases.")
            )
        return steps

    @cached_property
    def _marginals(self) -> Value:
        return self._ask("marginals")

    def _is_truth(self, term: Value) -> bool:
        return not isinstance(term, Ref) or self.arithmetic.domain_of(term.name).is_boolean

    def _with_numbers(self, term: Value) -> Value:
        values = self.given.values
        return substituted(term, lambda x: values.get(x.name, x) if self.arithmetic.domain_of(x.name).is_real else x)

    def _cluster(self, groups: Sequence[int], more: Sequence[str]) -> tuple[Cluster, list[str]]:
        key = tuple(groups), tuple(more)
        if key not in self._clusters:
            names = sorted((name for group in groups for name in self.groups[group]), key=self.order.__getitem__)
            members, values = [self.reals[name] for name in names], self.given.values
            parents = dict.fromkeys([*(parent for v in members for parent in v.parents), *more])
            switches = [name for name in parents if name not in self.free and name not in values]
            cluster = Cluster(members, switches, values, self.arithmetic)
            cluster.columns |= {name: np.asarray(values[name]) for name in more if name in values}
            self._clusters[key] = cluster, switches
        return self._clusters[key]

    def _cases(self, terms: Sequence[Value]) -> tuple[Cluster, Population]:
        """The cluster that holds the terms' variables, and the posterior of its cases."""
        names = mentioned(terms)
        groups = sorted({self.group_of[name] for name in names if name in self.free})
        cluster, switches = self._cluster(groups, [name for name in names if name not in self.free])
        weights = self._ask("posterior", *map(Ref, switches)) if switches else [self._ask("P", True)]
        weights = weights.column("P") if isinstance(weights, Rows) else getattr(weights, "values", weights)
        return cluster, Population(cluster.columns, np.array(weights, np.float64), self.arithmetic)

    def _discrete_net(self) -> BayesNet:
        logs: dict[tuple[str, ...], Floats] = {}
        for place, group in enumerate(self.groups):
            if not self.free.issuperset(group):
                cluster, switches = self._cluster([place], ())
                logs[tuple(switches)] = logs.get(tuple(switches), 0) + cluster.log_likelihoods
        weights = [weight for names, own in logs.items() for weight in self._weights(names, own)]
        if self.given.network.weights:
            raise Unsupported("a model cannot have both undirected weights and continuous variables")
        variables = [v if is_tabulated(v) else self._tabulated(v) for v in self.relevant if not v.domain.is_real]
        return BayesNet(Network(self.given.network.name, tuple(variables), tuple(weights)), self.context)

    def _weights(self, names: tuple[str, ...], logs: Floats) -> list[Weight]:
        if logs.max() == -math.inf:
            raise self.given.impossible()
        self.log_scale += float(logs.max())
        logs = logs - logs.max()
        parts = math.ceil(-logs[np.isfinite(logs)].min() / _NATS_A_WEIGHT) or 1
        self.was_cut |= parts > _MOST_WEIGHTS
        parts = min(parts, _MOST_WEIGHTS)
        if not names:
            return []
        shares = np.exp(np.where(np.isfinite(logs), np.maximum(logs / parts, -_NATS_A_WEIGHT), logs))
        shares = shares.reshape(-1, self.arithmetic.domain_of(names[-1]).size)
        return [Weight(names, Table(shares, shares))] * parts

    def _tabulated(self, variable: Variable) -> Variable:
        assert isinstance(variable.rule, Formula)
        if hidden := self.free.intersection(variable.parents):
            message = f"the discrete `{variable.name}` depends on the unobserved continuous `{min(hidden)}`"
            raise Unsupported(message, hint=TRY_WEIGHTING)
        term, is_random = self._with_numbers(variable.rule.term), variable.rule.is_random
        return defined(variable.name, term, is_random, variable.domain, self.arithmetic.domain_of, self.context)

    def _ask(self, query: str, *args: Value) -> Value:
        domain_of, values = self.arithmetic.domain_of, self.given.values
        seen = [Op("=", (Ref(x), domain_of(x).labels[int(at)])) for x, at in values.items() if not domain_of(x).is_real]
        try:
            return self.net.queries[query].method(self.net, *args, given=[*seen, *self.formulas], using="auto").result
        except ImpossibleEvidence:
            raise self.given.impossible() from None
