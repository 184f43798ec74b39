"""Agents that learn by acting. They use the model only to draw what happens next."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pmdsl.core.arrays import Floats, Ints, offsets
from pmdsl.core.context import Context
from pmdsl.core.errors import LimitReached
from pmdsl.core.kernel import Kernel, helper
from pmdsl.engines.decisions.model import Decisions

Q_LEARNING, SARSA, ADAPTIVE, LINEAR = range(4)
_STEP_SECONDS = 6e-6
_DRAWN_AHEAD = 2**14
_PLANNING_SWEEPS, _LAST_SWEEPS = 30, 3000
_TOO_LARGE = 1e100
_LOOP_DISCOUNT = 0.999


class Agent(NamedTuple):
    """`rate` is 0 for one that falls with the visits. A choice made fewer than `trusted` times is worth `hope`.

    A linear agent has a row of `features` for each choice, and one set of weights for each of its `blocks`.
    """

    method: int
    episodes: int
    steps: int
    epsilon: float = 0.0
    rate: float = 0.0
    trusted: int = 1
    hope: float = 0.0
    features: Floats = np.zeros((0, 0))
    blocks: Ints = np.zeros(0, np.int64)


class Learned(NamedTuple):
    """Each choice's estimated value, how often it was made, and a linear agent's weights."""

    worths: Floats
    visits: Ints
    weights: Floats
    steps: int


@helper
def _best(worths: Floats, first: int, last: int, draw: float) -> int:
    """The best choice, with ties shared out by the draw."""
    chosen = choice = first + int(draw * (last - first))
    for _ in range(last - first - 1):
        choice = choice + 1 if choice + 1 < last else first
        chosen = choice if worths[choice] > worths[chosen] else chosen
    return chosen


@helper
def _estimate(counts: Floats, first: int, targets: Ints, low: int, high: int, values: Floats) -> float:
    """The next value, summed over the outcomes that have been seen."""
    total = 0.0
    for k in range(low, high):
        total += counts[first + k - low] * values[targets[k]]
    return total


@Kernel
def _act(
    model: tuple[Ints, Floats, Ints, Ints, Ints, Floats, Floats, float],
    beginnings: tuple[Ints, Floats],
    agent: tuple[int, int, int, float, float, int, float, Floats, Ints],
    memory: tuple[Floats, Ints, Floats, Floats, Ints, Floats, Floats],
    clock: Ints,
    draws: Floats,
) -> None:
    """Act until the draws or the episodes run out. `clock` has the episode, its step, the state, the choice, and
    the steps in all. `values` starts as the worths of the terminal states, which matter only once they are met."""
    firsts, rewards, rows, starts, targets, chances, gains, discount = model
    method, episodes, longest, epsilon, rate, trusted, _, features, blocks = agent
    worths, visits, values, counts, places, earned, weights = memory
    episode, step, state, choice = clock[0], clock[1], clock[2], clock[3]
    patience, made, reward = max(1 / max(1 - discount, 0.01), 2.0), -1, 0.0
    for t in range(len(draws)):
        made = choice
        if made < 0:
            if episode >= episodes:
                break
            state, step = beginnings[0][np.searchsorted(beginnings[1], draws[t, 0], "right")], 0
        else:
            k, high, left = starts[rows[made]], starts[rows[made] + 1], draws[t, 0]
            while k < high - 1 and left >= chances[k]:
                left -= chances[k]
                k += 1
            reward = rewards[made] + (gains[k] if len(gains) else 0.0)
            visits[made] += 1
            clock[4] += 1
            if method == ADAPTIVE:
                counts[places[made] + k - starts[rows[made]]] += 1
                earned[made] += reward
                if visits[made] >= trusted:
                    later = _estimate(counts, places[made], targets, starts[rows[made]], high, values)
                    worths[made] = (earned[made] + discount * later) / visits[made]
                values[state] = worths[_best(worths, firsts[state], firsts[state + 1], 0.0)]
            state, step = np.int64(targets[k]), step + 1
        first, last = firsts[state], firsts[state + 1]
        for other in range(first, last if method == LINEAR else first):
            worths[other] = 0.0
            for f in range(features.shape[1]):
                worths[other] += weights[blocks[other], f] * features[other, f]
        later, choice = values[state], -1
        if last > first:
            best = _best(worths, first, last, draws[t, 1])
            choice = first + int(draws[t, 2] / epsilon * (last - first)) if draws[t, 2] < epsilon else best
            later = worths[choice if method == SARSA else best]
        if made >= 0 and method == LINEAR:
            error, length = reward + discount * later, 1.0
            for f in range(features.shape[1]):
                error -= weights[blocks[made], f] * features[made, f]
                length += features[made, f] * features[made, f]
            share = (rate if rate > 0 else 0.2 / np.sqrt(1 + clock[4] / 1000)) / length
            for f in range(features.shape[1]):
                weights[blocks[made], f] += share * max(min(error, _TOO_LARGE), -_TOO_LARGE) * features[made, f]
        elif made >= 0 and method != ADAPTIVE:
            # News must travel as far as an episode is long, unless the discount fades it sooner.
            patience = min(max(2 * clock[4] / (episode + 1), 10.0), 200.0) if discount == 1 else patience
            share = rate if rate > 0 else patience / (patience + visits[made] - 1)
            worths[made] += share * (reward + discount * later - worths[made])
        if choice < 0 or step >= longest:
            episode, choice = episode + 1, -1
    clock[0], clock[1], clock[2], clock[3] = episode, step, state, choice


@Kernel
def _plan(
    model: tuple[Ints, Floats, Ints, Ints, Ints, Floats, Floats, float],
    memory: tuple[Floats, Ints, Floats, Floats, Ints, Floats, Floats],
    trusted: int,
) -> float:
    """One sweep of value iteration on the model that the counts give. It returns the largest change."""
    firsts, _, rows, starts, targets, _, _, discount = model
    worths, visits, values, counts, places, earned, _ = memory
    change = 0.0
    for state in range(len(values)):
        for choice in range(firsts[state], firsts[state + 1]):
            if visits[choice] >= trusted:
                later = _estimate(
                    counts, places[choice], targets, starts[rows[choice]], starts[rows[choice] + 1], values
                )
                worth = (earned[choice] + discount * later) / visits[choice]
                change, worths[choice] = max(change, abs(worth - worths[choice])), worth
        if firsts[state + 1] > firsts[state]:
            values[state] = worths[_best(worths, firsts[state], firsts[state + 1], 0.0)]
    return change


def learn(problem: Decisions, start: Floats, agent: Agent, seed: int, context: Context) -> Learned:
    count, is_adaptive = len(problem.rewards), agent.method == ADAPTIVE
    places = offsets(problem.widths) if is_adaptive else np.zeros(1, np.int64)
    context.reserve(8.0 * places[-1] + 32.0 * count, "what the agent remembers")
    worths, visits = np.full(count, agent.hope), np.zeros(count, np.int64)
    values = np.where(problem.is_terminal, problem.worths, agent.hope)
    weights = np.zeros((agent.blocks.max(initial=0) + 1, agent.features.shape[1]))
    memory = worths, visits, values, np.zeros(places[-1]), places, np.zeros(count), weights
    model = (
        problem.firsts,
        problem.rewards,
        problem.rows,
        problem.starts,
        problem.targets,
        problem.chances,
        problem.gains,
        # With no discount, hope would go round a loop that costs nothing for ever.
        _LOOP_DISCOUNT if is_adaptive and problem.discount == 1 else problem.discount,
    )
    states, running = np.flatnonzero(start), start[start > 0].cumsum()
    random, clock = np.random.default_rng(seed), np.array([0, 0, 0, -1, 0])
    per_step = count / problem.size * max(agent.features.shape[1], 1) / 4 + 1
    seconds = (
        agent.episodes * (min(agent.steps, 10) if problem.is_terminal.any() else agent.steps) * _STEP_SECONDS * per_step
    )

    def plan(sweeps: int, trusted: int) -> None:
        for _ in range(sweeps):
            context.check()
            if _plan.choose(seconds, context)(model, memory, trusted) <= 1e-9 * np.abs(values).max():
                return

    while clock[0] < agent.episodes:
        context.check("learning", clock[0] / agent.episodes)
        # An adaptive agent plans afresh after each episode at first, and ever more seldom.
        until = min(math.ceil(1.1 * clock[0] + 0.5), agent.episodes) if is_adaptive else agent.episodes
        draws = random.random((min(_DRAWN_AHEAD, (until - int(clock[0])) * (agent.steps + 1) + 1), 3))
        own = tuple(agent._replace(episodes=until))
        _act.choose(seconds, context)(model, (states, running / running[-1]), own, memory, clock, draws)  # type: ignore[arg-type]
        if is_adaptive:
            plan(_PLANNING_SWEEPS, agent.trusted)
        if not np.abs(weights).max(initial=0) < 1e50:
            raise LimitReached("the weights grew without bound", hint="try a smaller `rate`, or other features")
    if is_adaptive:
        # The answer rests on what was seen, and not on hope.
        has_tried = np.bincount(problem.owners, visits, problem.size) > 0
        worths[visits == 0] = np.where(has_tried[problem.owners], -_TOO_LARGE, 0)[visits == 0]
        if problem.discount == 1:
            model, values[~problem.is_terminal] = (*model[:-1], 1 - 1e-7), 0
        plan(_LAST_SWEEPS, 1)
    if agent.method == LINEAR:
        worths = np.einsum("cf,cf->c", agent.features, weights[agent.blocks])
    return Learned(worths, visits, weights, int(clock[4]))
