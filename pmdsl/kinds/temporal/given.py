"""One query's evidence, sorted by what a backend must do with it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from pmdsl.core.errors import Error, ImpossibleEvidence, listing
from pmdsl.core.labels import At, Value, base_of, is_number, label_text
from pmdsl.core.series import Series
from pmdsl.core.terms import Op, Ref, is_op, mentioned, substituted
from pmdsl.evaluation.functions import assignment
from pmdsl.kinds.bayes.problem import conjuncts
from pmdsl.syntax import spell
from pmdsl.variables.defining import is_cut
from pmdsl.variables.timed.model import Process, lag_of
from pmdsl.variables.timed.track import Track


def is_listed(term: Value) -> bool:
    """Whether the term is `X = [list]`."""
    return is_op(term, "=") and isinstance(term.args[1], Series)


def stepless(term: Value) -> Value:
    return substituted(term, lambda ref: Ref(base_of(ref.name)))


def new_track(process: Process, name: str) -> Track:
    domain = process.domain(name)
    return Track(name, domain, domain.is_real or name in process.counts)


class Given:
    """`tracks` has the values of streams, and `tests` the formulas about one step, without their step.

    `others` has the formulas over several steps, those that range, and `do`. With `may_start`, a formula with
    no step goes to `start`, and says where a chain begins.
    """

    def __init__(self, process: Process, terms: Sequence[Value], may_start: bool = False) -> None:
        self.process = process
        self.terms = conjuncts(terms)
        self.tracks: dict[str, Track] = {}
        self.tests: dict[int, list[Value]] = {}
        self.others: list[Value] = []
        self.start: list[Value] = []
        for term in sorted(self.terms, key=lambda term: not is_listed(term)):
            try:
                self._take(term, may_start)
            except Error as error:
                raise error.at(getattr(term, "span", None)) from None

    def more(self, terms: Sequence[Value]) -> Given:
        return Given(self.process, [*self.terms, *terms])

    @property
    def reached(self) -> dict[str, int]:
        """The last step at which the evidence is about each stream, apart from actions."""
        steps = {name: track.last for name, track in self.tracks.items() if name not in self.process.actions}
        names = [At(name, step) for name, step in steps.items() if step is not None]
        names += [At(name, step) for step, tests in self.tests.items() for name in mentioned(tests)]
        return self.last_steps([*names, *mentioned(self.others)])

    @property
    def last(self) -> int:
        """The last step of the evidence, or 0 if it has none."""
        steps = [step for name, step in self.reached.items() if self.process.streams[name].role != "static"]
        return max(steps, default=0)

    @property
    def constants(self) -> dict[str, float]:
        return {name: track.constant for name, track in self.tracks.items() if track.constant is not None}

    def last_steps(self, names: Iterable[str]) -> dict[str, int]:
        ranked = sorted(names, key=lambda name: getattr(name, "step", self.process.first))
        return {base_of(name): getattr(name, "step", self.process.first) for name in ranked}

    def steps_of(self, term: Value) -> list[int]:
        """The steps that a term is about, once each has been checked."""
        steps = set()
        for name in getattr(term, "variables", ()):
            base = base_of(name)
            if isinstance(name, At) and not name.is_relative:
                if name.step < (birth := self.process.births[base]):
                    raise Error(f"there is no `{name}`: `{base}` begins at step {birth}", getattr(term, "span", None))
                steps.add(name.step)
            elif self.process.streams[base].role != "static":
                hint = f"write `{base}[3]` for one step; for every step, give a list, or ask `filter` or `smooth`"
                raise Error(f"`{base}` changes over time, so it needs a step", getattr(term, "span", None), hint)
        return sorted(steps) or [self.process.first]

    def is_truth(self, term: Value) -> bool:
        if isinstance(term, Ref):
            return self.process.domain(term.name).is_boolean
        return isinstance(term, bool) or is_op(
            term, "=", "!=", "<", "<=", ">", ">=", "in", "not", "and", "or", "xor", "<=>"
        )

    def require_inputs(self, asked: Mapping[str, int]) -> None:
        """Refuse to go on without an action, or an unwritten start, that bears on these streams up to these steps."""
        process = self.process
        is_forced = any(is_op(term, "do") for term in self.others)
        process.require_defined(
            max([process.first, *asked.values(), self.last]) if process.undefined else 0, not is_forced
        )
        if not process.actions and not process.unstarted:
            return
        for name, steps in needed_steps(process, [*asked.items(), *self.reached.items()]).items():
            track = self.tracks.get(name) or new_track(process, name)
            if name in process.unstarted:
                for step in (x for x in process.streams[name].starts if x < steps.stop and track.at(x) is None):
                    hint = f"write one, as in `{At(name, step)} ~ uniform`, or give `{At(name, step)}` as evidence"
                    raise Error(f"this depends on `{At(name, step)}`, and the model has no start for it", hint=hint)
            elif name in process.actions and track.constant is None:
                steps = steps[: len(track.listed) + len(track.points) + 1]
                if (gaps := track.is_gap(track.take(steps))).any():
                    listed = f"a list of actions starts at step {process.first}"
                    hint = f"write `{name} = [list]`, or `{name} = {track.domain.example}` for every step; {listed}"
                    raise Error(f"this needs the action `{At(name, steps[gaps.argmax()])}`", hint=hint)

    def impossible(self, step: int) -> Error:
        values = {name: x for name, track in self.tracks.items() if (x := track.at(step)) is not None}
        parts = [f"`{name} = {label_text(self.tracks[name].label_at(x))}`" for name, x in values.items()]
        parts += [f"`{spell.text_of(test)}`" for test in self.tests.get(step, ())]
        cause = f"{listing(parts)} has probability 0" if parts else "it has probability 0"
        after = " after what came before" * (step > max(self.process.first, 1))
        cut = [name for name, stream in self.process.streams.items() if any(map(is_cut, stream.rules))]
        cut = [name for name in cut if name not in self.process.counts or name in mentioned(self.tests.get(step, ()))]
        hint = cut_remark(self.process, cut[0]) if cut else None
        return ImpossibleEvidence(f"the evidence is impossible at step {step:,}: {cause}{after}", hint=hint)

    def _take(self, term: Value, may_start: bool) -> None:
        process = self.process
        if term is False:
            raise ImpossibleEvidence("the evidence is impossible: part of it is false")
        if term is True:
            return
        name, label = assignment(term) or ("", None)
        if is_listed(term):
            self._take_list(name, term.args[1])
            return
        if name in process.actions and not isinstance(name, At):
            track = self._track(name)
            if track.listed or track.constant is not None:
                raise Error(f"`{name}` is given twice")
            track.constant = track.value_of(label)
            return
        if _holds_list(term):
            raise Error(
                "a list of values stands by itself, and cannot be part of a formula", hint="separate with commas"
            )
        if may_start and term.variables and not any(isinstance(x, At) for x in term.variables):
            self.start.append(term)
            return
        steps = self.steps_of(term)
        if name and (self.is_truth(term) or not isinstance(term, Ref)):
            self._take_point(base_of(name), steps[0], label)
        elif acted := [x for x in term.variables if base_of(x) in process.actions]:
            raise Error(f"`{acted[0]}` is an action, so it is given one value", hint=f"write `{acted[0]} = …`")
        elif len(steps) == 1 and (self.is_truth(term) or is_op(term, "likelihood")):
            self.tests.setdefault(steps[0], []).append(stepless(term))
        else:
            self.others.append(term)

    def _track(self, name: str) -> Track:
        return self.tracks.get(name) or self.tracks.setdefault(name, new_track(self.process, name))

    def _take_list(self, name: str, series: Series) -> None:
        process = self.process
        if isinstance(name, At) or process.streams[name].role == "static":
            raise Error(f"`{name}` takes one value, and this is a list", hint="for any of several, use `in`")
        track, first = new_track(process, name), process.first if name in process.actions else 1
        track.set_list(series, first)
        check_early(process, track)
        if name not in self.tracks:
            self.tracks[name] = track
            return
        old = self.tracks[name]
        steps = range(first, first + max(len(old.listed), len(series)))
        before, values = old.take(steps), track.take(steps)
        if (clashes := ~old.is_gap(before) & ~old.is_gap(values) & (before != values)).any():
            raise ImpossibleEvidence(
                f"the evidence is impossible: `{At(name, steps[clashes.argmax()])}` has two values"
            )
        old.set_column(np.where(old.is_gap(values), before, values))
        old.listed = steps

    def _take_point(self, name: str, step: int, label: Value) -> None:
        track = self._track(name)
        if is_number(label) and not track.is_number and track.domain.find(label) is None:
            raise ImpossibleEvidence(f"the evidence is impossible: `{At(name, step)}` is never {label_text(label)}")
        old = track.points.get(step) if track.constant is None and step not in track.listed else track.at(step)
        if old not in (None, value := track.value_of(label)):
            raise ImpossibleEvidence(f"the evidence is impossible: `{At(name, step)}` has two values")
        track.points[step] = value


def cut_remark(process: Process, name: str) -> str:
    labels = process.domain(name).labels
    return f"`{name}` is cut after {max(labels)}; to go on, declare `var {name}: {min(labels)}..{3 * max(labels)}`"


def check_early(process: Process, track: Track) -> None:
    """Refuse a value at a step before the stream begins."""
    birth = process.births[track.name]
    if birth > track.listed.start and not track.is_gap(track.take(range(track.listed.start, birth))).all():
        hint = "a list covers steps 1 to n, so begin it with `?`; or start the model at step 0"
        raise Error(f"`{track.name}` looks back a step, so it begins at step {birth}", hint=hint)


def needed_steps(process: Process, targets: Iterable[tuple[str, int]]) -> dict[str, range]:
    """For each stream, the span of its steps that bear on these streams up to these steps."""
    spans: dict[str, range] = {}
    stack = [(name, range(process.births[name], step + 1)) for name, step in targets]
    while stack:
        name, steps = stack.pop()
        old = spans.get(name, steps)
        merged = range(min(old.start, steps.start), max(old.stop, steps.stop))
        if not steps or (name in spans and merged == old):
            continue
        spans[name], stream = merged, process.streams[name]
        uses = [(rule, range(step, step + 1)) for step, rule in stream.starts.items() if step in merged]
        if stream.rule:
            general = next(step for step in range(merged.start, merged.start + 10**6) if step not in stream.starts)
            uses.append((stream.rule, range(general, merged.stop)))
        stack += [
            (base_of(x), range(own.start - lag_of(x), own.stop - lag_of(x))) for rule, own in uses for x in rule.parents
        ]
    return spans


def _holds_list(term: Value) -> bool:
    return is_listed(term) or (isinstance(term, Op) and any(map(_holds_list, term.args)))
