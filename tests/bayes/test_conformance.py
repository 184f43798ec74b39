"""Every backend against brute force, judged by the status that it claims."""

import math
from fractions import Fraction
from itertools import product

import numpy as np
import pandas as pd
import pytest
from brute_force import RandomNet, agrees, mean
from support import flat

import pmdsl
from pmdsl.engines.factors import compiled, graph, plan, propagate

BACKENDS = [name for name in pmdsl.BayesNet.backends if name != "gaussian"]  # that one is in test_continuous.py
EXACT = ["auto", "enumeration", "elimination", "junction_tree", "rational"]
SEEDS = range(8)


def check(answer, found, expected):
    if answer.status == "sampled":
        assert abs(found - expected) <= 5 * answer.error_bound < 0.25
    else:
        assert found == pytest.approx(float(expected), abs={"exact": 1e-10, "approximate": 0.25}[answer.status])


def options(backend):
    return {"using": backend} | ({"samples": 20_000} if "samples" in pmdsl.BayesNet.backends[backend].options else {})


def test_the_suite_covers_the_backends():
    assert set(BACKENDS) == {*EXACT, "rejection", "weighting", "gibbs", "loopy"}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("backend", BACKENDS)
def test_probabilities(backend, seed):
    truth = RandomNet(seed, zeros=seed % 2)
    net, worlds, evidence = pmdsl.loads(truth.text()), truth.worlds(), truth.evidence(seed % 3)
    seen, using = agrees(evidence), options(backend)

    answer = net.marginals(given=evidence, **using)
    assert answer.status == "exact" or backend not in EXACT
    for (name, label), p in flat(answer.value).items():
        check(answer, p, mean(worlds, agrees({name: int(label)}), seen))

    answer = net.posterior("V5", "V1", given=evidence, **using)
    for v5, v1, p in zip(*answer.value.values(), strict=True):
        check(answer, p, mean(worlds, agrees({"V5": v5, "V1": v1}), seen))

    for text, holds in {
        "V0 = 1, V4 = 0": lambda w: w["V0"] == 1 and w["V4"] == 0,
        "V2 > V3 or not V5 in [0, 1]": lambda w: w["V2"] > w["V3"] or w["V5"] > 1,
    }.items():
        answer = net.P(text, given=evidence, **using)
        check(answer, answer.value, mean(worlds, holds, seen))

    answer = net.E("V1 * V4 - V2 / 2 + 1", given=evidence, **using)
    check(answer, answer.value, mean(worlds, lambda w: w["V1"] * w["V4"] - Fraction(w["V2"], 2) + 1, seen))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("backend", BACKENDS)
def test_formulas_interventions_and_soft_evidence(backend, seed):
    truth = RandomNet(seed + 100)
    given = "do(V2 = 1), V3 + V5 >= 1, likelihood(V4, {0: 3, 1: 1/2})"
    answer = pmdsl.loads(truth.text()).P("V1 = 0", given=given, **options(backend))

    def weight(world):
        return (world["V3"] + world["V5"] >= 1) * {0: 3, 1: Fraction(1, 2)}.get(world["V4"], 0)

    expected = mean(truth.worlds({"V2": 1}), agrees({"V1": 0}), weight)
    check(answer, answer.value, expected)
    assert answer.exact == (expected if backend == "rational" else None)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("backend", EXACT)
def test_maxima_and_the_probability_of_evidence(backend, seed, kernels):
    truth = RandomNet(seed + 200, zeros=seed % 2)
    net, evidence = pmdsl.loads(truth.text()), truth.evidence(2)
    worlds = [(world, p) for world, p in truth.worlds() if agrees(evidence)(world)]
    assert net.logP(given=evidence, using=backend).value == pytest.approx(math.log(sum(p for _, p in worlds)))

    def weight(values):
        return sum(p for world, p in worlds if agrees(values)(world))

    best = net.mpe(given=evidence, using=backend).value
    assert weight(best["values"]) == max(p for _, p in worlds) == pytest.approx(math.exp(best["logP"]))
    best = net.map("V4", "V0", given=evidence, using=backend).value
    highest = max(weight({"V4": a, "V0": b}) for a, b in product(range(4), repeat=2))
    assert weight(best["values"]) == highest == pytest.approx(math.exp(best["logP"]))


@pytest.mark.parametrize("seed", range(12))
def test_every_path_through_the_kernels(seed, kernels, monkeypatch):
    """With work made to look dear, the planner prunes, retries and splits; with a tiny budget, the kernel resumes."""
    monkeypatch.setattr(plan.Planner.__init__, "__defaults__", (1.0, True))
    monkeypatch.setattr(plan, "_MOST_ATTEMPTS", 6)
    monkeypatch.setattr(compiled, "_BUDGET", 7)
    monkeypatch.setattr(compiled, "_PLAIN_BUDGET", 7)
    if kernels == "plain":
        monkeypatch.setattr(propagate, "_BLOCK_CELLS", 4)
    truth = RandomNet(seed + 300, variables=8, zeros=True, most_parents=4)
    net, worlds, evidence = pmdsl.loads(truth.text()), truth.worlds(), truth.evidence(seed % 3)
    worlds = [(world, float(p)) for world, p in worlds]
    for (name, label), p in flat(net.marginals(given=evidence, using="junction_tree").value).items():
        assert p == pytest.approx(mean(worlds, agrees({name: int(label)}), agrees(evidence)), abs=1e-12)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("backend", ["elimination", "rational"])
def test_functions_that_are_not_spelt_out(backend, seed, monkeypatch):
    monkeypatch.setattr(graph, "_SPELT_OUT_CELLS", 0)
    truth = RandomNet(seed + 400, zeros=seed % 2)
    net = pmdsl.loads(truth.text()[:-1] + "S := V0 + V1 * V2\nT := max(S, V3) - V4\nU := S = T\nK := 3\n}")
    worlds = [
        (w | {"S": (s := w["V0"] + w["V1"] * w["V2"]), "T": max(s, w["V3"]) - w["V4"]}, p) for w, p in truth.worlds()
    ]
    worlds = [(w | {"U": int(w["S"] == w["T"]), "K": 3}, p) for w, p in worlds]
    name = ["S", "T", "V1"][seed % 3]
    evidence = {name: worlds[-1][0][name]}
    for (name, label), p in flat(net.marginals(given=evidence, using=backend).value).items():
        wanted = {name: int({"true": 1, "false": 0}.get(label, label))}
        assert p == pytest.approx(float(mean(worlds, agrees(wanted), agrees(evidence))), abs=1e-12)
    best = net.mpe(given=evidence, using=backend).value
    assert [p for w, p in worlds if agrees(best["values"] | evidence)(w)] == [
        max(p for w, p in worlds if agrees(evidence)(w))
    ]
    drawn = net.sample(50, given=evidence).value
    assert (drawn["T"] == np.maximum(drawn["V0"] + drawn["V1"] * drawn["V2"], drawn["V3"]) - drawn["V4"]).all()


@pytest.mark.parametrize("seed", range(4))
def test_a_batch_with_missing_cells(seed, kernels):
    truth = RandomNet(seed + 500, zeros=True)
    net, worlds = pmdsl.loads(truth.text()), [(world, float(p)) for world, p in truth.worlds()]
    picked = truth.random.choices([world for world, _ in worlds], k=70)
    rows = [{name: w[name] for name in ["V4", *truth.random.sample(["V0", "V2", "V5"], 1)]} for w in picked]
    frame = pd.DataFrame(rows)
    marginals, logs = net.marginals(given=frame).value, net.logP(given=frame).value["logP"]
    chances = net.P("V1 = 0 or V3 = 1", given=frame).value["P"]
    for row, evidence in enumerate(rows):
        seen = agrees(evidence)
        assert logs[row] == pytest.approx(math.log(mean(worlds, seen)))
        assert chances[row] == pytest.approx(mean(worlds, lambda w: w["V1"] == 0 or w["V3"] == 1, seen))
        for name, size in truth.sizes.items():
            assert marginals[name][row] == pytest.approx([mean(worlds, agrees({name: x}), seen) for x in range(size)])


@pytest.mark.parametrize("seed", SEEDS)
def test_d_separation_is_independence_in_a_generic_network(seed):
    truth = RandomNet(seed + 600, most_parents=2)
    net = pmdsl.loads(truth.text())
    networkx = pytest.importorskip("networkx")
    for _ in range(30):
        x, y, *given = truth.random.sample(truth.names, truth.random.randint(2, 5))
        answer = net.independent(x, y, given=given)
        assert answer.value == networkx.is_d_separator(net.to_networkx(), {x}, {y}, set(given))
        assert ("active:" in answer.explain()) != answer.value
    for name in truth.names:
        blanket = net.blanket(name).value
        assert set(blanket) == set(networkx.moral_graph(net.to_networkx())[name])


@pytest.mark.parametrize("seed", range(4))
def test_samples_and_information(seed):
    truth = RandomNet(seed + 700, zeros=True)
    net, worlds, evidence = pmdsl.loads(truth.text()), truth.worlds(), truth.evidence(seed % 3)
    seen, drawn = agrees(evidence), net.sample(20_000, given=evidence).value
    for a, b in product(range(2), repeat=2):
        share = ((drawn["V1"] == a) & (drawn["V5"] == b)).mean()
        assert share == pytest.approx(float(mean(worlds, agrees({"V1": a, "V5": b}), seen)), abs=0.02)

    def entropy(*names):
        chances = [
            mean(worlds, agrees(dict(zip(names, x, strict=True))), seen) for x in product(range(4), repeat=len(names))
        ]
        return -sum(p * math.log2(p) for p in chances if p)

    ranking = net.informative("V0", given=evidence).value
    assert list(ranking["bits"]) == sorted(ranking["bits"], reverse=True)
    for name, bits in zip(*ranking.values(), strict=True):
        assert bits == pytest.approx(entropy("V0") + entropy(name) - entropy("V0", name), abs=1e-10)


@pytest.mark.parametrize("backend", ["rejection", "weighting", "gibbs"])
def test_the_standard_error_is_the_spread_between_seeds(backend):
    net = pmdsl.loads(RandomNet(3).text())
    answers = [net.P("V0 = 0", given={"V4": 0, "V5": 1}, using=backend, samples=4000, seed=seed) for seed in range(40)]
    assert 0.7 < np.std([a.value for a in answers]) / np.mean([a.error_bound for a in answers]) < 1.4
    assert net.P("V0 = 0", given={"V4": 0, "V5": 1}, using=backend, samples=4000).value == answers[0].value


def test_loopy_is_exact_without_loops():
    for seed in SEEDS:
        net = pmdsl.loads(RandomNet(seed, variables=9, most_parents=1).text())
        answer = net.marginals(given={"V8": 0, "V3": 1}, using="loopy")
        assert answer.status == "exact"
        assert flat(answer.value) == pytest.approx(flat(net.marginals(given={"V8": 0, "V3": 1}).value))
