"""A self-organising map, trained in batches."""

from __future__ import annotations

import numpy as np

from pmdsl.core.errors import Error, count
from pmdsl.core.shapes import Step
from pmdsl.kinds.learners.backends import kmeans
from pmdsl.kinds.learners.backends.lesson import Lesson, Result, centres_table, nearest_of

predict, why = kmeans.predict, kmeans.why

_LAST_RADIUS = 0.25


def fit(lesson: Lesson, rows: int, epochs: int) -> Result:
    k, matrix = lesson.k, lesson.rows.matrix
    if k % rows:
        raise Error(f"{k:,} units do not make {rows:,} equal rows")
    lesson.context.reserve(24.0 * k * k, "this map")
    grid = np.stack(np.divmod(np.arange(k), k // rows), 1)
    apart = ((grid[:, None] - grid) ** 2).sum(2)
    # Laid out along the two directions of most variance, the map starts with no fold in it.
    variances, directions = np.linalg.eigh(np.atleast_2d(np.cov(matrix.T, bias=True)))
    axes = (directions * np.sqrt(np.maximum(variances, 0))).T[::-1][:2]
    places = (grid - grid.mean(0)) / np.maximum(grid.std(0), 1e-9)
    centres, errors = matrix.mean(0) + places[:, np.argsort(-grid.max(0))[: len(axes)]] @ axes, []
    for radius in np.geomspace(max(grid.max() / 2, 1), _LAST_RADIUS, epochs):
        groups, pull = nearest_of(centres, matrix, lesson.context), np.exp(-apart / (2 * radius**2))
        errors.append(float(((matrix - centres[groups]) ** 2).sum()))
        sums = np.stack([np.bincount(groups, column, k) for column in matrix.T], 1)
        shares = (pull @ np.bincount(groups, minlength=k))[:, None]
        centres = np.divide(pull @ sums, shares, centres, where=shares > 1e-200)
    groups = nearest_of(centres, matrix, lesson.context)
    steps = [
        Step("Give each row to its nearest unit. Move each unit to its rows, and less so to its neighbours'."),
        Step(f"Narrow the neighbourhood over {count(epochs, 'epoch')}. The units are numbered along the grid's rows."),
    ]
    facts = {
        "k": k,
        "inertia": float(((matrix - centres[groups]) ** 2).sum()),
        "centres": centres_table(lesson.shape, centres, groups),
    }
    return Result({"centres": centres}, steps, facts, curve=("squared distances", errors))
