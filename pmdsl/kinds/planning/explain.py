"""How a plan explains and draws itself."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from pmdsl.core.drawing import Diagram
from pmdsl.core.errors import count
from pmdsl.core.shapes import Step, Table
from pmdsl.engines.logic.closed import atom_text
from pmdsl.kinds.planning.backends.found import Found
from pmdsl.kinds.planning.ground import Grounded
from pmdsl.kinds.planning.links import order_of
from pmdsl.kinds.planning.plans import is_sequence
from pmdsl.kinds.planning.task import Action, Task, bits

_MOST_LITERALS = 8


def literals_text(task: Task, true: int, false: int) -> str:
    """Without the facts that count a stock."""
    literals = [("not " * (not true >> x & 1), task.facts[x]) for x in sorted(bits(true | false)) if task.facts[x]]
    texts = [denial + atom_text(atom) for denial, atom in literals[:_MOST_LITERALS]]
    return ", ".join(texts + [f"and {len(literals) - _MOST_LITERALS:,} more"] * (len(literals) > _MOST_LITERALS))


class Planned(NamedTuple):
    """Unless it `works`, the plan is one that failed its check."""

    grounded: Grounded
    found: Found
    works: bool = True

    @property
    def is_visual(self) -> bool:
        return bool(self.found.moves) and self.works

    def steps(self) -> Sequence[Step]:
        task, found = self.grounded.task, self.found
        size = f"{count(len(task.facts), 'fact')} and {count(len(task.actions), 'action')}"
        steps = [Step(f"Ground what could ever be reached: {size}."), *found.told]
        if found.outline:
            steps.append(
                Step("The refinements:", ["  " * part.depth + atom_text(part.action) for part in found.outline[:200]])
            )
        if not (plan := self._sequence()):
            every = "Carry the plan out from every start and with every outcome: each way ends at the goal."
            return steps + [Step(every)] * self.is_visual
        states = list(accumulate(plan, lambda state, action: action.after(state), initial=task.starts[0]))
        order, costs = order_of(task, plan), accumulate(action.cost for action in plan)
        waits = [", ".join(str(x) for x in sorted(bits(order.direct(at + 1))) if x) for at in range(len(plan))]
        makes = [literals_text(task, after & ~state, state & ~after) for state, after in pairwise(states)]
        rows = list(zip(range(1, len(plan) + 1), (atom_text(x.atom) for x in plan), costs, waits, makes, strict=True))
        table = Table.of_rows(("step", "action", "cost", "waits for", "makes"), rows)
        return [
            *steps,
            Step("Carry the plan out. Each action is allowed where it stands, and the goal holds:", table=table),
        ]

    def diagram(self, caption: Sequence[str], tables: bool) -> Diagram:
        from pmdsl.kinds.planning import draw

        if self.found.outline and not tables:
            return draw.outline(self.found.outline, caption)
        if plan := self._sequence():
            return draw.causal_links(self.grounded.task, plan, caption)
        return (
            draw.branches(self.found.moves, caption)
            if self.found.moves
            else draw.model(self.grounded.compiled, caption)
        )

    def _sequence(self) -> list[Action]:
        moves = self.found.moves or ()
        is_plain = self.works and self.grounded.task.is_certain and is_sequence(moves)
        return [self.grounded.actions[move.action] for move in moves] if is_plain else []
