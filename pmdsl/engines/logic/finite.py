"""Finite-domain variables as propositions: one for each value, of which exactly one holds."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import product

from pmdsl.core.context import Context
from pmdsl.core.errors import Error
from pmdsl.core.labels import Domain, Value, label_text
from pmdsl.core.terms import Ref, Term
from pmdsl.engines.logic import linear
from pmdsl.engines.logic.formulas import Formula, counted, joined, negated
from pmdsl.engines.logic.spelling import Verbatim
from pmdsl.engines.logic.terms import Atom
from pmdsl.evaluation.functions import assignment
from pmdsl.variables.circuit import Circuit, raise_if_undefined
from pmdsl.variables.model import Lookup, Variable, hidden_name, shown_name


class Setting(Verbatim):
    """The proposition that a variable has a value. A hidden variable holds a part of a long constraint."""

    variable: str
    label: Value


def settings(name: str, domain: Domain) -> list[Atom]:
    atoms = []
    for label in domain.labels:
        symbol = Setting(f"{shown_name(name)} = {label_text(label)}")
        symbol.variable, symbol.label = name, label
        atoms.append((symbol,))
    return atoms


class Finite:
    """`axioms` gathers what defines the hidden variables. Their names start with `owner`."""

    def __init__(self, domains: Mapping[str, Domain], owner: str, context: Context) -> None:
        self.domains = dict(domains)
        self.owner = owner
        self.context = context
        self.axioms: list[Formula] = []
        self._settings: dict[str, list[Formula]] = {}

    def values(self, name: str) -> list[Formula]:
        if name not in self._settings:
            self._settings[name] = [("atom", atom) for atom in settings(name, self.domains[name])]
        return self._settings[name]

    def has_one_value(self, name: str) -> Formula:
        return counted(1, 1, self.values(name))

    def test(self, term: Term) -> Formula:
        """The formula for a test on the variables."""
        if setting := assignment(term):
            place = self.domains[setting[0]].find(setting[1])
            if place is not None:
                return self.values(setting[0])[place]
        if walk := linear.layers(term, self.domains):
            return self._walked(walk)
        circuit = Circuit(hidden_name(self.owner, len(self.domains)), self.domains.__getitem__, self.context)
        last = circuit.hidden(term)
        if not last.domain.is_boolean:
            for label in last.domain.labels:
                raise_if_undefined(label)
            raise Error("this is not true or false", getattr(term, "span", None), "compare it with something")
        for step in circuit.steps[:-1]:
            self.domains[step.name] = Domain(range(step.domain.size))
            rows = zip(self._rows(step.parents), _results(step), strict=True)
            implied = (joined("or", [*map(negated, row), self.values(step.name)[result]]) for row, result in rows)
            self.axioms += [self.has_one_value(step.name), joined("and", implied)]
        if not last.parents:
            return _results(last) == [0]
        # For each setting of the other variables, the last one's allowed values, or its forbidden ones if fewer.
        options, results, clauses = self.values(last.parents[-1]), iter(_results(last)), []
        for row in self._rows(last.parents[:-1]):
            split: tuple[list[Formula], list[Formula]] = [], []
            for option in options:
                split[next(results)].append(option)
            unless = [negated(part) for part in row]
            if len(split[0]) <= len(split[1]):
                clauses.append(joined("or", [*unless, *split[0]]))
            else:
                clauses += [joined("or", [*unless, negated(option)]) for option in split[1]]
        return joined("and", clauses)

    def _walked(self, walk: Sequence[linear.Layer]) -> Formula:
        states: list[Formula] = [False, False, True]
        for layer in walk:
            self.context.check()
            self.domains[name := hidden_name(self.owner, len(self.domains))] = Domain(range(layer.size))
            implied = (
                joined("or", [negated(state), negated(value), self.values(name)[move]])
                for state, moves in zip(states, layer.moves, strict=True)
                for value, move in zip(self.values(layer.variable), moves, strict=True)
            )
            self.axioms += [self.has_one_value(name), joined("and", implied)]
            states = self.values(name)
        return states[0]

    def distinct(self, variables: Sequence[Ref]) -> Formula:
        takers: dict[str, list[Formula]] = {}
        for variable in variables:
            for text, value in zip(self.domains[variable.name].texts, self.values(variable.name), strict=True):
                takers.setdefault(text, []).append(value)
        # With as many variables as values, every value is taken, which a solver is slow to find out alone.
        least = int(len(takers) == len(variables))
        return joined("and", (counted(least, 1, values) for values in takers.values()))

    def _rows(self, names: Sequence[str]) -> product[tuple[Formula, ...]]:
        return product(*map(self.values, names))


def _results(step: Variable) -> list[int]:
    assert isinstance(step.rule, Lookup)
    results: list[int] = step.rule.values.tolist()
    return results
