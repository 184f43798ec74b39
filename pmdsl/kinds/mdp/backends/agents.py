"""The backends that learn from experience, and how far what they learn is from the optimum."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from pmdsl.core.arrays import Floats, Ints
from pmdsl.core.context import Context
from pmdsl.core.errors import Error, count
from pmdsl.core.labels import Value
from pmdsl.core.shapes import Step, Table
from pmdsl.core.terms import mentioned
from pmdsl.engines.decisions import experience
from pmdsl.engines.decisions.model import Decisions, Solution
from pmdsl.kinds.mdp.backends.solvers import Solved, planned
from pmdsl.kinds.mdp.world import World, text_of
from pmdsl.syntax import spell
from pmdsl.variables.floats import Arithmetic

_METHODS = {"sarsa": experience.SARSA, "linear_q": experience.LINEAR}
_METHODS |= dict.fromkeys(("greedy", "exploring"), experience.ADAPTIVE)
_HOW = {
    "td": "After each step, move the value of the state towards the reward plus the discounted value of the next.",
    "greedy": "Count what follows each action, solve the model that the counts give, and do what it says is best.",
    "exploring": "Count what follows each action and solve that model, hoping for the best of a seldom tried action.",
    "sarsa": "After each step, move Q towards the reward plus the discounted Q of the action taken next.",
    "q_learning": "After each step, move Q towards the reward plus the discounted best Q of the next state.",
    "linear_q": "After each step, move the weights so that Q comes nearer the reward plus the discounted best next Q.",
    "deep_q": "After each step, train a network on remembered steps, towards the reward plus the discounted best Q.",
}
_MOST_FLAGS = 12


def learned(
    world: World, start: Floats | None, best: Solved, backend: str, options: Mapping[str, Any], context: Context
) -> Solved:
    """`best` is the exact solution. It judges the result, and is the policy that `td` follows."""
    problem, choices = best.problem, best.solution.choices
    if not np.isfinite(best.solution.values).all() and backend == "td":
        raise Error("some states have no finite value, so `td` has no policy to follow")
    problem = problem.only(choices[choices >= 0]) if backend == "td" else problem
    is_open = ~problem.is_terminal
    start = is_open / max(is_open.sum(), 1) if start is None and is_open.any() else start
    start = np.full(problem.size, 1 / problem.size) if start is None else start
    reach = 10 * problem.size if problem.discount == 1 else math.ceil(5 / (1 - problem.discount))
    steps = options["steps"] or min(max(reach, 100), 100_000)
    agent = experience.Agent(
        _METHODS.get(backend, experience.Q_LEARNING),
        options["episodes"],
        steps,
        options.get("epsilon", 0.0),
        options.get("rate") or 0.0,
    )
    if backend == "exploring":
        hope = max(problem.worths.max(), 0) + problem.rewards.max(initial=0) * (
            steps if problem.discount == 1 else 1 / (1 - problem.discount)
        )
        agent = agent._replace(trusted=options["visits"], hope=float(hope))
    if backend == "linear_q":
        features, blocks, scales = _features(world, problem, options["features"], context)
        agent = agent._replace(features=features, blocks=blocks)
    seed = context.seed if options["seed"] is None else options["seed"]
    if backend == "deep_q":
        from pmdsl.engines.decisions import deep

        agent = agent._replace(features=_inputs(world, problem, context))
        found = deep.learn(problem, start, agent, options["hidden"], seed, context)
    else:
        found = experience.learn(problem, start, agent, seed, context)
    visits = np.bincount(problem.owners, found.visits, problem.size)
    generalises = backend in ("linear_q", "deep_q")
    estimates = found.worths if generalises else np.where(found.visits > 0, found.worths, math.nan)
    ranked = np.lexsort((-np.arange(len(estimates)), np.nan_to_num(estimates, nan=-math.inf), problem.owners))
    chosen, values = np.full(problem.size, -1), problem.worths.copy()
    chosen[problem.owners[ranked]] = ranked
    values[is_open] = estimates[chosen[is_open]]
    told = [
        Step(f"Run {count(agent.episodes, 'episode')} (seed {seed}), {found.steps:,} steps in all."),
        Step(_HOW[backend]),
    ]
    if backend == "linear_q":
        told.append(Step("These are the weights.", table=_weights(world, options["features"], found.weights, scales)))
    note = _judged(problem, chosen, values, visits, start, best, backend, context)
    return Solved(
        problem,
        Solution(values, chosen),
        backend,
        "learned",
        None,
        estimates,
        None if generalises else visits,
        [note],
        told,
    )


def curve(learn: Callable[[int], Solved], last: Solved, episodes: int, start: Floats, context: Context) -> Table:
    """Each row is a run of its own, so it is what the same query gives with that many episodes."""
    rounds = [n for power in range(13) for lead in (1, 2, 5) if (n := lead * 10**power) < episodes]
    rows = []
    for n in [*rounds, episodes]:
        problem, (values, chosen, *_), *_ = last if n == episodes else learn(n)
        achieved, estimate = (_from(start, x) for x in (_achieved(problem, chosen, context), values))
        rows.append((n, *(None if math.isnan(x) else x for x in (achieved, estimate))))
    return Table.of_rows(("episodes", "value", "estimate"), rows)


def _achieved(problem: Decisions, chosen: Ints, context: Context) -> Floats:
    return planned(problem.only(chosen[chosen >= 0]), None, "auto", {}, context).solution.values


def _from(start: Floats, values: Floats) -> float:
    with np.errstate(invalid="ignore"):
        return float(start[start > 0] @ values[start > 0])


def _judged(
    problem: Decisions,
    chosen: Ints,
    values: Floats,
    visits: Floats,
    start: Floats,
    best: Solved,
    backend: str,
    context: Context,
) -> str:
    if backend == "td":
        error = float(np.sqrt(np.square(np.nan_to_num(values - best.solution.values)) @ visits / max(visits.sum(), 1)))
        return f"over the states that it met, its values are off by {error:.3g} (root mean square)"
    own, optimum = _from(start, _achieved(problem, chosen, context)), _from(start, best.solution.values)
    if not math.isfinite(own) or not math.isfinite(optimum):
        return (
            f"its policy {'may never end, and ' * (own == -math.inf)}is worth {own:.6g}; the optimum is {optimum:.6g}"
        )
    if optimum - own <= 2e-6 + 1e-9 * abs(optimum):
        return f"its policy is optimal from the start, and worth {own:.6g}"
    return f"its policy is worth {own:.6g} from the start, {optimum - own:.3g} below the optimum"


def _features(
    world: World, problem: Decisions, terms: Sequence[Value] | None, context: Context
) -> tuple[Floats, Ints, Floats]:
    """Each choice's features, scaled to lie from -1 to 1, with a constant first; its set of weights; and the scales."""
    if not len(problem.rewards):
        raise Error("every state of this model is terminal, so there is nothing to learn")
    if not terms:
        example = ", ".join(world.states.parts)
        raise Error("`linear_q` needs features", hint=f"write `using linear_q(features: [{example}])`")
    context.reserve(24.0 * len(problem.rewards) * (len(terms) + 1), "the features")
    columns = {name: column[problem.owners] for name, column in world.states.columns.items()}
    columns |= {name: column[problem.actions] for name, column in world.actions.columns.items()}
    arithmetic, features = Arithmetic(world.states.domain_of, context), np.ones((len(problem.rewards), len(terms) + 1))
    for place, term in enumerate(terms, 1):
        features[:, place] = arithmetic.number(term, columns)
    if not np.isfinite(features).all():
        raise Error("a feature is not a finite number for some state and action")
    low, high = features.min(axis=0), features.max(axis=0)
    scales = np.array(
        [np.where(high > low, (high + low) / 2, 0), np.where(high > low, (high - low) / 2, np.abs(high) + (high == 0))]
    )
    # Features that ignore the action could not tell actions apart, so each action then has its own weights.
    is_shared = bool(set(mentioned(terms)).intersection(world.actions.parts))
    return (features - scales[0]) / scales[1], problem.actions * (not is_shared), scales


def _inputs(world: World, problem: Decisions, context: Context) -> Floats:
    """For each choice: each variable's place in its range if it is a number, and a flag for each of few values."""
    if not len(problem.rewards):
        raise Error("every state of this model is terminal, so there is nothing to learn")
    blocks: list[Floats] = []
    for space, places in ((world.states, problem.owners), (world.actions, problem.actions)):
        for name in space.parts:
            values, codes = np.unique(space.columns[name], return_inverse=True)
            is_number = space.domain_of(name).is_numeric
            flags = len(values) * (not is_number or len(values) <= _MOST_FLAGS)
            context.reserve(12.0 * len(places) * (flags + 1 + sum(block.shape[1] for block in blocks)), "the features")
            blocks += [
                codes[places, None] == np.arange(flags),
                np.linspace(-2, 2, len(values))[codes[places], None] * is_number,
            ]
    return np.hstack(blocks)


def _weights(world: World, terms: Sequence[Value], weights: Floats, scales: Floats) -> Table:
    own = weights / scales[1]
    own[:, 0] -= own @ scales[0]
    titles = [text_of(world.actions, action) for action in range(len(own))] if len(own) > 1 else ["weight"]
    return Table({"feature": ["1", *map(spell.text_of, terms)], **dict(zip(titles[:12], own, strict=False))})
