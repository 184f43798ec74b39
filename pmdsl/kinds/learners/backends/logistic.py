"""Logistic regression: the log odds of a label are a weighted sum."""

from __future__ import annotations

import numpy as np

from pmdsl.core.shapes import Step
from pmdsl.kinds.learners.backends import layers
from pmdsl.kinds.learners.backends.lesson import Lesson, Result, sklearn, unfinished

predict, why, diagram = layers.predict, layers.why, layers.diagram

_MOST = 2000


def fit(lesson: Lesson, l1: float, l2: float) -> Result:
    penalty = {"C": 1 / (l1 + l2), "l1_ratio": l1 / (l1 + l2)} if l1 or l2 else {"C": np.inf}
    solver = {"solver": "saga", "random_state": lesson.seed} if l1 else {}
    estimator = lesson.trained(sklearn("linear_model").LogisticRegression(max_iter=_MOST, **penalty, **solver))
    numbers = layers.numbered([estimator.coef_.T], [estimator.intercept_])
    step = Step(
        f"Find the weights under which the rows' labels are likeliest{', less the penalties' * bool(l1 or l2)}."
    )
    caveats = unfinished(estimator.n_iter_.max() < _MOST, f"{_MOST:,} iterations")
    return Result(numbers, [step], layers.weights_of(lesson.shape._replace(numbers=numbers)), caveats)
