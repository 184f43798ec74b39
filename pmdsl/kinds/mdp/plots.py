"""The plots of a decision problem: values over one or two variables, and how an agent learns."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from pmdsl.core.arrays import Floats, Ints
from pmdsl.core.plots import Heat, Line, Lines, Plot
from pmdsl.core.shapes import Table
from pmdsl.kinds.mdp.world import World, text_of


def value_line(world: World, values: Floats, actions: Ints, caption: Sequence[str]) -> Plot:
    """For a state that is one number."""
    (part,) = world.states.parts
    numbers = world.states.domain_of(part).column[world.states.columns[part]]
    xs, (places, labels) = (
        np.sort(numbers if numbers.dtype.kind == "i" else numbers.astype(float)),
        _used(world, actions),
    )
    order = numbers.argsort()
    worth = Lines("value", [Line("", xs, _finite(values)[order], "dotted" if len(xs) < 60 else "plain")])
    chosen = Lines(f"best {', '.join(world.actions.parts)}", [Line("", xs, places[order], "steps")], labels=labels)
    return Plot(caption, part, [worth, chosen])


def value_map(world: World, across: str, up: str, values: Floats, actions: Ints, caption: Sequence[str]) -> Plot:
    """For a state of two variables."""
    space = world.states
    columns, rows = space.domain_of(across).texts, space.domain_of(up).texts

    def panel(numbers: Floats, key: str, labels: Sequence[str] = ()) -> Heat:
        cells = np.full((len(rows), len(columns)), math.nan)
        cells[space.columns[up], space.columns[across]] = numbers
        return Heat(up, cells, rows, (-0.5, len(columns) - 0.5), key, labels, is_map=True)

    places, labels = _used(world, actions)
    panels = [panel(_finite(values), "value"), panel(places, ", ".join(world.actions.parts), labels)]
    return Plot(caption, across, panels, columns)


def learning_curve(table: Table, optimum: float, caption: Sequence[str]) -> Plot:
    episodes, values, estimates = (np.array(table.columns[name], np.float64) for name in table.columns)
    lines = [
        Line("what its policy is worth", episodes, _finite(values), "dotted"),
        Line("what it believes", episodes, _finite(estimates), "dotted"),
        Line("the optimum", episodes[[0, -1]], [optimum] * 2, "level"),
    ]
    gaps = ["a gap is a policy that may never end, or a start not yet met"] * (
        not np.isfinite(values + estimates).all()
    )
    return Plot([*caption, *gaps], "episodes", [Lines("value from the start", lines)], is_log=True)


def _finite(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, math.nan)


def _used(world: World, actions: Ints) -> tuple[Floats, list[str]]:
    """Each action's position among those to show. Numbers keep their gaps, so that the axis is to scale."""
    used = np.unique(actions[actions >= 0])
    if len(used) > 2 and len(world.actions.parts) == 1 and world.actions.domain_of(world.actions.parts[0]).is_numeric:
        used = np.arange(used[0], used[-1] + 1)
    places = np.where(actions >= 0, used.searchsorted(actions), math.nan)
    return places, [text_of(world.actions, action, False) for action in used.tolist()]
