"""The ground dependency graph, and for a large program the graph of its predicates."""

from __future__ import annotations

from collections.abc import Sequence

from pmdsl.core import drawing
from pmdsl.core.drawing import Diagram, bar_cell, card, cell, chance_text, escaped
from pmdsl.core.errors import count
from pmdsl.core.text import inline
from pmdsl.engines.logic.datalog import is_hidden
from pmdsl.engines.logic.dependencies import components
from pmdsl.kinds.rules.compile import Compiled
from pmdsl.kinds.rules.ground import Ground, Way
from pmdsl.kinds.rules.question import Question

_DENIED = {"arrowhead": "tee", "color": "#c2410c", "style": "dashed"}
_DOT = {"shape": "point", "width": "0.07", "color": drawing.MUTED}


def dependencies(
    ground: Ground,
    asked: Sequence[int],
    caption: Sequence[str] = (),
    question: Question | None = None,
    world: Sequence[int] = (),
) -> Diagram:
    """What rests on chance, or where nothing asked does, what is certain. A dot joins the literals of one rule."""
    evidence = question.evidence if question else ()
    roots = [abs(literal) for literal in (*asked, *evidence, *world)]
    has_chance = any(root in ground.live for root in roots)

    def ways(node: int) -> list[Way]:
        if has_chance:
            return ground.live.get(node, [])
        return [way for way in ground.ways[node] if all(map(ground.holds, way.literals))]

    order = components(roots, lambda node: [abs(literal) for way in ways(node) for literal in way.literals])
    nodes = [node for members in order for node in members]
    graph = drawing.new_diagram(
        len(nodes) + sum(len(way.literals) > 1 for node in nodes for way in ways(node)), caption
    )
    graph.attr(rankdir="LR", nodesep="0.2")
    shares = {abs(literal): float(literal > 0) for literal in world}
    if question and not world and not question.solver.options.get("generalise"):
        chances = question.solver.chances([[node] for node in nodes], evidence)
        shares = {node: chance.P for node, chance in zip(nodes, chances, strict=True)}
    colours = dict.fromkeys(map(abs, evidence), drawing.GIVEN) | dict.fromkeys(
        map(abs, asked if question else ()), drawing.ASKED
    )
    for node in nodes:
        name = ("or" if len(ways(node)) > 1 else "and") if ground.is_hidden(node) else ground.text(node)
        priors = [cell(f"chance {_chance(way)}") for way in ways(node) if way.choice and not way.literals]
        rows = [[prior] for prior in priors[:3]]
        if node in shares and (world or node not in ground.live):
            rows.append([cell("true" if shares[node] else "false")])
        elif node in shares:
            rows.append([bar_cell(shares[node], colours.get(node) == drawing.GIVEN), cell(chance_text(shares[node]))])
        _add_node(graph, f"a{node}", name, colours.get(node, drawing.PLAIN), rows)
        for place, way in enumerate(ways(node)):
            label = (
                {"label": f"<{escaped(_chance(way))}>", "fontsize": "10", "fontname": "Helvetica"} if way.choice else {}
            )
            if len(way.literals) == 1:
                graph.edge(f"a{abs(way.literals[0])}", f"a{node}", **label, **(_DENIED if way.literals[0] < 0 else {}))
            elif way.literals:
                graph.node(dot := f"r{node}_{place}", "", **_DOT)
                graph.edge(dot, f"a{node}", **label)
                for literal in way.literals:
                    graph.edge(f"a{abs(literal)}", dot, **(_DENIED if literal < 0 else {"arrowhead": "none"}))
    return graph


def predicates(compiled: Compiled) -> Diagram:
    graph = drawing.new_diagram(len(compiled.predicates))
    graph.attr(rankdir="LR")
    ids = {name: f"p{number}" for number, name in enumerate(compiled.predicates)}
    uses: dict[str, set[tuple[bool, str]]] = {}
    for clause in compiled.clauses:
        uses.setdefault(clause.head[0], set()).update((s, atom[0]) for s, atom in clause.body if type(atom[0]) is str)
    facts = dict.fromkeys(ids, 0)
    for atom in compiled.facts:
        facts[atom[0]] += 1
    for name in ids:
        _add_node(graph, ids[name], name, drawing.PLAIN, [[cell(count(facts[name], "fact"))]] * bool(facts[name]))
        pending, met = list(uses.get(name, ())), set(uses.get(name, ()))
        for sign, part in pending:
            deeper = {(sign == s, x) for s, x in uses.get(part, ())} - met if is_hidden((part,)) else set()
            pending += deeper
            met |= deeper
        for sign, part in sorted(x for x in met if x[1] in ids):
            graph.edge(ids[part], ids[name], **({} if sign else _DENIED))
    return graph


def _chance(way: Way) -> str:
    return inline(float(way.choice.chances[way.outcome])) if way.choice else ""


def _add_node(graph: Diagram, id_: str, name: str, colour: str, rows: Sequence[Sequence[str]]) -> None:
    graph.node(id_, card(name, colour, rows), shape="plain", tooltip=" ")
