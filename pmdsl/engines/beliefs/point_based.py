"""Heuristic search that closes a lower and an upper bound on the value of a belief, as HSVI and SARSOP do.

Many trials go down together, a level at a time, so that the work is products of matrices. Equal beliefs are one
point, and a trial ends where another has been. Sweeps over the points then carry values round the loops.
"""

from __future__ import annotations

from collections.abc import Iterator
from time import monotonic

import numpy as np

from pmdsl.core.arrays import Array, Floats, Ints
from pmdsl.core.context import Context
from pmdsl.core.errors import LimitReached, TimedOut
from pmdsl.engines.beliefs import first_bounds
from pmdsl.engines.beliefs.model import Hidden, Plans
from pmdsl.engines.beliefs.steps import Steps

_FEW_STATES = 32
_MOST_CORNERS = 32
_MOST_TRIALS = 32
# Each round of trials aims to shrink the gap to this share.
_AIM = 0.5
# The work between two looks at the clock, small enough to stay in the processor's cache.
_CELLS = 2**17
_REPEATS = 1000


class _Spent(Exception):
    """The seconds are used up. Both bounds hold wherever this is raised, or the memory runs out."""


def solve(model: Hidden, belief: Floats, tolerance: float, seconds: float, context: Context) -> Plans:
    """Bounds that are within `tolerance`, or else the best that `seconds` and the memory limit allow."""
    search = _Search(model, belief, tolerance, seconds, context)
    try:
        search.run()
    except TimedOut:
        raise
    except (_Spent, LimitReached):
        pass
    return search.plans()


class _Search:
    """Point 0 is the belief that was asked about.

    From above, a branch is worth at most `rest + share * upper[anchor]`: it is that share of the point `anchor`, and a
    rest that is valued state by state (the sawtooth). That stays true, and tightens, as the anchor's bound falls.
    From below, `best` is each point's best vector, and `choices` the vectors that its signals lead to.
    """

    def __init__(self, model: Hidden, belief: Floats, tolerance: float, seconds: float, context: Context) -> None:
        started = monotonic()
        self.deadline, self.tolerance, self.context, self.model = started + seconds, tolerance, context, model
        self.steps = steps = Steps(model, context)
        self.random = np.random.default_rng(context.seed)

        def has_time(share: float) -> bool:
            context.check(first_bounds.TASK)
            return monotonic() < started + share * seconds

        precision = max(tolerance / 10, 1e-6 * float(np.ptp(model.rewards)))
        # Without a discount, a free wait would tie with going on, and acting on the vectors could wait for ever.
        self.toll = min(1e-9 * abs(model.rewards).max(), 1e-4 * tolerance or 1e-12) if model.discount == 1 else 0.0
        first = first_bounds.blind(steps, precision, self.toll, lambda: has_time(0.2))
        self.informed = first_bounds.informed(steps, precision, lambda: has_time(0.6))
        self.corners = self.informed.max(axis=0)
        # Vectors are columns, because a group of beliefs reads only the rows of its own states.
        self.vectors, self.actions, self.vector_count = first.vectors.T.copy(), first.actions, len(first.actions)
        self.first_count = self.pruned_count = self.vector_count
        self.typical = np.zeros(steps.signals, np.int64)
        self.typical[model.signals] = model.targets
        fan = (steps.actions, steps.signals)
        self.points = {
            name: np.zeros((1, *shape), kind)
            for name, shape, kind in (
                ("belief", (steps.states,), float),
                ("mode", (), int),
                ("upper", (), float),
                ("height", (), float),
                ("reward", fan[:1], float),
                ("rest", fan, float),
                ("share", fan, float),
                ("anchor", fan, int),
                ("best", (), int),
                ("choices", fan[1:], int),
            )
        }
        self.points["belief"][0] = belief
        self.points["upper"][0] = (self.informed @ belief).max()
        self.numbers: dict[int, int] = {}

    def run(self) -> None:
        if self._gap() > self.tolerance:
            self._tick()
            self._add(self.points["belief"][:1].copy())
        states, rounds = self.steps.states, 0
        while (gap := self._gap()) > max(self.tolerance, 1e-13 * abs(self.points["upper"][0])):
            rounds += 1
            # Every sawtooth hangs from the corners, which trials from the start may never reach.
            is_for_corners = rounds > 4 and rounds % 4 == 0 and states <= min(_MOST_CORNERS, self.steps.batch)
            starts = self._add(np.eye(states)) if is_for_corners else [0]
            trials = min(2 * rounds, _MOST_TRIALS, self.steps.batch)
            levels = self._descend(starts, max(1, trials // len(starts)), 20 + 10 * rounds, _AIM * gap)
            # A change this slight, at every step to come, would hardly narrow the gap.
            slight = 0.02 * gap * max(1 - self.model.discount, 1e-3)
            for level in reversed(levels):
                self._raise_lower(level, slight)
                self._cut_upper(level)
            self._sweep(np.concatenate(levels), slight)
            if is_for_corners:
                self.corners = np.minimum(self.corners, self.points["upper"][starts])
                self.points["height"] = self.points["belief"] @ self.corners

    def plans(self) -> Plans:
        if self.numbers:
            self._drop_unused()
        vectors = np.ascontiguousarray(self.vectors[:, : self.vector_count].T)
        lower = float((vectors @ self.points["belief"][0]).max())
        return Plans(vectors, self.actions[: len(vectors)], lower, max(lower, float(self.points["upper"][0])))

    def _gap(self) -> float:
        return float(self.points["upper"][0] - (self.points["belief"][0] @ self.vectors[:, : self.vector_count]).max())

    def _tick(self) -> None:
        self.context.check("closing the bounds on the value")
        if monotonic() > self.deadline:
            raise _Spent

    def _descend(self, starts: list[int], trials: int, depth: int, aim: float) -> list[Ints]:
        """The points that the trials visit, by level. They take the action that may be best, and draw a signal by how
        much of the gap it holds beyond what the aim allows there."""
        steps, discount = self.steps, self.model.discount
        level, counts = np.array(starts), np.full(len(starts), trials)
        levels, visited = [level], set(starts)
        while len(levels) < depth and discount:
            aim /= discount
            self._cut_upper(level)
            actions = self._action_bounds(level).argmax(axis=1)
            branches, joint = steps.forward(self.points["belief"][level], actions)
            owners, signals, chances = (
                branches // (steps.actions * steps.signals),
                branches % steps.signals,
                joint.sum(1),
            )
            gaps = self._branch_bounds(level).ravel()[branches] - self._best_vectors(joint)[1]
            excess = np.zeros((len(level), steps.signals))
            excess[owners, signals] = np.maximum(gaps - aim * chances, 0)
            totals = excess.sum(axis=1, keepdims=True)
            drawn = self.random.multinomial(counts, excess / np.where(totals > 0, totals, 1))
            drawn = (drawn * (excess > 0))[owners, signals]
            arrivals: dict[int, int] = {}
            children = self._add(joint[drawn > 0] / chances[drawn > 0, None])
            for child, count in zip(children, drawn[drawn > 0].tolist(), strict=True):
                if child not in visited:
                    arrivals[child] = arrivals.get(child, 0) + count
            if not arrivals:
                break
            visited.update(arrivals)
            level, counts = np.array(list(arrivals)), np.array(list(arrivals.values()))
            levels.append(level)
        return levels

    def _add(self, beliefs: Floats) -> list[int]:
        """The number of each belief's point, which is made if it is new."""
        known, steps = len(self.numbers), self.steps
        if known + len(beliefs) > len(self.points["upper"]):
            size = 3 * (known + len(beliefs)) // 2
            self._afford(size, self.vectors.shape[1])
            self.points = {name: _grown(column, size) for name, column in self.points.items()}
        # The last bits of each chance are rounding. A clash of hashes would only misdirect a trial.
        keys = [hash(row.tobytes()) for row in (beliefs.view(np.int64) + 2**9) >> 10]
        fresh = {key: row for row, key in enumerate(keys) if key not in self.numbers}
        if fresh:
            beliefs, new, points = beliefs[list(fresh.values())], slice(known, known + len(fresh)), self.points
            branches, joint = steps.forward(beliefs)
            points["rest"][new].reshape(-1)[branches] = (self.informed @ joint.T).max(axis=0)
            points["belief"][new], points["mode"][new] = beliefs, beliefs.argmax(axis=1)
            points["reward"][new], points["height"][new] = beliefs @ self.model.rewards, beliefs @ self.corners
            points["upper"][new] = (self.informed @ beliefs.T).max(axis=0)
            self.numbers.update(zip(fresh, range(new.start, new.stop), strict=True))
        return [self.numbers[key] for key in keys]

    def _afford(self, points: int, vectors: int) -> None:
        size = points * sum(column[0].nbytes for column in self.points.values()) + 8 * vectors * self.steps.states
        # Growing holds the old arrays beside the new.
        self.context.reserve(2 * size, "the search for a plan")

    def _groups(self, joint: Floats) -> Iterator[tuple[Ints, Ints]]:
        """Rows that share states, and those states. Most beliefs of a large model rule out most states."""
        left = np.arange(len(joint))
        if self.steps.states <= _FEW_STATES:
            yield left, np.arange(self.steps.states)
            return
        possible = joint > 0
        while len(left):
            is_near = possible[:, possible[left[0]]].max(axis=1)[left]
            yield left[is_near], np.flatnonzero(possible[left[is_near]].any(axis=0))
            left = left[~is_near]

    def _branch_bounds(self, level: Ints) -> Floats:
        points = self.points
        bounds: Floats = points["rest"][level] + points["share"][level] * points["upper"][points["anchor"][level]]
        return bounds

    def _action_bounds(self, level: Ints) -> Floats:
        bounds: Floats = self.points["reward"][level] + self.model.discount * self._branch_bounds(level).sum(axis=2)
        return bounds

    def _cut_upper(self, level: Ints) -> None:
        """Back up the upper bound. Only an action that still looks best needs new anchors."""
        points, steps = self.points, self.steps
        is_fresh, each = np.zeros((len(level), steps.actions), bool), np.arange(len(level))
        while True:
            bounds = self._action_bounds(level)
            actions = bounds.argmax(axis=1)
            is_stale = ~is_fresh[each, actions]
            if not is_stale.any():
                break
            is_fresh[each, actions] = True
            stale = level[is_stale]
            branches, joint = steps.forward(points["belief"][stale], actions[is_stale])
            anchors = self._anchors(joint)
            anchored = points["belief"][anchors]
            with np.errstate(over="ignore"):
                shares = np.divide(joint, anchored, out=np.full(joint.shape, np.inf), where=anchored > 0).min(axis=1)
            rests = joint @ self.corners - shares * points["height"][anchors]
            is_tighter = rests + shares * points["upper"][anchors] <= self._branch_bounds(stale).ravel()[branches]
            owners, within = np.divmod(branches[is_tighter], steps.actions * steps.signals)
            for name, column in (("rest", rests), ("share", shares), ("anchor", anchors)):
                points[name].reshape(len(points[name]), -1)[stale[owners], within] = column[is_tighter]
        points["upper"][level] = np.minimum(points["upper"][level], bounds.max(axis=1))

    def _anchors(self, joint: Floats) -> Ints:
        """For each row, the point whose sawtooth cuts deepest. Any point is sound, so this choice may round."""
        points, count = self.points, len(self.numbers)
        depths = points["height"][:count] - points["upper"][:count]
        anchors = np.zeros(len(joint), np.int64)
        for rows, states in self._groups(joint):
            is_own = np.zeros(self.steps.states, bool)
            is_own[states] = True
            near = np.flatnonzero(is_own[points["mode"][:count]] & (depths > 1e-15 * depths.max()) & (depths > 0))
            beliefs = points["belief"][near] if is_own.all() else points["belief"][near[:, None], states]
            is_inside = beliefs.sum(axis=1) > 1 - 1e-12
            if not is_inside.any():
                continue
            near = near[is_inside]
            needs = np.ascontiguousarray((beliefs[is_inside] * (depths.max() / depths[near, None])).T, np.float32)
            own = joint[rows[:, None], states]
            scarcity = (1 / np.maximum(own / own.max(axis=1, keepdims=True), 1e-22)).astype(np.float32)
            step = max(1, _CELLS // needs.size)
            for first in range(0, len(rows), step):
                self._tick()
                costs = (scarcity[first : first + step, :, None] * needs).max(axis=1)
                anchors[rows[first : first + step]] = near[costs.argmin(axis=1)]
        return anchors

    def _best_vectors(self, joint: Floats) -> tuple[Ints, Floats]:
        best, values = np.empty(len(joint), np.int64), np.empty(len(joint))
        for rows, states in self._groups(joint):
            vectors = self.vectors[states if len(states) < self.steps.states else slice(None), : self.vector_count]
            step = max(16, _CELLS // self.vector_count)
            for first in range(0, len(rows), step):
                self._tick()
                some = rows[first : first + step]
                worth = joint[some][:, states] @ vectors
                best[some] = found = worth.argmax(axis=1)
                values[some] = worth[np.arange(len(some)), found]
        return best, values

    def _raise_lower(self, level: Ints, slight: float) -> float:
        """Back up the lower bound, and say by how much it rose at most."""
        points, steps = self.points, self.steps
        if self.vector_count > 1.3 * self.pruned_count + 32:
            self._prune()
        beliefs, each = points["belief"][level], np.arange(len(level))
        branches, joint = steps.forward(beliefs)
        best, values = self._best_vectors(np.concatenate([beliefs, joint]))
        ahead = np.bincount(branches // steps.signals, values[len(level) :]).reshape(len(level), -1)
        worth = points["reward"][level] + self.model.discount * ahead - self.toll
        actions = worth.argmax(axis=1)
        # A signal that cannot come here may come at a belief nearby, so it gets a plan that suits it.
        choices = np.tile(self.vectors[self.typical, : self.vector_count].argmax(axis=1), (worth.size, 1))
        choices.ravel()[branches] = best[len(level) :]
        choices = choices[each * steps.actions + actions]
        points["best"][level], points["choices"][level] = best[: len(level)], choices
        gains = worth[each, actions] - values[: len(level)]
        is_better = gains > slight / 2 + 1e-14 * abs(values[: len(level)])
        if self.vector_count + len(level) > len(self.actions):
            size = 3 * (self.vector_count + len(level)) // 2
            self._afford(len(points["upper"]), size)
            self.vectors = np.pad(self.vectors, ((0, 0), (0, size - len(self.actions))))
            self.actions = _grown(self.actions, size)
        for action in sorted(set(actions[is_better].tolist())):
            own = is_better & (actions == action)
            new = np.arange(self.vector_count, self.vector_count + own.sum())
            self.vectors[:, new] = steps.backward(action, self.vectors.T, choices[own]).T - self.toll
            self.actions[new], points["best"][level[own]] = action, new
            self.vector_count += len(new)
        return float(gains.max())

    def _sweep(self, visited: Ints, slight: float) -> None:
        """Repeat the cheap backups while they move the bounds more than slightly."""
        upper, every = self.points["upper"], np.arange(len(self.numbers))
        for _ in range(min(_REPEATS, 2**23 // (len(every) * self.points["rest"][0].size))):
            self._tick()
            falls = np.maximum(upper[every] - self._action_bounds(every).max(axis=1), 0)
            upper[every] -= falls
            if falls.max() <= slight:
                break
        if len(visited) <= self.steps.batch:
            for _ in range(_REPEATS // len(visited)):
                if self._raise_lower(visited, slight) <= slight:
                    break

    def _prune(self) -> None:
        for first in range(0, len(self.numbers), step := max(1, 2**21 // self.steps.states)):
            some = slice(first, min(first + step, len(self.numbers)))
            self.points["best"][some] = self._best_vectors(self.points["belief"][some])[0]
        self._drop_unused()

    def _drop_unused(self) -> None:
        """Keep each point's best vector, and what acting on it relies on: the vectors that it goes on to, and the
        first ones, in which every plan ends."""
        best, choices = self.points["best"][: len(self.numbers)], self.points["choices"][: len(self.numbers)]
        best[0] = (self.points["belief"][0] @ self.vectors[:, : self.vector_count]).argmax()
        is_used = np.zeros(self.vector_count, bool)
        is_used[best] = is_used[choices] = is_used[: self.first_count] = True
        kept, numbers = np.flatnonzero(is_used), is_used.cumsum() - 1
        best[:], choices[:] = numbers[best], numbers[choices]
        self.vector_count = self.pruned_count = len(kept)
        self.vectors[:, : len(kept)], self.actions[: len(kept)] = self.vectors[:, kept], self.actions[kept]


def _grown(column: Array, size: int) -> Array:
    grown = np.zeros((size, *column.shape[1:]), column.dtype)
    grown[: len(column)] = column
    return grown
