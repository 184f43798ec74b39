"""Diagrams of a problem's actions, and of plans: their causal links, their branches or their refinements."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from pmdsl.core import drawing
from pmdsl.core.drawing import Diagram, escaped
from pmdsl.engines.logic.closed import atom_text
from pmdsl.engines.logic.formulas import atoms_in
from pmdsl.kinds.planning.backends.found import Move, Part
from pmdsl.kinds.planning.compile import Compiled, changes_in
from pmdsl.kinds.planning.links import order_of
from pmdsl.kinds.planning.task import Action, Task, bits

_UNDOES = {"color": "#c2410c", "style": "dashed"}
_MOST_LABELLED_STEPS = 25
_MOST_LINES = 4


def _box(graph: Diagram, id_: str, text: str, colour: str = drawing.ASKED, **look: str) -> None:
    own = {"shape": "box", "style": "filled,rounded", "height": "0.3", "fillcolor": colour, "tooltip": " "}
    graph.node(id_, f"<{escaped(text)}>", **own | look)


def _label(lines: Sequence[str]) -> dict[str, str]:
    shown = [*lines[: _MOST_LINES - 1], f"and {len(lines) - _MOST_LINES + 1} more"] if lines[_MOST_LINES:] else lines
    text = "".join(f' {escaped(line)}<BR ALIGN="LEFT"/>' for line in shown)
    return {"label": f"<{text}>", "fontsize": "9", "fontname": "Helvetica", "fontcolor": drawing.MUTED} if lines else {}


def model(compiled: Compiled, caption: Sequence[str] = ()) -> Diagram:
    """An arrow leads from what an action needs, and to what it makes true, or dashed to what it makes false."""
    graph = drawing.new_diagram(len(compiled.operators) + len(compiled.predicates), caption)
    graph.attr(rankdir="LR")
    facts = {name: f"p{number}" for number, name in enumerate(compiled.predicates)}
    actions = {name: f"a{number}" for number, name in enumerate(compiled.operators)}
    wanted = {atom[0] for atom in atoms_in([compiled.goal])}
    for name, id_ in facts.items():
        _box(graph, id_, name, drawing.GIVEN if name in wanted else drawing.PLAIN, shape="ellipse")
    for name, operator in compiled.operators.items():
        _box(
            graph,
            actions[name],
            atom_text((name, *((x,) for x in operator.types))),
            peripheries=str(1 + bool(operator.methods)),
        )
        changes = list(changes_in(operator.effect))
        tests = [operator.require, *(x[1] for _, _, around in changes for x in around if x[0] == "=>")]
        for predicate in dict.fromkeys(atom[0] for atom in atoms_in([*tests, *(x.when for x in operator.methods)])):
            if predicate in facts:
                graph.edge(facts[predicate], actions[name], color=drawing.LINE)
        for truth, predicate in dict.fromkeys((truth, atom[0]) for truth, atom, _ in changes):
            graph.edge(actions[name], facts[predicate], **({"color": "#1f5fbf"} if truth else _UNDOES))
        for atom in operator.observes:
            graph.edge(facts[atom[0]], actions[name], style="dotted", **_label(["observed"]))
        for step in dict.fromkeys(step[0] for method in operator.methods for step in method.steps):
            graph.edge(actions[name], actions[step], arrowhead="empty")
    return graph


def causal_links(task: Task, plan: Sequence[Action], caption: Sequence[str]) -> Diagram:
    """A dashed arrow keeps a step from undoing a link. A long plan shows only what comes straight before each step."""
    graph, order = drawing.new_diagram(len(plan) + 2, caption), order_of(task, plan)
    graph.attr(ranksep="0.25")
    names = ["start", *(f"{step}. {atom_text(action.atom)}" for step, action in enumerate(plan, 1)), "goal"]
    labels = defaultdict(list)
    for giver, taker, fact, truth in order.links:
        labels[giver, taker].append("not " * (not truth) + atom_text(task.facts[fact]))
    for step, name in enumerate(names):
        _box(graph, f"s{step}", name, drawing.ASKED if 0 < step <= len(plan) else drawing.GIVEN)
        direct = order.direct(step)
        for earlier in sorted(bits(order.before[step] if len(plan) <= _MOST_LABELLED_STEPS else direct)):
            if lines := labels.get((earlier, step)):
                graph.edge(f"s{earlier}", f"s{step}", weight=str(1 + 4 * (direct >> earlier & 1)), **_label(lines))
            elif direct >> earlier & 1:
                graph.edge(f"s{earlier}", f"s{step}", **_UNDOES)
    return graph


def branches(moves: Sequence[Move], caption: Sequence[str]) -> Diagram:
    graph = drawing.new_diagram(len(moves) + 1, caption)
    graph.attr(ranksep="0.3")
    for step, (action, own) in enumerate(moves):
        _box(graph, f"s{step}", f"{step + 1}. {atom_text(action)}")
        for literals, to in own:
            graph.edge(f"s{step}", f"s{to}", **_label(["not " * (not sign) + atom_text(x) for sign, x in literals]))
    _box(graph, "sNone", "done", drawing.GIVEN)
    return graph


def outline(parts: Sequence[Part], caption: Sequence[str]) -> Diagram:
    graph, path, step = drawing.new_diagram(len(parts), caption), list[int](), 0
    graph.attr(rankdir="LR", ordering="out", nodesep="0.15")
    for place, part in enumerate(parts):
        step += part.method is None
        number = "" if part.method else f"{step}. "
        _box(graph, f"n{place}", number + atom_text(part.action), drawing.PLAIN if part.method else drawing.ASKED)
        path[part.depth :] = [place]
        if part.depth:
            graph.edge(f"n{path[-2]}", f"n{place}")
    return graph
