"""Draw a decision problem: its states, its grid, its variables, or a POMDP's policy graph."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from pmdsl.core import drawing
from pmdsl.core.arrays import Floats, Ints
from pmdsl.core.drawing import Diagram, bar_cell, card, cell, escaped, heading, shade
from pmdsl.core.errors import Unsupported
from pmdsl.core.labels import At, base_of, label_text
from pmdsl.core.terms import mentioned
from pmdsl.kinds.mdp import plots
from pmdsl.kinds.mdp.model import Problem
from pmdsl.kinds.mdp.world import World, labels_of, text_of
from pmdsl.variables.timed.grid import Grid

if TYPE_CHECKING:
    from pmdsl.kinds.mdp.backends.solvers import Solved
    from pmdsl.kinds.mdp.base import DecisionModel
    from pmdsl.kinds.mdp.beliefs import Beliefs, Outlook

_MOST_ARROWS, _MOST_ROWS, _MOST_NODES, _MOST_BARS = 70, 110, 40, 4
_MOST_CELLS, _MOST_PLOTTED, _MOST_NUMBERED, _MOST_PAIRS = 10_000, 5_000_000, 24, 12
_ARROWS = "↑→↓←"
_BEST = "#d9480f"


def model(model: DecisionModel, tables: bool) -> Diagram:
    if grid := _grid_of(model) if not tables else None:
        return _map(grid, model.world, None, None, None, ())
    is_small = "world" in vars(model) or not isinstance(model.problem, Problem)
    if is_small and model.world.decisions.widths.sum() <= _MOST_ARROWS and not tables:
        return _states(model.world, None, None, ())
    return _variables(model)


def is_flat(world: World) -> bool:
    """Whether the states are better shown as a map than as a graph."""
    space = world.states
    return len(space.parts) == 2 and space.size > _MOST_PAIRS and math.prod(space.sizes) <= _MOST_PLOTTED


def is_line(world: World) -> bool:
    space = world.states
    return len(space.parts) == 1 and space.size > _MOST_PAIRS and space.domain_of(space.parts[0]).is_numeric


def solution(model: DecisionModel, solved: Solved, state: int | None, caption: Sequence[str], tables: bool) -> Diagram:
    world, (values, choices, *_) = model.world, solved.solution
    actions = np.append(solved.problem.actions, -1)[choices]
    if grid := _grid_of(model, most=_MOST_PLOTTED):
        return _map(grid, world, values, actions, state, caption)
    if is_flat(world):
        return _map(None, world, values, actions, state, caption)
    if is_line(world) and not tables:
        return plots.value_line(world, values, actions, caption)
    if solved.problem.widths[choices[choices >= 0]].sum() <= _MOST_ARROWS:
        return _states(world, solved, state, caption)
    stride, finite = math.ceil(len(values) / _MOST_ROWS), values[np.isfinite(values)]
    low, span = finite.min(initial=0), np.ptp(np.append(finite, 0)) or 1
    titles = *world.states.parts, ", ".join(world.actions.parts), "value", ""
    rows = [[heading(title, bgcolor=drawing.PLAIN, cellpadding=5) for title in titles]]
    for own in sorted({*range(0, len(values), stride), *([] if state is None else [state])}):
        look = {"bgcolor": drawing.ASKED} if own == state else {}
        action = text_of(world.actions, actions[own], False) if actions[own] >= 0 else ""
        texts = (
            *(label_text(x[0]) for x in labels_of(world.states, np.array([own])).values()),
            action,
            _value_text(values[own]),
        )
        rows.append(
            [
                *(cell(text, **look) for text in texts),
                bar_cell((values[own] - low) / span if np.isfinite(values[own]) else 0),
            ]
        )
    graph = drawing.new_diagram(1, [*caption, *[f"one state in every {stride:,}"] * (stride > 1)])
    graph.node("table", drawing.sheet(rows), shape="plain", tooltip=" ")
    return graph


def belief(model: DecisionModel, shares: Floats, caption: Sequence[str]) -> Diagram:
    if grid := _grid_of(model):
        return _map(grid, model.world, shares, None, None, caption)
    graph = drawing.new_diagram(1, caption)
    if grid := _grid_of(model, is_whole=False):
        columns = model.world.states.columns
        places = columns["X"] * grid.cells.shape[1] + columns["Y"]
        graph = _map(grid, model.world, np.bincount(places, shares)[places], None, None, caption)
    title = ", ".join(model.world.states.parts)
    graph.node("belief", card(title, drawing.ASKED, _bars(model.world, shares, 20)), shape="plain", tooltip=" ")
    return graph


def policy_graph(beliefs: Beliefs, start: Floats, outlook: Outlook, caption: Sequence[str]) -> Diagram:
    """A node is an action, with the first belief that leads to it. An arrow is an observation."""
    from pmdsl.engines.beliefs.graph import policy_graph
    from pmdsl.kinds.mdp.unfold import unfolded

    world, hidden = beliefs.world, beliefs.hidden
    if outlook.method == "point_based" and not outlook.left:
        found = policy_graph(hidden, outlook.plans[0], start, _MOST_NODES)
    elif outlook.method == "qmdp":
        raise Unsupported("`qmdp` has no plans to draw", hint="leave out `using`")
    else:
        found = unfolded(hidden, outlook.plans or beliefs.pruned(outlook.left), start, _MOST_NODES)
    key = f"bars: {', '.join(world.states.parts)}; arrows: {', '.join(world.signals.parts)}"
    graph = drawing.new_diagram(len(found.actions), [*caption, key, *[f"the first {_MOST_NODES} nodes"] * found.is_cut])
    graph.attr(rankdir="LR")
    graph.edge_attr.update(fontname="Helvetica", fontsize="10", fontcolor=drawing.INK)
    for node, (action, shares, edges) in enumerate(zip(found.actions, found.beliefs, found.edges, strict=True)):
        title, colour = text_of(world.actions, beliefs.actions[action], False), drawing.PLAIN if node else drawing.ASKED
        if not shares @ ~world.decisions.is_terminal:
            graph.node(f"n{node}", "end", peripheries="2", tooltip=" ")
            continue
        graph.node(f"n{node}", card(title, colour, _bars(world, shares, _MOST_BARS)), shape="plain", tooltip=" ")
        seen = {signal: target for signal, target in edges.items() if signal < world.signals.size}
        for target in dict.fromkeys(seen.values()):
            texts = [text_of(world.signals, signal, False) for signal, other in seen.items() if other == target]
            label = "any" if len(texts) == world.signals.size > 1 else " / ".join(texts[:4] + ["…"] * (len(texts) > 4))
            graph.edge(f"n{node}", f"n{target}", f"< {escaped(label)} >")
    return graph


def _bars(world: World, shares: Floats, most: int) -> list[list[str]]:
    shown = np.sort(
        (-shares).argsort(kind="stable")[: min(most, np.count_nonzero(shares) + (len(shares) == 2))]
    ).tolist()
    rows = [
        [cell(text_of(world.states, x, False), align="left"), bar_cell(shares[x]), cell(f"{shares[x]:.3g}")]
        for x in shown
    ]
    return rows + [[cell(f"and {np.count_nonzero(shares) - most:,} more")]] * bool(np.count_nonzero(shares) > most)


def _grid_of(model: DecisionModel, is_whole: bool = True, most: int = _MOST_CELLS) -> Grid | None:
    """The grid, if it is small enough to draw. `is_whole` asks that the state be a place on it and nothing more."""
    grid = model.problem.process.grid if isinstance(model.problem, Problem) else None
    fits = grid and model.frame and (model.frame.states == ["X", "Y"] or not is_whole)
    return grid if grid and fits and grid.cells.size <= most else None


def _value_text(value: float) -> str:
    return "?" if math.isnan(value) else f"{value:.3f}" if 0.01 <= abs(value) < 10 else f"{value:.4g}"


def _map(
    grid: Grid | None,
    world: World,
    values: Floats | None,
    actions: Ints | None,
    asked: int | None,
    caption: Sequence[str],
) -> Diagram:
    """A grid, or without one, a table of the two variables of the state."""
    space = world.states
    across, up = "XY" if grid else sorted(space.parts, key=lambda part: -space.domain_of(part).size)
    xs, ys = space.domain_of(across).texts, space.domain_of(up).texts
    width, height = len(xs), len(ys)
    if values is not None and actions is not None and max(width, height) > _MOST_NUMBERED:
        return plots.value_map(world, across, up, values, actions, caption)
    states = np.full((width, height), -1)
    states[space.columns[across], space.columns[up]] = np.arange(space.size)
    caption = [*caption, *[f"{across} across, {up} up"] * (grid is None)]
    has_numbers, finite = width <= _MOST_NUMBERED, np.zeros(1) if values is None else values[np.isfinite(values)]
    size = {"width": 52 if has_numbers else 14, "height": 44 if has_numbers else 14, "border": int(has_numbers)}
    rows = []
    for y in reversed(range(height)):
        rows.append([cell(ys[y])] * has_numbers)
        for x, state in enumerate(states[:, y].tolist()):
            lines, colour = (
                [str(grid.cells[x, y]).strip(".#") if grid else ""],
                "white" if state >= 0 else drawing.MUTED,
            )
            if state >= 0 and values is not None:
                value = values[state]
                colour = shade(
                    np.nan_to_num(abs(value)) / (np.abs(finite).max(initial=0) or 1),
                    drawing.RED if value < 0 else drawing.BLUE,
                )
                lines = [_value_text(value) if has_numbers and (actions is not None or value >= 0.0005) else ""]
                if actions is not None and actions[state] >= 0:
                    is_move = grid and list(world.actions.parts) == ["Move"]
                    lines = [
                        _ARROWS[actions[state]] if is_move else text_of(world.actions, actions[state], False),
                        *lines,
                    ]
            text = "<BR/>".join(escaped(line) for line in lines if line) or " "
            text = (
                f"<B>{text}</B>"
                if state >= 0 and (state == asked or world.decisions.is_terminal[state]) and text != " "
                else text
            )
            rows[-1].append(cell("", bgcolor=colour, cellpadding=0, **size).replace("> <", f">{text}<"))
    graph = drawing.new_diagram(1, caption)
    axis = [[cell(""), *(cell(text) for text in xs)]] * has_numbers
    graph.node("map", drawing.sheet(rows + axis), shape="plain", tooltip=" ")
    return graph


def _states(world: World, solved: Solved | None, asked: int | None, caption: Sequence[str]) -> Diagram:
    """A state leads to a box for each action, and that to each outcome. If that is too much, only the policy shows."""
    problem = solved.problem if solved else world.decisions
    best = set(solved.solution.choices.tolist()) if solved else set()
    choices = [x for x in range(len(problem.rewards)) if x in best or problem.widths.sum() <= _MOST_ARROWS]
    graph = drawing.new_diagram(
        problem.size + len(choices), caption or [f"The states of {', '.join(world.states.parts)}"]
    )
    graph.attr(rankdir="LR", nodesep="0.2")
    graph.edge_attr.update(fontname="Helvetica", fontsize="9", fontcolor=drawing.INK)
    for state in range(problem.size):
        is_terminal = bool(world.decisions.is_terminal[state])
        value = solved.solution.values[state] if solved else problem.worths[state] if is_terminal else None
        label = escaped(text_of(world.states, state, False)) + (
            "" if value is None else f"<BR/><B>{_value_text(value)}</B>"
        )
        is_marked = state == asked or (not solved and world.start is not None and world.start[state] > 0)
        colour = drawing.ASKED if is_marked else drawing.PLAIN
        graph.node(
            f"s{state}", f"<{label}>", style="filled", fillcolor=colour, peripheries=str(1 + is_terminal), tooltip=" "
        )
    for choice in choices:
        look = {"color": _BEST, "penwidth": "1.8"} if choice in best else {"color": drawing.LINE}
        action = text_of(world.actions, problem.actions[choice], False) if problem.actions[choice] >= 0 else "a mix"
        label = (
            f"<{escaped(action)}<BR/>{problem.rewards[choice]:+.4g}>"
            if abs(problem.rewards[choice]) > 1e-14
            else f"<{escaped(action)}>"
        )
        box = {"shape": "box", "style": "rounded", "fontsize": "9", "height": "0.2", "width": "0.3", "margin": "0.05"}
        graph.node(f"c{choice}", label, tooltip=" ", **box, **look)
        graph.edge(f"s{problem.owners[choice]}", f"c{choice}", arrowhead="none", **look)
        own = slice(*problem.starts[problem.rows[choice] : problem.rows[choice] + 2])
        targets, groups = np.unique(problem.targets[own], return_inverse=True)
        for target, chance in zip(targets.tolist(), np.bincount(groups, problem.chances[own]).tolist(), strict=True):
            graph.edge(f"c{choice}", f"s{target}", "" if chance > 1 - 1e-12 else f" {chance:.3g} ", **look)
    return graph


def _variables(model: DecisionModel) -> Diagram:
    """One step as a decision network: actions are boxes, and the reward a diamond."""
    problem, frame = model.problem, model.frame
    if frame and isinstance(problem, Problem):
        paid, actions = mentioned([clause.term for clause in problem.rewards]), frame.actions
        signals = [At(name, 1, True) for name in frame.signals]
        ending = mentioned([term for clause in problem.terminals for term in (clause.term, clause.worth)])
        ending = [x for x in frame.results if base_of(x) in ending]
        parents = {rule.name: rule.parents for rule in frame.rules([*frame.results, *signals, *paid])}
        names = [*frame.states, *actions, *parents]
    else:
        ending = []
        paid, actions, signals = ["State", "Action"], ["Action"], [At("Obs", 1, True)] * (model.kind == "pomdp")
        parents = {"State'": ("State", "Action")} | dict.fromkeys(signals, ("Action", "State'"))
        names = [*paid, *parents]
    graph = drawing.new_diagram(len(names), [f"One step of {model.name}: {model.summary()}"])
    graph.attr(rankdir="LR")
    ids = {name: f"v{number}" for number, name in enumerate(names)}
    states = frame.states if frame else ["State", "State'"]
    for name in names:
        colour = drawing.GIVEN if name in signals else drawing.ASKED if base_of(name) in states else drawing.PLAIN
        shape = "box" if name in actions else "ellipse"
        graph.node(ids[name], f"<{escaped(name)}>", shape=shape, style="filled", fillcolor=colour, tooltip=" ")
        graph.edges((ids[parent], ids[name]) for parent in parents.get(name, ()))
    for title, sources in {"reward": paid, "terminal": ending}.items():
        if sources or (title == "reward" and len(problem.rewards)):
            graph.node(title, title, shape="diamond", style="filled", fillcolor=drawing.FORCED, tooltip=" ")
            graph.edges((ids[name], title) for name in sources)
    return graph
