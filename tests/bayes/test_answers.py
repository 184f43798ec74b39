"""Explanations, comparisons, diagrams and the Python methods."""

import inspect
import json
import re
from xml.etree import ElementTree

import pytest
from support import BURGLARY, DISCRETE_BACKENDS, MODELS

import pmdsl
from pmdsl.kinds.bayes.learning.queries import Learnable

QUERIES = [
    "P(Battery | Stalls)",
    "P(Lights, Stalls | Age = new or Battery = weak)",
    "P(Lights | Age)",
    "P(Age, Battery | do(Lights), likelihood(Stalls, [2, 1]))",
    "logP(Lights)",
    "logP(given Lights)",
    "E(Lights + Stalls + 1 | Age = used)",
    "posterior(Lights | Stalls)",
    "marginals(given Stalls)",
    "mpe(given Stalls)",
    "map(Age | Stalls)",
    "informative(Battery)",
    "sample(3 | Stalls)",
    "independent(Age, [Lights, Stalls] | Battery)",
    "blanket(Battery)",
    "parameters()",
    "P(Lights) / P(Battery).good",
    "P(true)",
]


@pytest.fixture
def net():
    return pmdsl.load(BURGLARY)


def texts(svg):
    return [element.text for element in ElementTree.parse(svg).iter("{http://www.w3.org/2000/svg}text")]


def test_the_list_covers_the_queries():
    tested_apart = {*Learnable.queries, "sensitivity"}
    assert {query.partition("(")[0] for query in QUERIES} == pmdsl.BayesNet.queries.keys() - tested_apart


@pytest.mark.parametrize("query", QUERIES)
@pytest.mark.parametrize("backend", DISCRETE_BACKENDS)
def test_every_query_explains_prints_and_draws(query, backend):
    net = pmdsl.load(MODELS / "car.pm", pmdsl.Context(backend=backend))
    try:
        answer = net.query(f"explain {query}")
    except pmdsl.Unsupported:
        assert query.startswith(("mpe", "map")) and backend in ("rejection", "weighting", "gibbs", "loopy")
        return
    assert "  1. " in str(answer)
    assert json.loads(json.dumps(answer.to_json(), allow_nan=False))["steps"]
    if query == "P(Lights | Age)":
        with pytest.raises(pmdsl.Error, match="needs a value"):
            answer.diagram()
    else:
        assert "Battery" in answer.diagram(tables=True).source


def test_explain_shows_the_textbook_s_numbers(net):
    steps = net.query("explain P(Burglary | John, Mary)").explain()
    assert "Sum out Earthquake: f1(Alarm, Burglary)" in steps
    assert re.search(r"true +true +0\.94002\n", steps)
    # Russell and Norvig give α ⟨0.00059224, 0.0014919⟩.
    assert "P(John, Mary) = 0.000592243 + 0.00149186 = 0.0020841" in steps
    assert "= 0.592243 × 0.001 / 0.0020841 = 0.284172" in steps
    assert "Leave out Mary" in net.P("Burglary", given="John").explain()


def test_explain_names_the_paths(net):
    assert (
        "John ← Alarm → Mary\n       blocked at Alarm: an observed common cause"
        in net.independent("John", "Mary", "Alarm").explain()
    )
    assert "neither it nor any descendant" in net.independent("Burglary", "Earthquake").explain()
    assert "Alarm has John observed below it" in net.independent("Burglary", "Earthquake", "John").explain()


def test_compare_lists_every_backend_or_why_not(net):
    table = net.query("compare P(Burglary | John, Mary)").value
    assert list(table["backend"]) == [name for name in net.backends if name not in ("auto", "gaussian")]
    assert table["answer"] == pytest.approx([0.284] * 8, abs=0.1)
    assert "no answer from gibbs" in str(net.query("compare mpe()"))


def test_typed_methods_match_the_language(net):
    assert net.P("Burglary", given={"John": True, "Mary": "true"}).value == net.query("P(Burglary | John, Mary)").value
    assert (
        net.posterior("Alarm", given=["John", {"Mary": False}]).value[True]
        == net.query("P(Alarm | John, not Mary)").value
    )
    assert net.query("P(Alarm | John = seen) * n", seen=True, n=0.5).value == net.P("Alarm", given="John").value / 2
    assert net.sample(5, seed=3).value["John"].shape == (5,)
    assert set(net.to_networkx().predecessors("Alarm")) == {"Burglary", "Earthquake"}
    for name in net.queries:
        assert inspect.signature(getattr(net, name)).return_annotation == ("BayesNet" if name == "fit" else "Answer")
        assert getattr(net, name).__doc__


@pytest.mark.parametrize(
    "mistake",
    [
        lambda net: net.P("Burglery"),
        lambda net: net.P("Burglary", given={"Jon": True}),
        lambda net: net.P("Burglary", given={"John": "maybe"}),
        lambda net: net.P("Burglary", given={"John": object()}),
        lambda net: net.P("Burglary", given=3),
        lambda net: net.P("Burglary", evidence={"John": True}),
        lambda net: net.P("Burglary", using="gibbs", samples="many"),
        lambda net: net.posterior(3),
        lambda net: net.query("P(Burglary)", given={"John": True}),
        lambda net: net.query("P(Burglary | John)", John=True),
        lambda net: net.query(["Burglary"]),
        lambda net: net.P("Burglary", {"John": True}),
        lambda net: net.P("Burglary", given=[{"John": True}, {"Mary": True}]),
        lambda net: pmdsl.loads(b"1"),
        lambda net: pmdsl.Context(memory="1GB"),
        lambda net: net.mpe(given={"John": [True, False]}),
        lambda net: net.sample(-1),
        lambda net: net.query("let x = 1"),
        lambda net: net.query(""),
        lambda net: net.save("net.csv"),
        lambda net: net.render("net.gif"),
    ],
)
def test_a_mistake_in_python_is_a_pmdsl_error(net, mistake):
    with pytest.raises(pmdsl.Error):
        mistake(net)


def test_a_diagram_shows_structure_tables_and_posteriors(net, tmp_path):
    svg = tmp_path / "net.svg"
    net.render(svg)
    assert sorted(texts(svg)) == sorted(net.variables)
    assert svg.read_text().count('class="edge"') == 4
    net.render(svg, tables=True)
    assert {"0.94", "0.06", "0.29"} <= set(texts(svg))
    net.render(svg, "P(Burglary | John, Mary)")
    assert {"0.284", "0.716", "observed true", "P(Burglary | John, Mary) = 0.284172"} <= set(texts(svg))


@pytest.mark.parametrize(("name", "start"), [("a.png", b"\x89PNG"), ("a.pdf", b"%PDF"), ("a.dot", b"digraph")])
def test_picture_formats(net, tmp_path, name, start):
    net.render(tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)


def test_users_text_stays_text_in_a_diagram(tmp_path):
    net = pmdsl.loads(
        r'bayes M { var `<i>\N & "x"`: "<b>&\"", "a\nb", "=1+1", "]", "&amp;", "\\G"; `<i>\N & "x"` ~ uniform }'
    )
    labels = {'<i>\\N & "x"', '<b>&"', "a\\nb", "=1+1", "]", "&amp;", "\\G"}
    for query, tables in (("marginals()", False), (None, True)):
        net.render(tmp_path / "m.svg", query, tables=tables)
        assert labels <= set(texts(tmp_path / "m.svg"))
    assert len(str(net.marginals()).split("\n")) == 7
