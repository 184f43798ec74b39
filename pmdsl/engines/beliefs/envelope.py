"""Which vectors are the best at some belief: Lark's filter, with all its linear programs pivoted together.

A vector `v` is useless if a mixture of kept ones covers it. Its program is: minimise `gap`, where
`mixture + gap - slack = v` in each state. The program's prices are a belief, and if `v` beats every kept vector
there, the best vector at that belief is kept. That only adds a column, so each program goes on from where it was.
"""

from __future__ import annotations

import numpy as np

from pmdsl.core.arrays import Flags, Floats, Ints
from pmdsl.core.context import Context

TASK = "pruning plans"
# Both are shares of the largest value. A vector must win by the margin to be kept.
_MARGIN, _TIE = 1e-10, 1e-13
_CELLS = 2**19


def useful(vectors: Floats, context: Context) -> Ints:
    """The rows that make up the upper surface. Of equal rows, the first is taken."""
    shifted = (vectors - vectors.max(axis=0)) / (abs(vectors).max() or 1.0)
    shifted = shifted[:, shifted.min(axis=0) < -_TIE]
    if not shifted.size:
        return np.zeros(1, np.int64)
    size = shifted.shape[1] + 1
    context.reserve(4 * vectors.nbytes + 24 * size**2, "pruning these plans")
    surface = _Surface(shifted, context)
    # A spread of vectors in the first batch finds most of the surface early.
    waiting = np.random.default_rng(0).permutation(len(vectors))
    while len(waiting):
        batch = max(1, _CELLS // max(size**2, len(surface.kept), 128))
        surface.decide(waiting[:batch])
        waiting = waiting[batch:]
    return np.flatnonzero(surface.is_kept)


class _Surface:
    def __init__(self, vectors: Floats, context: Context) -> None:
        self.vectors, self.context = vectors, context
        states = vectors.shape[1]
        self.noise = np.random.default_rng(0).uniform(1, 2, states)
        self.merit = vectors @ self.noise / states
        self.is_kept, self.is_open = np.zeros(len(vectors), bool), np.ones(len(vectors), bool)
        self.kept = np.zeros(0, np.int64)
        self._keep_best(np.full((1, states), 1 / states))

    def decide(self, rows: Ints) -> None:
        """Keep or discard each of these."""
        states = self.vectors.shape[1]
        # Unequal nudges keep the simplex method from cycling.
        goals = np.column_stack([self.vectors[rows] + _TIE * self.noise, np.ones(len(rows))])
        inverse, gap_at = _first_basis(goals, self.vectors[self.kept[0]])
        # The kept vector at each place of a basis, or -1 for the gap and the slacks.
        basis = np.full(goals.shape, -1)
        basis[:, -1] = self.kept[0]
        pivots = np.zeros(len(rows), np.int64)
        while len(rows):
            self.context.check(TASK)
            each = np.arange(len(rows))
            amounts, prices = np.einsum("nij,nj->ni", inverse, goals), inverse[each, gap_at]
            near = np.flatnonzero(amounts[each, gap_at] <= _MARGIN)
            self.is_open[rows[near[self._is_covered(rows[near], basis[near], amounts[near])]]] = False

            beliefs = np.maximum(prices[:, :-1], 0)
            beliefs /= beliefs.sum(axis=1, keepdims=True)
            lead = (beliefs * goals[:, :-1]).sum(axis=1) - (beliefs @ self.vectors[self.kept].T).max(axis=1)
            is_winning = (lead > _MARGIN / 2) & self.is_open[rows]
            if is_winning.any():
                most = max(1, min(4 * len(self.kept), 8 * _CELLS // len(self.vectors)))
                self._keep_best(beliefs[is_winning][:most])

            gains = prices[:, :-1] @ self.vectors[self.kept].T
            best, slack = gains.argmax(axis=1), prices[:, :-1].argmin(axis=1)
            gain, is_slack = gains[each, best] + prices[:, -1], prices[each, slack] < -1e-11
            column = np.column_stack([self.vectors[self.kept[best]], np.ones(len(rows))])
            column[is_slack] = 0
            column[is_slack, slack[is_slack]] = -1
            direction = np.einsum("nij,nj->ni", inverse, column)
            blocks = direction > 1e-9
            blocks[each, gap_at] = False
            ratios = np.divide(np.maximum(amounts, 0), direction, out=np.full(goals.shape, np.inf), where=blocks)
            moves = (is_slack | (gain > _TIE)) & blocks.any(axis=1) & (pivots < 100 + 20 * states)
            # Where rounding leaves a program undecided, keeping its vector is safe.
            self._keep(rows[~moves & ~is_winning & self.is_open[rows]])

            at = np.flatnonzero(moves & self.is_open[rows])
            leaving = ratios[at].argmin(axis=1)
            pivot = inverse[at, leaving] / direction[at, leaving, None]
            inverse[at] -= direction[at, :, None] * pivot[:, None]
            inverse[at, leaving] = pivot
            basis[at, leaving] = np.where(is_slack[at], -1, self.kept[best[at]])
            pivots[at] += 1
            left = self.is_open[rows]
            rows, goals, inverse, gap_at, basis, pivots = (
                x[left] for x in (rows, goals, inverse, gap_at, basis, pivots)
            )

    def _is_covered(self, rows: Ints, basis: Ints, amounts: Floats) -> Flags:
        """Check each mixture on the vectors themselves, so that drift in a basis never discards one."""
        weights = np.maximum(amounts, 0) * (basis >= 0)
        mixtures = np.einsum("ni,nis->ns", weights, self.vectors[basis]) / weights.sum(axis=1, keepdims=True)
        is_covered: Flags = (self.vectors[rows] - mixtures).max(axis=1) <= _MARGIN
        return is_covered

    def _keep_best(self, beliefs: Floats) -> None:
        rows = np.flatnonzero(self.is_open)
        values = beliefs @ self.vectors[rows].T
        # Of those that tie, the best in a second direction also wins somewhere nearby.
        merits = np.where(values >= values.max(axis=1, keepdims=True) - _TIE, self.merit[rows], -np.inf)
        best = (merits >= merits.max(axis=1, keepdims=True) - _TIE).argmax(axis=1)
        self._keep(rows[sorted(set(best.tolist()))])

    def _keep(self, rows: Ints) -> None:
        self.is_kept[rows], self.is_open[rows] = True, False
        self.kept = np.append(self.kept, rows)


def _first_basis(goals: Floats, vector: Floats) -> tuple[Floats, Ints]:
    """The inverse of the basis whose mixture is one vector, and the place of the gap: the state without slack."""
    each, states = np.arange(len(goals)), len(vector)
    gap_at = (goals[:, :-1] - vector).argmax(axis=1)
    slacks = -np.eye(states + 1)
    slacks[:, -1] = np.append(vector, 1.0)
    inverse = np.tile(slacks, (len(goals), 1, 1))
    inverse[:, :-1] -= slacks[gap_at][:, None]
    inverse[each, gap_at] = -slacks[gap_at]
    return inverse, gap_at
