"""The forward and backward passes in scaled floats, and Viterbi's in logarithms.

Each position of a chunk has a move, which picks its matrix, and a code, which picks its row of likelihoods.
Move 0 begins a sequence. The matrices are `dense`, or if that is empty, listed by target in `starts`, `sources`
and `chances`. Where the states are few, `width` lets the compiler unroll the loops.
"""

from __future__ import annotations

import numpy as np

from pmdsl.core.arrays import Floats, Ints
from pmdsl.core.kernel import Kernel, helper, scratch

# A share below this is dropped, so that nothing underflows unnoticed.
FLOOR = 1e-200
# Kernels meet no infinity, so this stands for the log of 0.
NEVER = -1e300
MIXING, LOWER, UPPER = 0, 1, 2
_RESCALE, _TOO_LITTLE = 1e-30, 1e-100


@helper
def _likelihood(width: tuple[int, ...], table: Floats, code: np.uint64, state: int) -> float:
    # Unrolled code can read the table as it was made, with a row for each state.
    likelihood: float = table[state, code] if len(width) > 1 else table[code, state]
    return likelihood


@helper
def _times_dense(shares: Floats, dense: Floats, matrix: int, result: Floats, size: int) -> None:
    for j in range(size):
        result[j] = 0.0
    whole = size - size % 4
    for i in range(0, whole, 4):
        a, b, c, d = shares[i], shares[i + 1], shares[i + 2], shares[i + 3]
        for j in range(size):
            first = a * dense[matrix, i, j] + b * dense[matrix, i + 1, j]
            result[j] += first + c * dense[matrix, i + 2, j] + d * dense[matrix, i + 3, j]
    for i in range(whole, size):
        a = shares[i]
        for j in range(size):
            result[j] += a * dense[matrix, i, j]


@Kernel
def forward(
    width: tuple[int, ...],
    dense: Floats,
    starts: Ints,
    sources: Ints,
    chances: Floats,
    prior: Floats,
    moves: Ints,
    codes: Ints,
    table: Floats,
    offsets: Floats,
    state: Floats,
    kept: Floats,
    mode: int,
) -> tuple[float, int, bool]:
    """Carry `state` through the chunk, and write it to `kept` unless that is empty.

    It returns the log of the factors taken out, the position at which nothing was left or -1, and whether it lost
    a share that may matter. Where every state leads to every other (`MIXING`), a lost share is made up at the next
    step. `LOWER` drops tiny shares and `UPPER` raises them, so the truth lies between those two.
    """
    size = len(width) - 1 if len(width) > 1 else len(state)
    shares, ahead = scratch(width, (size,)), scratch(width, (size,))
    for j in range(size):
        shares[j] = state[j]
    log, is_lost = 0.0, False
    for t in range(len(codes)):
        matrix, code = moves[t] - 1, np.uint64(codes[t])
        if matrix < 0:
            total = 0.0
            for j in range(size):
                total += shares[j]
            log += np.log(total)
            for j in range(size):
                ahead[j] = prior[j]
        elif len(width) > 1 or len(dense):
            _times_dense(shares, dense, matrix, ahead, size)
        else:
            for j in range(size):
                total = 0.0
                if _likelihood(width, table, code, j) > 0:
                    for k in range(np.uint64(starts[matrix, j]), np.uint64(starts[matrix, j + 1])):
                        total += shares[np.uint64(sources[k])] * chances[k]
                ahead[j] = total
        total = 0.0
        if mode == MIXING:
            for j in range(size):
                shares[j] = ahead[j] * _likelihood(width, table, code, j)
                total += shares[j]
        else:
            lift = FLOOR if mode == UPPER else 0.0
            for j in range(size):
                share = ahead[j] * _likelihood(width, table, code, j)
                is_lost |= (share < FLOOR) & (ahead[j] > 0) & (_likelihood(width, table, code, j) > 0)
                shares[j] = share if share >= FLOOR else lift if _likelihood(width, table, code, j) > 0 else 0.0
                total += shares[j]
        log += offsets[code]
        if total < _RESCALE:
            is_lost |= total < _TOO_LITTLE and mode == MIXING
            if total < FLOOR:
                return log, t, is_lost
            log += np.log(total)
            for j in range(size):
                shares[j] /= total
        if len(kept):
            for j in range(size):
                kept[t, j] = shares[j]
    for j in range(size):
        state[j] = shares[j]
    return log, -1, is_lost


@Kernel
def backward(
    width: tuple[int, ...],
    turned: Floats,
    starts: Ints,
    sources: Ints,
    chances: Floats,
    moves: Ints,
    codes: Ints,
    table: Floats,
    state: Floats,
    kept: Floats,
    ratios: Floats,
) -> None:
    """Turn the forward shares in `kept`, whose row 0 is the position before the chunk, into posteriors.

    `turned` is the dense matrices transposed, and `state` carries the backward message. Unless `ratios` is empty,
    it gets what multiplies the earlier share and the chance of a transition to give that transition's posterior.
    """
    size = len(width) - 1 if len(width) > 1 else len(state)
    behind, weighed = scratch(width, (size,)), scratch(width, (size,))
    total = 0.0
    for j in range(size):
        behind[j] = state[j]
        total += kept[len(codes), j] * behind[j]
    for t in range(len(codes) - 1, -1, -1):
        matrix, code = moves[t] - 1, np.uint64(codes[t])
        if total < 1e-3 or total > 1e3:
            for j in range(size):
                behind[j] = behind[j] / total if kept[t + 1, j] > 0 else 0.0
            total = 1.0
        scale = 1 / total
        for j in range(size):
            weighed[j] = behind[j] * _likelihood(width, table, code, j) if kept[t + 1, j] > 0 else 0.0
            kept[t + 1, j] *= behind[j] * scale
        if matrix < 0:
            for i in range(size):
                behind[i] = 1.0
        elif len(width) > 1 or len(turned):
            _times_dense(weighed, turned, matrix, behind, size)
        else:
            for i in range(size):
                behind[i] = 0.0
            for j in range(size):
                if weighed[j] > 0:
                    for k in range(np.uint64(starts[matrix, j]), np.uint64(starts[matrix, j + 1])):
                        behind[np.uint64(sources[k])] += weighed[j] * chances[k]
        total = 0.0
        for i in range(size):
            total += kept[t, i] * behind[i]
        if len(ratios) and matrix >= 0:
            scale = 1 / total
            for j in range(size):
                ratios[t, j] = weighed[j] * scale
    for j in range(size):
        state[j] = behind[j]


@Kernel
def add_rows(codes: Ints, rows: Floats, totals: Floats) -> None:
    for t in range(len(codes)):
        for j in range(rows.shape[1]):
            totals[codes[t], j] += rows[t, j]


@Kernel
def best_forward(
    width: tuple[int, ...],
    dense: Floats,
    starts: Ints,
    sources: Ints,
    logs: Floats,
    prior: Floats,
    moves: Ints,
    codes: Ints,
    table: Floats,
    kept: Floats,
) -> None:
    """The log probability of the best path to each state. Row 0 of `kept` is the position before the chunk."""
    # Past four states, vector instructions beat unrolling here.
    size = len(width) - 1 if 1 < len(width) <= 5 else len(prior)
    scores, ahead = scratch(width, (size,)), scratch(width, (size,))
    for j in range(size):
        scores[j] = kept[0, j]
    whole = size - size % 4
    for t in range(len(codes)):
        matrix, code = moves[t] - 1, np.uint64(codes[t])
        if matrix < 0:
            best = NEVER
            for j in range(size):
                best = max(best, scores[j])
            for j in range(size):
                ahead[j] = best + prior[j]
        elif len(width) > 1 or len(dense):
            for j in range(size):
                ahead[j] = NEVER
            for i in range(0, whole, 4):
                a, b, c, d = scores[i], scores[i + 1], scores[i + 2], scores[i + 3]
                for j in range(size):
                    first = max(a + dense[matrix, i, j], b + dense[matrix, i + 1, j])
                    second = max(c + dense[matrix, i + 2, j], d + dense[matrix, i + 3, j])
                    ahead[j] = max(ahead[j], max(first, second))
            for i in range(whole, size):
                a = scores[i]
                for j in range(size):
                    ahead[j] = max(ahead[j], a + dense[matrix, i, j])
        else:
            for j in range(size):
                best = NEVER
                for k in range(np.uint64(starts[matrix, j]), np.uint64(starts[matrix, j + 1])):
                    best = max(best, scores[np.uint64(sources[k])] + logs[k])
                ahead[j] = best
        for j in range(size):
            scores[j] = max(ahead[j] + _likelihood(width, table, code, j), NEVER)
            kept[t + 1, j] = scores[j]


@Kernel
def best_backward(
    width: tuple[int, ...],
    dense: Floats,
    starts: Ints,
    sources: Ints,
    logs: Floats,
    moves: Ints,
    kept: Floats,
    path: Ints,
) -> None:
    """From the last state of `path`, fill in the others. Laid out as `kept` is. A tie goes to the earlier state."""
    size = len(width) - 1 if len(width) > 1 else kept.shape[1]
    state = np.uint64(path[len(moves)])
    for t in range(len(moves) - 1, -1, -1):
        matrix, best, chosen = moves[t] - 1, 4 * NEVER, 0
        if matrix < 0:
            for i in range(size):
                if kept[t, i] > best:
                    best, chosen = kept[t, i], i
        elif len(width) > 1:
            # Taking the states in pairs halves the chain of comparisons that each must wait for.
            for i in range(0, size, 2):
                other = min(i + 1, size - 1)
                first, second = kept[t, i] + dense[matrix, i, state], kept[t, other] + dense[matrix, other, state]
                better = i + (second > first)
                chosen = better if i == 0 or max(first, second) > best else chosen
                best = max(first, second) if i == 0 else max(best, max(first, second))
        else:
            for k in range(np.uint64(starts[matrix, state]), np.uint64(starts[matrix, state + np.uint64(1)])):
                score = kept[t, np.uint64(sources[k])] + logs[k]
                chosen = sources[k] if score > best else chosen
                best = max(best, score)
        path[t], state = chosen, np.uint64(chosen)
