"""The neural reasoner. It deduces in each of many sampled worlds, in place of the rules."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from pmdsl.core.arrays import Array, Flags
from pmdsl.core.errors import LimitReached
from pmdsl.core.shapes import Estimate, Step
from pmdsl.kinds.rules.backends import solver
from pmdsl.kinds.rules.backends.solver import Chance, Event
from pmdsl.kinds.rules.reasoner.lessons import Reasoner, taught
from pmdsl.kinds.rules.reasoner.teacher import Teacher

_FEWEST_WORLDS = 30


class Solver(solver.Solver):
    name = "reasoner"
    status = "learned"
    varies_facts = True

    def chances(self, events: Sequence[Event], evidence: Event) -> list[Chance]:
        roots = list({abs(literal): None for event in [*events, evidence] for literal in event})
        seed = self.context.seed if self.options["seed"] is None else self.options["seed"]
        if self.options["generalise"]:
            from pmdsl.kinds.rules.reasoner.generalising import generalised

            verdicts, reasoner = generalised(self.ground, roots, self.options, np.random.default_rng(seed))
            columns, times = {node: np.array([truth]) for node, truth in verdicts.items()}, np.array([_FEWEST_WORLDS])
        else:
            reasoner, columns, times = self._deduced(roots, seed)
        self.reasoner, self.notes, self.steps = reasoner, [reasoner.note], [*reasoner.steps, *self.steps]

        def worlds(literals: Sequence[int]) -> int:
            return int(times[np.all([times > 0, *(columns[abs(x)] == (x > 0) for x in literals)], 0)].sum())

        if (seen := worlds(evidence)) < min(_FEWEST_WORLDS, times.sum()):
            raise LimitReached(f"the reasoner finds the evidence true in only {seen} worlds", hint="use `compilation`")
        shares = [worlds([*event, *evidence]) / seen for event in events]
        return [Chance(*(Estimate(x, None, "learned") for x in (p, math.log(p) if p else -math.inf))) for p in shares]

    def _deduced(self, roots: Sequence[int], seed: int) -> tuple[Reasoner, dict[int, Flags], Array]:
        """With each root's verdict in each distinct world, and how often each was drawn."""
        key = repr(("reasoner", seed, [x for name, x in self.options.items() if name != "samples"]))
        teacher, reasoner = self.ground.kept.get(key) or (None, None)
        if teacher is None or not all(root in teacher.places for root in roots):
            teacher = Teacher(self.ground, roots or [self.ground.made([])])
            reasoner = taught(teacher, self.options, np.random.default_rng(seed), self.context)
            self.ground.kept[key] = teacher, reasoner
        assert reasoner is not None
        self.context.reserve(3.0 * self.options["samples"] * teacher.size, "this many samples")
        worlds = teacher.worlds(self.options["samples"], np.random.default_rng([seed, 1]))
        _, firsts, times = np.unique(np.packbits(worlds, 1), return_index=True, return_counts=True, axis=0)
        verdicts = reasoner.concluded(worlds[firsts], self.context)
        drawn = f"Draw {len(worlds):,} worlds, let it think in each, and count."
        self.steps = [Step(drawn if len(firsts) > 1 else "Give it the model's own facts, and read off K.")]
        return reasoner, {root: verdicts[:, teacher.places[root]] for root in roots}, times
