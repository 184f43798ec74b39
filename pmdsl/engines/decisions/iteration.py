"""Value iteration in place, modified policy iteration, and backward induction."""

from __future__ import annotations

import math

import numpy as np

from pmdsl.core import limits
from pmdsl.core.arrays import Floats, Ints
from pmdsl.core.context import Context
from pmdsl.core.kernel import Kernel
from pmdsl.engines.decisions.bellman import ENTRY_SECONDS, TIE, Bellman
from pmdsl.engines.decisions.bounds import bounded, rounding, settled_choices
from pmdsl.engines.decisions.graph import Graph
from pmdsl.engines.decisions.model import Decisions, Solution

_MOST_POLICY_SWEEPS = 200
# Above this discount sweeps can take for ever, so after so many they give up, with an infinite bound.
NEAR_1, _MOST_SLOW_SWEEPS, _MOST_SLOW_POLICIES = 0.999, 5000, 100
# Once the changes are down to rounding, more sweeps gain nothing.
_STALLED = 8
_BLOCK, _LEAST_WINDOW, _WHOLE_EVERY = 256, 8, 16


@Kernel
def _arranged(
    order: Ints,
    places: Ints,
    firsts: Ints,
    rewards: Floats,
    rows: Ints,
    starts: Ints,
    targets: Ints,
    chances: Floats,
    discount: float,
    room: int,
) -> tuple[Ints, Floats, Ints, Ints, Floats]:
    """The problem in the order of its sweep, with the discount multiplied in and each loop solved."""
    own_firsts, own_rewards = np.zeros(len(order) + 1, np.uint32), np.empty(len(rewards))
    own_starts, own_targets, own_chances = (
        np.zeros(len(rewards) + 1, np.uint32),
        np.empty(room, np.uint32),
        np.empty(room),
    )
    count = size = 0
    for place in range(len(order)):
        state = order[place]
        for choice in range(firsts[state], firsts[state + 1]):
            leaving = 1 - discount
            for k in range(starts[rows[choice]], starts[rows[choice] + 1]):
                leaving += discount * chances[k] if targets[k] != state else 0.0
            for k in range(starts[rows[choice]], starts[rows[choice] + 1]):
                if targets[k] != state:
                    own_targets[size], own_chances[size] = places[targets[k]], discount * chances[k] / leaving
                    size += 1
            if leaving > 0:
                own_rewards[count], own_starts[count + 1] = rewards[choice] / leaving, size
                count += 1
        own_firsts[place + 1] = count
    return own_firsts, own_rewards, own_starts, own_targets, own_chances


@Kernel
def _sweep(
    firsts: Ints,
    rewards: Floats,
    starts: Ints,
    targets: Ints,
    chances: Floats,
    values: Floats,
    moved: Floats,
    calm: float,
    window: int,
) -> None:
    """Back each state up in turn from the newest values.

    `moved` has each block's largest change, from place 1. A block rests while it and its neighbours are calm,
    and only the first `window` of the others are swept.
    """
    for block in range(1, len(moved) - 1):
        if max(moved[block - 1], moved[block], moved[block + 1]) <= calm:
            continue
        if (window := window - 1) < 0:
            moved[block] = max(moved[block], moved[block - 1])
            break
        change = 0.0
        for state in range(np.uint64((block - 1) * _BLOCK), np.uint64(min(block * _BLOCK, len(values)))):
            best = -1e300
            for choice in range(firsts[state], firsts[state + np.uint64(1)]):
                worth = rewards[choice]
                for k in range(starts[choice], starts[choice + 1]):
                    worth += chances[k] * values[targets[k]]
                best = max(best, worth)
            if best > -1e300:
                change = max(change, abs(best - values[state]))
                values[state] = best
        moved[block] = change


def value_iteration(problem: Decisions, tolerance: float, context: Context) -> Solution:
    """Gauss-Seidel sweeps, outwards from the best rewards and up from a low start, so good news travels at once."""
    bellman, graph, discount = Bellman(problem, 50, context), Graph(problem, context), problem.discount
    promise = bellman.backup(np.zeros(problem.size))[0]
    promise = np.where(problem.is_terminal, promise, promise / (1 - discount) if discount < 1 else -math.inf)
    depths, order = graph.depths(promise >= promise.max() if discount < 1 else problem.is_terminal, graph.every)
    order, room = np.concatenate([order, np.flatnonzero(depths < 0)]), int(problem.widths.sum())
    places = np.empty(problem.size, np.int64)
    places[order] = np.arange(problem.size)
    del graph
    context.reserve(12.0 * room, "the transitions in the order of the sweep", "try `using modified_policy_iteration`")
    arrays = problem.firsts, problem.rewards, problem.rows, problem.starts, problem.targets, problem.chances
    arranged = _arranged.choose(50 * room * ENTRY_SECONDS, context)(order, places, *arrays, discount, room)
    lowest = promise.min() if discount < 1 else problem.worths.min() + 4 * depths.max() * problem.rewards.min(initial=0)
    values = np.where(problem.is_terminal, problem.worths, lowest)[order]
    enough, sweeps, noise = tolerance * (16 * (1 - discount) if discount < 1 else 0.02), 0, 0.0
    moved, change, due = np.zeros(problem.size // _BLOCK + 3), 0.0, 0
    patience = _MOST_SLOW_SWEEPS + 2 * depths.max() if discount > NEAR_1 else math.inf
    # Far states gain little until the near ones settle. Where news also flows back, the window soon widens to all.
    window = max(len(moved) // 16, _LEAST_WINDOW // 2)
    while True:
        if is_whole := sweeps >= due or change <= max(enough, noise):
            window, noise = min(2 * window, len(moved)), _STALLED * rounding(values)
            due = sweeps + (_WHOLE_EVERY if window == len(moved) else max(int(depths.max()) // 3, 4 * _WHOLE_EVERY))
        if (sweeps := sweeps + 1) > patience:
            return Solution(values[places], np.full(problem.size, -1), math.inf, sweeps)
        context.check(f"value iteration: sweep {sweeps:,}")
        reach = (-1.0, len(moved)) if is_whole else (enough / 2, window)
        _sweep.choose(50 * room * ENTRY_SECONDS, context)(*arranged, values, moved, *reach)
        change = float(moved.max())
        if is_whole and change <= max(enough, noise):
            own = values[places]
            solution = bounded(bellman, own, *bellman.backup(own))
            assert solution.bound is not None
            if solution.bound <= tolerance or change <= noise or change == 0:
                return settled_choices(bellman, solution._replace(iterations=sweeps))
            enough = change * max(0.5 * tolerance / (solution.bound or 1), 0.01)


def modified_policy_iteration(problem: Decisions, tolerance: float, context: Context) -> Solution:
    """Between full backups, follow the greedy policy for as long as that helps, which costs one action a state."""
    bellman, discount = Bellman(problem, 15, context), problem.discount
    is_open = ~problem.is_terminal
    states = slice(None) if is_open.all() else np.flatnonzero(is_open)
    values, iterations, enough = problem.worths, 0, tolerance / 50
    while True:
        iterations += 1
        context.check(f"modified policy iteration: policy {iterations:,}")
        earlier, choices = bellman.backup(values)
        if discount > NEAR_1 and iterations > _MOST_SLOW_POLICIES + problem.size**0.5:
            return Solution(earlier, choices, math.inf, iterations)
        change = earlier - values
        spread = float(np.ptp(change))
        is_stalled = spread <= _STALLED * rounding(earlier)
        if discount < 1 or spread <= enough or is_stalled:
            solution = bounded(bellman, values, earlier, choices)
            assert solution.bound is not None
            if solution.bound <= tolerance or is_stalled:
                solution = solution._replace(iterations=iterations)
                return settled_choices(bellman, solution) if discount == 1 or bellman.work < 10**6 else solution
            enough = spread * max(0.5 * tolerance / (solution.bound or 1), 0.01)
        rewards, values = problem.rewards[choices[states]], earlier.copy()
        means = bellman.following(problem.rows[choices[states]])
        goal = max(spread * (0.1 if iterations < 3 else 0.002), tolerance * (1 - discount))
        for _ in range(_MOST_POLICY_SWEEPS):
            later = means(values)
            later *= discount
            later += rewards
            change = later - values[states]
            values[states] = later
            # A terminal state's change is 0.
            ends = (change.min(), change.max(), *[0] * (len(later) < len(values)))
            if max(ends) - min(ends) <= goal:
                break
        if discount == 1:
            # A policy that never ends would drag the values down without limit.
            values = np.maximum(values, earlier)


def backward_induction(problem: Decisions, steps: int, context: Context, policies: Ints | None = None) -> Solution:
    """With this many steps left. Row k of `policies` gets the choices for k + 1 left."""
    if policies is None and problem.discount < 1:
        # Steps that the discount shrinks by more than 1e-30 change no digit.
        steps = min(steps, 1 + math.ceil(-70 / math.log(problem.discount or 1e-300)))
    limits.require(steps, limits.REPEATS, "steps in the horizon")
    bellman, values = Bellman(problem, steps, context), problem.worths
    later, choices = values, np.full(problem.size, -1)
    for left in range(steps):
        context.check("backward induction", left / steps)
        later, (values, choices) = values, bellman.backup(values, TIE)
        if policies is not None:
            policies[left] = choices
    return Solution(values, choices, None, steps, later)
