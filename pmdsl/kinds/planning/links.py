"""Why each step of a sequence is there, and which of its orderings matter."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from pmdsl.kinds.planning.task import Action, Condition, Task, bits


class Link(NamedTuple):
    """Step 0 is the start, and the one after the last action is the goal."""

    giver: int
    taker: int
    fact: int
    truth: bool


class Order(NamedTuple):
    """`before` has for each step those that must precede it. Any sequence that keeps to them is a plan."""

    links: Sequence[Link]
    before: Sequence[int]

    def direct(self, step: int) -> int:
        """Those before it that do not precede another such."""
        mask = self.before[step]
        for earlier in bits(self.before[step]):
            mask &= ~self.before[earlier]
        return mask


def _reasons(condition: Condition, state: int) -> int:
    """Facts whose values in the state are enough to make the condition come out as it does."""
    if wrong := condition.true & ~state | condition.false & state:
        return 1 << wrong.bit_length() - 1
    mask = condition.true | condition.false
    for choice in condition.choices:
        if (part := next((part for part in choice if part.holds(state)), None)) is None:
            return sum({1 << fact for part in choice for fact in bits(_reasons(part, state))})
        mask |= _reasons(part, state)
    return mask


def order_of(task: Task, plan: Sequence[Action]) -> Order:
    state, links = task.starts[0], []
    givers: dict[int, int] = {}
    writers: defaultdict[tuple[int, bool], list[int]] = defaultdict(list)
    for step, action in enumerate([*plan, None], 1):
        needed = _reasons(action.needs if action else task.goal, state)
        for effect in action.outcomes[0][1:] if action else ():
            needed |= _reasons(effect.when, state)
        links += [Link(givers.get(fact, 0), step, fact, bool(state >> fact & 1)) for fact in sorted(bits(needed))]
        if action:
            add, delete = action.changes(state)
            for fact in bits(add | delete):
                writers[fact, bool(add >> fact & 1)].append(step)
            givers |= dict.fromkeys(bits(state ^ (after := action.after(state))), step)
            state = after
    before = [0, *[1] * len(plan), (2 << len(plan)) - 1]
    for giver, taker, fact, truth in links:
        before[taker] |= 1 << giver
        for other in writers[fact, not truth]:
            if other < giver:
                before[giver] |= 1 << other
            elif other > taker:
                before[other] |= 1 << taker
    for step, mask in enumerate(before):
        for earlier in bits(mask):
            before[step] |= before[earlier]
    return Order(links, before)
