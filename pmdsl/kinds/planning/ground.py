"""Ground a problem: the facts and the actions that could ever be reached if nothing were deleted."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import product
from math import prod
from typing import Any

from pmdsl.core import limits
from pmdsl.core.collector import collector_paused
from pmdsl.core.context import Context
from pmdsl.core.errors import Error
from pmdsl.engines.logic import datalog, formulas
from pmdsl.engines.logic.closed import Among, Constant, holds, instance, is_built_in
from pmdsl.engines.logic.encode import Encoding
from pmdsl.engines.logic.formulas import Formula, joined
from pmdsl.engines.logic.tabling import Tabling, getter
from pmdsl.engines.logic.terms import Atom
from pmdsl.kinds.planning.compile import Compiled, Operator, changes_in
from pmdsl.kinds.planning.task import ALWAYS, NEVER, Action, Condition, Effect, Task, bits, both, either

Values = Mapping[str, Constant]


def _conjuncts(formula: Formula) -> Sequence[Formula]:
    return formula[1:] if type(formula) is tuple and formula[0] == "and" else [formula]


def _relaxed(formula: Formula) -> list[Formula]:
    """The parts that grounding can go by."""
    return [part for part in _conjuncts(formula) if not formulas.has_quantifier(part)]


class Grounded:
    def __init__(self, compiled: Compiled, context: Context) -> None:
        self.compiled = compiled
        self.context = context
        tabling, heads = Tabling(context, is_eager=True), {}
        for atom in (*compiled.facts, *compiled.unknown):
            tabling.add_fact(atom, atom[0] not in compiled.fluents)
        for name, operator in compiled.operators.items():
            if not operator.methods:
                heads[name] = (f"action{datalog.HIDDEN}{name}", *operator.types)
                tabling.add(self._clauses(operator, heads[name]))
        found = {name: tabling.answers(head) for name, head in heads.items()}
        calls = [
            (x, *map(str, range(compiled.grounder.symbols[x].arity)))
            for x in compiled.predicates
            if x in compiled.fluents
        ]
        self.facts = [atom for call in calls for atom in tabling.answers(call)]
        context.reserve(
            len(self.facts) * (len(self.facts) / 16 + sum(map(len, found.values())) / 3), "the ground actions"
        )
        self.masks = {atom: 1 << place for place, atom in enumerate(self.facts)}
        self.objects = list(
            dict.fromkeys([*compiled.objects, *(x for atom in (*compiled.facts, *self.facts) for x in atom[1:])])
        )
        if "_everything" in vars(self) and len(self.objects) > len(compiled.objects):
            raise Error(
                "arithmetic makes new things here, so a `forall` in an effect needs its set", hint="add `in 1..n`"
            )
        with collector_paused():
            self.actions = {x.atom: x for name in found for x in self._actions(compiled.operators[name], found[name])}

    @cached_property
    def task(self) -> Task:
        goal = self.condition(self.compiled.goal, {})
        return Task(self.facts, list(self.actions.values()), self._starts(), goal, self.compiled.problem.sees_all)

    def condition(self, formula: Formula, values: Values, sign: bool = True) -> Condition:
        if type(formula) is bool:
            return ALWAYS if formula == sign else NEVER
        op = formula[0]
        if op == "atom":
            if mask := self.masks.get(atom := instance(formula[1], values)):
                return Condition(mask) if sign else Condition(0, mask)
            return ALWAYS if (holds(atom) if is_built_in(atom) else atom in self.compiled.facts) == sign else NEVER
        if op == "not":
            return self.condition(formula[1], values, not sign)
        if op in ("and", "or", "forall", "exists"):
            is_all, parts = (op in ("and", "forall")) == sign, []
            cases = ((x, values) for x in formula[1:]) if op in ("and", "or") else self._each(formula, values)
            for part, own in cases:
                parts.append(self.condition(part, own, sign))
                if parts[-1] == (NEVER if is_all else ALWAYS):
                    break
            return both(parts) if is_all else either(parts)
        if op == "count":
            return self.condition(formulas.halved(formula), values, sign)
        left, right = formula[1], formulas.negated(formula[2]) if op == "xor" else formula[2]
        forth = "or", formulas.negated(left), right
        return self.condition(
            forth if op == "=>" else ("and", forth, ("or", left, formulas.negated(right))), values, sign
        )

    def _each(self, formula: Formula, values: Values) -> Iterator[tuple[Formula, Values]]:
        self.context.check()
        return ((formula[2], {**values, formula[1]: thing}) for thing in self.objects)

    def _clauses(self, operator: Operator, head: Atom) -> Iterator[datalog.Clause]:
        typed = [("atom", (among, name)) for name, among in operator.types.items()]
        yield from datalog.clauses([(head, None)], joined("and", [*typed, *_relaxed(operator.require)]), (), None)
        for truth, atom, around in changes_in(operator.effect):
            body: list[Formula] = [("atom", head)]
            for part in around:
                body += _relaxed(part[1]) if part[0] == "=>" else [("atom", (part[2] or self._everything, part[1]))]
            yield from datalog.clauses([(atom, None)], joined("and", body), (), None) if truth else ()

    @cached_property
    def _everything(self) -> Among:
        return Among([thing[0] for thing in self.compiled.objects])

    def _actions(self, operator: Operator, found: Sequence[Atom]) -> Iterator[Action]:
        """Plain literals are looked up directly. Those that never change were settled in grounding."""
        slots: dict[Any, int] = {name: place for place, name in enumerate(operator.types, 1)}
        extras: list[Any] = []

        def maker(atom: Atom) -> Callable[[Atom], Atom] | None:
            if any(type(part) is tuple and type(part[0]) is not str for part in atom[1:]) or is_built_in(atom):
                return None
            extras.extend([atom[0], *(part for part in atom[1:] if type(part) is tuple)])
            own = iter(range(len(slots) + len(extras), 0, -1))
            places = [slots[x] if at and type(x) is str else next(own) for at, x in reversed(list(enumerate(atom)))]
            return getter(places[::-1])

        plain: list[list[Callable[[Atom], Atom]]] = [[], [], [], []]
        tests, others = [], []
        for part in _conjuncts(operator.require):
            literal = part[1] if type(part) is tuple and part[0] == "not" else part
            if type(literal) is tuple and literal[0] == "atom" and literal[1][0] not in self.compiled.fluents:
                continue
            if type(literal) is tuple and literal[0] == "atom" and (make := maker(literal[1])):
                plain[literal is not part].append(make)
            elif part is not True:
                tests.append(part)
        for part in _conjuncts(operator.effect):
            if part[0] == "set" and (make := maker(part[2])):
                plain[3 - part[1]].append(make)
            else:
                others.append(part)
        tail, mask_of = tuple(extras), self.masks.get
        cost = (
            operator.number("cost", (operator.schema.name, *found[0][1:]))
            if found and not operator.numbers["cost"].variables
            else None
        )
        for place, arguments in enumerate(found):
            if place % 256 == 0:
                self.context.check("grounding")
            row, atom, masks = arguments + tail, (operator.schema.name, *arguments[1:]), []
            for makers in plain:
                mask = 0
                for make in makers:
                    mask |= mask_of(make(row), 0)
                masks.append(mask)
            true, false, add, delete = masks
            needs, outcomes = Condition(true, false), [[Effect(ALWAYS, add, delete & ~add)]]
            values = operator.values(atom) if tests or others or operator.observes else {}
            needs = both([needs, *(self.condition(test, values) for test in tests)]) if tests else needs
            if true & false or needs == NEVER:
                continue
            if others:
                outcomes = [_merged([*outcomes[0], *x]) for x in self._outcomes(("and", *others), values, ALWAYS)]
            sees = sum({mask_of(instance(seen, values), 0) for seen in operator.observes}) if operator.observes else 0
            consumes = (
                operator.amounts("consumes", atom, self.compiled.resources) if operator.shares["consumes"] else {}
            )
            yield Action(atom, needs, outcomes, operator.number("cost", atom) if cost is None else cost, sees, consumes)

    def _outcomes(self, effect: Any, values: Values, when: Condition) -> list[list[Effect]]:
        if effect[0] == "set":
            mask = self.masks.get(instance(effect[2], values), 0)
            return [[Effect(when, mask * effect[1], mask * (not effect[1]))]]
        if effect[0] == "=>":
            when = both([when, self.condition(effect[1], values)])
            return [[]] if when == NEVER else self._outcomes(effect[2], values, when)
        if effect[0] == "or":
            return [outcome for part in effect[1:] for outcome in self._outcomes(part, values, when)]
        if effect[0] == "forall":
            things = (effect[2] or self._everything).members()
            parts = [self._outcomes(effect[3], {**values, effect[1]: thing}, when) for thing in things]
        else:
            parts = [self._outcomes(part, values, when) for part in effect[1:]]
        limits.require(prod(map(len, parts)), limits.EVIDENCE_CASES, "outcomes of one action")
        return [[one for outcome in chosen for one in outcome] for chosen in product(*parts)]

    def _starts(self) -> list[int]:
        compiled = self.compiled
        known = sum(self.masks.get(atom, 0) for atom in compiled.facts)
        doubtful = sum(self.masks[atom] for atom in compiled.unknown)
        encoding = Encoding(((place,) for place in bits(doubtful)), self.context)
        for constraint in compiled.constraints:
            encoding.require(self._on_unknown(constraint, known, doubtful))
        used = {abs(literal) for clause in encoding.clauses for literal in clause}
        free = sum(1 << atom[0] for atom, number in encoding.numbers.items() if number not in used)
        limits.require(2.0 ** min(free.bit_count(), 99), limits.LISTED, "states that the start may be")
        starts = [known]
        if encoding.clauses:
            from pmdsl.engines.logic.sat import Cadical

            solver, starts = Cadical(encoding.clauses, self.context), []
            bound = {number: 1 << atom[0] for atom, number in encoding.numbers.items() if not free >> atom[0] & 1}
            while (true := solver.solve()) is not None:
                starts.append(known | sum(mask for number, mask in bound.items() if number in true))
                limits.require(len(starts) << free.bit_count(), limits.LISTED, "states that the start may be")
                solver.add([-number if number in true else number for number in bound])
        if not starts:
            raise Error("what `start` says cannot all hold")
        for place in bits(free):
            starts += [state | 1 << place for state in starts]
        return sorted(starts)

    def _on_unknown(self, formula: Formula, known: int, doubtful: int) -> Formula:
        if type(formula) is tuple and formula[0] == "count":
            members = [self._on_unknown(part, known, doubtful) for part in formula[3:]]
            return formulas.counted(formula[1], formula[2], members)
        return as_formula(
            self.condition(formula, {}), lambda x: ("atom", (x,)) if doubtful >> x & 1 else bool(known >> x & 1)
        )


def as_formula(condition: Condition, fact: Callable[[int], Formula]) -> Formula:
    literals = [*map(fact, bits(condition.true)), *(formulas.negated(fact(x)) for x in bits(condition.false))]
    return joined("and", [*literals, *(joined("or", (as_formula(x, fact) for x in own)) for own in condition.choices)])


def _merged(effects: Sequence[Effect]) -> list[Effect]:
    masks: dict[Condition, tuple[int, int]] = {ALWAYS: (0, 0)}
    for when, add, delete in effects:
        if add or delete:
            added, deleted = masks.get(when, (0, 0))
            masks[when] = added | add, deleted | delete
    sure = masks[ALWAYS][0]
    return [Effect(when, add, delete & ~add & ~sure) for when, (add, delete) in masks.items()]
