"""Deep Q-learning. It uses the model only to draw what happens next, in many episodes side by side."""

from __future__ import annotations

import numpy as np

from pmdsl.core.arrays import Array, Floats, Ints, offsets, spans
from pmdsl.core.context import Context
from pmdsl.engines.decisions.experience import Agent, Learned
from pmdsl.engines.decisions.model import Decisions
from pmdsl.engines.neural.q_network import QNetwork

_SIDE_BY_SIDE, _BATCH, _MEMORY = 16, 64, 100_000
_RATE = 3e-3


def learn(problem: Decisions, start: Floats, agent: Agent, hidden: int, seed: int, context: Context) -> Learned:
    context.reserve(16.0 * hidden * (hidden + _BATCH * np.diff(problem.firsts).max()), "this network")
    random, features = np.random.default_rng(seed), agent.features.astype(np.float32)
    network, visits = QNetwork(features.shape[1], hidden, random), np.zeros(len(features), np.int64)
    # Q is learned in units that keep it near 1.
    unit = (
        max(np.abs(problem.worths).max(), np.abs(problem.rewards).max() * min(1 / (1.001 - problem.discount), 20) / 4)
        or 1
    )
    edges = np.concatenate([[0], problem.chances.cumsum()])

    def best(states: Ints) -> Ints:
        """Each open state's choice."""
        states, places = np.unique(states, return_inverse=True)
        widths = problem.firsts[states + 1] - problem.firsts[states]
        choices = spans(problem.firsts[states], widths)
        ranked = np.lexsort((-network(features[choices]), np.arange(len(states)).repeat(widths)))
        return np.asarray(choices[ranked[offsets(widths)[:-1]]][places])

    def replay(rows: Array, done: float) -> None:
        choices, nexts = rows[:, 0].astype(np.int64), rows[:, 2].astype(np.int64)
        later, is_open = problem.worths[nexts] / unit, ~problem.is_terminal[nexts]
        if is_open.any():
            later[is_open] = network(features[best(nexts[is_open])], is_lagging=True)
        targets = rows[:, 1] / unit + problem.discount * later
        network.learn(features[choices], targets, agent.rate or _RATE * max(1 - done, 0.02))

    memory, taken = np.zeros((_MEMORY, 3)), 0
    for first in range(0, agent.episodes, _SIDE_BY_SIDE):
        states = random.choice(problem.size, min(_SIDE_BY_SIDE, agent.episodes - first), p=start / start.sum())
        for step in range(agent.steps):
            if not len(states := states[~problem.is_terminal[states]]):
                break
            context.check(
                "learning", done := (first + _SIDE_BY_SIDE * step / agent.steps) / (agent.episodes + _SIDE_BY_SIDE)
            )
            # At first it mostly explores.
            is_random = random.random(len(states)) < max(agent.epsilon, 1 - 2 * done)
            choices = np.where(
                is_random, random.integers(problem.firsts[states], problem.firsts[states + 1]), best(states)
            )
            low, high = problem.starts[problem.rows[choices]], problem.starts[problem.rows[choices] + 1]
            outcomes = np.clip(edges.searchsorted(edges[low] + random.random(len(states)), "right") - 1, low, high - 1)
            rewards = problem.rewards[choices] + (problem.gains[outcomes] if len(problem.gains) else 0)
            states = problem.targets[outcomes].astype(np.int64)
            memory[np.arange(taken, taken := taken + len(states)) % _MEMORY] = np.stack([choices, rewards, states], 1)
            np.add.at(visits, choices, 1)
            replay(memory[random.integers(min(taken, _MEMORY), size=_BATCH)], done)
    worths = np.concatenate([network(features[at : at + 2**14]) for at in range(0, len(features), 2**14)])
    return Learned(worths.astype(np.float64) * unit, visits, np.zeros((0, 0)), taken)
