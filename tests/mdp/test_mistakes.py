"""Models that are easy to misread, and ways of asking that users try first."""

import pytest
from support import ROOT

import pmdsl

LINE = (
    "mdp M { var S: 0..3; action A: stay, go; S[0] := 0; S' := if A = go then min(S + 1, 3) else S; discount 0.9; %s }"
)
SEEN = "var X: 0..2; action A: a, b; observed O: 0..2; "


@pytest.mark.parametrize(
    ("text", "gist"),
    [
        (LINE % "reward if S = 3 then 10 else if A = go then -1 else -2; terminal S = 3", "only in a terminal"),
        (LINE % "reward match S, A { 3, _: 10; _, go: -1; _, _: 0 }; terminal S = 3", "only in a terminal"),
        (LINE % "reward [-1, -1, -1, 10][S + 1]; terminal S = 3", "only in a terminal"),
        (LINE % "N ~ uniform(1..2); reward if S = 3 then 10 else -N; terminal S = 3", "only in a terminal"),
        (LINE % "Reward := S", "only a variable"),
        (LINE % "horizon = 3", "takes no `=`"),
        ("mdp M { action A: a, b; N ~ uniform(0..1); X[0] := N[0]; X' := X; reward N; horizon 1 }", "serve twice"),
        (f"pomdp M {{ {SEEN} static K; P(K) = 0.9; X' := X; O := X; reward K; horizon 1 }}", "has no start"),
        (f"pomdp M {{ {SEEN} X[1] ~ uniform; X' := X; O := X; reward X; horizon 1 }}", "starts at step 0"),
        (f"pomdp M {{ {SEEN} X' := X; O := if A = a then X else 0; reward X; horizon 1 }}", "its rule for `O'`"),
    ],
)
def test_refused(text, gist):
    with pytest.raises(pmdsl.Error, match=gist):
        pmdsl.loads(text)


def test_a_list_may_repeat_a_reward_for_a_terminal_state():
    assert pmdsl.loads(LINE % "reward [-1, -1, -1, -1][S + 1]; terminal S = 3").value().value == pytest.approx(-2.71)


def test_a_terminal_before_the_grid_comes_before_its_exits(tmp_path):
    model = pmdsl.loads(
        'mdp G { static Key; terminal X = 3 and not Key worth -50; P(Key) = 0.5\ngrid """\nS . +10\n"""\ndiscount 0.9 }'
    )
    model.save(tmp_path / "saved.pm")
    for own in (model, pmdsl.load(tmp_path / "saved.pm")):
        assert [own.value({"X": 3, "Y": 1, "Key": key}).value for key in (False, True)] == [-50, 10]


def test_a_saved_pomdp_starts_outside_the_terminal_states(tmp_path):
    model = pmdsl.loads(
        f"pomdp M {{ {SEEN} X' := min(2, X + 1); O := 0; reward -1; terminal X = 2 worth 10; discount 0.5 }}"
    )
    model.save(tmp_path / "saved.pomdp")
    assert pmdsl.load(tmp_path / "saved.pomdp").value().value == pytest.approx(2.5, abs=1e-4)


def test_the_bound_covers_the_rounding_of_the_discount():
    model = pmdsl.loads("mdp M { action A: 0..1; X[0] := 0; X' := A; reward A; discount 0.9999999 }")
    answer = model.value(using="modified_policy_iteration")
    assert abs(answer.value - 1e7) <= answer.error_bound


def test_a_long_horizon_is_quick_or_refused():
    text = "mdp M { action A: 0..1; X[0] := 0; X' := A; reward A; horizon 10^12; %s }"
    assert pmdsl.loads(text % "discount 0.9").value().value == pytest.approx(10)
    with pytest.raises(pmdsl.LimitReached):
        pmdsl.loads(text % "").value()


def test_rules_as_tables_and_records():
    model = pmdsl.load(ROOT / "models" / "mdp" / "repair.pm")
    best = model.policy()
    for rule in (
        best,
        best.value,
        ["run", "service", "replace"],
        {"new": "run", "worn": "service", "broken": "replace"},
    ):
        assert model.evaluate(rule).value == pytest.approx(model.value().value)
    assert model.query("evaluate(policy()) = value()").value
    assert model.simulate(2000, using="sarsa").value["mean"] == pytest.approx(model.value().value, rel=0.05)
    with pytest.raises(pmdsl.Error, match="goes after"):
        model.query("simulate(5, Wear = worn)")


@pytest.mark.parametrize("using", ["td", "q_learning", "exploring"])
def test_learners_cross_a_frozen_lake_with_no_discount(using):
    lake = pmdsl.loads('mdp L { grid """\nS . . .\n. 0 . 0\n. . . 0\n0 . . 1\n"""\nslip 1/3; discount 1 }')
    assert lake.value(using=using).value == pytest.approx(14 / 17, abs=0.06)


@pytest.mark.parametrize("name", ["tiger", "sign"])
@pytest.mark.parametrize("left", [1, 2, 9])
def test_point_based_bounds_hold_over_a_horizon(name, left):
    model = pmdsl.load(ROOT / "models" / "mdp" / f"{name}.pm")
    answer = model.value(left=left, using="point_based")
    assert abs(answer.value - model.value(left=left).value) <= answer.error_bound + 1e-9 < 1e-4
    assert "Q" in answer.explain() and answer.diagram().source


def test_a_fault_beyond_the_horizon_does_no_harm():
    body = "var T: 0..3; action A: 0..1; T[0] := 0; T' := T + 1; reward T * A; horizon 3"
    model, hidden = (
        pmdsl.loads(f"mdp M {{ {body} }}"),
        pmdsl.loads(f"pomdp M {{ {body}; observed O; O ~ bernoulli(0.5) }}"),
    )
    assert model.value().value == hidden.value().value == model.simulate(5).value["mean"] == 3
    assert model.value("T = 2", left=1).value == 2
    assert list(map(str, model.values().value["value"])) == ["3.0", "nan", "nan", "nan"]
    for ask in (lambda: model.value("T = 1"), lambda: model.policy("T = 3"), lambda: hidden.value(left=4)):
        with pytest.raises(pmdsl.Error, match="cannot be 4"):
            ask()
    with pytest.raises(pmdsl.Error, match="cannot be 4"):
        pmdsl.loads(f"mdp M {{ {body} + 1 }}")


def test_a_rule_need_only_last_the_horizon():
    text = "mdp M { var X: 0..5; action A: 0..2; X[0] := 0; X' := min(5, X + A); require X + A <= 5; reward A; horizon %d }"
    assert pmdsl.loads(text % 2).evaluate(2).value == pmdsl.loads(text % 2).simulate(3, 2).value["mean"] == 4
    with pytest.raises(pmdsl.Error, match="X = 4"):
        pmdsl.loads(text % 3).evaluate(2)


@pytest.mark.parametrize(
    ("reward", "value"),
    [
        ("reward S' - S; terminal S = 3", 2.71),
        ("reward [1, 2, 3, 4][S' + 1] - [1, 2, 3, 4][S + 1]; terminal S = 3", 2.71),
        ("reward S - 1; terminal S = 1", -1),
        ("reward [-1, -1, -1, 7][S + 1]; terminal S = 3 worth 7", -2.71 + 7 * 0.729),
        ("reward if S < 3 then -1 else -1; terminal S = 3", -2.71),
    ],
)
def test_sound_rewards_near_a_terminal_state(reward, value):
    assert pmdsl.loads(LINE % reward).value().value == pytest.approx(value)


def test_odd_tables_as_rules():
    flip = pmdsl.loads("mdp M { var S: 0..1; action D: 0..1; S[0] := 0; S' := 1 - S; reward S = D; discount 0.5 }")
    assert flip.query("evaluate({0: 0, 1: 1})").value == 2
    assert flip.query("evaluate({0: 0.5, 1: 0.5})").value == 1
    for rule, gist in (
        ("{S: [0, 0, 1], D: [0, 1, 1]}", "two rows"),
        ("{S: [0, 1], D: [0]}", "length"),
        ("{S: 0, D: 0}", "S = 1"),
    ):
        with pytest.raises(pmdsl.Error, match=gist):
            flip.query(f"evaluate({rule})")
    two = pmdsl.loads(LINE % "action B: x, y; reward if B = y then -1 else -2; terminal S = 3")
    assert two.query("evaluate(policy())").value == pytest.approx(-2.71)
    assert pmdsl.loads(LINE % "reward -1; terminal S = 3").query("evaluate(policy().A)").value == pytest.approx(-2.71)


@pytest.mark.parametrize("using", ["auto", "modified_policy_iteration"])
def test_slow_sweeps_hand_over(using):
    walk = "var X: 0..6000; action D: a, b; X[0] := 3000; W ~ bernoulli(0.5); X' := X + 2 * W - 1"
    answer = pmdsl.loads(f"mdp M {{ {walk}; terminal X = 0 or X = 6000; reward -1; discount 1 }}").value(using=using)
    assert answer.value == pytest.approx(-(3000**2)) and "policy iteration finished" in answer.notes[0]
