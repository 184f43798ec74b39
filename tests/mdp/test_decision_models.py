"""Decision problems as users write, ask, save and draw them."""

import json
import math

import numpy as np
import pytest
from scipy import sparse
from support import ROOT, error, is_drawn, last, value

import pmdsl

MODELS = ROOT / "models" / "mdp"
TIGER = (MODELS / "tiger.pm").read_text("utf-8").partition("assert")[0]
SHOP = (MODELS / "inventory.pm").read_text("utf-8").partition("assert")[0]
WALK = "mdp M {{ var N: 0..3; action Do: stay, go; N[0] := 0; N' := N + (Do = go); {} }}\n"
GOAL = WALK.format("terminal N = 3 worth 10; reward -1; discount 1")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (GOAL + "value()", 7),
        (GOAL + "value(N = 3)", 10),
        (GOAL + "Q(N = 1)", {"stay": 7, "go": 8}),
        (GOAL + "evaluate(stay)", -math.inf),
        (GOAL + "evaluate(uniform)", 4),
        (GOAL + "evaluate({go: 1/4, stay: 3/4} | N = 2)", 6),
        (GOAL + "evaluate(Do = (if N < 3 then go else stay))", 7),
        (GOAL + "value(left: 2)", -2),
        (GOAL + "simulate(3).mean", 7),
        (WALK.format("require N < 3 or Do = stay; discount 0.9") + "value()", 0),
        (WALK.format("require N < 3 or Do = stay; reward N' - N; reward 2; horizon 2") + "value()", 6),
        (WALK.format("require N < 3 or Do = stay; reward N; horizon 3") + "simulate(2).returns", [3, 3]),
        (WALK.format("terminal N = 3; reward if Do = stay then 1 else 0; discount 1") + "value()", math.inf),
        (
            WALK.format("terminal N > 1 worth N; terminal N > 0 worth 5; discount 0.5") + "[value(), value(N = 2)]",
            [2.5, 2],
        ),
        (WALK.format("Done := N = 3; terminal Done; reward if Done' then 1 else 0; discount 0.5") + "value()", 0.25),
        ("mdp M { var N: 0..9; action Do: [a]; N[0] := 0; N' := 2 * N; reward 1; discount 0.5 }\nvalue()", 2),
        (
            "mdp M { action A, B: 0..2; P(On[0]) = 1; On' := On; reward A * (2 - B); discount 0 }\npolicy(On)",
            {"A": 2, "B": 0},
        ),
        (
            "mdp M { action Do: keep, take; Offer[0] ~ uniform(1..4); Offer' ~ uniform(1..4); Gone[0] := false; Gone' := Do = take; terminal Gone; reward Offer * (Do = take); horizon 2 }\nvalue()",
            3,
        ),
        ("mdp M { static Big; P(Big) = 0.25; action Do: [a]; reward if Big then 4 else 0; discount 0.5 }\nvalue()", 2),
        (
            "mdp M { var N: 0..9999; action Do: [a]; N' ~ {N: 0.5, max(N - 1, 0): 0.5}; reward 1; terminal N = 0; discount 1 }\nvalue(N = 9999)",
            19998,
        ),
        (
            "mdp M { var A, B, C: 0..999; action Do: [a]; A[0] := 0; B[0] := 0; C[0] := 0; A' := B; B' := C; C' := (A + 1) mod 2; reward C; discount 0.5 }\nvalue()",
            0.875 / (1 - 1 / 64),
        ),
        (SHOP + "evaluate(if Stock < 3 then 14 - Stock else 0) <= value() + 1e-9", True),
        (TIGER + "value(left: 3)", 2.3098),
        (TIGER + "value(left: 3) using pruning", 2.3098),
        (TIGER + "value() using qmdp", 189),
        (TIGER + "belief(given Do = [listen, listen], Hear = [left, ?]).left", 0.85),
        (TIGER + "observe Do = [listen]; observe Hear = [right]; belief().right", 0.85),
        (
            TIGER.replace("discount 0.95", "horizon 3") + "policy(given Do = [listen, listen], Hear = [left, left])",
            "open_right",
        ),
    ],
)
def test_notation(text, expected):
    assert value(text) == pytest.approx(expected)
    model, _, query = text.rpartition("\n")
    assert value(pmdsl.loads(model).source() + query) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "causes"),
    [
        (WALK.format("discount 0.9"), ["N = 3", "Do = go", "cannot be 4"]),
        (WALK.format("require N < 3; discount 0.9"), ["no action is allowed in the state N = 3"]),
        (WALK.format("terminal N = 3; reward 1 / (N - 1); discount 0.9"), ["N = 1", "Do = stay", "division by 0"]),
        (
            WALK.format("terminal N = 3; reward if N = 3 then 1 else -0.04; discount 0.9"),
            ["only in a terminal state", "worth"],
        ),
        (WALK.format("terminal N = 3; reward 10 * (N = 3) - 1; discount 0.9"), ["only in a terminal state"]),
        (WALK.format("terminal N = 3; reward if N = 1 then 1 else 0 - N; discount 0.9"), ["needs brackets"]),
        (WALK.format("terminal N = 3"), ["`discount` or a `horizon`"]),
        (WALK.format("terminal N = 3; discount 1.5"), ["between 0 and 1"]),
        (WALK.format("terminal N' = 3; discount 1"), ["`terminal` is about the state"]),
        (WALK.format("Luck ~ bernoulli(0.5); require Luck; discount 1"), ["`Luck` is not decided"]),
        (WALK.format("terminal N = 3; reward N[t-1]; discount 1"), ["only `N` and `N'`"]),
        ("mdp M { var N: 0..9; action Do: [a]; N[0] := 0; N' := 2 * N; discount 0.5 }\nvalue(N = 3)", ["cannot be"]),
        ("mdp M { P(On' | On) { true: 1; false: 0 }; discount 1 }", ["no action"]),
        (
            "mdp M { action Do: [a]; P(On' | On) { true: 0; false: 1 }; reward 2 * On - 1; discount 1 }\nvalue(On)",
            ["has no value"],
        ),
        ("mdp M { action Do: [a]; P(On' | On) { true: 0; false: 1 }; discount 0.5 }\nvalue()", ["no start"]),
        (
            "mdp M { var A, B, C: 0..999; action Do: [a]; A' := A; B' := B; C' := C; discount 0.5 }\nvalues()",
            ["too many states"],
        ),
        (GOAL + "policy(N = 3)", ["is terminal"]),
        (GOAL + "value(N < 2)", ["fits 2 states"]),
        (GOAL + "value(left: 2) using q_learning", ["horizon"]),
        (SHOP + "evaluate(15)", ["picks no action that is allowed in the state Stock ="]),
        (SHOP + "Q(Stock = 10, Order = 11)", ["not allowed"]),
        (TIGER + "belief(given Do = [listen], Hear = [left, left])", ["lacks the action `Do` at step 2"]),
        (TIGER + "belief(given Do = [listen], Hear = [up])", ["unknown value `up`"]),
        (TIGER + "value() using pruning", ["horizon"]),
        (
            TIGER.replace("0.85, 0.15", "1, 0").replace("0.15, 0.85", "0, 1")
            + "belief(given Do = [listen, listen], Hear = [left, right])",
            ["impossible at step 2"],
        ),
        (
            TIGER.replace("discount", "require Do = listen or Tiger = left; discount") + "value()",
            ["cannot depend on it"],
        ),
    ],
)
def test_refusals(text, causes):
    assert all(cause in str(error(text)) for cause in causes)


def test_simulation_agrees_with_the_value():
    for text, query in (
        (SHOP, "simulate(2000)"),
        (TIGER, "simulate(2000)"),
        (TIGER.replace("discount 0.95", "horizon 6"), "simulate(4000)"),
    ):
        mean = last(f"{text}{query}.mean")
        assert mean.status == "sampled" and mean.value == pytest.approx(
            value(text + "value()"), abs=4 * mean.error_bound
        )
    assert len(set(value(SHOP + "simulate(1, 20 - Stock).first")["reward"][1:])) > 3


def test_a_hidden_state_with_an_end():
    text = """pomdp M {
      static Good; P(Good) = 0.5; action Do: look, take; observed Seen
      Done[0] := false; Done' := Do = take; Seen' := Good and Do = look
      terminal Done worth (if Good then 10 else -30); reward if Do = look then -1 else 0; %s
    }\n"""
    assert value(text % "discount 0.5" + "value()") == pytest.approx(-1 + 0.5 * (0.5 * 5 + 0.5 * -2), abs=1e-4)
    assert value(text % "horizon 2" + "[value(), value() using pruning]") == pytest.approx([3.5, 3.5])
    assert value(text % "horizon 2" + "simulate(1 | Do = [look], Seen = [true]).mean") == 10


def test_from_arrays():
    moves = [sparse.eye_array(3), sparse.csr_array(np.roll(np.eye(3), 1, axis=1))]
    model = pmdsl.MDP.from_arrays(moves, [[0, 0], [0, 0], [1, -np.inf]], 0.5, start=0)
    assert model.value().value == pytest.approx(0.5) and list(model.policy().value["Action"]) == [1, 1, 0]
    assert model.evaluate("if State = 2 then 0 else 1").value == pytest.approx(0.5)
    for arguments, cause in (
        ((moves, np.zeros((3, 3)), 0.5), "2 matrices"),
        (([np.eye(2) / 2], [[0], [0]], 0.5), "sums to 0.5"),
        ((moves, np.zeros((3, 2)), 2), "discount"),
    ):
        with pytest.raises(pmdsl.Error, match=cause):
            pmdsl.MDP.from_arrays(*arguments)


QUERIES = [
    ("gridworld", "value()"),
    ("gridworld", "policy() using q_learning(episodes: 100)"),
    ("gridworld", "values() using linear_q(features: [X, Y], episodes: 100)"),
    ("gridworld", "evaluate(uniform) using td(episodes: 100)"),
    ("gridworld", "simulate(5)"),
    ("inventory", "Shop.Q(Stock = 2)"),
    ("inventory", "Gambler.values() using value_iteration"),
    ("repair", "policy(Wear = worn, left: 3)"),
    ("tiger", "belief(given Do = [listen], Hear = [left])"),
    ("tiger", "policy()"),
    ("tiger", "value(left: 4)"),
    ("tiger", "simulate(3)"),
    ("sign", "policy()"),
]


@pytest.mark.parametrize(("name", "query"), QUERIES)
def test_every_query_explains_prints_and_draws(name, query):
    answer = pmdsl.load(MODELS / f"{name}.pm").query(f"explain {query}")
    assert "  1. " in str(answer) and json.loads(json.dumps(answer.to_json(), allow_nan=False))["steps"]
    assert is_drawn(answer)


@pytest.mark.parametrize("path", sorted(MODELS.glob("*.pm")), ids=lambda path: path.stem)
def test_models_save_and_draw(path, tmp_path):
    model = pmdsl.load(path)
    model.save(tmp_path / "saved.pm")
    assert pmdsl.load(tmp_path / "saved.pm").source() == model.source()
    model.render(tmp_path / "model.svg")
    assert (
        "<svg" in (tmp_path / "model.svg").read_text("utf-8") and "shape=diamond" in model.diagram(tables=True).source
    )


@pytest.mark.parametrize(
    ("name", "suffix"), [("gridworld", "mdp"), ("repair", "mdp"), ("tiger", "pomdp"), ("sign", "pomdp")]
)
def test_written_models_convert(name, suffix, tmp_path):
    model = pmdsl.load(MODELS / f"{name}.pm")
    model.save(tmp_path / f"out.{suffix}")
    assert pmdsl.load(tmp_path / f"out.{suffix}").value().value == pytest.approx(model.value().value, abs=2e-4)


def test_the_public_files(shared):
    folder = shared / "data" / "pomdp"
    for name, wanted in json.loads((folder / "expected.json").read_text())["files"].items():
        read, close = pmdsl.load(folder / name), 1e-3 if wanted["largest_row_sum_error"] > 1e-9 else 1e-7
        for model in (read, pmdsl.loads(read.source())):
            if model.kind == "mdp":
                assert model.values().value["value"] == pytest.approx(wanted["mdp_state_values"])
                assert model.value().value == pytest.approx(wanted["mdp_value_at_start"])
                continue
            assert model.value(left=2).value == pytest.approx(wanted["finite_horizon_value"]["2"], abs=close)
            if "qmdp_value_at_start" in wanted:
                assert model.value(using="qmdp").value == pytest.approx(wanted["qmdp_value_at_start"], abs=close)


def test_a_time_limit_gives_the_bounds_reached(shared):
    answer = pmdsl.load(shared / "data" / "pomdp" / "hallway.pomdp", pmdsl.Context(timeout=1.5)).value()
    assert answer.value - answer.error_bound < 1.2191571 and answer.value + answer.error_bound > 0.9750988
    assert "time ran out" in answer.notes[0]


def test_labels_stay_text_in_diagrams(tmp_path):
    model = pmdsl.loads(
        'mdp M { var S: "<b>&", "x"; action A: "<i>", "y"; S[0] := "x"; S\' ~ uniform; reward 1; discount 0.5 }'
    )
    model.render(tmp_path / "out.svg", "policy()")
    assert "&lt;b&gt;&amp;" in (tmp_path / "out.svg").read_text("utf-8")
