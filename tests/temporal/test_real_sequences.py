"""The answers in expected.json, which other programs computed."""

import itertools
import json

import numpy as np
import pytest

import pmdsl


@pytest.fixture(scope="module")
def folder(shared):
    return shared / "data" / "sequences"


@pytest.fixture(scope="module")
def expected(folder):
    return json.loads((folder / "expected.json").read_text())


def rows(model, name, step=None):
    stream = model.process.streams[name]
    return stream.starts.get(step, stream.rule).rule.values


def test_lambda_phage(folder, expected):
    wanted = expected["lambda_phage_hmm"]
    model = pmdsl.loads(f"""
        let genome = read("{(folder / wanted["file"]).as_posix()}")
        hmm Phage {{
          var Region: AT_rich, GC_rich
          var Base: A, C, G, T
          P(Region[1]) = [0.5, 0.5]
          P(Region' | Region) {{ AT_rich: 0.9998, 0.0002; GC_rich: 0.0003, 0.9997 }}
          P(Base | Region) {{ AT_rich: 0.27, 0.21, 0.2, 0.32; GC_rich: 0.25, 0.25, 0.3, 0.2 }}
        }}""")
    assert model.query("logP(Base = genome)").value == pytest.approx(wanted["log_likelihood"], rel=1e-12)
    best = model.query("viterbi(Region | Base = genome)").value
    assert best["logP"] == pytest.approx(wanted["viterbi_log_probability"], rel=1e-12)
    runs = [(state, len(list(run))) for state, run in itertools.groupby(best["path"])]
    assert runs == [(state, end - start) for start, end, state in wanted["viterbi_segments_start_end_exclusive_state"]]
    smoothed = model.query("smooth(Region | Base = genome)").value["GC_rich"]
    assert {at: smoothed[int(at)] for at in wanted["smoothed_GC_rich"]} == pytest.approx(wanted["smoothed_GC_rich"])
    assert model.query("P(Region[22501] = GC_rich | Base = genome)").value == pytest.approx(smoothed[22500])
    fitted, after = model.query("fit(genome, iterations: 1)").value, wanted["after_one_baum_welch_step"]
    assert rows(fitted, "Region", 1)[0] == pytest.approx(after["start"], rel=1e-9)
    assert rows(fitted, "Region") == pytest.approx(np.array(after["transition"]), rel=1e-9)
    assert rows(fitted, "Base") == pytest.approx(np.array(after["emission"]), rel=1e-9)
    assert fitted.training().value["logP"] == pytest.approx(after["log_likelihood"], rel=1e-12)


@pytest.mark.parametrize(
    "reading",
    [
        "match Era { quiet: poisson(15); busy: poisson(26) }",
        "poisson(if Era = quiet then 15 else 26)",
        "poisson({quiet: 15, busy: 26}[Era])",
    ],
)
def test_earthquakes(folder, expected, reading):
    wanted = expected["earthquakes_poisson_hmm"]
    model = pmdsl.loads(f"""hmm Quakes {{
        var Era: quiet, busy
        Era[1] ~ uniform
        P(Era' | Era) {{ quiet: 0.9, 0.1; busy: 0.1, 0.9 }}
        Count ~ {reading}
    }}""")
    table = pmdsl.read(folder / wanted["file"])
    answer = model.logP(given=table)
    assert answer.value == pytest.approx(wanted["log_likelihood"], rel=1e-12) and "`year`" in answer.notes[0]
    best = model.viterbi("Era", given=table).value
    assert best["logP"] == pytest.approx(wanted["viterbi_log_probability"], rel=1e-12)
    assert "".join(str(int(era == "busy")) for era in best["path"]) == wanted["viterbi_path"]
    fitted, after = pmdsl.loads(model.fit(table, tolerance=1e-14).source()), wanted["baum_welch_to_convergence"]
    assert fitted.logP(given=table).value == pytest.approx(after["log_likelihood"], abs=1e-9)
    assert fitted.P("Era[1] = quiet").value == pytest.approx(1)
    assert rows(fitted, "Era") == pytest.approx(np.array(after["transition"]), abs=1e-6)
    assert [fitted.E("Count[1]").value, fitted.E("Count[2]", "Era[2] = busy").value] == pytest.approx(
        after["poisson_rates"], abs=1e-5
    )


NILE = "Level[1] ~ normal(0, sqrt(1e7)); Level' ~ normal(Level, sqrt(1469.1)); Reading ~ normal(Level, sqrt(15099))"
CO2 = """Level[1] ~ normal(316, 10); Slope[1] ~ normal(0, 1); Level' ~ normal(Level + Slope, sqrt(0.02))
    Slope' ~ normal(Slope, 0.1); Reading ~ normal(Level, sqrt(0.07))"""


@pytest.mark.parametrize(
    ("name", "text", "column"),
    [
        ("nile_local_level", NILE, "volume"),
        ("nile_local_level_with_gaps", NILE, "volume"),
        ("co2_local_linear_trend", CO2, "co2"),
    ],
)
def test_kalman(folder, expected, name, text, column):
    wanted, model = expected[name], pmdsl.loads(f"hmm M {{ {text} }}")
    readings = model.query(f"table.{column}", table=pmdsl.read(folder / wanted["file"])).value
    if name.endswith("gaps"):
        readings[20:40] = readings[60:80] = [None] * 20
    given = {"Reading": readings}
    answer = model.logP(given=given)
    assert answer.value == pytest.approx(wanted["log_likelihood"], rel=1e-10) and answer.backend == "kalman"
    tables = {
        "filtered": model.filter("Level", given=given).value,
        "smoothed": model.smooth("Level", given=given).value,
    }
    for (at, numbers), (kind, table) in itertools.product(wanted["first_state_component"].items(), tables.items()):
        assert table["mean"][int(at)] == pytest.approx(numbers[f"{kind}_mean"], rel=1e-9)
        assert table["sd"][int(at)] ** 2 == pytest.approx(numbers[f"{kind}_variance"], rel=1e-7)


def test_the_nile_s_noise_is_durbin_and_koopman_s(folder):
    model = pmdsl.loads("hmm M { Level[1] ~ normal(0, 1e5); Level' ~ normal(Level, 10); Volume ~ normal(Level, 50) }")
    fitted = model.fit(pmdsl.read(folder / "nile.csv"))
    assert fitted.training().value["converged"]
    assert fitted.query("P(Level[2] | Level[1] = 0).sd^2").value == pytest.approx(1469.1, rel=2e-3)
    assert fitted.query("P(Volume[1] | Level[1] = 0).sd^2").value == pytest.approx(15099, rel=2e-3)


@pytest.fixture(scope="module")
def gum(folder):
    return pmdsl.read(folder / "gum_train.conllu.gz"), pmdsl.read(folder / "gum_test.conllu.gz")


def test_the_plain_bigram_tagger(gum, expected):
    train, test = ([{name: list(column) for name, column in table.columns.items()} for table in part] for part in gum)
    seen, counts = np.unique([str(word) for sentence in train for word in sentence["word"]], return_counts=True)
    numbers = {word: number for number, word in enumerate(seen[counts > 1].tolist(), 1)}
    tags = sorted({tag for sentence in train for tag in sentence["tag"]})
    train, test = (
        [{"Word": [numbers.get(str(x), 0) for x in s["word"]], "Tag": s["tag"]} for s in part] for part in (train, test)
    )
    blank = f"hmm M {{ var Tag: {', '.join(tags)}; var Word: 0..{len(numbers)}; P(Tag[1]) = ?; P(Tag' | Tag) = ?; P(Word | Tag) = ? }}"
    model, wanted = pmdsl.loads(blank).fit(train, smoothing=0.1), expected["gum_upos_tagger"]
    assert sum(model.logP(given={"Word": s["Word"]}).value for s in test) == pytest.approx(
        wanted["test_log_likelihood"]
    )
    assert (
        model.score([list(zip(s["Word"], s["Tag"], strict=True)) for s in test]).value["correct"]
        == wanted["test_words_correct"]
    )


def test_the_default_tagger_and_its_saved_form(gum):
    tagger = pmdsl.learn_hmm(gum[0])
    score = tagger.score(gum[1]).value
    assert score["accuracy"] >= 0.92 and score["words"] == 21603
    assert pmdsl.loads(tagger.source()).score(gum[1]).value == score
    assert tagger.tag("The zorbles glimped quaffily into Wuggleton .").value == [
        "DET",
        "NOUN",
        "VERB",
        "ADV",
        "ADP",
        "PROPN",
        "PUNCT",
    ]
