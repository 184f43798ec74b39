"""Spectral clustering. A new row joins the nearest of those that were clustered."""

from __future__ import annotations

import numpy as np

from pmdsl.core.arrays import Array
from pmdsl.core.errors import Unsupported
from pmdsl.core.shapes import Step
from pmdsl.kinds.learners.backends.lesson import Lesson, Result, by_first_row, nearest_of, sklearn
from pmdsl.kinds.learners.model import Learned
from pmdsl.kinds.learners.rows import Rows

_MOST_ROWS = 10_000


def fit(lesson: Lesson, neighbours: int) -> Result:
    matrix = lesson.rows.matrix
    if is_sampled := len(matrix) > _MOST_ROWS:
        matrix = matrix[np.sort(np.random.default_rng(lesson.seed).choice(len(matrix), _MOST_ROWS, replace=False))]
    if lesson.k >= len(matrix):
        raise Unsupported("`spectral` needs more rows than clusters")
    neighbours = min(neighbours, max(len(matrix) // lesson.k, 2))
    estimator = sklearn("cluster").SpectralClustering(
        lesson.k, affinity="nearest_neighbors", n_neighbors=neighbours, random_state=lesson.seed
    )
    groups = lesson.trained(estimator, matrix, np.zeros(len(matrix))).labels_
    steps = [
        Step(f"Join each {f'of {_MOST_ROWS:,} sampled rows' if is_sampled else 'row'} to its {neighbours:,} nearest."),
        Step("Place the rows by the graph's smoothest eigenvectors, and cluster those places by k-means."),
    ]
    return Result({"rows": matrix, "groups": by_first_row(groups, lesson.k).argsort()[groups]}, steps, {"k": lesson.k})


def predict(learned: Learned, rows: Rows) -> Array:
    groups: Array = learned.numbers["groups"][nearest_of(learned.numbers["rows"], rows.matrix, rows.context)]
    return groups.astype(np.int64)


def why(learned: Learned, rows: Rows) -> list[Step]:
    distance = np.linalg.norm(learned.numbers["rows"] - rows.matrix[0], axis=1).min()
    return [Step(f"Take the cluster of the nearest row that was learned from, which is {distance:.6g} away.")]
