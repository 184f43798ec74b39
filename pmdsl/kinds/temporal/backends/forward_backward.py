"""The forward-backward algorithm and Viterbi's, on the model as one hidden chain."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from pmdsl.core.arrays import Array, Floats
from pmdsl.core.errors import ImpossibleEvidence, Unsupported
from pmdsl.core.labels import At, Number, Value, base_of
from pmdsl.core.shapes import MOMENTS, Distribution, Record, Step
from pmdsl.core.terms import Op, Ref, is_op, mentioned
from pmdsl.engines.chains.trellis import Stuck
from pmdsl.kinds.temporal.backends import solver
from pmdsl.kinds.temporal.backends.solver import Best, ByStep
from pmdsl.kinds.temporal.chain import Chain
from pmdsl.kinds.temporal.given import Given, stepless
from pmdsl.kinds.temporal.run import Run
from pmdsl.kinds.temporal.timeline import Timeline
from pmdsl.variables.conditional import flattened
from pmdsl.variables.floats import Arithmetic
from pmdsl.variables.model import Lookup
from pmdsl.variables.population import Population
from pmdsl.variables.timed.model import lag_of

_TRY_UNROLLED = "try `using unrolled`"
_MOST_CASES = 256
_MOST_CHAINS = 8
# A posterior below this may have lost digits, so it is found again as a ratio of likelihoods.
_TINY = 1e-12


class Solver(solver.Solver):
    name = "forward_backward"
    run: Run
    scores: Floats  # of Viterbi's trellis
    states: Array  # of its path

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
            chain, first = run.chain, self.process.first
            depth = self._summed_depth(run, names)
            log, self.states, self.scores = run.trellis.best_path(depth + 1 - first if depth else 0)
        positions = {}
        for name in names:
            is_whole = len(chain.space.parts) == 1 and chain.space.codes is None
            own = self.states[1 - first :]
            positions[name] = own if is_whole else chain.space.columns[name][own]
            for lag in range(1, depth):
                part = next(x for x in chain.space.parts if (base_of(x), lag_of(x)) == (name, lag))
                positions[name][depth - 1 - lag] = chain.space.columns[part][own[depth - 1]]
        return Best(positions, log)

    def steps(self) -> list[Step]:
        from pmdsl.kinds.temporal import explain

        if hasattr(self, "scores"):
            return explain.best_path(self.run, self.scores, self.states)
        return explain.passes(self.run, self.is_smoothed)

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
        size, margin = chain.space.size, chain.general - self.process.first + max(map(lag_of, ["", *chain.space.parts]))
        # Squaring costs about this many steps of a pass.
        longest = 200 + size**3 // chain.moves.work
        timeline = Timeline.of(given, wanted, margin if may_jump else None, longest)
        run = Run(chain, timeline)
        if given is self.given:
            self.run = run
        try:
            yield run
        except Stuck as stuck:
            raise timeline.impossible(stuck.position) from None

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
        if not all(map(self.given.is_truth, others)) or any(self.process.domain(name).is_real for name in names):
            raise Unsupported("`forward_backward` cannot take this formula or evidence", hint=_TRY_UNROLLED)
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

    def _summed_depth(self, run: Run, names: Sequence[str]) -> int:
        """How many steps a state holds, if there are steps before the path's first to be summed out. Otherwise 0.

        It refuses a state that holds anything else unknown, as the best states would then not give the best path.
        """
        process, timeline, parts = self.process, run.timeline, run.chain.space.parts

        def is_known(part: str) -> bool:
            if (track := timeline.tracks.get(base_of(part))) is None:
                return False
            first = max(process.births[base_of(part)], 1 if base_of(part) not in process.actions else process.first)
            steps = np.arange(process.first, process.first + run.length)
            return not (track.is_gap(timeline.values(part, 0, run.length)) & (steps - lag_of(part) >= first)).any()

        def is_decided(name: str, lag: int) -> bool:
            if name in names or is_known(At(name, -lag, True) if lag else name):
                return True
            rules = process.streams[name].rules
            is_function = name not in process.persistent and all(
                isinstance(y.rule, Lookup) for x in rules for y in flattened(x)
            )
            return (
                is_function
                and bool(rules)
                and all(not lag_of(x) and is_decided(x, lag) for x in process.streams[name].parents)
            )

        if hidden := list(dict.fromkeys(base_of(x) for x in parts if not is_decided(base_of(x), lag_of(x)))):
            hint = f"ask for them together: `viterbi({', '.join([*names, *hidden])} | …)`"
            raise Unsupported(
                f"the path leaves out `{hidden[0]}`, which also carries over from step to step", hint=hint
            )
        if process.first >= 1:
            return 0
        depths = {name: 1 + max(lag_of(x) for x in parts if base_of(x) == name) for name in map(base_of, parts)}
        own = {depth for name, depth in depths.items() if name not in process.actions}
        if len(own) > 1 or max(own) >= run.length + process.first:
            raise Unsupported("`forward_backward` cannot sum out the steps before this path", hint=_TRY_UNROLLED)
        return max(own)


def _distinct(columns: dict[str, Array], weights: Floats) -> Iterator[tuple[list[int], float]]:
    rows, places = np.unique(np.column_stack(list(columns.values())), axis=0, return_inverse=True)
    totals = np.bincount(places.ravel(), weights)
    return zip(rows[totals > 0].tolist(), totals[totals > 0].tolist(), strict=True)
