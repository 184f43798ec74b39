import gzip
import math

import pytest
from brute_force import RandomNet
from hypothesis import given, settings
from hypothesis import strategies as st
from support import DISCRETE_BACKENDS, MODELS, flat

import pmdsl

HEAD = """network Clinic { }
variable Age { type discrete [ 2 ] { <5, 5+ }; }
variable Film { type discrete [ 3 ] { Normal, Asy/Patch, "Très, gris" }; property note = "a } b; c"; }
variable Sick { type discrete [ 2 ] { TRUE, FALSE }; } /* the child */
probability ( Age ) { table 0.25, 0.75; }
probability ( Film ) { table 0.5 0.3 0.2; } // without commas
"""
ROWS = """probability ( Sick | Age, Film ) {
  (5+, Asy/Patch) 0.5, 0.5; (<5, Normal) 0.1, 0.9;
  (<5, "Très, gris") 0.3, 0.7;
  (5+, Normal) 0.4, 0.6; (<5, Asy/Patch) 0.2, 0.8; (5+, "Très, gris") 0.5, 0.5;
}"""
XMLBIF = """<?xml version="1.0" encoding="ISO-8859-1"?>
<BIF VERSION="0.3"><NETWORK><NAME>Clinic</NAME>
<VARIABLE TYPE="nature"><NAME>Age</NAME><OUTCOME>&lt;5</OUTCOME><OUTCOME>5+</OUTCOME></VARIABLE>
<VARIABLE><NAME>Film</NAME><OUTCOME>Normal</OUTCOME><OUTCOME>Asy/Patch</OUTCOME><OUTCOME>Très, gris</OUTCOME></VARIABLE>
<VARIABLE><NAME>Sick</NAME><OUTCOME>TRUE</OUTCOME><OUTCOME>FALSE</OUTCOME></VARIABLE>
<DEFINITION><FOR>Sick</FOR><GIVEN>Age</GIVEN><GIVEN>Film</GIVEN><TABLE>.1 .9 .2 .8 .3 .7 .4 .6 .5 .5 .5 .5</TABLE></DEFINITION>
<DEFINITION><FOR>Age</FOR><TABLE>0.25 0.75</TABLE></DEFINITION>
<DEFINITION><FOR>Film</FOR><TABLE>0.5 0.3 0.2</TABLE></DEFINITION>
</NETWORK></BIF>"""
HUGIN = """net { name = "Clinic"; }
node Age { label = "50% {of} all;"; states = ("<5" "5+"); } % years
discrete node Film { states = ("Normal" "Asy/Patch" "Très, gris"); }
node Sick { states = ("TRUE" "FALSE"); }
potential (Age) { data = (0.25 0.75); }
potential (Film |) { data = (0.5 0.3 0.2); }
potential (Sick | Age Film) { data = (((0.1 0.9) (0.2 0.8) (0.3 0.7)) % <5
  ((0.4 0.6) (0.5 0.5) (0.5 0.5))); experience = (1 1 1 1 1 1); }"""
XDSL = """<smile id="Clinic"><nodes>
<cpt id="Age"><state id="&lt;5"/><state id="5+"/><probabilities>0.25 0.75</probabilities></cpt>
<cpt id="Film"><state id="Normal"/><state id="Asy/Patch"/><state id="Très, gris"/><probabilities>0.5 0.3 0.2</probabilities></cpt>
<cpt id="Sick"><state id="TRUE"/><state id="FALSE"/><parents>Age Film</parents>
<probabilities>.1 .9 .2 .8 .3 .7 .4 .6 .5 .5 .5 .5</probabilities></cpt>
<deterministic id="Old"><state id="no"/><state id="yes"/><parents>Age</parents><resultingstates>no yes</resultingstates></deterministic>
</nodes></smile>"""
UAI = "MARKOV\n3\n2 2 3\n2\n1 0\n2 0 1\n2\n3 1\n4\n1 2\n3 4\n"
CLINICS = {
    "rows.bif": HEAD + ROWS,
    "table.bif": HEAD + "probability ( Sick Age Film ) { table .1 .2 .3 .4 .5 .5 .9 .8 .7 .6 .5 .5; }",
    "default.bif": HEAD + ROWS.replace("(5+, Asy/Patch)", "default").replace('(5+, "Très, gris") 0.5, 0.5;', ""),
    "a.xml": XMLBIF,
    "a.net": HUGIN,
    "a.xdsl": XDSL,
}


def load(folder, name, text):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return pmdsl.load(folder / name)


@pytest.mark.parametrize("name", CLINICS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252", "gzip"])
def test_rows_are_matched_by_label(tmp_path, name, encoding):
    text = CLINICS[name].replace("\n", "\r\n")
    file, content = (
        (f"{name}.gz".upper(), gzip.compress(text.encode())) if encoding == "gzip" else (name, text.encode(encoding))
    )
    net = load(tmp_path, file, content)
    assert (net.name, net.variables["Film"]) == ("Clinic", ["Normal", "Asy/Patch", "Très, gris"])
    assert net.P("Sick = true", given="Age, Film").value["P"] == pytest.approx([0.1, 0.2, 0.3, 0.4, 0.5, 0.5])


def test_a_deterministic_node(tmp_path):
    assert load(tmp_path, "a.xdsl", XDSL).P("Old = yes").value == 0.75


@pytest.mark.parametrize(
    ("name", "old", "new", "gist"),
    [
        (
            "rows.bif",
            "0.3, 0.7",
            "0.3, 0.6",
            r"9:\d+: error: the row of `Sick` for Age = <5, Film = Très, gris does not sum",
        ),
        ("rows.bif", "0.3, 0.7", "-0.3, 1.3", "negative"),
        ("rows.bif", "0.3, 0.7", "0,3, 0,7", "a comma is not a decimal point"),
        ("rows.bif", "0.3, 0.7", "0.3, nan", "`nan` is not a number"),
        ("rows.bif", "(5+, Normal) 0.4, 0.6;", "", r"no row for Age = 5\+, Film = Normal"),
        ("rows.bif", "(5+, Normal)", "(<5, Normal)", "given twice"),
        ("rows.bif", "(5+, Normal)", "(5+, Normol)", "did you mean `Normal`"),
        ("rows.bif", "0.3, 0.7;", "0.3, 0.7", "is a `;` missing"),
        ("rows.bif", "[ 3 ]", "[ 4 ]", "should have 4 values"),
        ("rows.bif", "( Age ) { table 0.25, 0.75;", "( Age | Sick ) { default 0.25, 0.75;", "depends on itself"),
        ("rows.bif", "probability ( Age ) { table 0.25, 0.75; }", "", "`Age` has no table"),
        ("a.xml", "</NETWORK>", "", "not well-formed"),
        ("a.xml", ".4 .6 ", "", "needs 12 numbers, and has 10"),
        ("a.xml", "<BIF ", '<!DOCTYPE BIF [<!ENTITY a "b">]><BIF ', "entity"),
        ("a.net", "node Sick", "utility Sick", "influence diagram"),
        ("a.net", "data = (0.25 0.75);", "", "has no `data`"),
        ("a.xdsl", "deterministic", "noisymax", "noisymax node"),
    ],
)
def test_a_bad_file_names_its_fault(tmp_path, name, old, new, gist):
    with pytest.raises(pmdsl.Error, match=gist) as caught:
        load(tmp_path, name, CLINICS[name].replace(old, new))
    assert caught.value.span.source.name.endswith(name)


def test_a_row_may_miss_by_a_thousandth(tmp_path):
    net = load(tmp_path, "a.bif", (HEAD + ROWS).replace("0.25, 0.75", "0.25, 0.749"))
    assert net.P('Age = "<5"').value == pytest.approx(0.25 / 0.999)
    net.save(tmp_path / "a.pm")
    assert pmdsl.load(tmp_path / "a.pm").P('Age = "<5"').value == pytest.approx(0.25 / 0.999)


@pytest.mark.parametrize(("file", "evidence"), [("a.uai.evid", "1 1 0"), ("a.evid", "1\n1 1 0\n")])
def test_uai_weights_and_evidence(tmp_path, file, evidence):
    assert load(tmp_path, "a.uai", UAI).logP().value == pytest.approx(math.log(16 * 3))
    (tmp_path / file).write_text(evidence)
    pmdsl.load(tmp_path / "a.uai").save(tmp_path / "a.pm")
    for net in (pmdsl.load(tmp_path / "a.uai"), pmdsl.load(tmp_path / "a.pm")):
        assert net.logP().value == pytest.approx(math.log(6 * 3))
        assert net.P("X0 = 0").observed == ["X1 = 0"]
        for backend in DISCRETE_BACKENDS:
            assert net.P("X0 = 0", using=backend).value == pytest.approx(0.5, abs=0.02)
    with pytest.raises(pmdsl.Unsupported, match="weights"):
        net.save(tmp_path / "a.bif")


@pytest.mark.parametrize("suffix", [".pm", ".bif", ".xmlbif", ".net"])
def test_saved_models_give_the_same_answers(tmp_path, suffix):
    nets = [pmdsl.loads(RandomNet(seed, zeros=True).text()) for seed in range(3)]
    nets += [pmdsl.load(MODELS / f"{name}.pm") for name in ("burglary", "cancer", "car", "pedigree", "sprinkler")]
    for net in nets:
        net.save(tmp_path / f"m{suffix}")
        assert flat(pmdsl.load(tmp_path / f"m{suffix}").marginals().value) == pytest.approx(flat(net.marginals().value))


def test_a_long_sum_saves_as_a_sum_and_not_as_a_table(tmp_path):
    net = pmdsl.load(MODELS / "monty_hall.pm")
    assert "Total := Die[1] + Die[2] + " in net.source()
    with pytest.raises(pmdsl.LimitReached, match=r"save the model as \.pm"):
        net.save(tmp_path / "m.bif")
    assert not list(tmp_path.iterdir())


@settings(max_examples=600)
@given(
    st.sampled_from([*CLINICS.items(), ("a.uai", UAI)]),
    st.lists(
        st.tuples(st.integers(0, 700), st.integers(0, 12), st.sampled_from(["", *'(){};,|"<>= \n-019e', "1e999"])),
        min_size=1,
        max_size=3,
    ),
)
def test_a_damaged_file_gives_a_network_or_an_error(tmp_path_factory, sample, edits):
    name, text = sample
    for place, length, piece in edits:
        text = text[: place % len(text)] + piece + text[place % len(text) + length :] or " "
    try:
        marginals = load(tmp_path_factory.getbasetemp(), name, text).marginals().value
    except pmdsl.Error as error:
        assert "error: " in str(error)
    else:
        assert all(sum(shares.values()) == pytest.approx(1) for shares in marginals.values())
