"""Games as people write them: what they mean, what is refused, and what is shown."""

import json
import math
import time
from fractions import Fraction

import numpy as np
import pytest
from support import ROOT, error, is_drawn, last, value

import pmdsl

MODELS = ROOT / "models" / "game"
PAIR = "player A: a, b; player B: c, d; "
STEPS = "player A, B; action M: 1..2; var N: 0..9; N[0] := 0; N' := N + M; "


def game(body):
    return pmdsl.loads(f"game G {{ {body} }}")


@pytest.mark.parametrize(
    ("body", "gist"),
    [
        (PAIR + "payoffs { a: 1, 2 }", "there is no row for A = b"),
        (PAIR + "payoffs { a: 1; b: 1, 2 }", "this row has 1 cell, but `B` has 2 values"),
        (PAIR + "payoffs { a: 1, 2; b: (1, 2), (3, 4) }", "some cells of this table have one number"),
        (PAIR + "payoffs { _: 1, 2; b: 1, 2 }", "can never match"),
        (PAIR + "payoffs { _: (1, 2, 3), (1, 2, 3) }", "3 payoffs, and the game has 2 players"),
        (PAIR + "payoff A := 1", "`B` has no payoff"),
        (PAIR + "payoff A := payoff(B); payoff B := payoff(A)", "depends on itself"),
        (PAIR + "payoff A := 1; payoff B := 1; payoffs { _: 1, 2 }", "this goes with a table"),
        ("player A: 0..1; payoff A := 1 / A", "division by 0, when A = 0"),
        ("player A: 0..1; payoff A := log(A)", "must be finite"),
        ("player A; A chooses X: a, b; A chooses Y: a, b; payoff A := 1", "say what is known"),
        ("player A; Z chooses X: a, b; payoff A := 1", "unknown player `Z`"),
        ("player A; V ~ uniform(1..2); A chooses X: 0..V knowing nothing; payoff A := X", "does not know"),
        ("player A; A chooses X: 0, 1; A chooses Y: 0, 1 knowing X when X = 1; payoff A := Y", "Y is not chosen"),
        ("player A; A chooses X: 0, 1 knowing Y; Y := X; payoff A := 1", "depends on itself"),
        ("player A; V ~ normal(0, 1); A chooses X: 0, 1; payoff A := V", "continuous"),
        ("player Min, Max; tree max(1, 2)", "`max` is the first player's move"),
        ("tree max([3, 12], [1, 20])", "a leaf of this tree is one number"),
        ("tree max(chance(1/2: 1, 1/3: 2))", "sums to 5/6"),
        ("player A, B; tree A(B[x](l: 1, r: 2), B[x](l: 1, m: 2))", "other moves elsewhere"),
        (STEPS + "terminal N >= 3", "no ending of this game is worth anything"),
        (STEPS + "D ~ uniform(1..2); require M <= D; terminal N > 3 worth 1", "`D` is not decided"),
    ],
)
def test_mistakes_in_a_game(body, gist):
    assert gist in str(error(f"game G {{ {body} }}"))


@pytest.mark.parametrize(
    ("body", "question", "gist"),
    [
        (PAIR + "payoffs { _: (1, 2), (3, 4) }", "value()", "no one value"),
        (PAIR + "payoffs { _: 1, 2 }", "payoffs({A: a})", "no strategy here for `B`"),
        (STEPS + "terminal N > 9 worth 1", "value()", "cannot be 10"),
        (STEPS + "require N < 2; terminal N > 3 worth 1", "value()", "no move is allowed at N = 2"),
        (STEPS + "terminal N > 3 worth 1", "value(depth: 1)", "needs an estimate"),
        (STEPS + "terminal N > 3 worth 1", "best_move(given M = [2, 2, 1])", "move 3, 1, comes after the end"),
        (STEPS.replace("N + M", "M") + "terminal N > 3 worth 1", "value()", "can go on for ever"),
        ("player A; V ~ uniform(1..2); A chooses X: 1, 2 knowing V; payoff A := X", "best_move()", "depends on `V`"),
        ("player A; V ~ uniform(1..2); A chooses X: 1, 2; payoff A := X", "payoffs({X: V})", "does not know"),
        ("player A: 1..2; player B: 1..2; payoff A := A * 1e400; payoff B := 0", "nash() using cfr", "too large"),
    ],
)
def test_mistakes_in_a_question(body, question, gist):
    assert gist in str(error(f"game G {{ {body} }}\n{question}"))


def test_floats_never_cost_a_small_payoff_its_digits():
    assert game("player A: 1..40; payoff A := 10 * A - exp(A)").value().value == pytest.approx(20 - math.exp(2))
    roots = game("player A, B: 1..3; payoff A := sqrt(A + 2 * B); payoff B := 1/3 - payoff(A)")
    assert roots.value().value == pytest.approx(math.sqrt(5)) and roots.value().exact is None
    payoffs = np.random.default_rng(0).random((7, 7))
    payoffs[0, 0] = -1e10
    answer = pmdsl.Game.from_arrays(payoffs).value()
    assert answer.value == pytest.approx(float(answer.exact), rel=1e-8)
    lopsided = pmdsl.Game.from_arrays([[1e15, 1e15 + 1], [1e15 + 1, 1e15]], [[0.0, 1], [3, 0]])
    assert lopsided.nash().exact[-1]["Row"][0] == Fraction(3, 4)


@pytest.mark.parametrize("seed", range(30))
def test_nearly_equal_payoffs_lose_no_equilibrium(seed, kernels):
    random = np.random.default_rng(seed)
    payoffs = random.integers(0, 3, (2, 4, 4)) * 10 ** (3 + seed % 5) + random.integers(0, 2, (2, 4, 4))
    pair = pmdsl.Game.from_arrays(payoffs[0] * (seed % 2), payoffs[1])
    assert pair.nash(using="vertex").exact == pair.nash(using="support").exact


def test_a_decision_network_costs_its_width_and_not_its_size():
    chain = "; ".join(f"P(X{k} | X{k - 1}) {{ true: 9/10; false: 1/10 }}" for k in range(1, 61))
    network = game(
        f"player Me; P(X0) = 1/2; {chain}; Me chooses Guess: true, false knowing X0; payoff Me := Guess = X60"
    )
    assert network.value().exact == (1 + Fraction(4, 5) ** 60) / 2
    assert network.value_of_information("X59").exact == Fraction(9, 10) - network.value().exact
    assert network.P("X60", given={"X0": True}).exact == network.value().exact


def test_evidence_makes_choices_and_tells_the_rest():
    oil = pmdsl.load(MODELS / "oil_drilling.pm")
    assert oil.query("P(Oil | Test = yes, Result = closed)").exact == {
        "dry": Fraction(5, 24),
        "wet": Fraction(9, 24),
        "soaking": Fraction(10, 24),
    }
    assert oil.value(given={"Oil": "wet"}).exact == 50
    with pytest.raises(pmdsl.Error, match="depends on the choice `Test`"):
        oil.value(given={"Result": "open"})
    oil.observe({"Test": "no"})
    assert (oil.best_move().value, oil.value_of_information("Oil").exact) == ("yes", 35)


def test_indexed_players_and_ties():
    voters = "game G { for i in 1..3 { player V[i]: 0, 1; payoff V[i] := sum(V) - 2 * V[i] } }\n"
    assert list(value(voters + "payoffs({V[1]: 1, V[2]: 1, V[3]: 0})").values()) == [0, 0, 2]
    assert value(voters + "dominant(V[2])") == [0]
    leader = game(
        "player L, F; L chooses X: 0..12; F chooses Y: 0..12 knowing X; payoff L := X * (12 - X - Y); payoff F := Y * (12 - X - Y)"
    )
    assert "F has a tie" in leader.best_move().notes[0]


def test_minimax_counts_the_games_of_tic_tac_toe_from_the_centre():
    """The published count of games that open in the centre."""
    board = pmdsl.load(MODELS / "tic_tac_toe.pm")
    assert board.search(given={"Move": [5]}, using="minimax", transpositions=False).value["leaves"] == 25_872
    assert board.search(using="minimax").value["leaves"] == 958
    assert board.query("best_move(given Move = [1], depth: 8)").value == 5


def test_a_game_may_run_deeper_than_the_stack():
    stones = game(
        "player A, B; var N: 0..6000; N[0] := 6000; action M: 1..2; require M <= N; N' := N - M; terminal N = 0 worth if Turn = A then -1 else 1"
    )
    assert stones.value().value == -1


@pytest.mark.parametrize("question", ["value() using minimax", "value() using alphabeta"])
def test_a_search_stops_in_time(question):
    flips = "player A, B; action M: 1..40; var T: 0..40; T[0] := 0; T' := T + 1; terminal T = 40 worth sum(i * X[i] for i in 1..40); for i in 1..40 { X[i][0] := false; X[i]' := X[i] xor M = i }"
    model, start = game(flips), time.monotonic()
    model.context.timeout = 0.3
    with pytest.raises(pmdsl.LimitReached, match="time limit"):
        model.query(question)
    assert time.monotonic() - start < 3


def test_large_games_are_refused_before_the_work():
    with pytest.raises(pmdsl.LimitReached, match="too many to list"):
        pmdsl.Game.from_arrays(*np.random.default_rng(0).random((2, 300, 300))).nash()
    with pytest.raises(pmdsl.LimitReached, match="needs"):
        pmdsl.loads("game G { player A: 1..10000; payoff A := 1 }", pmdsl.Context(memory=10**8)).nash(pure=True)


@pytest.mark.parametrize("path", sorted(MODELS.glob("*.pm")), ids=lambda path: path.stem)
def test_each_model_is_explained_drawn_and_saved(path):
    model = pmdsl.load(path)
    is_turns = "take turns" in repr(model)
    questions = (
        ["search()", "moves()"]
        if is_turns
        else ["nash()", "regret(nash()[1])", f"best_response({model.players[0]}, nash()[1])"]
    )
    if path.stem in ("chicken", "entry", "morra", "prisoners_dilemma"):
        questions += [
            "pareto()",
            "undominated(weak: true)",
            "correlated()",
            f"dominant({model.players[0]})",
            "payoffs()",
            "nash() using cfr(tolerance: 2)",
        ]
    copy = pmdsl.loads(model.source())
    assert copy.source() == model.source() and "digraph" in model.diagram(tables=True).source
    for question in questions:
        answer = model.query(f"explain {question}")
        assert answer.steps and is_drawn(answer)
        assert json.dumps(answer.to_json()["value"]) == json.dumps(copy.query(question).to_json()["value"])


def test_explanations_show_the_numbers():
    morra = pmdsl.load(MODELS / "morra.pm").nash().explain()
    assert "2 q(1) - 3 q(2)" in morra and "q(1) = 7/12" in morra
    mixed = last(
        "game G { player A: t, m, b; player B: l, r; payoffs { t: (3, 0), (0, 0); m: (1, 0), (1, 0); b: (0, 0), (3, 0) } }\nundominated()"
    )
    assert "m is strictly dominated by the mixture (t: 1/2, b: 1/2)" in mixed.explain()


@pytest.mark.parametrize("suffix", [".pm", ".nfg", ".efg"])
def test_odd_names_stay_text(tmp_path, suffix):
    (tmp_path / "odd.efg").write_text(
        'EFG 2 R "" { "chance" "<b>&\\"" } c "" 1 "" { "max" 1/2 "" 1/2 } 0 t "" 0 p "" 1 1 "" { "a\\\\" "true" } 0 t "" 1 "" { 1 2 } p "" 2 1 "" { "_" "_" } 0 t "" 0 t "" 1'
    )
    odd = pmdsl.load(tmp_path / "odd.efg")
    odd.save(tmp_path / f"copy{suffix}")
    copy = pmdsl.load(tmp_path / f"copy{suffix}")
    assert copy.payoffs().to_json()["value"] == odd.payoffs().to_json()["value"]
    copy.render(tmp_path / "odd.svg")
    assert "&lt;b&gt;&amp;" in (tmp_path / "odd.svg").read_text()


@pytest.mark.parametrize(
    ("name", "text", "gist"),
    [
        ("a.nfg", 'EFG 2 R "" { "A" }', "this is the other format"),
        ("a.nfg", 'NFG 1 R "" { "A" "B" } { 2 1 } 1 2 0', "expected a number, but the file ends"),
        ("a.nfg", 'NFG 1 R "" { "A" "B" } { 1 1 } 0,5 0,5', "there is more here"),
        ("a.nfg", 'NFG 1 R "" { "A" "B" } { 99999 99999 }', "too many payoffs"),
        ("a.efg", 'EFG 2 R "" { "A" } c "" 1 "" { "x" 1/2 "y" 1/3 } 0 t "" 0 t "" 0', "sum to 5/6"),
        ("a.efg", 'EFG 2 R "" { "A" } p "" 2 1 "" { "x" } 0 t "" 0', "a player's number, from 1 to 1"),
        (
            "a.efg",
            'EFG 2 R "" { "A" } p "" 1 1 "" { "x" "y" } 0 t "" 1 "" { 1 } t "" 1 "" { 2 }',
            "other payoffs before",
        ),
    ],
)
def test_faulty_files(tmp_path, name, text, gist):
    (tmp_path / name).write_text(text)
    with pytest.raises(pmdsl.Error) as caught:
        pmdsl.load(tmp_path / name)
    assert gist in str(caught.value)
