"""Formulas, as plain tuples.

A formula is True, False, `("atom", atom)`, `("not", f)`, `("and" | "or", *fs)`, `("=>" | "<=>" | "xor", f, g)`,
`("forall" | "exists", variable, f)` or `("count", least, most, *fs)`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import combinations
from math import comb
from typing import Any, TypeAlias

from pmdsl.core import limits
from pmdsl.engines.logic.terms import EQUALS, Atom, Literal, Term, is_ground, substituted, variables_in

Formula: TypeAlias = Any

QUANTIFIERS = ("forall", "exists")
_FIRST_PART = {"atom": 2, "forall": 2, "exists": 2, "count": 3}


def negated(formula: Formula) -> Formula:
    return not formula if type(formula) is bool else ("not", formula)


def joined(op: str, formulas: Iterable[Formula]) -> Formula:
    """`and` or `or`, without its constants."""
    decisive, kept = op == "or", [op]
    for formula in formulas:
        if formula is decisive:
            return decisive
        if type(formula) is not bool:
            kept += formula[1:] if formula[0] == op else [formula]
    return tuple(kept) if len(kept) > 2 else kept[1] if len(kept) == 2 else not decisive


def connected(op: str, left: Formula, right: Formula) -> Formula:
    """`=>`, `<=>` or `xor`, without its constants."""
    if type(left) is not bool and type(right) is not bool:
        return op, left, right
    if op == "=>":
        return joined("or", [negated(left), right])
    constant, other = (left, right) if type(left) is bool else (right, left)
    return other if constant == (op == "<=>") else negated(other)


def quantified(word: str, variables: Sequence[str], body: Formula) -> Formula:
    """The body under those of the variables that it mentions, so a formula with no variable has no quantifier."""
    mentioned = free_variables(body) if variables else ()
    for variable in reversed(variables):
        body = (word, variable, body) if variable in mentioned else body
    return body


def counted(least: int, most: int, formulas: Sequence[Formula]) -> Formula:
    """That from `least` to `most` of the formulas hold."""
    held, open_ones = sum(f is True for f in formulas), [f for f in formulas if type(f) is not bool]
    least, most = max(least - held, 0), min(most - held, len(open_ones))
    if least > most or (least == 0 and most == len(open_ones)):
        return least <= most
    return "count", least, most, *open_ones


def clauses_in_count(formula: Formula) -> int:
    _, least, most, *members = formula
    return comb(len(members), most + 1) + comb(len(members), len(members) - least + 1)


def spelt_out(formula: Formula) -> Formula:
    """A count as the clauses that say it with no new symbol."""
    _, least, most, *members = formula
    limits.require(clauses_in_count(formula), limits.CLAUSES, "clauses")
    too_many = (joined("or", map(negated, some)) for some in combinations(members, most + 1))
    enough = (joined("or", some) for some in combinations(members, len(members) - least + 1))
    return joined("and", [*enough, *too_many])


def halved(formula: Formula) -> Formula:
    """A count as `and`s and `or`s, by how many hold in each half. That is far shorter than its clauses."""
    _, least, most, *members = formula

    @cache
    def at_least(number: int, first: int, stop: int) -> tuple[Formula, int]:
        if number <= 0 or number > stop - first or stop - first == 1:
            return number <= 0 or (number <= stop - first and members[first]), 1
        middle = (first + stop) // 2
        shares = range(max(number - (stop - middle), 0), min(number, middle - first) + 1)
        pairs = [(at_least(share, first, middle), at_least(number - share, middle, stop)) for share in shares]
        limits.require(length := sum(a[1] + b[1] for a, b in pairs), limits.FORMULA_PARTS, "parts in a formula")
        return joined("or", (joined("and", [a[0], b[0]]) for a, b in pairs)), length

    return joined("and", [at_least(least, 0, len(members))[0], negated(at_least(most + 1, 0, len(members))[0])])


def of_literal(literal: Literal) -> Formula:
    return ("atom", literal[1]) if literal[0] else ("not", ("atom", literal[1]))


def parts(formula: Formula) -> Sequence[Formula]:
    return () if type(formula) is bool else tuple(formula[_FIRST_PART.get(formula[0], 1) :])


def rebuilt(formula: Formula, change: Callable[[Formula], Formula]) -> Formula:
    """The formula with each of its parts changed."""
    inner = parts(formula)
    return (*formula[: -len(inner)], *map(change, inner)) if inner else formula


def instance(formula: Formula, values: Mapping[str, Term]) -> Formula:
    """The formula with ground terms for some of its free variables."""
    if type(formula) is tuple and formula[0] == "atom":
        return "atom", substituted(formula[1], values)
    if type(formula) is tuple and formula[0] in QUANTIFIERS:
        values = {name: value for name, value in values.items() if name != formula[1]}
    return rebuilt(formula, lambda part: instance(part, values))


def atoms_in(formulas: Iterable[Formula]) -> Iterator[Atom]:
    """Every atom, in order of appearance and with repeats."""
    stack = list(formulas)[::-1]
    while stack:
        if type(formula := stack.pop()) is tuple:
            if formula[0] == "atom":
                yield formula[1]
            else:
                stack += formula[: _FIRST_PART.get(formula[0], 1) - 1 : -1]


def is_propositional(atoms: Iterable[Atom]) -> bool:
    """Whether these atoms are independent propositions: they have no variable and no equality."""
    return all(atom[0] != EQUALS and is_ground(atom) for atom in atoms)


def has_quantifier(formula: Formula) -> bool:
    return type(formula) is tuple and (formula[0] in QUANTIFIERS or any(map(has_quantifier, parts(formula))))


def free_variables(formula: Formula) -> list[str]:
    if type(formula) is bool:
        return []
    if formula[0] == "atom":
        return variables_in(formula[1])
    bound = formula[1] if formula[0] in QUANTIFIERS else None
    return list({name: None for part in parts(formula) for name in free_variables(part) if name != bound})
