"""Continuous variables, against closed forms and SciPy."""

import math

import numpy as np
import pytest
from scipy import integrate, stats
from support import error, last, value

import pmdsl

FEVER = """bayes M {
  P(Sick) = 0.1
  var Heat: real
  P(Heat | Sick) { true: normal(39, 0.5); false: normal(37, 0.8) }
  Reading ~ normal(2 * Heat - 37, 0.3)
  Call ~ bernoulli(1 / (1 + exp(38 - Reading)))
  High := Heat > 38
}
"""


def integral(function, reading=39):
    def weight(heat, sick):
        prior = 0.1 * stats.norm.pdf(heat, 39, 0.5) if sick else 0.9 * stats.norm.pdf(heat, 37, 0.8)
        return prior * stats.norm.pdf(reading, 2 * heat - 37, 0.3) * function(heat, sick)

    return sum(integrate.quad(weight, 35, 41, (sick,), points=[37.9, 38, 38.1])[0] for sick in (True, False))


@pytest.mark.parametrize("backend", ["auto", "gaussian", "weighting"])
@pytest.mark.parametrize(
    ("query", "function"),
    [
        ("P(Sick", lambda heat, sick: sick),
        ("E(Heat", lambda heat, sick: heat),
        ("E((Heat - 38)^2 + Sick", lambda heat, sick: (heat - 38) ** 2 + sick),
        ("P(Heat > 37.9, 2 * Heat < 76.2, not Sick", lambda heat, sick: 37.9 < heat < 38.1 and not sick),
    ],
)
def test_a_mixture_of_linear_gaussians(query, function, backend):
    answer = pmdsl.loads(pmdsl.loads(FEVER).source()).query(f"{query} | Reading = 39, Call) using {backend}")
    assert answer.status == ("sampled" if backend == "weighting" else "exact")
    assert answer.value == pytest.approx(
        integral(function) / integral(lambda *_: 1), abs=5 * (answer.error_bound or 1e-8)
    )


def test_densities_interventions_and_what_needs_sampling():
    assert value(FEVER + "logP(Reading = 39)") == pytest.approx(math.log(integral(lambda *_: 1)))
    assert value(FEVER + "P(Sick | do(Heat = 40), Reading = 43)") == pytest.approx(0.1)
    assert value(FEVER + "map(Sick | Reading = 1000).values") == {"Sick": False}
    answer = last(FEVER + "P(High | Reading = 39)")
    exact = integral(lambda heat, sick: heat > 38) / integral(lambda *_: 1)
    assert answer.backend == "weighting" and answer.value == pytest.approx(exact, abs=5 * answer.error_bound)
    drawn = value(FEVER + "sample(4000 | High)")
    chance = 0.1 * stats.norm.sf(38, 39, 0.5)
    assert drawn["Heat"].min() > 38
    assert drawn["Sick"].mean() == pytest.approx(chance / (chance + 0.9 * stats.norm.sf(38, 37, 0.8)), abs=0.04)


def test_a_very_wide_prior_keeps_its_digits():
    text = "bayes M { A ~ normal(0, 1e8); B ~ normal(0, 1e8); Y ~ normal(A + B, 0.1); Z ~ normal(A - B, 0.1) }\n"
    assert value(text + "posterior(A | Y = 3, Z = 1)") == pytest.approx({"mean": 2, "sd": 0.1 / math.sqrt(2)}, rel=1e-6)


@pytest.mark.parametrize(
    ("written", "peer"),
    [
        ("normal(sd: 2, mean: 1)", stats.norm(1, 2)),
        ("uniform(low: -1, high: 3)", stats.uniform(-1, 4)),
        ("beta(2, 0.5)", stats.beta(2, 0.5)),
        ("exponential(rate: 4)", stats.expon(scale=0.25)),
        ("exponential(scale: 4)", stats.expon(scale=4)),
        ("gamma(3, rate: 2)", stats.gamma(3, scale=0.5)),
        ("gamma(0.5, scale: 2)", stats.gamma(0.5, scale=2)),
    ],
)
def test_each_distribution(written, peer):
    net = pmdsl.loads(pmdsl.loads(f"bayes M {{ X ~ {written} }}").source())
    assert net.logP("X = 0.7").value == pytest.approx(peer.logpdf(0.7))
    assert stats.kstest(net.sample(5000).value["X"], peer.cdf).pvalue > 0.001
    chain = pmdsl.loads(f"hmm M {{ static S; P(S) = 0.5; X ~ if S then {written} else {written} }}")
    assert chain.P("X[2]").value == pytest.approx({"mean": peer.mean(), "sd": peer.std()})


def test_counts_with_a_continuous_parameter():
    text = "bayes M { R ~ gamma(2, rate: 1); N ~ poisson(R); B ~ beta(1, 1); K ~ binomial(10, B) }\n"
    for query, exact in (("E(R | N = 5)", 3.5), ("E(B | K = 7)", 8 / 12), ("P(N = 0)", 0.25), ("P(K = 3)", 1 / 11)):
        answer = last(text + query)
        assert answer.value == pytest.approx(exact, abs=5 * answer.error_bound)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (FEVER + "P(Heat = 38)", "probability 0"),
        (FEVER + "P(Sick | Heat)", "needs a value"),
        (FEVER + "P(Heat > 38) using elimination", "cannot take continuous"),
        (FEVER + "P(High | Reading = 1000)", "too rare"),
        ("bayes M { X ~ normal(0, 1); P(Y | X) { _: 0.5 } }", "a table cannot list it"),
        ("bayes M { var X: 1..3; X ~ normal(0, 1) }", "declare `var X: real`"),
        ("bayes M { X := normal(0, 1) }", "write `X ~"),
        ("bayes M { X ~ gamma(2, 3) }", "by name"),
        ("bayes M { X ~ normal(0, 1); Y ~ normal(0, X) }\nE(Y)", "needs an sd above 0"),
        ("bayes M { X ~ normal(0, 1) }\nE(log(X))", "is not defined"),
        ("bayes M { X ~ beta(2, 2) }\nlogP(given X = 2)", "impossible"),
    ],
)
def test_refusals(text, cause):
    assert cause in str(error(text))


def test_floats_agree_with_the_scalar_language():
    formula = "if X > 0.5 and K != 2 then round(3 * X, 1) mod 2 + [1, 5, 7][K] else min(abs(X), K)^2 - floor(X) + sum(X for i in 1..2 if K > i)"
    net = pmdsl.loads(f"bayes M {{ X ~ normal(0, 2); K ~ uniform(1..3); Y := {formula} }}")
    drawn = net.sample(100).value
    exact = [
        value(f"let X = {x!r}; let K = {k}; {formula}")
        for x, k in zip(drawn["X"].tolist(), drawn["K"].tolist(), strict=True)
    ]
    assert drawn["Y"] == pytest.approx(np.array(exact))


def test_edges_of_floats():
    assert "no density" in str(
        error("bayes M { X ~ normal(0, 1.7); Y := 0.3 * X; W := 0.7 * X }\nE(X | Y = 3, W = 100)")
    )
    assert value("bayes M { T ~ normal(1700000000, 1); L := T > 1700000000 }\nP(L)") == pytest.approx(0.5, abs=0.01)
    assert value("bayes M { X ~ normal(1000, 1) }\nP(exp(X) > 5)") == pytest.approx(1)
    tight = "bayes M { P(D) = 0.3; Y ~ normal(if D then 1 else 0, 0.01) }\n"
    assert value(tight + "logP(D | Y = 0.2)") == pytest.approx(-3000 + math.log(3 / 7))


def test_weighting_finds_a_rare_cause():
    text = (
        "bayes M { P(D) = 0.00001; Z ~ normal(if D then 8 else 0, 1); W ~ exponential(rate: 1) }\nP(D | Z = 8, W > 1)"
    )
    assert value(text) == pytest.approx(1, abs=1e-6)
