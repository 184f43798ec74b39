"""A model's counts from text, and to and from the lines that `.pm` keeps them in."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from pmdsl.core.arrays import Ints
from pmdsl.core.context import Context
from pmdsl.core.errors import Error, count
from pmdsl.kinds.ngram.counts import NOTHING, Counts, find
from pmdsl.kinds.ngram.tokens import BREAK, END, MARKS, START, UNKNOWN, Reading
from pmdsl.syntax.words import unquoted

MOST_ORDER = 20
_COUNT = re.compile(r"[1-9][0-9]{0,14}")


def from_tokens(tokens: Sequence[str], reading: Reading, order: int, least: int, context: Context) -> Counts:
    context.reserve(len(tokens) * (100 + 72 * order), "counting this text", "try a lower `order`")
    names, codes = reading.numbered([START, *tokens, END])
    counts, codes = _vocabulary(names, codes, np.bincount(codes, minlength=len(names)) >= least, reading, order)
    scored = np.flatnonzero(counts.scored(codes))
    counts.learn(counts.histories(codes).T.take(scored, 1).T, codes[scored], None, context)
    return counts


def from_lines(text: str, reading: Reading, order: int | None, least: int, context: Context) -> Counts:
    """Each line is an n-gram, filled out with `<s>`, and then its count."""
    context.reserve(30 * len(text), "reading these counts")
    tokens, seen = list[str](), []
    for number, line in enumerate(text.split("\n"), 1):
        if not number % 20_000:
            context.check("reading the counts")
        if not (fields := line.split()):
            continue
        order = order or min(max(len(fields) - 1, 1), MOST_ORDER)
        if len(fields) != order + 1 or not _COUNT.fullmatch(fields[-1]) or fields[-2] == START:
            hint = "the count is a whole number from 1, and `<s>` fills out an n-gram at the start of a sentence"
            raise Error(f"line {number} of the counts is not {count(order, 'token')} and a count", hint=hint)
        if fields[-2] == END and not reading.has_ends:
            raise Error(f"line {number} of the counts ends a sentence, and with `split: none` there are none")
        seen.append(int(fields.pop()))
        tokens += [unquoted(f"'{field}'") for field in fields] if "\\" in line else fields
    order = order or 1
    context.reserve(len(seen) * order * (100 + 16 * order), "reading these counts")
    names, codes = reading.numbered(tokens)
    is_kept = (np.bincount(codes[order - 1 :: order], seen, len(names)) >= least) | (least == 1)
    counts, codes = _vocabulary(names, codes, is_kept, reading, order)
    grams = codes.reshape(-1, order)[:, ::-1]
    # The search for a best reading needs the start of a known context to be known too, as it is in any text.
    starts = np.pad(counts.cut(grams[:, 1:].copy()), ((0, 0), (0, order)), constant_values=NOTHING)
    histories = np.concatenate([starts[:, back : back + order - 1] for back in range(max(order - 1, 1))])
    weights = np.pad(np.array(seen, np.float64), (0, len(histories) - len(seen)))
    counts.learn(histories, np.resize(grams[:, 0], len(histories)), weights, context)
    return counts


def as_lines(counts: Counts, context: Context) -> list[str]:
    names = np.array([_escaped(token) for token in counts.tokens], object)
    before = np.array([START, *names[BREAK + 1 :]], object)
    lines: list[str] = []
    for length, level in enumerate(counts.levels):
        context.check()
        own = level.counts[0, :-1]
        if length + 1 < counts.order:
            places = find(level.grams, counts.shortened(length + 1))
            own = own - np.bincount(places, counts.levels[length + 1].counts[0, :-1], len(own))
        grams, filling = counts.spelt(length)[own > 0], f"{START} " * (counts.order - 1 - length)
        rows = np.column_stack([before[grams[:, :-1]], names[grams[:, -1]]]).tolist()
        lines += [f"{filling}{' '.join(row)} {n:.0f}" for row, n in zip(rows, own[own > 0].tolist(), strict=True)]
    return sorted(lines)


def _escaped(token: str) -> str:
    return "".join(c if c.isprintable() and c not in ' "\\' else f"\\u{{{ord(c):x}}}" for c in token)


def _vocabulary(names: list[str], codes: Ints, is_kept: Ints, reading: Reading, order: int) -> tuple[Counts, Ints]:
    """Empty counts, and the codes in their terms. Sorting makes a saved model's samples the same."""
    if {START, END}.issuperset(names):
        raise Error(f"there are no {reading.unit}s to learn from")
    words = sorted(name for name, keep in zip(names, is_kept.tolist(), strict=True) if keep and name not in MARKS)
    if not words:
        raise Error(f"every {reading.unit} here would be unknown", hint="lower `min_count`")
    counts = Counts([END, UNKNOWN, *words], order, reading.has_ends)
    return counts, counts.coded(names)[codes]
