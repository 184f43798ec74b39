"""The sequence form of a game tree: each player's own histories, and what each combination of them pays."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property
from typing import TypeAlias

import numpy as np

from pmdsl.core.arrays import Array, Floats, Ints, offsets
from pmdsl.core.context import Context
from pmdsl.core.labels import Number
from pmdsl.engines.games import regrets
from pmdsl.engines.games.matrix import Profile, certain
from pmdsl.engines.games.tree import Draw, Tree
from pmdsl.engines.programs.equations import whole
from pmdsl.engines.programs.systems import NEAR

# A chance as two integers, which multiply far faster than a fraction does.
_Ratio: TypeAlias = tuple[int, int]
_Leaf: TypeAlias = tuple[_Ratio, tuple[Number, ...]]


class Sequences:
    """Sequence p is player p's empty one. `regrets.py` describes the arrays; `worths / scale` are the payoffs.

    `sets` has the information set of each block. Where recall is imperfect, a set has several blocks.
    """

    def __init__(self, tree: Tree, context: Context) -> None:
        self.tree = tree
        self.players = tree.players
        self.size = len(tree.players)
        firsts: dict[tuple[int, int], int] = {}
        paid: dict[tuple[int, ...], list[_Leaf]] = {}
        paths: list[tuple[tuple[int, ...], _Ratio]] = [(tuple(tree.players), (1, 1))] * len(tree.nodes)
        for node, (content, children) in enumerate(zip(tree.nodes, tree.children, strict=True)):
            own, chance = paths[node]
            if node % 4096 == 0:
                context.check("building the sequence form", node / len(paths))
            if isinstance(content, tuple):
                paid.setdefault(own, []).append((chance, content))
            elif isinstance(content, Draw):
                top, bottom = chance
                paths[children.start : children.stop] = [
                    (own, (top * p.numerator, bottom * p.denominator)) for p in content.chances
                ]
            else:
                player = tree.sets[content].player
                first = firsts.setdefault((content, own[player]), self.size)
                self.size = max(self.size, first + len(children))
                for sequence, child in enumerate(children, first):
                    paths[child] = (*own[:player], sequence, *own[player + 1 :]), chance
        ordered = sorted(firsts, key=lambda block: tree.sets[block[0]].player)
        spans = [
            (parent, firsts[own, parent], firsts[own, parent] + tree.sets[own].moves.size) for own, parent in ordered
        ]
        self.sets = [own for own, _ in ordered]
        self.blocks: Ints = np.array(spans, np.int64).reshape(-1, 3)
        self.bounds = offsets(
            np.bincount(np.array([tree.sets[own].player for own in self.sets], np.int64), None, len(self.players))
        )
        self.cells: Ints = np.array(list(paid)).T.copy()
        self._weigh(list(paid.values()))

    def _weigh(self, paid: Sequence[Sequence[_Leaf]]) -> None:
        leaves, starts = [leaf for own in paid for leaf in own], offsets(np.array([len(own) for own in paid]))[:-1]
        ratios = {ratio: Fraction(*ratio) for ratio in {ratio for ratio, _ in leaves}}
        tops, unit = whole(ratios.values())
        chances = list(map(dict(zip(ratios, tops, strict=True)).__getitem__, (ratio for ratio, _ in leaves)))
        payoffs, scale = whole(payoff for _, own in leaves for payoff in own)  # type: ignore[misc]
        weights, table = np.array(chances, object), np.array(payoffs, object).reshape(len(leaves), -1).T
        self.scale = unit * scale
        self.worths: Array = np.add.reduceat(table * weights, starts, axis=1)
        # What each cell would pay if every leaf paid 1 / scale, and the least and the most that a leaf pays.
        self.masses: Array = np.add.reduceat(weights, starts)
        self.unit = unit
        self.lowest, self.highest = table.min(axis=1), table.max(axis=1)

    @property
    def has_perfect_recall(self) -> bool:
        return len(self.sets) == len(set(self.sets))

    @cached_property
    def floats(self) -> Floats:
        return np.ascontiguousarray(self.worths / self.scale, np.float64)

    def own(self, player: int) -> Ints:
        return self.blocks[self.bounds[player] : self.bounds[player + 1]]

    def own_sets(self, player: int) -> list[int]:
        return self.sets[self.bounds[player] : self.bounds[player + 1]]

    def behaviour(self, profile: Profile) -> Array:
        """The chance of each sequence's last move."""
        flat = np.ones(self.size, object if all(own.dtype == object for own in profile) else np.float64)
        for own, (_, first, end) in zip(self.sets, self.blocks.tolist(), strict=True):
            flat[first:end] = profile[own]
        return flat

    def profile(self, weights: Array) -> list[Array]:
        """The behaviour that plays sequences in proportion to these weights, and the first move where all are 0."""
        listed, is_exact = weights.tolist(), weights.dtype == object
        rows: dict[int, Array] = {}
        for own, (_, first, end) in zip(self.sets, self.blocks.tolist(), strict=True):
            if total := sum(listed[first:end]):
                rows[own] = weights[first:end] / (Fraction(total) if is_exact else total)
        sets = enumerate(self.tree.sets)
        return [rows[at] if at in rows else certain(own.moves.size, 0).astype(weights.dtype) for at, own in sets]

    def earnings(self, player: int, profile: Profile) -> tuple[Array, Array]:
        """What each sequence of the player earns at once against the others, and every sequence's chance."""
        behaviour = self.behaviour(profile)
        reach, earned = np.ones_like(behaviour), np.zeros_like(behaviour)
        regrets.realise(self.blocks, behaviour, reach)
        if behaviour.dtype != object:
            regrets.earn(self.cells, self.floats, player, reach, earned)
            return earned, reach
        tops, bottom = whole(reach.tolist())
        regrets.earn(self.cells, self.worths, player, np.array(tops, object), earned)
        return earned * Fraction(1, self.scale * bottom ** (len(self.players) - 1)), reach

    def payoffs(self, profile: Profile) -> list[Number]:
        return [np.asarray(np.dot(*self.earnings(player, profile))).item() for player in self.players]

    def best_response(self, player: int, profile: Profile) -> tuple[Number, dict[int, int]]:
        """The most that a player with perfect recall can expect, and a best move in each of their sets."""
        earned, reach = self.earnings(player, profile)
        regrets.fold(self.own(player), reach, earned, True)
        blocks = zip(self.own_sets(player), self.own(player).tolist(), strict=True)
        return earned.tolist()[player], {own: int(earned[first:end].argmax()) for own, (_, first, end) in blocks}

    def completed(self, profile: Profile) -> Profile:
        """The profile with a best move wherever a player's own moves never lead, which changes no payoff."""
        behaviour, filled = self.behaviour(profile), list(profile)
        reach = np.ones_like(behaviour)
        regrets.realise(self.blocks, behaviour, reach)
        for player in self.players:
            unreached = [
                own for own, block in zip(self.own_sets(player), self.own(player), strict=True) if not reach[block[0]]
            ]
            moves = self.best_response(player, profile)[1] if unreached else {}
            for own in unreached:
                filled[own] = certain(len(profile[own]), moves[own]).astype(behaviour.dtype)
        return filled

    def is_equilibrium(self, profile: Profile) -> bool:
        """Exactly for fractions, and for floats to within 1e-8 of the size of the payoffs that it leads to."""
        margins: Sequence[Number] = [0] * len(self.players)
        if any(own.dtype != object for own in profile):
            margins = (10 * NEAR * np.abs(self.floats) @ self.earnings(0, profile)[1][self.cells].prod(axis=0)).tolist()
        payoffs = self.payoffs(profile)
        return all(self.best_response(x, profile)[0] - payoffs[x] <= margins[x] for x in self.players)
