"""Every backend of `rules` against the definition, on seeded random programs."""

import functools
import math

import pytest
from programs import ARITIES, THINGS, Program, holds, text

import pmdsl

program = functools.cache(Program)
SEEDS = range(60)


def cases(seed):
    sentences = program(seed).sentences
    return [(event, evidence) for event in sentences[:3] for evidence in ([], sentences[3:4], sentences[4:])]


@pytest.mark.parametrize("backend", ["enumeration", "compilation", "weighting"])
@pytest.mark.parametrize("seed", SEEDS)
def test_probabilities(seed, backend):
    truth, model = program(seed), pmdsl.loads(program(seed).text)
    options = {"samples": 20_000} if backend == "weighting" else {}
    for event, evidence in cases(seed):
        ask = functools.partial(model.P, text(event), given=list(map(text, evidence)), using=backend, **options)
        if (seen := truth.P(*evidence)) == 0:
            with pytest.raises((pmdsl.ImpossibleEvidence, *[pmdsl.LimitReached] * bool(options))):
                ask()
        elif seen > 0.01 or not options:
            answer = ask()
            assert answer.value == pytest.approx(
                truth.P(event, *evidence) / seen, abs=1e-12 + 4.5 * (answer.error_bound or 0)
            )


@pytest.mark.parametrize("seed", SEEDS[:6])
def test_both_forms_of_the_kernels(seed, kernels):
    test_probabilities(seed, "compilation")


@pytest.mark.parametrize("seed", SEEDS)
def test_marginals_ask_fractions_and_saving(seed):
    truth, model = program(seed), pmdsl.loads(pmdsl.loads(program(seed).text).source())
    for name in (name for name, arity in ARITIES.items() if arity == 1):
        expected = {thing: p for thing in THINGS if (p := truth.P(("atom", name, (thing,))))}
        table = model.marginals(f"{name}(x)").value
        assert {x: p for x, p in zip(table["x"], table["P"], strict=True) if p} == pytest.approx(expected)
        assert [record["x"] for record in model.ask(f"{name}(x)").value] == list(expected)
    assert float(model.P(text(truth.sentences[0])).exact) == pytest.approx(truth.P(truth.sentences[0]))


@pytest.mark.parametrize("seed", SEEDS)
def test_explanations_and_samples_are_worlds_that_agree_with_the_evidence(seed):
    truth, model = program(seed), pmdsl.loads(program(seed).text)
    evidence = truth.sentences[3] if truth.P(truth.sentences[3]) else ("not", truth.sentences[3])
    peaks = {frozenset(map(text, world)): p for world, p in truth.peaks.items() if holds(evidence, world, {})}
    logs = []
    for backend in ("enumeration", "compilation"):
        found = model.mpe(text(evidence), using=backend).value
        alike = [p for world, p in peaks.items() if all((x in world) == y for x, y in found["values"].items())]
        assert max(alike) == pytest.approx(max(peaks.values()))
        logs.append(found["logP"])
    assert logs[0] == pytest.approx(logs[1]) and logs[0] >= math.log(max(peaks.values())) - 1e-9
    atoms = {text(atom): atom for world in truth.worlds for atom in world}
    for name, column in model.sample(4000, given=text(evidence)).value.items():
        expected = truth.P(atoms[name], evidence) / truth.P(evidence) if name in atoms else 0
        assert column.mean() == pytest.approx(expected, abs=0.04)
    answer = model.P(text(truth.sentences[0]), given=text(evidence))
    assert answer.explain() and "digraph" in answer.diagram().source
