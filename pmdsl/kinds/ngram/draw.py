"""Diagrams: the commonest transitions, a text as a chain, and a distribution as bars."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pmdsl.core import drawing
from pmdsl.core.drawing import Diagram
from pmdsl.kinds.ngram.counts import NOTHING, Counts, Smoothing
from pmdsl.kinds.ngram.tokens import BREAK, START

_ARROWS, _BARS, _ACROSS = 30, 20, 8


def model(counts: Counts, smoothing: Smoothing, caption: Sequence[str]) -> Diagram:
    """The commonest pairs of tokens, each with the chance of the second given the first alone."""
    length = int(counts.order > 1 and len(counts.levels[1].grams) > 0)
    seen = counts.levels[length].counts[0, :-1]
    grams = counts.spelt(length)[np.argsort(-seen, kind="stable")[: _ARROWS if length else _BARS]]
    histories = np.full((len(grams), counts.order - 1), NOTHING)
    histories[:, :length] = grams[:, :length]
    chances = counts.chances(histories, grams[:, -1], smoothing).tolist()
    if not length:
        rows = [(counts.tokens[code], p) for code, p in zip(grams[:, 0], chances, strict=True)]
        return bars("the commonest tokens", rows, caption)
    which = f"the {len(grams)} commonest of {len(seen):,} pairs" if len(grams) < len(seen) else "each pair seen"
    graph = drawing.new_diagram(2 * len(grams), [*caption, f"P(next | one token), for {which}"])
    graph.attr(rankdir="LR")
    nodes: dict[str, str] = {}
    for (first, second), p in zip(grams.tolist(), chances, strict=True):
        pair = START if first == BREAK else counts.tokens[first], counts.tokens[second]
        for token, code in zip(pair, (first, second), strict=True):
            if token not in nodes:
                nodes[token] = f"n{len(nodes)}"
                _node(graph, nodes[token], token, drawing.GIVEN if code == BREAK else drawing.PLAIN)
        _arrow(graph, nodes[pair[0]], nodes[pair[1]], p)
    return graph


def chain(context: str, tokens: Sequence[tuple[str, float]], whole: int, caption: Sequence[str]) -> Diagram:
    """A text in lines, with each token's chance under it."""
    rows = []
    for start in range(0, len(tokens), _ACROSS):
        line = tokens[start : start + _ACROSS]
        first = drawing.cell("" if start else context, bgcolor="white" if start or not context else drawing.GIVEN)
        rows.append([first, *(drawing.heading(token, bgcolor=drawing.PLAIN) for token, _ in line)])
        rows.append([drawing.cell(""), *(drawing.cell(f"{p:.3g}", bgcolor=drawing.shade(p**0.3)) for _, p in line)])
        rows.append(
            [drawing.cell(f"… and {whole - len(tokens):,} more" if start + _ACROSS >= len(tokens) < whole else "")]
        )
    graph = drawing.new_diagram(1, caption)
    graph.node("text", drawing.sheet(rows or [[drawing.cell("no tokens")]]), shape="plain")
    return graph


def bars(title: str, tokens: Sequence[tuple[str, float]], caption: Sequence[str]) -> Diagram:
    most = max(p for _, p in tokens) or 1
    rows = [
        [drawing.cell(token, align="LEFT"), drawing.bar_cell(p / most), drawing.cell(f"{p:.3g}", align="RIGHT")]
        for token, p in tokens[:_BARS]
    ]
    graph = drawing.new_diagram(1, caption)
    graph.node("tokens", drawing.card(title, drawing.ASKED, rows), shape="plain")
    return graph


def _node(graph: Diagram, name: str, token: str, colour: str) -> None:
    graph.node(name, f"<{drawing.escaped(token)}>", shape="box", style="rounded,filled", fillcolor=colour, height="0.3")


def _arrow(graph: Diagram, tail: str, head: str, p: float) -> None:
    graph.edge(tail, head, f"{p:.2g}", penwidth=f"{0.7 + 3 * p:.2f}", fontname="Helvetica", fontsize="10")
