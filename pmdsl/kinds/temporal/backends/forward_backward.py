"""The forward-backward algorithm and Viterbi's, on the model as one hidden chain."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from pmdsl.core.arrays import Array, Floats
from pmdsl.core.errors import ImpossibleEvidence, LimitReached, Unsupported
from pmdsl.core.labels import At, Number, Value, base_of
from pmdsl.core.shapes import MOMENTS, Distribution, Record, Step
from pmdsl.core.terms import Op, Ref, is_op, mentioned
from pmdsl.engines.chains.trellis import Stuck
from pmdsl.kinds.temporal.backends import solver
from pmdsl.kinds.temporal.backends.solver import Best, ByStep
from pmdsl.kinds.temporal.chain import Chain
from pmdsl.kinds.temporal.given import Given, cut_remark, stepless
from pmdsl.kinds.temporal.paths import BestPath
from pmdsl.kinds.temporal.run import Run
from pmdsl.kinds.temporal.timeline import Timeline
from pmdsl.variables.floats import Arithmetic
from pmdsl.variables.population import Population
from pmdsl.variables.timed.model import lag_of

_TRY_UNROLLED = "try `using unrolled`"
_MOST_CASES = 256
_MOST_CHAINS = 8
# A posterior below this may have lost digits, so it is found again as a ratio of likelihoods.
_TINY = 1e-12
_AT_CUT = 1e-7


class Solver(solver.Solver):
    name = "forward_backward"
    run: Run
    path: BestPath | None = None

    def log_evidence(self) -> float:
        return self._log_likelihood(self.given)

    def probability(self, formulas: Sequence[Value]) -> Value:
        names = mentioned(formulas)
        if len(formulas) == 1 and isinstance(formulas[0], Ref) and self.process.domain(names[0]).is_real:
            return Record(MOMENTS, self._moments(names[0]))
        if self._is_local(formulas) and len(self._by_step(names)) > 1:
            return math.exp(self._log_ratio(formulas))
        found = self._population(names).probability(formulas)
        if isinstance(found, float) and found < _TINY and self._is_local(formulas):
            return math.exp(self._log_ratio(formulas))
        return found

    def log_probability(self, formulas: Sequence[Value]) -> Value:
        if self._is_local(formulas):
            return self._log_ratio(formulas)
        found = self.probability(formulas)
        if isinstance(found, float) and found > _TINY:
            return math.log(found)
        if not isinstance(found, Distribution) or len(formulas) > 1 or self.given.others or len(found) > _MOST_CASES:
            raise Unsupported("`forward_backward` cannot give this `logP`", hint=_TRY_UNROLLED)
        logs = [math.log(p) if p > _TINY else self._log_ratio([Op("=", (formulas[0], x))]) for x, p in found.items()]
        return Record(found.keys, logs)

    def expectation(self, term: Value) -> Number:
        parts = term.args if is_op(term, "+") else [term]
        steps = [self.given.steps_of(part) for part in parts]
        if len(parts) > 3 and not self.given.others and all(len(own) == 1 for own in steps):
            return self._sum(parts, [own[0] for own in steps])
        return math.fsum(
            self._moments(part.name)[0]
            if isinstance(part, Ref) and self.process.domain(part.name).is_real
            else self._population(mentioned([part])).expectation(part)
            for part in parts
        )

    def by_step(self, names: Sequence[str], steps: range, is_filtering: bool) -> ByStep:
        self._refuse_others()
        with self._running(self.given, names, [steps[0], steps[-1]], len(steps) < 3) as run:
            first = run.timeline.position(steps[0])
            is_ahead = steps[0] >= self.given.last
            rows = run.trellis.filtered(first) if is_filtering or is_ahead else run.trellis.smoothed(first)[1]
        return {name: run.by_step(name, first, rows[: len(steps)]) for name in names}

    def best(self, names: Sequence[str], last: int) -> Best:
        self._refuse_others()
        with self._running(self.given, (), [last], False, names) as run:
            self.path = BestPath(run, names)
        return Best({name: self.path.positions(name) for name in names}, self.path.log)

    def steps(self) -> list[Step]:
        from pmdsl.kinds.temporal import explain

        return explain.best_path(self.path) if self.path else explain.passes(self.run, self.is_smoothed)

    def chain(
        self, given: Given, shown: Collection[str], pinned: Collection[str] = (), is_long_run: bool = False
    ) -> Chain:
        shown = {*shown, *(name for tests in given.tests.values() for name in mentioned(tests))}
        key = frozenset(given.tracks), frozenset(shown), frozenset(pinned), tuple(given.constants.items()), is_long_run
        if key not in self.compiled:
            if len(self.compiled) >= _MOST_CHAINS:
                del self.compiled[next(iter(self.compiled))]
            self.compiled[key] = Chain(
                self.process, self.context, given.tracks, shown, pinned, given.constants, is_long_run
            )
        chain: Chain = self.compiled[key]
        return chain

    @contextmanager
    def _running(
        self,
        given: Given,
        shown: Iterable[str],
        wanted: Sequence[int],
        may_jump: bool = True,
        pinned: Sequence[str] = (),
    ) -> Iterator[Run]:
        chain = self.chain(given, list(map(base_of, shown)), pinned)
        if chain.cut and given.reached and not pinned:
            chain = self.chain(given, [*map(base_of, shown), *chain.cut])
        size, margin = chain.space.size, chain.general - self.process.first + max(map(lag_of, ["", *chain.space.parts]))
        # Squaring costs about this many steps of a pass.
        longest = 200 + size**3 // chain.moves.work
        timeline = Timeline.of(given, wanted, margin if may_jump else None, longest)
        run = Run(chain, timeline)
        if given is self.given:
            self.run = run
        try:
            if chain.cut and given.reached:
                self._check_tails(run)
            yield run
        except Stuck as stuck:
            raise timeline.impossible(stuck.position) from None

    def _check_tails(self, run: Run) -> None:
        """Refuse evidence that pushes a count to where its endless tail was cut."""
        posteriors = run.trellis.smoothed()[1]
        for name in (name for name in run.chain.cut if name in run.chain.outer or name in run.chain.space.parts):
            first = run.timeline.position(self.process.births[name])
            if (
                run.by_step(name, first, posteriors[first:])[:, self.process.domain(name).column.argmax()].max()
                > _AT_CUT
            ):
                raise LimitReached(
                    f"under this evidence the far tail of `{name}` matters", hint=cut_remark(self.process, name)
                )

    def _refuse_others(self) -> None:
        if self.given.others:
            raise Unsupported("here `forward_backward` takes evidence about single steps only", hint=_TRY_UNROLLED)

    def _is_local(self, formulas: Sequence[Value]) -> bool:
        given = self.given
        return not given.others and all(given.is_truth(x) and len(given.steps_of(x)) == 1 for x in formulas)

    def _log_likelihood(self, given: Given) -> float:
        if given.others:
            cases = self._population([], keeps_all=True)
            if not (holds := cases.holds(given.others)).any():
                raise ImpossibleEvidence("the evidence is impossible: its formulas over several steps cannot hold")
            share = math.log(cases.mean(holds))
        with self._running(given, (), ()) as run:
            return run.trellis.forward().log + (share if given.others else 0)

    def _log_ratio(self, formulas: Sequence[Value]) -> float:
        alone = self.log_evidence()
        try:
            return min(self._log_likelihood(self.given.more(formulas)) - alone, 0.0)
        except ImpossibleEvidence:
            return -math.inf

    def _moments(self, name: str) -> list[float]:
        (step,) = self.given.steps_of(Ref(name))
        moments: list[float] = self.by_step([base_of(name)], range(step, step + 1), False)[base_of(name)][0].tolist()
        return moments

    def _by_step(self, names: Sequence[str]) -> dict[int, list[str]]:
        """The names by their steps. The static ones go with the last."""
        steps = sorted({name.step for name in names if isinstance(name, At)}) or [self.process.first]
        return {step: [x for x in names if getattr(x, "step", steps[-1]) == step] for step in steps}

    def _population(self, names: Sequence[str], keeps_all: bool = False) -> Population:
        """The joint posterior of some variables: each combination at the earlier steps is evidence for the next."""
        others = self.given.others
        names = list(dict.fromkeys([*names, *mentioned(others)]))
        if reals := [name for name in names if self.process.domain(name).is_real]:
            raise Unsupported(f"`{reals[0]}` is continuous, so its values cannot be listed", hint="leave out `using`")
        if not all(map(self.given.is_truth, others)):
            raise Unsupported("`forward_backward` takes neither `do` nor evidence with no value", hint=_TRY_UNROLLED)
        *earlier, (last, final) = self._by_step(names).items()
        if math.prod(self.process.domain(name).size for _, own in earlier for name in own) > _MOST_CASES:
            raise Unsupported("this formula ties too many steps together for `forward_backward`", hint=_TRY_UNROLLED)
        plain = Given(self.process, [x for x in self.given.terms if x not in others]) if others else self.given
        cases: list[tuple[dict[str, int], float]] = [({}, 1.0)]
        for step, own in earlier:
            cases = [
                (known | dict(zip(own, row, strict=True)), share * weight)
                for known, share in cases
                for row, weight in _distinct(*self._at(plain, known, own, step))
            ]
        parts = [self._at(plain, known, final, last) for known, _ in cases]
        sizes = [len(weights) for _, weights in parts]
        columns = {name: np.concatenate([own[name] for own, _ in parts]) for name in final}
        columns |= {name: np.repeat([known[name] for known, _ in cases], sizes) for name in cases[0][0]}
        weights = np.concatenate([own * share for (_, own), (_, share) in zip(parts, cases, strict=True)])
        population = Population(columns, weights, Arithmetic(self.process.domain, self.context))
        if others and not keeps_all:
            weights = weights * population.holds(others)
            if not weights.sum() > _TINY:
                raise Unsupported("this evidence is too rare for `forward_backward`", hint=_TRY_UNROLLED)
            return Population(columns, weights, population.arithmetic)
        return population

    def _at(
        self, given: Given, known: dict[str, int], names: Sequence[str], step: int
    ) -> tuple[dict[str, Array], Floats]:
        settings = [Op("=", (Ref(name), self.process.domain(name).labels[place])) for name, place in known.items()]
        with self._running(given.more(settings) if known else given, names, [step]) as run:
            self.run = getattr(self, "run", run)
            position = run.timeline.position(step)
            is_last = position == run.length - 1
            posterior = run.trellis.forward().last if is_last else run.trellis.smoothed(position)[1][0]
        if not names:
            return {}, np.ones(1)
        columns, weights = run.cases(list(map(base_of, names)), position, posterior)
        return {name: np.broadcast_to(columns[base_of(name)], weights.shape) for name in names}, weights

    def _sum(self, parts: Sequence[Value], steps: Sequence[int]) -> float:
        """The mean of a sum whose parts are each about one step, from one smoothing pass."""
        if any(self.process.domain(name).is_real for name in mentioned(parts)):
            return math.fsum(self.expectation(part) for part in parts)
        arithmetic, total = Arithmetic(self.process.domain, self.context), 0.0
        with self._running(self.given, mentioned(parts), steps) as run:
            first = run.timeline.position(min(steps))
            rows = run.trellis.smoothed(first)[1]
        for part, step in zip(map(stepless, parts), steps, strict=True):
            position = run.timeline.position(step)
            names = mentioned([part])
            columns, weights = run.cases(names, position, rows[position - first]) if names else ({}, np.ones(1))
            total += Population(columns, weights, arithmetic).expectation(part)
        return total


def _distinct(columns: dict[str, Array], weights: Floats) -> Iterator[tuple[list[int], float]]:
    rows, places = np.unique(np.column_stack(list(columns.values())), axis=0, return_inverse=True)
    totals = np.bincount(places.ravel(), weights)
    return zip(rows[totals > 0].tolist(), totals[totals > 0].tolist(), strict=True)
