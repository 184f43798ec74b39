"""Labels that stand for unseen words, by their shape and ending, as `<unseen Aa -ing>`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from pmdsl.core.arrays import Floats
from pmdsl.core.context import Context
from pmdsl.core.labels import Domain, Value, label_text

ANY_WORD = "<unseen>"
LONGEST_ENDING = 4
# Words seen at most this often show what unseen words are like.
_RARE = 5
_LEAST_CLASS = 3
# How many sightings a wider class counts as, for a narrower class and for a word.
_CLASS_WEIGHT, _WORD_WEIGHT = 6.0, 0.5
_LEAST_SHARE = 0.002
_ADDED_COUNT = 0.1


def classes_of(word: str) -> Iterator[str]:
    """The labels that could stand for a word, each narrower than the one before."""
    shape = _shape(word)
    yield ANY_WORD
    yield f"<unseen {shape}>"
    for length in range(1, min(LONGEST_ENDING, len(word) - 1) + 1):
        yield f"<unseen {shape} -{word[-length:].lower()}>"


def stand_in(label: Value, domain: Domain) -> int | None:
    """In a domain that has such labels: the narrowest class of the word."""
    if isinstance(domain.labels, range) or ANY_WORD not in domain.positions:
        return None
    return next(domain.positions[x] for x in reversed(list(classes_of(label_text(label)))) if x in domain.positions)


def with_unseen(words: Sequence[str], counts: Floats, context: Context) -> tuple[list[str], Floats]:
    """The classes of unseen words, and the counts of the words and then of the classes.

    A class's tags are those of the rare words in it, drawn towards the next wider class. Its count is that of the
    words seen once, which is Good and Turing's estimate for the unseen.
    """
    totals, known = counts.sum(axis=1), set(words)
    chains = [list(classes_of(word)) for word in words]
    context.check()
    rare = np.flatnonzero(totals <= _RARE).tolist()
    sizes = Counter(name for word in rare for name in chains[word])
    wider = {ANY_WORD: ANY_WORD} | {b: a for word in rare for a, b in zip(chains[word], chains[word][1:], strict=False)}
    kept = [name for name in wider if name == ANY_WORD or (sizes[name] >= _LEAST_CLASS and name not in known)]
    places = {name: place for place, name in enumerate(kept)}
    members = np.array([(places[x], word) for word in rare for x in chains[word] if x in places], np.int64).reshape(
        -1, 2
    )
    shares = np.zeros((len(kept), counts.shape[1]))
    np.add.at(shares, members[:, 0], shares_of(counts)[members[:, 1]])
    for place, name in enumerate(kept):
        shares[place] += _CLASS_WEIGHT * shares[places.get(wider[name], 0)] if place else _ADDED_COUNT
        shares[place] /= shares[place].sum()
    own = np.array([next(places[name] for name in reversed(chain) if name in places) for chain in chains])
    smoothed = shares_of(counts + _WORD_WEIGHT * shares[own])
    smoothed = np.vstack(
        [np.where((smoothed > _LEAST_SHARE) | (counts > 0), smoothed, 0), shares * (shares > _LEAST_SHARE / 10)]
    )
    unseen = np.bincount(own[totals == 1], minlength=len(kept)) + _ADDED_COUNT
    return kept, shares_of(smoothed) * np.append(totals, unseen)[:, None]


def shares_of(counts: Floats) -> Floats:
    return np.asarray(counts / counts.sum(axis=1, keepdims=True))


def _shape(word: str) -> str:
    if any(character.isdigit() for character in word):
        return "9a" if any(character.isalpha() for character in word) else "9"
    if not any(character.isalpha() for character in word):
        return "."
    case = "AA" if word.isupper() and len(word) > 1 else "Aa" if word[0].isupper() else "a"
    return f"{case}-" if "-" in word else case
