"""CoNLL-U: sentences of words with their universal tags."""

from __future__ import annotations

import re
from itertools import pairwise

import numpy as np

from pmdsl.core.context import Context
from pmdsl.core.errors import Error, count
from pmdsl.core.labels import label_of
from pmdsl.core.series import Blank, Series
from pmdsl.core.shapes import Table
from pmdsl.core.source import Source

_NOT_A_WORD = re.compile(r"[0-9]+[-.][0-9]+")  # a range or an empty node


def read(source: Source, context: Context) -> tuple[Table, ...]:
    context.reserve(4 * len(source.text) + 200 * source.text.count("\n"), f"reading {source.name}")
    words: dict[str, int] = {}
    tags: dict[str, int] = {}
    word_codes: list[int] = []
    tag_codes, starts, expected = [], [], 1
    for number, line in enumerate(source.text.split("\n"), 1):
        if not number % 20_000:
            context.check()
        if not (line := line.strip()) or line[0] == "#":
            continue
        fields = line.split("\t")
        if len(fields) != 10:
            message = f"this line has {count(len(fields), 'field')}, and CoNLL-U has 10"
            raise Error(message, source.line(number), "separate the fields with tabs, and write `_` in an empty one")
        # The IDs tell where a sentence starts, so a lost or doubled empty line changes nothing.
        if fields[0] == "1":
            starts.append(len(word_codes))
            expected = 1
        elif fields[0] != str(expected):
            if _NOT_A_WORD.fullmatch(fields[0]):
                continue
            raise Error(f"expected the word ID {expected}, not `{fields[0]}`", source.line(number))
        word, tag = fields[1].strip(), fields[3].strip()
        if not word or not tag:
            raise Error(f"this line's {'tag' if word else 'word'} is empty", source.line(number), "write `_`")
        expected += 1
        word_codes.append(words.setdefault(word, len(words)))
        tag_codes.append(tags.setdefault(tag, len(tags)))
    if not starts:
        raise Error(f"{source.name} has no sentences")
    all_words = Series(np.array(word_codes, np.int64), list(map(label_of, words)))
    all_tags = Series(np.array(tag_codes, np.int64), [Blank(tag) if tag == "_" else label_of(tag) for tag in tags])
    sentences = []
    for start, end in pairwise([*starts, len(word_codes)]):
        context.check()
        sentences.append(Table.of_data({"word": all_words[start:end], "tag": all_tags[start:end]}))
    return tuple(sentences)
