"""Solve a chain by taking its states out one at a time, from the last (Grassmann, Taksar and Heyman).

Nothing is ever subtracted, so tiny chances keep their digits. `band[i, reach + j - i]` is the chance from i to j.
"""

from __future__ import annotations

import numpy as np

from pmdsl.core.arrays import Floats, Ints
from pmdsl.core.context import Context
from pmdsl.core.errors import LimitReached
from pmdsl.core.kernel import Kernel

_BUDGET = 2 * 10**8
_LEAST_PIVOT = 1e-290


@Kernel
def _take_out(band: Floats, exits: Floats, gains: Floats, pivots: Floats, last: int, first: int) -> None:
    reach = band.shape[1] // 2
    for k in range(last - 1, first - 1, -1):
        low = max(k - reach, 0)
        leaving = band[k, reach + low - k : reach]
        pivots[k] = exits[k] + leaving.sum()
        for i in range(low, k if pivots[k] > _LEAST_PIVOT else low):
            share = band[i, reach + k - i] / pivots[k]
            if share > 0:
                row = band[i, reach + low - i : reach + k - i]
                for j in range(k - low):
                    row[j] += share * leaving[j]
                exits[i] += share * exits[k]
                gains[i] += share * gains[k]


@Kernel
def _put_back(band: Floats, gains: Floats, pivots: Floats, is_visits: bool) -> tuple[Floats, Ints]:
    """The expected gain from each state; or its visits, which may span any range, times powers of two."""
    reach = band.shape[1] // 2
    values, powers = np.ones(len(band)), np.zeros(len(band), np.int64)
    for k in range(1 if is_visits else 0, len(band)):
        low, total = max(k - reach, 0), 0.0 if is_visits else gains[k]
        for i in range(low, k):
            total += values[i] * (band[i, reach + k - i] if is_visits else band[k, reach + i - k])
        values[k] = max(min(total / pivots[k], 1e300), -1e300)
        if is_visits:
            powers[k], top = powers[k - 1], values[low : k + 1].max()
            if top > 1e9 or top < 1e-9:
                shift = int(np.log2(max(top, 1e-300)))
                for i in range(low, k + 1):
                    values[i] *= 2.0**-shift
                    powers[i] += shift
    return values, powers


def solve_band(
    sources: Ints, targets: Ints, chances: Floats, exits: Floats, gains: Floats | None, context: Context
) -> Floats:
    """With `gains`, their expected total from each state until an exit. Without, the stationary distribution."""
    size, reach = len(exits), int(np.abs(sources - targets).max(initial=0))
    band, pivots, exits = np.zeros((size, 2 * reach + 1)), np.zeros(size), exits.copy()
    np.add.at(band, (sources, reach + targets - sources), chances)
    own = np.zeros(size) if gains is None else gains.copy()
    seconds = size * (5e-6 + 1.5e-7 * reach * min(reach, size / 3))
    kernel, stride = _take_out.choose(seconds, context), max(1, _BUDGET // (reach + 5) ** 2)
    for last in range(size, 0, -stride):
        context.check("solving the chain", 1 - last / size)
        kernel(band, exits, own, pivots, last, max(last - stride, 0))
    if pivots[gains is None :].min(initial=1) <= _LEAST_PIVOT:
        raise LimitReached("some states of this chain are left so rarely that floats cannot hold the chance")
    values, powers = _put_back.choose(size * (5e-6 + 3e-7 * reach), context)(band, own, pivots, gains is None)
    if gains is not None:
        if np.abs(values).max(initial=0) >= 1e300:
            raise LimitReached("from some states the expected total is too large for a float")
        return values
    values = np.ldexp(values, np.maximum(powers - powers.max(), -2000))
    return np.asarray(values / values.sum())
