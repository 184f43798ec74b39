"""The queries about the long run: `stationary`, `reach`, `hitting_time` and `transitions`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pmdsl.core import limits
from pmdsl.core.arrays import Flags, Floats
from pmdsl.core.errors import Error, LimitReached, Unsupported
from pmdsl.core.labels import At, Value, base_of
from pmdsl.core.shapes import MOMENTS, Distribution, Estimate, Record, Table, numbers_in
from pmdsl.core.terms import mentioned
from pmdsl.engines.chains import kalman, longrun
from pmdsl.engines.chains.classes import closed_classes
from pmdsl.engines.chains.trellis import Stuck
from pmdsl.kinds.temporal.backends.forward_backward import Solver
from pmdsl.kinds.temporal.chain import Chain
from pmdsl.kinds.temporal.given import cut_remark
from pmdsl.kinds.temporal.linear import LinearModel
from pmdsl.kinds.temporal.run import Run, moments
from pmdsl.kinds.temporal.timeline import Timeline
from pmdsl.variables.defining import is_cut
from pmdsl.variables.floats import Arithmetic
from pmdsl.variables.population import Population
from pmdsl.variables.timed.model import lag_of

_MOST_CLASSES = 1000


class Outcome(NamedTuple):
    """`values` has a number for each of the chain's states: its share, chance or time."""

    result: Value
    chain: Chain | None = None
    values: Floats | None = None
    goals: Flags | None = None
    bound: float | None = None
    notes: Sequence[str] = ()


def stationary(solver: Solver, names: Sequence[str]) -> Outcome:
    process = solver.process
    _require_constant_actions(solver, names)
    if any(process.domain(name).is_real for name in process.persistent if name in process.ancestors(names)):
        return Outcome(_settled_bell(solver, names))
    chain = solver.chain(solver.given, names, is_long_run=True)
    matrix = chain.moves.matrices[-1]
    classes = closed_classes(matrix, solver.context)
    limits.require(len(classes), _MOST_CLASSES, "closed classes, each with a stationary distribution of its own")
    limits.require(len(classes) * matrix.size, 5 * limits.TABLE_CELLS, "cells in the stationary distributions")
    solutions = [longrun.stationary(matrix, states, solver.context) for states in classes]
    results = [_seen_as(chain, names, *solution) for solution in solutions]
    cells = [
        np.array([x for x in numbers_in(result) if isinstance(x, float)]) for result in results if len(results) > 1
    ]
    different = [
        result
        for place, result in enumerate(results)
        if not any(np.allclose(cells[place], other, 1e-9, 1e-12) for other in cells[:place])
    ]
    bound = max((solution.bound for solution in solutions if solution.bound is not None), default=None)
    if len(different) == 1:
        return Outcome(results[0], chain, solutions[0].values, bound=bound)
    note = f"it is not unique: each of these {len(different)} is stationary, and so is any mix; the start decides"
    return Outcome(tuple(different), chain, np.sum([x.values for x in solutions], axis=0), bound=bound, notes=[note])


def first_passage(solver: Solver, event: Sequence[Value], is_time: bool) -> Outcome:
    """The chance that the event ever holds, or the expected steps until it does, from the last step of the evidence."""
    given, process = solver.given, solver.process
    names = mentioned([*event, *given.start])
    if timed := [name for name in names if isinstance(name, At)]:
        raise Error(f"this is about any step, so `{timed[0]}` stands without one", hint=f"write `{timed[0].base}`")
    _require_constant_actions(solver, names, may_observe=True)
    if given.others or (given.start and given.reached):
        raise Unsupported("here the evidence is about single steps, or says where to start, and not both")
    if reals := [name for name in process.ancestors(names) if process.domain(name).is_real]:
        hint = "ask `P` about a span of steps, as in `P(any(X[t] > 2 for t in 1..50))`"
        raise Unsupported(f"this needs discrete variables, and `{reals[0]}` is continuous", hint=hint)
    chain = solver.chain(given, (), names, is_long_run=bool(given.start))
    states = Population(chain.space.columns, np.ones(chain.space.size), Arithmetic(process.domain, solver.context))
    goals, matrix = states.holds(event), chain.moves.matrices[-1]
    values, bound = (longrun.hitting_time if is_time else longrun.reach)(matrix, goals, solver.context)
    cut = [name for name in process.ancestors(names) if any(map(is_cut, process.streams[name].rules))]
    if cut and (not goals.any() or (is_time and 1e9 < values.min(where=~goals, initial=math.inf) < math.inf)):
        raise LimitReached(f"this event lies in the far tail of `{cut[0]}`", hint=cut_remark(process, cut[0]))
    if given.start:
        result = _from_start(chain, values, states.holds(given.start))
    else:
        now = max(given.last, process.first)
        given.require_inputs(dict.fromkeys(process.ancestors(names), now + process.settled))
        timeline = Timeline.of(given, [now])
        try:
            shares = Run(chain, timeline).trellis.forward().last
        except Stuck as stuck:
            raise timeline.impossible(stuck.position) from None
        result, birth = 0.0, max([process.births[name] for name in names], default=now)
        # Through the steps whose rules are their own, what has not arrived is carried forward.
        for step in range(now, max(chain.general - 1, birth)):
            arrived = shares * goals * (step >= birth)
            result += float((shares - arrived).sum() if is_time else arrived.sum())
            shares = chain.moves.matrices[min(step - process.first, len(chain.moves.matrices) - 1)].pushed(
                shares - arrived
            )
        result += float(shares[shares > 0] @ values[shares > 0])
    notes = ["the event may never happen; `reach` gives the chance that it does"] * (result == math.inf)
    return Outcome(result if bound is None else Estimate(result, bound, "bounded"), chain, values, goals, bound, notes)


def transitions(solver: Solver) -> Outcome:
    names = solver.process.persistent
    _require_constant_actions(solver, names)
    chain = solver.chain(solver.given, (), names, is_long_run=True)
    matrix = chain.moves.matrices[-1]
    limits.require(len(matrix.chances), limits.LISTED, "transitions to list")
    order = matrix.sources.argsort(kind="stable")
    columns = {"from": chain.state_names(matrix.sources[order]), "to": chain.state_names(matrix.targets[order])}
    return Outcome(Table({**columns, "P": matrix.chances[order]}), chain)


def _require_constant_actions(solver: Solver, names: Sequence[str], may_observe: bool = False) -> None:
    given, process = solver.given, solver.process
    if not may_observe and (given.reached or given.start):
        raise Error("the long run does not depend on what is seen, so this takes only actions as evidence")
    for name in process.ancestors(names):
        if name in process.actions and name not in given.constants:
            hint = f"give it, as in `… | {name} = {process.domain(name).example}`"
            raise Error(f"the long run needs one value of the action `{name}` for every step", hint=hint)


def _from_start(chain: Chain, values: Floats, is_start: Flags) -> float:
    """The answer from the states that fit. What is drawn afresh at that step is averaged over."""
    process, space = chain.process, chain.space
    inflow = chain.moves.matrices[-1].pushed(np.ones(space.size))
    # A state that no step leads to may pair a variable with a wrong value of its own function.
    states = np.flatnonzero(is_start & (inflow > 0) if (is_start & (inflow > 0)).any() else is_start)
    if not len(states):
        raise Error("no state fits this start")
    if np.allclose(values[states], values[states[0]], 1e-9, 1e-12):
        return float(values[states[0]])
    for part in (part for part in space.parts if np.ptp(space.columns[part][states])):
        parents = [
            x
            for name in process.ancestors([base_of(part)])
            if name not in process.persistent
            for x in process.streams[name].parents
        ]
        if lag_of(part) or part in process.persistent or any(map(lag_of, parents)) or not inflow[states].all():
            raise Error(f"this start leaves `{part}` open, and the answer depends on it", hint="give its value too")
    return float(inflow[states] @ values[states] / inflow[states].sum())


def _seen_as(chain: Chain, names: Sequence[str], shares: Floats, bound: float | None) -> Value:
    emission = chain.emission(shown=names)
    weights = emission.weights(emission.groups[0], {}, shares[:, None])
    if any(chain.process.domain(name).is_real for name in names):
        if len(names) > 1:
            return Record.of({name: _seen_as(chain, [name], shares, bound) for name in names})
        return Record(MOMENTS, moments(names[0], emission, {}, weights)[0].tolist())
    columns = {name: np.broadcast_to(emission.groups[0].columns[name], weights.shape)[:, 0] for name in names}
    result = Population(columns, weights[:, 0], emission.arithmetic).joint(names)
    if bound is None:
        return result
    if isinstance(result, Table):
        return Table({**result.columns, "P": [Estimate(p, bound, "bounded") for p in result.columns["P"]]})
    return Distribution(result.keys, [Estimate(p, bound, "bounded") for p in result.values])


def _settled_bell(solver: Solver, names: Sequence[str]) -> Record:
    model = LinearModel(solver.process, solver.context, solver.given.tracks, names)
    systems = model.systems(Timeline.of(solver.given, [solver.process.settled]))[0]
    memory, mean, cov = kalman.repeated(systems.F[-1], systems.c[-1], systems.Q[-1], 2**40)
    if not np.abs(memory).max() < 1e-200:
        raise Error("this model has no stationary distribution: it never forgets its start")
    places = {name: model.parts.index(name) for name in names}
    each = {name: Record(MOMENTS, (float(mean[at]), math.sqrt(cov[at, at]))) for name, at in places.items()}
    return each[names[0]] if len(each) == 1 else Record.of(each)
