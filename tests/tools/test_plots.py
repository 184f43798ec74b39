"""Plots show the numbers of their answers, and `sweep` agrees with `--set`."""

import itertools
from fractions import Fraction
from xml.etree import ElementTree

import numpy as np
import pytest
from support import ROOT, error, last, value

import pmdsl
from pmdsl.core import plotting

TEST = (
    "let base = 0.1\nlet p = base / 2\nbayes B { let hit = 0.9; P(Ill) = p; P(Test | Ill) { true: hit; false: 0.2 } }\n"
)
CART = "hmm C { X[1] ~ normal(0, 3); X' ~ normal(X, 1); Y ~ normal(X, 2) }\n"


@pytest.mark.parametrize("name", ["base", "p", "hit"])
@pytest.mark.parametrize(
    ("more", "asked"),
    [
        ("", "P(Ill | Test)"),
        ("observe Test\n", "P(Ill)"),
        ("let x = P(Test)\nbayes Other { P(A) = x }\n", "P(A) + 2 * x"),
        ("let f(n) = n * B.P(Test)\nlet C = B.with(base: base / 2)\nuse C\n", "f(2) + P(Test)"),
    ],
)
def test_a_sweep_agrees_with_setting_the_let(name, more, asked):
    table = value(f"{TEST}{more}sweep({asked}, {name}: [0.25, 0.5])")
    expected = [pmdsl.Interpreter(lets={name: x}).run(TEST + more + asked)[-1].value for x in (0.25, 0.5)]
    assert table[name].tolist() == [0.25, 0.5] and table[asked].tolist() == pytest.approx(expected)


def test_a_sweep_leaves_the_model_as_it_was_and_works_from_python():
    assert value(TEST + "sweep(P(Ill), p: [0.5])\nP(Ill)") == pytest.approx(0.05)
    table = pmdsl.loads(TEST).with_(hit=1).query("sweep(P(Test), p: ps)", ps=np.array([0.0, 0.5])).value
    assert table["P(Test)"].tolist() == pytest.approx([0.2, 0.6])


def test_what_a_sweep_says():
    answer = last(TEST + "sweep(P(Test | Ill), p: between(0, 1, 3))")
    assert (
        answer.to_json()["value"][0] == {"p": 0, "P(Test | Ill)": None} and "impossible where p is 0" in answer.notes[0]
    )
    assert last(TEST + "sweep(P(Ill), p: [0.5]) using rejection").status == "sampled"
    assert error(TEST + "sweep(P(Ill), p: [2])").message.startswith("at p = 2, ")
    assert error(TEST + "sweep(P(Ill), bse: [1])").hint == "did you mean `base`?"
    assert "unknown `let` `q`" in error(TEST + "let q = 1\nsweep(P(Ill), q: [1])").message
    assert value("between(0, 1, 4)") == [0, 1 / 3, 2 / 3, 1] and len(value("between(0.5, 2)")) == 21


def test_a_sweep_is_drawn_in_order_and_on_logs_where_it_spans_decades():
    (axes,) = last(TEST + "sweep(P(Ill), p: [1, 0.001, 0.1, 0.01])").diagram().figure().axes
    assert axes.get_xscale() == "log" and axes.lines[0].get_xydata() == pytest.approx(
        np.array([[x, x] for x in (0.001, 0.01, 0.1, 1)])
    )


def test_a_posterior_over_time_has_its_band_and_its_readings():
    answer = last(CART + "smooth(X | Y = [1, ?, 3, 2])")
    mean, sd = answer.to_pandas().iloc[:, 1:].to_numpy().T
    line, readings = answer.diagram().panels[0].lines
    assert line.ys == pytest.approx(mean) and np.array(line.band) == pytest.approx(
        np.array([mean - 2 * sd, mean + 2 * sd])
    )
    assert np.array_equal(readings.ys, [1, np.nan, 3, 2], equal_nan=True)
    assert "<TABLE" in answer.diagram(tables=True).source


def test_a_long_sequence_keeps_its_outlier_in_the_band():
    seen = np.zeros(50_001)
    seen[31_234] = 100
    answer = pmdsl.loads(CART).filter("X", given={"Y": seen})
    line = answer.diagram().panels[0].lines[0]
    assert len(line.xs) <= 1000 and max(line.band[1]) > answer.to_numpy()[:, 1].max() > 30


def test_a_value_map_has_each_state_in_its_place():
    text = "mdp M { var X: 0..29; var Y: 0..2; action A: stay, go; X' := if A = go then min(X + 1, 29) else X; Y' := Y; reward Y; terminal X = 29 worth 3; discount 0.5 }\n"
    answer = last(text + "values()")
    values, actions = answer.diagram().panels
    table = answer.value
    assert values.cells[table["Y"], table["X"]] == pytest.approx(table["value"])
    assert [actions.labels[int(x)] for x in actions.cells[:, 28]] == ["go", "go", "stay"]


def test_a_learning_curve_is_what_each_shorter_run_gives():
    grid = pmdsl.load(ROOT / "models" / "mdp" / "gridworld.pm")
    table = grid.training(using="q_learning", episodes=300).value
    assert table["episodes"].tolist() == [1, 2, 5, 10, 20, 50, 100, 200, 300]
    shorter = grid.value(using="q_learning", episodes=100)
    assert table["estimate"][6] == shorter.value and f"{table['value'][6]:.6g}" in shorter.notes[0]
    assert (
        "for a backend that learns"
        in error("mdp M { action A: a, b; P(X') = 0.5; reward 1; discount 0.5 }\ntraining()").message
    )


def test_the_curve_of_em_climbs_to_the_fit():
    answer = last(CART + "C.fit({Y: [1, 3, 2, 6, 5, 9, 7, 8]}, iterations: 20).training()")
    logs = answer.diagram().panels[0].lines[0].ys
    assert (np.diff(logs) >= -1e-9).all() and logs[-1] == answer.value["logP"]


def test_best_response_lines_hold_the_best_responses_of_every_small_game():
    for gains in itertools.product([-2, 0, 1], repeat=4):
        first, second = np.array([gains[:2], [0, 0]]), np.array([gains[2:], [0, 0]]).T
        row, column, rings = pmdsl.Game.from_arrays(first, second).nash().diagram().panels[0].lines
        for own, others, (gain_at_1, gain_at_0), band in (
            (row.xs, row.ys, gains[:2], row.band),
            (column.ys, column.xs, gains[2:], column.band),
        ):
            assert bool(band) == (gain_at_0 == gain_at_1 == 0)
            for p, q in zip(own, others, strict=True) if not band else ():
                gain = Fraction(q).limit_denominator(9) * (gain_at_1 - gain_at_0) + gain_at_0
                assert gain == 0 or p == (gain > 0)
        assert len(rings.xs) >= 1


def test_a_plot_keeps_text_as_text_and_is_the_same_each_time():
    plot = last('let p = 1\nbayes B { var X: "$a_1$ <b>", _x; P(X) = [p, 1 - p] }\nsweep(P(X), p: [0, 1])').diagram()
    texts = [node.text for node in ElementTree.fromstring(plotting.image(plot, "svg")).iterfind(".//{*}text")]
    assert {"$a_1$ <b>", "_x"} <= set(texts)
    assert all(plotting.image(plot, form) == plotting.image(plot, form) for form in ("svg", "pdf"))


def test_render_writes_a_plot(cli, tmp_path):
    assert cli("render", "-", "-o", "a.png", "-e", "sensitivity(Ill | Test)", text=TEST).returncode == 0
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    assert "DOT cannot hold" in cli("render", "-", "-o", "a.dot", "-e", "sensitivity(Ill | Test)", text=TEST).stderr
