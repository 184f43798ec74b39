"""A learner's picture: its method's own, or else the rows in two dimensions."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pmdsl.core.context import Context
from pmdsl.core.drawing import Diagram
from pmdsl.core.errors import Unsupported
from pmdsl.core.labels import label_text
from pmdsl.core.plots import MOST_LINES, Line, Lines, Plot
from pmdsl.kinds.learners.backends.lesson import in_own_units
from pmdsl.kinds.learners.model import Learned
from pmdsl.kinds.learners.rows import Rows
from pmdsl.kinds.learners.training import Trainer, method_of

_MOST_POINTS = 1500


def diagram(learned: Learned, trainer: Trainer | None, caption: Sequence[str], context: Context) -> Diagram:
    method, numbers = method_of(learned.recipe), learned.numbers
    if hasattr(method, "diagram"):
        return method.diagram(learned, caption)
    if "rows" in numbers:
        every = slice(None, None, len(numbers["rows"]) // _MOST_POINTS + 1)
        matrix, groups = numbers["rows"][every], numbers.get("truths", numbers.get("groups"))[every]
    elif trainer:
        every = slice(None, None, len(trainer.truths) // _MOST_POINTS + 1)
        rows = Rows({name: column[every] for name, column in trainer.table.items()}, learned.columns, context)
        matrix, groups = rows.matrix, method.predict(learned, rows)
    elif "centres" in numbers:
        matrix, groups = numbers["centres"], np.arange(len(numbers["centres"]))
    else:
        raise Unsupported("a saved learner of components has no rows to draw")
    means, spreads = in_own_units(learned)
    middle, axes, names = -means / spreads, np.diag(spreads), learned.features
    if "axes" in numbers or len(names) > 2:
        middle = numbers.get("middle", matrix.mean(0))
        axes = numbers["axes"] if "axes" in numbers else np.linalg.svd(matrix - middle, full_matrices=False)[2]
        names = ["first principal component", "second principal component"][: len(axes)]
    across, *up = axes[:2] @ (matrix - middle).T
    if learned.recipe.task in ("components", "regression"):
        is_target = learned.recipe.task == "regression"
        line = Line("", across, groups if is_target else up[0] if up else 0 * across, "scatter")
        return Plot(caption, names[0], [Lines(learned.recipe.target or "".join(names[1:]), [line])])
    heights, shown = up[0] if up else groups + 1.0, np.unique(groups).astype(np.int64)
    titles = [label_text(learned.classes[x]) if learned.classes else f"cluster {x + 1}" for x in shown]
    lines = [
        Line(title * (len(shown) <= MOST_LINES), across[groups == x], heights[groups == x], "scatter")
        for x, title in zip(shown, titles, strict=True)
    ]
    if "centres" in numbers:
        xs, *ys = axes[:2] @ (numbers["centres"] - middle).T
        lines.append(Line("centre", xs, ys[0] if ys else np.arange(len(xs)) + 1.0, "rings"))
    return Plot(caption, names[0], [Lines("".join(names[1:]), lines)])
