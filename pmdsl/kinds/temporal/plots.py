"""Posteriors over time as a plot: a mean with its band, a line for each value, or a shaded row for each."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np

from pmdsl.core.arrays import Array, Floats, Ints
from pmdsl.core.labels import Domain, number_in
from pmdsl.core.plots import Heat, Line, Lines, Panel, Plot
from pmdsl.kinds.temporal.given import Given

_MOST_POINTS = 1000
_MOST_LINES, _MOST_ROWS = 4, 300
_TAIL = 0.025


def over_time(given: Given, steps: range, tables: Mapping[str, Array], caption: Sequence[str]) -> Plot:
    """A long sequence is shown by stretches: the mean of each, in a band that holds all its steps' bands."""
    stride = math.ceil(len(steps) / _MOST_POINTS)
    firsts = np.arange(0, len(steps), stride)
    xs = steps[0] + firsts + stride // 2
    panels = {
        name: _panel(name, given.process.domain(name), np.asarray(table, np.float64), firsts, xs)
        for name, table in tables.items()
    }
    for name, track in given.tracks.items():
        shown = steps[stride // 2 :: stride]
        seen = [track.at(step) for step in shown] if track.is_number and name not in tables else []
        if all(value is None for value in seen):
            continue
        readings = Line(name, np.array(shown), np.array(seen, np.float64), "points")
        read = _reading_of(given, name)
        if isinstance(panel := panels.get(read), Lines) and _is_on_scale(readings, panel.lines[0]):
            panels[read] = panel._replace(lines=[*panel.lines, readings])
        else:
            panels[name] = Lines(name, [readings._replace(name="")])
    return Plot(caption, "step" + f", in stretches of {stride:,}" * (stride > 1), list(panels.values()))


def _reading_of(given: Given, name: str) -> str:
    """The one variable that this one depends on, if there is only one."""
    parents: Sequence[str] = getattr(given.process.streams[name].rule, "parents", ())
    return parents[0] if len(parents) == 1 else ""


def _is_on_scale(readings: Line, mean: Line) -> bool:
    if mean.band is None:
        return False
    gaps = np.asarray(readings.ys) - np.asarray(mean.ys)[: len(readings.ys)]
    return bool(np.nanmedian(np.abs(gaps)) <= np.ptp(np.concatenate(mean.band)))


def _panel(name: str, domain: Domain, table: Floats, firsts: Ints, xs: Ints) -> Panel:
    def means(values: Floats) -> Floats:
        return np.asarray((np.add.reduceat(values, firsts).T / np.diff(firsts, append=len(values))).T)

    def banded(title: str, mean: Floats, low: Floats, high: Floats) -> Lines:
        band = np.minimum.reduceat(low, firsts), np.maximum.reduceat(high, firsts)
        return Lines(name, [Line(title, xs, means(mean), "dotted" if len(xs) <= 30 else "plain", band)])

    if domain.is_real:
        mean, sd = table.T
        return banded("mean ± 2 sd", mean, mean - 2 * sd, mean + 2 * sd)
    if domain.size <= _MOST_LINES:
        places = range(domain.size) if domain.true_at is None else [domain.true_at]
        lines = [Line(f"{name} = {domain.texts[place]}", xs, means(table[:, place])) for place in places]
        return Lines("probability", lines, is_share=True)
    if domain.size > _MOST_ROWS and domain.is_numeric:
        numbers = np.array([float(number_in(label)) for label in domain.labels])
        order = numbers.argsort()
        running = table[:, order].cumsum(axis=1)
        low, high = (numbers[order][(running >= share).argmax(axis=1)] for share in (_TAIL, 1 - _TAIL))
        return banded("mean, and the middle 95%", table @ numbers, low, high)
    shares = means(table)
    places = np.sort((-shares.max(axis=0)).argsort(kind="stable")[:_MOST_ROWS]).tolist()
    half = (xs[1] - xs[0]) / 2 if len(xs) > 1 else 0.5
    rows = [domain.texts[place] for place in places]
    return Heat(name, shares[:, places].T, rows, (xs[0] - half, xs[-1] + half), "probability")
