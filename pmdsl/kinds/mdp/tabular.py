"""A decision problem that comes as numbers, from arrays or a file: one variable each for state, action and reading."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from pmdsl.core import limits
from pmdsl.core.arrays import Floats, Ints, offsets, spans
from pmdsl.core.context import Context
from pmdsl.core.distributions import MOST_MISS
from pmdsl.core.errors import Error
from pmdsl.core.labels import Domain, is_number
from pmdsl.engines.decisions.model import Decisions
from pmdsl.engines.states.space import Space
from pmdsl.kinds.mdp.world import World
from pmdsl.variables.model import Sparse


class Tabular(NamedTuple):
    """Row `state * actions.size + action` lists the next states, from `starts[row]` up to `starts[row + 1]`.

    Each of those rows sums to 1. `rewards[state, action]` is the expected reward, or -inf where the action is not
    allowed. In a POMDP, `sensing[action, next state, observation]` is the chance of the observation.
    """

    name: str
    states: Domain
    actions: Domain
    starts: Ints
    targets: Ints
    chances: Floats
    rewards: Floats
    discount: float
    start: Floats | None = None
    observations: Domain | None = None
    sensing: Floats | None = None


def from_arrays(transitions: Any, rewards: Any, discount: Any, start: Any) -> Tabular:
    from scipy import sparse

    try:
        numbers = np.array(rewards, np.float64)
        matrices = [sparse.csr_array(matrix, dtype=np.float64) for matrix in transitions]
    except (TypeError, ValueError):
        raise Error("`transitions` is a matrix for each action, and `rewards` a matrix of states by actions") from None
    if numbers.ndim != 2 or not numbers.size or len(matrices) != numbers.shape[1]:
        shapes = f"{len(matrices):,} matrices and rewards of shape {numbers.shape}"
        raise Error(f"rewards have a row for each state and a column for each action, and here are {shapes}")
    size, actions = numbers.shape
    if wrong := [action for action, matrix in enumerate(matrices) if matrix.shape != (size, size)]:
        raise Error(
            f"the matrix of action {wrong[0]} has the shape {matrices[wrong[0]].shape}, and it needs {size, size}"
        )
    if np.isnan(numbers).any() or numbers.max() == np.inf:
        raise Error("a reward is a finite number, or -inf where the action is not allowed")
    if not is_number(discount) or not 0 <= discount <= 1:
        raise Error("`discount` is a number between 0 and 1")
    is_allowed = numbers > -np.inf
    if not is_allowed.any(axis=1).all():
        raise Error(f"no action is allowed in the state {is_allowed.any(axis=1).argmin()}")
    stacked = sparse.vstack(matrices, "csr")[np.arange(size * actions).reshape(actions, size).T.ravel()]
    stacked.eliminate_zeros()
    totals, rows = stacked.sum(axis=1), np.arange(size * actions).repeat(np.diff(stacked.indptr))
    is_wrong = ~(np.abs(totals - 1) <= MOST_MISS)
    is_wrong[rows[stacked.data < 0]] = True
    if (is_wrong := is_wrong & is_allowed.ravel()).any():
        state, action = divmod(int(is_wrong.argmax()), actions)
        total = totals[is_wrong.argmax()]
        fault = "has a negative number" if abs(total - 1) <= MOST_MISS else f"sums to {total:.6g}, not 1"
        raise Error(f"the row of state {state} and action {action} {fault}")
    chances = stacked.data / np.where(is_allowed.ravel(), totals, 1)[rows]
    arrays = stacked.indptr.astype(np.int64), stacked.indices, chances, numbers, float(discount)
    return Tabular(
        "MDP", Domain(range(size)), Domain(range(actions)), *arrays, None if start is None else _start(start, size)
    )


def _start(start: Any, size: int) -> Floats:
    if isinstance(start, int | np.integer) and 0 <= start < size:
        return np.bincount([int(start)], minlength=size).astype(np.float64)
    shares = np.asarray(start)
    if (
        shares.shape != (size,)
        or shares.dtype.kind not in "iuf"
        or not (shares.min() >= 0 and abs(shares.sum() - 1) <= MOST_MISS)
    ):
        raise Error(f"`start` is a state, or {size:,} probabilities that sum to 1")
    return np.asarray(shares / shares.sum())


def domains_of(model: Tabular) -> dict[str, Domain]:
    return {"State": model.states, "Action": model.actions} | (
        {"Obs": model.observations} if model.observations else {}
    )


def world_of(model: Tabular, context: Context) -> World:
    domain, is_allowed = domains_of(model).__getitem__, model.rewards > -np.inf
    rows = np.flatnonzero(is_allowed)
    starts, targets, chances, signs = model.starts, model.targets, model.chances, None
    if model.sensing is not None:
        sensing, own = (
            Sparse.of(model.sensing.reshape(-1, model.sensing.shape[2])),
            np.arange(model.rewards.size).repeat(np.diff(starts)),
        )
        seen = own % model.actions.size * model.states.size + targets
        widths = np.diff(sensing.starts)[seen]
        limits.require(widths.sum(), limits.TRANSITIONS, "transitions between states")
        cells = spans(sensing.starts[seen], widths)
        starts, targets = offsets(widths)[starts], targets.repeat(widths)
        chances, signs = chances.repeat(widths) * sensing.chances[cells], sensing.positions[cells]
    decisions = Decisions(
        offsets(is_allowed.sum(axis=1)),
        rows % model.actions.size,
        model.rewards.ravel()[rows],
        rows,
        starts.astype(np.int64),
        targets.astype(np.uint32),
        np.ascontiguousarray(chances, np.float64),
        np.zeros(model.states.size),
        model.discount,
    )
    spaces = (Space(names, domain, context) for names in (["State"], ["Action"], ["Obs"] * (signs is not None)))
    return World(next(spaces), next(spaces), next(spaces), decisions, model.start, signs)
