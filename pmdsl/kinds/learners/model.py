"""The IR of a learner: how it reads a row, and what it has learned."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from pmdsl.core.labels import Value, label_text


class Column(NamedTuple):
    """`kind` is `number`, `flag` (the second of two labels), `labels` or `words` (a feature for each).

    A gap in a number or a flag counts as its `mean`. With a `spread`, a number is measured in those, from the mean.
    """

    name: str
    kind: str
    labels: Sequence[Value] = ()
    mean: float = 0.0
    spread: float = 0.0

    @property
    def features(self) -> list[str]:
        if self.kind == "number":
            return [self.name]
        joint = "has" if self.kind == "words" else "="
        return [f"{self.name} {joint} {label_text(label)}" for label in self.labels[self.kind == "flag" :]]


class Recipe(NamedTuple):
    """All that is needed to learn again from other rows. `options` are the method's."""

    task: str
    method: str
    target: str | None = None
    k: int | None = None
    text: Sequence[str] = ()
    labels: Sequence[str] = ()
    ignore: Sequence[str] = ()
    options: Mapping[str, Any] = {}


class Learned(NamedTuple):
    """`numbers` are the method's own arrays. `classes` are the target's labels."""

    recipe: Recipe
    columns: Sequence[Column] = ()
    classes: Sequence[Value] = ()
    numbers: Mapping[str, Any] = {}

    @property
    def features(self) -> list[str]:
        return [feature for column in self.columns for feature in column.features]
