"""Every outcome of every choice, as the distribution semantics defines it."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from pmdsl.core import limits
from pmdsl.core.arrays import Array
from pmdsl.core.errors import LimitReached, count
from pmdsl.core.shapes import Step
from pmdsl.kinds.rules.backends import solver
from pmdsl.kinds.rules.backends.solver import Chance, Event, Impossible
from pmdsl.kinds.rules.ground import Choice
from pmdsl.kinds.rules.worlds import Worlds, log_chances

_CHUNK = 2**16


class Solver(solver.Solver):
    name = "enumeration"

    def chances(self, events: Sequence[Event], evidence: Event) -> list[Chance]:
        totals = np.full(len(events) + 1, -np.inf)
        for worlds, logs, _ in self._chunks([*(literal for event in events for literal in event), *evidence]):
            for place, event in enumerate([(), *events]):
                if len(kept := logs[worlds.flags(worlds.where([*event, *evidence]))]):
                    top = kept.max()
                    totals[place] = np.logaddexp(totals[place], top + np.log(np.exp(kept - top).sum()))
        if totals[0] == -np.inf:
            raise Impossible
        return [Chance(math.exp(log), log) for log in np.minimum(totals[1:] - totals[0], 0).tolist()]

    def best(self, evidence: Event) -> dict[Choice, int]:
        most, best = -np.inf, None
        for worlds, logs, outcomes in self._chunks(evidence):
            logs = np.where(worlds.flags(worlds.where(evidence)), logs, -np.inf)
            if logs[top := logs.argmax()] > most:
                most, best = logs[top], {choice: int(column[top]) for choice, column in outcomes.items()}
        if best is None:
            raise Impossible
        return best

    def _chunks(self, literals: Sequence[int]) -> Iterator[tuple[Worlds, Array, dict[Choice, Array]]]:
        order = self.ground.components(literals)
        choices = self.ground.choices(node for members in order for node in members)
        possible = {choice: np.flatnonzero(np.array(choice.chances, np.float64))[::-1] for choice in choices}
        if (total := math.prod(map(len, possible.values()))) > 2**limits.ENUMERATED_SYMBOLS:
            raise LimitReached(
                f"too many worlds to enumerate: about 2^{total.bit_length() - 1}, "
                f"and the limit is 2^{limits.ENUMERATED_SYMBOLS}",
                hint="use `compilation`",
            )
        self.steps = [Step(f"In each of the {count(total, 'world')} that they make, derive all that follows.")]
        for first in range(0, total, _CHUNK):
            self.context.check("enumerating", first / total)
            numbers, outcomes = np.arange(first, min(first + _CHUNK, total)), {}
            logs = np.zeros(len(numbers))
            for choice, own in possible.items():
                numbers, digits = np.divmod(numbers, len(own))
                outcomes[choice] = own[digits]
                logs += log_chances(choice)[outcomes[choice]]
            worlds = Worlds(self.ground, len(logs), outcomes.__getitem__)
            worlds.derive(order)
            yield worlds, logs, outcomes
