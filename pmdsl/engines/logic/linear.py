"""A comparison of long sums as a walk through partial sums, which stays small where its table would not."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping
from fractions import Fraction
from math import prod
from typing import NamedTuple

from pmdsl.core import limits
from pmdsl.core.labels import Domain, Value
from pmdsl.core.terms import Op, Ref, Term

Exact = int | Fraction

_TESTS = {"=": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
# A shorter sum is better as a table, which needs no hidden variable.
_FEWEST_VARIABLES = 4


class Layer(NamedTuple):
    """`moves[state][value]` is the next of `size` states. State 0 is settled as true, and state 1 as false."""

    variable: str
    moves: list[list[int]]
    size: int


def layers(term: Term, domains: Mapping[str, Domain]) -> list[Layer] | None:
    """The walk, which starts in state 2. None unless the term compares two long sums of exact multiples."""
    if not isinstance(term, Op) or term.op not in _TESTS or len(term.variables) < _FEWEST_VARIABLES:
        return None
    weights: dict[str | None, Exact] = {}
    if not (_gather(term.args[0], 1, weights) and _gather(term.args[1], -1, weights)):
        return None
    start = weights.pop(None, 0)
    # The largest weights go first, as they settle the most.
    names = sorted(term.variables, key=lambda name: -(weights[name] ** 2))
    if not all(_is_exact(label) for name in names for label in domains[name].labels):
        return None
    amounts = {name: [weights[name] * label for label in domains[name].labels] for name in names}
    return list(_walk(start, amounts, _TESTS[term.op]))


def _walk(start: Exact, amounts: Mapping[str, list[Exact]], test: Callable[[Exact, int], bool]) -> Iterator[Layer]:
    least, most = sum(map(min, amounts.values())), sum(map(max, amounts.values()))
    states, cells = {start: 2}, 0
    for name, own in amounts.items():
        least, most, cells = least - min(own), most - max(own), cells + len(states) * len(own)
        limits.require(cells, limits.CLAUSES, "clauses")
        moves, following = [[0] * len(own), [1] * len(own)], dict[Exact, int]()
        for total in states:
            moves.append([])
            for reached in (total + amount for amount in own):
                low, high = reached + least, reached + most
                outcomes = {test(low, 0), test(high, 0), test(min(max(low, 0), high), 0)}
                is_settled = len(outcomes) == 1
                moves[-1].append(1 - test(low, 0) if is_settled else following.setdefault(reached, len(following) + 2))
        states = following
        yield Layer(name, moves, len(states) + 2)


def _gather(part: Value, factor: Exact, weights: dict[str | None, Exact]) -> bool:
    """Add the part's weight for each variable, and its constant under None. False if it is not linear."""
    if isinstance(part, Ref) or _is_exact(part):
        key, amount = (part.name, factor) if isinstance(part, Ref) else (None, factor * part)
        weights[key] = weights.get(key, 0) + amount
        return True
    if not isinstance(part, Op):
        return False
    if part.op in ("+", "neg"):
        return all(_gather(arg, factor if part.op == "+" else -factor, weights) for arg in part.args)
    others = [arg for arg in part.args if not _is_exact(arg)]
    if part.op == "*" and len(others) == 1:
        return _gather(others[0], factor * prod(filter(_is_exact, part.args)), weights)
    return False


def _is_exact(value: Value) -> bool:
    return type(value) in (int, Fraction)
