"""Write the steps out as a Bayes net, and ask that."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pmdsl.core.answer import Answer
from pmdsl.core.errors import Unsupported, count
from pmdsl.core.labels import At, Number, Value
from pmdsl.core.shapes import Step, Table
from pmdsl.core.terms import Op, Ref, mentioned, substituted
from pmdsl.kinds.bayes.queries import BayesNet, net_of
from pmdsl.kinds.temporal.backends import solver
from pmdsl.kinds.temporal.backends.solver import Best, ByStep
from pmdsl.kinds.temporal.unroll import unroll, unrolled_name

# Beyond this many, the continuous variables cannot be taken together.
_MOST_CONTINUOUS = 2000


class Solver(solver.Solver):
    name = "unrolled"
    net: BayesNet
    answer: Answer

    def log_evidence(self) -> float:
        return float(self._ask("logP", []))

    def probability(self, formulas: Sequence[Value]) -> Value:
        return self._ask("P", formulas)

    def log_probability(self, formulas: Sequence[Value]) -> Value:
        return self._ask("logP", formulas)

    def expectation(self, term: Value) -> Number:
        return float(self._ask("E", [term]))

    def by_step(self, names: Sequence[str], steps: range, is_filtering: bool) -> ByStep:
        self.unroll([At(name, steps[-1]) for name in names])
        rows = []
        for step in steps:
            if is_filtering or step == steps[0]:
                marginals = self._answer("marginals", [], step if is_filtering else None)
            own = [
                marginals.at(marginals.keys.positions[unrolled_name(self.process, At(name, step))]) for name in names
            ]
            rows.append([row.values for row in own])
        return {name: np.array([row[place] for row in rows], np.float64) for place, name in enumerate(names)}

    def best(self, names: Sequence[str], last: int) -> Best:
        timed = {name: [At(name, step) for step in range(1, last + 1)] for name in names}
        found = self._ask("map", [Ref(x) for own in timed.values() for x in own])
        labels = dict(found.at(0).items())
        positions = {
            name: np.array([self.process.domain(name).find(labels[unrolled_name(self.process, x)]) for x in own])
            for name, own in timed.items()
        }
        return Best(positions, found.at(1))

    def steps(self) -> list[Step]:
        size = count(len(self.net.network.variables), "variable")
        return [Step(f"Write the steps out as a Bayes net of {size}."), *self.answer.steps]

    def unroll(self, asked: Sequence[str]) -> None:
        process, reached = self.process, self.given.reached | self.given.last_steps(asked)
        names = process.ancestors([*reached, *self.given.tracks])
        last = max([process.first, *reached.values(), *self.given.reached.values()])
        hidden = [name for name in names if process.domain(name).is_real and name not in self.given.tracks]
        if len(hidden) * (last - process.first) > _MOST_CONTINUOUS:
            raise Unsupported("there are too many continuous variables to unroll", hint="try `using particles`")
        self.last, self.net = last, net_of(unroll(process, names, last, self.context), self.context)

    def _ask(self, query: str, terms: Sequence[Value]) -> Value:
        self.unroll(mentioned(terms))
        found = self._answer(query, list(map(self._renamed, terms)), None)
        if isinstance(found, Table):
            names = {unrolled_name(self.process, name): name for name in mentioned([*terms, *self.given.others])}
            return Table({names.get(name, name): column for name, column in found.columns.items()})
        return found

    def _answer(self, query: str, terms: Sequence[Value], until: int | None) -> Value:
        net, evidence = self.net, self.evidence(self.last if until is None else until)
        is_plain = type(net) is BayesNet or not any(net.vocabulary.domain(x).is_real for x in net.vocabulary.domains)
        self.answer = net.queries[query].method(net, *terms, given=evidence, using="auto" if is_plain else "gaussian")
        return self.answer.result

    def evidence(self, until: int) -> list[Value]:
        given, process = self.given, self.process
        terms = [term for term in given.others if max(given.steps_of(term)) <= until]
        for step, tests in given.tests.items():
            terms += [substituted(x, lambda ref, at=step: Ref(At(ref.name, at))) for x in tests if step <= until]  # type: ignore[misc]
        for name, track in given.tracks.items():
            is_action = name in process.actions
            steps = range(process.first, (self.last if is_action else until) + 1)
            values = track.take(steps)
            for place in np.flatnonzero(~track.is_gap(values)).tolist():
                terms.append(
                    Op("do" if is_action else "=", (Ref(At(name, steps[place])), track.label_at(values[place])))
                )
        return list(map(self._renamed, terms))

    def _renamed(self, term: Value) -> Value:
        return substituted(term, lambda ref: Ref(unrolled_name(self.process, ref.name)))
