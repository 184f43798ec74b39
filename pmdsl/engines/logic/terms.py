"""First-order terms, as plain tuples for speed.

A compound term or an atom is `(symbol, *arguments)`, and a constant is `(symbol,)`. Anything else is a variable:
a name in a formula, or a number in a clause. A literal is `(is_positive, atom)`.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

from pmdsl.core.source import Span

Term: TypeAlias = Any
Atom: TypeAlias = tuple[Any, ...]
Literal: TypeAlias = tuple[bool, Atom]
Literals: TypeAlias = tuple[Literal, ...]
Substitution: TypeAlias = dict[Any, Term]

EQUALS = "="
# The predicate that carries the bindings of an `ask`. No user can spell it.
ANSWER = "\ud800answer"


class Use(NamedTuple):
    """How a symbol is used."""

    arity: int
    is_predicate: bool
    span: Span | None = None


def unify(left: Term, right: Term, bound: Substitution) -> bool:
    """Extend `bound` to a most general unifier, with the occurs check. Its values may mention its own variables."""
    while type(left) is not tuple and left in bound:
        left = bound[left]
    while type(right) is not tuple and right in bound:
        right = bound[right]
    if type(left) is tuple:
        if type(right) is tuple:
            if left[0] != right[0] or len(left) != len(right):
                return False
            for place in range(1, len(left)):
                if left[place] is not right[place] and not unify(left[place], right[place], bound):
                    return False
            return True
        left, right = right, left
    if left != right:
        if type(right) is tuple and _occurs(left, right, bound):
            return False
        bound[left] = right
    return True


def _occurs(variable: Any, term: Atom, bound: Substitution) -> bool:
    for part in term[1:]:
        while type(part) is not tuple and part in bound:
            part = bound[part]
        if part == variable or (type(part) is tuple and _occurs(variable, part, bound)):
            return True
    return False


def resolved(term: Term, bound: Substitution) -> Term:
    """The term under a unifier."""
    if type(term) is not tuple:
        return resolved(bound[term], bound) if term in bound else term
    return term if len(term) == 1 else (term[0], *[resolved(part, bound) for part in term[1:]])


def match(pattern: Term, term: Term, bound: Substitution) -> bool:
    """Extend `bound` so that the pattern becomes the term, whose own variables stay as they are."""
    if type(pattern) is not tuple:
        return bool(bound.setdefault(pattern, term) == term)
    if type(term) is not tuple or pattern[0] != term[0] or len(pattern) != len(term):
        return False
    for place in range(1, len(pattern)):  # noqa: SIM110
        if not match(pattern[place], term[place], bound):
            return False
    return True


def substituted(term: Term, values: Mapping[Any, Term]) -> Term:
    """The term with its variables replaced, all at once."""
    if type(term) is not tuple:
        return values.get(term, term)
    return term if len(term) == 1 else (term[0], *[substituted(part, values) for part in term[1:]])


def renumbered(term: Term, bound: Substitution, numbers: dict[Any, int]) -> Term:
    """The term under a unifier, with its variables numbered from 0 in order of appearance."""
    if type(term) is not tuple:
        return renumbered(bound[term], bound, numbers) if term in bound else numbers.setdefault(term, len(numbers))
    return term if len(term) == 1 else (term[0], *[renumbered(part, bound, numbers) for part in term[1:]])


def normal(literals: Iterable[Literal], bound: Substitution) -> Literals:
    """A clause under a unifier, with its variables renumbered and no literal twice."""
    numbers: dict[Any, int] = {}
    return tuple({(sign, renumbered(atom, bound, numbers)): None for sign, atom in literals})


def apart(term: Term) -> Term:
    """The term with variable n as -1 - n, so that it shares none with a clause."""
    if type(term) is not tuple:
        return ~term
    return term if len(term) == 1 else (term[0], *[apart(part) for part in term[1:]])


def subterms(term: Term) -> Iterator[Term]:
    """The term and all its parts, outermost and leftmost first."""
    stack = [term]
    while stack:
        yield (part := stack.pop())
        if type(part) is tuple:
            stack += part[:0:-1]


def variables_in(term: Term) -> list[Any]:
    return list({part: None for part in subterms(term) if type(part) is not tuple})


def is_ground(term: Term) -> bool:
    return type(term) is tuple and (len(term) == 1 or all(map(is_ground, term[1:])))


def size(term: Term) -> int:
    total = 1
    if type(term) is tuple:
        for part in term[1:]:
            total += size(part) if type(part) is tuple else 1
    return total


def replaced(term: Term, path: tuple[int, ...], new: Term) -> Term:
    if not path:
        return new
    return (*term[: path[0]], replaced(term[path[0]], path[1:], new), *term[path[0] + 1 :])


def places(term: Term, path: tuple[int, ...]) -> Iterator[tuple[tuple[int, ...], Atom]]:
    """Each part that is no variable, with its path, innermost and leftmost first."""
    if type(term) is tuple:
        for place in range(1, len(term)):
            yield from places(term[place], (*path, place))
        yield path, term
