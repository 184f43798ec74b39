"""Naive Bayes: the network that `learn_bayes` gives."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pmdsl.core.arrays import Array, Floats
from pmdsl.core.drawing import Diagram
from pmdsl.core.labels import label_text
from pmdsl.core.series import Series
from pmdsl.core.shapes import Step, Table
from pmdsl.kinds.bayes import draw
from pmdsl.kinds.bayes.learning.cases import cases_of
from pmdsl.kinds.bayes.learning.fit import as_observed, data_domains
from pmdsl.kinds.bayes.learning.structure import learn
from pmdsl.kinds.bayes.learning.validate import joint_logs
from pmdsl.kinds.bayes.queries import BayesNet
from pmdsl.kinds.learners.backends.lesson import Lesson, Result
from pmdsl.kinds.learners.model import Learned
from pmdsl.kinds.learners.rows import Rows, codes_of


def fit(lesson: Lesson, smoothing: float) -> Result:
    recipe, context = lesson.shape.recipe, lesson.context
    table = {**lesson.rows.table, recipe.target or "": Series(lesson.truths, lesson.shape.classes)}
    labels = [recipe.target, *recipe.labels]
    net = BayesNet.blank(context)
    options = {"target": recipe.target, "text": list(recipe.text), "labels": labels, "smoothing": smoothing}
    # Numbers that seldom repeat would, as labels, say nothing of a new row.
    fewest = max(lesson.rows.size / 2, 3)
    numbers = [
        x.name for x in lesson.shape.columns if x.kind == "number" and len(np.unique(table[x.name].cells)) > fewest
    ]
    method, chosen = net.backend("naive", options)
    training = learn(table, method, {**chosen, "numbers": numbers}, context)
    return Result({"network": training.network}, training.steps(), caveats=training.caveats)


def _logs(learned: Learned, rows: Rows) -> Floats:
    """For each class, each row's log chance with it."""
    network, target = learned.numbers["network"], learned.recipe.target or ""
    domains, table = data_domains(network), {target: Series(np.zeros(rows.size, np.int64), [None])}
    for name, domain in ((name, domains[name]) for name in rows.table if name in domains):
        table[name] = rows.table[name]
        if not domain.is_real and not domain.is_text:
            codes, others = codes_of(table[name], domain.labels)
            rows.notes += [f"`{name}` was never `{label_text(x)[:60]}`, so that counts as a gap" for x in others[:3]]
            table[name] = Series(codes + 1, [None, *domain.labels])
    cases = cases_of(table, domains, rows.context)
    logs = joint_logs(as_observed(network.variables, domains), cases, target, rows.context)
    return logs[[domains[target].position(label, target) for label in learned.classes]]


def predict(learned: Learned, rows: Rows) -> Array:
    logs = _logs(learned, rows)
    return np.where(logs.max(0) > -np.inf, logs.argmax(0), -1)


def why(learned: Learned, rows: Rows) -> list[Step]:
    if (logs := _logs(learned, rows)[:, 0]).max() == -np.inf:
        return [Step("No label gives this row any chance. `smoothing` prevents that.")]
    table = Table.of_rows(
        (learned.recipe.target or "", "P"),
        list(zip(learned.classes, np.exp(logs - np.logaddexp.reduce(logs)).tolist(), strict=True)),
    )
    return [
        Step("Multiply each label's prior by the chance of each value given it, and scale to sum to 1:", table=table)
    ]


def diagram(learned: Learned, caption: Sequence[str]) -> Diagram:
    return draw.diagram(learned.numbers["network"], draw.Marks(), caption, False)
