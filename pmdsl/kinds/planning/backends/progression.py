"""Search forwards from the start: lay the task out in arrays, and run a kernel in slices."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from itertools import chain
from time import perf_counter
from typing import Any

import numpy as np

from pmdsl.core.arrays import Array
from pmdsl.core.context import Context
from pmdsl.core.errors import count
from pmdsl.core.labels import Number
from pmdsl.core.shapes import Step
from pmdsl.core.text import inline
from pmdsl.kinds.planning.backends import kernels
from pmdsl.kinds.planning.backends.found import Found, in_a_row
from pmdsl.kinds.planning.backends.kernels import EXPANDED, FIRST_ESTIMATE, GOING, NODES, OUTCOME, Rules, Scratch, Space
from pmdsl.kinds.planning.task import Condition, Task, bits

_ENTRY_SECONDS = 5e-7  # for one item of a rule in one estimate, in plain Python
_PLAIN_SLICE, _COMPILED_SLICE = 0.01, 0.1
_MOST_ESTIMATES = 20_000
_LARGEST_COST = 2**40


def solve(task: Task, optimal: bool, context: Context) -> Found:
    task, mattering = task.relevant()
    costs, unit = _whole([action.cost if optimal else 1 for action in task.actions])
    rules, facts = _rules(task, mattering, costs, context)
    work, space = _scratch(rules), _space([task.starts[0] >> fact & 1 for fact in facts])
    kernel = kernels.a_star if optimal else kernels.greedy
    seconds, budget = (len(rules.needs) + len(rules.adds) + 20) * _ENTRY_SECONDS, 1
    while space.counts[OUTCOME] == GOING:
        context.check(f"searching: {count(space.counts[EXPANDED], 'state')}")
        run = kernel.choose(seconds * (100 if optimal else 20), context)
        space = _with_room(space, 8 * len(rules.costs) + 1024, optimal, context)
        started = perf_counter()
        run(rules, work, space, budget)
        # An estimate's time grows with the plan's length too, so slices are sized by the clock.
        growth = (_COMPILED_SLICE if kernel.compiled else _PLAIN_SLICE) / (perf_counter() - started + 1e-9)
        budget = min(int(budget * min(growth, 4)) + 1, _MOST_ESTIMATES)
    first, expanded = space.counts[FIRST_ESTIMATE].item(), count(space.counts[EXPANDED], "state")
    if (node := space.counts[OUTCOME]) == kernels.EXHAUSTED:
        return Found(None, [Step(f"Expand every state that is reached and is not a proven dead end: {expanded}.")])
    plan = []
    while node:
        plan.append(task.actions[space.moves[node]])
        node = space.parents[node]
    if optimal and max(costs, default=0) == _LARGEST_COST:
        # Rounding went by the dearest action. One that costs more than this whole plan is in no better one.
        total = sum(action.cost for action in plan)
        if len(cheaper := [action for action in task.actions if action.cost <= total]) < len(task.actions):
            return solve(task._replace(actions=cheaper), optimal, context)
    if optimal:
        estimate = (
            f"Estimate what is left by landmarks, as if nothing were undone: at least {inline(first * unit)} at first."
        )
        order = f"Expand the state whose cost so far plus estimate is least, until that is a goal: {expanded}."
    else:
        estimate = f"Estimate what is left by a plan in which nothing is undone: {count(first, 'action')} at first."
        order = f"Go on from the state with the least estimate, trying that plan's actions first: {expanded}."
    return Found(in_a_row([action.atom for action in plan[::-1]]), [Step(estimate), Step(order)])


def _whole(costs: Sequence[Number]) -> tuple[list[int], Fraction]:
    """The costs as whole numbers of a unit. Only past twelve digits of the dearest are they rounded."""
    distinct = {Fraction(cost) for cost in set(costs) if cost} or {Fraction(1)}
    unit = Fraction(math.gcd(*(x.numerator for x in distinct)), math.lcm(*(x.denominator for x in distinct)))
    unit = max(unit, max(distinct) / _LARGEST_COST)
    wholes = {cost: round(cost / unit) for cost in set(costs)}
    return [wholes[cost] for cost in costs], unit


def _rules(task: Task, mattering: int, costs: Sequence[int], context: Context) -> tuple[Rules, list[int]]:
    """With the task's facts that it keeps: those that matter and can change."""
    deleted = denied = 0
    effects = [effect for action in task.actions for effect in action.outcomes[0]]
    for effect in effects:
        deleted |= effect.delete
    for condition in [task.goal, *(x.needs for x in task.actions), *(effect.when for effect in effects)]:
        denied |= condition.mentions()[1] if condition.choices else condition.false
    kept = mattering & ~(task.starts[0] & ~deleted & ~denied)
    facts, twins = sorted(bits(kept)), sorted(bits(denied & kept))
    places = {fact: place for place, fact in enumerate(facts)}
    twin_places = {fact: place for place, fact in enumerate(twins, len(facts))}
    choices: dict[Any, int] = {}
    derived: list[tuple[list[int], int]] = []

    def listed(true: int, false: int = 0) -> list[int]:
        own = [places[fact] for fact in bits(true & kept)]
        return own + [twin_places[fact] for fact in bits(false & denied & kept)] if false & denied else own

    def propositions(condition: Condition) -> list[int]:
        for choice in condition.choices:
            if choice not in choices:
                alternatives = list(map(propositions, choice))
                choices[choice] = len(facts) + len(twins) + len(choices)
                derived.extend((alternative, choices[choice]) for alternative in alternatives)
        return listed(condition.true, condition.false) + [choices[choice] for choice in condition.choices]

    needs, adds, deletes, firsts = list[list[int]](), list[list[int]](), list[list[int]](), [0]
    for action in task.actions:
        context.check()
        own = propositions(action.needs)
        for place, (when, add, delete) in enumerate(action.outcomes[0]):
            if not place or (add | delete) & kept:
                needs.append(list(dict.fromkeys(own + propositions(when))) if place else own)
                adds.append(listed(add, delete))
                deletes.append(listed(delete))
        firsts.append(len(needs))
    goal, always = propositions(task.goal), len(facts) + len(twins) + len(choices)
    for own, head in [*derived, (goal, always + 1)]:
        needs.append(own)
        adds.append([head])
        deletes.append([])
    starts = np.array([*firsts, len(needs)], np.int32)
    owners = np.arange(len(firsts), dtype=np.int32).repeat(np.diff(starts))
    lists = _packed([own or [always] for own in needs]), _packed(adds), _packed(deletes)
    inverses = _inverted(*lists[0], always + 2), _inverted(*lists[1], always + 2)
    twinned = np.array([places[fact] for fact in twins], np.int32)
    return Rules(len(facts), twinned, starts, owners, np.array([*costs, 0]), *chain(*lists, *inverses)), facts


def _packed(lists: Sequence[Sequence[int]]) -> tuple[Array, Array]:
    return np.cumsum([0, *map(len, lists)], dtype=np.int32), np.fromiter(chain.from_iterable(lists), np.int32)


def _inverted(starts: Array, items: Array, size: int) -> tuple[Array, Array]:
    owners = np.arange(len(starts) - 1, dtype=np.int32).repeat(np.diff(starts))
    return np.cumsum([0, *np.bincount(items, minlength=size)], dtype=np.int32), owners[items.argsort(kind="stable")]


def _scratch(rules: Rules) -> Scratch:
    size, number, actions = len(rules.users_at) - 1, len(rules.owners), len(rules.costs)
    # Renewing a rule can offer its adds once for each of its needs, and once when it is in a cut.
    offers = size + int((np.diff(rules.needs_at) + 1).astype(np.int64) @ np.diff(rules.adds_at))
    wide = {"distances": size, "zones": size, "queue": 2 * offers + 4, "totals": number, "cuts": 20 * actions + 4096}
    wide |= dict.fromkeys(("costs", "spare", "marks"), actions)
    narrow = {"achievers": size, "stack": size, "missing": number, "supports": number, "allowed": 2 * actions}
    arrays = {x: np.zeros(y, np.int64) for x, y in wide.items()} | {x: np.zeros(y, np.int32) for x, y in narrow.items()}
    arrays["costs"][:] = rules.costs
    return Scratch(np.zeros(size, np.uint8), **arrays)


def _space(start: Sequence[int]) -> Space:
    words = len(start) // 32 + 1
    state = np.packbits(np.array([*start, *[0] * (32 * words - len(start))], np.uint8), bitorder="little").view("<u4")
    paid, estimates, parents, moves = (np.zeros(1, kind) for kind in (np.int64, np.int64, np.int32, np.int32))
    heap, counts = np.array([1, 0, 0, 0]), np.array([1, 0, GOING, 0, 0, 0, 0, 0])
    return Space(words, state, paid, estimates, parents, moves, np.zeros(1, np.uint8), parents, heap, 0 * heap, counts)


def _with_room(space: Space, more: int, optimal: bool, context: Context) -> Space:
    """Room for so many more nodes, and entries in each heap."""

    def grown(array: Array, size: int) -> Array:
        if size == len(array):
            return array
        larger = np.zeros(size, array.dtype)
        larger[: len(array)] = array
        return larger

    nodes, room = space.counts[NODES].item(), len(space.paid)
    room = room if nodes + more <= room else 2 ** (nodes + more).bit_length()
    heaps = [len(x) if 2 * (x[0] + more + 1) <= len(x) else 4 * (x[0] + more + 1) for x in (space.heap, space.favoured)]
    hint = "ask `plan(optimal: false)`" * optimal
    context.reserve(
        1.5 * (room * (33 + 4 * space.words) + 8 * sum(heaps)) if room < 2**30 else 1e18, "this search", hint
    )
    space = space._replace(heap=grown(space.heap, heaps[0]), favoured=grown(space.favoured, heaps[1]))
    if room > len(space.paid):
        arrays: Any = {
            x: grown(getattr(space, x), room) for x in ("paid", "estimates", "parents", "moves", "is_closed")
        }
        space = space._replace(
            states=grown(space.states, room * space.words), buckets=np.zeros(2 * room, np.int32), **arrays
        )
        for first in range(0, nodes, 2**20):
            context.check()
            kernels.list_nodes.choose(nodes * space.words * 1e-6, context)(space, first, min(first + 2**20, nodes))
    return space
