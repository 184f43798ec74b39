"""The statements of a program."""

from __future__ import annotations

from pmdsl.core.labels import Value
from pmdsl.core.source import NOWHERE
from pmdsl.engines.logic.things import Speller
from pmdsl.kinds.rules.model import Program, Rule
from pmdsl.syntax import spell, tree


def statements(program: Program) -> list[tree.Statement]:
    speller = Speller(
        program.things, [*(x for rule in program.rules for x in (*rule.heads, rule.body)), *program.goals]
    )
    return [
        *program.things.statements(),
        *(_rule(rule, speller) for rule in program.rules),
        *(tree.Directive(NOWHERE, "goal", [speller.value(goal)]) for goal in program.goals),
    ]


def _rule(rule: Rule, speller: Speller) -> tree.Statement:
    def chance(value: Value) -> tree.Node:
        return spell.number(value) if isinstance(value, float) else speller.value(value)

    heads, body = list(map(speller.value, rule.heads)), None if rule.body is True else speller.value(rule.body)
    if len(heads) == 1:
        return tree.Rule(NOWHERE, chance(rule.chances[0]) if rule.chances else None, heads[0], body)
    entries = [tree.Entry(NOWHERE, head, chance(value)) for head, value in zip(heads, rule.chances, strict=True)]
    return tree.Rule(NOWHERE, None, tree.RecordOf(NOWHERE, entries), body)
