"""One step of a POMDP for many beliefs or vectors at once."""

from __future__ import annotations

import numpy as np

from pmdsl.core.arrays import Floats, Ints
from pmdsl.core.context import Context
from pmdsl.core.errors import Unsupported
from pmdsl.engines.beliefs.model import Hidden

# A matrix product does about this many cells in the time that indexing does one.
_DENSE_GAIN = 50


class Steps:
    """A branch is a belief, an action and a signal, numbered `(belief * actions + action) * signals + signal`."""

    def __init__(self, model: Hidden, context: Context) -> None:
        if not np.isfinite(model.rewards).all():
            raise Unsupported("in a POMDP, every action must be allowed in every state, with a finite reward")
        self.model, self.context = model, context
        self.states, self.actions = model.rewards.shape
        self.signals = model.signal_count
        size, cells = len(model.targets), self.states**2 * self.actions * self.signals
        context.reserve(80 * size, "this POMDP")
        self.rows = np.arange(model.rewards.size).repeat(np.diff(model.starts))
        self._dense: Floats | None = None
        self._by_action: dict[int, tuple[Ints, Ints, Floats, Ints]] = {}
        if cells <= min(max(2**14, _DENSE_GAIN * size), 2**24, context.memory // 64):
            places = (self.rows * self.signals + model.signals) * self.states + model.targets
            self._dense = np.bincount(places, model.chances, cells).reshape(self.states, self.actions, -1)
        # How many beliefs to step at once, to keep each call short and small.
        self.batch = max(1, 2**21 // max(self.states * self.actions * min(self.signals, 4), cells // self.states // 8))

    def forward(self, beliefs: Floats, actions: Ints | None = None) -> tuple[Ints, Floats]:
        """The branches that can occur, after every action or each belief's own, and for each the chance of that
        signal together with each next state."""
        model, states = self.model, self.states
        joint: Floats
        if self._dense is not None:
            if actions is None:
                joint = (beliefs @ self._dense.reshape(states, -1)).reshape(-1, states)
                branches = np.flatnonzero(joint @ np.ones(states))
                return branches, joint[branches]
            joint = np.empty((len(beliefs), self.signals * states))
            for action in set(actions.tolist()):
                joint[actions == action] = beliefs[actions == action] @ self._dense[:, action]
            joint = joint.reshape(-1, self.signals, states)
            owners, signals = (joint @ np.ones(states)).nonzero()
            return (owners * self.actions + actions[owners]) * self.signals + signals, joint[owners, signals]
        owners, sources = np.divmod(np.flatnonzero(beliefs > 0), states)
        rows = sources * self.actions + (0 if actions is None else actions[owners])
        firsts = model.starts[rows]
        widths = model.starts[rows + (self.actions if actions is None else 1)] - firsts
        self.context.reserve(64 * int(widths.sum()), "a step from these beliefs")
        own = np.arange(widths.sum()) + (firsts - widths.cumsum() + widths).repeat(widths)
        shares = beliefs[owners, sources].repeat(widths) * model.chances[own]
        own, owners, shares = own[shares > 0], owners.repeat(widths)[shares > 0], shares[shares > 0]
        pairs = owners * self.actions + self.rows[own] % self.actions
        branches, places = np.unique(pairs * self.signals + model.signals[own], return_inverse=True)
        self.context.reserve(32 * len(branches) * states, "a step from these beliefs")
        joint = np.bincount(places * states + model.targets[own], shares, len(branches) * states)
        return branches, joint.reshape(-1, states)

    def backward(self, action: int, vectors: Floats, choices: Ints) -> Floats:
        """The worth of plans that take the action and then follow `vectors[choices[plan, signal]]`."""
        ahead: Floats
        if self._dense is not None:
            ahead = vectors[choices].reshape(len(choices), -1) @ self._dense[:, action].T
        else:
            signals, targets, chances, firsts = self.outcomes(action)
            ahead = np.empty((len(choices), self.states))
            for plan, choice in enumerate(choices):
                ahead[plan] = np.add.reduceat(vectors[choice[signals], targets] * chances, firsts)
        worth: Floats = self.model.rewards[:, action] + self.model.discount * ahead
        return worth

    def outcomes(self, action: int) -> tuple[Ints, Ints, Floats, Ints]:
        """The action's signals, next states and chances, and where those of each state begin."""
        if action not in self._by_action:
            model, own = self.model, self.rows % self.actions == action
            widths = np.diff(model.starts)[action :: self.actions]
            firsts = widths.cumsum() - widths
            self._by_action[action] = model.signals[own], model.targets[own], model.chances[own], firsts
        return self._by_action[action]
