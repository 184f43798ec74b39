"""Bellman backups of all states at once."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from pmdsl.core.arrays import Floats, Ints, offsets
from pmdsl.core.context import Context
from pmdsl.core.kernel import Kernel
from pmdsl.engines.decisions.model import Decisions

ENTRY_SECONDS = 2.5e-7
# Choices closer than this share of the largest value are tied, and the first of them wins.
TIE = 1e-10
_SHARED_WORK = 1_000_000
_MOST_THREADS = 4


class Rows(NamedTuple):
    starts: Ints
    targets: Ints
    chances: Floats


@Kernel
def _expect(targets: Ints, chances: Floats, values: Floats, starts: Ints, means: Floats) -> None:
    for row in range(len(means)):
        total = 0.0
        for k in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            total += chances[k] * values[targets[k]]
        means[row] = total


@Kernel
def _gather(
    targets: Ints, chances: Floats, own_targets: Ints, own_chances: Floats, own_starts: Ints, sources: Ints
) -> None:
    for row in range(len(sources)):
        source = np.uint64(sources[row])
        for k in range(np.uint64(own_starts[row]), np.uint64(own_starts[row + 1])):
            own_targets[k], own_chances[k] = targets[source], chances[source]
            source += np.uint64(1)


@Kernel
def _maximise(
    firsts: Ints, rewards: Floats, rows: Ints, means: Floats, discount: float, tie: float, values: Floats, choices: Ints
) -> None:
    for state in range(len(values)):
        first, last = np.uint64(firsts[state]), np.uint64(firsts[state + 1])
        best, chosen = -1e300, np.int64(-1)
        for choice in range(first, last):
            worth = rewards[choice] + discount * means[np.uint64(rows[choice])]
            chosen = np.int64(choice) if worth > best + tie else chosen
            best = max(best, worth)
        values[state], choices[state] = best if chosen >= 0 else values[state], chosen


@cache
def _pool() -> Any:
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(_MOST_THREADS)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


class Bellman:
    """For a job of about `sweeps` backups."""

    def __init__(self, problem: Decisions, sweeps: float, context: Context) -> None:
        self.problem = problem
        self.context = context
        self.work = len(problem.chances) + 2 * len(problem.rewards)
        self.sweeps = sweeps
        self._packed: tuple[Ints, Rows] | None = None
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self._threads = min(cores, _MOST_THREADS) if len(problem.chances) > _SHARED_WORK else 1

    def means(self, values: Floats, rows: Rows | None = None) -> Floats:
        """The expected next value after each of these rows, or after every row."""
        own = self.problem if rows is None else rows
        means = np.zeros(len(own.starts) - 1)
        if values[0] or values.any():
            self._shared(_expect, (own.targets, own.chances, values), own.starts, means)
        return means

    def following(self, rows: Ints) -> Callable[[Floats], Floats]:
        """`means` for a policy's rows. Packed end to end, they are swept several times as fast as where they lie.

        A policy that is much like the last one packs only the rows that differ.
        """
        changed = np.flatnonzero(rows != self._packed[0]) if self._packed else rows
        if not self._packed or len(changed) > len(rows) // 8:
            self._packed = None
            self._packed, changed = (rows, self._gathered(rows)), rows[:0]
        packed, patch = self._packed[1], self._gathered(rows[changed])

        def means(values: Floats) -> Floats:
            found = self.means(values, packed)
            if len(changed):
                found[changed] = self.means(values, patch)
            return found

        return means

    def backup(self, values: Floats, tie: float = 0.0) -> tuple[Floats, Ints]:
        """The values one step earlier, and the choices that give them."""
        problem, earlier, choices = self.problem, self.problem.worths.copy(), np.empty(len(values), np.int64)
        arrays = problem.firsts, problem.rewards, problem.rows, self.means(values)
        self._kernel(_maximise)(*arrays, problem.discount, tie * float(np.abs(values).max()), earlier, choices)
        return earlier, choices

    def worths(self, values: Floats) -> Floats:
        """The value of every choice."""
        return np.asarray(self.problem.rewards + self.problem.discount * self.means(values)[self.problem.rows])

    def _gathered(self, rows: Ints) -> Rows:
        problem = self.problem
        starts = offsets(problem.starts[rows + 1] - (sources := problem.starts[rows]))
        self.context.reserve(12.0 * starts[-1], "the transitions of a policy")
        own = Rows(starts, np.empty(starts[-1], np.uint32), np.empty(starts[-1]))
        self._shared(_gather, (problem.targets, problem.chances, own.targets, own.chances), starts, sources)
        return own

    def _shared(self, kernel: Kernel[Any, Any], arrays: tuple[Any, ...], starts: Ints, by_row: Any) -> None:
        """Run a kernel on all the rows, with a share of them for each thread."""
        run = self._kernel(kernel)
        if self._threads == 1 or starts[-1] < _SHARED_WORK // 4 or run is not kernel.compiled:
            run(*arrays, starts, by_row)
            return
        ends = [len(by_row) * part // self._threads for part in range(self._threads + 1)]
        own, *others = [(starts[low : high + 1], by_row[low:high]) for low, high in pairwise(ends)]
        tasks = [_pool().submit(run, *arrays, *part) for part in others]
        run(*arrays, *own)
        for task in tasks:
            task.result()

    def _kernel(self, kernel: Kernel[Any, Any]) -> Callable[..., None]:
        self.context.check()
        return kernel.choose(self.sweeps * self.work * ENTRY_SECONDS, self.context)
