"""A network with hidden layers, trained by back-propagation."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

from pmdsl.core.errors import count
from pmdsl.core.shapes import Step
from pmdsl.evaluation.functions import whole_number
from pmdsl.kinds.learners.backends import layers
from pmdsl.kinds.learners.backends.lesson import Lesson, Result, sklearn, unfinished

predict, why, diagram = layers.predict, layers.why, layers.diagram


def fit(lesson: Lesson, hidden: Any, rate: float | None, momentum: float, epochs: int, l2: float) -> Result:
    sizes = [whole_number(size, "hidden", 1) for size in (hidden if isinstance(hidden, tuple | list) else [hidden])]
    widths, networks, truths = [lesson.rows.matrix.shape[1], *sizes], sklearn("neural_network"), lesson.truths
    lesson.context.reserve(32.0 * sum(a * (b + 200) for a, b in pairwise([*widths, 1])), "this network")
    # A number is learned in standard deviations, so that one rate suits any.
    middle, spread = (0, 1) if lesson.shape.classes else (truths.mean(), truths.std() or 1)
    estimator = (networks.MLPClassifier if lesson.shape.classes else networks.MLPRegressor)(
        hidden_layer_sizes=sizes,
        activation="tanh",
        solver="sgd",
        alpha=l2,
        learning_rate="adaptive",
        learning_rate_init=rate or (0.1 if lesson.shape.classes else 0.01),
        momentum=momentum,
        max_iter=epochs,
        random_state=lesson.seed,
    )
    lesson.trained(estimator, truths=truths if lesson.shape.classes else (truths - middle) / spread)
    weights, biases, passes = estimator.coefs_, estimator.intercepts_, estimator.n_iter_
    numbers = layers.numbered([*weights[:-1], weights[-1] * spread], [*biases[:-1], biases[-1] * spread + middle])
    steps = [
        Step("Send each batch forwards and its errors back, and step downhill, keeping part of the last step."),
        Step(
            f"Cut the rate whenever the loss stalls. After {count(passes, 'epoch')} the loss is {estimator.loss_:.3g}."
        ),
    ]
    facts = {"epochs": passes, "converged": passes < epochs, "loss": float(estimator.loss_)}
    return Result(
        numbers, steps, facts, unfinished(passes < epochs, count(epochs, "epoch")), ("loss", estimator.loss_curve_)
    )
