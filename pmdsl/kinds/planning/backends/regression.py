"""Search backwards: a node is what must be true and false for the rest of the plan to work."""

from __future__ import annotations

from collections.abc import Iterator

from pmdsl.core.context import Context
from pmdsl.core.errors import count
from pmdsl.core.labels import Number
from pmdsl.core.shapes import Step, Table
from pmdsl.engines.logic.closed import atom_text
from pmdsl.kinds.planning import relaxation
from pmdsl.kinds.planning.backends.found import Found, Search, in_a_row
from pmdsl.kinds.planning.explain import literals_text
from pmdsl.kinds.planning.task import Action, Condition, Task, bits, both, either

Subgoal = tuple[int, int]


def solve(task: Task, optimal: bool, context: Context, nodes: int) -> Found:
    task, _ = task.relevant()
    start, pairs = task.starts[0], relaxation.companions(task, context)
    layers = list(relaxation.layers(task, start, ~start))
    cheapest = min((action.cost for action in task.actions), default=0) if optimal else 1
    actions = [(action, *action.touches()) for action in task.actions]

    def successors(subgoal: Subgoal) -> Iterator[tuple[Action, Number, Subgoal]]:
        for action, add, delete in actions:
            if add & subgoal[0] or delete & subgoal[1]:
                for case in _before(action, *subgoal, add | delete).cases():
                    yield action, action.cost if optimal else 1, case

    def estimate(subgoal: Subgoal) -> Number | None:
        missing = [(subgoal[0] & ~true).bit_count() + (subgoal[1] & ~false).bit_count() for true, false in layers]
        if missing[-1] or not relaxation.can_be_together(subgoal[0], pairs):
            return None
        return missing.index(0) * cheapest if optimal else sum(missing)

    search = Search(successors, estimate, lambda subgoal: Condition(*subgoal).holds(start), optimal, context)
    way = search.run(task.goal.cases(), nodes, 500 + len(task.facts) / 4)
    told = f"Work back from the goal through the actions that achieve part of it: {count(search.expanded, 'subgoal')}."
    if way is None:
        return Found(None, [Step(told)], f"it expanded {count(nodes, 'subgoal')}; allow more `nodes`" * search.is_cut)
    rows = [(atom_text(x.atom) if x else "the goal", literals_text(task, *subgoal)) for x, subgoal in way]
    steps = [Step(f"{told} The last holds at the start.", table=Table.of_rows(("before", "this must hold"), rows))]
    return Found(in_a_row([action.atom for action, _ in way[:0:-1]]), steps)


def _before(action: Action, true: int, false: int, touched: int) -> Condition:
    parts = [action.needs, Condition(true & ~touched, false & ~touched)]
    for mask in (1 << fact for fact in bits((true | false) & touched)):
        added = either(effect.when for effect in action.outcomes[0] if effect.add & mask)
        deleted = either(effect.when for effect in action.outcomes[0] if effect.delete & mask)
        ends_true = either([added, both([Condition(mask), deleted.negated()])])
        parts.append(ends_true if true & mask else ends_true.negated())
    return both(parts)
