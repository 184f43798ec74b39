"""A feed-forward network of rectified units, and Adam to train it."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from pmdsl.core.arrays import Array


class Network:
    """`arrays` are each layer's weights and biases in turn. Its last layer is linear."""

    def __init__(self, sizes: Sequence[int], random: np.random.Generator, last_scale: float = 1) -> None:
        self.arrays: list[Array] = []
        for inputs, outputs in pairwise(sizes):
            weights = random.normal(0, np.sqrt(2 / inputs), (inputs, outputs)).astype(np.float32)
            self.arrays += [weights, np.zeros(outputs, np.float32)]
        self.arrays[-2] *= last_scale

    def layers(self, inputs: Array) -> list[Array]:
        """The inputs, and what each layer makes of them."""
        found = [inputs]
        for place in range(0, len(self.arrays), 2):
            sums = found[-1] @ self.arrays[place]
            sums += self.arrays[place + 1]
            found.append(np.maximum(sums, 0, out=sums) if place + 2 < len(self.arrays) else sums)
        return found

    def __call__(self, inputs: Array) -> Array:
        return self.layers(inputs)[-1]

    def back(self, layers: Sequence[Array], slope: Array, slopes: Sequence[Array] = ()) -> Array:
        """From the slope at the outputs, that at the inputs. Those of the arrays are added to `slopes`."""
        for place in reversed(range(len(layers) - 1)):
            if slopes:
                slopes[2 * place][:] += layers[place].T @ slope
                slopes[2 * place + 1][:] += slope.sum(0)
            slope = slope @ self.arrays[2 * place].T
            slope = slope * (layers[place] > 0) if place else slope
        return slope


class Adam:
    """Callers add to `slopes`, and `step` moves the arrays down them."""

    def __init__(self, arrays: Sequence[Array]) -> None:
        self.arrays = arrays
        self.slopes, self._means, self._squares = ([np.zeros_like(x) for x in arrays] for _ in range(3))
        self._steps = 0

    def step(self, rate: float) -> None:
        self._steps += 1
        rate *= (1 - 0.99**self._steps) ** 0.5 / (1 - 0.9**self._steps)
        for array, slope, mean, square in zip(self.arrays, self.slopes, self._means, self._squares, strict=True):
            # The tiny term keeps these from fading into the subnormal floats, which are slow.
            slope += 1e-15
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope * slope - square)
            array -= rate * mean / (np.sqrt(square) + 1e-8)
            slope[:] = 0
