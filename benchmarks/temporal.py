"""HMMs beside hmmlearn, and the Kalman filter beside statsmodels, through the public Python API."""

import json
import logging
import tracemalloc

import numpy as np
from common import ROOT, command, duration, heading, ratio, row, run_parts, scratch, timed
from hmmlearn import hmm
from statsmodels.tsa.statespace.kalman_filter import KalmanFilter

import pmdsl

SYMBOLS = 16
# States, steps, whether the matrix is banded, and the readings.
CASES = [
    (2, 100_000, False, "table"),
    (8, 100_000, False, "table"),
    (64, 10_000, False, "table"),
    (512, 1_000, False, "table"),
    (1000, 1_000, True, "table"),
    (2, 100_000, False, "normal"),
    (8, 100_000, False, "normal"),
    (64, 10_000, False, "normal"),
    (3, 100_000, False, "poisson"),
    (20, 20_000, True, "table"),
    (5, 100, False, "table"),
]
# Dimensions, readings and steps.
LINEAR_CASES = [
    (1, 1, 10_000),
    (2, 1, 10_000),
    (4, 2, 10_000),
    (4, 4, 10_000),
    (32, 4, 2000),
    (32, 32, 2000),
    (2, 1, 100),
]
# Each chain, and its queries with their closed forms.
LARGE = {
    "a queue": (
        "var N: 0..999999; N[0] := 0; A ~ bernoulli(0.3); D ~ bernoulli(0.4); N' := min(max(N + A - D, 0), 999999)",
        {"stationary(N)[0]": 1 - 0.18 / 0.28},
    ),
    "gambler's ruin": (
        "var N: 0..1000000; N[0] := 300000; Up ~ bernoulli(0.5)\nN' := if N in [0, 1000000] then N else N + 2 * Up - 1",
        {"reach(N = 1000000)": 0.3},
    ),
    "a 1000×1000 walk": (
        """var X, Y: 0..999; X[0] := 300; Y[0] := 500; Step ~ {a: 0.24, b: 0.26, c: 0.2, d: 0.3}
        X' := if Step = a then min(X + 1, 999) else if Step = b then max(X - 1, 0) else X
        Y' := if Step = c then min(Y + 1, 999) else if Step = d then max(Y - 1, 0) else Y""",
        {"stationary(X, Y)[1].P": (1 - 0.24 / 0.26) * (1 - 0.2 / 0.3)},
    ),
}


def hmm_pair(states, is_banded, readings, random):
    """One model for pmdsl, and a function that makes it afresh for hmmlearn."""
    start, moves = random.dirichlet(np.ones(states)), random.dirichlet(np.ones(states), states)
    if is_banded:
        moves *= np.abs(np.subtract.outer(np.arange(states), np.arange(states))) <= 2
        moves /= moves.sum(axis=1, keepdims=True)
    table = random.dirichlet(np.ones(SYMBOLS), states)
    means, sds = random.normal(0, states, states), random.uniform(0.5, 2, states)
    given = {"table": {"emission": table}, "normal": {"means": means, "sds": sds}, "poisson": {"rates": 10 * sds}}

    def peer(implementation):
        common = {"implementation": implementation, "n_iter": 1, "init_params": ""}
        if readings == "table":
            model = hmm.CategoricalHMM(states, n_features=SYMBOLS, **common)
            model.emissionprob_ = table
        elif readings == "normal":
            model = hmm.GaussianHMM(states, covars_prior=0, min_covar=0, **common)
            model.means_, model.covars_ = means[:, None], sds[:, None] ** 2
        else:
            model = hmm.PoissonHMM(states, **common)
            model.lambdas_ = 10 * sds[:, None]
        model.startprob_, model.transmat_ = start, moves
        return model

    return pmdsl.HMM.from_arrays(start, moves, **given[readings]), peer


def compare_hmm(states, steps, is_banded, readings):
    ours, peer = hmm_pair(states, is_banded, readings, np.random.default_rng(states))
    seen = ours.sample(steps).value["Obs"]
    column, given = seen[:, None], {"Obs": seen}
    tasks = [
        (lambda: ours.logP(given=given).value, lambda model: model.score(column)),
        (lambda: ours.smooth("State", given=given).value, lambda model: model.predict_proba(column)),
        (lambda: ours.viterbi("State", given=given).value, lambda model: model.decode(column)),
        (lambda: ours.fit(seen, iterations=1), lambda model: model.fit(column)),
    ]
    cells, answers = [], []
    for own, theirs in tasks:
        own()
        seconds, answer = timed(own)
        others = [timed(lambda way=way, work=theirs: work(peer(way))) for way in ("scaling", "log")]
        answers.append((answer, others[0][1]))
        cells.append(f"{duration(seconds)}, {ratio(min(took for took, _ in others) / seconds)}")
    likelihoods, posteriors, paths, fits = answers
    assert np.isclose(*likelihoods, rtol=1e-10)
    assert np.allclose(np.column_stack([posteriors[0][state] for state in range(states)]), posteriors[1], atol=1e-8)
    assert np.isclose(paths[0]["logP"], paths[1][0], rtol=1e-10)
    assert np.isclose(ours.logP({"State": paths[0]["path"]} | given).value, paths[1][0], rtol=1e-10)
    has_data = posteriors[1][:-1].sum(axis=0) > 1e-3
    fitted = fits[0].process.streams["State"].rule.rule.values
    assert np.allclose(fitted[has_data], fits[1].transmat_[has_data], atol=1e-7)
    if has_data.all():
        assert np.isclose(fits[0].training().value["logP"], fits[1].score(column), rtol=1e-8)
    row(f"{states:,}{', banded' * is_banded}", readings, f"{steps:,}", *cells)


def linear_text(F, H, noise, error):
    def mean(slopes):
        return " + ".join(f"{slope!r} * X[{j}]" for j, slope in enumerate(slopes.tolist(), 1))

    lines = [f"for i in 1..{len(F)} {{ X[i][1] ~ normal(0, 1) }}"]
    lines += [f"X[{i}]' ~ normal({mean(own)}, {noise})" for i, own in enumerate(F, 1)]
    lines += [f"Y{i} ~ normal({mean(own)}, {error})" for i, own in enumerate(H, 1)]
    return "hmm Linear {\n" + "\n".join(lines) + "\n}"


def compare_kalman(size, readings, steps):
    random = np.random.default_rng(size)
    F, H = random.normal(size=(size, size)), random.normal(size=(readings, size))
    F *= 0.95 / np.abs(np.linalg.eigvals(F)).max()
    ours, cells = pmdsl.loads(linear_text(F, H, 0.5, 0.7)), []
    for gaps in (0, 0.1):
        seen = np.where(random.random((steps, readings)) < gaps, np.nan, random.normal(size=(steps, readings)))
        given, others = {f"Y{i}": seen[:, i - 1].copy() for i in range(1, readings + 1)}, []
        for is_univariate in (False, True):
            noises = {"state_cov": 0.25 * np.eye(size), "obs_cov": 0.49 * np.eye(readings)}
            peer = KalmanFilter(readings, size, design=H, transition=F, selection=np.eye(size), **noises)
            peer.bind(seen)
            peer.initialize_known(np.zeros(size), np.eye(size))
            peer.filter_univariate = is_univariate
            others.append(timed(peer.loglike))
        ours.logP(given=given)
        seconds, answer = timed(lambda given=given: ours.logP(given=given).value)
        assert np.isclose(answer, others[0][1], rtol=1e-8)
        cells.append(f"{duration(seconds)}, {ratio(min(took for took, _ in others) / seconds)}")
    row(size, readings, f"{steps:,}", *cells)


def hmms():
    heading("HMMs beside hmmlearn", "States", "Readings", "Steps", "Likelihood", "Smoothing", "Viterbi", "EM step")
    for case in CASES:
        compare_hmm(*case)


def kalman():
    heading("Kalman likelihood beside statsmodels", "Dimensions", "Readings", "Steps", "No gaps", "10% gaps")
    for case in LINEAR_CASES:
        compare_kalman(*case)


def commands():
    heading("Viterbi with 4 states, as one command on a CSV file", "Steps", "pmdsl", "An hmmlearn script", "Ratio")
    ours, peer = hmm_pair(4, False, "table", np.random.default_rng(4))
    ours.save(model := scratch("hmm.pm"))
    numbers, data = (
        {x: getattr(peer("scaling"), x).tolist() for x in ("startprob_", "transmat_", "emissionprob_")},
        scratch("seen.csv"),
    )
    script = f"""import numpy as np
from hmmlearn import hmm
model = hmm.CategoricalHMM(4, n_features={SYMBOLS})
vars(model).update({{name: np.array(x) for name, x in {numbers}.items()}})
print(model.decode(np.loadtxt({str(data)!r}, int, skiprows=1)[:, None])[0])"""
    for steps in (100, 1_000_000):
        np.savetxt(data, ours.sample(steps).value["Obs"], "%d", header="Obs", comments="")
        own = command("run", model, "--json", "-e", f'viterbi(State | read("{data}")).logP')
        other = command(script=script)
        assert np.isclose(json.loads(own.output)["value"], float(other.output), rtol=1e-10)
        row(f"{steps:,}", duration(own.seconds), duration(other.seconds), ratio(other.seconds / own.seconds))


def large():
    heading("A million states, as one command", "Chain", "Query", "Status", "Seconds", "Peak memory")
    for name, (text, queries) in LARGE.items():
        (path := scratch("large.pm")).write_text(f"markov Large {{\n{text}\n}}")
        for query, wanted in queries.items():
            done = command("run", path, "--json", "-e", query)
            found = json.loads(done.output)
            assert np.isclose(found["value"], wanted, rtol=1e-6, atol=0)
            row(name, f"`{query}`", found["status"], f"{done.seconds:.1f}", done.memory)
    ours, _ = hmm_pair(4, False, "table", np.random.default_rng(4))
    seen = {"Obs": np.random.default_rng(0).integers(SYMBOLS, size=10**7)}
    ours.logP(given={"Obs": seen["Obs"][:1000]})
    tracemalloc.start()
    ours.logP(given=seen)
    peak = tracemalloc.get_traced_memory()[1] / 2**20
    print(f"\nThe likelihood of 10 million steps takes {peak:.1f} MB beyond its input.")
    tracemalloc.stop()
    train, test = (
        pmdsl.read(ROOT.parent / "shared" / "data" / "sequences" / f"gum_{x}.conllu.gz") for x in ("train", "test")
    )
    print(f"The tagger scores {pmdsl.learn_hmm(train).score(test).value['accuracy']:.1%}.")


if __name__ == "__main__":
    logging.disable()
    run_parts(hmms, kalman, commands, large)
