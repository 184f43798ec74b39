"""Errors in rewards: one that is undefined, and one that could only be paid where the run has ended."""

from __future__ import annotations

import math
from itertools import count

import numpy as np

from pmdsl.core.arrays import Flags, Floats
from pmdsl.core.errors import Error
from pmdsl.core.labels import At, Value
from pmdsl.core.operations import as_number
from pmdsl.core.shapes import to_float
from pmdsl.core.terms import Op, evaluate, is_op, mentioned, with_branches
from pmdsl.engines.states.paths import Paths
from pmdsl.engines.states.space import Space
from pmdsl.kinds.mdp.model import Problem
from pmdsl.variables.floats import Arithmetic
from pmdsl.variables.timed.frame import Frame


def undefined_reward(problem: Problem, paths: Paths) -> Error:
    for clause in problem.rewards:
        for path in range(len(paths.sources)):
            known = {
                name: problem.process.domain(name).labels[paths.columns[name][path]]
                for name in mentioned([clause.term])
            }
            try:
                if not math.isfinite(to_float(as_number(evaluate(clause.term, known)))):
                    return Error("the reward is not a finite number", clause.span)
            except Error as error:
                return error.at(clause.span)
    return Error("the reward is too large for a float", problem.rewards[0].span)


def check_terminal_rewards(
    problem: Problem,
    frame: Frame,
    states: Space,
    actions: Space,
    is_terminal: Flags,
    worths: Floats,
    arithmetic: Arithmetic,
) -> None:
    """Refuse a reward, a branch of one, or an entry in a list, that only a terminal state would pay."""

    def decided(term: Value, otherwise: Value) -> Value:
        try:
            return frame.inlined(term, [*frame.states, *frame.actions], "")
        except Error:
            return otherwise

    for clause in problem.rewards if is_terminal.any() else ():
        # In a difference such as `Height[X'] - Height[X]`, the step into a terminal state pays its entry.
        is_difference = any(isinstance(name, At) for name in mentioned([clause.term]))
        for whole in _parts(clause.term):
            is_skipped = is_difference and not is_op(whole, "if", "match")
            if is_skipped or not (whole is clause.term or _chooses(whole)):
                continue
            part = decided(with_branches(decided(whole, whole), lambda branch: decided(branch, 1)), 0)
            if not set(mentioned([part])).intersection(frame.states):
                continue
            numbers = count()
            branch = part if is_op(part, "item") else with_branches(part, lambda _, n=numbers: next(n))  # type: ignore[misc]
            ended, going, usual = dict[float, float](), set[float](), set[float]()
            for action in range(actions.size if set(mentioned([part])).intersection(frame.actions) else 1):
                columns = states.columns | {x: np.full(states.size, y[action]) for x, y in actions.columns.items()}
                taken, amounts = (
                    np.broadcast_to(arithmetic.number_or_nan(x, columns), states.size) for x in (branch, part)
                )
                is_paid = (np.nan_to_num(amounts) != 0) & ~(is_op(part, "item") & is_terminal & (amounts == worths))
                ended.update(zip(*(x[is_paid & is_terminal].tolist() for x in (taken, amounts)), strict=True))
                usual.update(np.unique(amounts[is_paid & ~is_terminal]).tolist())
                going.update(np.unique(taken[is_paid & ~is_terminal]).tolist())
            if any(own not in going and amount not in usual for own, amount in ended.items()):
                hint = (
                    "write `terminal … worth 1`, or reward the step into it, as in `reward if X' = goal then 1 else 0`"
                )
                raise Error(
                    "this reward could be paid only in a terminal state, where no step is taken", clause.span, hint
                )


def _chooses(term: Value) -> bool:
    """Whether it picks its value by a test or from a list."""
    return is_op(term, "if", "match", "item", "=", "in") or any(map(_chooses, getattr(term, "args", ())))


def _parts(term: Value) -> list[Value]:
    """What the term adds up, and the choices among its factors."""
    if is_op(term, "+", "neg"):
        return [part for arg in term.args for part in _parts(arg)]
    return (
        [term, *(arg for arg in term.args if isinstance(arg, Op) and arg.op in ("if", "match"))]
        if is_op(term, "*")
        else [term]
    )
