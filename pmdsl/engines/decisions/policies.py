"""Policy iteration, with each policy's values from a linear system, and the linear program that it finishes."""

from __future__ import annotations

import numpy as np

from pmdsl.core.arrays import Floats, Ints
from pmdsl.core.context import Context
from pmdsl.core.errors import LimitReached
from pmdsl.engines.chains import longrun
from pmdsl.engines.decisions.bellman import TIE, Bellman
from pmdsl.engines.decisions.graph import Graph
from pmdsl.engines.decisions.model import Decisions, Solution

_MOST_DENSE = 600
_REAL_GAIN = 1e-13


def policy_values(problem: Decisions, choices: Ints, context: Context) -> Floats:
    """The values of a policy. Without a discount, it must end from every state."""
    states = np.flatnonzero(choices >= 0)
    own, outcomes = problem.outcomes(choices[states], context)
    targets, chances = problem.targets[outcomes].astype(np.int64), problem.discount * problem.chances[outcomes]
    gains = problem.rewards[choices[states]] + np.bincount(
        own, chances * (problem.worths * (choices < 0))[targets], len(states)
    )
    part = longrun.Part.of(problem.size, states[own], targets, chances, states)
    part = part._replace(exits=part.exits + (1 - problem.discount))
    values = problem.worths.copy()
    if len(states) <= _MOST_DENSE and problem.discount < 0.9999:
        system = np.diag(part.exits + np.bincount(part.sources, part.chances, len(states)))
        np.subtract.at(system, (part.sources, part.targets), part.chances)
        values[states] = np.linalg.solve(system, gains)
    elif len(states):
        values[states] = longrun.solved(part, gains, context).values
    return values


def policy_iteration(problem: Decisions, context: Context, guess: Floats | None = None) -> Solution:
    """From the policy that is greedy for `guess`."""
    bellman = Bellman(problem, 6, context)
    choices = bellman.backup(problem.worths if guess is None else guess)[1]
    if problem.discount == 1:
        graph = Graph(problem, context)
        is_chosen = np.zeros(len(problem.rewards), bool)
        is_chosen[choices[choices >= 0]] = guess is not None
        is_stuck = graph.depths(problem.is_terminal, is_chosen)[0] < 0
        choices = np.where(is_stuck, graph.towards(~is_stuck, graph.every), choices)
    iterations, seen = 0, set[int]()
    while True:
        iterations += 1
        context.check(f"policy iteration: policy {iterations}")
        values = policy_values(problem, choices, context)
        earlier, greedy = bellman.backup(values)
        is_better = (earlier - values > _REAL_GAIN * np.maximum(np.abs(values), np.abs(values).mean())) & (
            greedy != choices
        )
        # Rounding can make two equal policies each look better than the other.
        if not is_better.any() or (key := hash(choices.tobytes())) in seen:
            tied = bellman.backup(values, TIE)[1]
            return Solution(
                values, tied if problem.discount < 1 or _ends(problem, tied, context) else choices, None, iterations
            )
        seen.add(key)
        choices = np.where(is_better, greedy, choices)


def _ends(problem: Decisions, choices: Ints, context: Context) -> bool:
    graph = Graph(problem.only(choices[choices >= 0]), context)
    return bool(graph.depths(problem.is_terminal, graph.every)[0].min() >= 0)


def linear_program(problem: Decisions, context: Context) -> Solution:
    """The least values that no choice beats. The solver's tolerance is then removed by evaluating its policy."""
    from pmdsl.engines.programs import highs

    choices = np.arange(len(problem.rewards))
    own, outcomes = problem.outcomes(choices, context)
    context.reserve(600.0 * len(own), "the linear program", "try `using value_iteration`")
    scale = max(np.abs(problem.rewards).max(initial=0), np.abs(problem.worths).max()) or 1
    entries = (
        np.concatenate([own, choices]),
        np.concatenate([problem.targets[outcomes], problem.owners]),
        np.concatenate([problem.discount * problem.chances[outcomes], -np.ones(len(choices))]),
    )
    bounds = np.column_stack([np.where(problem.is_terminal, problem.worths / scale, end) for end in (-np.inf, np.inf)])
    if (found := highs.minimum(np.ones(problem.size), entries, -problem.rewards / scale, bounds, context)) is None:
        raise LimitReached("the linear program could not be solved", hint="try `using policy_iteration`")
    return policy_iteration(problem, context, found[0] * scale)
