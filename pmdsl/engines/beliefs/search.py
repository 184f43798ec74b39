"""The exact value of one belief over a finite horizon, from the beliefs that it can lead to."""

from __future__ import annotations

import math

import numpy as np

from pmdsl.core import limits
from pmdsl.core.arrays import Floats
from pmdsl.core.context import Context
from pmdsl.core.errors import LimitReached
from pmdsl.engines.beliefs.model import Hidden
from pmdsl.engines.beliefs.steps import Steps

_TASK = "searching the beliefs"
# Beliefs that agree to about 14 decimals are one. That moves a value by no more than rounding does.
_GRID = 2.0**46
_MOST_BELIEFS = 500_000
_MOST_CELLS_SEEN = 1_000_000_000
_MOST_UPDATES = 10_000_000_000


def solve(model: Hidden, belief: Floats, horizon: int, context: Context) -> tuple[float, Floats]:
    """The optimal value, and that of each first action."""
    if horizon <= 1 or not model.discount:
        now = belief @ model.rewards * (horizon > 0)
        return float(now.max()), now
    steps = Steps(model, context)
    # A belief is expanded once, at the first depth that reaches it. Those one step from the end are never stored.
    numbers = {_keys(belief[None])[0]: 0}
    level = belief[None].astype(float)
    rewards, lasts, links = [], [], []
    done = seen = link_count = 0
    for depth in range(horizon - 1):
        found = [level[:0]]
        for first in range(0, len(level), steps.batch):
            context.check(_TASK)
            beliefs = level[first : first + steps.batch]
            branches, joint = steps.forward(beliefs)
            pairs = branches // steps.signals
            _require(seen + joint.size * (len(level) - first) / len(beliefs), _MOST_CELLS_SEEN, horizon, depth)
            seen += joint.size
            rewards.append(beliefs @ model.rewards)
            lasts.append(np.bincount(pairs, (joint @ model.rewards).max(axis=1)))
            if depth < horizon - 2:
                chances, known = joint.sum(axis=1), len(numbers)
                joint /= chances[:, None]
                children = np.array([numbers.setdefault(key, len(numbers)) for key in _keys(joint)])
                distinct, places = np.unique(children, return_index=True)
                found.append(joint[places[distinct >= known]])
                links.append((done * steps.actions + pairs, children, chances))
                link_count += len(pairs)
                _require(len(numbers), min(_MOST_BELIEFS, limits.TABLE_CELLS // steps.states), horizon, depth)
                _require(link_count, limits.TABLE_CELLS, horizon, depth)
                context.reserve(len(numbers) * (24 * steps.states + 150) + 64 * link_count, "the tree of beliefs")
            done += len(beliefs)
        if not len(level := np.concatenate(found)):
            break

    now = np.concatenate(rewards)
    worth = now + model.discount * np.concatenate(lasts).reshape(now.shape)
    if links:
        pairs, children, chances = map(np.concatenate, zip(*links, strict=True))
        # Steps that the discount shrinks by more than 1e-30 change no digit.
        sweeps = min(horizon - 2, math.inf if model.discount == 1 else math.ceil(-70 / math.log(model.discount)))
        _require(sweeps, _MOST_UPDATES // (link_count + 2000), horizon, 0)
        for sweep in range(int(sweeps)):
            context.check(_TASK, sweep / sweeps)
            ahead = np.bincount(pairs, chances * worth.max(axis=1)[children], now.size)
            worth = now + model.discount * ahead.reshape(now.shape)
    return float(worth[0].max()), worth[0].copy()


def _keys(beliefs: Floats) -> list[bytes]:
    keys: list[bytes] = np.rint(beliefs * _GRID).view(f"V{8 * beliefs.shape[1]}").ravel().tolist()
    return keys


def _require(amount: float, limit: int, horizon: int, depth: int) -> None:
    if amount > limit:
        shorter = f"a horizon of at most {depth + 2}" if 0 < depth < horizon - 2 else "a shorter horizon"
        raise LimitReached(f"the tree of beliefs is too large to search {horizon:,} steps deep", hint=f"try {shorter}")
