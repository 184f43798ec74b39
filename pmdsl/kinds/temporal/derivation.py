"""What an answer remembers of its question. Explaining and drawing are imported only when asked for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pmdsl.core.arrays import Array
from pmdsl.core.drawing import Diagram
from pmdsl.core.labels import At, base_of
from pmdsl.core.shapes import Step, Table
from pmdsl.core.terms import Ref
from pmdsl.kinds.temporal.backends.solver import Solver
from pmdsl.variables.timed.model import Process

if TYPE_CHECKING:
    from pmdsl.kinds.temporal.longrun import Outcome

_MOST_NUMBERED = 20


class Inference(NamedTuple):
    """`asked` names the query's variables. `tables` has the posteriors or the path at the steps of `span`."""

    solver: Solver
    asked: Sequence[str]
    span: range = range(0)
    tables: Mapping[str, Array] = {}
    last_step: Sequence[Step] = ()

    @property
    def is_visual(self) -> bool:
        return len(self.span) > 1 and not self.solver.process.counts.intersection(self.tables)

    def steps(self) -> Sequence[Step]:
        return [*self.solver.steps(), *self.last_step]

    def diagram(self, caption: Sequence[str], tables: bool) -> Diagram:
        from pmdsl.kinds.temporal import draw, plots
        from pmdsl.kinds.temporal.backends.forward_backward import Solver as Exact

        solver, process = self.solver, self.solver.process
        if isinstance(solver, Exact) and solver.path:
            return draw.trellis(solver.path, caption)
        steps = {self.span[-1]} if self.span else {getattr(name, "step", None) for name in self.asked}
        if process.grid and set(map(base_of, self.asked)) == {"X", "Y"} and len(steps) == 1 and not tables:
            step = steps.pop() or 0
            joint: Table = solver.probability([Ref(At("X", step)), Ref(At("Y", step))])
            shares = np.array(joint.columns["P"], np.float64).reshape(process.grid.cells.shape)
            return draw.on_map(process.grid, shares, [*caption, *[f"at step {step:,}"] * bool(self.span)])
        if self.tables and not process.counts.intersection(self.tables):
            own = {
                x: rows if rows.ndim > 1 else np.eye(process.domain(x).size)[rows] for x, rows in self.tables.items()
            }
            has_band = len(self.span) > 1 and not tables and any(process.domain(x).is_real for x in own)
            show = plots.over_time if has_band or len(self.span) > _MOST_NUMBERED else draw.by_step
            return show(solver.given, self.span, own, caption)
        return draw.slices(process, caption, tables, set(map(base_of, self.asked)), solver.given.tracks)


class LongRun(NamedTuple):
    query: str
    process: Process
    outcome: Outcome

    def steps(self) -> Sequence[Step]:
        from pmdsl.kinds.temporal import explain

        _, chain, values, goals, bound, _ = self.outcome
        if chain is None:
            return [Step("Apply the model's step to the mean and the covariance until they no longer change.")]
        if values is None:
            return [
                Step(f"From each value of {chain.state_title}, follow every way that the draws can go, and add up.")
            ]
        return explain.long_run(self.query, chain, values, goals, bound)

    def diagram(self, caption: Sequence[str], tables: bool) -> Diagram:
        from pmdsl.kinds.temporal import draw

        _, chain, values, goals, _, _ = self.outcome
        grid = self.process.grid
        if chain and grid and values is not None and goals is None and {"X", "Y"} <= {*chain.space.parts}:
            shares = np.zeros(grid.cells.shape)
            np.add.at(shares, (chain.space.columns["X"], chain.space.columns["Y"]), values)
            return draw.on_map(grid, shares, caption)
        return draw.states(chain, caption, values, goals) if chain else draw.slices(self.process, caption, tables)


class Told(NamedTuple):
    """A derivation that is only its steps."""

    process: Process
    told: Sequence[Step]

    def steps(self) -> Sequence[Step]:
        return self.told

    def diagram(self, caption: Sequence[str], tables: bool) -> Diagram:
        from pmdsl.kinds.temporal import draw

        return draw.slices(self.process, caption, tables)
