"""Candidate elimination. A hypothesis is a set of features that must all hold."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pmdsl.core import drawing, limits
from pmdsl.core.arrays import Array, Floats
from pmdsl.core.drawing import Diagram, card, cell
from pmdsl.core.errors import Unsupported
from pmdsl.core.labels import Domain, Value, loose
from pmdsl.core.shapes import Step, Table
from pmdsl.kinds.learners.backends.lesson import Lesson, Result
from pmdsl.kinds.learners.model import Learned
from pmdsl.kinds.learners.rows import Rows

_MOST_SHOWN = 12


def fit(lesson: Lesson, positive: Value) -> Result:
    shape, classes = lesson.shape, Domain(tuple(lesson.shape.classes))
    if classes.size != 2:
        raise Unsupported("`version_space` learns a concept, so the target must have two labels")
    known = [at for at, text in enumerate(classes.texts) if loose(text) in ("true", "yes", "y", "1", "+", "positive")]
    if positive is None and not known:
        raise Unsupported(
            "which label is the concept?", hint=f'write `using version_space(positive: "{classes.texts[0]}")`'
        )
    place = known[0] if positive is None else classes.position(positive, shape.recipe.target or "")
    is_member = lesson.truths == place
    first = int(is_member.argmax())
    specific, general, shown = _held(lesson.rows.matrix[first]), [frozenset[int]()], list[tuple[Value, ...]]()
    for row in [first, *(row for row in range(len(is_member)) if row != first)]:
        lesson.context.check("learning", row / len(is_member))
        held = _held(lesson.rows.matrix[row])
        if is_member[row]:
            specific, general = specific & held, [own for own in general if own <= held]
        else:
            kept = [own for own in general if not own <= held]
            added = {own | {feature} for own in general if own <= held for feature in specific - held}
            general = kept + sorted((own for own in added if not any(other < own for other in kept)), key=sorted)
            limits.require(len(general), limits.EVIDENCE_CASES, "most general hypotheses")
        if not general:
            raise Unsupported(
                f"no conjunction fits the rows: the version space is empty at row {row + 1:,}", hint="try `tree`"
            )
        if len(shown) < _MOST_SHOWN:
            shown.append(
                (
                    row + 1,
                    bool(is_member[row]),
                    _text(shape, specific),
                    "; ".join(_text(shape, x) for x in general[:6]) + "; …" * bool(general[6:]),
                )
            )
    masks = np.array(
        [[feature in own for feature in range(len(shape.features))] for own in [specific, *general]], np.int64
    )
    step = Step(
        "A member makes S more general, and any other row makes G more specific. All that fit lie between them.",
        table=Table.of_rows(("row", "member", "S", "G"), shown),
    )
    facts = {
        "specific": _text(shape, specific),
        "general": tuple(_text(shape, x) for x in general),
        "converged": general == [specific],
    }
    return Result({"positive": np.array(place), "specific": masks[0], "general": masks[1:]}, [step], facts)


def _held(row: Floats) -> frozenset[int]:
    return frozenset(np.flatnonzero(row).tolist())


def _text(learned: Learned, hypothesis: frozenset[int]) -> str:
    return " and ".join(learned.features[feature] for feature in sorted(hypothesis)) or "anything"


def predict(learned: Learned, rows: Rows) -> Array:
    """Unknown where the hypotheses disagree."""
    numbers, lacks = learned.numbers, 1 - rows.matrix
    is_member, may_be = lacks @ numbers["specific"] == 0, (lacks @ numbers["general"].T == 0).any(1)
    return np.where(is_member, int(numbers["positive"]), np.where(may_be, -1, 1 - int(numbers["positive"])))


def why(learned: Learned, rows: Rows) -> list[Step]:
    held, bounds = _held(rows.matrix[0]), [learned.numbers["specific"], *learned.numbers["general"][:_MOST_SHOWN]]
    table = [("G" if at else "S", _text(learned, _held(own)), _held(own) <= held) for at, own in enumerate(bounds)]
    told = "It is a member if it fits S, and is none if it fits nothing in G. Otherwise the hypotheses disagree."
    return [Step(told, table=Table.of_rows(("bound", "hypothesis", "fits"), table))]


def diagram(learned: Learned, caption: Sequence[str]) -> Diagram:
    graph = drawing.new_diagram(len(learned.numbers["general"]) + 1, caption)
    for place, own in enumerate([learned.numbers["specific"], *learned.numbers["general"]]):
        rows = [[cell(part)] for part in [learned.features[x] for x in sorted(_held(own))] or ["anything"]]
        graph.node(
            f"h{place}", card("G" if place else "S", drawing.PLAIN if place else drawing.ASKED, rows), shape="plain"
        )
        if place:
            graph.edge(f"h{place}", "h0")
    return graph
