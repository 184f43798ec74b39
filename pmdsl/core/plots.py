"""What a plot shows. Kinds fill these in, and `plotting.py` draws them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from pmdsl.core.arrays import Array

Numbers: TypeAlias = Sequence[float] | Array

MOST_PANELS = 6
MOST_LINES = 8


class Line(NamedTuple):
    """NaN is a gap. `band` is a lower and an upper edge around the line."""

    name: str
    xs: Numbers
    ys: Numbers
    style: Literal["plain", "dotted", "steps", "wide", "level", "points", "scatter", "rings"] = "plain"
    band: tuple[Numbers, Numbers] | None = None


class Lines(NamedTuple):
    """With `labels`, each y is a position among them."""

    up: str
    lines: Sequence[Line]
    is_share: bool = False
    labels: Sequence[str] = ()


class Heat(NamedTuple):
    """`cells` has a row for each of `rows`, from the bottom, and spans `ends` across. `key` says what colour means.

    With `labels`, each cell is a position among them. NaN is a cell that does not exist.
    """

    up: str
    cells: Array
    rows: Sequence[str]
    ends: tuple[float, float]
    key: str
    labels: Sequence[str] = ()
    is_map: bool = False


class Swings(NamedTuple):
    """For each name, a bar from `middle` to each of its two `ends`, which `sides` name."""

    names: Sequence[str]
    middle: float
    ends: tuple[Numbers, Numbers]
    sides: tuple[str, str]


class Bars(NamedTuple):
    """For each name, a stretch of time that starts at its earliest, and might start as late as its latest."""

    names: Sequence[str]
    earliest: Numbers
    durations: Numbers
    latest: Numbers


Panel: TypeAlias = Lines | Heat | Swings | Bars


class Plot(NamedTuple):
    """Panels above one another, on one horizontal axis. With `labels`, each x is a position among them."""

    caption: Sequence[str]
    across: str
    panels: Sequence[Panel]
    labels: Sequence[str] = ()
    is_log: bool = False
    is_square: bool = False

    def figure(self) -> Any:
        """The plot as a Matplotlib `Figure`."""
        from pmdsl.core import plotting

        return plotting.figure(self)

    def _repr_svg_(self) -> str:
        from pmdsl.core import plotting

        return plotting.image(self, "svg").decode()

    def __repr__(self) -> str:
        return f"a plot of {' '.join(self.caption)}"


def spans_decades(xs: Numbers) -> bool:
    """Whether these are better spread on a logarithmic axis."""
    low, middle, high = np.quantile(np.asarray(xs, np.float64), [0, 0.5, 1])
    return bool(low > 0 and high >= 50 * low and middle - low < (high - low) / 4)
