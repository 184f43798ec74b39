"""What a trellis is made of, in the forms that the kernels take: its matrices, and chunks of likelihoods."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pmdsl.core.arrays import Floats, Ints
from pmdsl.core.context import Context
from pmdsl.core.kernel import MOST_UNROLLED, width_of
from pmdsl.engines.chains.scaled import NEVER
from pmdsl.engines.states.space import Matrix

# Far enough below the kernels' floor to be noticed as lost, and far enough above 0 not to be taken for it.
_LEAST_LOG = -550.0
_MIXING_CHANCE = 1e-60
# A share at the floor, times a chance below this, could underflow to 0 unnoticed.
_SAFE_CHANCE = 1e-100


def finite_logs(chances: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.asarray(np.maximum(np.log(chances), NEVER))


class Moves:
    """The first step's distribution, and the matrices of moves 1, 2 and so on.

    `exact_logs` gives the logs of a matrix's chances where some are too small for floats.
    """

    def __init__(self, prior: Floats, matrices: Sequence[Matrix], exact_logs: dict[int, Floats] | None = None) -> None:
        self.prior = prior
        self.matrices = matrices
        self.exact_logs = exact_logs or {}
        self.size = size = len(prior)
        self.ends = np.cumsum([0, *(len(matrix.chances) for matrix in matrices)])
        self.starts = np.array([matrix.starts() + end for matrix, end in zip(matrices, self.ends, strict=False)])
        self.sources = np.concatenate([matrix.sources for matrix in matrices])
        self.chances = np.concatenate([matrix.chances for matrix in matrices])
        most, least = max(len(matrix.chances) for matrix in matrices), self.chances.min(initial=1)
        self.is_dense = size <= MOST_UNROLLED or (4 * most > size**2 and len(matrices) * size**2 < 10 * self.ends[-1])
        self.work = size**2 if self.is_dense else 3 * most + size
        self.is_mixing = self.ends[-1] == len(matrices) * size**2 and least > _MIXING_CHANCE
        self.is_safe = least > _SAFE_CHANCE
        self.width = width_of(size)

    @cached_property
    def dense(self) -> Floats:
        return np.array([matrix.dense() for matrix in self.matrices]) if self.is_dense else np.zeros((0, 1, 1))

    @cached_property
    def turned(self) -> Floats:
        return np.ascontiguousarray(self.dense.transpose(0, 2, 1))

    @cached_property
    def logs(self) -> Floats:
        logs = finite_logs(self.chances)
        for place, exact in self.exact_logs.items():
            logs[self.ends[place] : self.ends[place + 1]] = exact
        return logs

    @cached_property
    def dense_logs(self) -> Floats:
        logs = np.full(self.dense.shape, NEVER)
        for place, matrix in enumerate(self.matrices if self.is_dense else ()):
            logs[place, matrix.sources, matrix.targets] = self.logs[self.ends[place] : self.ends[place + 1]]
        return logs

    def with_powers(self, move: int, powers: Sequence[int], context: Context) -> Moves:
        """These moves, and after them one for each power of this move's matrix."""
        matrices, exact = list(self.matrices), {}
        for power in powers:
            logs = _log_power(self.matrices[move - 1].dense(), power, context)
            targets, sources = np.isfinite(logs.T).nonzero()
            exact[len(matrices)] = logs[sources, targets]
            matrices.append(Matrix(self.size, sources, targets, np.exp(np.maximum(logs[sources, targets], _LEAST_LOG))))
        return Moves(self.prior, matrices, exact)


class Likelihoods:
    """`logs` has a row for each state and a column for each code, and may hold -inf.

    A table for the kernels has a row for each code, unless their loops are unrolled.
    """

    def __init__(self, logs: Floats) -> None:
        self.logs = logs
        self._tables: dict[tuple[str, bool], Floats] = {}

    @cached_property
    def offsets(self) -> Floats:
        tops: Floats = self.logs.max(axis=0)
        return tops if tops.min() > -math.inf else np.where(tops > -math.inf, tops, 0)

    def scaled(self, width: tuple[int, ...], is_mixing: bool, room: Floats | None = None) -> Floats:
        """Divided so that each code's largest is 1. It is written into `room`, if that is just large enough.

        What is too small is raised, for the kernel to notice, or for a mixing chain set to 0.
        """
        if (key := ("dropped" if is_mixing else "raised", len(width) > 1)) not in self._tables:
            is_roomy = room is not None and room.size == self.logs.size
            table = room.ravel() if room is not None and is_roomy else np.empty(self.logs.size)
            gaps = np.subtract(self.logs, self.offsets, out=table.reshape(self.logs.shape) if key[1] else None)
            if (least := gaps.min()) < _LEAST_LOG:
                np.maximum(gaps, _LEAST_LOG, out=gaps, where=is_mixing or least > -math.inf or gaps > -math.inf)
            np.exp(gaps, out=gaps)
            if is_mixing and least < _LEAST_LOG:
                gaps *= gaps > 1e-230
            if not key[1]:
                table.reshape(gaps.T.shape)[:] = gaps.T
            self._tables[key] = gaps if key[1] else table.reshape(gaps.T.shape)
        return self._tables[key]

    def finite(self, width: tuple[int, ...] = ()) -> Floats:
        if (key := ("finite", len(width) > 1)) not in self._tables:
            logs = self.logs if self.logs.min() > NEVER else np.maximum(self.logs, NEVER)
            self._tables[key] = np.require(logs if key[1] else logs.T, requirements=("C", "W"))
        return self._tables[key]


class Chunk(NamedTuple):
    """Some positions in a row, from `first`. `notes` is whatever the maker wants back with the chunk's posteriors.

    With `is_own`, the likelihoods serve this chunk alone.
    """

    first: int
    moves: Ints
    codes: Ints
    likelihoods: Likelihoods
    is_own: bool = False
    notes: Any = None

    @property
    def last(self) -> int:
        return self.first + len(self.codes)


def _log_power(matrix: Floats, power: int, context: Context) -> Floats:
    with np.errstate(divide="ignore"):
        square = np.log(matrix)
    result = None
    while True:
        if power & 1:
            result = square if result is None else _log_product(result, square, context)
        if not (power := power >> 1):
            assert result is not None
            return result
        square = _log_product(square, square, context)


def _log_product(left: Floats, right: Floats, context: Context) -> Floats:
    """The product of two transition matrices that are given as logs."""
    context.check("taking a power of the matrix")
    with np.errstate(divide="ignore"):
        logs: Floats = np.log(np.exp(left) @ np.exp(right))
    is_doubtful = logs < _LEAST_LOG
    if is_doubtful.any():
        is_doubtful &= np.isfinite(left).astype(np.float32) @ np.isfinite(right).astype(np.float32) > 0
    for row in np.flatnonzero(is_doubtful.any(axis=1)).tolist():
        context.check()
        terms = left[row, :, None] + right[:, is_doubtful[row]]
        logs[row, is_doubtful[row]] = np.log(np.exp(terms - terms.max(axis=0)).sum(axis=0)) + terms.max(axis=0)
    # Rounding would otherwise double with each squaring.
    return np.asarray(logs - np.log(np.exp(logs).sum(axis=1, keepdims=True)))
