"""Bellman backups of all states at once."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from pmdsl.core.arrays import Floats, Ints
from pmdsl.core.context import Context
from pmdsl.core.kernel import Kernel
from pmdsl.engines.decisions.model import Decisions

ENTRY_SECONDS = 2.5e-7
# Choices closer than this share of the largest value are tied, and the first of them wins.
TIE = 1e-10
_SHARED_WORK = 1_000_000
_MOST_THREADS = 4


@Kernel
def _expect(starts: Ints, targets: Ints, chances: Floats, values: Floats, rows: Ints, means: Floats) -> None:
    for place in range(len(rows)):
        row, total = np.uint64(rows[place]), 0.0
        for k in range(np.uint64(starts[row]), np.uint64(starts[row + np.uint64(1)])):
            total += chances[k] * values[targets[k]]
        means[place] = total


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
        self._rows = np.arange(len(problem.starts) - 1)
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self._threads = min(cores, _MOST_THREADS) if len(problem.chances) > _SHARED_WORK else 1

    def means(self, values: Floats, rows: Ints | None = None) -> Floats:
        """The expected next value after each of these rows, or after every row."""
        problem, rows = self.problem, self._rows if rows is None else rows
        means, kernel = np.empty(len(rows)), self._kernel(_expect)
        arrays = problem.starts, problem.targets, problem.chances, values
        if self._threads == 1 or kernel is not _expect.compiled:
            kernel(*arrays, rows, means)
            return means
        own, *others = zip(np.array_split(rows, self._threads), np.array_split(means, self._threads), strict=True)
        tasks = [_pool().submit(kernel, *arrays, *part) for part in others]
        kernel(*arrays, *own)
        for task in tasks:
            task.result()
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

    def _kernel(self, kernel: Kernel[Any, Any]) -> Callable[..., None]:
        self.context.check()
        return kernel.choose(self.sweeps * self.work * ENTRY_SECONDS, self.context)
