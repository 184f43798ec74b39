"""Point-based search over a finite horizon, with the number of steps left made part of the state."""

from __future__ import annotations

import numpy as np

from pmdsl.core import limits
from pmdsl.core.arrays import Floats, offsets
from pmdsl.core.context import Context
from pmdsl.engines.beliefs import point_based
from pmdsl.engines.beliefs.model import Hidden, Plans


def solve(
    model: Hidden, belief: Floats, horizon: int, tolerance: float, seconds: float, context: Context
) -> list[Plans]:
    """Item `k - 1` has the plans for `k` steps left. The bounds are those of the whole horizon."""
    size, actions = model.rewards.shape
    limits.require(horizon * len(model.chances), limits.TRANSITIONS, "transitions over the horizon")
    context.reserve(100.0 * horizon * len(model.chances), "the steps of the horizon", "try a shorter one")
    # State 0 is the end, and the states with k steps left follow those with k - 1.
    targets = np.maximum(1 + size * (np.arange(horizon)[:, None] - 1) + model.targets, 0)
    targets[0], ends = 0, np.zeros(actions, np.int64)
    counted = Hidden(
        model.signal_count,
        offsets(np.append(ends + 1, np.tile(np.diff(model.starts), horizon))),
        np.append(ends, targets),
        np.append(ends, np.tile(model.signals, horizon)),
        np.append(ends + 1.0, np.tile(model.chances, horizon)),
        np.vstack([ends, np.tile(model.rewards, (horizon, 1))]),
        model.discount,
    )
    plans = point_based.solve(
        counted, np.append(np.zeros(1 + size * (horizon - 1)), belief), tolerance, seconds, context
    )
    return [plans._replace(vectors=part) for part in np.split(plans.vectors[:, 1:], horizon, axis=1)]
