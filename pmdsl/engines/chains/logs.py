"""The forward and backward passes in logarithms, which lose no state. The arguments are as in `scaled.py`."""

from __future__ import annotations

import numpy as np

from pmdsl.core.arrays import Floats, Ints
from pmdsl.core.kernel import Kernel
from pmdsl.engines.chains.scaled import NEVER

# A term this far below the largest does not change their sum.
_NEGLIGIBLE = -45.0


@Kernel
def log_forward(
    starts: Ints,
    sources: Ints,
    logs: Floats,
    prior: Floats,
    moves: Ints,
    codes: Ints,
    table: Floats,
    state: Floats,
    kept: Floats,
) -> tuple[float, int]:
    """`state` is the logs of a distribution. It returns the log likelihood, and where nothing was left or -1."""
    size = len(state)
    ahead, log = np.empty(size), 0.0
    for t in range(len(codes)):
        matrix, top = moves[t] - 1, NEVER
        for j in range(size):
            best = prior[j]
            if matrix >= 0:
                best, total = NEVER, 0.0
                for k in range(starts[matrix, j], starts[matrix, j + 1]):
                    best = max(best, state[sources[k]] + logs[k])
                for k in range(starts[matrix, j], starts[matrix, j + 1] if best > NEVER / 2 else 0):
                    gap = state[sources[k]] + logs[k] - best
                    total += np.exp(gap) if gap > _NEGLIGIBLE else 0.0
                best += np.log(total) if total > 1 else 0.0
            ahead[j] = max(best + table[codes[t], j], NEVER)
            top = max(top, ahead[j])
        if top < NEVER / 2:
            return log, t
        total = 0.0
        for j in range(size):
            state[j] = ahead[j] - top
            total += np.exp(state[j]) if state[j] > _NEGLIGIBLE else 0.0
        rest = np.log(total)
        log += top + rest
        for j in range(size):
            state[j] -= rest
            if len(kept):
                kept[t, j] = state[j]
    return log, -1


@Kernel
def log_backward(
    starts: Ints, sources: Ints, logs: Floats, moves: Ints, state: Floats, kept: Floats, counts: Floats
) -> None:
    """Turn the forward logs in `kept` into posteriors, and add each transition's posterior to `counts`.

    `state` carries the posterior, which each state hands back to its sources in proportion to what they gave it.
    """
    size = len(state)
    for t in range(len(moves) - 1, -1, -1):
        matrix = moves[t] - 1
        for j in range(size):
            kept[t + 1, j] = state[j]
            state[j] = np.exp(max(kept[t, j], -800.0)) if matrix < 0 else 0.0
        for j in range(size if matrix >= 0 else 0):
            if kept[t + 1, j] > 0:
                best, total = NEVER, 0.0
                for k in range(starts[matrix, j], starts[matrix, j + 1]):
                    best = max(best, kept[t, sources[k]] + logs[k])
                for k in range(starts[matrix, j], starts[matrix, j + 1]):
                    total += np.exp(max(kept[t, sources[k]] + logs[k] - best, -800.0))
                for k in range(starts[matrix, j], starts[matrix, j + 1]):
                    share = kept[t + 1, j] * np.exp(max(kept[t, sources[k]] + logs[k] - best, -800.0)) / total
                    state[sources[k]] += share
                    counts[k] += share
