"""The likeliest path through a lattice of tokens, by Viterbi's method, with nothing pruned."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from pmdsl.core.arrays import Floats, Ints
from pmdsl.core.context import Context
from pmdsl.core.errors import Error
from pmdsl.kinds.ngram.counts import NOTHING, Counts, Smoothing
from pmdsl.kinds.ngram.tokens import BREAK, END

_BATCH = 2**18


class Choice(NamedTuple):
    """A token that moves `reach` nodes on. Its `price` is a logarithm, added to the model's own."""

    text: str
    code: int
    price: float = 0.0
    reach: int = 1


class _Paths(NamedTuple):
    histories: Ints
    scores: Floats
    origins: Ints  # a row for each: the node it came from, its place there, and the choice made

    def taken(self, places: Ints) -> _Paths:
        return _Paths(*(part[places] for part in self))


def best_path(
    counts: Counts, smoothing: Smoothing, nodes: Iterable[Sequence[Choice]], context: Context
) -> list[Choice]:
    """The best choices from the first node to past the last, as one sentence, and then its end."""
    arriving: defaultdict[int, list[_Paths]] = defaultdict(list)
    arriving[0].append(_Paths(counts.histories(np.array([BREAK]))[-1:], np.zeros(1), np.zeros((1, 3), np.int64)))
    trail: list[tuple[Sequence[Choice], Ints]] = []
    held = 0
    for node, choices in enumerate(nodes):
        here = _merged(counts, arriving.pop(node))
        trail.append((choices, here.origins))
        context.reserve(held := held + here.origins.nbytes + 200 * len(choices), "the search for the best reading")
        codes, prices, reaches = (np.array([choice[field] for choice in choices]) for field in (1, 2, 3))
        step = max(_BATCH // len(choices), 1)
        for start in range(0, len(here.scores), step):
            context.check("searching for the best reading")
            part = slice(start, start + step)
            with np.errstate(divide="ignore"):
                logs = np.log(counts.chances(here.histories[part, None], codes, smoothing))
            picks, places = np.indices(logs.T.shape).reshape(2, -1)
            paths = _Paths(
                counts.after(here.histories[start + places], codes[picks]),
                (here.scores[part, None] + logs + prices).T.ravel(),
                np.column_stack([np.full(len(picks), node), start + places, picks]),
            )
            for reach in set(reaches.tolist()):
                own = paths.taken(reaches[picks] == reach)
                arriving[node + reach].append(_merged(counts, [own]) if len(own.scores) > 1000 else own)
    last = _merged(counts, arriving[len(trail)])
    ends = np.full(len(last.scores), BREAK)
    scores = last.scores + (counts.logs(last.histories, ends, smoothing, context) if counts.has_ends else 0)
    if scores.max() == -np.inf:
        raise Error(f"every reading has probability 0 under {smoothing}", hint="smooth the model more")
    path, (node, place, pick) = [Choice(END, BREAK)], last.origins[scores.argmax()]
    while trail:
        choices, origins = trail[node]
        path.append(choices[pick])
        if not node:
            break
        node, place, pick = origins[place]
    return path[::-1]


def _merged(counts: Counts, parts: Sequence[_Paths]) -> _Paths:
    """The best path for each state. What lies beyond a history's longest known context can never matter again."""
    paths = _Paths(*map(np.concatenate, zip(*parts, strict=True)))
    states, offset = np.zeros(len(paths.scores), np.int64), 0
    for level, places in zip(counts.levels, counts.places(paths.histories), strict=True):
        states = np.where(places < 0, states, offset + places)
        offset += len(level.contexts)
    _, states = np.unique(states * counts.order + (paths.histories != NOTHING).sum(1), return_inverse=True)
    best = np.full(states.max() + 1, -np.inf)
    np.maximum.at(best, states, paths.scores)
    winners = np.flatnonzero(paths.scores == best[states])
    return paths.taken(winners[np.unique(states[winners], return_index=True)[1]])
