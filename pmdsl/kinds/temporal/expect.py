"""The expectation step of `fit`: what each rule is expected to have done in the data."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pmdsl.core.arrays import Array, Floats
from pmdsl.core.context import Context
from pmdsl.core.labels import base_of
from pmdsl.engines.chains.moves import Chunk
from pmdsl.engines.chains.trellis import Counts, Stuck
from pmdsl.kinds.temporal.chain import Chain
from pmdsl.kinds.temporal.emission import Emission, Values
from pmdsl.kinds.temporal.linear import LinearModel
from pmdsl.kinds.temporal.run import Run
from pmdsl.kinds.temporal.timeline import Timeline
from pmdsl.variables.conditional import conditional, flattened
from pmdsl.variables.floats import Arithmetic, Columns
from pmdsl.variables.model import Variable
from pmdsl.variables.parameters import FormulaParameters, Parameters
from pmdsl.variables.timed.model import Process, lag_of, lagged


class Rule(NamedTuple):
    """A stream's start at a step, or with None its general rule."""

    name: str
    step: int | None

    @classmethod
    def of(cls, process: Process, rule: Variable) -> Rule:
        return cls(rule.name, next((at for at, x in process.streams[rule.name].starts.items() if x is rule), None))


class Tally(NamedTuple):
    """For each rule: its parameters, their sums so far, and their present numbers."""

    parts: Mapping[Rule, tuple[Parameters, Floats, Floats]]

    def add(self, rule: Rule, columns: Columns, values: Array, weights: Any) -> None:
        if rule in self.parts:
            part, sums, numbers = self.parts[rule]
            part.add(sums, numbers, columns, values, weights)


class Expectation(ABC):
    method: str

    def __init__(self, timeline: Timeline, names: Sequence[str], context: Context) -> None:
        self.timeline = timeline
        self.names = names
        self.context = context

    @abstractmethod
    def expect(self, process: Process, tally: Tally | None) -> float:
        """The log likelihood. The expected cases go to the tally, if there is one."""

    def rules(self, process: Process, names: Sequence[str]) -> Iterator[tuple[Rule, Variable]]:
        """Those whose numbers this can estimate."""
        return ((Rule.of(process, rule), rule) for name in names for rule in process.streams[name].rules)

    def _places(self, process: Process, key: Rule) -> Array:
        """The positions at which a rule applies."""
        steps = np.asarray(self.timeline.steps)
        if key.step is not None:
            return np.asarray(steps == key.step)
        return np.asarray((steps >= process.births[key.name]) & ~np.isin(steps, list(process.streams[key.name].starts)))


class Counting(Expectation):
    """Everything is observed."""

    method = "counting"
    is_estimated = False

    def expect(self, process: Process, tally: Tally | None) -> float:
        arithmetic, log, length = Arithmetic(process.domain, self.context), 0.0, len(self.timeline.steps)
        for key, rule in self.rules(process, self.names):
            if (places := self._places(process, key)).any():
                columns = {name: self.timeline.values(name, 0, length)[places] for name in (key.name, *rule.parents)}
                own = conditional(flattened(process.as_observed(rule))[-1], arithmetic)
                logs = np.broadcast_to(own.log_chance(columns[key.name], columns), len(columns[key.name]))
                # Before the first estimate, a written 0 may rule out what the data shows.
                if logs.min() == -np.inf and (self.is_estimated or tally is None):
                    raise self.timeline.impossible(int(np.flatnonzero(places)[logs.argmin()]))
                log += float(logs.sum())
                if tally:
                    tally.add(key, columns, columns[key.name], np.ones(len(logs)))
        self.is_estimated = True
        return log


class HiddenChain(Expectation):
    method = "Baum-Welch"
    has_idle_value = False  # whether, in the last pass, some hidden value had no data

    def expect(self, process: Process, tally: Tally | None) -> float:
        chain = Chain(process, self.context, self.timeline.tracks)
        if tally:
            chain.kept = {name for move in chain.programs for rule in move.rules for name in (rule.name, *rule.parents)}
        run = Run(chain, self.timeline)
        counts = Counts(np.zeros(chain.space.size), np.zeros(len(chain.moves.chances)))
        by_symbol: dict[Emission, Floats] = {}

        def take(chunk: Chunk, posteriors: Floats) -> None:
            for emission, places, values, count in chunk.notes:
                if emission.symbols is None:
                    _add_readings(emission, values, np.ascontiguousarray(posteriors[places].T), tally)
                else:
                    if emission not in by_symbol:
                        by_symbol[emission] = np.zeros(emission.table.logs.shape[::-1])
                    run.trellis.add_by_code(emission.codes(values, count), posteriors[places], by_symbol[emission])

        try:
            if tally is None:
                return run.trellis.forward().log
            log = run.trellis.smoothed(0, counts, take)[0]
        except Stuck as stuck:
            raise self.timeline.impossible(stuck.position) from None
        for emission, totals in by_symbol.items():
            _add_readings(emission, emission.symbols or {}, totals.T, tally)
        _add_moves(chain, counts, tally)
        visits = counts.starts + np.bincount(
            np.concatenate([x.targets for x in chain.moves.matrices]), counts.transitions, chain.space.size
        )
        hidden = [part for part in chain.space.parts if base_of(part) not in self.timeline.tracks]
        self.has_idle_value = not process.grid and any(
            np.bincount(chain.space.columns[x], visits).min() < 0.01 for x in hidden
        )
        return log


def _add_readings(emission: Emission, values: Values, posteriors: Floats, tally: Tally | None) -> None:
    assert tally is not None
    for group in (group for group in emission.groups if group.rules):
        weights = emission.weights(group, values, posteriors)
        for rule in group.rules:
            key = Rule.of(emission.process, rule)
            if rule.name in emission.open:
                tally.add(key, group.columns, group.columns[rule.name], weights)
                continue
            steps = emission.seen_steps(rule.name, values)
            if (own := values[rule.name][None, steps]).size:
                tally.add(key, emission.with_reals(rule, group, values, steps), own, weights[:, steps])


def _add_moves(chain: Chain, counts: Counts, tally: Tally) -> None:
    moves, process = chain.moves, chain.process
    for number, (paths, ends) in enumerate(chain.paths):
        if number:
            places = moves.ends[number - 1] + moves.matrices[number - 1].places(paths.sources, ends)
            weights = counts.transitions[places] * (paths.chances / moves.chances[places])
        else:
            weights = counts.starts[ends] * (paths.chances / moves.prior[ends])
        for name, delay in chain.delays.items():
            if name not in process.actions and (rule := chain.rule(name, process.first + number)):
                columns = {x: paths.columns[lagged(base_of(x), lag_of(x) + delay)] for x in (name, *rule.parents)}
                tally.add(Rule.of(process, rule), columns, columns[name], weights)


class Noise(Expectation):
    """A linear model with Gaussian noise, whose sds are estimated from the smoothed residuals."""

    method = "EM for the noise"

    def rules(self, process: Process, names: Sequence[str]) -> Iterator[tuple[Rule, Variable]]:
        return ((key, rule) for key, rule in super().rules(process, names) if key.step is None)

    def expect(self, process: Process, tally: Tally | None) -> float:
        timeline = self.timeline
        model = LinearModel(process, self.context, timeline.tracks, (), holds_all=True)
        log, means, covs = model.filter(timeline, tally is not None, tally is not None)
        known = model.known(timeline)
        for key, (part, sums, _) in tally.parts.items() if tally else ():
            assert isinstance(part, FormulaParameters)
            places, rule = self._places(process, key), process.streams[key.name].rule
            values = np.zeros(len(places)) if key.name in model.inner else timeline.values(key.name, 0, len(places))
            places &= ~np.isnan(values)
            columns = {name: column[places] for name, column in known.items()}
            slopes, offsets = model.row(model.forms[id(rule)], columns, int(places.sum()))
            if key.name in model.inner:
                slopes[:, model.parts.index(key.name)] -= 1
            residuals = np.einsum("ti,ti->t", slopes, means[places]) + offsets - values[places]
            spreads = np.einsum("ti,tij,tj->t", slopes, covs[places], slopes)
            part.add_squares(sums, columns, np.square(residuals) + np.maximum(spreads, 0), 1.0)
        return log
