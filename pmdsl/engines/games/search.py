"""Minimax and alpha-beta, with expected values at chance nodes."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Generator, Hashable, Iterable
from typing import NamedTuple, Protocol, TypeAlias

from pmdsl.core.context import Context
from pmdsl.core.errors import Error
from pmdsl.core.labels import Domain, Number, Value, label_text
from pmdsl.engines.games.tree import Draw, InformationSet, Tree

MAX, MIN, CHANCE, END = range(4)
Position: TypeAlias = Value
# The number of each branch from the root down.
Path: TypeAlias = tuple[int, ...]
_Call: TypeAlias = tuple[Position, float, Number, Number, Path | None]


class Rules(Protocol):
    """Payoffs are the first player's, who is MAX."""

    def turn(self, position: Position) -> int: ...

    def branches(self, position: Position) -> Iterable[tuple[Value, Position]]:
        """Each move, or at a chance node each chance, with where it leads."""

    def worth(self, position: Position) -> Number: ...

    def estimate(self, position: Position) -> Number: ...

    def describe(self, position: Position) -> str: ...


class Visit(NamedTuple):
    """What the search made of a node, within its window. Outside that, the value is only a bound."""

    value: Number
    alpha: Number
    beta: Number
    how: str  # searched, ended, estimated or remembered

    @property
    def relation(self) -> str:
        if self.how in ("ended", "estimated") or self.alpha < self.value < self.beta:
            return ""
        return "≤" if self.value <= self.alpha else "≥"


class Search:
    """`visits` keeps the nodes down to `traced` branches below the root."""

    def __init__(self, rules: Rules, is_pruned: bool, remembers: bool, context: Context, traced: int = 2) -> None:
        self.rules = rules
        self.is_pruned = is_pruned
        self.remembers = remembers
        self.context = context
        self.traced = traced
        self.visits: dict[Path, Visit] = {}
        self.nodes = self.leaves = self.estimates = self.recalls = self.cuts = 0
        self._bounds: dict[Hashable, tuple[Number, Number]] = {}
        self._open: set[Position] = set()

    def value(self, position: Position, depth: float = math.inf) -> Number:
        # Games run deeper than Python's own stack, so each call is a generator on this one.
        stack, result = [self._visit(position, depth, -math.inf, math.inf, ())], None
        while True:
            try:
                stack.append(self._visit(*stack[-1].send(result)))  # type: ignore[arg-type]
                result = None
            except StopIteration as stop:
                stack.pop()
                result = stop.value
                if not stack:
                    return result  # type: ignore[no-any-return]

    def _visit(
        self, position: Position, depth: float, alpha: Number, beta: Number, path: Path | None
    ) -> Generator[_Call, Number, Number]:
        self.nodes += 1
        if self.nodes % 1024 == 0:
            self.context.check(f"searching: {self.nodes:,} positions")
            self.context.reserve(400.0 * len(self._bounds) + 1500.0 * len(self._open), "the search", "give a `depth`")
        rules, key = self.rules, position if depth == math.inf else (position, depth)
        low, high = self._bounds.get(key, (-math.inf, math.inf))
        if low == high or low >= beta or high <= alpha:
            self.recalls += 1
            value, how = (low if low >= beta else high), "remembered"
        elif (turn := rules.turn(position)) == END or (depth == 0 and turn != CHANCE):
            value, how = (rules.worth(position), "ended") if turn == END else (rules.estimate(position), "estimated")
            self.leaves, self.estimates, low, high = self.leaves + 1, self.estimates + (turn != END), value, value
        else:
            if key in self._open:
                hint = "end it with a `terminal`, or give a `depth` and an `evaluate`"
                raise Error(f"play can go on for ever, as it can come back to {rules.describe(position)}", hint=hint)
            self._open.add(key)
            value, how = 0 if turn == CHANCE else -math.inf if turn == MAX else math.inf, "searched"
            for number, (label, child) in enumerate(rules.branches(position)):
                below = None if path is None or len(path) >= self.traced else (*path, number)
                if turn == CHANCE:
                    value += label * (yield child, depth, -math.inf, math.inf, below)
                elif not self.is_pruned:
                    value = (max if turn == MAX else min)(value, (yield child, depth - 1, alpha, beta, below))
                elif turn == MAX:
                    value = max(value, (yield child, depth - 1, max(alpha, value), beta, below))
                else:
                    value = min(value, (yield child, depth - 1, alpha, min(beta, value), below))
                if value >= beta if turn == MAX else turn == MIN and value <= alpha:
                    self.cuts += 1
                    break
            self._open.remove(key)
            if turn == CHANCE:
                alpha, beta = -math.inf, math.inf
            low, high = value if value > alpha else low, value if value < beta else high
        if self.remembers:
            self._bounds[key] = low, high
        if path is not None:
            is_exact = low == high
            self.visits[path] = Visit(value, -math.inf if is_exact else alpha, math.inf if is_exact else beta, how)
        return value


class TreeRules:
    """A tree with perfect information and a constant sum. Its positions are its nodes."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree

    def turn(self, position: Position) -> int:
        content = self.tree.nodes[position]
        return (
            END
            if isinstance(content, tuple)
            else CHANCE
            if isinstance(content, Draw)
            else self.tree.sets[content].player
        )

    def branches(self, position: Position) -> Iterable[tuple[Value, Position]]:
        content = self.tree.nodes[position]
        labels = content.chances if isinstance(content, Draw) else self.tree.sets[content].moves.labels  # type: ignore[index]
        return zip(labels, self.tree.children[position], strict=True)

    def worth(self, position: Position) -> Number:
        return self.tree.nodes[position][0]  # type: ignore[index]

    def estimate(self, position: Position) -> Number:
        raise Error("this game has no `evaluate` to stop at a depth with", hint="leave out `depth`")

    def describe(self, position: Position) -> str:
        return ""


def written_out(rules: Rules, start: Position, context: Context) -> Tree:
    """The whole tree, in which each decision is named by its position."""
    # The search refuses a game that never ends.
    Search(rules, False, True, context).value(start)
    tree, times = Tree(2), Counter[str]()
    pending: list[tuple[int, Position]] = [(0, start)]
    while pending:
        context.check("writing out the tree")
        node, position = pending.pop()
        if (turn := rules.turn(position)) == END:
            tree.nodes[node] = rules.worth(position), -rules.worth(position)
            continue
        labels, after = zip(*rules.branches(position), strict=True)
        if turn != CHANCE:
            times[name := rules.describe(position)] += 1
            tree.sets.append(
                InformationSet(
                    turn,
                    Domain([move_label(label) for label in labels]),
                    name + f" ({times[name]})" * (times[name] > 1),
                )
            )
        children = tree.branch(node, Draw(labels) if turn == CHANCE else len(tree.sets) - 1)
        pending += zip(children[::-1], after[::-1], strict=True)
    return tree


def move_label(move: Value) -> Value:
    """A move of several parts as one label."""
    return ", ".join(map(label_text, move.values)) if hasattr(move, "values") else move
