"""Weighted counting on a decision diagram."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from pmdsl.core.errors import count
from pmdsl.core.shapes import Step
from pmdsl.engines.logic.bdd import FALSE, Branches
from pmdsl.engines.logic.weights import Weighed, exact_counts
from pmdsl.kinds.rules.backends import solver
from pmdsl.kinds.rules.backends.solver import Chance, Event, Impossible
from pmdsl.kinds.rules.ground import Choice
from pmdsl.kinds.rules.knowledge import Knowledge, compiled


class Solver(solver.Solver):
    name = "compilation"

    def graph(self, events: Sequence[Event], evidence: Event) -> tuple[Knowledge, Branches]:
        """Its first root is the evidence."""
        knowledge, functions = compiled(self.ground, events, evidence)
        if functions[0] == FALSE:
            raise Impossible
        graph = knowledge.diagram.branches(functions)
        nodes = count(len(graph.lows) - 2, "node")
        self.steps = [Step(f"Compile them into a decision diagram of {nodes}, whose paths exclude one another.")]
        return knowledge, graph

    def chances(self, events: Sequence[Event], evidence: Event) -> list[Chance]:
        knowledge, graph = self.graph(events, evidence)
        counts = Weighed(graph, knowledge.weights(), self.context)
        self.steps.append(Step("Multiply the chances along each path to true, and add the paths up."))
        shares, powers = counts.digits[1:] / counts.digits[0], counts.powers[1:] - counts.powers[0]
        found = []
        for share, power in zip(shares.tolist(), powers.tolist(), strict=True):
            chance = min(math.ldexp(share, max(power, -2000)), 1.0) if share else 0.0
            log = math.log(chance) if chance > 1e-300 else math.log(share) + power * math.log(2) if share else -math.inf
            found.append(Chance(chance, log))
        return found

    def exact(self, events: Sequence[Event], evidence: Event) -> list[Fraction] | None:
        knowledge, graph = self.graph(events, evidence)
        if (chances := knowledge.exact_chances()) is None:
            return None
        seen, *counts = exact_counts(graph, chances)
        return [joint / seen for joint in counts]

    def best(self, evidence: Event) -> dict[Choice, int]:
        knowledge, graph = self.graph((), evidence)
        # Each weight is relative to the best that is still to be had, so a variable that is skipped costs nothing.
        ratios = []
        for choice, outcome in knowledge.asks:
            own, later = float(choice.chances[outcome]), float(max(choice.chances[outcome + 1 :]))
            ratios.append((later / max(own, later), own / max(own, later)))
        path = Weighed(graph, np.array(ratios).reshape(-1, 2), self.context, is_max=True).best_path()
        self.steps.append(Step("Follow the path to true whose chances have the largest product."))
        outcomes: dict[Choice, int] = {}
        for variable, (choice, outcome) in enumerate(knowledge.asks):
            outcomes.setdefault(choice, max(x for x, chance in enumerate(choice.chances) if chance))
            if path.get(variable, ratios[variable][1] > ratios[variable][0]):
                outcomes[choice] = outcome
        return outcomes
