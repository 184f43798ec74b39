"""Draw many texts at once, a token at a time."""

from __future__ import annotations

import numpy as np

from pmdsl.core.arrays import Ints
from pmdsl.core.context import Context
from pmdsl.kinds.ngram.counts import Counts, Smoothing
from pmdsl.kinds.ngram.tokens import BREAK

_BYTES_A_TOKEN = 30
_BATCH = 2**16


def sample(
    counts: Counts, smoothing: Smoothing, history: Ints, number: int, length: int, seed: int, context: Context
) -> list[list[str]]:
    """Each text stops at the end of its sentence, or after `length` tokens."""
    context.reserve(200.0 * number, "this sample")
    random, texts, drawn = np.random.default_rng(seed), [list[str]() for _ in range(number)], 0
    discount = 0 if smoothing.name == "laplace" else smoothing.amount
    # Both rows of a level's counts lie end to end, so one search serves for either.
    sums = [np.append(0, np.maximum(level.counts - discount, 0).cumsum()) for level in counts.levels]
    for start in range(0, number, _BATCH):
        going = np.arange(start, min(start + _BATCH, number))
        histories = np.tile(history, (len(going), 1))
        for _ in range(length):
            context.check("sampling", start / number)
            context.reserve(200.0 * number + _BYTES_A_TOKEN * (drawn := drawn + len(going)), "this sample")
            codes = random.integers(counts.first, len(counts.tokens), len(going))
            for blend, running in zip(counts.blends(histories, smoothing), sums, strict=True):
                level, own = blend.level, np.flatnonzero(random.random(len(going)) >= blend.rest)
                offset, keys = blend.rows[own] * (len(level.grams) + 1), blend.places[own] * level.width
                low, high = (offset + level.grams.searchsorted(key) for key in (keys, keys + level.width))
                picked = running.searchsorted(random.uniform(running[low], running[high]), "right") - 1
                codes[own] = level.grams[picked.clip(low, high - 1) - offset] % level.width
            goes_on = codes != BREAK
            going, codes = going[goes_on], codes[goes_on]
            if not len(going):
                break
            histories = counts.after(histories[goes_on], codes)
            for text, code in zip(going.tolist(), codes.tolist(), strict=True):
                texts[text].append(counts.tokens[code])
    return texts
