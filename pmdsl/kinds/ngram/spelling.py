"""The words that some letters could stand for: the lattices of `segment` and `correct`."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate

import numpy as np

from pmdsl.core.arrays import Ints
from pmdsl.core.context import Context
from pmdsl.kinds.ngram.counts import Counts
from pmdsl.kinds.ngram.search import Choice
from pmdsl.kinds.ngram.tokens import FIRST_WORD, OTHER, SPACE, UNKNOWN

LONGEST_UNKNOWN = 24


class Lexicon:
    """An unknown word is spelt a letter at a time, and then ended, by add-one frequencies in the known words."""

    def __init__(self, counts: Counts) -> None:
        self.words = counts.tokens[FIRST_WORD:]
        self.codes = {word: code for code, word in enumerate(self.words, FIRST_WORD)}
        self.lengths = sorted(set(map(len, self.words)).union(range(1, LONGEST_UNKNOWN + 1)))
        letters = Counter("".join(self.words))
        self._new = -math.log(letters.total() + len(self.words) + len(letters) + 2)
        self._prices = {letter: math.log(seen + 1) + self._new for letter, seen in letters.items()}
        self._end = math.log(len(self.words) + 1) + self._new

    def pieces(self, run: str) -> Iterator[list[Choice]]:
        """For each letter of a run without spaces, the words that could start there."""
        sums = self._sums(run)
        for start in range(len(run)):
            choices = []
            for length in (length for length in self.lengths if start + length <= len(run)):
                if (word := run[start : start + length]) in self.codes:
                    choices.append(Choice(word, self.codes[word], 0.0, length))
                elif length <= LONGEST_UNKNOWN:
                    choices.append(Choice(word, OTHER, sums[start + length] - sums[start] + self._end, length))
            yield choices

    def letters(self, run: str) -> Iterator[list[Choice]]:
        """As `pieces`, for a model of letters: a node before each letter, and one after the space that may be there."""
        space = Choice(SPACE, self.codes.get(SPACE, OTHER))
        for place, letter in enumerate(run):
            choice = Choice(letter, self.codes.get(letter, OTHER))
            yield [choice._replace(reach=2), space] if place else [choice]
            yield from [[choice]] * (place > 0)

    def meant(self, typed: str, edits: int, error: float, context: Context) -> list[Choice]:
        """The word as typed, and the known words within so many edits. A word with a digit is left alone."""
        is_known = typed in self.codes
        choices = [Choice(typed, self.codes.get(typed, OTHER), 0.0 if is_known else self._sums(typed)[-1] + self._end)]
        if typed == UNKNOWN or any(map(str.isdigit, typed)) or not any(map(str.isalpha, typed)):
            return choices
        for length in range(len(typed) - edits, len(typed) + edits + 1):
            if length in self._by_length:
                words, letters = self._by_length[length]
                distances = _distances(typed, letters, context)
                for near in np.flatnonzero((distances > 0) & (distances <= edits)).tolist():
                    choices.append(Choice(words[near], self.codes[words[near]], int(distances[near]) * math.log(error)))
        return choices

    def _sums(self, run: str) -> list[float]:
        return list(accumulate((self._prices.get(letter, self._new) for letter in run), initial=0.0))

    @cached_property
    def _by_length(self) -> dict[int, tuple[Sequence[str], Ints]]:
        groups = defaultdict(list)
        for word in self.words:
            if any(map(str.isalpha, word)):
                groups[len(word)].append(word)
        return {n: (words, np.array(words).view(np.uint32).reshape(-1, n).T.copy()) for n, words in groups.items()}


def _distances(typed: str, letters: Ints, context: Context) -> Ints:
    """The insertions, deletions, changes and swaps of neighbours from this word to that of each column."""
    steps = np.arange(len(letters) + 1, dtype=np.int32)[:, None]
    row = older = steps.repeat(letters.shape[1], 1)
    was_same = np.zeros(letters.shape, bool)
    for letter in typed:
        context.check()
        is_same, new = letters == ord(letter), row + 1
        np.minimum(new[1:], row[:-1] + ~is_same, out=new[1:])
        np.minimum(new[2:], older[:-2] + 1, out=new[2:], where=is_same[:-1] & was_same[1:])
        older, row, was_same = row, np.minimum.accumulate(new - steps) + steps, is_same
    return np.asarray(row[-1])
