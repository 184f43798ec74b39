"""The Kalman filter, with a smoother for the steps before the last reading."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import cast

import numpy as np

from pmdsl.core.arrays import Floats
from pmdsl.core.errors import Unsupported
from pmdsl.core.labels import Number, Value, base_of
from pmdsl.core.shapes import MOMENTS, Record, Step
from pmdsl.core.terms import Ref, is_op, mentioned
from pmdsl.kinds.temporal.backends import solver
from pmdsl.kinds.temporal.backends.solver import ByStep
from pmdsl.kinds.temporal.given import stepless
from pmdsl.kinds.temporal.linear import TRY_PARTICLES, LinearModel
from pmdsl.kinds.temporal.timeline import Timeline
from pmdsl.variables.bell import Bell
from pmdsl.variables.timed.model import lag_of

_LONGEST_WALK = 1000


class Solver(solver.Solver):
    name = "kalman"
    model: LinearModel
    timeline: Timeline

    def log_evidence(self) -> float:
        return self._prepared((), ()).filter(self.timeline, False)[0]

    def probability(self, formulas: Sequence[Value]) -> Value:
        bell = self._bell(formulas)
        if len(formulas) == 1 and isinstance(formulas[0], Ref):
            mean, loadings = bell.spread(bell.form(stepless(formulas[0])))
            return Record(MOMENTS, (float(mean[0]), float(np.linalg.norm(loadings))))
        return float(bell.chance(list(map(stepless, formulas)))[0])

    def expectation(self, term: Value) -> Number:
        parts = term.args if is_op(term, "+") else [term]
        steps = [self.given.steps_of(part)[-1] for part in parts]
        means, covs = self._at(mentioned(parts), steps)
        return math.fsum(
            self._bell([part], mean, cov).mean(stepless(part))[0]
            for part, mean, cov in zip(parts, means, covs, strict=True)
        )

    def by_step(self, names: Sequence[str], steps: range, is_filtering: bool) -> ByStep:
        model = self._prepared(names, [steps[0], steps[-1]], may_jump=False)
        _, means, covs = model.filter(self.timeline, True, not is_filtering and steps[0] < self.given.last)
        rows = slice(first := self.timeline.position(steps[0]), first + len(steps))
        places = {name: model.parts.index(name) for name in names}
        return {
            x: np.column_stack([means[rows, at], np.sqrt(np.maximum(covs[rows, at, at], 0))])
            for x, at in places.items()
        }

    def steps(self) -> list[Step]:
        from pmdsl.kinds.temporal import explain

        return explain.kalman(self.model, self.timeline, self.is_smoothed)

    def _prepared(self, names: Sequence[str], wanted: Sequence[int], may_jump: bool = True) -> LinearModel:
        given, shown = self.given, frozenset(map(base_of, names))
        if given.tests or given.others or shown.intersection(self.process.actions):
            raise Unsupported("`kalman` takes only values as evidence", hint=TRY_PARTICLES)
        key = self.name, frozenset(given.tracks), shown
        if key not in self.compiled:
            self.compiled[key] = LinearModel(self.process, self.context, given.tracks, shown)
        self.model = cast(LinearModel, self.compiled[key])
        may_jump &= all(track.constant is not None for x, track in given.tracks.items() if x in self.process.actions)
        margin = 1 + max(map(lag_of, ["", *self.model.parts]))
        self.timeline = Timeline.of(given, wanted, margin if may_jump else None, _LONGEST_WALK)
        return self.model

    def _at(self, names: Sequence[str], steps: Sequence[int]) -> tuple[Floats, Floats]:
        # A static variable is the same at every step, and at the last it needs no smoothing.
        steps = [max(self.given.last, *steps) if all(x == base_of(x) for x in names) else step for step in steps]
        model = self._prepared(names, steps)
        places = [self.timeline.position(step) for step in steps]
        is_last = min(places) == len(self.timeline.steps) - 1
        _, means, covs = model.filter(self.timeline, not is_last, min(steps) < self.given.last)
        rows = [0] * len(places) if is_last else places
        return means[rows], covs[rows]

    def _bell(self, terms: Sequence[Value], mean: Floats | None = None, cov: Floats | None = None) -> Bell:
        """The joint distribution of the terms' variables, which must be at one step."""
        steps = {name.step for name in mentioned(terms) if name != base_of(name)}  # type: ignore[attr-defined]
        if len(steps) > 1:
            raise Unsupported("`kalman` takes formulas about one step", hint="try `using unrolled`")
        if mean is None or cov is None:
            (mean,), (cov,) = self._at(mentioned(terms), [*steps] or [self.process.first])
        sds = np.sqrt(np.maximum(cov.diagonal(), 0))
        values, vectors = np.linalg.eigh(cov / np.outer(own := np.where(sds > 0, sds, 1), own))
        loadings = sds[:, None] * vectors * np.sqrt(np.maximum(values, 0))
        places = {part: place for place, part in enumerate(self.model.parts)}
        return Bell(places, mean[None], loadings[None], {}, self.model.arithmetic)
