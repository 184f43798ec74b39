"""Draw a `Plot` with Matplotlib."""

from __future__ import annotations

import io
import logging
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.colors import CenteredNorm, ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.rcsetup import cycler
from matplotlib.ticker import FuncFormatter, MaxNLocator

from pmdsl.core import drawing
from pmdsl.core.errors import printable
from pmdsl.core.plots import MOST_PANELS, Bars, Heat, Lines, Plot, Swings

_COLOURS = ("#1f5fbf", "#c2410c", "#15803d", "#7e22ce", "#a16207", "#0e7490", "#be185d", "#475569")
_TINTS = ("#9ec1ee", "#f3b894", "#93d0a6", "#c9a6ea", "#e6d27e", "#86cbd8", "#eea3c2", "#e2e6ea")
_MOST_CHARACTERS = 70
_MOST_TICKS = 12
_STYLES: dict[str, dict[str, Any]] = {
    "plain": {},
    "dotted": {"marker": "o", "markersize": 3.5},
    "steps": {"drawstyle": "steps-mid"},
    "wide": {"linewidth": 5, "alpha": 0.6, "solid_capstyle": "round", "solid_joinstyle": "round"},
    "level": {"linestyle": "--", "linewidth": 1.1, "color": drawing.MUTED},
    "points": {"linestyle": "", "marker": ".", "markersize": 5, "color": "#e39b12", "zorder": 1.5},
    "scatter": {"linestyle": "", "marker": "o", "markersize": 4, "alpha": 0.6, "mew": 0},
    "rings": {"linestyle": "", "marker": "o", "markersize": 13, "mfc": "none", "mew": 2, "color": drawing.INK},
}
# Matplotlib's own defaults come first, so no user's settings can hand a model's text to LaTeX.
_LOOK: list[Any] = [
    "default",
    {
        **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), drawing.INK),
        **dict.fromkeys(("axes.edgecolor", "xtick.color", "ytick.color"), drawing.LINE),
        **dict.fromkeys(("axes.spines.top", "axes.spines.right", "legend.frameon", "axes.formatter.useoffset"), False),
        "axes.prop_cycle": cycler(color=_COLOURS),
        "font.size": 9.5,
        "svg.fonttype": "none",
        "svg.hashsalt": "pmdsl",
    },
]
_NO_DATES = {"svg": {"Date": None, "Creator": None}, "pdf": {"CreationDate": None}}

logging.getLogger("matplotlib.font_manager").setLevel(logging.ERROR)


def image(plot: Plot, form: str) -> bytes:
    """As `svg`, `png` or `pdf`. The same plot gives the same bytes."""
    data = io.BytesIO()
    with matplotlib.style.context(_LOOK), warnings.catch_warnings(action="ignore"):
        figure(plot).savefig(data, format=form, dpi=130, metadata=_NO_DATES.get(form))
    return data.getvalue()


def figure(plot: Plot) -> Figure:
    panels = plot.panels[:MOST_PANELS]
    caption = [*plot.caption, *[f"the first {MOST_PANELS} of {len(plot.panels):,}"] * (len(plot.panels) > MOST_PANELS)]
    heights = [_height(panel, len(panels)) for panel in panels]
    size = (4.9, 5.4) if plot.is_square else (7.2, 0.7 + 0.2 * len(caption) + sum(heights))
    with matplotlib.style.context(_LOOK):
        drawn = Figure(size, layout="constrained")
        column = drawn.subplots(len(panels), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
        if caption:
            drawn.suptitle("\n".join(_plain(line, 200) for line in caption), fontsize=10.5, wrap=True)
        for axes, panel in zip(column, panels, strict=True):
            _PANELS[type(panel)](axes, panel)
        axes.set_xlabel(_plain(plot.across))
        if plot.is_log:
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{x:,.10g}"))
        if plot.labels:
            _name_ticks(axes.xaxis, plot.labels)
        if plot.is_square:
            axes.set_aspect("equal")
    return drawn


def _height(panel: object, panels: int) -> float:
    if isinstance(panel, Swings | Bars):
        return min(0.5 + 0.27 * len(panel.names), 40)
    if isinstance(panel, Heat) and panel.is_map:
        return min(max(5.6 * panel.cells.shape[0] / panel.cells.shape[1], 1.5), 5 if panels == 1 else 3.6)
    return 3 if panels == 1 else 2


def _lines(axes: Any, panel: Lines) -> None:
    keys: list[Any] = []
    for line in panel.lines:
        (drawn,) = axes.plot(line.xs, line.ys, **_STYLES[line.style])
        band = [axes.fill_between(line.xs, *line.band, color=drawn.get_color(), alpha=0.18, lw=0)] if line.band else []
        keys += [((*band, drawn), line.name)] * bool(line.name)
    axes.set_ylabel(_plain(panel.up, 40))
    axes.grid(color=drawing.PLAIN)
    axes.set_axisbelow(True)
    if panel.is_share:
        axes.set_ylim(-0.04, 1.04)
    if panel.labels:
        _name_ticks(axes.yaxis, panel.labels)
    if all(np.asarray(line.xs).dtype.kind == "i" for line in panel.lines):
        axes.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
    _legend(axes, keys)


def _heat(axes: Any, panel: Heat) -> None:
    cells = np.ma.masked_invalid(panel.cells)
    if is_named := 0 < len(panel.labels) <= len(_COLOURS):
        look: dict[str, Any] = {"cmap": ListedColormap(_TINTS), "vmin": -0.5, "vmax": len(_COLOURS) - 0.5}
    elif cells.count() and cells.min() < 0:
        look = {"cmap": "RdBu", "norm": CenteredNorm()} if cells.max() > 0 else {"cmap": "Reds_r"}
    else:
        look = {"cmap": "Blues"}
    extent = *panel.ends, -0.5, len(cells) - 0.5
    shown = axes.imshow(cells, origin="lower", extent=extent, aspect="auto", interpolation="nearest", **look)
    axes.set_facecolor(drawing.MUTED)
    axes.set_ylabel(_plain(panel.up, 40))
    _name_ticks(axes.yaxis, panel.rows)
    if is_named:
        names = [f"{panel.key} = {label}" for label in panel.labels]
        _legend(axes, [(Patch(color=colour), name) for colour, name in zip(_TINTS, names, strict=False)])
        return
    key = axes.figure.colorbar(shown, ax=axes, label=_plain(panel.key, 40), pad=0.02)
    key.outline.set_visible(False)
    if panel.labels:
        _name_ticks(key.ax.yaxis, panel.labels)


def _swings(axes: Any, panel: Swings) -> None:
    places = range(len(panel.names))
    bars = [axes.barh(places, np.subtract(ends, panel.middle), 0.6, panel.middle) for ends in panel.ends]
    axes.set_yticks(places, list(map(_plain, panel.names)))
    axes.use_sticky_edges = False
    axes.invert_yaxis()
    axes.axvline(panel.middle, color=drawing.INK, linewidth=1)
    _legend(axes, list(zip(bars, panel.sides, strict=True)))


def _bars(axes: Any, panel: Bars) -> None:
    places, slack = np.arange(len(panel.names)), np.subtract(panel.latest, panel.earliest)
    colours = [_COLOURS[bool(not room)] for room in slack]
    axes.barh(places, slack, 0.6, np.add(panel.earliest, panel.durations), color=_TINTS[-1])
    axes.barh(places, panel.durations, 0.6, panel.earliest, color=colours)
    axes.set_yticks(places, list(map(_plain, panel.names)))
    axes.set_xlim(left=0)
    axes.invert_yaxis()
    keys = (_COLOURS[1], "critical"), (_COLOURS[0], "can wait"), (_TINTS[-1], "slack")
    _legend(axes, [(Patch(color=colour), name) for colour, name in keys])


def _legend(axes: Any, keys: Sequence[tuple[Any, str]]) -> None:
    """Above the panel, where it hides nothing."""
    if keys:
        handles, names = [key for key, _ in keys], [_plain(name, 45) for _, name in keys]
        columns = max(int(14.5 * axes.figure.get_figwidth()) // (max(map(len, names)) + 8), 1)
        axes.legend(handles, names, loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, borderpad=0)


def _name_ticks(axis: Any, labels: Sequence[str]) -> None:
    axis.set_major_locator(MaxNLocator(_MOST_TICKS + 1, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
    axis.set_major_formatter(FuncFormatter(lambda at, _: _plain(labels[int(at)], 20) if 0 <= at < len(labels) else ""))


def _plain(text: str, most: int = _MOST_CHARACTERS) -> str:
    """Between two dollar signs, Matplotlib would read a formula."""
    return printable(text if len(text) <= most else f"{text[: most - 1]}…").replace("$", r"\$")


_PANELS: dict[type, Any] = {Lines: _lines, Heat: _heat, Swings: _swings, Bars: _bars}
