"""The perceptron rule, row by row. With more than two labels there is a unit for each."""

from __future__ import annotations

from typing import Any

import numpy as np

from pmdsl.core.arrays import Floats, Ints
from pmdsl.core.errors import Error, count, listing
from pmdsl.core.kernel import Kernel
from pmdsl.core.labels import is_number
from pmdsl.core.shapes import Step, Table
from pmdsl.kinds.learners.backends import layers
from pmdsl.kinds.learners.backends.lesson import Lesson, Result, unfinished

predict, why, diagram = layers.predict, layers.why, layers.diagram

_TIE = layers.TIE
_CELL_SECONDS = 5e-7
_SHOWN_EPOCHS = 20


@Kernel
def _epoch(matrix: Floats, truths: Ints, weights: Floats, rate: float, has_bias: bool) -> int:
    """How many mistakes it made. A unit's last weight is its bias."""
    mistakes, (units, width) = 0, weights.shape
    for row in range(len(matrix)):
        guess, most = 0, 0.0
        for unit in range(units):
            total = weights[unit, width - 1]
            for at in range(width - 1):
                total += weights[unit, at] * matrix[row, at]
            if units == 1:
                guess = 1 if total > _TIE else 0
            elif unit == 0 or total > most + _TIE:
                guess, most = unit, total
        if guess != truths[row]:
            mistakes += 1
            for unit in range(units):
                step = rate * (truths[row] - guess if units == 1 else int(unit == truths[row]) - int(unit == guess))
                for at in range(width - 1):
                    weights[unit, at] += step * matrix[row, at]
                weights[unit, width - 1] += step * has_bias
    return mistakes


def fit(lesson: Lesson, weights: Any, threshold: float | None, rate: float, epochs: int) -> Result:
    matrix, classes, names = np.ascontiguousarray(lesson.rows.matrix), len(lesson.shape.classes), lesson.shape.features
    own = np.zeros((1 if classes == 2 else classes, len(names) + 1))
    if weights is not None:
        if (
            not isinstance(weights, tuple | list | np.ndarray)
            or len(weights) != len(names)
            or not all(map(is_number, weights))
        ):
            raise Error(f"`weights` is a list of {count(len(names), 'number')}", hint=f"they are for {listing(names)}")
        own[:, :-1] = [float(weight) for weight in weights]
    own[:, -1] = -(threshold or 0)
    history, met, mistakes, best = [("start", "", own.copy())], {}, list[int](), own
    while not mistakes or (mistakes[-1] and len(mistakes) < epochs and (own.round(9) + 0).tobytes() not in met):
        lesson.context.check("learning", len(mistakes) / epochs)
        met[(own.round(9) + 0).tobytes()] = len(mistakes)
        run = _epoch.choose(matrix.size * len(own) * _CELL_SECONDS, lesson.context)
        mistakes.append(int(run(matrix, lesson.truths.astype(np.int64), own, rate, threshold is None)))
        best = own.copy() if mistakes[-1] == min(mistakes) else best
        history = [*history[:_SHOWN_EPOCHS], (str(len(mistakes)), str(mistakes[-1]), own.copy())]
    caveats = unfinished(not mistakes[-1], count(epochs, "epoch"))
    if mistakes[-1] and (own.round(9) + 0).tobytes() in met:
        line = "no straight line" if threshold is None else "no straight line at this threshold"
        caveats = [
            f"the perceptron failed: its weights repeat at epoch {len(mistakes):,}, so {line} separates the labels"
        ]
    shown = [
        (at, wrong, *(x[0, :-1][:8].round(12) + 0).tolist(), float(0 - x[0, -1].round(12))) for at, wrong, x in history
    ]
    steps = [
        Step("A unit fires if its sum passes its threshold. After a mistake, move its weights by rate × row."),
        Step(
            "The weights after each epoch:", table=Table.of_rows(("epoch", "mistakes", *names[:8], "threshold"), shown)
        ),
    ]
    numbers = layers.numbered([best[:, :-1].T], [best[:, -1]])
    facts = {
        "epochs": len(mistakes),
        "converged": not mistakes[-1],
        **layers.weights_of(lesson.shape._replace(numbers=numbers)),
    }
    return Result(numbers, steps, facts, caveats, ("mistakes", mistakes))
