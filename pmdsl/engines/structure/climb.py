"""Hill climbing with tabu search: add, drop or turn the one arrow that raises the score most."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pmdsl.core.arrays import Flags, Floats
from pmdsl.engines.structure.arcs import Constraints, paths
from pmdsl.engines.structure.counts import Counter

# Scores this close are equal: turning some arrows changes nothing.
_DIGITS = 6
_MOST_CELLS = 1_000_000


class Move(NamedTuple):
    word: str  # add, drop or turn
    parent: int
    child: int
    gain: float


class Climber:
    def __init__(self, counter: Counter, score: Callable[[Floats], float], constraints: Constraints) -> None:
        self.counter = counter
        self.score = score
        self.constraints = constraints
        self.moves: list[Move] = []
        self._scores: dict[tuple[int, frozenset[int]], float] = {}
        self._gains: dict[tuple[int, frozenset[int]], Floats] = {}

    def best(self, start: Flags, patience: int, restarts: int, random: np.random.Generator) -> Flags:
        """Each restart frees a variable and its neighbours in the best graph so far, and climbs again."""
        best = self._climbed(start, patience, self.moves)
        for number, variable in enumerate(random.permuted(np.arange(restarts) % len(start)).tolist()):
            self.counter.context.check("searching for arrows", number / restarts)
            trial, moves = self._shaken(best, variable), list[Move]()
            trial = self._climbed(trial, patience // 4, moves)
            if round(gain := self.total(trial) - self.total(best), _DIGITS) > 0:
                self.moves.append(Move("restart", variable, variable, gain))
                best = trial
        return best

    def total(self, arcs: Flags) -> float:
        return sum(
            self._family(child, frozenset(np.flatnonzero(arcs[:, child]).tolist())) for child in range(len(arcs))
        )

    def _shaken(self, arcs: Flags, variable: int) -> Flags:
        """Turn every arrow at the variable that can be turned, and drop the others."""
        (required, forbidden, most), shaken = self.constraints, arcs.copy()
        own = np.argwhere(
            arcs & ~required & (np.arange(len(arcs))[:, None] == variable)
            | arcs & ~required & (np.arange(len(arcs)) == variable)
        )
        shaken[tuple(own.T)] = False
        for parent, child in own.tolist():
            family = [parent, child, *np.flatnonzero(shaken[:, parent]).tolist()]
            is_small = len(family) - 1 <= most and self.counter.cells(family) <= self.counter.rows
            shaken[child, parent] = is_small and not forbidden[child, parent] and not paths(shaken)[parent, child]
        return shaken

    def _climbed(self, start: Flags, patience: int, moves: list[Move]) -> Flags:
        """After the top it takes `patience` more steps, never back to a graph that it has seen."""
        arcs, best, seen, steps = start.copy(), start, {start.tobytes()}, list[Move]()
        gains = np.column_stack([self._toggles(arcs, child) for child in range(len(arcs))])
        above_best, idle = 0.0, 0
        while idle <= patience and (move := self._next(arcs, gains, seen)):
            self.counter.context.check("searching for arrows")
            _apply(arcs, move)
            seen.add(arcs.tobytes())
            for child in {move.child, move.parent if move.word == "turn" else move.child}:
                gains[:, child] = self._toggles(arcs, child)
            steps.append(move)
            above_best, idle = above_best + move.gain, idle + 1
            if round(above_best, _DIGITS) > 0:
                moves += steps
                best, above_best, idle, steps = arcs.copy(), 0.0, 0, []
        return best

    def _next(self, arcs: Flags, gains: Floats, seen: set[bytes]) -> Move | None:
        reach = paths(arcs)
        has_detour = (arcs.astype(np.float32) @ reach.astype(np.float32)) > 0
        options = np.stack(
            [np.where(arcs | ~reach.T, gains, -np.inf), np.where(arcs & ~has_detour, gains + gains.T, -np.inf)]
        )
        ranks = options.round(_DIGITS)
        while ranks.flat[place := int(ranks.argmax())] > -np.inf:
            is_turn, parent, child = map(int, np.unravel_index(place, ranks.shape))
            move = Move(
                "turn" if is_turn else "drop" if arcs[parent, child] else "add",
                parent,
                child,
                float(options.flat[place]),
            )
            _apply(after := arcs.copy(), move)
            if after.tobytes() not in seen:
                return move
            ranks.flat[place] = -np.inf
        return None

    def _toggles(self, arcs: Flags, child: int) -> Floats:
        """What the score gains if each variable joins or leaves the child's parents."""
        parents = frozenset(np.flatnonzero(arcs[:, child]).tolist())
        if (child, parents) not in self._gains:
            (required, forbidden, most), gains = self.constraints, np.full(len(arcs), -np.inf)
            own, cells = self._family(child, parents), self.counter.cells([child, *parents])
            # No data could fill a table with far more cells than there are rows.
            room = min(_MOST_CELLS, max(self.counter.rows, 64))
            for other in range(len(arcs) if len(parents) < most else 0):
                if (
                    other != child
                    and other not in parents
                    and not forbidden[other, child]
                    and cells * self.counter.widths[other] <= room
                ):
                    gains[other] = self._family(child, parents, other) - own
            for other in (other for other in parents if not required[other, child]):
                gains[other] = self._family(child, parents - {other}) - own
            self._gains[child, parents] = gains
        return self._gains[child, parents]

    def _family(self, child: int, parents: frozenset[int], *added: int) -> float:
        if (key := (child, parents.union(added))) not in self._scores:
            self._scores[key] = self.score(self.counter.table([child, *sorted(parents), *added]))
        return self._scores[key]


def _apply(arcs: Flags, move: Move) -> None:
    arcs[move.parent, move.child] = move.word == "add"
    arcs[move.child, move.parent] = move.word == "turn"
