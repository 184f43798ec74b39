"""What can be reached if nothing is ever undone, on states as numbers. The plain-Python searches go by this."""

from __future__ import annotations

from collections.abc import Iterator

from pmdsl.core.context import Context
from pmdsl.kinds.planning.task import Condition, Task, bits


def may_hold(condition: Condition, true: int, false: int) -> bool:
    """If these facts can be true, and those can be false."""
    if condition.true & ~true or condition.false & ~false:
        return False
    return all(any(may_hold(part, true, false) for part in choice) for choice in condition.choices)


def layers(task: Task, true: int, false: int) -> Iterator[tuple[int, int]]:
    """What can be true and what can be false after no action, after one, and so on while that grows."""
    waiting = [(x.needs, effect) for x in task.actions for effects in x.outcomes for effect in effects]
    while True:
        yield (before := (true, false))
        rest = []
        for needs, effect in waiting:
            if may_hold(needs, *before) and may_hold(effect.when, *before):
                true, false = true | effect.add, false | effect.delete
            else:
                rest.append((needs, effect))
        waiting = rest
        if (true, false) == before:
            return


def distance(task: Task, true: int, false: int, goal: Condition) -> int | None:
    """No plan has fewer actions. None if there is no plan."""
    return next((steps for steps, layer in enumerate(layers(task, true, false)) if may_hold(goal, *layer)), None)


def companions(task: Task, context: Context) -> list[int]:
    """For each fact, those that may be true together with it. No reachable state has any other pair."""
    reached = start = task.starts[0]
    pairs = [start * (start >> fact & 1) for fact in range(len(task.facts))]
    actions = [(list(bits(x.needs.true)), x.needs.true, x.touches()[0], x.outcomes[0][0].delete) for x in task.actions]
    is_growing = True
    while is_growing:
        is_growing = False
        for needed, needs, add, delete in actions:
            context.check("finding facts that exclude each other")
            beside = reached
            for fact in needed:
                beside &= pairs[fact]
            if not needs & ~beside:
                reached, after = reached | add, beside & ~delete | add
                for fact in bits(add):
                    for other in bits(after & ~pairs[fact]):
                        pairs[other] |= 1 << fact
                        is_growing = True
                    pairs[fact] |= after
    return pairs


def can_be_together(facts: int, pairs: list[int]) -> bool:
    return not any(facts & ~pairs[fact] for fact in bits(facts))
