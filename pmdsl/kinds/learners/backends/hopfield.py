"""A Hopfield memory: each row is a pattern of units that are on or off."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from pmdsl.core.arrays import Array, Floats
from pmdsl.core.drawing import Diagram
from pmdsl.core.errors import Unsupported, count
from pmdsl.core.labels import label_text, loose
from pmdsl.core.plots import Heat, Plot
from pmdsl.core.series import Blank
from pmdsl.core.shapes import Step, Table
from pmdsl.kinds.learners.backends.lesson import Lesson, Result
from pmdsl.kinds.learners.model import Learned
from pmdsl.kinds.learners.rows import Rows
from pmdsl.variables.words import distinct_texts

_SIGNS = dict.fromkeys(("1", "true", "yes", "y", "on"), 1) | dict.fromkeys(("0", "-1", "false", "no", "n", "off"), -1)


def _states(rows: Rows) -> Floats:
    """1 for on, -1 for off, and 0 for a gap."""
    states = np.zeros((rows.size, len(rows.columns)))
    for place, name in ((at, column.name) for at, column in enumerate(rows.columns) if column.name in rows.table):
        labels, codes = distinct_texts(rows.table[name])
        signs = [0 if x is None or isinstance(x, Blank) else _SIGNS.get(loose(label_text(x))) for x in labels]
        if None in signs:
            fault = f"`{name}` holds `{label_text(labels[signs.index(None)])[:60]}`"
            raise Unsupported(
                f"a unit of `hopfield` is on or off, and {fault}", hint="write 1 and 0, or true and false"
            )
        states[:, place] = np.array(signs)[codes]
    return states


def _weights(patterns: Floats) -> Floats:
    weights = patterns.T @ patterns
    np.fill_diagonal(weights, 0)
    return np.asarray(weights)


def fit(lesson: Lesson) -> Result:
    states = _states(lesson.rows)
    patterns = states[np.sort(np.unique(states, return_index=True, axis=0)[1])]
    lesson.context.reserve(8.0 * patterns.shape[1] ** 2, "these weights")
    unstable = int((patterns @ _weights(patterns) * patterns < 0).any(1).sum())
    step = Step(f"Store {count(len(patterns), 'pattern')}: a weight is how often its units agree, less how often not.")
    caveats = [f"the memory is overfull, and cannot keep {unstable:,} of its {len(patterns):,} patterns"] * bool(
        unstable
    )
    return Result({"patterns": patterns}, [step], {"k": len(patterns), "stable": len(patterns) - unstable}, caveats)


def _settling(learned: Learned, rows: Rows) -> Iterator[Floats]:
    """The states at first and after each sweep, in which the units take turns, so that the energy never rises."""
    states, weights, before = _states(rows), _weights(learned.numbers["patterns"]), None
    while before is None or (states != before).any():
        rows.context.check("recalling")
        yield (before := states.copy())
        for unit, own in enumerate(weights):
            states[:, unit] = np.where(field := states @ own, np.sign(field), states[:, unit])


def recalled(learned: Learned, rows: Rows) -> Floats:
    *_, states = _settling(learned, rows)
    return states


def predict(learned: Learned, rows: Rows) -> Array:
    """Unknown where it settles on no pattern that was stored."""
    patterns = learned.numbers["patterns"]
    is_same = recalled(learned, rows) @ patterns.T == np.abs(patterns).sum(1)
    return np.where(is_same.any(1), is_same.argmax(1), -1)


def why(learned: Learned, rows: Rows) -> list[Step]:
    weights, states = _weights(learned.numbers["patterns"]), [own[0] for own in _settling(learned, rows)]
    table = [
        (at, float(0 - x @ weights @ x / 2), "".join("·?●"[int(sign) + 1] for sign in x[:100]))
        for at, x in enumerate(states)
    ]
    told = "Each unit in turn takes the sign of its weighted inputs, until none changes:"
    return [Step(told, table=Table.of_rows(("sweep", "energy", "units"), table))]


def diagram(learned: Learned, caption: Sequence[str]) -> Diagram:
    names = [column.name for column in learned.columns]
    heat = Heat("", _weights(learned.numbers["patterns"]), names, (-0.5, len(names) - 0.5), "weight", is_map=True)
    return Plot(caption, "", [heat], names)
