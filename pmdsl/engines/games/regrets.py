"""Passes over the sequence form, on floats or on fractions, and the kernel that minimises regret with them.

A block is one information set as its player came to it: `blocks` has its parent sequence, and the first and the end
of its own. A player's blocks lie together, parents first. Each column of `cells` is a sequence for every player, which
with chance lead to the payoffs in that column of `worths`.
"""

from __future__ import annotations

import math

from pmdsl.core.arrays import Array, Floats, Ints
from pmdsl.core.kernel import Kernel, helper


@helper
def realise(blocks: Ints, behaviour: Array, reach: Array) -> None:
    """The chance that the player's own moves make each sequence."""
    for block in range(len(blocks)):
        above = reach[blocks[block, 0]]
        for sequence in range(blocks[block, 1], blocks[block, 2]):
            reach[sequence] = above * behaviour[sequence]


@helper
def earn(cells: Ints, worths: Array, player: int, reach: Array, earned: Array) -> None:
    """What each sequence of the player earns at once, as often as chance and the others let it."""
    for sequence in range(len(earned)):
        earned[sequence] = 0
    for cell in range(cells.shape[1]):
        worth = worths[player, cell]
        for other in range(len(cells)):
            if other != player:
                worth *= reach[cells[other, cell]]
        earned[cells[player, cell]] += worth


@helper
def fold(blocks: Ints, behaviour: Array, earned: Array, is_best: bool) -> None:
    """Add to each sequence what follows it, by the behaviour or by the best moves."""
    for block in range(len(blocks) - 1, -1, -1):
        first = blocks[block, 1]
        total = earned[first] if is_best else earned[first] * behaviour[first]
        for sequence in range(first + 1, blocks[block, 2]):
            total = max(total, earned[sequence]) if is_best else total + earned[sequence] * behaviour[sequence]
        earned[blocks[block, 0]] += total


@helper
def _match(blocks: Ints, weights: Floats, behaviour: Floats) -> None:
    for block in range(len(blocks)):
        first, end, total = blocks[block, 1], blocks[block, 2], 0.0
        for sequence in range(first, end):
            total += max(weights[sequence], 0.0)
        for sequence in range(first, end):
            behaviour[sequence] = max(weights[sequence], 0.0) / total if total > 0 else 1 / (end - first)


@Kernel
def minimise(blocks: Ints, bounds: Ints, cells: Ints, worths: Floats, state: Floats, done: int, more: int) -> Floats:
    """More rounds of discounted CFR. Gives what each player could gain against the average, which is `state[0]`."""
    average, regrets, sums, behaviour, reach, earned = state[0], state[1], state[2], state[3], state[4], state[5]
    _match(blocks, regrets, behaviour)
    realise(blocks, behaviour, reach)
    for round_ in range(done + 1, done + more + 1):
        # Early mistakes fade: gains slowly, losses fast, and a round's weight in the average is its square.
        kept = 1 - 1 / (round_ * math.sqrt(round_) + 1)
        for player in range(len(cells)):
            own = blocks[bounds[player] : bounds[player + 1]]
            earn(cells, worths, player, reach, earned)
            fold(own, behaviour, earned, False)
            for block in range(len(own)):
                expected = 0.0
                for sequence in range(own[block, 1], own[block, 2]):
                    expected += earned[sequence] * behaviour[sequence]
                for sequence in range(own[block, 1], own[block, 2]):
                    regret = regrets[sequence] + earned[sequence] - expected
                    regrets[sequence] = regret * (kept if regret > 0 else 0.5)
                    sums[sequence] += reach[sequence] * round_ * round_
            _match(own, regrets, behaviour)
            realise(own, behaviour, reach)
    _match(blocks, sums, average)
    realise(blocks, average, reach)
    gains = worths[:, 0].copy()
    for player in range(len(cells)):
        earn(cells, worths, player, reach, earned)
        gains[player] = 0
        for sequence in range(len(earned)):
            gains[player] -= earned[sequence] * reach[sequence]
        fold(blocks[bounds[player] : bounds[player + 1]], average, earned, True)
        gains[player] += earned[player]
    return gains
