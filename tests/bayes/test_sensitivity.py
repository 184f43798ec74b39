"""`sensitivity`, against changing each entry of a small network and summing its whole joint."""

import itertools

import numpy as np
import pytest
from support import BURGLARY, MODELS, error, last

import pmdsl

PARENTS = {"A": "", "B": "A", "C": "A", "D": "BC", "E": "D", "F": "C"}
SIZES = dict(zip(PARENTS, (2, 3, 2, 3, 2, 2), strict=True))
QUESTIONS = {
    "A = 0 | E = 1": (lambda x: x["A"] == 0, lambda x: x["E"] == 1),
    "B = 1 or F = 0 | D != 2, A = 1": (lambda x: x["B"] == 1 or x["F"] == 0, lambda x: x["D"] != 2 and x["A"] == 1),
    "D = 1, C = 0": (lambda x: x["D"] == 1 and x["C"] == 0, lambda x: True),
}


def chance(tables, event, evidence):
    worlds = [dict(zip(SIZES, x, strict=True)) for x in itertools.product(*map(range, SIZES.values()))]
    weights = [np.prod([tables[v][tuple(x[u] for u in PARENTS[v] + v)] for v in SIZES]) * evidence(x) for x in worlds]
    return sum(w for w, x in zip(weights, worlds, strict=True) if event(x)) / sum(weights)


def moved(tables, name, place, new):
    table = tables[name].copy()
    table[place[:-1]] *= (1 - new) / (1 - table[place])
    table[place] = new
    return tables | {name: table}


@pytest.mark.parametrize(("seed", "question"), list(enumerate(QUESTIONS)))
def test_against_brute_force(seed, question):
    random = np.random.default_rng(seed)
    tables = {v: random.dirichlet(np.ones(SIZES[v]), [SIZES[u] for u in PARENTS[v]] or None) for v in SIZES}
    entries = {}
    for v, table in tables.items():
        for place in np.ndindex(*table.shape):
            given = ", ".join(f"{u} = {x}" for u, x in zip(PARENTS[v], place, strict=False))
            entries[f"P({v} = {place[-1]}{' | ' * bool(given)}{given})"] = v, place
    lines = [f"var {v}: 0..{n - 1}" for v, n in SIZES.items()] + [
        f"{text} = {tables[v][x]}" for text, (v, x) in entries.items()
    ]
    rows = last("bayes N {\n" + "\n".join(lines) + f"\n}}\nsensitivity({question}, top: 999)").to_json()["value"]
    expected = {}
    for text, (v, place) in entries.items():
        p = tables[v][place]
        low, high, *ends = (
            chance(moved(tables, v, place, x), *QUESTIONS[question])
            for x in (p - 1e-6, p + 1e-6, p / (2 - p), 2 * p / (1 + p))
        )
        if abs(ends[0] - ends[1]) > 1e-12 and (SIZES[v] > 2 or place[-1] == 0):
            expected[text] = pytest.approx([p, (high - low) / 2e-6, *ends], abs=1e-8)
    assert {row["entry"]: list(row.values())[1:] for row in rows} == expected
    swings = [abs(row["doubled"] - row["halved"]) for row in rows]
    assert swings == pytest.approx(sorted(swings, reverse=True))


def test_backends_agree_and_an_intervention_cuts_off_what_is_above():
    net = pmdsl.load(BURGLARY)
    tables = [
        net.sensitivity("Burglary", given="John", using=name).to_pandas()
        for name in ("enumeration", "rational", "junction_tree")
    ]
    assert tables[0].entry[0] == "P(Burglary)"
    assert all(table.slope.tolist() == pytest.approx(tables[0].slope.tolist()) for table in tables)
    assert net.sensitivity("John", given="do(Alarm)").value["entry"].tolist() == ["P(John | Alarm)"]


def test_what_it_leaves_out_or_refuses():
    assert "`Fever`" in pmdsl.load(MODELS / "diagnosis.pm").sensitivity("Flu", given="Fever = high").notes[0]
    text = "bayes B { P(A) = 0.5; var W: a, b; W ~ uniform; P(Z) = 0 }\n"
    assert all(
        "no entry" in last(f"{text}sensitivity({question})").notes[0]
        for question in ("A | A", "Z", "A | not A", "true")
    )
    assert "needs a value" in error(text + "sensitivity(W)").message
    assert "exact backend" in error(text + "sensitivity(A) using gibbs").message
    assert "impossible" in error(text + "sensitivity(A | Z)").message
