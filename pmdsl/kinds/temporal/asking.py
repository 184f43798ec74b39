"""Choose a backend, and shape what it finds into an answer."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from pmdsl.core.answer import Answer
from pmdsl.core.context import Context
from pmdsl.core.errors import Error, ImpossibleEvidence, LimitReached, TimedOut, Unsupported
from pmdsl.core.labels import Value, base_of
from pmdsl.core.operations import OPERATIONS
from pmdsl.core.series import Series
from pmdsl.core.shapes import MOMENTS, Estimate, Record, Step, Table
from pmdsl.core.terms import Ref, is_op, mentioned
from pmdsl.core.text import inline
from pmdsl.evaluation.functions import assignment
from pmdsl.kinds.temporal.backends import BACKENDS
from pmdsl.kinds.temporal.backends.solver import ByStep, Solver
from pmdsl.kinds.temporal.derivation import Inference
from pmdsl.kinds.temporal.given import Given, is_listed
from pmdsl.variables.defining import has_density

_MORE_PARTICLES, _MOST_RETRIED_STEPS = 20, 200
_DENSITY_NOTE = "continuous values are observed, so this is the log of a density"


@cache
def solver_class(name: str) -> Any:
    return import_module(f"pmdsl.kinds.temporal.backends.{name}").Solver


class Asking:
    """One query's evidence and backend."""

    def __init__(
        self, given: Given, backend: str, options: Mapping[str, Any], context: Context, compiled: dict[Hashable, Any]
    ) -> None:
        self.given = given
        self.process = given.process
        self.backend = backend
        self.options = options
        self.context = context
        self.compiled = compiled

    def probability(self, formulas: Sequence[Value], in_logs: bool) -> Answer:
        # What an action does is given, wherever its list stands.
        inputs = [x for x in formulas if is_listed(x) and x.variables[0] in self.process.actions]
        formulas, self.given = (
            [x for x in formulas if x not in inputs],
            self.given.more(inputs) if inputs else self.given,
        )
        self._refuse_actions(mentioned(inputs) if not formulas else ())
        densities = self._densities(formulas or self.given.terms)
        if densities and formulas and not in_logs:
            hint = "ask for a range with `<` or `>`, or for the log of its density with `logP`"
            raise Error(f"`{densities[0]}` is continuous, so any one value has probability 0", hint=hint)
        if not formulas:
            answer = self._answer([], lambda solver: solver.log_evidence())
        elif densities or any(map(is_listed, formulas)):
            answer = self._ratio(formulas, in_logs)
        elif in_logs:
            answer = self._answer(formulas, lambda solver: solver.log_probability(formulas))
        else:
            answer = self._answer(formulas, lambda solver: solver.probability(formulas))
        answer.notes = [*answer.notes, *[_DENSITY_NOTE] * bool(densities)]
        return answer

    def expectation(self, term: Value) -> Answer:
        return self._answer([term], lambda solver: solver.expectation(term))

    def table(self, names: Sequence[str], steps: range, is_filtering: bool) -> Answer:
        self._check(names, steps[0], steps[-1])
        self.context.reserve(8.0 * len(steps), "the table", "ask about fewer steps")
        solver, found = self._solved(self.given, lambda solver: solver.by_step(names, steps, is_filtering))
        solver.is_smoothed = not is_filtering and steps[0] < self.given.last
        return Answer(self._shaped(steps, found), solver.name, solver.status, Inference(solver, names, steps, found))

    def path(self, names: Sequence[str], last: int) -> Answer:
        self._check(names, 1, last)
        if reals := [name for name in names if self.process.domain(name).is_real]:
            hint = "for a linear model with Gaussian noise, the means of `smooth` are the most probable path"
            raise Unsupported(f"`viterbi` takes discrete variables, and `{reals[0]}` is continuous", hint=hint)
        solver, best = self._solved(self.given, lambda solver: solver.best(names, last), may_sample=False)
        paths = {name: _labelled(best.positions[name], self.process.domain(name).labels) for name in names}
        result = Record.of({"path": paths[names[0]] if len(names) == 1 else Table(paths), "logP": best.log})
        return Answer(result, solver.name, solver.status, Inference(solver, names, range(1, last + 1), best.positions))

    def _answer(self, terms: Sequence[Value], find: Callable[[Solver], Value]) -> Answer:
        given, names = self.given, mentioned(terms)
        for term in terms:
            if is_op(term, "do", "likelihood"):
                raise Error(f"`{term.op}` is evidence, so it stands after the bar", term.span)
        steps = [step for term in terms for step in given.steps_of(term)]
        self._refuse_actions(names)
        given.require_inputs(given.last_steps(names))
        if not terms:
            self._require_start(given)
        solver, result = self._solved(given, find)
        solver.is_smoothed = any(name != base_of(name) for name in names) and min(steps) < given.last
        last = [Step(f"The answer is read from that: {inline(result)[:200]}.")]
        if not terms:
            last = [Step("The likelihood is the product of what each update divided by, and this is its log.")]
        return Answer(result, solver.name, solver.status, Inference(solver, names, last_step=last))

    def _ratio(self, formulas: Sequence[Value], in_logs: bool) -> Answer:
        """The probability of a sequence is its likelihood with the evidence, over that of the evidence alone."""
        if ranging := [term for term in formulas if not self.given.is_truth(term)]:
            raise Error(
                f"beside a list, `{ranging[0].variables[0]}` needs a value", hint="or put the list after the bar"
            )
        self._refuse_actions(mentioned(formulas))
        alone: Value = 0.0
        if self.given.reached:
            self.given.require_inputs({})
            solver, alone = self._solved(self.given, lambda solver: solver.log_evidence())
        else:
            solver = solver_class("forward_backward")(self.given, self.context, self.compiled)
        try:
            both = self.given.more(formulas)
            both.require_inputs({})
            self._require_start(both, self.given)
            solver, log = self._solved(both, lambda solver: solver.log_evidence())
        except ImpossibleEvidence as error:
            if any(map(is_listed, formulas)) and in_logs:
                raise
            answer = Answer(-math.inf if in_logs else 0.0, solver.name)
            answer.notes = [error.message.replace("the evidence", "it")]
            return answer
        log = OPERATIONS["+"](log, OPERATIONS["neg"](alone)) if self.given.reached else log
        status = "sampled" if isinstance(log, Estimate) else "exact"
        last = "The likelihood is the product of what each update divided by"
        last += ", over the same for the evidence alone." if self.given.reached else "."
        derivation = Inference(solver, mentioned(formulas), last_step=[Step(last)])
        answer = Answer(log if in_logs else OPERATIONS["exp"](log), solver.name, status, derivation)
        answer.notes = [f"it is too small for a float; its `logP` is {log:.6g}"] * (not in_logs and log < -708)
        return answer

    def _solved(self, given: Given, find: Callable[[Solver], Value], may_sample: bool = True) -> tuple[Solver, Value]:
        """`auto` goes on to the next backend when one cannot answer. It never samples for want of memory."""
        if self.backend != "auto":
            solver = solver_class(self.backend)(given, self.context, self.compiled, **self.options)
            return solver, find(solver)
        process, failures = self.process, list[Error]()
        is_continuous = any(process.domain(name).is_real for name in process.persistent)
        for name in (*["kalman"] * is_continuous, "forward_backward", *["kalman"] * (not is_continuous), "unrolled"):
            solver = solver_class(name)(given, self.context, self.compiled)
            try:
                return solver, find(solver)
            except (Unsupported, LimitReached) as error:
                if isinstance(error, TimedOut):
                    raise
                failures.append(error)
        is_discrete = not any(stream.domain.is_real for stream in process.streams.values())
        if not may_sample or is_discrete or any(isinstance(error, LimitReached) for error in failures[:2]):
            raise next((error for error in failures[:2] if isinstance(error, LimitReached)), None) or (
                failures[0] if not may_sample or isinstance(failures[-1], Unsupported) else failures[-1]
            )
        return self._sampled(given, find)

    def _sampled(self, given: Given, find: Callable[[Solver], Value]) -> tuple[Solver, Value]:
        """If the particles collapse on a short sequence, many more are tried once."""
        from pmdsl.kinds.temporal.swarm import Collapsed

        count = BACKENDS["particles"].options["count"].default
        try:
            solver = solver_class("particles")(given, self.context, self.compiled, count, None)
            return solver, find(solver)
        except Collapsed:
            if given.last > _MOST_RETRIED_STEPS:
                raise
        solver = solver_class("particles")(given, self.context, self.compiled, _MORE_PARTICLES * count, None)
        return solver, find(solver)

    def _check(self, names: Sequence[str], first: int, last: int) -> None:
        for name in names:
            if name not in self.process.births:
                raise Error(
                    f"this is about every step, so `{name}` stands without one",
                    hint=f"write `{name.rpartition('[')[0] or base_of(name)}`, or ask `P({name})`",
                )
            if first < self.process.births[name]:
                hint = f"ask about one step, as in `P({name}[{self.process.births[name]}])`"
                raise Error(f"`{name}` begins only at step {self.process.births[name]}", hint=hint)
        self._refuse_actions(names)
        self.given.require_inputs(dict.fromkeys(names, last))

    def _refuse_actions(self, names: Sequence[str]) -> None:
        if actions := [name for name in names if base_of(name) in self.process.actions]:
            raise Error(f"`{actions[0]}` is an action, which has no probability", hint="give it after the bar")

    def _require_start(self, given: Given, known: Given | None = None) -> None:
        """The stand-in for a start that is not written must not enter a likelihood."""
        for name in set(self.process.unstarted).intersection(self.process.ancestors(given.reached)):
            track = known and known.tracks.get(name)
            if not track or any(track.at(step) is None for step in self.process.streams[name].starts):
                hint = f"write one, as in `{name}[1] ~ uniform`, or give `{name}[1]` after the bar"
                raise Error(f"this depends on how `{name}` starts, and the model does not say", hint=hint)

    def _densities(self, terms: Sequence[Value]) -> list[str]:
        names = [setting[0] for term in terms if not isinstance(term, Ref) and (setting := assignment(term))]
        return [name for name in names if any(map(has_density, self.process.streams[base_of(name)].rules[:1]))]

    def _shaped(self, steps: range, found: ByStep) -> Table:
        """A column for each value of one variable, or one for each of several variables."""
        keys = {name: MOMENTS if (domain := self.process.domain(name)).is_real else domain for name in found}
        # A count has too many values for a column each.
        for name in [name for name in found if name in self.process.counts]:
            if found[name].dtype == object:
                keys[name] = MOMENTS
                continue
            mean = found[name] @ (values := keys[name].column.astype(np.float64))
            spread = np.sqrt((found[name] * np.square(values - mean[:, None])).sum(axis=1))
            found, keys[name] = {**found, name: np.column_stack([mean, spread])}, MOMENTS
        columns: dict[str, Any] = dict(found)
        if len(found) == 1:
            (name, rows), *_ = found.items()
            columns, keys = dict(zip(keys[name].texts, rows.T, strict=True)), {}
        title = next(title for title in ("step", "step'", "step''") if title not in columns)
        return Table({title: np.arange(steps.start, steps.stop), **columns}, keys)


def _labelled(positions: Any, labels: Sequence[Value]) -> Series:
    if not isinstance(labels, range):
        return Series(positions, labels)
    return Series(positions + labels.start if labels.start else positions)
