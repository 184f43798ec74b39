"""Weighted sums, in layers with tanh between them: what `linear`, `logistic`, `perceptron` and `mlp` learn."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pmdsl.core import drawing
from pmdsl.core.arrays import Array, Floats
from pmdsl.core.drawing import Diagram, escaped
from pmdsl.core.labels import label_text
from pmdsl.core.shapes import Record, Step, Table
from pmdsl.kinds.learners.backends.lesson import in_own_units
from pmdsl.kinds.learners.model import Learned
from pmdsl.kinds.learners.rows import Rows

# A sum that is this near the threshold has not passed it.
TIE = 1e-12
_MOST_UNITS = 12


def numbered(weights: Sequence[Floats], biases: Sequence[Floats]) -> dict[str, Floats]:
    """A layer's weights have a row for each input."""
    pairs = enumerate(zip(weights, biases, strict=True), 1)
    return {f"{name}{at}": array for at, pair in pairs for name, array in zip(("weights", "biases"), pair, strict=True)}


def _layers(learned: Learned) -> list[tuple[Floats, Floats]]:
    numbers = learned.numbers
    return [(numbers[f"weights{at}"], numbers[f"biases{at}"]) for at in range(1, len(numbers) // 2 + 1)]


def _unscaled(learned: Learned) -> list[tuple[Floats, Floats]]:
    ((weights, biases), *rest), (means, spreads) = _layers(learned), in_own_units(learned)
    return [(weights / spreads[:, None], biases - means / spreads @ weights), *rest]


def _outputs(learned: Learned) -> list[str]:
    classes = list(map(label_text, learned.classes))
    return classes[len(classes) == 2 :] or [learned.recipe.target or ""]


def sums(learned: Learned, matrix: Floats) -> Floats:
    for place, (weights, biases) in enumerate(_layers(learned)):
        matrix = (np.tanh(matrix) if place else matrix) @ weights + biases
    return matrix


def predict(learned: Learned, rows: Rows) -> Array:
    found = sums(learned, rows.matrix)
    return found[:, 0] if not learned.classes else found.argmax(1) if found.shape[1] > 1 else 1 * (found[:, 0] > TIE)


def weights_of(learned: Learned) -> dict[str, object]:
    """In the columns' own units."""
    ((weights, biases),), names = _unscaled(learned), learned.features
    if weights.shape[1] == 1:
        return {"weights": Record.of(dict(zip(names, weights[:, 0].tolist(), strict=True))), "bias": biases.item()}
    rows = [(name, *row) for name, row in zip([*names, "bias"], np.vstack([weights, biases]).tolist(), strict=True)]
    return {"weights": Table.of_rows(("feature", *_outputs(learned)), rows)}


def why(learned: Learned, rows: Rows) -> list[Step]:
    found = sums(learned, rows.matrix)[0]
    best, layers = int(found.argmax()), _layers(learned)
    name = _outputs(learned)[best]
    verdict = (
        "That is the answer"
        if not learned.classes
        else "That is the largest"
        if len(found) > 1
        else "Above 0 means " + name
    )
    if len(layers) > 1:
        return [Step(f"Pass the row through {len(layers)} layers, which give {found[best]:.6g} for {name}. {verdict}.")]
    ((weights, biases),), (means, spreads) = _unscaled(learned), in_own_units(learned)
    values = rows.matrix[0] * spreads + means
    parts = values * weights[:, best]
    shown = [x for x in np.argsort(-np.abs(parts), kind="stable")[:_MOST_UNITS] if parts[x]]
    table = Table.of_rows(
        ("feature", "value", "weight", "adds"),
        [(learned.features[x], *map(float, (values[x], weights[x, best], parts[x]))) for x in shown],
    )
    return [
        Step(f"With the bias of {biases[best]:.6g}, the sum for {name} is {found[best]:.6g}. {verdict}.", table=table)
    ]


def diagram(learned: Learned, caption: Sequence[str]) -> Diagram:
    """Blue is a positive weight. A wide layer shows its weightiest units."""
    layers, sizes = _unscaled(learned), [np.abs(weights).sum(1) for weights, _ in _layers(learned)]
    kept = [sorted(np.argsort(-size)[:_MOST_UNITS]) for size in sizes] + [
        list(range(min(len(layers[-1][1]), _MOST_UNITS)))
    ]
    cut = [f"of a wide layer, the {_MOST_UNITS} weightiest units"] * any(len(size) > _MOST_UNITS for size in sizes)
    graph, features, outputs = drawing.new_diagram(0, [*caption, *cut]), learned.features, _outputs(learned)
    prefix = f"{learned.recipe.target} = " * bool(learned.classes)
    graph.attr(rankdir="LR", splines="line", ranksep="1.1", nodesep="0.15", outputorder="edgesfirst")
    graph.attr("edge", tailport="e")
    for unit in kept[0]:
        graph.node(
            f"u0_{unit}", f"<{escaped(features[unit])}>", shape="box", style="filled,rounded", fillcolor=drawing.PLAIN
        )
    for at, ((weights, biases), scaled) in enumerate(zip(layers, _layers(learned), strict=True)):
        is_last, is_small = at == len(layers) - 1, len(kept[at + 1]) == 1
        for unit in kept[at + 1]:
            text = (
                f"{escaped(prefix + outputs[unit])}<BR/>" if is_last else ""
            ) + f'<FONT POINT-SIZE="9">bias {biases[unit] + 0:.3g}</FONT>'
            graph.node(
                f"u{at + 1}_{unit}", f"<{text}>", style="filled", fillcolor=drawing.ASKED if is_last else "white"
            )
            for source in (source for source in kept[at] if weights[source, unit]):
                weight, share = weights[source, unit], abs(scaled[0][source, unit]) / np.abs(scaled[0]).max()
                look = {
                    "color": drawing.shade(0.3 + share, drawing.BLUE if weight > 0 else drawing.RED),
                    "arrowhead": "none",
                }
                label = {"label": f"{weight:.3g}", "fontsize": "10", "fontname": "Helvetica"} if is_small else {}
                graph.edge(f"u{at}_{source}", f"u{at + 1}_{unit}", penwidth=f"{0.5 + 2.5 * share:.2f}", **look, **label)
    return graph
