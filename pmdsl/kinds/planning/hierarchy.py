"""Refine abstract actions. Each is worked out once from each state, as a chart parser does, so recursion ends."""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import count, product
from math import prod
from typing import Any, NamedTuple

from pmdsl.core import errors, limits
from pmdsl.core.context import Context
from pmdsl.core.labels import Number
from pmdsl.core.shapes import Step
from pmdsl.engines.logic.closed import instance
from pmdsl.engines.logic.terms import Atom
from pmdsl.kinds.planning.backends.found import Found, Part, in_a_row
from pmdsl.kinds.planning.compile import Method
from pmdsl.kinds.planning.ground import Grounded
from pmdsl.kinds.planning.task import ALWAYS, NEVER, Condition, Task, both

_ITEM_BYTES = 600


class _Way(NamedTuple):
    steps: Sequence[Atom]
    when: Condition
    method: Method | None = None
    values: Any = None


class _Item(NamedTuple):
    """A way to do the `call`, an action from a state, with some steps done. `last` refined the latest of them."""

    call: tuple[Atom, int]
    way: _Way
    done: int
    state: int
    cost: Number
    before: _Item | None = None
    last: _Item | None = None


def solve(grounded: Grounded, task: Task, context: Context) -> Found:
    actions, operators = {action.atom: action for action in task.actions}, grounded.compiled.operators

    def is_possible(step: Atom) -> bool:
        operator = operators[step[0]]
        return step in actions or (
            bool(operator.methods) and all(x in y for x, y in zip(step[1:], operator.types.values(), strict=True))
        )

    @cache
    def ways(action: Atom) -> list[_Way]:
        operator, found = operators[action[0]], []
        needs = grounded.condition(operator.require, own := operator.values(action))
        for method in operator.methods if needs != NEVER else ():
            ranges = [grounded.objects if x is None else x for x in method.free.values()]
            limits.require(prod(map(len, ranges)), limits.REPEATS, "instances of a refinement", method.source.span)
            for things in product(*ranges):
                context.check("refining")
                when = both(
                    [
                        needs,
                        grounded.condition(method.when, values := own | dict(zip(method.free, things, strict=True))),
                    ]
                )
                if when != NEVER and all(map(is_possible, steps := [instance(step, values) for step in method.steps])):
                    found.append(_Way(steps, when, method, values))
        return found

    # For each call: the least cost of getting to it, the items that wait for it, and its finished items.
    top, serials = ((), task.starts[0]), count()
    calls: dict[tuple[Atom, int], tuple[Number, list[_Item], dict[int, _Item]]] = {top: (0, [], {})}
    heap: list[tuple[Number, int, _Item]] = []
    met: set[tuple[Any, ...]] = set()

    def push(item: _Item) -> None:
        heapq.heappush(heap, (calls[item.call][0] + item.cost, next(serials), item))

    def join(item: _Item, last: _Item) -> None:
        push(_Item(item.call, item.way, item.done + 1, last.state, item.cost + last.cost, item, last))

    push(_Item(top, _Way(grounded.compiled.tasks, ALWAYS), 0, task.starts[0], 0))
    told = "Refine each abstract action in every way that its state allows, cheapest first, and once for each state"
    while heap:
        total, _, item = heapq.heappop(heap)
        if (key := (item.call, id(item.way), item.done, item.state)) in met:
            continue
        met.add(key)
        context.check("refining")
        context.reserve((len(met) + len(heap)) * _ITEM_BYTES, "this search")
        if item.done == len(item.way.steps):
            if item.call == top and task.goal.holds(item.state):
                outline = list(_outline(item))
                steps = [Step(f"{told}: {errors.count(len(calls) - 1, 'such case')}.")]
                return Found(in_a_row([part.action for part in outline if not part.method]), steps, outline=outline)
            _, waiting, finished = calls[item.call]
            for caller in waiting if finished.setdefault(item.state, item) is item else ():
                join(caller, item)
        elif action := actions.get(step := item.way.steps[item.done]):
            if action.needs.holds(item.state):
                push(_Item(item.call, item.way, item.done + 1, action.after(item.state), item.cost + action.cost, item))
        elif operators[step[0]].methods:
            if (call := (step, item.state)) not in calls:
                calls[call] = total, [], {}
                for way in (way for way in ways(step) if way.when.holds(item.state)):
                    push(_Item(call, way, 0, item.state, 0))
            calls[call][1].append(item)
            for last in calls[call][2].values():
                join(item, last)
    return Found(None, [Step(f"{told}. None of the {errors.count(len(calls) - 1, 'case')} leads to an end.")])


def _outline(whole: _Item) -> Iterator[Part]:
    def steps(item: _Item, depth: int) -> Iterator[tuple[int, _Item]]:
        while item.before:
            yield depth, item
            item = item.before

    stack, lines = list(steps(whole, 0)), count(1)
    while stack:
        depth, item = stack.pop()
        limits.require(next(lines), limits.REPEATS, "steps in a plan")
        way = item.last.way if item.last else _Way((), ALWAYS)
        yield Part(depth, item.way.steps[item.done - 1], way.method, way.values)
        stack += steps(item.last, depth + 1) if item.last else ()
