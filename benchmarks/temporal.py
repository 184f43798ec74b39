"""HMMs beside hmmlearn, and the Kalman filter beside statsmodels, through the public Python API."""

import logging
import sys

import numpy as np
from common import duration, heading, ratio, row, timed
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


if __name__ == "__main__":
    logging.disable()
    pmdsl.warm_up()
    if "kalman" not in sys.argv:
        heading("HMMs beside hmmlearn", "States", "Readings", "Steps", "Likelihood", "Smoothing", "Viterbi", "EM step")
        for case in CASES:
            compare_hmm(*case)
    if "hmm" not in sys.argv:
        heading("Kalman likelihood beside statsmodels", "Dimensions", "Readings", "Steps", "No gaps", "10% gaps")
        for case in [
            (1, 1, 10_000),
            (2, 1, 10_000),
            (4, 2, 10_000),
            (4, 4, 10_000),
            (32, 4, 2000),
            (32, 32, 2000),
            (2, 1, 100),
        ]:
            compare_kalman(*case)
