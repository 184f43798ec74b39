"""Principal components."""

from __future__ import annotations

import numpy as np

from pmdsl.core.arrays import Array
from pmdsl.core.errors import Error, count
from pmdsl.core.shapes import Step, Table
from pmdsl.kinds.learners.backends.lesson import Lesson, Result, sklearn
from pmdsl.kinds.learners.model import Learned
from pmdsl.kinds.learners.rows import Rows


def fit(lesson: Lesson) -> Result:
    most = min(lesson.rows.matrix.shape)
    if (k := lesson.shape.recipe.k or min(2, most)) > most:
        raise Error(f"these rows have at most {count(most, 'component')}")
    estimator = lesson.trained(sklearn("decomposition").PCA(k, random_state=lesson.seed))
    titles, shares = (
        [f"PC{place + 1}" for place in range(k)],
        np.nan_to_num(estimator.explained_variance_ratio_).tolist(),
    )
    loadings = Table.of_rows(
        ("feature", *titles), list(zip(lesson.shape.features, *estimator.components_.tolist(), strict=True))
    )
    steps = [Step("Take the eigenvectors of the features' covariance that have the largest eigenvalues.")]
    numbers = {"middle": estimator.mean_, "axes": estimator.components_}
    return Result(numbers, steps, {"explained": tuple(shares), "loadings": loadings})


def predict(learned: Learned, rows: Rows) -> Array:
    return np.asarray((rows.matrix - learned.numbers["middle"]) @ learned.numbers["axes"].T)


def why(learned: Learned, rows: Rows) -> list[Step]:
    return [Step("Take the row's distance from the mean along each component.")]
