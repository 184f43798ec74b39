"""Least squares, with penalties on the weights."""

from __future__ import annotations

import numpy as np

from pmdsl.core.shapes import Step
from pmdsl.kinds.learners.backends import layers
from pmdsl.kinds.learners.backends.lesson import Lesson, Result, sklearn, unfinished

predict, why, diagram = layers.predict, layers.why, layers.diagram

_MOST = 10_000


def fit(lesson: Lesson, l1: float, l2: float) -> Result:
    models = sklearn("linear_model")
    if l1:
        estimator = models.ElasticNet((l1 + l2) / lesson.rows.size, l1_ratio=l1 / (l1 + l2), tol=1e-8, max_iter=_MOST)
    else:
        estimator = models.Ridge(l2) if l2 else models.LinearRegression()
    lesson.trained(estimator)
    numbers = layers.numbered([estimator.coef_[:, None]], [np.array([estimator.intercept_])])
    step = Step(f"Find the weights with the least sum of squared errors{', plus the penalties' * bool(l1 or l2)}.")
    caveats = unfinished(not l1 or estimator.n_iter_ < _MOST, f"{_MOST:,} iterations")
    return Result(numbers, [step], layers.weights_of(lesson.shape._replace(numbers=numbers)), caveats)
