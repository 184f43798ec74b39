"""What a method is given and gives back, and how it calls scikit-learn."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from pmdsl.core.arrays import Array, Floats, Ints
from pmdsl.core.context import Context
from pmdsl.core.errors import Error, Unsupported, count
from pmdsl.core.shapes import Step, Table
from pmdsl.kinds.learners.model import Learned
from pmdsl.kinds.learners.rows import Rows

_MOST_CELLS = 2**22
_MOST_SHOWN = 12


class Lesson(NamedTuple):
    """`truths` are places among the classes, or numbers. `shape` is the learner with nothing learned yet."""

    shape: Learned
    rows: Rows
    truths: Array
    seed: int
    context: Context

    @property
    def k(self) -> int:
        if (k := self.shape.recipe.k) is None:
            raise Unsupported(f"`{self.shape.recipe.method}` needs `k`", hint="add `k: 3`, or use `gaussian_mixture`")
        if k > self.rows.size:
            raise Error(f"{count(self.rows.size, 'row')} cannot make {k:,} groups")
        return k

    def trained(self, estimator: Any, matrix: Floats | None = None, truths: Array | None = None) -> Any:
        """scikit-learn cannot be interrupted, so it works in a thread that can be left to itself."""
        data = self.rows.matrix if matrix is None else matrix, self.truths if truths is None else truths
        failures: list[BaseException] = []

        def work() -> None:
            try:
                estimator.fit(*data)
            except Exception as failure:
                failures.append(failure)

        with warnings.catch_warnings(action="ignore"):
            (thread := threading.Thread(target=work, daemon=True)).start()
            while thread.is_alive():
                self.context.check("learning")
                thread.join(0.1)
        for failure in failures:
            if not isinstance(failure, ValueError):
                raise failure
            raise Unsupported(
                f"`{self.shape.recipe.method}` cannot learn from these rows: {str(failure).splitlines()[0]}"
            )
        return estimator


class Result(NamedTuple):
    numbers: Mapping[str, Any]
    steps: Sequence[Step]
    facts: Mapping[str, Any] = {}
    caveats: Sequence[str] = ()
    curve: tuple[str, Sequence[float]] | None = None  # what fell from epoch to epoch


def sklearn(module: str) -> Any:
    try:
        return import_module(f"sklearn.{module}")
    except ImportError:
        hint = 'install it with `pip install ".[learn]"` in a checkout of pmdsl, or `pip install scikit-learn`'
        raise Unsupported("this method needs scikit-learn", hint=hint) from None


def unfinished(is_converged: bool, what: str) -> list[str]:
    return [f"the fit stopped at its cap of {what}, before converging"] * (not is_converged)


def nearest_of(points: Floats, matrix: Floats, context: Context) -> Ints:
    """For each row, the nearest point."""
    middle, size, found = points.mean(0), max(_MOST_CELLS // len(points), 1), []
    points = points - middle
    for first in range(0, len(matrix), size):
        context.check()
        found.append(((points**2).sum(1) - 2 * (matrix[first : first + size] - middle) @ points.T).argmin(1))
    return np.concatenate(found)


def by_first_row(groups: Ints, size: int) -> Ints:
    """The groups in the order that the rows meet them, so that their numbers do not rest on chance."""
    met, firsts = np.unique(groups, return_index=True)
    return np.concatenate([met[firsts.argsort()], np.setdiff1d(np.arange(size), met)])


def in_own_units(learned: Learned) -> tuple[Floats, Floats]:
    """For each feature, what was subtracted from it and what it was divided by."""
    pairs = [(x.mean, x.spread) if x.spread else (0, 1) for x in learned.columns for _ in x.features]
    means, spreads = np.array(pairs, np.float64).T
    return means, spreads


def centres_table(learned: Learned, centres: Floats, groups: Ints) -> Table:
    means, spreads = in_own_units(learned)
    rows = zip(range(1, len(centres) + 1), np.bincount(groups, minlength=len(centres)).tolist(), strict=True)
    own = (centres * spreads + means)[:, :_MOST_SHOWN].tolist()
    return Table.of_rows(
        ("cluster", "rows", *learned.features[:_MOST_SHOWN]), [(*x, *y) for x, y in zip(rows, own, strict=True)]
    )
