"""Inputs on which inference is easily wrong."""

import math

import pytest
from support import BURGLARY, DISCRETE_BACKENDS

import pmdsl

BACKENDS = list(DISCRETE_BACKENDS)
CHEST = """bayes Chest {
    P(Tub) = 0.01; P(Lung) = 0.05; P(Smoke) = 0.5
    Either := Tub or Lung
    P(Dysp | Either) { true: 0.8; false: 0.3 }
}"""


def parity(bits, noise=0):
    return pmdsl.loads(f"""bayes Parity {{
        for i in 1..{bits} {{ P(B[i]) = 0.3 }}
        Odd ~ bernoulli(if sum(B) mod 2 = 1 then 1 - {noise} else {noise})
    }}""")


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("target", ["Dysp", "Smoke", "Tub"])
def test_impossible_evidence_names_its_part(backend, target):
    with pytest.raises(pmdsl.ImpossibleEvidence, match="`Either`, `not Lung` and `not Tub` cannot hold together"):
        pmdsl.loads(CHEST).P(target, given="Smoke, Either, not Lung, not Tub", using=backend)


@pytest.mark.parametrize(
    "query", ["marginals(given", "mpe(given", "logP(given", "sample(1 |", "P(true |", "informative(Dysp |"]
)
@pytest.mark.parametrize(
    "evidence", ["Tub, not Either", "Tub, not Tub", "Tub and false", "do(Tub), not Either", "likelihood(Tub, {})"]
)
def test_every_query_refuses_impossible_evidence(query, evidence):
    with pytest.raises(pmdsl.ImpossibleEvidence):
        pmdsl.loads(CHEST).query(f"{query} {evidence})")


def test_a_batch_names_its_bad_row(kernels):
    net = pmdsl.loads(CHEST)
    with pytest.raises(pmdsl.ImpossibleEvidence, match="in row 2"):
        net.marginals(given={"Tub": [True, True], "Either": [None, False]})
    with pytest.raises(pmdsl.Error, match="unknown value `maybe` of `Tub`, in row 3"):
        net.marginals(given={"Tub": ["true", "?", "maybe"]})
    with pytest.raises(pmdsl.Error, match="did you mean `Smoke`"):
        net.marginals(given={"smoke": [True]})


@pytest.mark.parametrize("backend", ["auto", "enumeration", "elimination", "junction_tree", "loopy", "gibbs"])
@pytest.mark.parametrize("against", [400, 599])
def test_1200_observed_children(backend, against, kernels):
    net = pmdsl.loads("bayes M { P(H) = 0.5; for i in 1..1200 { P(C[i] | H) { true: 0.9; false: 0.1 } } }")
    evidence = {f"C[{i}]": i > against for i in range(1, 1201)}
    log_odds = (1200 - 2 * against) * math.log(9)
    answer = net.P("H", given=evidence, using=backend)
    assert answer.value == pytest.approx(1 / (1 + math.exp(-log_odds)), abs=4 * (answer.error_bound or 1e-10))
    if backend != "gibbs":
        log = (
            math.log(0.5) + against * math.log(0.1) + (1200 - against) * math.log(0.9) + math.log1p(math.exp(-log_odds))
        )
        assert net.logP(given=evidence, using=backend.replace("loopy", "auto")).value == pytest.approx(log)
        assert net.logP("not H", given=evidence, using=backend).value == pytest.approx(
            -log_odds - math.log1p(math.exp(-log_odds))
        )


@pytest.mark.parametrize("backend", ["elimination", "junction_tree"])
def test_a_state_that_underflows_along_a_chain_comes_back(backend, kernels):
    net = pmdsl.loads("""bayes M {
        P(S[0]) = 0.5
        for t in 1..1200 { P(S[t] | S[t - 1]) { true: 1; false: 0 }; P(O[t] | S[t]) { true: 0.9; false: 0.1 } }
    }""")
    evidence = {f"O[{t}]": t > 400 for t in range(1, 1201)}
    assert net.logP(given=evidence, using=backend).value == pytest.approx(-1006.02, abs=0.005)
    assert net.P("S[1]", given=evidence, using=backend).value == pytest.approx(1)
    if kernels == "compiled":
        assert net.logP(given={name: [seen] * 3 for name, seen in evidence.items()}).value["logP"] == pytest.approx(
            [-1006.02] * 3, abs=0.005
        )


@pytest.mark.parametrize("order", ["TRUE, FALSE", "FALSE, TRUE", "False, True"])
def test_true_matches_its_label_and_never_a_position(order):
    net = pmdsl.loads(f"bayes M {{ var A: {order}; A ~ uniform; P(B | A) {{ true: 0.9; false: 0.2 }} }}")
    for given in ("A = true", {"A": True}, {"A": "true"}, "A and true", "not not A"):
        assert net.P("B", given=given).value == pytest.approx(0.9)
    for position in (0, 1):
        with pytest.raises(pmdsl.Error, match="unknown value"):
            net.P("B", given={"A": position})


def test_do_with_evidence_is_conditioned_in_the_cut_graph():
    net = pmdsl.load(BURGLARY.with_name("sprinkler.pm"))
    assert net.P("Rain", given="do(Sprinkler), Wet").value == pytest.approx(0.99 / (0.99 + 0.9))
    net.observe("do(Sprinkler)")
    assert net.independent("Sprinkler", "Cloudy")


@pytest.mark.parametrize(("bits", "noise"), [(2, 0), (3, 0), (8, 0), (14, 0), (2, 1e-9), (8, 1e-9)])
def test_gibbs_on_parity_is_right_or_refuses(bits, noise):
    net = parity(bits, noise)
    try:
        answer = net.P("B[1]", given="Odd", using="gibbs", samples=20_000)
    except (pmdsl.Unsupported, pmdsl.LimitReached):
        assert bits > 3
    else:
        assert answer.value == pytest.approx(net.P("B[1]", given="Odd").value, abs=4 * answer.error_bound)


def test_gibbs_takes_a_wide_or():
    net = pmdsl.loads(
        "bayes M { for i in 1..8 { P(A[i]) = 0.2; P(B[i]) = 0.2 }; for i in 1..8 { C[i] := A[i] or B[i] or A[1 + i mod 8] } }"
    )
    evidence = {f"C[{i}]": True for i in range(1, 9)}
    answer = net.P("A[1]", given=evidence, using="gibbs")
    assert answer.value == pytest.approx(net.P("A[1]", given=evidence).value, abs=4 * answer.error_bound)


def test_a_sampler_that_misses_rare_evidence_says_so():
    net = pmdsl.loads("bayes M { P(A) = 1e-9; P(B | A) { true: 1; false: 0 } }")
    for backend in ("rejection", "weighting"):
        with pytest.raises(pmdsl.LimitReached, match="no sample"):
            net.P("A", given="B", using=backend)
    assert net.P("B", using="rejection").error_bound > 1e-9


def test_loopy_says_when_it_is_approximate_or_unsettled():
    net = pmdsl.load(BURGLARY.with_name("sprinkler.pm"))
    assert "approximate by loopy" in str(net.P("Rain", given="Wet", using="loopy"))
    with pytest.raises(pmdsl.LimitReached, match="did not settle"):
        net.P("Rain", given="Wet", using="loopy", iterations=2)


def grid(side):
    return f"""bayes Grid {{
        for i in 0..{side} {{ P(X[i, -1]) = 0.5; P(X[-1, i]) = 0.5 }}
        for i in 0..{side} {{ for j in 0..{side} {{ P(X[i, j] | X[i - 1, j], X[i, j - 1]) {{ true, true: 0.8; _, _: 0.4 }} }} }}
    }}"""


@pytest.mark.parametrize("side", [14, 45])
def test_an_answer_that_does_not_fit_says_what_it_needs(side):
    net = pmdsl.loads(grid(side), pmdsl.Context(memory=2**17))
    with pytest.raises(pmdsl.LimitReached, match=r"needs .*B of memory, and the limit is 128 KB\n.*using weighting"):
        net.P(f"X[{side}, {side}]")
    assert net.P("X[0, 0]").value == pytest.approx(0.5)


@pytest.mark.parametrize(("prior", "samples"), [(1e-6, 100_000), (1e-3, 1000), (1e-10, 100_000), (1e-3, 100_000)])
@pytest.mark.parametrize("seed", range(4))
def test_weighting_on_a_rare_disease_is_right_or_refuses(prior, samples, seed):
    net = pmdsl.loads(f"bayes M {{ P(D) = {prior}; for i in 1..4 {{ P(T[i] | D) {{ true: 0.99; false: 0.01 }} }} }}")
    try:
        answer = net.P("D", given="all(T)", using="weighting", samples=samples, seed=seed)
    except pmdsl.LimitReached:
        assert prior * samples < 10
    else:
        assert answer.value == pytest.approx(net.P("D", given="all(T)").value, abs=4 * answer.error_bound)


def test_evidence_that_reaches_a_cut_tail_is_refused():
    net = pmdsl.loads("bayes M { X ~ geometric(0.5) }")
    assert net.E("X", given="X > 5").value == pytest.approx(7)
    with pytest.raises(pmdsl.LimitReached, match="far tail"):
        net.P("X > 40", given="X > 39")
    assert "cut after 40" in str(net.logP("X = 50"))


def test_log_probabilities_do_not_underflow():
    net = pmdsl.loads("bayes M { var W: a, b; W ~ uniform; for i in 1..400 { P(C[i] | W) { a: 0.1; b: 0.9 } } }")
    expected = pytest.approx(-400 * math.log(9))
    assert net.logP("W", given="all(C)").value["a"] == expected
    assert net.logP("W = a", given={f"C[{i}]": [True] for i in range(1, 401)}).value["logP"][0] == expected


@pytest.mark.parametrize("backend", BACKENDS)
def test_an_impossible_event_is_not_impossible_evidence(backend):
    net = pmdsl.loads("bayes M { P(A) = 0.5; B := A; C := A; D := B xor C; P(F) = 0.5 }")
    assert net.P("D, A, F", using=backend).value == 0
    with pytest.raises(pmdsl.ImpossibleEvidence):
        net.logP(given="A, not B", using=backend)
