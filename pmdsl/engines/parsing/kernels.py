"""The loops over a chart.

The weight of an item from `start` to `end` is `pool[slots[start, item] + end]`, and a slot of 0 means that the item
has no span from there. The ends of one item lie together, so one vector operation extends an item to them all.
`pool[0]` is the mode's zero, and `used[0]` is where the free part of the pool begins.
"""

from __future__ import annotations

import math

import numpy as np

from pmdsl.core.arrays import Array, Flags, Floats, Ints
from pmdsl.core.kernel import Kernel, helper

# The modes: maxima of logs, sums as logs, sums of floats, and sums of Python's integers.
BEST, LOGS, SUMS, EXACT = range(4)
NOTHING = -1e300
# With every weight inside this range, no product underflows or overflows.
_LEAST, _MOST = 1e-120, 1e120
UNSAFE = -1.0
_TIE = 1e-10
_SHIFT = 4


@helper
def _times(mode: int, a: float, b: float) -> float:
    return a + b if mode < SUMS else a * b


@helper
def _plus(mode: int, a: float, b: float) -> float:
    if mode == LOGS and min(a, b) > NOTHING:
        return max(a, b) + math.log1p(math.exp(-abs(a - b)))
    return max(a, b) if mode < SUMS else a + b


@helper
def _column(slots: Ints, words: Ints, start: int, item: int) -> int:
    """An item's column at a position. A word that is not there gets that of the empty string, which has no spans."""
    return np.int64(item) if item < slots.shape[1] else np.int64(item != words[start])  # type: ignore[return-value]


@helper
def _claim(slots: Ints, pool: Array, used: Ints, start: int, item: int) -> int:
    if not slots[start, item]:
        first, last, zero = used[0], used[0] + len(slots) - 1 - start, pool[0]
        for place in range(np.uint64(first), np.uint64(last)):
            pool[place] = zero
        slots[start, item], used[0] = first - start - 1, last
    return slots[start, item]  # type: ignore[no-any-return]


@Kernel
def fill_start(
    mode: int,
    start: int,
    scale: float,
    words: Ints,
    slots: Ints,
    pool: Array,
    used: Ints,
    reach: Ints,
    link_starts: Ints,
    link_targets: Ints,
    link_weights: Array,
    arc_starts: Ints,
    arc_rights: Ints,
    arc_targets: Ints,
    arc_weights: Array,
) -> float:
    """CKY: finish all the spans from `start`, given those from later starts. `reach` has each item's last end.

    The word weighs `scale`. It returns the largest weight that reaches the end of the sentence, or UNSAFE.
    """
    length, size, zero, top = len(slots) - 1, slots.shape[1], pool[0], 0.0
    blocks = np.zeros((size >> _SHIFT) + 1, np.int64)
    pool[_claim(slots, pool, used, start, 0) + start + 1] = scale
    reach[start, 0] = blocks[0] = start + 1
    for end in range(start + 1, length + 1):
        for block in range(len(blocks)):
            if blocks[block] < end:
                continue
            for column in range(np.uint64(block << _SHIFT), np.uint64(min((block + 1) << _SHIFT, size))):
                if reach[start, column] < end:
                    continue
                weight = pool[np.uint64(slots[start, column] + end)]
                if weight <= zero:
                    continue
                if mode == SUMS:
                    if not _LEAST < weight < _MOST:
                        return UNSAFE
                    top = max(top, weight) if end == length else top
                item = np.int64(column) if column else words[start]
                for link in range(np.uint64(link_starts[item]), np.uint64(link_starts[item + 1])):
                    target = link_targets[link]
                    place = np.uint64(_claim(slots, pool, used, start, target) + end)
                    pool[place] = _plus(mode, pool[place], _times(mode, weight, link_weights[link]))
                    reach[start, target] = max(reach[start, target], end)
                    blocks[target >> _SHIFT] = max(blocks[target >> _SHIFT], end)
                for arc in range(np.uint64(arc_starts[item]), np.uint64(arc_starts[item + 1])):
                    right = np.uint64(_column(slots, words, end, arc_rights[arc]))
                    last = reach[end, right]
                    if not last:
                        continue
                    target, factor = arc_targets[arc], _times(mode, weight, arc_weights[arc])
                    own, other = np.uint64(_claim(slots, pool, used, start, target)), np.uint64(slots[end, right])
                    for at in range(np.uint64(end + 1), np.uint64(last + 1)):
                        pool[own + at] = _plus(mode, pool[own + at], _times(mode, factor, pool[other + at]))
                    reach[start, target] = max(reach[start, target], last)
                    blocks[target >> _SHIFT] = max(blocks[target >> _SHIFT], last)
    return top


@Kernel
def predict(wanted: Flags, starts: Ints, lefts: Ints, rights: Ints, is_nullable: Flags) -> None:
    """Earley's predictor: want every item that one of the wanted can begin with."""
    stack, size = np.empty(len(wanted), np.int64), 0
    for item in np.flatnonzero(wanted):
        stack[size], size = item, size + 1
    while size:
        size -= 1
        for edge in range(starts[stack[size]], starts[stack[size] + 1]):
            for part in (lefts[edge], rights[edge] if is_nullable[lefts[edge]] else lefts[edge]):
                if part < len(wanted) and not wanted[part]:
                    wanted[part], stack[size], size = True, part, size + 1


@Kernel
def fill_span(
    mode: int,
    start: int,
    end: int,
    scale: float,
    words: Ints,
    slots: Ints,
    pool: Array,
    used: Ints,
    wanted: Flags,
    hosts: Ints,
    link_starts: Ints,
    link_targets: Ints,
    link_weights: Array,
    arc_starts: Ints,
    arc_rights: Ints,
    arc_targets: Ints,
    arc_weights: Array,
) -> float:
    """Earley's scanner and completer for one span. Only wanted items are made, and what they lack is wanted next."""
    zero, top, size = pool[0], 0.0, slots.shape[1]
    if end == start + 1:
        pool[_claim(slots, pool, used, start, 0) + end] = scale
    for begun in np.flatnonzero(slots[start]):
        item = begun if begun else words[start]
        for split in range(start + 1, end):
            weight = pool[slots[start, begun] + split]
            for arc in range(arc_starts[item], arc_starts[item + 1] if weight > zero else 0):
                other = slots[split, _column(slots, words, split, arc_rights[arc])]
                if other and pool[other + end] > zero and wanted[start, hosts[arc_targets[arc]]]:
                    place = _claim(slots, pool, used, start, arc_targets[arc]) + end
                    made = _times(mode, _times(mode, weight, arc_weights[arc]), pool[other + end])
                    pool[place] = _plus(mode, pool[place], made)
    for column in range(size):
        weight = pool[slots[start, column] + end] if slots[start, column] else zero
        if weight <= zero:
            continue
        if mode == SUMS:
            if not _LEAST < weight < _MOST:
                return UNSAFE
            top = max(top, weight)
        item = column if column else words[start]
        for link in range(link_starts[item], link_starts[item + 1]):
            if wanted[start, hosts[link_targets[link]]]:
                place = _claim(slots, pool, used, start, link_targets[link]) + end
                pool[place] = _plus(mode, pool[place], _times(mode, weight, link_weights[link]))
        for arc in range(arc_starts[item], arc_starts[item + 1]):
            if arc_rights[arc] < size and wanted[start, hosts[arc_targets[arc]]]:
                wanted[end, arc_rights[arc]] = True
    return top


@helper
def _ways(
    mode: int,
    item: int,
    start: int,
    end: int,
    chart: tuple[Ints, Ints, Floats],
    grammar: tuple[Ints, Ints, Ints, Floats, Floats],
    found: tuple[Floats, Ints, Ints],
) -> int:
    """List the weight, the edge and the split of each way to make an item over a span, and count them."""
    (words, slots, pool), (starts, lefts, rights, weights, empties), (made, edges, splits) = chart, grammar, found
    zero, count, edge, last, word = pool[0], 0, starts[item], starts[item + 1], words[start]
    while edge < last:
        left, right = lefts[edge], rights[edge]
        if left >= slots.shape[1] and left != word:
            # The edges that begin with a word come last, in order, so halving finds this word's.
            beyond, edge = last, edge + 1 if left < word else last
            while edge < beyond:
                middle = (edge + beyond) // 2
                edge, beyond = (middle + 1, beyond) if lefts[middle] < word else (edge, middle)
            continue
        own = slots[start, _column(slots, words, start, left)]
        for split in range(start if empties[left] > zero else start + 1, end + 1 if own else start + 1):
            first = pool[own + split] if split > start else empties[left]
            if first > zero:
                other = slots[split, _column(slots, words, split, right)]
                second = empties[right] if split == end else pool[other + end] if other else zero
                if second > zero:
                    made[count] = _times(mode, _times(mode, first, weights[edge]), second)
                    edges[count], splits[count], count = edge, split, count + 1
        edge += 1
    return count


@Kernel
def best_ways(
    item: int,
    start: int,
    end: int,
    chart: tuple[Ints, Ints, Floats],
    grammar: tuple[Ints, Ints, Ints, Floats, Floats],
    found: tuple[Floats, Ints, Ints],
) -> tuple[int, int, int, int]:
    """List the ways, and return their number, and the place, the edge and the split of the first that is best."""
    count, best = _ways(BEST, item, start, end, chart, grammar, found), 0
    made, edges, splits = found
    for way in range(count):
        best = way if made[way] > made[best] + _TIE else best
    return count, best, edges[best], splits[best]


@Kernel
def share_start(
    mode: int,
    start: int,
    chart: tuple[Ints, Ints, Floats],
    grammar: tuple[Ints, Ints, Ints, Floats, Floats],
    found: tuple[Floats, Ints, Ints],
    links: tuple[Ints, Ints, Floats],
    hosts: Ints,
    groups: Ints,
    shares: Floats,
    edge_uses: Floats,
    empty_uses: Floats,
) -> None:
    """The outside pass: hand each item's expected uses, in `shares`, down to its parts, and sum the edges'."""
    (_, slots, pool), (_, lefts, rights, _, _), (made, edges, splits) = chart, grammar, found
    link_starts, link_targets, link_weights = links
    columns = np.flatnonzero((slots[start][hosts[: slots.shape[1]]] > 0) & (groups[: slots.shape[1]] == 0))[:0:-1]
    for end in range(len(slots) - 1, start, -1):
        for column in columns:
            item = hosts[column]
            weight = pool[slots[start, item] + end]
            if weight <= pool[0]:
                continue
            uses = shares[slots[start, item] + end] if item == column else 0.0
            # On a cycle, an item is also passed on the way to each of the others.
            for link in range(link_starts[column], link_starts[column + 1] if item != column else 0):
                place = slots[start, link_targets[link]] + end
                if place > end and shares[place] > 0:
                    passed = _times(mode, weight, link_weights[link])
                    uses += shares[place] * (passed / pool[place] if mode == SUMS else math.exp(passed - pool[place]))
            for way in range(_ways(mode, item, start, end, chart, grammar, found) if uses > 0 else 0):
                share = uses * (made[way] / weight if mode == SUMS else math.exp(made[way] - weight))
                edge_uses[edges[way]] += share
                for part, low, high in (
                    (lefts[edges[way]], start, splits[way]),
                    (rights[edges[way]], splits[way], end),
                ):
                    if low == high:
                        empty_uses[part] += share
                    elif part < slots.shape[1] and (high - low < end - start or not 0 < groups[part] == groups[item]):
                        shares[slots[low, part] + high] += share
