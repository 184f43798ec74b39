"""Every extreme equilibrium of a game of two, and the continua that they span.

A player's mixtures make a polytope. At each vertex some strategies are unused and some of the other's are best
responses: those are its labels. Two vertices are an equilibrium when between them they have every label.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations

import numpy as np

from pmdsl.core import limits
from pmdsl.core.arrays import Array, Flags
from pmdsl.core.context import Context
from pmdsl.engines.games.bimatrix import positive
from pmdsl.engines.games.matrix import Matrix, Profile, unit_rows
from pmdsl.engines.games.mixtures import levelling
from pmdsl.engines.programs.tableau import vertices

_NO_GRID = 1e30


def by_vertices(game: Matrix, context: Context) -> list[Profile]:
    exact = cache(lambda: positive(game))
    spans = [_NO_GRID if game.has_floats else float(min(unit_rows(own)[1], _NO_GRID)) for own in game.numbers]
    first = vertices(game.levelled[1].T + 1, lambda: exact()[1].T, spans[1], context)
    second = vertices(game.levelled[0] + 1, lambda: exact()[0], spans[0], context)
    return _paired(game, first, np.roll(second, game.shape[0], axis=1), context)


def by_supports(game: Matrix, context: Context) -> list[Profile]:
    """Solve for indifference on each pair of supports. A tie elsewhere adds a label, so degenerate games lose none."""
    rows, columns = game.exact.numbers.astype(object)
    first, second = (np.array(list(_levelled(own, context))) for own in (columns.T, rows))
    return _paired(game, first, np.roll(second, game.shape[0], axis=1), context)


def continua(equilibria: Sequence[Profile]) -> list[list[int]]:
    """The groups of equilibria that are joined. Two that share a player's mixture have a segment between them."""
    leaders = list(range(len(equilibria)))

    def leader(number: int) -> int:
        while leaders[number] != number:
            leaders[number] = leaders[leaders[number]]
            number = leaders[number]
        return number

    firsts: dict[tuple[object, ...], int] = {}
    for number, profile in enumerate(equilibria):
        for player, mixture in enumerate(profile):
            leaders[leader(number)] = leader(firsts.setdefault((player, *mixture.tolist()), number))
    groups = defaultdict(list)
    for number in range(len(equilibria)):
        groups[leader(number)].append(number)
    return [group for group in groups.values() if len(group) > 1]


def _levelled(payoffs: Array, context: Context) -> Iterator[Flags]:
    """The labels of each mixture of the columns that makes as many rows best responses."""
    rows, columns = payoffs.shape
    done, total = 0, math.comb(rows + columns, rows)
    for size in range(1, min(rows, columns) + 1):
        for support in combinations(range(columns), size):
            for tied in combinations(range(rows), size):
                context.check("trying supports", (done := done + 1) / total)
                mixture = levelling(payoffs, tied, dict.fromkeys(support, 0), context)
                if mixture is not None and mixture.min() >= 0:
                    earned = payoffs @ mixture
                    is_used = mixture != 0
                    if earned[tied[0]] == earned.max() and is_used.sum() == size:
                        yield np.append(~is_used, earned == earned.max())


def _paired(game: Matrix, first: Flags, second: Flags, context: Context) -> list[Profile]:
    rows, columns = game.shape
    first, second = _distinct(first), _distinct(second)
    numbers = game.exact.numbers

    @cache
    def mixture(player: int, vertex: int) -> Array:
        own, other = np.split((first, second)[player][vertex], [rows])[:: 1 - 2 * player]
        payoffs = numbers[0] if player else numbers[1].T
        found = levelling(
            payoffs, np.flatnonzero(other).tolist(), dict.fromkeys(np.flatnonzero(~own).tolist(), 0), context
        )
        assert found is not None
        return found

    pairs: list[tuple[int, int]] = []
    for pair in _complements(first, second, rows, columns, context):
        pairs.append(pair)
        limits.require(len(pairs), limits.LISTED, "equilibria")
        context.reserve(60.0 * len(pairs) * (rows + columns), "the list of equilibria", "ask `nash(first: true)`")
    return [[mixture(0, x), mixture(1, y)] for x, y in pairs]


def _complements(first: Flags, second: Flags, rows: int, columns: int, context: Context) -> Iterator[tuple[int, int]]:
    """A vertex with no spare label can match only its exact complement, or a vertex that has some."""
    plain = [np.flatnonzero(labels.sum(axis=1) == size) for labels, size in ((first, rows), (second, columns))]
    _, left, right = np.intersect1d(_keys(~first[plain[0]]), _keys(second[plain[1]]), True, return_indices=True)
    yield from zip(plain[0][left].tolist(), plain[1][right].tolist(), strict=True)
    lacking = [_words(~labels) for labels in (first, second)]
    for x in np.setdiff1d(np.arange(len(first)), plain[0], True).tolist():
        context.check("pairing vertices")
        yield from ((x, y) for y in np.flatnonzero(~(lacking[1] & lacking[0][x]).any(axis=1)).tolist())
    plain_lacking = lacking[0][plain[0]]
    for y in np.setdiff1d(np.arange(len(second)), plain[1], True).tolist():
        context.check("pairing vertices")
        yield from ((x, y) for x in plain[0][~(plain_lacking & lacking[1][y]).any(axis=1)].tolist())


def _words(flags: Flags) -> Array:
    packed = np.zeros((len(flags), -(-flags.shape[1] // 64) * 8), np.uint8)
    packed[:, : -(-flags.shape[1] // 8)] = np.packbits(flags, axis=1)
    return packed.view(np.uint64)


def _keys(flags: Flags) -> Array:
    words = _words(flags)
    return words[:, 0] if words.shape[1] == 1 else words.view(f"V{8 * words.shape[1]}")[:, 0]


def _distinct(flags: Flags) -> Flags:
    return np.asarray(flags[np.unique(_keys(flags), return_index=True)[1]])
