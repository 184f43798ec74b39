"""Rules whose bodies are any formula, as rules whose bodies are lists of literals."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import count
from typing import Any, NamedTuple

from pmdsl.core import limits
from pmdsl.engines.logic.closed import Computed, is_built_in
from pmdsl.engines.logic.formulas import Formula, atoms_in, free_variables, instance, joined, negated
from pmdsl.engines.logic.terms import EQUALS, Atom, Literal, Literals, Term, subterms, variables_in

# The predicates and variables that stand for parts of a formula start with this, which no user can spell.
HIDDEN = "\ud800"
_SERIALS = count()


class Clause(NamedTuple):
    """Arithmetic stands only in a test, or on the right of an equation. `source` is whatever it was made from."""

    head: Atom
    body: Literals
    source: Any


def is_hidden(atom: Atom) -> bool:
    return bool(atom[0].startswith(HIDDEN))


def hidden_atom(variables: Iterable[str]) -> Atom:
    return (f"{HIDDEN}{next(_SERIALS)}", *variables)


def written_name(variable: str) -> str:
    return variable.partition(HIDDEN)[0]


def clauses(heads: Iterable[tuple[Atom, Any]], body: Formula, kept: Collection[str], source: Any) -> list[Clause]:
    """Clauses for each head and its own source, in which the variables `kept` get values, and those that they need."""
    if body is False:
        return []
    maker = _Maker(source)
    heads = list(heads)
    can_split = type(body) is tuple and body[0] == "or" and all(name in head for name in kept for head, _ in heads)
    for side in _guarded(body[1:]) if can_split else [body]:
        literals = maker.conjunction(side, {*kept, *(x for head, _ in heads for x in variables_in(head))})
        for head, own in heads:
            flat, equations = _flattened(head)
            maker.made.append(Clause(flat, (*literals, *equations), own))
    return maker.made


def _guarded(sides: Iterable[Formula]) -> Iterator[Formula]:
    """`or` stops at the first side that holds, so a test guards the arithmetic after it, as in `x = 0 or 6 / x > 1`."""
    tests: list[Formula] = []
    for side in sides:
        atoms = list(atoms_in([side]))
        has_sums = any(
            isinstance(part[0], Computed) for atom in atoms for part in subterms(atom) if type(part) is tuple
        )
        names = set(free_variables(side))
        guards = [negated(test) for test in tests if names.issuperset(free_variables(test))] if has_sums else []
        yield joined("and", [*guards, side])
        tests += [side] * (all(map(is_built_in, atoms)) and len(tests) < limits.NESTING)


def _flattened(atom: Atom) -> tuple[Atom, list[Literal]]:
    """The atom with a new variable for each sum in it, and their equations."""
    flat, equations = [atom[0]], []
    for part in atom[1:]:
        is_sum = type(part) is tuple and isinstance(part[0], Computed)
        flat.append(f"{HIDDEN}{next(_SERIALS)}" if is_sum else part)
        equations += [(True, (EQUALS, flat[-1], part))] if is_sum else []
    return tuple(flat), equations


def _conjuncts(formula: Formula, sign: bool) -> Iterator[tuple[bool, Formula]]:
    if type(formula) is bool:
        yield from [] if formula == sign else [(True, ("or",))]
    elif formula[0] == "not":
        yield from _conjuncts(formula[1], not sign)
    elif formula[0] == "=>":
        yield from _conjuncts(("or", negated(formula[1]), formula[2]), sign)
    elif formula[0] == ("and" if sign else "or"):
        for part in formula[1:]:
            yield from _conjuncts(part, sign)
    elif formula[0] == ("exists" if sign else "forall"):
        own: Term = f"{formula[1]}{HIDDEN}{next(_SERIALS)}"
        yield from _conjuncts(instance(formula[2], {formula[1]: own}), sign)
    else:
        yield sign, formula


class _Maker:
    def __init__(self, source: Any) -> None:
        self.source = source
        self.made: list[Clause] = []

    def conjunction(self, formula: Formula, outside: Collection[str]) -> list[Literal]:
        parts = [(sign, part, free_variables(part)) for sign, part in _conjuncts(formula, True)]
        uses = Counter(name for _, _, names in parts for name in names)
        literals: list[Literal] = []
        for sign, part, names in parts:
            if part[0] == "atom":
                flat, equations = _flattened(part[1])
                literals += [*equations, (sign, flat)]
            elif part[0] in ("and", "or"):
                # A variable that only this disjunction has need not have a value in each of its sides.
                shared = [name for name in names if uses[name] > 1 or name in outside]
                literals.append((True, self._named(_guarded([x if sign else negated(x) for x in part[1:]]), shared)))
            elif part[0] in ("exists", "forall"):
                literals.append((False, self._named([negated(part) if sign else part], names)))
            elif part[0] == "count":
                literals.append((sign, self._count(part, names)))
            else:
                left, right = (self._shared(side) for side in part[1:])
                other = right if (part[0] == "<=>") == sign else negated(right)
                cases = [joined("and", [left, other]), joined("and", [negated(left), negated(other)])]
                literals.append((True, self._named(cases, names)))
        return literals

    def _named(self, alternatives: Iterable[Formula], variables: Collection[str]) -> Atom:
        head = hidden_atom(variables)
        for formula in alternatives:
            body = tuple(self.conjunction(formula, variables))
            self.made.append(Clause(head, body, self.source))
        return head

    def _shared(self, formula: Formula) -> Formula:
        """One atom for a part that is used twice."""
        if formula[0] == "atom" and not is_built_in(formula[1]):
            return formula
        return "atom", self._named([formula], free_variables(formula))

    def _count(self, formula: Formula, variables: Collection[str]) -> Atom:
        _, least, most, *members = formula
        highest = most + 1 if most < len(members) else least
        limits.require(len(members) * highest, limits.GROUND_RULES, "ground rules")
        at_least: list[Formula] = [True] + [False] * (most + 1)
        for done, member in enumerate(map(self._shared, members), 1):
            for k in range(min(done, highest), 0, -1):
                ways = [at_least[k]] * bool(at_least[k]) + [joined("and", [member, at_least[k - 1]])]
                at_least[k] = "atom", self._named(ways, free_variables(joined("or", ways)))
        return self._named([joined("and", [at_least[least], negated(at_least[most + 1])])], variables)
