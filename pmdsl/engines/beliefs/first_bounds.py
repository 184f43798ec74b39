"""Bounds that need no search: plans that ignore the signals from below, and the fast informed bound from above."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from pmdsl.core.arrays import Flags, Floats, Ints
from pmdsl.core.errors import Unsupported
from pmdsl.engines.beliefs.model import Plans
from pmdsl.engines.beliefs.steps import Steps

TASK = "bounding the value"
_MOST_SWEEPS = 3000
_MOST_DENSE = 1000


def blind(steps: Steps, precision: float, toll: float, has_time: Callable[[], bool]) -> Plans:
    """Vectors that some plan achieves. Every sweep leaves them so, and may be the last.

    With a discount of 1, a step that a plan cannot repeat for ever without loss is charged the `toll`.
    """
    model = steps.model
    if model.discount == 1:
        return _undiscounted_floor(steps, toll)
    values = np.tile(model.rewards.min(axis=0) / (1 - model.discount), (steps.states, 1))
    places = model.targets * steps.actions + steps.rows % steps.actions
    for _ in range(_MOST_SWEEPS):
        if not has_time():
            break
        ahead = np.add.reduceat(model.chances * values.ravel()[places], model.starts[:-1]).reshape(values.shape)
        change = model.rewards + model.discount * ahead - values
        # What every state gained, it will gain again at each later step.
        values = values + change + change.min(axis=0) * model.discount / (1 - model.discount)
        if np.ptp(change, axis=0).max() * model.discount <= precision * (1 - model.discount):
            break
    return Plans(values.T, np.arange(steps.actions), 0.0, 0.0)


def informed(steps: Steps, precision: float, has_time: Callable[[], bool]) -> Floats:
    """For each action and state, a bound from above: the value to one who learns each state a step late."""
    model, discount = steps.model, steps.model.discount
    top = _undiscounted_ceiling(steps) if discount == 1 else model.rewards.max() / (1 - discount)
    values: Floats = np.zeros((steps.actions, steps.states)) + top
    if not has_time():
        return values
    branches = steps.rows * steps.signals + model.signals
    order = branches.argsort(kind="stable")
    targets, chances = model.targets[order], model.chances[order]
    firsts = np.flatnonzero(np.diff(branches[order], prepend=-1))
    rows = firsts.searchsorted(model.starts[:-1])
    for _ in range(_MOST_SWEEPS):
        best = np.full(len(firsts), -np.inf)
        for row in values:
            if not has_time():
                return values
            np.maximum(best, np.add.reduceat(row[targets] * chances, firsts), out=best)
        change = (model.rewards + discount * np.add.reduceat(best, rows).reshape(model.rewards.shape)).T - values
        values = values + change + (change.max() * discount / (1 - discount) if discount < 1 else 0)
        if np.ptp(change) * discount <= precision * max(1 - discount, 1e-3):
            break
    return values


def _unbounded(side: str) -> Unsupported:
    message = f"with a discount of 1 the rewards may add up without end: no bound on the value from {side} was found"
    return Unsupported(message, hint="give a horizon, or a discount below 1")


def _ahead(steps: Steps, values: Floats) -> Floats:
    """The expected value of the next state, by state and action."""
    model = steps.model
    return np.add.reduceat(model.chances * values[model.targets], model.starts[:-1]).reshape(model.rewards.shape)


def _leading_to(steps: Steps, goals: Flags, actions: Ints) -> Flags:
    """The states from which these actions may reach a goal."""
    while True:
        steps.context.check(TASK)
        wider = goals | (_ahead(steps, goals)[:, actions] > 0).any(axis=1)
        if (wider == goals).all():
            return goals
        goals = wider


def _undiscounted_ceiling(steps: Steps) -> Floats:
    """Values of 0 or more that no action improves on, which therefore bound every sum of rewards."""
    rewards = steps.model.rewards
    can_gain = _leading_to(steps, rewards.max(axis=1) > 0, np.arange(steps.actions))
    ending, values = _ahead(steps, ~can_gain), np.zeros(steps.states)
    for _ in range(max(100, min(50_000, 200_000_000 // len(steps.rows)))):
        steps.context.check(TASK)
        excess = rewards + _ahead(steps, values) - values[:, None]
        # Raising every state that can still gain costs an action that much for its chance of ending.
        is_over = excess > 1e-15 * values.max()
        if ending[is_over].all():
            ceiling: Floats = values + can_gain * (excess[is_over] / ending[is_over]).max(initial=0)
            return ceiling
        values = values + np.maximum(excess.max(axis=1), 0)
    raise _unbounded("above")


def _undiscounted_floor(steps: Steps, toll: float) -> Plans:
    """Plans that take any action and then repeat one, or act at random, if that stops losing in the end."""
    every = np.arange(steps.actions)
    groups = []
    for actions in (*every[:, None], every):
        can_lose = _leading_to(steps, steps.model.rewards[:, actions].min(axis=1) < 0, actions)
        rewards = steps.model.rewards - toll * (can_lose[:, None] | ~np.isin(every, actions))
        if (values := _until_safe(steps, actions, rewards[:, actions].mean(axis=1), can_lose)) is not None:
            groups.append((rewards + _ahead(steps, values)).T)
    if not groups:
        raise _unbounded("below")
    return Plans(np.concatenate(groups), np.tile(every, len(groups)), 0.0, 0.0)


def _until_safe(steps: Steps, actions: Ints, rewards: Floats, can_lose: Flags) -> Floats | None:
    """What a random choice among the actions earns until it can lose no more, if that time always comes."""
    model, states = steps.model, steps.states
    if not _leading_to(steps, ~can_lose, actions).all():
        return None
    own = np.isin(steps.rows % steps.actions, actions) & can_lose[steps.rows // steps.actions]
    sources, targets, chances = steps.rows[own] // steps.actions, model.targets[own], model.chances[own] / len(actions)
    sides = np.column_stack([rewards * can_lose, can_lose])
    if states <= _MOST_DENSE:
        moves = np.bincount(sources * states + targets, chances, states**2).reshape(states, states)
        try:
            values, times = np.linalg.solve(np.eye(states) - moves, sides).T
        except np.linalg.LinAlgError:
            return None
    else:
        from scipy.sparse import csc_array, identity
        from scipy.sparse.linalg import splu

        try:
            system = identity(states, format="csc") - csc_array((chances, (sources, targets)), (states, states))
            values, times = splu(system).solve(sides).T
        except RuntimeError:
            return None
    # A long wait magnifies rounding. So the answer is lowered by its worst error, for each step of that wait.
    error = (values - rewards - _ahead(steps, values)[:, actions].mean(axis=1))[can_lose].max(initial=0)
    progress = (times - _ahead(steps, times)[:, actions].mean(axis=1))[can_lose].min(initial=1)
    return (values - 2 * error * times) * can_lose if progress > 0.5 else None
