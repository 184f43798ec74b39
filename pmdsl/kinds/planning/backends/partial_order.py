"""Search partial plans. A flaw is a need with no causal link, or a step that could undo a link."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cache
from math import lcm
from typing import NamedTuple

from pmdsl.core.context import Context
from pmdsl.core.errors import count
from pmdsl.core.labels import Number
from pmdsl.core.shapes import Step
from pmdsl.kinds.planning import relaxation
from pmdsl.kinds.planning.backends.found import Found, Search, in_a_row
from pmdsl.kinds.planning.task import ALWAYS, Action, Condition, Effect, Task, bits

_START, _FINISH = 0, 1


class _Partial(NamedTuple):
    """A step is an action's number, and `after` has for each the steps that must follow it.

    A need is a step with a literal or with one choice. A link is a giver, a taker and a literal.
    A threat is a step, its effect's condition and a link's giver and taker.
    """

    steps: tuple[int, ...]
    after: tuple[int, ...]
    needs: tuple[tuple[int, Condition], ...] = ()
    links: tuple[tuple[int, int, Condition], ...] = ()
    threats: tuple[tuple[int, Condition, int, int], ...] = ()

    def precedes(self, first: int, second: int) -> bool:
        return bool(self.after[first] >> second & 1)

    def ordered(self, first: int, second: int) -> _Partial | None:
        if first == second or self.precedes(second, first):
            return None
        later = self.after[second] | 1 << second
        return self._replace(
            after=tuple(x | later if at == first or x >> first & 1 else x for at, x in enumerate(self.after))
        )

    def needing(self, step: int, condition: Condition) -> _Partial:
        parts = [Condition(1 << x) for x in bits(condition.true)] + [
            Condition(0, 1 << x) for x in bits(condition.false)
        ]
        parts += [Condition(choices=(choice,)) for choice in condition.choices]
        met = {*self.needs, *(link[1:] for link in self.links)}
        return self._replace(needs=(*self.needs, *((step, part) for part in parts if (step, part) not in met)))

    def open_threats(self) -> list[tuple[int, Condition, int, int]]:
        return [x for x in self.threats if not self.precedes(x[0], x[2]) and not self.precedes(x[3], x[0])]


class _Planner:
    def __init__(self, task: Task, optimal: bool, context: Context) -> None:
        self.task, self.optimal = task, optimal
        start = Action((), ALWAYS, [[Effect(ALWAYS, task.starts[0], ~task.starts[0])]], 0)
        self.actions = [start, Action((), task.goal, [[]], 0), *task.actions]
        self.cheapest = min((action.cost for action in task.actions), default=0)
        # Steps that cost nothing would be added without end.
        self.trifle = Fraction(1, 10**6 * lcm(*{Fraction(action.cost).denominator for action in task.actions}))
        self.pairs = relaxation.companions(task, context)
        self.givers, self.layers = cache(self._givers), cache(self._layers)

    def estimate(self, plan: _Partial) -> Number | None:
        layers, depths = self.layers(frozenset(plan.steps)), []
        for _, need in plan.needs:
            if (depth := next((at for at, x in enumerate(layers) if relaxation.may_hold(need, *x)), None)) is None:
                return None
            depths.append(depth)
        # What a step needs holds before it, and so does each link that passes over it. They must not clash.
        trues, falses = [0] * len(plan.steps), [0] * len(plan.steps)
        spanned = (
            (step, literal)
            for giver, taker, literal in plan.links
            for step in bits(plan.after[giver])
            if step == taker or plan.precedes(step, taker)
        )
        for step, literal in (*plan.needs, *spanned):
            trues[step], falses[step] = trues[step] | literal.true, falses[step] | literal.false
        if any(x & y or not relaxation.can_be_together(x, self.pairs) for x, y in zip(trues, falses, strict=True)):
            return None
        return max(depths, default=0) * self.cheapest if self.optimal else sum(depths) / 2

    def successors(self, plan: _Partial) -> Iterator[tuple[None, Number, _Partial]]:
        """The ways to mend the flaw that has the fewest."""
        plan = plan._replace(threats=tuple(plan.open_threats()))
        options = [self._defences(plan, place) for place in range(len(plan.threats))]
        if plan.needs and all(len(own) > 1 for own in options):
            options.append(self._supports(plan, min(range(len(plan.needs))[::-1], key=lambda x: self._ways(plan, x))))
        for other in min(options, key=len):
            is_longer = len(other.steps) > len(plan.steps)
            yield None, is_longer * ((self.actions[other.steps[-1]].cost or self.trifle) if self.optimal else 1), other

    def _layers(self, steps: frozenset[int]) -> list[tuple[int, int]]:
        true = false = 0
        for add, delete in (self.actions[step].touches() for step in steps):
            true, false = true | add, false | delete
        return list(relaxation.layers(self.task, true, false))

    def _givers(self, literal: Condition) -> dict[int, list[Condition]]:
        """For each action that can make it hold, the conditions under which it does."""
        found = (
            (number, [x.when for x in action.outcomes[0] if x.add & literal.true or x.delete & literal.false])
            for number, action in enumerate(self.actions)
        )
        return {number: whens for number, whens in found if whens}

    def _ways(self, plan: _Partial, place: int) -> int:
        taker, need = plan.needs[place]
        givers = self.givers(need)
        old = sum(x in givers and at != taker and not plan.precedes(taker, at) for at, x in enumerate(plan.steps))
        return len(need.choices[0]) if need.choices else old + len(givers) - (_START in givers)

    def _defences(self, plan: _Partial, place: int) -> list[_Partial]:
        step, when, giver, taker = plan.threats[place]
        rest = plan._replace(threats=plan.threats[:place] + plan.threats[place + 1 :])
        orders = [rest.ordered(step, giver), rest.ordered(taker, step)]
        return [*filter(None, orders), *[rest.needing(step, when.negated())] * (when != ALWAYS)]

    def _supports(self, plan: _Partial, place: int) -> list[_Partial]:
        taker, need = plan.needs[place]
        rest = plan._replace(needs=plan.needs[:place] + plan.needs[place + 1 :])
        if need.choices:
            return [rest.needing(taker, part) for part in need.choices[0]]
        givers, new = self.givers(need), len(plan.steps)
        bases = [(rest, step) for step, number in enumerate(plan.steps) if number in givers]
        for number in (number for number in givers if number != _START):
            after = (rest.after[_START] | 1 << new, *rest.after[1:], 1 << _FINISH)
            longer = rest._replace(steps=(*rest.steps, number), after=after).needing(new, self.actions[number].needs)
            bases.append((self._threatened(longer, [new], longer.links), new))
        found = []
        for base, giver in bases:
            if linked := base.ordered(giver, taker):
                linked = linked._replace(links=(*linked.links, (giver, taker, need)))
                linked = self._threatened(linked, range(2, len(linked.steps)), linked.links[-1:])
                found += [linked.needing(giver, when) for when in givers[base.steps[giver]]]
        return found

    def _threatened(
        self, plan: _Partial, steps: Sequence[int], links: Sequence[tuple[int, int, Condition]]
    ) -> _Partial:
        threats = [
            (step, effect.when, giver, taker)
            for giver, taker, literal in links
            for step in steps
            for effect in self.actions[plan.steps[step]].outcomes[0]
            if step != taker and (effect.add & literal.false or (effect.delete & literal.true and step != giver))
        ]
        return plan._replace(threats=(*plan.threats, *threats))


def solve(task: Task, optimal: bool, context: Context, nodes: int) -> Found:
    planner = _Planner(task.relevant()[0], optimal, context)
    search = Search(
        planner.successors, planner.estimate, lambda x: not x.needs and not x.open_threats(), optimal, context
    )
    goals = [Condition(*case) for case in task.goal.cases() if relaxation.can_be_together(case[0], planner.pairs)]
    way = search.run([_Partial((_START, _FINISH), (1 << _FINISH, 0)).needing(_FINISH, x) for x in goals], nodes, 1500)
    told = [
        Step("Begin with only a start and a finish. Link each need to an old step or a new one that gives it."),
        Step(f"Order any step that could undo a link before or after it: {count(search.expanded, 'partial plan')}."),
    ]
    if way is None:
        return Found(None, told, f"it expanded {count(nodes, 'partial plan')}; allow more `nodes`" * search.is_cut)
    plan = way[-1][1]
    order = sorted(range(2, len(plan.steps)), key=lambda step: -plan.after[step].bit_count())
    return Found(in_a_row([planner.actions[plan.steps[step]].atom for step in order]), told)
