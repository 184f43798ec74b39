"""Seeded random matrices, against brute force in fractions and against SciPy's linear programs."""

from fractions import Fraction
from itertools import combinations, product

import numpy as np
import pytest
from scipy.optimize import linprog

import pmdsl


def solved(rows):
    """The one solution of these equations, each ending in its constant, or None."""
    rows = [list(map(Fraction, row)) for row in rows]
    for column in range(len(rows)):
        lead = next((at for at in range(column, len(rows)) if rows[at][column]), None)
        if lead is None:
            return None
        rows[column], rows[lead] = rows[lead], rows[column]
        pivot = [x / rows[column][column] for x in rows[column]]
        rows = [
            pivot if at == column else [x - row[column] * y for x, y in zip(row, pivot, strict=True)]
            for at, row in enumerate(rows)
        ]
    return [row[-1] for row in rows]


def corners(payoffs):
    """The mixtures of columns at the vertices of {(y, v): payoffs @ y <= v, y >= 0, sum(y) = 1}."""
    width = payoffs.shape[1]
    walls = [[*row, -1, 0] for row in payoffs.tolist()] + [[*row, 0, 0] for row in (-np.eye(width, dtype=int)).tolist()]
    points = (solved([*chosen, [1] * width + [0, 1]]) for chosen in combinations(walls, width))
    return {tuple(x[:-1]) for x in points if x and all(np.dot(wall[:-1], x) <= 0 for wall in walls)}


def extreme_equilibria(first, second):
    pairs = product(corners(second.T), corners(first))
    return {(x, y) for x, y in pairs if x @ first @ y == max(first @ y) and x @ second @ y == max(x @ second)}


def found(answer):
    return [tuple(tuple(own.values()) for own in profile.values()) for profile in answer.exact]


def random_game(seed):
    """Few distinct payoffs make ties, and some differ by less than floats can tell."""
    random = np.random.default_rng(seed)
    payoffs = random.integers(0, [2, 3, 5, 1000, 3][seed % 5], (2, *random.integers(1, 5, 2))).astype(object)
    return payoffs * 10**20 + random.integers(0, 2, payoffs.shape) if seed % 5 == 4 else payoffs


@pytest.mark.parametrize("seed", range(60))
def test_backends_agree_with_brute_force(seed, kernels):
    first, second = random_game(seed)
    game, expected = pmdsl.Game.from_arrays(first, second), extreme_equilibria(first, second)
    for backend in ["auto", "vertex", "support"]:
        assert sorted(found(game.nash(using=backend))) == sorted(expected)
    assert set(found(game.nash(pure=True)) if game.nash(pure=True).value else ()) == {
        (x, y) for x, y in expected if 1 in x and 1 in y
    }
    assert found(game.nash(first=True))[0] in expected
    assert found(game.nash(using="lemke_howson"))[0] in expected
    if seed % 5 != 4:
        assert set(game.regret(game.nash(using="logit")).exact.values()) == {0}
    zero_sum, (x, y) = pmdsl.Game.from_arrays(first), next(iter(extreme_equilibria(first, -first)))
    for backend in ["auto", "vertex", "linear_program", "lemke_howson"]:
        assert zero_sum.value(using=backend).exact == x @ first @ y


@pytest.mark.parametrize("most", [2, 4, 30, 0])
def test_larger_degenerate_games_lose_no_vertex(most, kernels):
    random = np.random.default_rng(most)
    game = pmdsl.Game.from_arrays(*(random.integers(0, most, (2, 7, 6)) if most else random.random((2, 7, 6))))
    assert found(game.nash(using="vertex")) == found(game.nash(using="support"))


def test_a_coordination_game_has_an_equilibrium_for_each_set_of_strategies():
    assert len(pmdsl.Game.from_arrays(np.eye(9), np.eye(9)).nash().value) == 2**9 - 1


def test_both_ends_of_a_segment_are_listed_and_joined():
    game = pmdsl.Game.from_arrays([[-3, 3], [-3, 5]], [[2, 7], [4, 2]])
    assert found(game.nash()) == [((0, 1), (1, 0)), ((Fraction(2, 7), Fraction(5, 7)), (1, 0))]
    assert game.continua().value == [[1, 2]] and "continuum" in game.nash().notes[0]


def test_long_fractions_wait_until_they_are_asked_for(kernels):
    payoffs = np.random.default_rng(0).random((25, 25))
    game = pmdsl.Game.from_arrays(payoffs, 1 - payoffs)
    answer = game.value()
    best = linprog([0] * 25 + [-1], np.c_[-payoffs.T, np.ones(25)], np.zeros(25), [[1] * 25 + [0]], [1])
    assert isinstance(answer.result, float) and answer.value == pytest.approx(-best.fun, abs=1e-9)
    assert "exact" not in answer.to_json() and answer.exact == game.query("value(exact: true)").result
    assert float(answer.exact) == pytest.approx(answer.value, abs=1e-12)
    assert set(game.regret(game.nash(first=True, exact=True)).exact.values()) == {0}


def is_dominated(rows, strategy, is_weak):
    margins = np.delete(rows, strategy, 0) - rows[strategy]
    if not (size := len(margins)):
        return False
    if is_weak:
        best = linprog(-margins.sum(axis=1), -margins.T, np.zeros(rows.shape[1]), [[1] * size], [1])
    else:
        best = linprog(
            [0] * size + [-1],
            np.c_[-margins.T, np.ones(rows.shape[1])],
            np.zeros(rows.shape[1]),
            [[1] * size + [0]],
            [1],
        )
    return best.success and -best.fun > 1e-9


@pytest.mark.parametrize("seed", range(30))
def test_dominance_efficiency_and_correlation(seed):
    random = np.random.default_rng(seed)
    shape = (5, 3) if seed % 3 else (4, 2, 2)
    payoffs = random.integers(0, 6, (len(shape), *shape))
    game, rows = pmdsl.Game.from_arrays(*payoffs), payoffs[0].reshape(shape[0], -1)
    for is_weak in (False, True):
        assert game.dominated(game.players[0], weak=is_weak).value == [
            x for x in range(shape[0]) if is_dominated(rows, x, is_weak)
        ]
    assert game.dominant(game.players[0], weak=True).value == [x for x in range(shape[0]) if (rows[x] >= rows).all()]
    left = [list(range(size)) for size in shape]
    for _, player in product(range(sum(shape)), range(len(shape))):
        own = np.moveaxis(payoffs[player][np.ix_(*left)], player, 0).reshape(len(left[player]), -1)
        left[player] = [x for at, x in enumerate(left[player]) if not is_dominated(own, at, False)]
    assert list(game.undominated().value.values()) == left
    cells, outcomes = payoffs.reshape(len(shape), -1).T, list(np.ndindex(*shape))
    efficient = [
        own
        for own, cell in zip(outcomes, cells, strict=True)
        if not ((cells >= cell).all(1) & (cells > cell).any(1)).any()
    ]
    assert [tuple(own.values()) for own in game.pareto().value] == efficient
    gains = [
        [(payoffs[x][(*own[:x], other, *own[x + 1 :])] - payoffs[x][own]) * (own[x] == told) for own in outcomes]
        for x, size in enumerate(shape)
        for told, other in product(range(size), repeat=2)
    ]
    table = game.correlated().result
    chances = dict.fromkeys(outcomes, 0) | {tuple(row.values[:-1]): row.values[-1] for row in table.rows()}
    assert sum(chances.values()) == 1 and max(np.array(gains, object) @ list(chances.values())) <= 0
    best = linprog(-cells.sum(axis=1), gains, np.zeros(len(gains)), [[1] * len(cells)], [1])
    assert float(cells.sum(axis=1) @ np.array(list(chances.values()))) == pytest.approx(-best.fun)


@pytest.mark.parametrize("seed", range(12))
def test_no_player_of_three_gains_by_deviating(seed):
    payoffs = np.random.default_rng(seed).integers(0, 4 if seed % 2 else 1000, (3, 2, 3, 2))
    game = pmdsl.Game.from_arrays(*payoffs)
    profiles = [*game.nash().value, *game.nash(first=True).value, *game.nash(using="logit").value]
    for profile in profiles:
        x, y, z = (np.array(list(own.values())) for own in profile.values())
        earned = [payoffs[0] @ z @ y, x @ (payoffs[1] @ z), np.einsum("abc,a,b", payoffs[2], x, y)]
        assert max(each.max() - each @ own for each, own in zip(earned, (x, y, z), strict=True)) < 1e-7
    assert seed % 2 or len(game.nash().value) % 2 == 1, "a game without ties has an odd number"
