"""Learn a tagger from tagged sentences, and tag with any model of one hidden stream and one reading."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import numpy as np

from pmdsl.core import limits
from pmdsl.core.arrays import Floats, Ints
from pmdsl.core.context import Context
from pmdsl.core.errors import Error, Unsupported
from pmdsl.core.labels import Domain, Value, base_of, label_of, label_text
from pmdsl.core.series import Series
from pmdsl.core.shapes import Table
from pmdsl.engines.chains.trellis import Stuck
from pmdsl.kinds.temporal.arrays import state_stream, table_stream
from pmdsl.kinds.temporal.chain import Chain
from pmdsl.kinds.temporal.run import Run
from pmdsl.kinds.temporal.timeline import Timeline
from pmdsl.variables.timed.model import Process
from pmdsl.variables.unseen import shares_of, with_unseen

_ADDED_COUNT = 0.1


def tagged_lists(tagged: Value) -> tuple[list[Series], list[Series]]:
    """The words and the tags of each sentence, which is a table of those two or a list of pairs."""
    sentences = [tagged] if isinstance(tagged, Table) else tagged
    words, tags = [], []
    for number, sentence in enumerate(sentences if isinstance(sentences, tuple | list) else [None], 1):
        if isinstance(sentence, Table) and None not in (
            places := [sentence.keys.find_loosely(x) for x in ("word", "tag")]
        ):
            pair = [list(sentence.columns.values())[place or 0] for place in places]
        elif isinstance(sentence, tuple | list) and all(isinstance(x, tuple | list) and len(x) == 2 for x in sentence):
            pair = [[word for word, _ in sentence], [tag for _, tag in sentence]]
        else:
            hint = "read a CoNLL-U file, or give each sentence as a list of [word, tag] pairs"
            raise Error(f"expected tagged sentences, and item {number:,} is not one", hint=hint)
        if len(pair[0]):
            words.append(Series.of(pair[0]))
            tags.append(Series.of(pair[1]))
    if not words:
        raise Error("there are no tagged sentences here")
    return words, tags


def learn(tagged: Value, models_unseen: bool, context: Context) -> Process:
    sentences, tag_lists = tagged_lists(tagged)
    (words, word_codes), (tags, tag_codes) = _numbered(sentences, "word"), _numbered(tag_lists, "tag")
    limits.require(len(tags) * (len(words) + len(tags)), limits.TABLE_CELLS, "cells in a table")
    is_first = np.zeros(len(tag_codes), bool)
    is_first[np.cumsum([0, *map(len, sentences[:-1])])] = True
    added = _ADDED_COUNT * models_unseen
    start = np.bincount(tag_codes[is_first], minlength=len(tags)) + added
    follows = _pairs(tag_codes[:-1][~is_first[1:]], tag_codes[1:][~is_first[1:]], len(tags), len(tags)) + added
    # A tag that only ever ends a sentence is taken to begin a new one.
    follows[~follows.any(axis=1)] = start
    counts = _pairs(word_codes, tag_codes, len(words), len(tags))
    if models_unseen:
        classes, counts = with_unseen(list(map(label_text, words)), counts, context)
        words = [*words, *classes]
    state = state_stream("Tag", Domain.of(tags), start / start.sum(), shares_of(follows))
    return Process("Tagger", [state, table_stream("Word", Domain.of(words), state, shares_of(counts.T))], 1)


def score(process: Process, state: str, reading: str, tagged: Value, context: Context) -> tuple[int, int]:
    """How many tags are right, and how many there are. A word whose tag is unknown does not count."""
    words, tags = tagged_lists(tagged)
    chain = Chain(process, context, [reading], pinned=[state])
    if process.first < 1 or process.actions or process.unstarted or set(map(base_of, chain.space.parts)) != {state}:
        raise Unsupported("`score` needs a model of one hidden variable and its reading, with a start at step 1")
    timeline = Timeline.joined(process, [{reading: own} for own in words])
    try:
        path = Run(chain, timeline).trellis.best_path()[1]
    except Stuck as stuck:
        raise timeline.impossible(stuck.position) from None
    domain, wanted = process.domain(state), Series.joined(tags)
    _, firsts, codes = np.unique(wanted.cells, return_index=True, return_inverse=True)
    places = [-1 if (tag := wanted[at]) is None else domain.find_loosely(tag) for at in firsts.tolist()]
    positions = np.array([domain.size if place is None else place for place in places])[codes]
    if positions.max() < 0:
        raise Error("no word here has a tag")
    return int((chain.space.columns[state][path] == positions).sum()), int((positions >= 0).sum())


def _numbered(sentences: Sequence[Series], what: str) -> tuple[list[Value], Ints]:
    """The labels, the commonest first, and each item's place among them."""
    whole = Series.joined(sentences)
    cells, firsts, codes = np.unique(whole.cells, return_index=True, return_inverse=True)
    labels = [
        whole[place] if whole.labels is None or what == "tag" else whole.labels[cell]
        for place, cell in zip(firsts.tolist(), cells.tolist(), strict=True)
    ]
    if None in labels:
        place = int(firsts[labels.index(None)])
        number = int(np.cumsum(list(map(len, sentences))).searchsorted(place, "right")) + 1
        raise Error(f"sentence {number:,} has a {what} that is unknown", hint="to learn from those too, use `fit`")
    texts, totals = list(map(label_text, labels)), Counter[str]()
    for text, count in zip(texts, np.bincount(codes).tolist(), strict=True):
        totals[text] += count
    places = {text: place for place, (text, _) in enumerate(totals.most_common())}
    return list(map(label_of, places)), np.array([places[text] for text in texts])[codes]


def _pairs(rows: Ints, columns: Ints, height: int, width: int) -> Floats:
    return np.bincount(rows * width + columns, minlength=height * width).reshape(height, width).astype(np.float64)
