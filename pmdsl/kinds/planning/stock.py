"""What is left of each resource that is consumed, as facts: the bits of a number."""

from __future__ import annotations

from collections.abc import Mapping
from fractions import Fraction
from math import gcd, lcm

from pmdsl.core.labels import Number
from pmdsl.engines.logic.terms import Atom
from pmdsl.kinds.planning.task import ALWAYS, NEVER, Condition, Effect, Task, both, either


def with_stock(task: Task, resources: Mapping[Atom, Number]) -> Task:
    facts, actions, starts = list(task.facts), list(task.actions), task.starts
    for resource, stock in resources.items():
        amounts = {Fraction(amount) for action in actions if (amount := action.consumes.get(resource))}
        if not amounts:
            continue
        unit = Fraction(gcd(*(x.numerator for x in amounts)), lcm(*(x.denominator for x in amounts)))
        first, left = len(facts), int(stock // unit)
        masks = [1 << first + place for place in range(left.bit_length())]
        facts += [()] * len(masks)
        starts = [state | left << first for state in starts]
        for place, action in enumerate(actions):
            if taken := int(action.consumes.get(resource, 0) / unit):
                has_enough, effects = _subtraction(masks, taken)
                outcomes = [[*outcome, *effects] for outcome in action.outcomes]
                actions[place] = action._replace(needs=both([action.needs, has_enough]), outcomes=outcomes)
    return task._replace(facts=facts, actions=[x for x in actions if x.needs != NEVER], starts=starts)


def _subtraction(masks: list[int], taken: int) -> tuple[Condition, list[Effect]]:
    has_enough, effects = ALWAYS, []  # of the bits so far: when it fails, the next bit lends
    for place, mask in enumerate(masks):
        is_taken = taken >> place & 1
        flips = has_enough if is_taken else has_enough.negated()
        effects += [Effect(both([flips, Condition(mask)]), 0, mask), Effect(both([flips, Condition(0, mask)]), mask, 0)]
        has_enough = (both if is_taken else either)([Condition(mask), has_enough])
    return NEVER if taken >> len(masks) else has_enough, [effect for effect in effects if effect.when != NEVER]
