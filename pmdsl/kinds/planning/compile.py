"""A problem's sentences as formulas of logic, with its names checked."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from string import digits
from typing import Any, NamedTuple

from pmdsl.core.context import Context
from pmdsl.core.errors import Error, UnknownName, count, nearest, unknown
from pmdsl.core.labels import Number, Value, is_number
from pmdsl.core.operations import describe
from pmdsl.core.terms import Op, is_op
from pmdsl.engines.logic.closed import (
    Among,
    ClosedGrounder,
    Computed,
    Constant,
    atom_text,
    could_be_misspelt,
    instance,
    is_built_in,
    stranger,
)
from pmdsl.engines.logic.formulas import Formula, atoms_in, free_variables, has_quantifier
from pmdsl.engines.logic.terms import Atom, variables_in
from pmdsl.engines.logic.things import parts_of
from pmdsl.engines.logic.vocabulary import ARITHMETIC
from pmdsl.evaluation.findings import Findings
from pmdsl.kinds.planning.model import Problem, Refinement, Schema, Share


class Method(NamedTuple):
    """A refinement. `free` has the values that each of its own variables may take."""

    steps: Sequence[Atom]
    when: Formula
    free: Mapping[str, Sequence[Constant] | None]
    source: Refinement


class Operator(NamedTuple):
    """A schema. Its effect is `("set", truth, atom)`, `("and" | "or", *effects)`, `("=>", formula, effect)` or
    `("forall", variable, Among or None, effect)`."""

    schema: Schema
    types: Mapping[str, Among]
    require: Formula
    effect: Any
    numbers: Mapping[str, Computed]
    shares: Mapping[str, Sequence[tuple[Computed, Atom]]]
    observes: Sequence[Atom]
    methods: Sequence[Method]

    def values(self, action: Atom) -> dict[str, Constant]:
        return dict(zip(self.types, action[1:], strict=True))

    def number(self, word: str, action: Atom) -> Number:
        return self._checked(self.numbers[word], word, action)

    def amounts(self, word: str, action: Atom, resources: Mapping[Atom, Number]) -> dict[Atom, Number]:
        amounts: dict[Atom, Number] = {}
        for amount, pattern in self.shares[word]:
            if (resource := instance(pattern, self.values(action))) not in resources:
                raise unknown("resource", atom_text(resource), map(atom_text, resources), self.schema.span)
            amounts[resource] = amounts.get(resource, 0) + self._checked(amount, "amount", action)
        return amounts

    def _checked(self, computed: Computed, word: str, action: Atom) -> Number:
        try:
            number: Number = computed.at(self.values(action)) if computed.variables else computed(())
        except Error as error:
            error.message = f"in the {word} of `{atom_text(action)}`, {error.message}"
            raise error.at(self.schema.span) from None
        if not is_number(number) or not 0 <= number < 1e15:
            fault = f"the {word} of `{atom_text(action)}` is {describe(number)}"
            raise Error(fault, self.schema.span, "it must be a number, 0 or more")
        return Fraction(f"{number:.12g}") if isinstance(number, float) else number


def changes_in(effect: Any, tests: tuple[Any, ...] = ()) -> Iterator[tuple[bool, Atom, tuple[Any, ...]]]:
    """Each atom that an effect may set, with the `=>` and `forall` parts around it."""
    if effect[0] == "set":
        yield effect[1], effect[2], tests
    elif effect[0] in ("=>", "forall"):
        yield from changes_in(effect[-1], (*tests, effect))
    else:
        for part in effect[1:]:
            yield from changes_in(part, tests)


class Compiled:
    """With `is_foreign`, the file's own reader has checked the names."""

    def __init__(self, problem: Problem, context: Context, findings: Findings, is_foreign: bool = False) -> None:
        self.problem = problem
        self.grounder = ClosedGrounder({}, problem.things.names(), context)
        self.operators: dict[str, Operator] = {}
        self.facts: dict[Atom, None] = {}
        self.unknown: dict[Atom, None] = {}
        self.constraints: list[Formula] = []
        self.resources: dict[Atom, Number] = {}
        self.goal: Formula = True
        self.tasks: list[Atom] = []
        self._schemas = {schema.name: schema for schema in problem.schemas}
        failures = findings.failures
        for schema in problem.schemas:
            with findings.at(schema.span):
                if schema.name in self.operators:
                    raise Error(f"two actions are called `{schema.name}`", hint="give one action a parameter instead")
                self.operators[schema.name] = self._operator(schema)
        jobs = (self._add_unknown, problem.unknown), (self._add_start, problem.start), (self._add_task, problem.tasks)
        for job, terms in jobs:
            for term in terms:
                with findings.at(getattr(term, "span", None)):
                    job(term)
        for amount, term in problem.resources:
            with findings.at(getattr(term, "span", None)):
                if (resource := self._ground(self._named(term, "a resource"), term)) in self.resources:
                    raise Error(f"`{atom_text(resource)}` is declared twice")
                self.resources[resource] = Fraction(f"{amount:.12g}") if isinstance(amount, float) else amount
        with findings.at(getattr(problem.goal, "span", None)):
            self.goal = self._closed(True if problem.goal is None else problem.goal)
        changes = [x for operator in self.operators.values() for x in changes_in(operator.effect)]
        self.fluents = {atom[0] for _, atom, _ in changes} | {atom[0] for atom in self.unknown}
        self.predicates = [name for name, use in self.grounder.symbols.items() if use.is_predicate and name != "="]
        if findings.failures == failures and not is_foreign:
            true = {atom[0] for atom in (*self.facts, *self.unknown, *(atom for truth, atom, _ in changes if truth))}
            for error in self._slips(true):
                findings.add(error)

    @cached_property
    def objects(self) -> list[Constant]:
        """The things that the model names or lists."""
        operators, things = self.operators.values(), self.problem.things
        around = (part for x in operators for _, _, parts in changes_in(x.effect) for part in parts)
        sets = [*map(Among, things.types.values()), *(among for x in operators for among in x.types.values())]
        sets += [part[2] for part in around if part[0] == "forall" and part[2]]
        listed = (thing for among in sets for thing in among.members())
        return list(dict.fromkeys([*listed, *((name,) for name in (*things.constants, *self.grounder.mentions))]))

    def unread(self) -> list[str]:
        """Notes on the predicates that nothing tests, and that are spelt like one that something does."""
        operators = self.operators.values()
        tests = (
            part[1] for x in operators for _, _, parts in changes_in(x.effect) for part in parts if part[0] == "=>"
        )
        whens = (method.when for operator in operators for method in operator.methods)
        read = {atom[0] for atom in atoms_in([self.goal, *(x.require for x in operators), *tests, *whens])}
        pairs = ((x, nearest(x, read.intersection(self.predicates))) for x in self.predicates if x not in read)
        return [f"nothing tests `{name}`; did you mean `{close}`?" for name, close in pairs if close][:3]

    def _slips(self, true: set[str]) -> Iterator[Error]:
        denied = {atom[0] for atom in atoms_in(self.constraints)}
        for name in (name for name in self.predicates if name not in true):
            # Unless it is a slip, such an atom is harmless: a goal that is out of reach simply has no plan.
            if (
                (close := nearest(name, true, 0.75))
                and name not in denied
                and name.rstrip(digits) != close.rstrip(digits)
            ):
                atom = name + "(…)" * bool(self.grounder.symbols[name].arity)
                hint = f"did you mean `{close}`? If not, say `start not {atom}`"
                yield UnknownName(f"nothing makes `{name}` true", self.grounder.symbols[name].span, hint)
        declared = dict.fromkeys(self.problem.things.names())
        parameters = {name: x.types[name] for x in self.operators.values() for name in x.types}
        declared |= dict.fromkeys(
            y for x in self.operators.values() for among in x.types.values() for y in among.names()
        )
        if not self.problem.things.types:
            declared |= dict.fromkeys(thing[0] for atom in (*self.facts, *self.unknown) for thing in atom[1:])
        for name, span in self.grounder.mentions.items() if self.problem.things.types or parameters else ():
            if name not in declared and could_be_misspelt(name):
                yield stranger(name, [*declared, *parameters], span, "put it in a `type`, or declare it `const`")
        used = {pattern[0] for operator in self.operators.values() for _, pattern in operator.shares["uses"]}
        for operator in self.operators.values():
            for name in sorted(used.intersection(pattern[0] for _, pattern in operator.shares["consumes"])):
                yield Error(f"`{name}` is both used and consumed", operator.schema.span, "make it two resources")
            for _, pattern in (share for shares in operator.shares.values() for share in shares):
                if pattern[0] not in (names := [resource[0] for resource in self.resources]):
                    yield unknown("resource", pattern[0], names, operator.schema.span)
            if operator.methods and not self.tasks:
                hint = f"say what to do, as in `task {operator.schema.name}{'(…)' * bool(operator.types)}`"
                yield Error("an action is refined here, and the model has no `task`", operator.schema.span, hint)

    def _closed(self, term: Value) -> Formula:
        formula = self.grounder.open(term)
        self._refuse_free()
        return formula

    def _refuse_free(self) -> None:
        for name, mention in self.grounder.free.items():
            hint = f"give the action a parameter `{name}: Type`, or write `exists {name} in Type: …`"
            raise Error(f"`{name}` is a free variable", mention.span, hint)

    def _ground(self, atom: Atom, term: Value) -> Atom:
        for name in variables_in(atom):
            raise Error(f"`{name}` is a free variable", term.span, f"repeat it with `for {name} in Type {{ … }}`")
        ground: Atom = instance(atom, {})
        return ground

    def _named(self, term: Value, what: str) -> Atom:
        """An action or a resource, whose names are apart from the predicates'."""
        if not is_op(term, "symbol"):
            raise Error(
                f"expected {what}", getattr(term, "span", None), "write its name, as in `Hoist` or `Machine(job)`"
            )
        return (term.keys, *(self.grounder.thing(arg, {}) for arg in term.args))

    def _step(self, term: Value) -> Atom:
        step = self._named(term, "an action")
        if (schema := self._schemas.get(step[0])) is None:
            raise unknown("action", step[0], self._schemas, term.span)
        if len(step) - 1 != len(schema.parameters):
            raise Error(f"`{step[0]}` takes {count(len(schema.parameters), 'argument')}", term.span)
        for thing, (name, labels) in zip(step[1:], schema.parameters.items(), strict=True):
            if type(thing) is tuple and type(thing[0]) is str and thing not in Among(labels):
                raise Error(f"`{thing[0]}` is not a value of the parameter `{name}` of `{step[0]}`", term.span)
        return step

    def _add_task(self, term: Value) -> None:
        self.tasks.append(self._ground(self._step(term), term))

    def _add_unknown(self, term: Value) -> None:
        self.unknown[self._ground(self.grounder.atom(term, "what is unknown"), term)] = None

    def _add_start(self, term: Value) -> None:
        if (formula := self._closed(term)) is False or (
            is_op(term, "=") and formula is not True and formula[1][0] == "="
        ):
            raise Error("this cannot hold", hint="a state is atoms that are true, as in `start Weather(wet)`")
        for part in formula[1:] if type(formula) is tuple and formula[0] == "and" else [formula]:
            is_atom = type(part) is tuple and part[0] == "atom" and not is_built_in(part[1])
            if is_atom and part[1] not in self.unknown:
                self.facts[part[1]] = None
                continue
            is_denial = type(part) is tuple and part[0] == "not" and part[1][0] == "atom"
            for atom in () if is_denial else atoms_in([part]):
                if not is_built_in(atom) and not variables_in(atom) and atom not in self.unknown:
                    hint = f"list the atoms that are true, or add `unknown {atom_text(atom)}`"
                    raise Error(f"this leaves `{atom_text(atom)}` open", hint=hint)
            if has_quantifier(part) and not self.unknown:
                raise Error("a quantifier in `start` needs its set", hint="write `forall x in Type: …`")
            self.constraints.append(part)

    def _operator(self, schema: Schema) -> Operator:
        grounder = self.grounder

        def shares(listed: Sequence[Share]) -> list[tuple[Computed, Atom]]:
            return [(grounder.computed(amount, {}), self._named(resource, "a resource")) for amount, resource in listed]

        require, effect = self._closed(schema.require), self._effect(schema.effect)
        for part in parts_of([schema.cost, schema.duration]):
            if part.op == "if" and any(
                is_op(test, "symbol") and test.keys not in ARITHMETIC for test in part.args[:-1:2]
            ):
                raise Error("a cost or a duration cannot rest on the state", part.span, "write an action for each case")
        numbers = {"cost": grounder.computed(schema.cost, {}), "duration": grounder.computed(schema.duration, {})}
        taken = {"uses": shares(schema.uses), "consumes": shares(schema.consumes)}
        observes = [grounder.atom(term, "what is observed") for term in schema.observes or ()]
        self._refuse_free()
        types = {name: Among(labels) for name, labels in schema.parameters.items()}
        methods = [self._method(refinement, schema) for refinement in schema.refinements]
        return Operator(schema, types, require, effect, numbers, taken, observes, methods)

    def _effect(self, term: Value) -> Any:
        if not isinstance(term, Op):
            return ("and",)
        if term.op in ("and", "or"):
            return (term.op, *map(self._effect, term.args))
        if term.op == "=>":
            return "=>", self.grounder.formula(term.args[0], {}), self._effect(term.args[1])
        if term.op == "forall":
            effect = self._effect(term.args[0])
            for name, labels in reversed(term.keys):
                effect = "forall", name, None if labels is None else Among(labels), effect
            return effect
        return "set", term.op != "not", self.grounder.atom(term.args[0] if term.op == "not" else term, "an effect")

    def _method(self, refinement: Refinement, schema: Schema) -> Method:
        when, steps = self.grounder.open(refinement.when), list(map(self._step, refinement.steps))
        names = [*free_variables(when), *(name for step in steps for name in variables_in(step))]
        free: dict[str, Sequence[Constant] | None] = {name: None for name in names if name not in schema.parameters}
        for step in steps:
            for thing, labels in zip(step[1:], self._schemas[step[0]].parameters.values(), strict=True):
                if thing in free:
                    own, old = Among(labels), free[thing]
                    free[thing] = [x for x in (own.members() if old is None else old) if x in own]
        return Method(steps, when, free, refinement)
