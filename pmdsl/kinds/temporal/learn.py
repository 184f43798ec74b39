"""Estimate a model's numbers from sequences: by counting, by Baum-Welch, or for a linear model its noise."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple, TypeAlias

import numpy as np

from pmdsl.core.arrays import Floats
from pmdsl.core.context import Context
from pmdsl.core.errors import Error, Unsupported
from pmdsl.core.labels import At, Value, base_of
from pmdsl.core.terms import Ref, substituted
from pmdsl.engines import em
from pmdsl.kinds.temporal.expect import Counting, Expectation, HiddenChain, Noise, Rule, Tally
from pmdsl.kinds.temporal.timeline import Timeline
from pmdsl.variables.conditional import conditional, flattened
from pmdsl.variables.floats import Arithmetic
from pmdsl.variables.parameters import FormulaParameters, Parameters, parameters_of
from pmdsl.variables.timed.model import Process, lag_of, lagged
from pmdsl.variables.timed.save import as_written

Numbers: TypeAlias = list[Floats]

_READINGS = 5000
_ALIKE = 0.05


class Training(NamedTuple):
    method: str
    climb: em.Climb[Numbers, Numbers]
    steps: int
    sequences: int
    notes: Sequence[str]


class Fitting(em.Learner[Numbers, Numbers]):
    """`sets` gives each rule's place among the numbers. Rules that were written once share one."""

    def __init__(self, process: Process, timeline: Timeline, smoothing: float, context: Context) -> None:
        self.process = process
        self.timeline = timeline
        self.smoothing = smoothing
        self.context = context
        self.arithmetic = Arithmetic(process.domain, context)
        self.names = process.ancestors(timeline.tracks)
        self.way = self._way()
        self.parts: dict[Rule, Parameters] = {}
        self.sets: dict[Rule, int] = {}
        self.leaders: list[Parameters] = []
        readings = [name for name in timeline.tracks if name not in process.actions]
        shared: dict[object, int] = {}
        for key, variable in self.way.rules(process, self.names):
            part = parameters_of(variable, self.arithmetic, isinstance(self.way, Noise))
            if process.grid and variable.span is process.grid.span:
                continue
            self.parts[key] = part
            part.has_own_domain = key.name in process.counts and not process.streams[key.name].is_declared
            # A hidden number takes its scale from the readings.
            source = key.name if key.name in timeline.tracks or not isinstance(self.way, Noise) else readings[0]
            if source in timeline.tracks and timeline.tracks[source].is_number:
                values = timeline.values(source, 0, len(timeline.steps))
                values = values[~np.isnan(values)]
                part.readings = values[:: len(values) // _READINGS + 1]
            part.is_counted = isinstance(self.way, Counting)
            span = variable.span
            place = (span.source, span.start, part.written.shape, part.written.tobytes()) if span else key
            self.sets[key] = shared.setdefault(place, len(shared))
            self.leaders += [part] * (len(shared) > len(self.leaders))
            part.is_kept = self.leaders[self.sets[key]].is_kept

    def start(self, random: np.random.Generator) -> Numbers:
        """The written numbers, and random ones for a table that is `?`."""
        is_random = not isinstance(self.way, Counting)
        return [
            x.scattered(x.written, random) if x.variable.rule is None and is_random else x.written for x in self.leaders
        ]

    def keep(self, term: Value) -> None:
        """Keep a stream's numbers, those of its start (`X[1]`) or its steps (`X'`), or some rows of them."""
        target, *conditions = [term] if isinstance(term, Ref) else term.args
        name, stream = target.name, self.process.streams[base_of(target.name)]
        if isinstance(name, At) and not name.is_relative and name.step not in stream.starts:
            raise Error(f"`{name}` has no rule of its own to keep")
        steps: list[int | None] = [name.step] if isinstance(name, At) and not name.is_relative else [None]
        if stream.role == "static" or (not isinstance(name, At) and not conditions):
            steps = [None, *stream.starts]

        def parent(ref: Ref) -> Ref:
            is_static = self.process.streams[base_of(ref.name)].role == "static"
            now = getattr(name, "step", 0)
            return ref if is_static else Ref(lagged(base_of(ref.name), now - getattr(ref.name, "step", 0)))

        for part in filter(None, (self.parts.get(Rule(stream.name, step)) for step in steps)):
            if part.variable.rule is None:
                raise Error(f"the table of `{stream.name}` is `?`, so it has no numbers to keep")
            rows = [substituted(condition, parent) for condition in conditions]
            part.keep_where(rows, name, getattr(term, "span", None), self._typical(part))

    def model(self, numbers: Numbers, is_final: bool = False) -> Process:
        streams = {key.name: self.process.streams[key.name] for key in self.parts}
        for key, part in self.parts.items():
            rule, stream = part.rule(numbers[self.sets[key]], is_final), streams[key.name]
            own = {"rule": rule} if key.step is None else {"starts": {**stream.starts, key.step: rule}}
            streams[key.name] = stream._replace(domain=rule.domain, **own)
        return self.process.changed(streams.values())

    def expect(self, numbers: Numbers) -> tuple[float, Numbers]:
        sums = [part.blank() for part in self.leaders]
        tally = Tally({key: (part, sums[self.sets[key]], numbers[self.sets[key]]) for key, part in self.parts.items()})
        return self.way.expect(self.model(numbers), tally), sums

    def log_likelihood(self, numbers: Numbers) -> float:
        return self.way.expect(self.model(numbers, is_final=True), None)

    def maximise(self, numbers: Numbers, sums: Numbers) -> Numbers:
        return [part.estimated(numbers[at], sums[at], self.smoothing) for at, part in enumerate(self.leaders)]

    def scattered(self, numbers: Numbers, random: np.random.Generator) -> Numbers:
        return [part.scattered(own, random) for part, own in zip(self.leaders, numbers, strict=True)]

    def is_stuck(self, numbers: Numbers) -> bool:
        if isinstance(self.way, HiddenChain) and self.way.has_idle_value:
            return True
        process = self.model(numbers)
        hidden = [name for name in self.names if name not in self.timeline.tracks and not process.domain(name).is_real]
        for name in hidden if isinstance(self.way, HiddenChain) else ():
            if profiles := list(self._profiles(process, name)):
                own = np.hstack(profiles)
                for first, second in combinations(own[:64], 2):
                    if np.abs(first - second).sum() <= _ALIKE * first.sum():
                        return True
        return False

    def remarks(self, climb: em.Climb[Numbers, Numbers]) -> Iterator[str]:
        for key, part in self.parts.items():
            if part is self.leaders[place := self.sets[key]]:
                title = as_written(self.process, part.variable, key.step).name
                yield from part.remarks(climb.numbers[place], climb.sums[place], title)
                if isinstance(part, FormulaParameters) and part.has_fixed_numbers and not isinstance(self.way, Noise):
                    yield f"numbers inside a formula of `{title}` are kept as written"
        early = [x for x in self.process.persistent if x in self.timeline.tracks and self.process.births[x] < 1]
        if early:
            yield f"the data begins at step 1, so `{At(early[0], 0)}` is hidden; for plain counts, start at step 1"
        if isinstance(self.way, Noise):
            yield "only the noise is estimated: the start and the means are kept as written"
        for name, stream in self.process.streams.items():
            if name not in self.names and any(getattr(rule.rule, "is_random", True) for rule in stream.rules):
                yield f"no data bears on `{name}`"

    def _way(self) -> Expectation:
        process, timeline = self.process, self.timeline
        steps, hidden = np.asarray(timeline.steps), []
        for name in (name for name in self.names if name not in process.actions):
            track = timeline.tracks.get(name)
            if (
                not track
                or (track.is_gap(timeline.values(name, 0, len(steps))) & (steps >= process.births[name])).any()
            ):
                hidden.append(name)
        rules = [rule for name in self.names for rule in process.streams[name].rules]
        if not hidden and all(len(flattened(process.as_observed(rule))) == 1 for rule in rules):
            return Counting(timeline, self.names, self.context)
        used = {base_of(parent) for rule in rules for parent in rule.parents}
        if any(process.domain(name).is_real and name in used for name in hidden):
            if not all(process.domain(name).is_real or name in process.actions for name in self.names):
                raise Unsupported("`fit` cannot take a hidden continuous variable beside discrete ones")
            return Noise(timeline, self.names, self.context)
        return HiddenChain(timeline, self.names, self.context)

    def _typical(self, part: Parameters) -> dict[str, float]:
        """A value for each continuous parent that has data."""
        timeline = self.timeline
        names = [x for x in part.variable.parents if self.process.domain(x).is_real and base_of(x) in timeline.tracks]
        return {x: np.nanmax(timeline.values(base_of(x), 0, len(timeline.steps)), initial=1) for x in names}

    def _profiles(self, process: Process, hidden: str) -> Iterator[Floats]:
        """For each reading that depends on the hidden stream: its chances, with a row for each hidden value."""
        for key, part in self.parts.items():
            rule = process.streams[key.name].rule
            if key.step is not None or key.name not in self.timeline.tracks or rule is None:
                continue
            *steps, last = flattened(process.as_observed(rule))
            parent = min((x for x in rule.parents if base_of(x) == hidden), key=lag_of, default=None)
            if parent and not steps and (len(part.readings) or not last.domain.is_real):
                columns = {name: column[:, None] for name, column in part.cases(self._typical(part)).items()}
                values = (
                    part.readings[:: len(part.readings) // 200 + 1]
                    if last.domain.is_real
                    else np.arange(last.domain.size)
                )
                logs = conditional(last, Arithmetic(process.domain, self.context)).log_chance(values[None], columns)
                logs = np.broadcast_to(logs, (len(columns[parent]), len(values)))[
                    columns[parent][:, 0].argsort(kind="stable")
                ]
                yield np.exp(logs - logs.max()).reshape(process.domain(hidden).size, -1)


def fit(
    process: Process, timeline: Timeline, kept: Sequence[Value], options: Mapping[str, float], context: Context
) -> tuple[Process, Training]:
    fitting = Fitting(process, timeline, options["smoothing"], context)
    for term in kept:
        fitting.keep(term)
    if not any(part.written.size and not part.is_kept.all() for part in fitting.leaders):
        hint = "numbers are estimated in tables, and as plain arguments of a distribution"
        raise Error("this data leaves no number to estimate", hint=hint)
    random, steps = np.random.default_rng(int(options["seed"])), len(timeline.steps)
    is_counted = isinstance(fitting.way, Counting)
    iterations, restarts = (100, 0) if is_counted else (int(options["iterations"]), int(options["restarts"]))
    climb = em.best_climb(
        fitting, fitting.start(random), iterations, options["tolerance"] * steps, restarts, random, context
    )
    fitted = fitting.model(climb.numbers, is_final=True)
    fitted.unstarted = [name for name in process.unstarted if name not in fitting.names]
    sequences = 1 if timeline.firsts is None else len(timeline.firsts)
    steps -= (1 - process.first) * sequences
    return fitted, Training(fitting.way.method, climb, steps, sequences, list(fitting.remarks(climb)))
