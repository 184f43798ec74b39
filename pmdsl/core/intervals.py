"""Labels that cut the numbers into intervals: `< 20`, `[20, 38)` and `>= 38`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import pairwise

_EDGE = re.compile(r"(?:\[|>= )(-?[0-9.]+(?:e[-+][0-9]+)?)(?:, .*)?")


def labels_of(edges: Sequence[float]) -> list[str]:
    texts = [repr(float(edge) + 0.0).removesuffix(".0") for edge in edges]
    return [f"< {texts[0]}", *(f"[{low}, {high})" for low, high in pairwise(texts)), f">= {texts[-1]}"]


def edges_of(labels: Sequence[object]) -> list[float] | None:
    """The edges, if these are all the labels of some intervals, in order."""
    if len(labels) < 2 or not str(labels[0]).startswith("< "):
        return None
    try:
        edges = [float(edge[1]) for label in labels[1:] if (edge := _EDGE.fullmatch(str(label)))]
    except ValueError:
        return None
    return edges if edges and labels_of(edges) == list(labels) and edges == sorted(edges) else None
