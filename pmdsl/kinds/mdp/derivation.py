"""What an answer remembers of its question. Explaining and drawing are imported only when asked for."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from pmdsl.core.arrays import Floats
from pmdsl.core.drawing import Diagram
from pmdsl.core.shapes import Step, Table

if TYPE_CHECKING:
    from pmdsl.kinds.mdp.backends.solvers import Solved
    from pmdsl.kinds.mdp.base import DecisionModel
    from pmdsl.kinds.mdp.beliefs import Beliefs, Outlook

_SIMULATED = [Step("Run each episode from the start, drawing every outcome, and add up its discounted rewards.")]


class Planning(NamedTuple):
    model: DecisionModel
    solved: Solved | None
    state: int | None
    is_simulated: bool = False
    is_visual: bool = False

    def steps(self) -> Sequence[Step]:
        from pmdsl.kinds.mdp import explain

        return (
            _SIMULATED
            if self.is_simulated or not self.solved
            else explain.solution(self.model.world, self.solved, self.state)
        )

    def diagram(self, caption: Sequence[str], tables: bool) -> Diagram:
        from pmdsl.kinds.mdp import draw

        return (
            draw.solution(self.model, self.solved, self.state, caption, tables)
            if self.solved
            else draw.model(self.model, tables)
        )


class Learning(NamedTuple):
    table: Table
    optimum: float
    told: Sequence[Step]
    is_visual: bool = True

    def steps(self) -> Sequence[Step]:
        again = "Do so for each number of episodes, from the same seed, and work out what the policy then is worth."
        return [*self.told, Step(again)]

    def diagram(self, caption: Sequence[str], tables: bool) -> Diagram:
        from pmdsl.kinds.mdp.plots import learning_curve

        return learning_curve(self.table, self.optimum, caption)


class Believing(NamedTuple):
    """`history` has the belief at the start and after each step, and what each step did and saw."""

    model: DecisionModel
    beliefs: Beliefs
    history: Sequence[tuple[Floats, int, int]]
    outlook: Outlook | None

    def steps(self) -> Sequence[Step]:
        from pmdsl.kinds.mdp import explain

        return explain.believing(self.beliefs, self.history, self.outlook)

    def diagram(self, caption: Sequence[str], tables: bool) -> Diagram:
        from pmdsl.kinds.mdp import draw

        if self.outlook is None:
            return draw.belief(self.model, self.history[-1][0], caption)
        return draw.policy_graph(self.beliefs, self.history[-1][0], self.outlook, caption)
