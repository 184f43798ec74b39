"""Draw a model over time: its slices, its states, a trellis, posteriors by step, or a map."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise

import numpy as np

from pmdsl.core import drawing, limits
from pmdsl.core.arrays import Array, Flags, Floats, Ints
from pmdsl.core.drawing import Diagram, cell, escaped, heading
from pmdsl.core.labels import base_of, label_text
from pmdsl.engines.chains.scaled import NEVER
from pmdsl.kinds.bayes.draw import Marks, add_node, share_text
from pmdsl.kinds.temporal.chain import Chain
from pmdsl.kinds.temporal.explain import evidence_at, trellis_states
from pmdsl.kinds.temporal.given import Given
from pmdsl.kinds.temporal.run import Run
from pmdsl.variables.model import Variable
from pmdsl.variables.timed.grid import Grid
from pmdsl.variables.timed.model import Process, lag_of
from pmdsl.variables.timed.vocabulary import ByStream

MOST_STATES = 40
_MOST_TRELLIS_STEPS, _MOST_TRELLIS_STATES = 16, 8
_MOST_COLUMNS, _MOST_ROWS, _MOST_NUMBERED = 120, 24, 20
_PATH = "#d9480f"
_HEAT = np.array([[255, 255, 255], [59, 125, 216]])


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
    for lag in lags:
        with graph.subgraph(name=f"cluster{lag}") as cluster:
            cluster.attr(label=f"t − {lag}" if lag else "t", color=drawing.LINE, style="rounded,dashed", fontsize="12")
            for name in (name for name in process.streams if name not in statics):
                add(cluster, name, lag)
    for name, rule in rules.items():
        for parent, lag in ((x, lag) for x in rule.parents for lag in lags if x in statics or lag + lag_of(x) in lags):
            graph.edge(node(parent, lag), node(name, lag), constraint=str(not lag_of(parent)).lower())
    for name in (name for name in process.streams if name not in statics):
        with graph.subgraph() as row:
            row.attr(rank="same")
            row.node(node(name, lags[0]))
            for older, newer in pairwise(lags):
                row.edge(node(name, older), node(name, newer), style="invis")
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
        graph.edge(f"s{source}", f"s{target}", f" {text} ", penwidth=f"{0.6 + 1.4 * chance:.2f}")
    return graph


def trellis(run: Run, scores: Floats, path: Ints, caption: Sequence[str]) -> Diagram:
    """Each state's best probability at each step, with the step that gave it, and the best path in colour."""
    chain, moves, first = run.chain, run.trellis.moves, 1 - run.chain.process.first
    last = min(first + _MOST_TRELLIS_STEPS, len(path))
    shown = trellis_states(scores[first:last], path[first:last], _MOST_TRELLIS_STATES).tolist()
    graph = drawing.new_diagram(len(shown) * (last - first), caption)
    graph.attr(layout="neato", splines="line")
    names = chain.state_names(np.array(shown))
    for row, name in enumerate(names):
        graph.node(
            f"r{row}",
            f"<<B>{escaped(name)}</B>>",
            shape="plain",
            pos=f"{-0.6 - 0.05 * max(map(len, names))},{-0.7 * row}!",
        )
    kinds = run.timeline.kinds(0, last, chain.general)
    for position in range(first, last):
        x, seen = (
            1.25 * (position - first),
            [text.partition(" = ")[2] or text for text in evidence_at(run.timeline, position)],
        )
        title = f"<B>{run.timeline.steps[position]}</B><BR/>{escaped(', '.join(seen)[:16] or '?')}"
        graph.node(f"t{position}", f"<{title}>", shape="plain", pos=f"{x},0.6!")
        for row, state in enumerate(shown):
            score, is_best = scores[position, state], state == path[position]
            look = (
                {"fillcolor": drawing.GIVEN, "color": _PATH, "penwidth": "2"}
                if is_best
                else {"fillcolor": drawing.PLAIN}
            )
            text = "0" if score < NEVER / 2 else f"{math.exp(score):.3g}" if -700 < score < 700 else f"e^{score:.0f}"
            size = {"width": "0.8", "height": "0.36", "fixedsize": "true", "fontsize": "10", "tooltip": " "}
            graph.node(f"n{position}_{state}", text, style="filled", pos=f"{x},{-0.7 * row}!", **size, **look)
            if position > first and score > NEVER / 2:
                own = slice(*moves.starts[kinds[position] - 1, state : state + 2])
                source = moves.sources[own][(scores[position - 1, moves.sources[own]] + moves.logs[own]).argmax()]
                if source in shown:
                    look = {"color": _PATH, "penwidth": "2.5"} if is_best else {"color": drawing.LINE}
                    graph.edge(f"n{position - 1}_{source}", f"n{position}_{state}", **look)
    if last < len(path):
        graph.node("more", f"… to step {run.timeline.steps[-1]:,}", shape="plain", pos=f"{1.25 * (last - first)},0.6!")
    return graph


def by_step(given: Given, steps: range, tables: Mapping[str, Array], caption: Sequence[str]) -> Diagram:
    """A row for each value, shaded by its probability. A long sequence is shown by the means of equal stretches."""
    stride = math.ceil(len(steps) / _MOST_COLUMNS)
    firsts = np.arange(0, len(steps), stride)
    has_numbers = len(steps) <= _MOST_NUMBERED
    marked = firsts if has_numbers else firsts[::10]
    spans = np.diff(np.append(marked, firsts[-1] + stride)) // stride
    rows = [
        [
            heading("step"),
            *(
                heading(f"{steps[at]:,}", colspan=span, align="center" if has_numbers else "left")
                for at, span in zip(marked, spans, strict=True)
            ),
        ]
    ]
    for name, track in given.tracks.items() if has_numbers else ():
        values = ["?" if (x := track.at(step)) is None else label_text(track.label_at(x))[:12] for step in steps]
        rows.append([heading(name, bgcolor=drawing.GIVEN), *(cell(text, bgcolor=drawing.GIVEN) for text in values)])
    for name, table in tables.items():
        domain = given.process.domain(name)
        means = np.add.reduceat(table.astype(np.float64), firsts) / np.diff(np.append(firsts, len(steps)))[:, None]
        for place in np.sort((-means.max(axis=0)).argsort(kind="stable")[:_MOST_ROWS]).tolist():
            own = means[:, place]
            title = f"{name} {('mean', 'sd')[place]}" if domain.is_real else f"{name} = {domain.texts[place]}"
            shades = (own - own.min()) / (np.ptp(own) or 1) if domain.is_real else own
            if domain.is_real and not has_numbers:
                title += f", {own.min():.4g} to {own.max():.4g}"
            texts = [f"{x:.4g}" if domain.is_real else share_text(x) for x in own]
            cells = [
                cell(text, bgcolor=_shade(x))
                if has_numbers
                else f'<TD WIDTH="7" CELLPADDING="0" BGCOLOR="{_shade(x)}"></TD>'
                for text, x in zip(texts, shades, strict=True)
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
                colour = _shade(shares[x, y] / shares.max())
            rows[-1].append(cell(text, bgcolor=colour, **size))
    return drawing.sheet([*rows, [cell(""), *(cell(str(x + 1)) for x in range(width))]])


def _shade(share: float) -> str:
    return "#{:02x}{:02x}{:02x}".format(
        *np.rint(_HEAT[0] + 0.85 * min(max(share, 0), 1) * (_HEAT[1] - _HEAT[0])).astype(int)
    )
