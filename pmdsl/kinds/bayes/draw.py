"""Draw a network: its arrows, on request its tables, and an answer's posteriors and evidence."""

from __future__ import annotations

import textwrap
from collections.abc import Collection, Mapping, Sequence
from itertools import islice, pairwise, product
from typing import Any, NamedTuple

from pmdsl.core import drawing
from pmdsl.core.drawing import Diagram, bar_cell, card, cell, escaped
from pmdsl.core.labels import Domain, Value, label_text
from pmdsl.core.shapes import Distribution, Marginals
from pmdsl.core.terms import Term, is_op
from pmdsl.core.text import number_text
from pmdsl.evaluation.functions import assignment
from pmdsl.kinds.bayes.model import Network
from pmdsl.kinds.bayes.question import Question
from pmdsl.syntax import spell
from pmdsl.variables.model import Formula, Table, Variable

_MOST_BARS = 10
_MOST_ROWS = 16
_MOST_COLUMNS = 8
_PATH_COLOUR = "#d9480f"


class Marks(NamedTuple):
    """What to show beside the arrows. `given` holds a note for each variable that the evidence is about."""

    asked: Collection[str] = ()
    given: Mapping[str, str] = {}
    forced: Collection[str] = ()
    posteriors: Mapping[str, Distribution] = {}
    chosen: Mapping[str, Value] = {}
    path: Sequence[str] = ()

    @classmethod
    def of_evidence(cls, evidence: Sequence[Value]) -> Marks:
        terms = [term for term in evidence if isinstance(term, Term)]
        given = {name: "in the evidence" for term in terms for name in term.variables}
        given |= {term.variables[0]: "soft evidence" for term in terms if is_op(term, "likelihood")}
        given |= {setting[0]: f"observed {label_text(setting[1])}" for setting in map(assignment, terms) if setting}
        forced = {term.variables[0]: f"set to {label_text(term.args[1])}" for term in evidence if is_op(term, "do")}
        return cls(given=given | forced, forced=forced)

    @classmethod
    def of_inference(cls, question: Question, query: str, asked: Any, result: Value) -> Marks:
        if question.ranging:
            raise question.needs_value()
        marks = cls.of_evidence(question.evidence)
        if query in ("mpe", "map"):
            return marks._replace(asked=asked, chosen=dict(result.at(0).items()))
        names = asked if isinstance(asked, dict) else {name for x in asked for name in getattr(x, "variables", ())}
        marginals: Marginals = result if query == "marginals" else question.marginals()
        return marks._replace(asked=names, posteriors=dict(marginals.items()))


def diagram(network: Network, marks: Marks, caption: Sequence[str], tables: bool) -> Diagram:
    graph = drawing.new_diagram(len(network.variables) + len(network.weights), caption)
    # Nodes are numbered, so no user's text is ever a Graphviz identifier.
    ids = {variable.name: f"v{number}" for number, variable in enumerate(network.variables)}
    domains = {variable.name: variable.domain for variable in network.variables}
    on_path = {frozenset(pair) for pair in pairwise(marks.path)}
    for variable in network.variables:
        add_node(graph, ids[variable.name], variable, marks, domains if tables else None)
        for parent in variable.parents:
            style = (
                {"style": "dashed", "color": drawing.LINE, "arrowhead": "tee"} if variable.name in marks.forced else {}
            )
            if frozenset((parent, variable.name)) in on_path:
                style = {"color": _PATH_COLOUR, "penwidth": "2.5"}
            graph.edge(ids[parent], ids[variable.name], **style)
    for number, (names, table) in enumerate(network.weights):
        if len(names) == 2 and not tables:
            graph.edge(ids[names[0]], ids[names[1]], dir="none")
        elif len(names) > 1 or tables:
            look = {"shape": "square", "style": "filled", "fillcolor": drawing.MUTED, "width": "0.12"}
            label = card("weight", drawing.PLAIN, _table_rows(names, table, domains)) if tables else ""
            graph.node(f"w{number}", label, **({"shape": "plain"} if tables else look))
            for name in names:
                graph.edge(ids[name], f"w{number}", dir="none")
    return graph


def add_node(graph: Diagram, id_: str, variable: Variable, marks: Marks, domains: Mapping[str, Domain] | None) -> None:
    name = variable.name
    colour = drawing.ASKED if name in marks.asked else drawing.PLAIN
    if name in marks.given and not (name in marks.asked and marks.given[name] == "in the evidence"):
        colour = drawing.FORCED if name in marks.forced else drawing.GIVEN
    rows: list[list[str]] = []
    if marks.given.get(name):
        rows.append([cell(marks.given[name], bgcolor=colour)])
    if name in marks.chosen:
        rows.append([cell(label_text(marks.chosen[name]))])
    if name in marks.posteriors and not variable.domain.is_real:
        rows += _bars(marks.posteriors[name], name in marks.given)
    elif name in marks.posteriors and (name not in marks.given or marks.posteriors[name].at(1)):
        rows += [
            [cell(x, align="left"), cell(number_text(y), align="right")] for x, y in marks.posteriors[name].items()
        ]
    if domains is not None:
        rule = _rule_rows(variable, domains)
        rows += [[drawing.nested(rule)]] if rows else rule
    if rows:
        graph.node(id_, card(name, colour, rows), shape="plain", tooltip=" ")
    else:
        is_function = isinstance(variable.rule, Formula) and not variable.rule.is_random
        graph.node(
            id_, f"<{escaped(name)}>", style="filled", fillcolor=colour, peripheries=str(1 + is_function), tooltip=" "
        )


def _bars(distribution: Distribution, is_given: bool) -> list[list[str]]:
    entries = [(text, float(p)) for text, p in zip(distribution.keys.texts, distribution.values, strict=True)]
    if len(entries) > _MOST_BARS:
        likeliest = set(sorted(entries, key=lambda entry: -entry[1])[: _MOST_BARS - 1])
        others = [p for text, p in entries if (text, p) not in likeliest]
        entries = [entry for entry in entries if entry in likeliest] + [(f"{len(others):,} others", sum(others))]
    error = max(getattr(p, "error", None) or 0 for p in distribution.values)
    margin = f" ± {error:.1g}" if error else ""
    return [
        [cell(x, align="left"), bar_cell(p, is_given), cell(drawing.chance_text(p) + margin, align="right")]
        for x, p in entries
    ]


def _rule_rows(variable: Variable, domains: Mapping[str, Domain]) -> list[list[str]]:
    rule = variable.rule
    if isinstance(rule, Table):
        return _table_rows((*variable.parents, variable.name), rule, domains)
    if not isinstance(rule, Formula):
        return [[cell("?" if variable.parents else ", ".join(variable.domain.texts[:_MOST_COLUMNS]))]]
    text = f"{'~' if rule.is_random else ':='} {spell.text_of(rule.term)}"
    rows = [[cell(line, align="left")] for line in textwrap.wrap(text[:1000], 44, max_lines=5, placeholder=" …")]
    if len(rule.steps) == 1 and isinstance(table := rule.steps[0].rule, Table):
        rows += _table_rows((*variable.parents, variable.name), table, domains)
    return rows


def _table_rows(names: Sequence[str], table: Table, domains: Mapping[str, Domain]) -> list[list[str]]:
    *parents, name = names
    texts = domains[name].texts
    more = ["…"] * (len(texts) > _MOST_COLUMNS)
    shade = {"bgcolor": drawing.SHADE}
    headings = [drawing.heading(parent, **shade) for parent in parents]
    rows = [[*headings, *(cell(text, border=1, sides="B") for text in (*texts[:_MOST_COLUMNS], *more))]]
    keys = islice(product(*(domains[parent].texts for parent in parents)), _MOST_ROWS)
    for key, numbers in zip(keys, table.values[:_MOST_ROWS, :_MOST_COLUMNS].tolist(), strict=True):
        shown = [f"{p:.4g}" if not 0.99995 <= p < 1 else f"{p:.10g}" for p in numbers]
        rows.append([*(cell(label, **shade) for label in key), *(cell(text) for text in (*shown, *more))])
    if len(table.values) > _MOST_ROWS:
        rows.append([cell(f"… and {len(table.values) - _MOST_ROWS:,} more rows")])
    return rows
