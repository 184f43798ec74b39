"""The counts of a text as sorted integer keys, and the probabilities that smoothing makes of them.

A history is a row of codes, the nearest first, with `NOTHING` where the text had not begun.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import repeat
from typing import NamedTuple

import numpy as np

from pmdsl.core.arrays import Flags, Floats, Ints
from pmdsl.core.context import Context
from pmdsl.kinds.ngram.tokens import BREAK, OTHER, START

NOTHING = -1
_BATCH = 2**18


class Smoothing(NamedTuple):
    name: str
    amount: float  # Laplace's k, or Kneser-Ney's discount

    @property
    def option(self) -> str:
        return "k" if self.name == "laplace" else "discount"

    def __str__(self) -> str:
        return f"{self.name}({self.option}: {self.amount!r})".replace(".0)", ")")


class Level:
    """The n-grams whose contexts have one length.

    A context's key is the place of the one a token shorter × width + its farthest token.
    An n-gram's key is its context's place × width + its last token.
    Row 0 of `counts` is how often it was seen, and row 1 how many distinct tokens it was seen after.
    Each array of numbers ends in a 0, which a failed search finds at place -1.
    """

    def __init__(self, contexts: Ints, grams: Ints, seen: Floats, width: int) -> None:
        self.contexts, self.grams, self.width = contexts, grams, width
        self.counts = np.zeros((2, len(grams) + 1))
        self.counts[0, :-1] = seen

    @cached_property
    def totals(self) -> Floats:
        return self._by_context(self.counts)

    @cached_property
    def kinds(self) -> Floats:
        """How many distinct tokens follow each context."""
        return self._by_context(self.counts > 0)

    def _by_context(self, numbers: Floats) -> Floats:
        owners = self.grams // self.width
        return np.array([np.bincount(owners, row[:-1], len(self.contexts) + 1) for row in numbers], np.float64)


class Blend(NamedTuple):
    """One level's part in P(w | h): max(count - discount, 0) × scale + rest × (the level below, or 1 / V)."""

    level: Level
    places: Ints  # of each history's context, or -1
    rows: Ints  # which of the two counts it uses
    discount: float
    scale: Floats
    rest: Floats

    def counts(self, codes: Ints) -> Floats:
        level = self.level
        return np.asarray(level.counts[self.rows, find(level.grams, self.places * level.width + codes)])


class Counts:
    """`tokens` are in the order of their codes. Without `has_ends`, a sentence's ends are no part of the model."""

    def __init__(self, tokens: Sequence[str], order: int, has_ends: bool) -> None:
        self.tokens, self.order, self.has_ends = tokens, order, has_ends
        self.first = BREAK if has_ends else OTHER  # the least code that is predicted
        self.size = len(tokens) - self.first
        self.width = len(tokens) + 1  # the spare code is in no context
        self.codes = {START: BREAK, **{token: code for code, token in enumerate(tokens)}}
        self.levels: list[Level] = []

    def coded(self, tokens: Sequence[str]) -> Ints:
        return np.fromiter(map(self.codes.get, tokens, repeat(OTHER)), np.int64, len(tokens))

    def learn(self, histories: Ints, codes: Ints, weights: Floats | None, context: Context) -> None:
        """Count each token after its history. One of weight 0 only makes its context known."""
        places, contexts = np.zeros(len(codes), np.int64), np.zeros(1, np.int64)
        rows = np.arange(len(codes))
        for length in range(self.order):
            context.check("counting", length / self.order)
            if length:
                farthest = histories[:, length - 1][rows]
                has_more = farthest != NOTHING
                rows, (contexts, places) = rows[has_more], _distinct((places * self.width + farthest)[has_more])
                context.check()
            keys = places * self.width + codes[rows]
            if weights is None:
                grams, seen = np.unique(keys, return_counts=True)
            else:
                grams, which = _distinct(keys)
                seen = np.bincount(which, weights[rows], len(grams))
                grams, seen = grams[seen > 0], seen[seen > 0]
            self.levels.append(Level(contexts, grams, seen, self.width))
            if length:
                below, keys = self.levels[-2], self.shortened(length)
                below.counts[1] = np.bincount(find(below.grams, keys), minlength=len(below.grams) + 1)

    def shortened(self, length: int) -> Ints:
        """The key that each n-gram of this level has in the level below, without its first token."""
        level = self.levels[length]
        places = level.grams // self.width
        return np.asarray(level.grams + (level.contexts[places] // self.width - places) * self.width)

    def spelt(self, length: int) -> Ints:
        """The codes of this level's n-grams, a row each, in reading order."""
        places, codes = np.divmod(self.levels[length].grams, self.width)
        columns = []
        for level in self.levels[length:0:-1]:
            places, farthest = np.divmod(level.contexts[places], self.width)
            columns.append(farthest)
        return np.column_stack([*columns, codes])

    def histories(self, codes: Ints) -> Ints:
        """The history before each of these tokens, and last the one after them all."""
        rows = np.full((len(codes) + 1, self.order - 1), NOTHING, order="F")
        for back in range(1, min(self.order, len(codes) + 1)):
            rows[back:, back - 1] = codes[: len(codes) + 1 - back]
        return self.cut(rows)

    def cut(self, histories: Ints) -> Ints:
        """Blank out, in place, whatever lies before the start of a sentence."""
        is_over = np.zeros(len(histories), bool)
        for column in histories.T:
            is_start = column == BREAK
            column[is_over if self.has_ends else is_over | is_start] = NOTHING
            is_over |= is_start
        return histories

    def after(self, histories: Ints, codes: Ints) -> Ints:
        return np.column_stack([codes, histories])[:, :-1]

    def scored(self, codes: Ints) -> Flags:
        """Which tokens are predicted. A break is only if it ends a sentence that has tokens."""
        return np.asarray((codes != BREAK) | (np.append(False, codes[:-1] != BREAK) & self.has_ends))

    def places(self, histories: Ints) -> Iterator[Ints]:
        """For each level, where each history's context is, or -1."""
        places = np.zeros(histories.shape[:-1], np.int64)
        yield places
        for back, level in enumerate(self.levels[1:]):
            # A lost place or NOTHING gives a key that no context has.
            places = find(level.contexts, places * self.width + histories[..., back])
            yield places

    def blends(self, histories: Ints, smoothing: Smoothing) -> Iterator[Blend]:
        """From the shortest context up. A level that has nothing to say passes on the one below."""
        lengths, amount = (histories != NOTHING).sum(-1), smoothing.amount
        for length, (level, places) in enumerate(zip(self.levels, self.places(histories), strict=True)):
            rows = (lengths > length).astype(np.int64)
            totals = level.totals[rows, places]
            if smoothing.name == "laplace":
                totals = np.where(lengths == length, totals, 0)
                discount, spare, whole = 0.0, np.float64(amount * self.size), totals + amount * self.size
            else:
                discount, spare, whole = amount, amount * level.kinds[rows, places], totals
            scale = np.divide(1, whole, out=np.zeros(whole.shape), where=totals > 0)
            yield Blend(level, places, rows, discount, scale, np.where(totals > 0, spare * scale, 1))

    def chances(self, histories: Ints, codes: Ints, smoothing: Smoothing) -> Floats:
        """P(token | history). The codes are broadcast against the histories."""
        chances = np.full(np.broadcast_shapes(histories.shape[:-1], codes.shape), 1 / self.size)
        for blend in self.blends(histories, smoothing):
            if blend.scale.any():
                chances *= blend.rest
                chances += np.maximum(blend.counts(codes) - blend.discount, 0) * blend.scale
        return chances

    def logs(self, histories: Ints, codes: Ints, smoothing: Smoothing, context: Context) -> Floats:
        logs = np.empty(len(codes))
        for start in range(0, len(codes), _BATCH):
            context.check("scoring the text", start / len(codes))
            part = slice(start, start + _BATCH)
            with np.errstate(divide="ignore"):
                logs[part] = np.log(self.chances(histories[part], codes[part], smoothing))
        return logs


def _distinct(keys: Ints) -> tuple[Ints, Ints]:
    """The distinct keys in order, and where each key is among them. Small keys need no sorting."""
    if len(keys) and keys.max() < 4 * len(keys):
        is_seen = np.bincount(keys) > 0
        return np.flatnonzero(is_seen), (is_seen.cumsum() - 1)[keys]
    ordered, order = _sorted(keys)
    is_new, places = np.diff(ordered, prepend=ordered[:1] - 1) > 0, np.empty(len(keys), np.int64)
    places[order] = is_new.cumsum() - 1
    return ordered[is_new], places


def _sorted(keys: Ints) -> tuple[Ints, Ints]:
    """The keys in order, and where each came from. Sorting both in one number is far quicker than `argsort`."""
    bits = len(keys).bit_length()
    if int(np.abs(keys).max(initial=0)) >> (62 - bits):
        return keys[order := keys.argsort()], order
    packed = np.sort(keys << bits | np.arange(len(keys)))
    return packed >> bits, packed & (1 << bits) - 1


def find(keys: Ints, wanted: Ints) -> Ints:
    """Where each is among the sorted keys, or -1."""
    if not len(keys):
        return np.full(wanted.shape, -1)
    if keys[-1] < wanted.size:
        table = np.full(keys[-1] + 2, -1)
        table[keys] = np.arange(len(keys))
        return np.asarray(table[wanted.clip(-1, keys[-1] + 1)])
    # Searches in order stay in the cache.
    (ordered, order), places = _sorted(wanted.ravel()), np.empty(wanted.shape, np.int64)
    places.ravel()[order] = np.minimum(keys.searchsorted(ordered), len(keys) - 1)
    return np.where(keys[places] == wanted, places, -1)
