"""The IR of a game, in each of the four ways that it can be written."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple, TypeAlias

import numpy as np

from pmdsl.core.errors import Error
from pmdsl.core.labels import Domain, Number, Value
from pmdsl.core.shapes import to_float
from pmdsl.core.source import Span
from pmdsl.engines.games.matrix import Matrix, constant_sum
from pmdsl.engines.games.tree import Draw, Tree
from pmdsl.variables.clauses import Clause
from pmdsl.variables.model import Formula, Variable
from pmdsl.variables.timed.model import Process

TURN = "Turn"
_DIGITS = 13


class Strategic(NamedTuple):
    """With `is_rounded`, here and below, some numbers were floats, so fractions would be spurious."""

    players: Sequence[str]
    strategies: Sequence[Domain]
    matrix: Matrix
    is_rounded: bool = False


class Extensive(NamedTuple):
    players: Sequence[str]
    tree: Tree
    is_rounded: bool = False


class Choice(NamedTuple):
    """`options` gives the values on offer, if those are not always the variable's whole domain."""

    player: int
    knowing: tuple[str, ...] = ()
    when: Value = True
    options: Value = None


class Sequential(NamedTuple):
    """A chosen variable has no rule, and its parents are all that its choice mentions.

    A player's own strategies are a choice in the player's name. `conditions` are evidence that all are told first.
    """

    players: Sequence[str]
    variables: Mapping[str, Variable]
    choices: Mapping[str, Choice]
    payoffs: Sequence[Clause]
    conditions: Sequence[Value] = ()

    @property
    def cases(self) -> int:
        """No play has more combinations of its draws and choices."""
        free = (x for x in self.variables.values() if not isinstance(x.rule, Formula) or x.rule.is_random)
        return math.prod(variable.domain.size for variable in free)

    @property
    def is_matrix(self) -> bool:
        return list(self.choices) == list(self.players) and all(x == Choice(x.player) for x in self.choices.values())


class Turns(NamedTuple):
    """`supplied` says which rules of `Turn`, its `start` and its `next`, were not written."""

    players: Sequence[str]
    process: Process
    requires: Sequence[Clause]
    terminals: Sequence[Clause]
    estimate: Clause | None
    supplied: Sequence[str] = ()


Form: TypeAlias = Strategic | Extensive | Sequential | Turns


def finite(number: Number, span: Span | None = None) -> Number:
    if isinstance(number, float) and not math.isfinite(number):
        raise Error("a payoff must be finite", span)
    return number


def rounded(cells: Sequence[Sequence[Number]]) -> list[tuple[Number, ...]]:
    """Each outcome's payoffs, with floats cut to decimals so that those which differ only by rounding tie."""
    exact = {x: Fraction(f"{x:.{_DIGITS}g}") for x in {x for cell in cells for x in cell if isinstance(x, float)}}
    found: list[tuple[Number, ...]] = [tuple(exact[x] if isinstance(x, float) else x for x in cell) for cell in cells]
    if (
        len(cells[0]) == 2
        and (total := constant_sum(*np.array([list(map(to_float, cell)) for cell in cells]).clip(-1e308, 1e308).T))
        is not None
    ):
        return [(first, total - first) for first, _ in found]
    return found


def extensive(players: Sequence[str], tree: Tree) -> Extensive:
    """The game of this tree, with any floats in it rounded."""
    draws = [node for node in tree.nodes if isinstance(node, Draw) and float in map(type, node.chances)]
    for draw in draws:
        chances = [Fraction(f"{float(chance):.{_DIGITS}g}") for chance in draw.chances]
        total = sum(chances)
        draw.chances = [chance / total for chance in chances]
    leaves = [node for node in tree.nodes if isinstance(node, tuple)]
    if has_floats := any(isinstance(payoff, float) for leaf in leaves for payoff in leaf):
        exact = iter(rounded(leaves))
        tree.nodes = [next(exact) if isinstance(node, tuple) else node for node in tree.nodes]
    return Extensive(players, tree, has_floats or bool(draws))
