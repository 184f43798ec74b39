"""Changes to a game of choices: evidence, more knowledge, and a decision network from another tool's file."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product

from pmdsl.core.errors import Error, Unsupported
from pmdsl.core.labels import Value
from pmdsl.core.source import NOWHERE
from pmdsl.core.terms import Op, Ref, is_op, mentioned
from pmdsl.evaluation.functions import assignment
from pmdsl.kinds.games.model import Choice, Sequential
from pmdsl.variables.arrows import ancestors
from pmdsl.variables.clauses import Clause
from pmdsl.variables.model import Formula, InfluenceDiagram


def given(game: Sequential, evidence: Sequence[Value]) -> Sequential:
    """The game in which these choices are made already, and all are told the rest of the evidence."""
    variables, choices = dict(game.variables), dict(game.choices)
    conditions = [part for term in evidence for part in (term.args if is_op(term, "and") else [term])]
    for part in list(conditions):
        if is_op(part, "do", "likelihood"):
            raise Unsupported(f"a game takes no `{part.op}`", hint="a value for a choice makes that choice")
        name, value = assignment(part) or ("", None)
        if choice := choices.pop(name, None):
            value = variables[name].domain.own(value, name)
            term = Op("if", [choice.when, value, None])
            variables[name] = variables[name]._replace(parents=term.variables, rule=Formula(term, False, True, ()))
            if choice.options is not None:
                lists = choice.options.args if is_op(choice.options, "list") else [choice.options]
                tests = [
                    Op("in", [value, x if is_op(x, "..", "list") or isinstance(x, range | tuple) else (x,)])
                    for x in lists
                ]
                conditions.append(Op("or", tests))
    for name in ancestors(mentioned(conditions), lambda name: variables[name].parents):
        if name in choices:
            hint = f"say which was made, as in `{name} = {variables[name].domain.example}`"
            raise Error(f"this evidence depends on the choice `{name}`", hint=hint)
    return game._replace(variables=variables, choices=choices, conditions=conditions)


def informed(game: Sequential, names: Sequence[str], before: str | None) -> tuple[Sequential, str]:
    """The game in which these variables are known from some decision on, and that decision.

    By default it is the first that does not influence them.
    """
    causes = set(ancestors(names, lambda name: game.variables[name].parents))
    order = [
        name for name in ancestors(game.choices, lambda name: game.variables[name].parents) if name in game.choices
    ]
    later = order[max((place + 1 for place, name in enumerate(order) if name in causes), default=0) :]
    if before is not None and before not in order:
        raise Error(f"`{before}` is not a decision that is still to be made")
    if not later or (before is not None and before not in later):
        raise Error(
            f"this cannot be known before `{before or order[-1]}`, as it depends on that choice or a later one"
            if order
            else "there is no decision left to inform"
        )
    variables, choices = dict(game.variables), dict(game.choices)
    for name in (later := later[later.index(before) if before else 0 :]):
        choices[name] = choices[name]._replace(knowing=tuple(dict.fromkeys([*choices[name].knowing, *names])))
        variables[name] = variables[name]._replace(parents=tuple(dict.fromkeys([*variables[name].parents, *names])))
    return game._replace(variables=variables, choices=choices), later[0]


def of_diagram(diagram: InfluenceDiagram) -> tuple[Sequential, list[str]]:
    """The game of one player who forgets nothing, as influence diagrams assume, and what else had to be assumed."""
    variables = {variable.name: variable for variable in diagram.variables}
    order = [x for x in ancestors(variables, lambda name: variables[name].parents) if variables[x].rule is None]
    choices, known, caveats = {}, tuple[str, ...](), []
    for earlier, name in zip([None, *order], order, strict=False):
        if earlier and earlier not in ancestors([name], lambda other: variables[other].parents):
            caveats.append(f"the file does not order `{earlier}` and `{name}`, so `{earlier}` is taken to come first")
        known = tuple(dict.fromkeys([*known, *[earlier] * bool(earlier), *variables[name].parents]))  # type: ignore[list-item]
        choices[name], variables[name] = Choice(0, known), variables[name]._replace(parents=known)
    parts = []
    for parents, amounts in diagram.utilities:
        keys = list(product(*(variables[parent].domain.labels for parent in parents)))
        parts.append(Op("match", [*map(Ref, parents), *amounts], None, keys) if parents else amounts[0])
    player = next(
        name for name in ("Me", *(f"Me{number}" for number in range(2, len(variables) + 3))) if name not in variables
    )
    payoff = Clause(Op("+", parts) if len(parts) > 1 else parts[0] if parts else 0, NOWHERE)
    caveats += ["the file has no utility, so every policy is worth 0"] * (not parts)
    return Sequential([player], variables, choices, [payoff]), caveats
