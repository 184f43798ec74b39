"""Seeded random games of chance and choices, against a walk through every play and every pure strategy."""

import random
from fractions import Fraction
from functools import cache
from itertools import product

import pytest

import pmdsl


class Drawn:
    """Five variables of two values. `recalls` makes each player remember what they knew and did."""

    def __init__(self, seed, players, is_zero_sum, recalls):
        choice = random.Random(seed)
        self.players, self.steps, self.lines = "ABC"[:players], [], []
        memory = {player: set() for player in self.players}
        owners = choice.sample([None, None, *self.players, *choice.choices(self.players, k=3 - players)], 5)
        for number, owner in enumerate(owners):
            parents = sorted(
                set(choice.sample(range(number), min(number, choice.randint(0, 2)))) | memory.get(owner, set())
            )
            names = ", ".join(f"V{x}" for x in parents)
            chances = {row: Fraction(choice.randint(0, 4), 4) for row in product((0, 1), repeat=len(parents))}
            self.steps.append((owner, parents, chances))
            if owner:
                memory[owner] |= {*parents, number} if recalls else set()
                self.lines.append(f"{owner} chooses V{number}: 0, 1 knowing {names or 'nothing'}")
            elif parents:
                rows = "; ".join(f"{', '.join(map(str, row))}: {1 - p}, {p}" for row, p in chances.items())
                self.lines.append(f"var V{number}: 0, 1; P(V{number} | {names}) {{ {rows} }}")
            else:
                self.lines.append(f"V{number} ~ {{0: {1 - chances[()]}, 1: {chances[()]}}}")
        self.parts = {}
        for player in self.players[: 1 if is_zero_sum else None]:
            self.parts[player] = [
                (choice.sample(range(5), 3), [choice.randint(-4, 4) for _ in range(8)]) for _ in range(2)
            ]
            terms = (f"{table}[1 + 4 * V{a} + 2 * V{b} + V{c}]" for (a, b, c), table in self.parts[player])
            self.lines.append(f"payoff {player} := {' + '.join(terms)}")
        if is_zero_sum:
            self.parts["B"] = [(names, [-x for x in table]) for names, table in self.parts["A"]]
            self.lines.append("payoff B := -payoff(A)")
        self.game = pmdsl.loads(f"game G {{ player {', '.join(self.players)}\n" + "\n".join(self.lines) + "\n}")

    def plays(self, player, profile):
        """Each play, and what it pays the player times the chance that all the others give it."""
        for play in product((0, 1), repeat=5):
            weight = sum(table[4 * play[a] + 2 * play[b] + play[c]] for (a, b, c), table in self.parts[player])
            for number, (owner, parents, chances) in enumerate(self.steps):
                if owner is None:
                    chance = chances[tuple(play[x] for x in parents)]
                    weight *= chance if play[number] else 1 - chance
                elif owner != player:
                    weight *= self.chance(profile, number, play)
            if weight:
                yield play, weight

    def chance(self, profile, number, play):
        owner, parents, _ = self.steps[number]
        rule = profile[owner][f"V{number}"]
        for parent in parents:
            rule = rule.get(str(play[parent]), {})
        return rule.get(str(play[number]), 0)

    def payoff_and_best(self, player, profile):
        plays, own = list(self.plays(player, profile)), [x for x, step in enumerate(self.steps) if step[0] == player]
        payoff = 0
        for play, weight in plays:
            for number in own:
                weight *= self.chance(profile, number, play)
            payoff += weight

        def best(plays, own):
            if not own:
                return sum(weight for _, weight in plays)
            seen = [tuple(play[x] for x in self.steps[own[0]][1]) for play, _ in plays]
            rules = (dict(zip(set(seen), moves, strict=True)) for moves in product((0, 1), repeat=len(set(seen))))
            return max(
                best([x for x, row in zip(plays, seen, strict=True) if x[0][own[0]] == rule[row]], own[1:])
                for rule in rules
            )

        return payoff, best(plays, own)


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.parametrize("is_zero_sum", [True, False])
def test_no_pure_strategy_beats_an_equilibrium(seed, is_zero_sum, kernels):
    drawn = Drawn(seed, 2, is_zero_sum, recalls=True)
    game, values = drawn.game, set()
    for backend in ["auto", "lemke_howson", *["linear_program"] * is_zero_sum]:
        answer = game.nash(using=backend)
        for profile, result in list(zip(answer.exact, answer.result, strict=True))[:4]:
            for player in "AB":
                payoff, best = drawn.payoff_and_best(player, profile)
                assert payoff == best == game.payoffs(result).exact[player]
            values.add(game.payoffs(result).exact["A"])
    if is_zero_sum:
        assert values == {game.value().exact}
        near = game.nash(using="cfr", tolerance=0.01)
        assert sum(best - payoff for payoff, best in (drawn.payoff_and_best(x, near.value[0]) for x in "AB")) <= 0.02
        assert abs((bounded := game.value(using="cfr")).value - game.value().value) <= bounded.error_bound + 1e-12


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.parametrize("recalls", [True, False])
def test_a_lone_player_finds_the_best_policy(seed, recalls):
    drawn = Drawn(seed, 1, False, recalls)
    payoff, best = drawn.payoff_and_best("A", {"A": drawn.game.policy().exact})
    assert payoff == best == drawn.game.value().exact == pmdsl.loads(drawn.game.source()).value().exact


@pytest.mark.parametrize("seed", range(10))
def test_three_players_in_turn(seed):
    drawn = Drawn(seed, 3, False, recalls=True)
    for profile in [*drawn.game.nash().value[:5], *drawn.game.nash(first=True).value]:
        for player in "ABC":
            payoff, best = drawn.payoff_and_best(player, profile)
            assert payoff == pytest.approx(best, abs=1e-8)


@pytest.mark.parametrize("seed", range(10))
def test_forgetful_players_mix_whole_strategies(seed):
    game = Drawn(seed, 2, True, recalls=False).game
    assert game.value().exact == game.normal_form().value().exact
    assert set(game.regret(game.nash(first=True)).exact.values()) == {0}


def random_tree(choice, depth):
    """Its text, its value and its number of leaves."""
    if depth == 0 or choice.random() < 0.15:
        return str(leaf := choice.randint(-5, 5)), leaf, 1
    word = choice.choice(["max", "min", "max", "min", "chance"])
    texts, values, leaves = zip(*(random_tree(choice, depth - 1) for _ in range(choice.randint(1, 3))), strict=True)
    if word == "chance":
        return (
            f"chance({', '.join(f'1/{len(texts)}: {x}' for x in texts)})",
            Fraction(sum(values), len(values)),
            sum(leaves),
        )
    return f"{word}({', '.join(texts)})", (max if word == "max" else min)(values), sum(leaves)


@pytest.mark.parametrize("seed", range(40))
def test_searches_agree_with_recursion(seed):
    choice = random.Random(seed)
    texts, values, leaves = zip(*(random_tree(choice, 4) for _ in range(3)), strict=True)
    game = pmdsl.loads(f"game G {{ tree max({', '.join(texts)}) }}")
    expected = {"value": max(values), "move": values.index(max(values)) + 1, "leaves": sum(leaves)}
    assert game.search(using="minimax").exact == expected
    pruned = game.search(using="alphabeta").exact
    assert pruned["leaves"] <= sum(leaves) and pruned | {"leaves": sum(leaves)} == expected
    assert list(game.moves().exact.values()) == list(values)
    for backend in ["backward_induction", "linear_program", "lemke_howson"]:
        assert game.value(using=backend).exact == max(values)
    assert pmdsl.loads(game.source()).search().exact == pruned


@pytest.mark.parametrize("seed", range(24))
def test_games_of_turns_agree_with_recursion(seed):
    """Many orders of moves meet in one position, so the table's bounds are put to use."""
    choice = random.Random(seed)
    worths, slips, depth = [choice.randint(-9, 9) for _ in range(7)], Fraction(seed % 2, 4), [None, 2, 3][seed % 3]
    game = pmdsl.loads(f"""game G {{
      player A, B; action Take: 1..3; require Take <= Pile
      var Pile: 0..9; Pile[0] := 9; Pile' := Pile - Take
      var Mark: 0..6; Mark[0] := 0; Slip ~ bernoulli({slips}); Mark' := (2 * Mark + Take + Slip) mod 7
      terminal Pile = 0 worth {worths}[Mark + 1]; evaluate Mark - Pile
    }}""")

    @cache
    def moves(pile, mark, side, left):
        after = lambda take, slip: value(pile - take, (2 * mark + take + slip) % 7, 1 - side, left - 1)  # noqa: E731
        return [(1 - slips) * after(take, 0) + slips * after(take, 1) for take in range(1, min(pile, 3) + 1)]

    def value(pile, mark, side, left):
        return (
            worths[mark] if not pile else mark - pile if not left else (max, min)[side](moves(pile, mark, side, left))
        )

    expected = moves(9, 0, 0, depth or 99)
    for backend, transpositions in product(["minimax", "alphabeta"], [True, False]):
        options = {"using": backend, "transpositions": transpositions, "depth": depth}
        found = game.search(**options)
        assert (found.exact["value"], found.exact["move"]) == (max(expected), expected.index(max(expected)) + 1)
        assert found.status == ("approximate" if depth else "exact")
        assert list(game.moves(**options).exact.values()) == expected
    assert game.value(given={"Pile": 5, "Mark": 3, "Turn": "B"}, depth=depth).exact == value(5, 3, 1, depth or 99)
    assert pmdsl.loads(game.source()).search(depth=depth).exact == game.search(depth=depth).exact
