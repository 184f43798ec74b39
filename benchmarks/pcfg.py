"""Parsing beside NLTK, on a treebank grammar and on CommandTalk."""

import gzip
import json
import math
import statistics

import nltk
from common import ROOT, command, duration, heading, ratio, row, run_parts, scratch, timed

import pmdsl

DATA = ROOT.parent / "shared" / "data" / "grammars"
EXPECTED = json.loads((DATA / "expected.json").read_text())


def treebank():
    trees = pmdsl.read(DATA / "gum_train.ptb.gz")
    model = pmdsl.learn_pcfg(trees, unknown=False)
    model.save(path := scratch("gum.pcfg"))
    peer = nltk.ViterbiParser(nltk.PCFG.fromstring(path.read_text()), max_time=None)
    tens = [tree.words for tree in trees if len(tree.words) == 10][:3]
    others = []
    for words in tens:
        seconds, found = timed(lambda words=words: next(peer.parse(words)))
        assert math.isclose(math.log(found.prob()), model.parse(words).value["logP"], rel_tol=1e-9)
        others.append(seconds)
    other = statistics.mean(others)
    model.next(tens[0])
    title = f"The treebank grammar; NLTK takes {duration(other)} for 10 words"
    heading(
        title,
        "Words",
        "`parse`",
        "NLTK's 10 words ÷ that",
        "`logP`",
        "`parse` by `earley`",
        "`parses(s, 100)`",
        "`next`",
    )
    for length in (10, 20, 40, 60):
        sentences = tens if length == 10 else [tree.words for tree in trees if len(tree.words) == length][:8]
        asks = (
            model.parse,
            model.logP,
            lambda s: model.parse(s, using="earley"),
            lambda s: model.parses(s, 100),
            model.next,
        )
        times = [
            statistics.mean(timed(lambda ask=ask, s=s: ask(s).value, 0.1)[0] for s in sentences[: 8 if at < 2 else 2])
            for at, ask in enumerate(asks)
        ]
        row(length, duration(times[0]), ratio(other / times[0]), *map(duration, times[1:]))


def accuracy():
    heading("The 929 test sentences, as one command", "`learn_pcfg`", "F1", "Unparsed", "Seconds", "Peak memory")
    for options in (
        "",
        "markov: 2",
        "parents: true",
        "parents: true, markov: 1",
        "parents: true, markov: 1, heads: 30",
    ):
        path = scratch("score.pm")
        learned = f'learn_pcfg(read("{DATA / "gum_train.ptb.gz"}"){", " * bool(options)}{options})'
        path.write_text(f'let G = {learned}\nG.score(read("{DATA / "gum_test.ptb.gz"}"))')
        done = command("run", path, "--json")
        found = json.loads(done.output)["value"]
        row(options or "plain", f"{found['F1']:.3f}", found["unparsed"], f"{done.seconds:.0f}", done.memory)


def commandtalk():
    heading("CommandTalk beside NLTK's left-corner parser", "", "pmdsl", "NLTK", "Ratio")
    lines = (DATA / "commandtalk_sentences.txt").read_text("latin-1").splitlines()
    sentences = [line.partition(":")[2].split() for line in lines if line[:1].isdigit()]
    text = gzip.decompress((DATA / "commandtalk.cfg.gz").read_bytes()).decode("latin-1")

    def loaded():
        model = pmdsl.load(DATA / "commandtalk.cfg.gz")
        model.count(sentences[0])
        return model

    (own, model), (other, peer) = timed(loaded), timed(lambda: nltk.LeftCornerChartParser(nltk.CFG.fromstring(text)))
    row("reading the grammar", duration(own), duration(other), ratio(other / own))
    own, counts = timed(lambda: [model.count(words).value for words in sentences])
    assert counts == EXPECTED["commandtalk"]["parse_counts"]
    known = [words for words in sentences if set(words) <= set(model.ir.words)]
    # NLTK only fills its chart here, and lists no trees.
    other, _ = timed(lambda: [peer.chart_parse(words) and None for words in known])
    row(f"counting, {len(sentences)} sentences", duration(own), duration(other), ratio(other / own))


def commands():
    heading("One command, from a cold start", "Grammar", "pmdsl", "An NLTK script", "Ratio")
    pmdsl.learn_pcfg(pmdsl.read(DATA / "gum_train.ptb.gz"), unknown=False).save(scratch("gum.pcfg"))
    ten = "He was most widely recognized for some of his books"
    for path, sentence in ((DATA / "toy1.pcfg", "I saw John with my telescope"), (scratch("gum.pcfg"), ten)):
        script = f"""import math, nltk
grammar = nltk.PCFG.fromstring(open({str(path)!r}, encoding="utf-8").read())
print(math.log(next(nltk.ViterbiParser(grammar, max_time=None).parse({sentence.split()})).prob()))"""
        own, other = command("run", path, "--json", "-e", f'parse("{sentence}").logP'), command(script=script)
        assert math.isclose(json.loads(own.output)["value"], float(other.output), rel_tol=1e-9)
        row(path.stem, duration(own.seconds), duration(other.seconds), ratio(other.seconds / own.seconds))


if __name__ == "__main__":
    run_parts(treebank, commandtalk, commands, accuracy)
