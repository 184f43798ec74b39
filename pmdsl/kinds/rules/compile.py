"""A program as facts and clauses, with its names, chances and variables checked."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

from pmdsl.core.context import Context
from pmdsl.core.errors import Error, nearest, unknown
from pmdsl.core.labels import Number, Value, is_number
from pmdsl.core.operations import describe
from pmdsl.core.source import Span
from pmdsl.core.terms import is_op
from pmdsl.core.text import inline
from pmdsl.engines.logic import datalog
from pmdsl.engines.logic.closed import Among, ClosedGrounder, Computed, Constant, could_be_misspelt, instance, stranger
from pmdsl.engines.logic.datalog import Clause
from pmdsl.engines.logic.formulas import free_variables
from pmdsl.engines.logic.modes import Modes, Unbound
from pmdsl.engines.logic.terms import EQUALS, Atom, variables_in
from pmdsl.evaluation.findings import Findings
from pmdsl.kinds.rules.model import Program, Rule

# Chances that miss 1 by no more than this were meant to sum to it.
_ROUNDING = 1e-12


class Source(NamedTuple):
    """What a clause was made from. One for a part of a body has no `outcome`. The `variables` tell its coins apart."""

    rule: Rule
    outcome: int | None = None
    chances: Sequence[Computed] = ()
    variables: Sequence[str] = ()

    def numbers(self, values: Mapping[str, Constant]) -> list[Number]:
        numbers = [chance.at(values) for chance in self.chances]
        if all(number is None for number in numbers):
            return [Fraction(1, len(numbers) + (len(numbers) == 1))] * len(numbers)
        for number in numbers:
            if number is None:
                raise Error("the chances of one choice are all `?`, or all numbers", self.rule.span)
            if not is_number(number) or not 0 <= number <= 1:
                raise Error(f"a chance is from 0 to 1, and this is {describe(number)}", self.rule.span)
        if (total := sum(numbers)) > 1 + _ROUNDING:
            raise Error(f"these chances sum to {inline(total)}, which is more than 1", self.rule.span)
        return [number / total for number in numbers] if total > 1 else numbers


class Compiled:
    """With `is_foreign`, a constant that no head has is no slip, and `program` gains it as a `const`."""

    def __init__(self, program: Program, context: Context, findings: Findings, is_foreign: bool = False) -> None:
        self.program = program
        self.grounder = ClosedGrounder({}, program.things.names(), context)
        self.facts: defaultdict[Atom, list[Source]] = defaultdict(list)
        self.clauses: list[Clause] = []
        self.predicates: dict[str, int] = {}
        self.constants = set(program.things.names())
        self._first_heads: dict[str, Span | None] = {}
        for rule in program.rules:
            if not findings.is_full:
                with findings.at(rule.span):
                    context.check()
                    self._add(rule)
        modes = Modes()
        for clause in self.clauses:
            modes.clauses[clause.head[0]].append(clause)
        for clause in self.clauses:
            with findings.at(clause.source.rule.span):
                try:
                    modes.order(clause, tuple(range(1, len(clause.head))))
                except Unbound as fault:
                    raise unbound(fault) from None
        for goal in program.goals:
            with findings.at(getattr(goal, "span", None)):
                self.grounder.open(goal)
        if is_foreign:
            named = [x for x in self.grounder.mentions if x not in self.constants and could_be_misspelt(x)]
            self.constants.update(named)
            self.program = program._replace(
                things=program.things._replace(constants=[*program.things.constants, *named])
            )
        for error in [*self.strangers(self.grounder), *(() if is_foreign else self._near_misses())]:
            findings.add(error)

    def strangers(self, grounder: ClosedGrounder) -> list[Error]:
        """The predicates and constants that it has met, and of which nothing here can be true."""
        errors: list[Error] = [
            _undefined(name, self.predicates, use.span)
            for name, use in grounder.symbols.items()
            if use.is_predicate and name not in self.predicates and name != EQUALS
        ]
        for name, span in grounder.mentions.items():
            if name not in self.constants and could_be_misspelt(name):
                errors.append(
                    stranger(
                        name,
                        sorted(self.constants),
                        span,
                        "variables are u to z; put a constant in a `type`, or declare it `const`",
                    )
                )
        return errors

    def _add(self, rule: Rule) -> None:
        grounder = self.grounder
        others, grounder.mentions = grounder.mentions, {}
        self.predicates.update((head.keys, len(head.args)) for head in rule.heads if is_op(head, "symbol"))
        try:
            body, in_body, grounder.mentions = grounder.open(rule.body), grounder.mentions, {}
            heads = [grounder.atom(head, "a fact or a rule's head") for head in rule.heads]
        finally:
            in_heads, grounder.mentions = grounder.mentions, others
        # A word that a rule only hands from its body to its head was probably meant as a variable.
        self.constants.update(in_heads.keys() - in_body.keys())
        for name, span in in_body.items():
            others.setdefault(name, span or rule.span)
        for name, span in in_heads.items():
            self._first_heads.setdefault(name, span or rule.span)
        chances = [grounder.computed(chance, {}) for chance in rule.chances]
        variables = list(grounder.free) if chances else []
        self.predicates.update((head[0], len(head) - 1) for head in heads)
        sources = [Source(rule, outcome, chances, variables) for outcome in range(len(heads))]
        if chances and not any(chance.variables for chance in chances):
            sources[0].numbers({})
        if body is True and not grounder.free:
            for head, source in zip(heads, sources, strict=True):
                self.facts[instance(head, {})].append(source)
        elif body is not False:
            bound = free_variables(body)
            for name in (x for x in variables for head in heads if x not in bound and x not in variables_in(head)):
                raise Error(f"nothing gives `{name}` a value", grounder.free[name].span, f"add `if {name} in Type`")
            made = datalog.clauses(zip(heads, sources, strict=True), body, variables, Source(rule))
            self.clauses += made
            for among in {atom[0] for clause in made for _, atom in clause.body if isinstance(atom[0], Among)}:
                self.constants.update(among.names())
            equated = (
                side for clause in made for s, atom in clause.body if s and atom[0] == EQUALS for side in atom[1:]
            )
            self.constants.update(
                x[0] for x in equated if type(x) is tuple and len(x) == 1 and not self.program.things.types
            )

    def _near_misses(self) -> list[Error]:
        """A constant of a head that is in no type, stands where a type's members do, and is spelt like one of them."""
        declared = set(self.program.things.names())
        places: defaultdict[tuple[str, int], set[str]] = defaultdict(set)
        for atom in [*self.facts, *(clause.head for clause in self.clauses)] if declared else ():
            for place in (place for place in range(1, len(atom)) if type(atom[place]) is tuple):
                places[atom[0], place].add(atom[place][0])
        errors: list[Error] = []
        for names in places.values():
            strays = sorted(name for name in names - declared if could_be_misspelt(name))
            for name in strays if len(strays) <= min(len(names) // 2, 20) else ():
                if close := nearest(name, declared):
                    hint = f"did you mean `{close}`? If not, add it to a type, or declare it `const`"
                    errors.append(Error(f"`{name}` is in no type", self._first_heads.get(name), hint))
        return errors


def _undefined(name: str, known: Collection[str], span: Span | None) -> Error:
    error = unknown("predicate", name, known, span)
    error.message = f"no fact or rule defines `{name}`"
    return error


def unbound(fault: Unbound) -> Error:
    name, clause = fault.variable, fault.clause
    if fault.is_denied and name not in clause.head:
        hint = f"for none, write `not exists {name}: …`; otherwise say where it ranges, as in `{name} in Type`"
        if "forall" in getattr(clause.source.rule.span, "text", ""):
            return Error(
                f"nothing says what `{name}` ranges over", clause.source.rule.span, f"write `forall {name} in Type: …`"
            )
        return Error(f"`{name}` occurs only under `not`", clause.source.rule.span, hint)
    hint = f"say where it ranges, as in `{name} in Type`, or use `exists {name}: …` on the side of `or` that has it"
    return Error(f"nothing gives `{name}` a value", clause.source.rule.span, hint)


def is_unknown(chances: Sequence[Value]) -> bool:
    return bool(chances) and chances[0] is None
