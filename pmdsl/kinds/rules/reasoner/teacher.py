"""Cases to learn from: sets of a ground program's facts, and in how many steps each atom follows from them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pmdsl.core.arrays import Array, Flags, Ints
from pmdsl.engines.logic.dependencies import components
from pmdsl.kinds.rules.ground import Choice, Ground, Way
from pmdsl.kinds.rules.worlds import drawn

NEVER = 30_000


class Teacher:
    """The sentences are the atoms that the roots rest on, and then each outcome of a rule's coin.

    A set of facts has a row of flags over the sentences. Any fact of the program may be in it or not.
    """

    def __init__(self, ground: Ground, roots: Sequence[int]) -> None:
        self.ground = ground
        self._order = list(components(roots, lambda node: [abs(x) for way in ground.ways[node] for x in way.literals]))
        nodes = [node for members in self._order for node in members]
        self.places: dict[object, int] = {node: place for place, node in enumerate(nodes)}
        self._facts = [(self.places[node], way) for node in nodes for way in ground.ways[node] if not way.literals]
        self._rules = {node: [way for way in ground.ways[node] if way.literals] for node in nodes}
        for way in (way for ways in self._rules.values() for way in ways if way.choice):
            self._facts.append((self.places.setdefault((way.choice, way.outcome), len(self.places)), way))
        self.size = len(self.places)
        self.derived = np.array([self.places[node] for node in nodes if self._rules[node]], np.int64)

    def worlds(self, size: int, random: np.random.Generator) -> Flags:
        """As the program has them: every sure fact, and the coins by their chances."""
        return self._sets(np.ones(size), np.ones(size, bool), random)

    def varied(self, size: int, random: np.random.Generator) -> Flags:
        """Each keeps its own share of the facts, and some toss the coins by their chances."""
        return self._sets(random.uniform(0.2, 1, size), random.random(size) < 0.3, random)

    def depths(self, facts: Flags) -> Ints:
        """0 for what is given, and `NEVER` for what does not follow. A part of a rule's body is no step."""
        depths = np.where(facts.T, 0, NEVER).astype(np.int16)
        for members in self._order:
            is_changing = True
            while is_changing:
                self.ground.context.check("preparing cases")
                is_changing = False
                for node in members:
                    own = depths[self.places[node]]
                    for way in self._rules[node]:
                        found = self._depth(way, depths) + (not self.ground.is_hidden(node))
                        is_changing |= len(members) > 1 and bool((found < own).any())
                        np.minimum(own, found, out=own)
        return depths.T

    def _depth(self, way: Way, depths: Ints) -> Ints:
        keys = [*way.literals, *[(way.choice, way.outcome)] * bool(way.choice)]
        parts = [
            (depths[self.places[-key]] < NEVER) * NEVER
            if isinstance(key, int) and key < 0
            else depths[self.places[key]]
            for key in keys
        ]
        return np.asarray(np.max(parts, 0), np.int16)

    def _sets(self, shares: Array, is_faithful: Flags, random: np.random.Generator) -> Flags:
        facts, outcomes = np.zeros((len(shares), self.size), bool), dict[Choice, Ints]()
        for place, way in self._facts:
            is_kept = random.random(len(shares)) < shares
            if way.choice and way.choice not in outcomes:
                even = np.where(is_kept, random.integers(len(way.choice.chances) - 1, size=len(shares)), -1)
                outcomes[way.choice] = np.where(is_faithful, drawn(way.choice, len(shares), random), even)
            facts[:, place] |= outcomes[way.choice] == way.outcome if way.choice else is_kept
        return facts
