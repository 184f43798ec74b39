"""Plans under uncertainty. A belief is the set of states that the world may be in."""

from __future__ import annotations

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from pmdsl.core import limits
from pmdsl.core.context import Context
from pmdsl.core.errors import count
from pmdsl.core.labels import Number
from pmdsl.core.shapes import Step
from pmdsl.core.text import inline
from pmdsl.kinds.planning import relaxation
from pmdsl.kinds.planning.backends.found import Found, Move, Search, in_a_row
from pmdsl.kinds.planning.task import Action, Task, bits

Belief = frozenset[int]

_STATE_BYTES = 120


def _successors(task: Task, belief: Belief) -> Iterator[tuple[Action, Number, Belief]]:
    for action in task.actions:
        if all(map(action.needs.holds, belief)):
            outcomes = range(len(action.outcomes))
            yield action, action.cost, frozenset(action.after(state, x) for state in belief for x in outcomes)


def solve(task: Task, optimal: bool, context: Context, remembers: bool = False) -> Found:
    """With `remembers`, a plan that loops may act differently each time that it meets a belief."""
    first = Step(
        f"The world may start in {count(len(task.starts), 'state')}. An action must be allowed in all that are left."
    )
    if any(action.sees or (task.sees_all and len(action.outcomes) > 1) for action in task.actions):
        return _Contingent(task, optimal, context).solve(first, remembers)
    distance = cache(lambda state: relaxation.distance(task, state, ~state, task.goal))
    cheapest = min((action.cost for action in task.actions), default=0)

    def estimate(belief: Belief) -> Number | None:
        steps = [found for state in belief if (found := distance(state)) is not None]
        return (
            None
            if len(steps) < len(belief)
            else (max if optimal else sum)(steps) * (cheapest if optimal else cheapest or 1)
        )

    search = Search(lambda x: _successors(task, x), estimate, lambda x: all(map(task.goal.holds, x)), optimal, context)
    way = search.run([frozenset(task.starts)], math.inf, 500 + _STATE_BYTES * len(task.starts))
    told = [
        first,
        Step(f"Nothing is seen, so seek one sequence for them all: {count(search.expanded, 'set')} of states."),
    ]
    if way is None:
        return Found(None, told)
    told.append(Step("How many states are left, step by step:", [" → ".join(f"{len(belief):,}" for _, belief in way)]))
    return Found(in_a_row([action.atom for action, _ in way[1:]]), told)


class _Edge(NamedTuple):
    """`branches` has the belief after each thing that may be seen."""

    source: int
    action: Action
    sees: int
    branches: dict[int, int]


_Nearer = dict[tuple[int, int], tuple[_Edge, int]]
# From a point in a plan: its action, and the point after each thing seen. None at the goal.
_Controller = Callable[[Any], tuple[_Edge, dict[int, Any]] | None]


def _by_belief(policy: dict[int, _Edge]) -> _Controller:
    return lambda number: (policy[number], policy[number].branches) if number in policy else None


class _Contingent:
    """Beliefs are expanded cheapest first, and numbered as they are met."""

    def __init__(self, task: Task, optimal: bool, context: Context) -> None:
        self.task, self.optimal, self.context = task, optimal, context
        self.beliefs: list[Belief] = [frozenset(task.starts)]
        self.edges: list[_Edge] = []
        self.goals: list[int] = []
        self._numbers = {self.beliefs[0]: 0}
        self._frontier: list[tuple[Number, int]] = [(0, 0)]
        self._expanded: set[int] = set()
        self._held = 0

    def solve(self, first: Step, remembers: bool) -> Found:
        while True:
            self._expand(2 * len(self._expanded) + 50)
            worst, policy = self._sure_policy()
            is_best = not self._frontier or (0 in worst and (not self.optimal or worst[0] <= self._frontier[0][0]))
            if is_best:
                break
        told = [first, Step(f"Branch on what is seen after each action: {count(len(self.beliefs), 'set')} of states.")]
        if 0 in worst:
            told.append(
                Step(f"Work back from the goal, where every branch is solved. At worst it costs {inline(worst[0])}.")
            )
            return Found(self._moves(0, _by_belief(policy)), told)
        told.append(Step("No plan is sure to end within any number of steps. Drop each action that risks a dead end."))
        if (ways := self._ways_out()) is None:
            return Found(None, told)
        told.append(
            Step("Of the rest, take one that can get nearer the goal. The plan ends if no outcome is put off for ever.")
        )
        policy, nearer = ways
        if remembers:
            return Found(self._moves((0, tuple(sorted(self.beliefs[0]))), self._in_turn(nearer)), told)
        return Found(self._moves(0, _by_belief(policy)), told)

    def _expand(self, most: int) -> None:
        while self._frontier and len(self._expanded) < most:
            cost, number = heapq.heappop(self._frontier)
            if number in self._expanded:
                continue
            self._expanded.add(number)
            self.context.check("searching")
            self.context.reserve(self._held * _STATE_BYTES, "this search")
            if all(map(self.task.goal.holds, belief := self.beliefs[number])):
                self.goals.append(number)
                continue
            for action, price, after in _successors(self.task, belief):
                sees, parts = -1 if self.task.sees_all else action.sees, defaultdict(set)
                for state in after:
                    parts[state & sees].add(state)
                branches = {seen: self._number(frozenset(parts[seen])) for seen in sorted(parts, reverse=True)}
                self.edges.append(_Edge(number, action, sees, branches))
                self._held += 4 + len(branches)
                for other in set(branches.values()) - self._expanded:
                    heapq.heappush(self._frontier, (cost + price, other))

    def _number(self, belief: Belief) -> int:
        if belief not in self._numbers:
            self._numbers[belief] = len(self.beliefs)
            self.beliefs.append(belief)
            self._held += 3 + len(belief)
        return self._numbers[belief]

    def _sure_policy(self) -> tuple[dict[int, Number], Any]:
        """Dijkstra's algorithm, in which an action counts once its last branch is solved."""
        users, left = defaultdict(list), [len(edge.branches) for edge in self.edges]
        for place, edge in enumerate(self.edges):
            for other in edge.branches.values():
                users[other].append(place)
        heap: list[tuple[Number, int, int, int]] = [(0, 0, number, -1) for number in sorted(self.goals)]
        worst, sizes, policy = dict[int, Number](), dict[int, int](), dict[int, _Edge]()
        while heap and 0 not in worst:
            cost, size, number, place = heapq.heappop(heap)
            if number not in worst:
                self.context.check()
                worst[number], sizes[number] = cost, size
                policy |= {number: self.edges[place]} if place >= 0 else {}
                for place in users[number]:
                    left[place] -= 1
                    if not left[place]:
                        edge = self.edges[place]
                        size = 1 + sum(sizes[other] for other in edge.branches.values())
                        heapq.heappush(heap, (cost + edge.action.cost, size, edge.source, place))
        return worst, policy

    def _ways_out(self) -> tuple[dict[int, _Edge], _Nearer] | None:
        """An action for each belief that is safe, and for each of its states an action and an outcome nearer the goal.

        It goes by states, because a branch that one may take, another never can.
        """
        users: defaultdict[tuple[int, int], list[tuple[int, int]]] = defaultdict(list)
        for place, edge in enumerate(self.edges):
            self.context.check()
            for state in self.beliefs[edge.source]:
                for after in {edge.action.after(state, x) for x in range(len(edge.action.outcomes))}:
                    users[edge.branches[after & edge.sees], after].append((place, state))
        safe = set(range(len(self.beliefs)))
        while 0 in safe:
            self.context.check()
            is_allowed = [edge.source in safe and safe.issuperset(edge.branches.values()) for edge in self.edges]
            steps = {(number, state): 0 for number in self.goals for state in self.beliefs[number]}
            queue, through = list(steps), defaultdict[int, dict[int, int]](dict)
            nearer: _Nearer = {}
            for pair in queue:
                for place, state in users.get(pair, ()):
                    if is_allowed[place]:
                        through[place].setdefault(state, steps[pair] + 1)
                        if (before := (self.edges[place].source, state)) not in steps:
                            steps[before], nearer[before] = steps[pair] + 1, (self.edges[place], pair[1])
                            queue.append(before)
            kept = {number for number in safe if all((number, state) in steps for state in self.beliefs[number])}
            if kept == safe:
                ranks = {place: (-len(own), max(own.values()), sum(own.values())) for place, own in through.items()}
                worst_first = sorted(ranks, key=lambda place: (ranks[place], place), reverse=True)
                return {self.edges[place].source: self.edges[place] for place in worst_first}, nearer
            safe = kept
        return None

    def _in_turn(self, nearer: _Nearer) -> _Controller:
        """Act as if in each state in turn, until what is seen says otherwise."""

        def controller(point: tuple[int, tuple[int, ...]]) -> tuple[_Edge, dict[int, Any]] | None:
            number, (supposed, *waiting) = point
            if (number, supposed) not in nearer:
                return None
            edge, hoped = nearer[number, supposed]
            outcomes = [[edge.action.after(state, x) for x in range(len(edge.action.outcomes))] for state in waiting]
            points = {}
            for seen, other in edge.branches.items():
                fitting = ([state for state in own if state & edge.sees == seen] for own in [[hoped], *outcomes])
                points[seen] = other, tuple({own[0]: None for own in fitting if own} or sorted(self.beliefs[other]))
            return edge, points

        return controller

    def _moves(self, start: Any, controller: _Controller) -> Sequence[Move]:
        order, places, moves = [found] if (found := controller(start)) else [], {start: 0}, []
        for edge, points in order:
            self.context.check()
            limits.require(len(order), limits.LISTED, "steps in a plan that branches")
            differing = 0
            for seen, point in points.items():
                differing |= seen ^ next(iter(points))
                if point not in places and (found := controller(point)):
                    places[point] = len(order)
                    order.append(found)
            branches = [
                (
                    tuple(
                        (bool(seen >> x & 1), self.task.facts[x]) for x in sorted(bits(differing)) if self.task.facts[x]
                    ),
                    places.get(point),
                )
                for seen, point in points.items()
            ]
            moves.append(Move(edge.action.atom, branches))
        return moves
