"""How far some values can be from the optimal ones."""

from __future__ import annotations

import math

import numpy as np

from pmdsl.core.arrays import Floats, Ints
from pmdsl.core.context import Context
from pmdsl.engines.decisions.bellman import TIE, Bellman
from pmdsl.engines.decisions.graph import Graph
from pmdsl.engines.decisions.model import Decisions, Solution
from pmdsl.engines.decisions.policies import policy_iteration

_ROUNDING = 1e-15
_MOST_SWEEPS = 3000


def rounding(values: Floats) -> float:
    """What rounding may add to one backup."""
    return _ROUNDING * max(float(values.max()), -float(values.min()))


def bounded(bellman: Bellman, values: Floats, earlier: Floats, choices: Ints) -> Solution:
    """The best that `values` and their backup `earlier` show, with a bound that may be infinite."""
    problem, change = bellman.problem, earlier - values
    low, high, noise = float(change.min()), float(change.max()), rounding(earlier)
    if problem.discount < 1:
        # MacQueen's bounds. A terminal state's change of 0 is among them, as it must be.
        factor = problem.discount / (1 - problem.discount)
        middle = np.where(problem.is_terminal, earlier, earlier + factor * (low + high) / 2)
        return Solution(middle, choices, factor * (high - low) / 2 + max(noise, rounding(middle)) * (1 + factor))
    # Adding the change for each step that is left gives values that no backup raises, and taking it away gives
    # values that none lowers. A choice that loses more than that whole sum need not be counted in the steps.
    error, gaps = max(high, -low) + noise, values[problem.owners] - bellman.worths(values)
    margin = 100 * error
    for _ in range(4):
        steps = _most_steps(problem.only(np.flatnonzero(gaps <= margin)), bellman.context)
        if steps == math.inf or error * steps <= margin:
            return Solution(values, choices, error * steps if error else 0.0)
        margin = 1.5 * error * steps
    return Solution(values, choices, math.inf)


def settled_choices(bellman: Bellman, solution: Solution) -> Solution:
    """The solution with each tie going to the first choice, where that keeps to the end."""
    if bellman.problem.discount == 1 and (solution.bound or 0) < TIE * np.abs(solution.values).max():
        return solution
    return solution._replace(choices=bellman.backup(solution.values, TIE)[1])


def _most_steps(problem: Decisions, context: Context) -> float:
    """A bound on the expected number of steps to the end, under any policy."""
    graph = Graph(problem, context)
    if graph.avoiding(problem.is_terminal, graph.every).any():
        return math.inf
    counting = problem.only(
        np.arange(len(problem.rewards)), rewards=np.ones(len(problem.rewards)), worths=np.zeros(problem.size)
    )
    bellman, steps = Bellman(counting, 100, context), counting.worths
    for _ in range(_MOST_SWEEPS):
        context.check("bounding the error")
        more = bellman.backup(steps)[0]
        if (growth := float((more - steps).max())) <= 0.5:
            return float(steps.max()) / (1 - growth) + 1
        steps = more
    return 1.01 * float(policy_iteration(counting, context, steps).values.max()) + 1
