"""Draw parse trees, or a grammar's graph."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import numpy as np

from pmdsl.core import drawing
from pmdsl.core.arrays import Floats
from pmdsl.core.drawing import Diagram, card, cell, escaped
from pmdsl.core.trees import Tree
from pmdsl.kinds.pcfg.model import Grammar

MOST_TREES = 4
_MOST_SYMBOLS, _MOST_RULES, _MOST_NODES, _MOST_BARS = 24, 6, 160, 20


def trees(titled: Sequence[tuple[Tree, str]], caption: Sequence[str]) -> Diagram:
    """Side by side, as many as stay readable. The words of a small tree stand in one row."""
    sizes = np.cumsum([len(tree.nodes) for tree, _ in titled])
    titled = titled[: max(int(sizes.searchsorted(_MOST_NODES, "right")), 1)]
    graph = drawing.new_diagram(int(sizes[max(len(titled) - 1, 0)]) if titled else 0, caption)
    for name in ("nslimit", "nslimit1", "mclimit"):
        graph.graph_attr.pop(name, None)
    graph.attr(ordering="out", nodesep="0.12", ranksep="0.22", splines="line")
    graph.node_attr.update(shape="plaintext", height="0.2", width="0.2", margin="0.04,0.02", tooltip=" ")
    graph.edge_attr.update(arrowhead="none", tailport="s", headport="n")
    for number, (tree, title) in enumerate(titled):
        with graph.subgraph(name=f"cluster{number}") as part:
            part.attr(label=f"<{escaped(title)}>", fontsize="11", color=drawing.LINE, style="rounded")
            _add_tree(part, tree, f"t{number}_")
    return graph


def _add_tree(graph: Diagram, tree: Tree, prefix: str) -> None:
    nodes, bottom = tree.nodes, max(node.depth + (not node.is_word) for node in tree.nodes)
    for place, ((depth, label, is_word), children) in enumerate(zip(nodes, tree.children(), strict=True)):
        name, look = f"{prefix}{place}", {"style": "filled", "fillcolor": drawing.GIVEN} if is_word else {}
        graph.node(name, f"<{escaped(label)}>", **look)
        if not is_word and not children:
            graph.node(f"{name}e", "ε", fontcolor=drawing.MUTED)
            graph.edge(name, f"{name}e", style="dotted")
        for child in children:
            target = f"{prefix}{child}"
            length = bottom - depth if nodes[child].is_word and len(nodes) <= _MOST_NODES else 1
            if length > 1 and len(children) > 1:
                # The line bends and then drops, so that it crosses no sibling.
                graph.node(f"{target}b", shape="point", width="0", height="0")
                graph.edge(name, f"{target}b", headport="c")
                graph.edge(f"{target}b", target, minlen=str(length - 1), weight="8")
            else:
                graph.edge(name, target, minlen=str(length), weight="8" if len(children) == 1 else "1")


def following(words: Sequence[str], weights: Floats, caption: Sequence[str]) -> Diagram:
    shares, graph = weights / weights.sum(), drawing.new_diagram(1, caption)
    shown = (-shares).argsort(kind="stable")[: min(np.count_nonzero(shares), _MOST_BARS)].tolist()
    rows = [[cell(words[x], align="left"), drawing.bar_cell(shares[x]), cell(f"{shares[x]:.3g}")] for x in shown]
    graph.node("next", card("the next word", drawing.ASKED, rows), shape="plain", tooltip=" ")
    return graph


def grammar(grammar: Grammar, summary: str, tables: bool) -> Diagram:
    """Each symbol with its likeliest rules, and an arrow to each symbol that those use."""
    shown: dict[int, list[int]] = {}
    waiting = Counter({0: 1.0})
    while waiting and len(shown) < _MOST_SYMBOLS:
        head, weight = waiting.most_common(1)[0]
        first, last = grammar.firsts[head : head + 2]
        likeliest = (-grammar.chances[first:last]).argsort(kind="stable")[: 40 if tables else _MOST_RULES]
        shown[head] = (first + np.sort(likeliest)).tolist()
        for rule in shown[head]:
            waiting.update(
                {x: weight * grammar.chances[rule] for x in grammar.bodies[rule] if x >= 0 and x not in shown}
            )
        del waiting[head]
    graph = drawing.new_diagram(len(shown), [summary, *[f"the {len(shown)} most used symbols"] * bool(waiting)])
    for head, rules in shown.items():
        rows = [
            [
                cell(grammar.text_of(rule)[len(grammar.symbols[head]) + 1 :], align="left"),
                cell(f"{grammar.chances[rule]:.3g}", align="left"),
            ]
            for rule in rules
        ]
        if more := grammar.firsts[head + 1] - grammar.firsts[head] - len(rules):
            rows.append([cell(f"and {more:,} more")])
        label = card(grammar.symbols[head], drawing.PLAIN if head else drawing.ASKED, rows)
        graph.node(f"s{head}", label, shape="plain", tooltip=" ")
        used = dict.fromkeys(x for rule in rules for x in grammar.bodies[rule] if x in shown)
        graph.edges((f"s{head}", f"s{x}") for x in used)
    return graph
