"""What a backend finds, and the best-first search that several share."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from pmdsl.core.context import Context
from pmdsl.core.labels import Number
from pmdsl.core.shapes import Step
from pmdsl.engines.logic.terms import Atom, Literals
from pmdsl.kinds.planning.compile import Method

Node = TypeVar("Node", bound=Hashable)


class Move(NamedTuple):
    """A step of a plan that may branch. Each branch has what is seen, and the next step's place or None to stop."""

    action: Atom
    branches: Sequence[tuple[Literals, int | None]]


class Part(NamedTuple):
    """A line of a plan's outline. An abstract action has its method, and the values of that one's variables."""

    depth: int
    action: Atom
    method: Method | None = None
    values: Any = None


class Found(NamedTuple):
    """With no `moves`, there is no plan, or with `gave_up` the search stopped for that reason."""

    moves: Sequence[Move] | None
    told: Sequence[Step]
    gave_up: str = ""
    outline: Sequence[Part] = ()


def in_a_row(actions: Sequence[Atom]) -> list[Move]:
    return [Move(action, [((), at if at < len(actions) else None)]) for at, action in enumerate(actions, 1)]


class Search(Generic[Node]):
    """`estimate` gives None for a dead end. Unless it is to be optimal, the search trusts its estimates threefold."""

    def __init__(
        self,
        successors: Callable[[Node], Iterable[tuple[Any, Number, Node]]],
        estimate: Callable[[Node], Number | None],
        is_goal: Callable[[Node], bool],
        optimal: bool,
        context: Context,
    ) -> None:
        self.successors, self.estimate, self.is_goal, self.context = successors, estimate, is_goal, context
        self.trust = 1 if optimal else 3
        self.expanded = 0
        self.is_cut = False

    def run(self, starts: Iterable[Node], most: float, node_bytes: float) -> list[tuple[Any, Node]] | None:
        """Each move with the node that it leads to, after None with a start."""
        best: dict[Node, tuple[Number, Any, Node | None]] = {}
        heap: list[tuple[Number, Number, int, Number, Node]] = []
        pushed = 0

        def offer(node: Node, cost: Number, move: Any, parent: Node | None) -> None:
            nonlocal pushed
            if node not in best or cost < best[node][0]:
                best[node], pushed = (cost, move, parent), pushed + 1
                self.context.check("searching")
                if (left := self.estimate(node)) is not None:
                    heapq.heappush(heap, (cost + self.trust * left, left, -pushed, cost, node))

        for start in starts:
            offer(start, 0, None, None)
        while heap:
            *_, cost, node = heapq.heappop(heap)
            if cost > best[node][0]:
                continue
            if self.is_goal(node):
                way = [(best[node][1], node)]
                while (parent := best[way[-1][1]][2]) is not None:
                    way.append((best[parent][1], parent))
                return way[::-1]
            if self.expanded >= most:
                self.is_cut = True
                break
            self.expanded += 1
            self.context.reserve(len(best) * node_bytes, "this search")
            for move, price, other in self.successors(node):
                offer(other, cost + price, move, node)
        return None
