"""Grammars as users write, save and learn them, and the published answers."""

import json
import math

import numpy as np
import pytest
from support import ROOT

import pmdsl

MODELS = sorted((ROOT / "models" / "pcfg").glob("*.pm"))
ODD = r"""pcfg G {
  `let` -> `PRP$` `,` `ε` `''` `#` F(x, 2) [1e-05] | ε [0.99999]
  `PRP$` -> "it's" | '"' | "'\"" | "[x]" | "#"
  `,` -> ","
  `ε` -> "->" | "|"
  `''` -> "''"
  `#` -> "<b>"
  F(x, 2) -> "(" | `F(x, 2)` "é"
}"""
TREES = [
    "( (S (NP-SBJ-1 (DT the) (JJ big) (JJ old) (NN dog)) (VP (VBD slept) (NP (-NONE- *-1))) (. .)) )",
    "( (S (NP=2 (DT the) (NN cat)) (VP (VBD saw) (NP (-LRB- -LRB-) (NN dog) (-RRB- -RRB-))) (. .)) )",
]


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_models_hold_and_draw(path, cli, tmp_path):
    assert cli("run", path).returncode == 0
    model = pmdsl.load(path)
    model.render(tmp_path / "grammar.svg")
    assert "<svg" in (tmp_path / "grammar.svg").read_text("utf-8")


@pytest.mark.parametrize("suffix", [".pm", ".pcfg"])
def test_odd_symbols_and_words_come_back(suffix, tmp_path):
    model, sentence = pmdsl.loads(ODD), "'\" , | '' <b> ( é"
    model.save(tmp_path / f"G{suffix}")
    again = pmdsl.load(tmp_path / f"G{suffix}")
    assert again.parse(sentence).value == model.parse(sentence).value
    assert model.P(sentence).value == pytest.approx(1e-5 / 5 / 2 / 4)
    again.render(tmp_path / "tree.svg", again.parse(sentence))
    assert "&lt;b&gt;" in (tmp_path / "tree.svg").read_text("utf-8")


def test_nltk_reads_what_is_written_and_the_other_way(tmp_path):
    nltk = pytest.importorskip("nltk")
    pmdsl.loads(ODD).save(tmp_path / "odd.pcfg")
    assert len(nltk.PCFG.fromstring((tmp_path / "odd.pcfg").read_text("utf-8")).productions()) == 14
    tree = nltk.Tree.fromstring("(S (PRP$ my) (, ,) ('' '') (# #) (S (PRP$ her)))")
    (tmp_path / "printed.pcfg").write_text(str(nltk.induce_pcfg(nltk.Nonterminal("S"), tree.productions())))
    assert pmdsl.load(tmp_path / "printed.pcfg").P(tree.leaves()).value == pytest.approx(1 / 16)


@pytest.mark.parametrize(
    ("text", "gist"),
    [
        ('S -> "a" [0.5] | "b" [0.495]', "sum to 0.995"),
        ('S -> "a" [0.5] | "b"', "has no probability"),
        ("S -> dog", 'quotes: "dog"'),
        ('S -> "a" | "a"', "already"),
        ("", "no rules"),
        ("P(X) = 1", "not a rule"),
    ],
)
def test_mistakes_in_a_grammar(text, gist):
    with pytest.raises(pmdsl.Error, match=gist):
        pmdsl.loads(f"pcfg G {{\n{text}\n}}")


@pytest.mark.parametrize(
    ("text", "gist"),
    [
        ("S -> 'a' [0.5] | 'b' [0.495]", "g.pcfg:1:1.*sum to 0.995"),
        ("S -> 'a\n", "stray `'`"),
        ("S -> 'a'\nS 'b'", "g.pcfg:2:1.*not a rule"),
        ("S -> NP[NUM=?n]", "feature grammar"),
        ("%start T\nS -> 'a'", "`T` has no rule"),
    ],
)
def test_mistakes_in_a_file(text, gist, tmp_path):
    (tmp_path / "g.pcfg").write_text(text)
    with pytest.raises(pmdsl.Error, match=gist):
        pmdsl.load(tmp_path / "g.pcfg")


@pytest.mark.parametrize(
    ("sentence", "gist"),
    [
        ("she saw a comet", 'word 4, "comet"'),
        ("she saw a man.", "punctuation"),
        ("she saw man a", 'word 3, "man", cannot come after "she saw"'),
        ("she saw the", 'cannot end after "she saw the"'),
        ("", "cannot be empty"),
    ],
)
def test_a_sentence_with_no_parse(sentence, gist):
    model = pmdsl.load(MODELS[0])
    assert model.P(sentence).value == model.count(sentence).value == 0 and model.parses(sentence).value == []
    assert "no parse" in model.P(sentence).explain()
    with pytest.raises(pmdsl.ImpossibleEvidence, match=gist):
        model.parse(sentence)


def test_quoted_text_with_spaces_is_several_words():
    model = pmdsl.loads('pcfg G { S -> "new york" | "york" }')
    assert model.P("new york").value == model.P(["new york"]).value == 0.5


def test_a_deep_tree_prints_and_a_longer_sentence_is_refused():
    model = pmdsl.loads('pcfg G { S -> "a" S | ε }')
    assert len(str(model.parse("a " * 1000)).splitlines()) > 2000
    with pytest.raises(pmdsl.LimitReached):
        model.P("a " * 1001)


@pytest.mark.parametrize("parents", [False, True])
@pytest.mark.parametrize("markov", [None, 0, 1])
@pytest.mark.parametrize("heads", [0, 1, True])
def test_refined_grammars_give_the_treebanks_own_labels(parents, markov, heads, tmp_path):
    model = pmdsl.learn_pcfg(TREES, parents=parents, markov=markov, heads=heads)
    model.save(tmp_path / "saved.pm")
    again = pmdsl.load(tmp_path / "saved.pm")
    wanted = "(ROOT (S (NP (DT the) (JJ big) (JJ old) (NN dog)) (VP (VBD slept)) (. .)))"
    assert wanted in [parse["tree"] for parse in again.parses("the big old dog slept .", 50).value]
    assert again.logP("the cat saw ( dog ) .").value == pytest.approx(model.logP("the cat saw ( dog ) .").value)
    assert again.prefix("").value == pytest.approx(1)


def test_score_counts_labelled_spans():
    model = pmdsl.loads('pcfg G { S -> A B\n A -> T T\n B -> T T\n T -> "a" }')
    found = model.score(["(S (A (T a) (T a)) (C (T a) (C (T a))))", "(S (T a) (T a))"]).value
    assert found == pytest.approx({"precision": 2 / 3, "recall": 2 / 5, "F1": 1 / 2, "sentences": 2, "unparsed": 1})


def test_fit_recovers_the_numbers_and_keeps_what_it_is_told():
    true = pmdsl.load(MODELS[0])
    start = true.with_(to_verb=0.7)
    for data in (true.sample(1500).value, true.sample(1500, trees=True).value):
        assert start.fit(data, iterations=30).ir.chances == pytest.approx(true.ir.chances, abs=0.04)
    assert start.query('fit(["she saw she"], keep: [VP])').result.ir.chances[1:3] == pytest.approx([0.3, 0.7])
    with pytest.raises(pmdsl.ImpossibleEvidence, match="sentence 2 has no parse"):
        start.fit("she saw she\nshe she")


@pytest.mark.parametrize(
    ("text", "gist"), [("(S (A a)", "never closed"), ("(S a))", "outside any"), ("(S ((A a)))", "no label")]
)
def test_broken_brackets(text, gist):
    with pytest.raises(pmdsl.Error, match=gist):
        pmdsl.learn_pcfg([text])


@pytest.fixture(scope="module")
def data(shared):
    folder = shared / "data" / "grammars"
    return folder, json.loads((folder / "expected.json").read_text())


def test_the_treebank(data):
    folder, expected = data
    model = pmdsl.learn_pcfg(trees := pmdsl.read(folder / "gum_train.ptb.gz"), unknown=False)
    assert model.summary() == "16,827 rules, 72 symbols, 11,435 words"
    for case in expected["gum_pcfg"]["sentences"]:
        for using in ("cky", "earley"):
            best = model.parse(case["tokens"], using=using).value
            assert best["logP"] == pytest.approx(case["viterbi_log_probability"], rel=1e-12)
            assert best["tree"] == case["a_best_tree"]
            assert model.logP(case["tokens"], using=using).value == pytest.approx(case["sentence_log_probability"])
    long = [word for tree in trees[100:120] for word in tree.words][:150]
    assert -math.inf < model.parse(long).value["logP"] < model.logP(long).value < -700
    found = pmdsl.learn_pcfg(trees).score(pmdsl.read(folder / "gum_test.ptb.gz")[::10]).value
    assert found["unparsed"] == 0 and found["F1"] > 0.58


def test_commandtalk(data, tmp_path):
    folder, expected = data
    lines = (folder / "commandtalk_sentences.txt").read_text("latin-1").splitlines()
    sentences = [line.partition(":")[2] for line in lines if line[:1].isdigit()]
    pmdsl.load(folder / "commandtalk.cfg.gz").save(tmp_path / "again.cfg")
    for path, using in ((folder / "commandtalk.cfg.gz", "cky"), (tmp_path / "again.cfg", "earley")):
        model = pmdsl.load(path)
        assert [model.count(x, using=using).value for x in sentences] == expected["commandtalk"]["parse_counts"]


@pytest.mark.parametrize("name", ["toy1.pcfg", "toy2.pcfg"])
def test_toy_grammars(data, name):
    model = pmdsl.load(data[0] / name)
    for case in data[1][name]["sentences"]:
        parses = model.parses(case["sentence"], 100).value
        assert len(parses) == model.count(case["sentence"]).value == case["parses"]
        assert parses[0]["logP"] == pytest.approx(case["viterbi_log_probability"])
        assert math.log(sum(parse["P"] for parse in parses)) == pytest.approx(case["sentence_log_probability"])


def test_nltk_trees_and_arrays_as_data():
    nltk = pytest.importorskip("nltk")
    tree = nltk.Tree("E", ["(", nltk.Tree("Proper-Noun", ["x"]), ")"])
    model = pmdsl.learn_pcfg(tree, unknown=False)
    assert model.parse("( x )").value["tree"] == "(E -LRB- (Proper-Noun x) -RRB-)"
    assert model.score(tree).value["F1"] == model.fit([tree]).P("( x )").value == 1
    row = pmdsl.loads('pcfg G { S -> "a" S | "a" }')
    assert row.fit(np.array(["a a", "a"])).P(np.array("a")).value == pytest.approx(2 / 3)


def test_a_trees_text_reads_back():
    model = pmdsl.loads('pcfg G { S -> "(" NP(sg, x) ")" VP(sg)\n NP(sg, x) -> "a" "dog"\n VP(sg) -> "runs" }')
    text = model.parse("( a dog ) runs").value["tree"]
    assert model.score(text).value["F1"] == model.fit([text]).P("( a dog ) runs").value == 1


def test_a_loop_gives_quoted_words_and_bare_symbols():
    model = pmdsl.loads('pcfg G { for c in [A] { S -> c c }\n for w in ["A", "C"] { A -> w } }')
    assert model.P("A C").value == 0.25


def test_slips_in_a_grammar_are_named_when_nothing_parses(tmp_path):
    (tmp_path / "g.cfg").write_text("# -> means rewrites to\nS -> 'john' Vb\nV -> 'runs'")
    assert "there is no rule for `Vb`" in pmdsl.load(tmp_path / "g.cfg").P("john runs").notes
    assert "`NP` is the start" in pmdsl.loads('pcfg G { NP -> "a"\n S -> NP NP }').P("a a").notes[0]


def test_the_next_word_draws_and_many_trees_keep_to_the_memory():
    model = pmdsl.loads('pcfg G { S -> S | "a" "b" }', pmdsl.Context(memory=10**7))
    assert "the next word" in model.next("a").diagram().source
    with pytest.raises(pmdsl.LimitReached, match="the trees"):
        model.parses("a b", 10_000)
