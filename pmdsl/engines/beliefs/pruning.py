"""Incremental pruning: the exact value of every belief over a finite horizon."""

from __future__ import annotations

import numpy as np

from pmdsl.core import limits
from pmdsl.core.arrays import Floats
from pmdsl.core.context import Context
from pmdsl.core.errors import LimitReached
from pmdsl.engines.beliefs.envelope import TASK, useful
from pmdsl.engines.beliefs.model import Hidden, Plans
from pmdsl.engines.beliefs.steps import Steps

_INSTEAD = "try a shorter horizon"


def solve(model: Hidden, horizon: int, context: Context) -> list[Plans]:
    """Item `k - 1` has the fewest vectors that give the value with `k` steps left. Its bounds are left at 0."""
    limits.require(horizon, limits.REPEATS, "steps in the horizon")
    steps = Steps(model, context)
    stages: list[Plans] = []
    vectors, held = np.zeros((1, steps.states)), 0
    for done in range(horizon):
        context.check(TASK, done / horizon)
        groups = [_beginning_with(steps, action, vectors) for action in range(steps.actions)]
        actions = np.arange(steps.actions).repeat([len(group) for group in groups])
        kept = useful(candidates := np.concatenate(groups), context)
        stages.append(Plans(candidates[kept], actions[kept], 0.0, 0.0))
        if np.array_equal(vectors, stages[-1].vectors):
            return stages + stages[-1:] * (horizon - len(stages))
        vectors = stages[-1].vectors
        context.reserve(held := held + vectors.nbytes, "keeping the plans of every step", _INSTEAD)
    return stages


def _beginning_with(steps: Steps, action: int, vectors: Floats) -> Floats:
    """The useful plans that take the action, and then follow one of the vectors for each signal."""
    context, (signals, targets, chances, firsts) = steps.context, steps.outcomes(action)
    sources = np.arange(steps.states).repeat(np.diff(firsts, append=len(targets)))
    plans = steps.model.rewards[None, :, action]
    order = signals.argsort(kind="stable")
    for own in np.split(order, np.flatnonzero(np.diff(signals[order])) + 1):
        context.check(TASK)
        context.reserve(16 * len(vectors) * (len(own) + steps.states), "the next step's plans", _INSTEAD)
        begins = np.flatnonzero(np.diff(sources[own], prepend=-1))
        parts = np.zeros_like(vectors)
        parts[:, sources[own[begins]]] = np.add.reduceat(vectors[:, targets[own]] * chances[own], begins, axis=1)
        parts *= steps.model.discount
        parts = parts[useful(parts, context)]
        if len(plans) * parts.size > limits.TABLE_CELLS:
            raise LimitReached(f"there are too many plans to prune: {len(plans) * len(parts):,}", hint=_INSTEAD)
        context.reserve(40 * len(plans) * parts.size, "the next step's plans", _INSTEAD)
        # Where the two choices matter in different states, every pair of them is useful.
        is_entangled = (np.ptp(plans, axis=0) * np.ptp(parts, axis=0)).any()
        plans = (plans[:, None] + parts).reshape(-1, steps.states)
        if is_entangled:
            plans = plans[useful(plans, context)]
    return plans
