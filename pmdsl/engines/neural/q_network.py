"""Q as a network over a state and an action, learned from replayed steps."""

from __future__ import annotations

from copy import deepcopy

import numpy as np

from pmdsl.core.arrays import Array
from pmdsl.engines.neural.network import Adam, Network

_FOLLOWING = 0.03
_ASCENTS = 4


class QNetwork:
    """An input is a state's features and then an action's. `lagging` follows slowly, and gives the targets."""

    def __init__(self, inputs: int, hidden: int, random: np.random.Generator) -> None:
        self.network = Network([inputs, hidden, hidden, 1], random, 0.1)
        self.lagging = deepcopy(self.network)
        self._adam = Adam(self.network.arrays)
        self._random = random

    def __call__(self, inputs: Array, is_lagging: bool = False) -> Array:
        return (self.lagging if is_lagging else self.network)(inputs)[..., 0]

    def learn(self, inputs: Array, targets: Array, rate: float) -> None:
        layers = self.network.layers(inputs)
        errors = (layers[-1] - targets[:, None]).astype(np.float32)
        self.network.back(layers, errors / len(targets), self._adam.slopes)
        self._adam.step(rate)
        for lagging, array in zip(self.lagging.arrays, self.network.arrays, strict=True):
            lagging += _FOLLOWING * (array - lagging)

    def ascend(self, states: Array, width: int, starts: int) -> Array:
        """For each state, the best action that climbing Q's slope finds, of so many numbers from -1 to 1."""
        actions = self._random.uniform(-1, 1, (len(states) * starts, width)).astype(np.float32)
        inputs = np.hstack([states.repeat(starts, 0), actions])
        for step in range(_ASCENTS):
            slope = self.network.back(self.network.layers(inputs), np.ones((len(inputs), 1), np.float32))[:, -width:]
            slope /= np.abs(slope).max(1, keepdims=True) + 1e-12
            inputs[:, -width:] = np.clip(inputs[:, -width:] + slope / 2**step, -1, 1)
        best = self(inputs).reshape(-1, starts).argmax(1) + starts * np.arange(len(states))
        return inputs[best, -width:]
