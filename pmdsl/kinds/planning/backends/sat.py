"""Planning as satisfiability: one copy of the facts and the actions for each step."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from pmdsl.core import limits
from pmdsl.core.context import Context
from pmdsl.core.errors import Unsupported, count
from pmdsl.core.shapes import Step
from pmdsl.engines.logic.encode import Encoding
from pmdsl.engines.logic.formulas import Formula
from pmdsl.engines.logic.sat import Cadical
from pmdsl.kinds.planning import relaxation
from pmdsl.kinds.planning.backends.found import Found, in_a_row
from pmdsl.kinds.planning.ground import as_formula
from pmdsl.kinds.planning.task import ALWAYS, Condition, Task, bits, either


def solve(task: Task, optimal: bool, context: Context, steps: int) -> Found:
    task, _ = task.relevant()
    if optimal and len({action.cost for action in task.actions}) > 1:
        hint = "use `progression`, or ask `plan(optimal: false)`"
        raise Unsupported("`sat` finds the fewest actions, and here they differ in cost", hint=hint)
    start, size, pairs = task.starts[0], len(task.facts), relaxation.companions(task, context)
    fewest = relaxation.distance(task, start, ~start, task.goal)
    if fewest is None or not relaxation.can_be_together(task.goal.true, pairs):
        return Found(None, [Step("No state that can be reached has all that the goal needs.")])
    clauses, width, at_goal = _one_step(task, optimal, pairs, context)
    solver = Cadical([[fact + 1 if start >> fact & 1 else -fact - 1] for fact in range(size)], context)
    # A shortest plan meets no state twice.
    for length in range(min(steps + 1, 2 ** min(size, 60))):
        context.check(f"trying {count(length, 'step')}")
        limits.require((length + 1) * len(clauses), 4 * limits.CLAUSES, "clauses, in all the steps")
        for clause in clauses:
            solver.add([x + length * width if x > 0 else x - length * width for x in clause])
        if length >= fewest * optimal and (true := solver.solve([at_goal + length * width])) is not None:
            chosen = [
                x.atom for t in range(length) for at, x in enumerate(task.actions) if t * width + size + at + 1 in true
            ]
            told = [
                Step(f"Write {count(len(clauses), 'clause')} for a step: {_SHARING[optimal]}."),
                Step(f"Add steps until the goal can hold after the last. That takes {length:,}."),
            ]
            return Found(in_a_row(chosen if optimal else _trimmed(task, chosen)), told)
    told = [Step(f"The clauses have no model for any number of steps up to {length:,}.")]
    return Found(
        None, told, f"no plan has {steps:,} steps or fewer; allow more `steps`" * (steps + 1 < 2 ** min(size, 60))
    )


_SHARING = {
    True: "at most one action happens, it needs what it requires, and nothing else changes",
    False: "actions that do not interfere may share it, and nothing else changes",
}


def _one_step(task: Task, is_serial: bool, pairs: Sequence[int], context: Context) -> tuple[list[list[int]], int, int]:
    """The clauses, how many variables they add, and the one that asks for the goal. The next facts follow those."""
    size = len(task.facts)
    encoding = Encoding(((place,) for place in range(size + len(task.actions))), context)
    clauses, nexts = encoding.clauses, list[tuple[list[int], int, int]]()

    def formula(condition: Condition) -> Formula:
        return as_formula(condition, lambda fact: ("atom", (fact,)))

    causes: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
    roles: defaultdict[tuple[int, int], list[tuple[int, bool, bool]]] = defaultdict(list)
    for own, action in enumerate(task.actions, size + 1):
        context.check("encoding")
        encoding.require(formula(action.needs), [-own])
        (true, false), (add, delete), effects = action.needs.mentions(), action.touches(), action.outcomes[0]
        for effect in effects:
            fires = (
                own if effect.when == ALWAYS else encoding.literal(("and", ("atom", (own - 1,)), formula(effect.when)))
            )
            yes, no = effect.when.mentions()
            true, false = true | yes | no, false | yes | no
            for sign, fact in [*((1, x) for x in bits(effect.add)), *((-1, x) for x in bits(effect.delete))]:
                causes[sign, fact].append(fires)
                is_contested = sign < 0 and add >> fact & 1
                wins = (
                    [encoding.literal(formula(either(x.when for x in effects if x.add >> fact & 1)))]
                    if is_contested
                    else []
                )
                nexts.append(([-fires, *wins], sign, fact))
        for sign, needed, undone in ((1, true, delete), (-1, false, add)):
            for fact in bits(needed | undone):
                roles[sign, fact].append((own, bool(needed >> fact & 1), bool(undone >> fact & 1)))
    every = [(size + at + 1, True, True) for at in range(len(task.actions))]
    for chain in [every] if is_serial else roles.values():
        # A step's actions happen in their order, so none may undo what a later one needs.
        is_undone = 0
        for own, needs, undoes in chain:
            clauses += [[-is_undone, -own]] * bool(is_undone and needs)
            if undoes:
                before, is_undone = is_undone, encoding.new_variable()
                clauses += [[-own, is_undone], *[[-before, is_undone]] * bool(before)]
    for fact in range(size):
        nexts += [([sign * (fact + 1), *causes[sign, fact]], -sign, fact) for sign in (1, -1)]
        clauses += [[-fact - 1, -other - 1] for other in bits(~pairs[fact] & (2 << fact) - 1)]
    encoding.require(formula(task.goal), [-(at_goal := encoding.new_variable())])
    width = encoding.variables
    return [*clauses, *([*rest, sign * (width + fact + 1)] for rest, sign, fact in nexts)], width, at_goal


def _trimmed(task: Task, plan: list[tuple[object, ...]]) -> list[tuple[object, ...]]:
    """Without each action that the plan can do without, and those that then cannot be done."""
    actions = {action.atom: action for action in task.actions}
    place, before = 0, task.starts[0]
    while place < len(plan):
        state, rest = before, []
        for atom in plan[place + 1 :]:
            if actions[atom].needs.holds(state):
                state = actions[atom].after(state)
                rest.append(atom)
        if task.goal.holds(state):
            plan = plan[:place] + rest
        else:
            place, before = place + 1, actions[plan[place]].after(before)
    return plan
