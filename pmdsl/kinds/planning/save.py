"""The statements of a problem."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from pmdsl.core.labels import Value
from pmdsl.core.source import NOWHERE
from pmdsl.core.terms import Op, Open, is_op
from pmdsl.engines.logic.things import Speller
from pmdsl.kinds.planning.model import Problem, Schema
from pmdsl.syntax import spell, tree

_NOTHING = Open("symbol", (), None, "nothing")
_ON_A_LINE = 4


def statements(problem: Problem) -> list[tree.Statement]:
    speller, written = _speller(problem), problem.things.statements()
    for amount, resource in problem.resources:
        written.append(tree.Declaration(NOWHERE, "resource", [speller.value(resource)], [spell.number(amount)]))
    written += [_action(schema, problem) for schema in problem.schemas]
    written += [tree.Declaration(NOWHERE, "unknown", line, None) for line in _lines(problem.unknown, speller)]
    goals = [] if problem.goal is None else _conjuncts(problem.goal)
    for word, terms in (("start", problem.start), ("goal", goals), ("task", problem.tasks)):
        written += [tree.Directive(NOWHERE, word, line) for line in _lines(terms, speller)]
    return written


def _speller(problem: Problem, parameters: Collection[str] = ()) -> Speller:
    actions = (x for own in problem.schemas for x in (own.require, own.effect, *(way.when for way in own.refinements)))
    return Speller(problem.things, [problem.goal, *problem.start, *problem.unknown, *actions], parameters)


def _conjuncts(term: Value) -> Sequence[Value]:
    parts: Sequence[Value] = term.args if is_op(term, "and") else [term]
    return parts


def _lines(terms: Sequence[Value], speller: Speller) -> list[list[tree.Node]]:
    """A quantifier reaches as far right as it can, so what is no literal ends its line."""
    lines: list[list[tree.Node]] = [[]]
    for term in terms:
        lines[-1].append(speller.value(term))
        lines += [[]] * (len(lines[-1]) == _ON_A_LINE or not is_op(term, "symbol", "not"))
    return [line for line in lines if line]


def _spelt_effect(effect: Value) -> Value:
    if not isinstance(effect, Op) or effect.op in ("symbol", "not"):
        return _NOTHING if effect is True else effect
    return effect.over([*effect.args[: effect.op == "=>"], *map(_spelt_effect, effect.args[effect.op == "=>" :])])


def _action(schema: Schema, problem: Problem) -> tree.Statement:
    speller, body = (
        _speller(problem, schema.parameters),
        list[tree.Node](),
    )

    def add(word: str, terms: Sequence[Value]) -> None:
        body.extend(tree.Directive(NOWHERE, word, line) for line in _lines(terms, speller))

    add("require", [] if schema.require is True else _conjuncts(schema.require))
    add("effect", [] if schema.effect is True else list(map(_spelt_effect, _conjuncts(schema.effect))))
    add("observe", [] if schema.observes is None else schema.observes or [_NOTHING])
    for word, number in (("cost", schema.cost), ("duration", schema.duration)):
        add(word, [number] * (number != 1))
    for word, shares in (("uses", schema.uses), ("consumes", schema.consumes)):
        add(word, [resource if amount == 1 else Op("*", (amount, resource)) for amount, resource in shares])
    refinements = [
        tree.Refinement(
            NOWHERE, list(map(speller.value, steps or [_NOTHING])), None if when is True else speller.value(when)
        )
        for steps, when, _ in schema.refinements
    ]
    parameters = [
        tree.Entry(NOWHERE, spell.word(name), speller.value(labels)) for name, labels in schema.parameters.items()
    ]
    head = spell.call(schema.name, parameters) if parameters else spell.word(schema.name)
    return tree.Schema(NOWHERE, "action", head, [*body, *refinements])
