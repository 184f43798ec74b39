"""A grammar as the parsers see it: edges of two parts, and an order in which one span's items can be finished."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from graphlib import TopologicalSorter

import numpy as np

from pmdsl.core import limits
from pmdsl.core.arrays import Flags, Ints, offsets
from pmdsl.core.context import Context
from pmdsl.engines.chains.classes import components
from pmdsl.engines.parsing.equations import Edges, best_logs, reached

# Item 0 stands for the word at a position. Item 1 is the empty string, which pads a short rule.
EMPTY = 1
_FIRST = 2

Body = tuple[int, ...]


class Layout:
    """A body holds symbols from 0, of which 0 is the start, and ~w for word w. Rules not `is_used` are left out.

    Items below `size` are the symbols and the shared beginnings of long rules. Word w is the item `size + w`.
    `edges` are sorted by target, and `rules` gives the rule that each one ends, or -1.

    A *step* is an edge whose other part is empty, so it stays within a span. Items on a cycle of steps each get an
    *entry*, an earlier item that collects what comes from outside the cycle. `links` are the steps between cycles, and
    then all the pairs of an entry and an item of its cycle. So links lead only to later items.
    `arcs` are the edges in which both parts can hold words. Both are sorted by their source.
    """

    def __init__(
        self, symbols: int, words: int, heads: Sequence[int], bodies: Sequence[Body], is_used: Flags, context: Context
    ) -> None:
        edges, rules, size = _binarised(symbols, heads, bodies, is_used)
        is_word, is_empty = np.arange(size + words) >= size, np.arange(size + words) == EMPTY
        is_productive = _derivable(edges, is_word | is_empty)
        kept = is_productive[edges.lefts] & is_productive[edges.rights]
        edges, rules = edges.only(kept), rules[kept]
        is_nullable, is_wordy = _derivable(edges, is_empty), is_productive & ~is_empty
        if is_nullable.sum() > 1:
            is_wordy = reached(edges, is_word)
        context.check()
        steps = _steps(edges, is_nullable, is_wordy)[1]
        numbers, self.cycles = _ordered(steps.only(steps.lefts < size), size, context)
        self.size = size + sum(map(len, self.cycles))
        numbers = np.append(numbers, self.size + np.arange(words))
        self.symbols = numbers[_FIRST : _FIRST + symbols]
        self.is_productive, self.is_nullable, self.is_wordy = (
            np.bincount(numbers, flags, self.size + words) > 0 for flags in (is_productive, is_nullable, is_wordy)
        )
        edges = Edges(*(numbers[part] for part in edges))
        order = np.lexsort((np.maximum(edges.lefts, self.size - 1), edges.targets))
        self.edges, self.rules = edges.only(order), rules[order]
        self.starts = offsets(np.bincount(self.edges.targets, minlength=self.size))
        self.step_edges, self.steps = _steps(self.edges, self.is_nullable, self.is_wordy)
        self.most_ways = int(np.diff(self.starts).max())
        self._connect()

    @cached_property
    def edge_lists(self) -> tuple[list[int], list[int], list[int]]:
        """Each edge's left, right and rule, for loops in Python."""
        return self.edges.lefts.tolist(), self.edges.rights.tolist(), self.rules.tolist()

    def _connect(self) -> None:
        edges, steps, count = self.edges, self.steps, len(self.is_wordy)
        # An entry's host is its item, and any other item is its own. `groups` numbers the cycles from 1.
        entries, self.hosts, self.groups = np.arange(count), np.arange(count), np.zeros(count, np.int64)
        for number, cycle in enumerate(self.cycles, 1):
            items = np.array(cycle)
            entries[items], self.hosts[items - len(cycle)], self.groups[items] = items - len(cycle), items, number
        self.is_inner = (self.groups[steps.targets] == self.groups[steps.lefts]) & (self.groups[steps.lefts] > 0)
        outer = steps.only(~self.is_inner)
        sources = np.concatenate([outer.lefts, *(entries[cycle].repeat(len(cycle)) for cycle in self.cycles)])
        targets = np.concatenate([entries[outer.targets], *(np.tile(cycle, len(cycle)) for cycle in self.cycles)])
        self.link_order = sources.argsort(kind="stable")
        self.links = offsets(np.bincount(sources, minlength=count)), targets[self.link_order].astype(np.uint32)
        arcs = np.flatnonzero(self.is_wordy[edges.lefts] & self.is_wordy[edges.rights])
        self.arc_edges = arcs = arcs[np.lexsort((edges.rights[arcs], edges.lefts[arcs]))]
        ends = (part.astype(np.uint32) for part in (edges.rights[arcs], entries[edges.targets[arcs]]))
        self.arcs = offsets(np.bincount(edges.lefts[arcs], minlength=count)), *ends


def _binarised(symbols: int, heads: Sequence[int], bodies: Sequence[Body], is_used: Flags) -> tuple[Edges, Ints, int]:
    """The edges, the rule of each, and the number of items. Rules that begin alike share their first edges."""
    beginnings: dict[tuple[int, int], int] = {}
    rows, size, nothing = [], symbols, EMPTY - _FIRST
    # Words are ~w - 2 for now, to leave room for the two fixed items below 0.
    for rule in np.flatnonzero(is_used).tolist():
        left, *rest = [part if part >= 0 else part - _FIRST for part in bodies[rule]] or [nothing]
        for right in rest[:-1]:
            if (item := beginnings.setdefault((left, right), size)) == size:
                rows.append((item, left, right, -1))
                size += 1
            left = item
        rows.append((heads[rule], left, rest[-1] if rest else nothing, rule))
    table = np.array(rows, np.int64).reshape(-1, 4).T
    items = table[:3] + _FIRST
    return Edges(*np.where(items < 0, size + _FIRST + ~items, items)), table[3], size + _FIRST


def _derivable(edges: Edges, is_given: Flags) -> Flags:
    return best_logs(edges, np.zeros(len(edges.lefts)), is_given) > -math.inf


def _steps(edges: Edges, is_nullable: Flags, is_wordy: Flags) -> tuple[Ints, Edges]:
    """Each step's edge, and the steps, each with its source on the left and its empty part on the right."""
    sides = Edges(np.tile(edges.targets, 2), np.append(edges.lefts, edges.rights), np.append(edges.rights, edges.lefts))
    chosen = np.flatnonzero(is_wordy[sides.lefts] & is_nullable[sides.rights])
    return chosen % max(len(edges.lefts), 1), sides.only(chosen)


def _ordered(steps: Edges, size: int, context: Context) -> tuple[Ints, list[range]]:
    """A new number for each item, and the cycles. Room is left before each cycle for its entries."""
    order = steps.targets.argsort(kind="stable")
    roots = components(offsets(np.bincount(steps.targets, minlength=size)), steps.lefts[order], context)
    is_inner, sorter = roots[steps.targets] == roots[steps.lefts], TopologicalSorter[int]()
    for target, source in zip(*(roots[part[~is_inner]].tolist() for part in steps[:2]), strict=True):
        sorter.add(target, source)
    ranks, sorted_roots = np.zeros(size, np.int64), list(sorter.static_order())
    ranks[sorted_roots] = np.arange(1, len(sorted_roots) + 1)
    is_cyclic = np.isin(roots, roots[steps.targets[is_inner]])
    cyclic = np.flatnonzero(is_cyclic)
    items, is_own = np.append(cyclic, np.arange(size)), np.arange(len(cyclic) + size) >= len(cyclic)
    numbers = np.lexsort((is_own, roots[items], ranks[roots[items]])).argsort()[is_own]
    _, firsts, widths = np.unique(roots[cyclic], return_index=True, return_counts=True)
    limits.require(widths.max(initial=0), limits.CYCLE, "symbols on one cycle of unary or empty rules")
    return numbers, [range(x, x + width) for x, width in zip(numbers[cyclic[firsts]], widths.tolist(), strict=True)]
