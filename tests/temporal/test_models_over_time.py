"""The notation for time, and each way of using a model."""

import json
import math

import numpy as np
import pandas as pd
import pytest
from support import ROOT, error, is_drawn, last, value

import pmdsl

MODELS = ROOT / "models" / "temporal"
WEATHER = (MODELS / "weather.pm").read_text("utf-8").partition("assert")[0]
CARS = """hmm Road {
  for i in 1..3 {
    P(Car[i][0]) = 0.5
    P(Car[i]' | Car[i]) { true: 0.75; false: 0.5 }
    P(Seen[i] | Car[i]) { true: 0.9; false: 0.1 }
  }
}
"""


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (CARS + "P(Car[2][1])", 0.625),
        (CARS + "P(Car[2, 1] and Car[3][0])", 0.3125),
        (CARS + "E(sum(Car[i][1] for i in 1..3))", 1.875),
        (CARS + "unroll(2).P(Car[2, 1])", 0.625),
        (CARS + "P(Car[1][1] | Seen[1] = [true])", 0.625 * 0.9 / 0.6),
        ("markov M { X[0] := 0; Up ~ bernoulli(0.5); X' := (X + Up) mod 5 }\nP(X[4] = 2)", 6 / 16),
        ("markov M { X[0] := 0; X' ~ normal(X / 2, 3) }\nstationary(X).sd", math.sqrt(12)),
        ("markov M { let k = 2; P(X[1]) = 1; P(X[2]) = 0; X[t] := X[t - k] }\nP(X[101])", 1),
        ("markov M { P(X' | X) { true: 0.9; false: 0.3 } }\nstationary(X).true + P(X[3] | X[1])", 0.75 + 0.84),
        ("hmm M { static Mu; Mu ~ normal(0, 1); Y ~ normal(Mu, 1) }\nE(Mu | Y = [1, 2, 3])", 1.5),
        ("hmm M { action U: real; X[0] := 0; X' ~ normal(X + U, 1) }\nE(X[2] | U = [1, 5]) + E(X[9] | U = 2)", 24),
        (
            "hmm M { action Go: yes, no; X[0] := false; X' := X or Go = yes; P(Y' | Go) { yes: 1; no: 0.5 } }\nlogP(Y = [true] | Go = [no])",
            math.log(0.5),
        ),
        ('hmm M { grid """S . # ."""; slip 0.1 }\nP(X[2] = 2 | Move = east)', 0.96),
        ('hmm M { grid """S .\n# ."""; Move ~ uniform }\nstationary(X)[1] + P(wall(south)[0])', 1 / 3 + 1),
        (WEATHER + "P(Weather[1..2] = [sunny, rainy])", 0.05 / 3),
        (WEATHER + "P(Weather[2] = sunny | do(Weather[1] = rainy), Umbrella[1])", 0.2),
        (WEATHER + "P(Weather[1] = sunny | likelihood(Weather[1], {sunny: 3, rainy: 1}))", 0.75),
        (WEATHER + "P(sum(Umbrella[t] for t in 1..30) >= 0)", 1),
        (WEATHER + "P(Umbrella = [1, ?])", 0.4),
        (WEATHER + "observe Umbrella = [false]; observe Umbrella = [true]; P(Weather[1] = rainy)", 2 / 3),
        (WEATHER + "observe Umbrella[1]; retract Umbrella; predict(Weather, 2)[2].sunny", 0.4),
    ],
)
def test_notation(text, expected):
    assert value(text) == pytest.approx(expected)
    interpreter = pmdsl.Interpreter()
    model, _, query = text.rpartition("\n")
    interpreter.run(model)
    assert value(interpreter.model().source() + query) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (WEATHER + "P(Weather)", "needs a step"),
        (WEATHER + "P(Weather[0] = sunny)", "begins at step 1"),
        (WEATHER + "filter(Weather)", "needs evidence"),
        (WEATHER + "P(Weather[1] | Umbrella = [true] or Umbrella[1])", "stands by itself"),
        (WEATHER + "training()", "did not come from `fit`"),
        (WEATHER + "P(Weather[2] | {Umbrela: [true]})", "did you mean `Umbrella`"),
        (WEATHER + "unroll(10^6)", "too many variables"),
        (WEATHER + "predict(Weather, 10^12)", "memory"),
        ("markov M { P(X' | X) { true: 0.9; false: 0.3 } }\nP(X[3])", "no start"),
        ("markov M { P(X' | X) { true: 0.9; false: 0.3 } }\nlogP(X = [true, true])", "how `X` starts"),
        ("hmm M { action U: a, b; X[0] := false; X' := U = a }\nP(X[3] | U = [a, b])", "needs the action `U[2]`"),
        ("hmm M { X[1] ~ normal(0, 1); X' ~ normal(X, 1) }\nP(X[2] = 1)", "probability 0"),
        ("hmm M { X[1] ~ normal(0, 1); X' ~ normal(X, 1) }\nstationary(X)", "no stationary distribution"),
        ("markov M { P(X[1]) = ?; P(X' | X) = ? }\nP(X[2])", "still `?`"),
        ("markov M { for i in 1..80 { P(X[i][1]) = 0.5; X[i]' := X[i] } }\nstationary(X)", "too many states"),
        (CARS + "viterbi(Car[1] | Seen[1] = [true], Seen[2] = [true]) using forward_backward", "leaves out `Car[2]`"),
    ],
)
def test_refusals(text, cause):
    assert cause in str(error(text))


def test_a_table_in_a_loop_is_one_set_of_numbers():
    data = "Car[1] = [true, true], Car[2] = [true, false], Car[3] = [true, true]"
    text = CARS.replace("[0]", "[1]") + f"let F = fit({data})\n[F.P(Car[i][2] | Car[i][1]) for i in 1..3]"
    assert value(text) == pytest.approx([2 / 3] * 3)


@pytest.mark.parametrize(
    ("keep", "changed"),
    [
        ("Umbrella", [1, 1, 0, 0]),
        ("Weather[1]", [0, 1, 1, 1]),
        ("Weather'", [1, 0, 1, 1]),
        ("P(Umbrella | Weather = sunny)", [1, 1, 0, 1]),
    ],
)
def test_keep(keep, changed):
    model = pmdsl.loads(WEATHER)
    fitted = model.fit([True, False, False, True, True, True], keep=[keep], iterations=2)
    asked = [
        "Weather[1] = sunny",
        "Weather[2] = sunny | Weather[1] = sunny",
        *(f"Umbrella[1] | Weather[1] = {x}" for x in ("sunny", "rainy")),
    ]
    assert [abs(fitted.query(f"P({x})").value - model.query(f"P({x})").value) > 1e-9 for x in asked] == changed


@pytest.mark.parametrize(
    ("written", "truth"),
    [
        ("binomial(10, 0.5)", "binomial(10, 0.2)"),
        ("geometric(0.5)", "geometric(0.2)"),
        ("bernoulli(0.5)", "bernoulli(0.2)"),
        ("exponential(rate: 1)", "exponential(rate: 3)"),
        ("gamma(2, scale: 1)", "gamma(2, scale: 3)"),
        ("{1: 0.5, 5: 0.5}", "{1: 0.2, 5: 0.8}"),
    ],
)
def test_each_family_is_fitted_to_the_mean_of_its_data(written, truth):
    text = "hmm M {{ P(S[1]) = 0.5; P(S' | S) {{ true: 0.9; false: 0.2 }}; Y ~ if S then {} else {} }}"
    data = pd.DataFrame(pmdsl.loads(text.format(truth, written)).sample(3000).value)
    fitted = pmdsl.loads(pmdsl.loads(text.format(written, written)).fit(data).source())
    assert fitted.E("Y[2]", given="S[2]").value == pytest.approx(data.Y[data.S].mean())
    assert data.Y[data.S].mean() == pytest.approx(
        pmdsl.loads(text.format(truth, written)).E("Y[2]", "S[2]").value, rel=0.1
    )


def test_by_splits_a_table(tmp_path):
    (tmp_path / "days.csv").write_text("Days by town\n\ntown;SKY\na;Sun\nb;rain\na; rain \nb;rain\n", "utf-8-sig")
    (tmp_path / "days.pm").write_text("""markov M { var Sky: sun, rain; P(Sky[1]) = ?; P(Sky' | Sky) = ? }
        fit(read("days.csv"), by: "Town").source()""")
    assert "sun: 0, 1; rain: 0, 1" in pmdsl.Interpreter().run_file(tmp_path / "days.pm")[0].value


@pytest.mark.parametrize("length", [1500, 30_000])
def test_samples_follow_the_model(length):
    drawn = pmdsl.loads(WEATHER).sample(length).value
    sunny, spread = drawn["Weather"] == "sunny", 3 / math.sqrt(length)
    assert sunny[1:][sunny[:-1]].mean() == pytest.approx(0.8, abs=spread)
    assert drawn["Umbrella"][sunny].mean() == pytest.approx(0.1, abs=spread)


QUERIES = [
    ("weather", "P(Weather[2] | Umbrella = week)"),
    ("weather", "logP(Umbrella = week) using particles"),
    ("weather", "P(Weather[2] != Weather[500000])"),
    ("weather", "smooth(Weather, Umbrella | Umbrella = week) using unrolled"),
    ("weather", "filter(Weather | Umbrella = sample(300).Umbrella)"),
    ("weather", "predict(Weather, 3) using particles"),
    ("weather", "viterbi(Weather | Umbrella = week)"),
    ("weather", "viterbi(Weather | Umbrella = week) using unrolled"),
    ("weather", "stationary(Weather)"),
    ("weather", "hitting_time(Weather = rainy)"),
    ("weather", "transitions()"),
    ("weather", "unroll(2)"),
    ("weather", "fit(week, iterations: 2).training()"),
    ("weather", "tag([true, false])"),
    ("tracking", "Cart.smooth(Position | Reading = readings)"),
    ("umbrella", "Ruin.reach(Money = 10)"),
    ("umbrella", "SecondOrder.P(Up[9])"),
    ("localisation", "filter(X, Y)"),
    ("localisation", "viterbi(X, Y)"),
    ("stereo", "viterbi(Disparity | Brightness = left)"),
]


@pytest.mark.parametrize(("name", "query"), QUERIES)
def test_every_query_explains_prints_and_draws(name, query):
    answer = pmdsl.load(MODELS / f"{name}.pm").query(f"explain {query}")
    assert "  1. " in str(answer) and json.loads(json.dumps(answer.to_json(), allow_nan=False))["steps"]
    assert is_drawn(answer)


@pytest.mark.parametrize("path", sorted(MODELS.glob("*.pm")), ids=lambda path: path.stem)
def test_models_save_and_draw(path, tmp_path):
    interpreter = pmdsl.Interpreter()
    interpreter.load(path)
    for model in interpreter.models.values():
        model.save(tmp_path / "saved.pm")
        again = pmdsl.load(tmp_path / "saved.pm")
        assert again.source() == model.source() and again.standing.keys() == model.standing.keys()
        assert "digraph" in model.diagram(tables=True).source
    model.render(tmp_path / "model.svg")
    assert "<svg" in (tmp_path / "model.svg").read_text("utf-8")


def test_labels_stay_text_in_the_trellis(tmp_path):
    model = pmdsl.loads('markov M { var X: "<b>&", "a\\\\N"; X[1] ~ uniform; X\' ~ if X = "<b>&" then uniform else X }')
    for query in ('viterbi(X | X[2] = "<b>&")', "predict(X, 2)", "stationary(X)"):
        model.render(tmp_path / "out.svg", query)
        assert "&lt;b&gt;&amp;" in (tmp_path / "out.svg").read_text("utf-8")


def test_the_time_limit_stops_each_backend():
    model = pmdsl.loads(WEATHER, pmdsl.Context(timeout=0.2))
    for query in (
        "P(Weather[10^8]) using particles",
        "P(Weather[90000]) using unrolled",
        "fit(sample(3000).Umbrella, tolerance: 0, restarts: 999)",
    ):
        with pytest.raises(pmdsl.LimitReached, match="time limit"):
            model.query(query)


def test_standing_evidence_does_not_follow_the_array():
    model, seen = pmdsl.loads(WEATHER), np.ones(100, bool)
    model.observe({"Umbrella": seen})
    before, seen[:] = model.logP().value, False
    assert model.logP().value == before and len(str(model.logP())) < 200


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([0.5, 0.5], [[0.5, 0.4], [0, 1]], np.eye(2)), "row 0 of `transition` sums to 0.9"),
        (([0.5, 0.5], np.eye(3), np.eye(2)), "needs \\(2, 2\\)"),
        (([0.5, 0.5], np.eye(2)), "give `emission`"),
        (([np.nan, 1], np.eye(2), np.eye(2)), "not finite"),
    ],
)
def test_bad_arrays(arguments, cause):
    with pytest.raises(pmdsl.Error, match=cause):
        pmdsl.HMM.from_arrays(*arguments)


def test_a_plain_tagger_knows_only_what_it_saw():
    text = "let T = learn_hmm([[[dogs, N], [bark, V]], [[cats, N], [chase, V], [dogs, N]]], unknown: false)\n"
    assert value(text + "T.P(Word[1] = dogs)") == pytest.approx(2 / 3)
    assert "`mice` of `Word`, at step 3" in error(text + 'T.tag("cats chase mice")').message
    assert last(text + "T.score([[[dogs, N], [chase, N]]]).accuracy").value == 0.5
