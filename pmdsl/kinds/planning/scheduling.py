"""The critical path of a partial order, and the further orderings that shared resources call for."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import permutations
from typing import NamedTuple

from pmdsl.core.context import Context
from pmdsl.core.labels import Number
from pmdsl.engines.logic.terms import Atom

_MOST_WORK = 4_000_000


class Timetable(NamedTuple):
    """`added` are the pairs of steps that resources put in order. No schedule is shorter than `least`."""

    earliest: Sequence[Number]
    latest: Sequence[Number]
    length: Number
    before: Sequence[int]
    added: Sequence[tuple[int, int, Atom]] = ()
    least: Number = 0


class Scheduler:
    def __init__(
        self, durations: Sequence[Number], uses: Sequence[Mapping[Atom, Number]], capacities: Mapping[Atom, Number]
    ) -> None:
        self.durations, self.uses, self.capacities = durations, uses, capacities
        users = {x: [step for step, own in enumerate(uses) if own.get(x) and durations[step]] for x in capacities}
        self.users = {x: steps for x, steps in users.items() if sum(uses[step][x] for step in steps) > capacities[x]}

    def timed(self, before: Sequence[int], added: Sequence[tuple[int, int, Atom]] = ()) -> Timetable:
        """`before` has all that precede each step, directly or not."""
        durations, order = self.durations, sorted(range(len(before)), key=lambda step: before[step].bit_count())
        earliest: list[Number] = [0] * len(order)
        for step in order:
            earliest[step] = max((earliest[x] + durations[x] for x in just_before(before, step)), default=0)
        length = max((start + duration for start, duration in zip(earliest, durations, strict=True)), default=0)
        latest = [length - duration for duration in durations]
        for step in reversed(order):
            for earlier in just_before(before, step):
                latest[earlier] = min(latest[earlier], latest[step] - durations[earlier])
        least = length
        for resource, steps in self.users.items():
            # The steps that cannot start before some time all have their turn after it.
            work: Number = 0
            tail = length
            for step in sorted(steps, key=lambda step: -earliest[step]):
                work += durations[step] * self.uses[step][resource]
                tail = min(tail, length - latest[step] - durations[step])
                least = max(least, earliest[step] + tail + _share(work, self.capacities[resource]))
        return Timetable(earliest, latest, length, before, added, least)

    def shortest(self, before: Sequence[int], context: Context) -> Timetable:
        """Branch on the ways to order the first steps that ask for too much at once."""
        root, work = self.timed(before), 0
        if not self.users:
            return root
        stack, met, best = [root], set(), self._safe(self._one_by_one(root, context))
        while stack and work < _MOST_WORK:
            if stack[-1].least >= best.length:
                stack.pop()
                continue
            context.check("scheduling")
            if (clash := self._clash(table := stack.pop())) is None:
                best = table
                continue
            children = []
            for first, second in permutations(clash[1], 2):
                ordered = _ordered(table.before, first, second)
                if ordered not in met:
                    met.add(ordered)
                    work += sum(mask.bit_count() + 3 for mask in ordered)
                    children.append(self.timed(ordered, (*table.added, (first, second, clash[0]))))
            stack += sorted(children, key=lambda child: (child.least, child.length), reverse=True)
        return self._safe(best)._replace(least=max(root.least, min([best.length, *(table.least for table in stack)])))

    def _one_by_one(self, root: Timetable, context: Context) -> Timetable:
        """A first schedule: the most pressing step next, as soon as there is room for it."""
        starts, durations = dict[int, Number](), self.durations

        def has_room(step: int, time: Number) -> bool:
            for resource in (resource for resource in self.uses[step] if resource in self.users and durations[step]):
                spells = [
                    (starts[x], starts[x] + durations[x], self.uses[x][resource])
                    for x in self.users[resource]
                    if x in starts
                ]
                spells = [spell for spell in spells if spell[0] < time + durations[step] and spell[1] > time]
                loads = (sum(x for a, b, x in spells if a <= max(first, time) < b) for first, _, _ in spells)
                if any(load + self.uses[step][resource] > self.capacities[resource] for load in loads):
                    return False
            return True

        for step in sorted(range(len(durations)), key=lambda step: (root.latest[step], root.before[step].bit_count())):
            context.check("scheduling")
            ready = max((starts[x] + durations[x] for x in just_before(root.before, step)), default=0)
            times = sorted({ready, *(max(ready, start + durations[x]) for x, start in starts.items())})
            starts[step] = next(time for time in times if has_room(step, time))
        return root._replace(earliest=[starts[step] for step in range(len(durations))])

    def _safe(self, table: Timetable) -> Timetable:
        """Pass each resource on from step to step, so that no use of the slack can overdraw it."""
        before, added = tuple(table.before), list(table.added)
        for resource, steps in self.users.items():
            free: dict[int, Number] = {-1: self.capacities[resource]}
            for step in sorted(steps, key=lambda step: table.earliest[step]):
                ends = {x: table.earliest[x] + self.durations[x] if x >= 0 else 0 for x in free}
                wanted = self.uses[step][resource]
                ready = (x for x in free if ends[x] <= table.earliest[step])
                for giver in sorted(ready, key=lambda x: (x < 0 or not before[step] >> x & 1, ends[x])):
                    if taken := min(wanted, free[giver]):
                        free[giver], wanted = free[giver] - taken, wanted - taken
                        if giver >= 0 and not before[step] >> giver & 1:
                            before = _ordered(before, giver, step)
                            added.append((giver, step, resource))
                free[step] = self.uses[step][resource]
        return self.timed(before, added)

    def _clash(self, table: Timetable) -> tuple[Atom, list[int]] | None:
        clashes = []
        for resource, steps in self.users.items():
            for time in sorted({table.earliest[step] for step in steps}):
                busy = [x for x in steps if table.earliest[x] <= time < table.earliest[x] + self.durations[x]]
                busy.sort(key=lambda step: (-self.uses[step][resource], table.latest[step]))
                taken: Number = 0
                if size := next(
                    (
                        at
                        for at, x in enumerate(busy, 1)
                        if (taken := taken + self.uses[x][resource]) > self.capacities[resource]
                    ),
                    0,
                ):
                    clashes.append((time, resource, busy[:size]))
                    break
        return min(clashes)[1:] if clashes else None


def just_before(before: Sequence[int], step: int) -> Iterator[int]:
    """Some of the steps before this one, such that each of the others is before one of them."""
    rest = before[step]
    while rest:
        yield (last := rest.bit_length() - 1)
        rest &= ~(before[last] | 1 << last)


def _ordered(before: Sequence[int], first: int, second: int) -> tuple[int, ...]:
    earlier = before[first] | 1 << first
    return tuple(mask | earlier if step == second or mask >> second & 1 else mask for step, mask in enumerate(before))


def _share(work: Number, capacity: Number) -> Number:
    return work if capacity == 1 else Fraction(work) / Fraction(capacity)
