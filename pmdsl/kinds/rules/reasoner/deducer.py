"""Knowledge as one vector K, and inference as a network D with D(K) ≥ K.

Each sentence has a learned vector. K starts as the least vector above 0 and above those of the facts,
and entails a sentence when it is above that sentence's vector in every coordinate.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from pmdsl.core.arrays import Array, Flags, Ints
from pmdsl.core.context import Context
from pmdsl.engines.neural.network import Adam, Network

_SPARE = 8
_SHARPNESS, _RATE, _BATCH = 8.0, 6e-3, 128
_SOFTNESS = 4.0


class Deducer:
    def __init__(self, sentences: int, steps: int, hidden: int, random: np.random.Generator) -> None:
        self.steps, width = steps, sentences + _SPARE
        # Each sentence starts with a coordinate of its own, so that no two are confused at first.
        self.meanings = (2 * np.eye(sentences, width) - 1 + random.normal(0, 0.02, (sentences, width))).astype(
            np.float32
        )
        self.network = Network([width, hidden, width], random, 0.1)
        self.network.arrays[-1] -= 0.5

    def encoded(self, facts: Flags) -> Array:
        known = np.zeros((len(facts), self.meanings.shape[1]), np.float32)
        for sentence, place in zip(*np.nonzero(self.meanings > 0), strict=True):
            np.maximum(known[:, place], facts[:, sentence] * self.meanings[sentence, place], out=known[:, place])
        return known

    def thought(self, known: Array) -> Array:
        """D, so many times."""
        for _ in range(self.steps):
            known = known + _gain(self.network(np.tanh(known)))
        return known

    def entailed(self, known: Array) -> Flags:
        return np.asarray(self._gaps(known)[0] <= 0)

    def _gaps(self, known: Array) -> tuple[Array, Ints]:
        """How far each sentence sticks out above K, and in which coordinate. As K ≥ 0, few can."""
        places = np.argsort(-self.meanings, 1)[:, : max(int((self.meanings > 0).sum(1).max()), 1)]
        gaps = np.take_along_axis(self.meanings, places, 1) - known[:, places]
        return gaps.max(2), places[np.arange(len(places)), gaps.argmax(2)]

    def train(self, cases: Callable[[int], tuple[Flags, Flags, Array]], updates: int, context: Context) -> None:
        """`cases` gives facts, which sentences should be entailed, and how much each verdict counts."""
        adam, calm = Adam([self.meanings, *self.network.arrays]), 0
        for update in range(updates):
            context.check("training the reasoner", update / updates)
            facts, truths, weights = cases(_BATCH)
            known, passes = self.encoded(facts), []
            for _ in range(self.steps):
                passes.append(self.network.layers(np.tanh(known)))
                known = known + _gain(passes[-1][-1])
            gaps, places = self._gaps(known)
            # The slope of a logistic loss on the gap.
            pulls = weights * (truths - (1 - np.tanh(_SHARPNESS / 2 * gaps)) / 2).astype(np.float32) / len(facts)
            calm = 0 if (weights * (truths != (gaps <= 0))).any() else calm + 1
            if calm == 100:
                return
            rows, sentences, width = np.arange(len(facts))[:, None], np.arange(len(self.meanings)), known.shape[1]
            slope = (
                -np.bincount((rows * width + places).ravel(), pulls.ravel(), known.size)
                .reshape(known.shape)
                .astype(np.float32)
            )
            for layers in reversed(passes):
                opened = (1 + np.tanh(_SOFTNESS / 2 * layers[-1])) / 2
                slope = slope + self.network.back(layers, slope * opened, adam.slopes[1:]) * (1 - layers[0] ** 2)
            shape = self.meanings.shape
            adam.slopes[0][:] = np.bincount(
                (sentences * width + places).ravel(), pulls.ravel(), self.meanings.size
            ).reshape(shape)
            adam.slopes[0][:] += (facts.T.astype(np.float32) @ slope) * (self.meanings > 0)
            scale = np.sqrt(sum(float(np.vdot(own, own)) for own in adam.slopes))
            for own in adam.slopes if scale > 1 else ():
                own /= scale
            adam.step(_RATE * min(1, 2 - 2 * update / updates))


def _gain(outputs: Array) -> Array:
    """Never negative, so no knowledge is lost."""
    sums = np.maximum(_SOFTNESS * outputs, -30)
    return np.asarray((np.maximum(sums, 0) + np.log1p(np.exp(-np.abs(sums)))) / _SOFTNESS)
