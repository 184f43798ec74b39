"""Which atoms are true in each of many worlds. A set of worlds is a number, with a bit for each."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from pmdsl.core.arrays import Array, Flags, Ints
from pmdsl.kinds.rules.ground import Choice, Ground, Way


def drawn(choice: Choice, size: int, random: np.random.Generator) -> Ints:
    """Outcomes from the prior."""
    edges = np.cumsum(np.array(choice.chances, np.float64))
    draws = random.random(size) * edges[-1]
    outcomes: Ints = (draws >= edges[0]).view(np.uint8) if len(edges) == 2 else edges.searchsorted(draws, "right")
    return outcomes


def log_chances(choice: Choice) -> Array:
    with np.errstate(divide="ignore"):
        logs: Array = np.log(np.array(choice.chances, np.float64))
    return logs


class Worlds:
    """`outcomes` gives a choice's outcome in each world, and is asked once for each choice."""

    def __init__(self, ground: Ground, size: int, outcomes: Callable[[Choice], Array]) -> None:
        self.ground = ground
        self.size = size
        self.every = (1 << size) - 1
        self.atoms: dict[int, int] = {}
        self._outcomes = outcomes
        self._sets: dict[Choice, list[int]] = {}

    def derive(self, order: Iterable[Sequence[int]], forced: Mapping[int, Callable[[int], int]] = {}) -> None:
        """The least model of each world. For an atom that is `forced`, that function gives its worlds."""
        live, atoms = self.ground.live, self.atoms
        for members in order:
            self.ground.context.check()
            atoms.update(dict.fromkeys(members, 0))
            users: defaultdict[int, set[int]] = defaultdict(set)
            for node in members if len(members) > 1 else ():
                for part in self.ground.parts(node):
                    users[part].add(node)
            queue, queued = deque(members), set(members)
            while queue:
                queued.remove(node := queue.popleft())
                worlds = forced[node](node) if node in forced else 0
                for way in () if node in forced else live[node]:
                    worlds |= self.where(way.literals) & self._chosen(way)
                if worlds != atoms[node]:
                    atoms[node] = worlds
                    queue += users[node] - queued
                    queued |= users[node]

    def where(self, literals: Iterable[int]) -> int:
        worlds = self.every
        for literal in literals:
            true = self.atoms.get(abs(literal))
            true = self.every * bool(self.ground.truth[abs(literal)]) if true is None else true
            worlds &= true if literal > 0 else true ^ self.every
        return worlds

    def flags(self, worlds: int) -> Flags:
        packed = np.frombuffer(worlds.to_bytes(-(-self.size // 8), "little"), np.uint8)
        return np.unpackbits(packed, count=self.size, bitorder="little").view(bool)

    def _chosen(self, way: Way) -> int:
        if way.choice is None:
            return self.every
        if way.choice not in self._sets:
            outcomes = self._outcomes(way.choice)
            packed = (np.packbits(outcomes == x, bitorder="little") for x in range(len(way.choice.chances) - 1))
            self._sets[way.choice] = [int.from_bytes(bits.tobytes(), "little") for bits in packed]
        return self._sets[way.choice][way.outcome]
