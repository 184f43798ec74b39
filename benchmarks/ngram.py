"""Trigram models of Moby Dick beside nltk.lm, and how well they segment and correct unseen text."""

import json
import math
import random
import re
import subprocess
import sys
from string import ascii_lowercase

from common import ROOT, duration, heading, ratio, row, scratch, timed

import pmdsl

BOOK = ROOT.parent / "shared" / "data" / "sequences" / "moby_dick.txt.gz"
# nltk's Kneser-Ney sums to more than 1 after a pair that only opens the text, so training starts at a common pair.
FIRST, TRAIN = 2, 200_002
# nltk's Kneser-Ney takes some milliseconds a word, so both score only this many.
CASES = [("laplace", 18_000), ("kneser_ney", 300)]

PEER = """
from nltk import lm, everygrams, ngrams

def perplexity(train, test, smoothing):
    vocabulary = lm.Vocabulary(train, unk_cutoff=2)
    if smoothing == "laplace":
        model, grams = lm.Laplace(3, vocabulary=vocabulary), ngrams(train, 3)
    else:
        model, grams = lm.KneserNeyInterpolated(3, discount=0.75, vocabulary=vocabulary), everygrams(train, max_len=3)
    model.fit([grams])
    return model.perplexity(ngrams(test, 3))
"""
PEER_MAIN = """
import gzip, re
words = re.findall("[a-z]+", gzip.open({book!r}, "rt", encoding="utf-8").read().lower())
print(perplexity(words[{first}:{train}], words[{train}:{end}], "{smoothing}"))
"""
PROGRAM = """
let words = ngram("a", split: none, alphabet: "{alphabet}").tokens(read({book}))
let M = ngram(words[{first} + 1..{train}], order: 3, split: none, min_count: 2) using {smoothing}
M.perplexity(words[{train} + 3..{end}] | words[{train} + 1..{train} + 2])
"""


def own(train, test, smoothing):
    model = pmdsl.ngram(train, order=3, split="none", min_count=2, using=smoothing)
    return model.perplexity(test[2:], given=test[:2]).value


def printed(*args):
    return subprocess.run([sys.executable, *args], capture_output=True, text=True, check=True).stdout


def report(name, ours, theirs):
    (took, found), (peer_took, expected) = timed(ours, 2), timed(theirs, 4)
    assert math.isclose(found, expected, rel_tol=1e-9), (found, expected)
    row(name, duration(took), duration(peer_took), ratio(peer_took / took), f"{found:.6g}")


def speed(text, smoothing, scored):
    words, end, peer = re.findall("[a-z]+", text.lower()), TRAIN + 2 + scored, {}
    exec(PEER, peer)
    args, name = (words[FIRST:TRAIN], words[TRAIN:end], smoothing), f"{smoothing}, {scored:,} words scored"
    report(f"{name}, Python", lambda: own(*args), lambda: peer["perplexity"](*args))
    fields, path = {"first": FIRST, "train": TRAIN, "end": end, "smoothing": smoothing}, scratch("moby.pm")
    path.write_text(PROGRAM.format(book=json.dumps(str(BOOK)), alphabet=ascii_lowercase, **fields))
    report(
        f"{name}, whole process",
        lambda: json.loads(printed("-m", "pmdsl", "run", "--json", path))["value"],
        lambda: float(printed("-c", PEER + PEER_MAIN.format(book=str(BOOK), **fields))),
    )


def slipped(word, choice):
    at, letter = choice.randrange(len(word)), choice.choice(ascii_lowercase)
    head, tail = word[:at], word[at:]
    slips = [head + tail[1:], head + letter + tail, head + letter + tail[1:], head + tail[1::-1] + tail[2:]]
    return choice.choice([slip for slip in slips if slip and slip != word])


def spans(words):
    return {(len("".join(words[:at])), word) for at, word in enumerate(words)}


def quality(text):
    sentences = [part.split() for part in " ".join(pmdsl.ngram("a").tokens(text).value).split("</s>")]
    cut, choice = len(sentences) * 9 // 10, random.Random(0)
    model, test = pmdsl.ngram(sentences[:cut]), choice.sample(sentences[cut:], 60)
    total = sum(map(len, test))
    heading(f"A trigram model on {total:,} held-out words", "Query", "A word", "Result")
    took, found = timed(lambda: [model.segment("".join(words)).value for words in test])
    right = sum(len(spans(a) & spans(b)) for a, b in zip(found, test, strict=True))
    row("segment", duration(took / total), f"{right / total:.1%} of the words found")
    typed = [[slipped(word, choice) if choice.random() < 0.1 else word for word in words] for words in test]
    took, found = timed(lambda: [model.correct(words).value for words in typed])
    triples = [triple for lists in zip(test, typed, found, strict=True) for triple in zip(*lists, strict=True)]
    mended, spoilt = [a == c for a, b, c in triples if a != b], [a != c for a, b, c in triples if a == b]
    result = f"{sum(mended)} of {len(mended)} slips mended; {sum(spoilt)} of {len(spoilt):,} right words changed"
    row("correct", duration(took / total), result)


if __name__ == "__main__":
    book = pmdsl.read(BOOK)
    heading(
        f"Training trigrams on {TRAIN - FIRST:,} words, and scoring", "Case", "pmdsl", "nltk.lm", "Ratio", "Perplexity"
    )
    for case in CASES:
        speed(book, *case)
    quality(book)
