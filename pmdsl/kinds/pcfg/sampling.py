"""Draw sentences from a grammar."""

from __future__ import annotations

import random
from bisect import bisect_right
from itertools import accumulate, pairwise

import numpy as np

from pmdsl.core.errors import LimitReached
from pmdsl.core.trees import Tree
from pmdsl.kinds.pcfg.parser import Parser, Sentence

MOST_RULES = 100_000
_MOST_REDRAWN = 50


def sample(parser: Parser, count: int, seed: int) -> tuple[list[Tree], int]:
    """Trees, given that they are finite, and how many were drawn again for being too large."""
    grammar, context = parser.grammar, parser.context
    if not parser.mass:
        raise parser.failure(Sentence([], []))
    # Weighing a rule by its chance to end gives a grammar whose trees are the finite ones, in their own proportions.
    ends = parser.measures.totals[parser.layout.symbols].tolist()
    weights = grammar.chances.tolist()
    if min(ends) < 1:
        weights = [
            p * float(np.prod([ends[x] for x in body if x >= 0]))
            for p, body in zip(weights, grammar.bodies, strict=True)
        ]
    sums = [list(accumulate(weights[low:high])) for low, high in pairwise(grammar.firsts)]
    draw, trees, redrawn, size = random.Random(seed).random, list[Tree](), 0, 0
    while len(trees) < count:
        context.check("sampling", len(trees) / count)
        rules, words, pending = list[int](), [], [0]
        while pending and len(rules) < MOST_RULES:
            if (part := pending.pop()) < 0:
                words.append(grammar.texts[~part])
            else:
                rules.append(grammar.firsts[part] + bisect_right(sums[part], draw() * sums[part][-1] * (1 - 1e-15)))
                pending += reversed(grammar.bodies[rules[-1]])
        if not pending:
            context.reserve(size := size + 200 * (len(rules) + len(words) + 2), "the samples", "draw fewer")
            trees.append(grammar.tree(rules, words))
        elif (redrawn := redrawn + 1) > _MOST_REDRAWN + len(trees):
            raise LimitReached(f"most trees of this grammar have more than {MOST_RULES:,} nodes")
    return trees, redrawn
