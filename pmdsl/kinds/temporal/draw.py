"""Draw a model over time: its slices, its states, a trellis, posteriors by step, or a map."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise

import numpy as np

from pmdsl.core import drawing, limits
from pmdsl.core.arrays import Array, Flags, Floats
from pmdsl.core.drawing import Diagram, cell, escaped, heading, shade
from pmdsl.core.labels import base_of, label_text
from pmdsl.kinds.bayes.draw import Marks, add_node
from pmdsl.kinds.temporal.chain import Chain
from pmdsl.kinds.temporal.explain import evidence_at, score_text
from pmdsl.kinds.temporal.given import Given
from pmdsl.kinds.temporal.paths import BestPath
from pmdsl.variables.model import Variable
from pmdsl.variables.timed.grid import Grid
from pmdsl.variables.timed.model import Process, lag_of, lagged
from pmdsl.variables.timed.vocabulary import ByStream

MOST_STATES = 40
_MOST_TRELLIS_STEPS, _MOST_TRELLIS_STATES = 16, 8
_MOST_ROWS = 24
_PATH = "#d9480f"


def slices(
    process: Process, caption: Sequence[str], tables: bool, asked: Collection[str] = (), seen: Collection[str] = ()
) -> Diagram:
    """The variables of one step, and of as many steps before as its rules look back."""
    rules = {name: stream.rule for name, stream in process.streams.items() if stream.role != "static" and stream.rule}
    lags = sorted({0, 1, *(lag_of(parent) for rule in rules.values() for parent in rule.parents)}, reverse=True)
    graph = drawing.new_diagram(len(process.streams) * len(lags), caption)
    graph.attr(newrank="true", nodesep="0.45")
    domains = ByStream({name: stream.domain for name, stream in process.streams.items()})
    numbers = {name: number for number, name in enumerate(process.streams)}
    statics = [name for name, stream in process.streams.items() if stream.role == "static"]
    seen = {*seen, *(name for name, stream in process.streams.items() if stream.role == "observed")}

    def node(name: str, lag: int = 0) -> str:
        return f"v{numbers[base_of(name)]}_{0 if name in statics else lag + lag_of(name)}"

    def add(holder: Diagram, name: str, lag: int) -> None:
        stream = process.streams[name]
        if stream.role == "action":
            colour = drawing.GIVEN if name in seen else drawing.PLAIN
            holder.node(
                node(name, lag), f"<{escaped(name)}>", shape="box", style="filled", fillcolor=colour, tooltip=" "
            )
            return
        rule: Variable = stream.rules[0] if name in statics else rules[name]
        has_table = tables and not lag and not (process.grid and rule.span is process.grid.span)
        marks = Marks(asked, dict.fromkeys(seen, ""))
        add_node(holder, node(name, lag), rule, marks, domains if has_table else None)

    for name in statics:
        add(graph, name, 0)
        graph.edges((node(parent), node(name)) for parent in process.streams[name].rules[0].parents)
    changing = [name for name in process.streams if name not in statics]
    # One variable over its readings is drawn as the textbook does. More are clearer flowing from left to right.
    is_ladder = len(changing) <= 2
    used = {parent for rule in rules.values() for parent in rule.parents}
    cells = {(name, lag) for name in changing for lag in lags if is_ladder or not lag or lagged(name, lag) in used}
    cells |= {
        (name, lag)
        for name in process.actions
        for lag in lags
        if any(name in rules[x].parents for x, at in cells if at == lag and x in rules)
    }
    for lag in lags:
        with graph.subgraph(name=f"cluster{lag}") as cluster:
            cluster.attr(label=f"t − {lag}" if lag else "t", color=drawing.LINE, style="rounded,dashed", fontsize="12")
            for name in (name for name in changing if (name, lag) in cells):
                add(cluster, name, lag)
    for name, lag in sorted(cells):
        for parent in rules[name].parents if name in rules else ():
            if parent in statics or (base_of(parent), lag + lag_of(parent)) in cells:
                graph.edge(
                    node(parent, lag), node(name, lag), constraint=str(not (is_ladder and lag_of(parent))).lower()
                )
    graph.attr(rankdir="TB" if is_ladder else "LR", ranksep="0.45" if is_ladder else "0.55")
    for name in changing if is_ladder else ():
        with graph.subgraph() as row:
            row.attr(rank="same")
            for older, newer in pairwise(lags):
                row.edge(node(name, older), node(name, newer), style="invis")
    for older, newer in () if is_ladder else pairwise(lags):
        # A point between two slices keeps the whole of the older one on the left.
        graph.node(gate := f"gate{newer}", shape="point", style="invis")
        for name, lag in sorted(cells):
            if lag in (older, newer):
                graph.edge(*(node(name, lag), gate)[:: 1 if lag == older else -1], style="invis", weight="0")
    if process.grid and process.grid.cells.size <= limits.DIAGRAM_NODES:
        graph.node("map", _map(process.grid, None), shape="plain", tooltip=" ")
    return graph


def states(chain: Chain, caption: Sequence[str], values: Floats | None = None, goals: Flags | None = None) -> Diagram:
    """The state diagram. It has a number in each state if there are `values`, and otherwise shows the start."""
    moves = chain.moves
    matrix = moves.matrices[-1]
    is_start = (
        moves.prior > 0 if len(moves.matrices) == 1 and not chain.process.unstarted else np.zeros(moves.size, bool)
    )
    graph = drawing.new_diagram(moves.size, caption or [f"The states of {chain.state_title}"])
    limits.require(len(matrix.chances), limits.DIAGRAM_NODES, "arrows in a state diagram")
    graph.attr(rankdir="LR")
    graph.edge_attr.update(fontname="Helvetica", fontsize="10", fontcolor=drawing.INK)
    for state, name in enumerate(chain.state_names(np.arange(moves.size))):
        below = f"start {moves.prior[state]:.3g}" if is_start[state] else ""
        if values is not None:
            below = "never" if values[state] == math.inf else f"{values[state]:.3g}"
        label = escaped(name) + f'<BR/><FONT POINT-SIZE="9">{below}</FONT>' * bool(below)
        is_goal = goals is not None and bool(goals[state])
        colour = drawing.GIVEN if is_goal else drawing.ASKED if values is None and is_start[state] else drawing.PLAIN
        graph.node(
            f"s{state}", f"<{label}>", style="filled", fillcolor=colour, peripheries=str(1 + is_goal), tooltip=" "
        )
    for source, target, chance in zip(matrix.sources.tolist(), matrix.targets.tolist(), matrix.chances, strict=True):
        text = f"{chance:.3g}" if not 0.9995 <= chance < 1 - 1e-12 else f"{chance:.8g}"
        # Laying every arrow out forwards keeps the states in their order.
        ends, way = (f"s{min(source, target)}", f"s{max(source, target)}"), "back" if source > target else "forward"
        graph.edge(*ends, f" {text} ", dir=way, penwidth=f"{0.6 + 1.4 * chance:.2f}")
    return graph


def trellis(best: BestPath, caption: Sequence[str]) -> Diagram:
    """Each value's best probability at each step, with the step that gave it, and the best path in colour."""
    shown, timeline = best.shown(_MOST_TRELLIS_STEPS, _MOST_TRELLIS_STATES), best.run.timeline
    graph = drawing.new_diagram(shown.scores.size, caption)
    graph.attr(layout="neato", splines="line")
    left = -0.7 - 0.05 * min(max(map(len, [shown.title, *shown.names])), 60)
    for row, name in enumerate([shown.title, *shown.names], -1):
        label = f"<<B>{escaped(name)}</B>>" if row >= 0 else f"<{escaped(name)}>"
        graph.node(f"r{row + 1}", label, shape="plain", pos=f"{left},{-0.7 * row}!")
    size = {"width": "0.85", "height": "0.36", "fixedsize": "true", "fontsize": "10", "style": "filled", "tooltip": " "}
    for column, chosen in enumerate(shown.path.tolist()):
        seen = [text.partition(" = ")[2] or text for text in evidence_at(timeline, timeline.position(column + 1))]
        title = f"<<B>{column + 1}</B><BR/>{escaped(textwrap.shorten(', '.join(seen) or '?', 16, placeholder='…'))}>"
        graph.node(f"t{column}", title, shape="plain", pos=f"{1.25 * column},0.7!")
        for row, (score, source) in enumerate(zip(shown.scores[:, column], shown.sources[:, column], strict=True)):
            line = {"color": _PATH, "penwidth": "2.2"} if row == chosen else {"color": drawing.LINE}
            look = {"fillcolor": drawing.GIVEN if row == chosen else drawing.PLAIN, **line, **size}
            graph.node(f"n{column}_{row}", score_text(score, 3), pos=f"{1.25 * column},{-0.7 * row}!", **look)
            if source >= 0:
                graph.edge(f"n{column - 1}_{source}", f"n{column}_{row}", **line)
    if timeline.steps[-1] > len(shown.path):
        graph.node("more", f"… to step {timeline.steps[-1]:,}", shape="plain", pos=f"{1.25 * len(shown.path)},0.7!")
    return graph


def by_step(given: Given, steps: range, tables: Mapping[str, Array], caption: Sequence[str]) -> Diagram:
    """For a few steps: a row of numbers for each value, shaded by its probability."""
    rows = [[heading("step"), *(heading(f"{step:,}") for step in steps)]]
    for name, track in given.tracks.items():
        values = ["?" if (x := track.at(step)) is None else label_text(track.label_at(x))[:12] for step in steps]
        rows.append([heading(name, bgcolor=drawing.GIVEN), *(cell(text, bgcolor=drawing.GIVEN) for text in values)])
    for name, table in tables.items():
        domain, numbers = given.process.domain(name), table.astype(np.float64)
        for place in np.sort((-numbers.max(axis=0)).argsort(kind="stable")[:_MOST_ROWS]).tolist():
            title = f"{name} {('mean', 'sd')[place]}" if domain.is_real else f"{name} = {domain.texts[place]}"
            cells = [
                cell(f"{x:.4g}", width=48)
                if domain.is_real
                else cell(drawing.chance_text(x), bgcolor=shade(x), width=48)
                for x in numbers[:, place]
            ]
            rows.append([cell(title, align="left"), *cells])
    graph = drawing.new_diagram(1, caption)
    graph.node("table", drawing.sheet(rows), shape="plain", tooltip=" ")
    return graph


def on_map(grid: Grid, shares: Floats, caption: Sequence[str]) -> Diagram:
    graph = drawing.new_diagram(grid.cells.size // 10, caption)
    graph.node("map", _map(grid, shares), shape="plain", tooltip=" ")
    return graph


def _map(grid: Grid, shares: Floats | None) -> str:
    width, height = grid.cells.shape
    is_small = shares is not None and width <= 30
    size = {"width": 38 if is_small else 18, "height": 30 if is_small else 18, "border": 1}
    rows = []
    for y in reversed(range(height)):
        rows.append([cell(str(y + 1))])
        for x in range(width):
            text, colour = str(grid.cells[x, y]).strip(".#"), "white" if grid.is_free[x, y] else drawing.MUTED
            if shares is not None and grid.is_free[x, y]:
                text = f"{shares[x, y]:.2f}" if is_small and shares[x, y] >= 0.005 else ""
                colour = shade(shares[x, y] / shares.max())
            rows[-1].append(cell(text, bgcolor=colour, **size))
    return drawing.sheet([*rows, [cell(""), *(cell(str(x + 1)) for x in range(width))]])
