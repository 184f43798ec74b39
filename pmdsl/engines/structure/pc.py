"""The PC algorithm: drop each link that some other variables explain, and turn the rest as the independences demand."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations, permutations
from typing import NamedTuple

import numpy as np

from pmdsl.core.arrays import Flags
from pmdsl.engines.structure.arcs import paths
from pmdsl.engines.structure.counts import Counter, p_value

_MOST_CELLS = 1_000_000


class Pattern(NamedTuple):
    """`undecided` marks the arcs whose direction the data leaves open. `separators` has what parted each other pair."""

    arcs: Flags
    undecided: Flags
    separators: dict[tuple[int, int], tuple[int, ...]]


def pattern(counter: Counter, alpha: float, depth: int) -> Pattern:
    links, separators = _skeleton(counter, alpha, depth)
    arcs = np.zeros_like(links)

    def orient(parent: int, child: int) -> None:
        if not arcs[child, parent] and not paths(arcs)[child, parent]:
            arcs[parent, child] = True

    for _, first, middle, second in sorted(_colliders(counter, links, separators, depth), reverse=True):
        if not arcs[middle, first] and not arcs[middle, second]:
            orient(first, middle), orient(second, middle)  # type: ignore[func-returns-value]
    decided = None
    while (open_ := links & ~arcs & ~arcs.T).any():
        counter.context.check("turning the arrows")
        reach = paths(arcs)
        pairs = [(x, y) for x, y in np.argwhere(open_).tolist() if not reach[y, x]]
        forced = next((pair for pair in pairs if _is_forced(*pair, links, arcs, open_, reach)), None)
        decided = arcs.copy() if forced is None and decided is None else decided
        arcs[forced or pairs[0]] = True
    return Pattern(arcs, np.zeros_like(arcs) if decided is None else arcs & ~decided, separators)


def _skeleton(counter: Counter, alpha: float, depth: int) -> tuple[Flags, dict[tuple[int, int], tuple[int, ...]]]:
    links, separators = ~np.eye(len(counter.sizes), dtype=bool), dict[tuple[int, int], tuple[int, ...]]()
    for size in range(min(depth, len(links)) + 1):
        # Each level works from the links as they were before it, so the order of the columns does not matter.
        before = links.copy()
        for x, y in np.argwhere(np.triu(before)).tolist():
            counter.context.check(f"testing independence given {size}")
            given = next((own for own, p in _tests(counter, before, x, y, [size]) if p > alpha), None)
            if given is not None:
                links[x, y] = links[y, x] = False
                separators[x, y] = given
    return links, separators


def _tests(
    counter: Counter, links: Flags, x: int, y: int, sizes: Sequence[int]
) -> Iterator[tuple[tuple[int, ...], float]]:
    tried = set()
    for size, end in ((size, end) for size in sizes for end in (x, y)):
        for given in combinations(
            [other for other in np.flatnonzero(links[end]).tolist() if other not in (x, y)], size
        ):
            if given not in tried and counter.cells([*given, x, y]) <= _MOST_CELLS:
                tried.add(given)
                yield given, p_value(counter.table([*given, x, y]))


def _colliders(
    counter: Counter, links: Flags, separators: dict[tuple[int, int], tuple[int, ...]], depth: int
) -> Iterator[tuple[float, int, int, int]]:
    """Two variables meet head to head at a neighbour that is not in the set which parts them best."""
    for x, y in separators:
        if len(middles := np.flatnonzero(links[x] & links[y])):
            given, p = max(
                _tests(counter, links, x, y, range(min(depth, len(separators[x, y]) + 1) + 1)),
                key=lambda test: test[1],
                default=(separators[x, y], 0.0),
            )
            yield from ((p, x, middle, y) for middle in middles.tolist() if middle not in given)


def _is_forced(x: int, y: int, links: Flags, arcs: Flags, open_: Flags, reach: Flags) -> bool:
    """Meek's rules: the other direction would make a cycle, or a new head-to-head meeting."""
    if reach[x, y] or (arcs[:, x] & ~links[:, y]).any():
        return True
    return any(not links[a, b] for a, b in permutations(np.flatnonzero(open_[x] & arcs[:, y]).tolist(), 2))
