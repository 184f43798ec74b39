"""A reinforcement learner above the deducer. After each round of D it stops, or adjusts K and thinks again."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from pmdsl.core.arrays import Array, Flags, Ints
from pmdsl.core.context import Context
from pmdsl.engines.neural.q_network import QNetwork
from pmdsl.kinds.rules.reasoner.deducer import Deducer

_ROUNDS, _DIRECTIONS, _STARTS = 3, 4, 3
_BATCH, _UPDATES, _RATE = 48, 200, 3e-3
_REACH, _PRICE = 0.1, 0.02


class Controller:
    """An action is a flag that stops, and how far to move K in each of the directions that D most often does.

    The reward on stopping is minus the mistakes, and each further round has a small price.
    """

    def __init__(self, deducer: Deducer, facts: Flags, random: np.random.Generator) -> None:
        self.deducer, self._random = deducer, random
        start = deducer.encoded(facts)
        self._directions = np.linalg.svd(deducer.thought(start) - start, full_matrices=False)[2][:_DIRECTIONS]
        self.q = QNetwork(start.shape[1] + 2 + len(self._directions), 64, random)

    def concluded(self, facts: Flags) -> tuple[Flags, Ints]:
        """What is entailed where it stops, and after how many rounds."""
        known, rounds = self.deducer.thought(self.deducer.encoded(facts)), np.ones(len(facts), np.int64)
        live = np.arange(len(facts))
        for done in range(1, _ROUNDS):
            stop, go = self._inputs(known[live], done)
            goes = self.q(go) > self.q(stop)
            if not len(live := live[goes]):
                break
            known[live], rounds[live] = self._after(known[live], go[goes]), done + 1
        return self.deducer.entailed(known), rounds

    def train(self, cases: Callable[[int], tuple[Flags, Flags, Array]], context: Context) -> None:
        for update in range(_UPDATES):
            context.check("training the controller", update / _UPDATES)
            facts, truths, weights = cases(_BATCH)
            known = self.deducer.thought(self.deducer.encoded(facts))
            inputs, targets = [], []
            for done in range(1, _ROUNDS + 1):
                stop, go = self._inputs(known, done)
                later = self.q(stop, is_lagging=True)
                if done > 1:
                    targets.append(
                        (np.maximum(later, self.q(go, is_lagging=True)) if done < _ROUNDS else later) - _PRICE
                    )
                inputs.append(stop)
                targets.append(-np.minimum(((weights > 0) & (self.deducer.entailed(known) != truths)).sum(1), 3))
                if done < _ROUNDS:
                    tried = go[:, -len(self._directions) :]
                    tried[:] = np.clip(tried + self._random.normal(0, 0.5, tried.shape), -1, 1)
                    inputs.append(go)
                    known = self._after(known, go)
            self.q.learn(np.vstack(inputs), np.concatenate(targets), _RATE * (1 - update / _UPDATES))

    def _inputs(self, known: Array, done: int) -> tuple[Array, Array]:
        """Q's inputs for stopping, and for going on with the best adjustment."""
        column = np.ones((len(known), 1), np.float32)
        state, width = np.hstack([np.tanh(known), column * done / _ROUNDS]), len(self._directions)
        going = np.hstack([state, 0 * column])
        return np.hstack([state, column, (0 * column).repeat(width, 1)]), np.hstack(
            [going, self.q.ascend(going, width, _STARTS)]
        )

    def _after(self, known: Array, going: Array) -> Array:
        """An adjustment, like D, only adds."""
        return self.deducer.thought(
            known + _REACH * np.maximum(going[:, -len(self._directions) :] @ self._directions, 0)
        )
