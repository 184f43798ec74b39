"""Likelihood weighting. An observed atom with coins of its own is fixed, and other evidence rejects samples."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from pmdsl.core.arrays import Array
from pmdsl.core.errors import LimitReached
from pmdsl.core.shapes import Estimate, Step
from pmdsl.kinds.rules.backends import solver
from pmdsl.kinds.rules.backends.solver import Chance, Event, Impossible
from pmdsl.kinds.rules.ground import Choice
from pmdsl.kinds.rules.worlds import Worlds, drawn

_CHUNK = 2**15
_FEWEST_EFFECTIVE = 30
_EXACT = "use `compilation`, or more `samples`"


class Solver(solver.Solver):
    name = "weighting"
    status = "sampled"

    def chances(self, events: Sequence[Event], evidence: Event) -> list[Chance]:
        samples = self.options["samples"]
        if any(self.ground.holds(literal) is False or -literal in evidence for literal in evidence):
            raise Impossible
        if len(events) == 1 and not evidence:
            # Fixing the event finds even a probability that no sample would hit.
            sums, squares, unit = self._tally((), events[0])
            if sums[0] ** 2 >= _FEWEST_EFFECTIVE * squares[0] > 0:
                log, spread = (
                    math.log(sums[0] / samples) + unit,
                    math.sqrt(max(squares[0] / sums[0] ** 2 - 1 / samples, 0)),
                )
                spread = max(spread, 1 / samples)
                return [Chance(Estimate(math.exp(log), math.exp(log) * spread), Estimate(log, spread))]
        sums, squares, _ = self._tally(events, evidence)
        if not sums[0]:
            raise LimitReached(f"none of {samples:,} samples agrees with the evidence", hint=_EXACT)
        if (effective := sums[0] ** 2 / squares[0]) < min(_FEWEST_EFFECTIVE, samples / 2):
            raise LimitReached(
                f"the evidence is so rare that {samples:,} samples count as {effective:.0f}", hint=_EXACT
            )
        self.steps.append(Step(f"With these weights the samples count as {effective:,.0f}."))
        shares = np.minimum(sums[1:] / sums[0], 1)
        errors = (
            np.sqrt(squares[1:] * (1 - shares) ** 2 + np.maximum(squares[0] - squares[1:], 0) * shares**2) / sums[0]
        )
        return [
            Chance(Estimate(p, error), Estimate(math.log(p), error / p) if p else Estimate(-math.inf))
            for p, error in zip(shares.tolist(), np.maximum(errors, 1 / effective).tolist(), strict=True)
        ]

    def _tally(self, events: Sequence[Event], evidence: Event) -> tuple[Array, Array, float]:
        """The sums of the weights and of their squares, in all and under each event, and the log of their unit."""
        ground, samples, seed = self.ground, self.options["samples"], self.options["seed"]
        random = np.random.default_rng(seed := self.context.seed if seed is None else seed)
        order = ground.components([*(literal for event in events for literal in event), *evidence])
        heads = Counter(choice for members in order for node in members for choice in ground.choices([node]))
        alone = {members[0] for members in order if len(members) == 1}
        fixed = {
            abs(x): x > 0 for x in evidence if abs(x) in alone and all(heads[y] == 1 for y in ground.choices([abs(x)]))
        }
        chunk = min(_CHUNK, max(64, self.context.memory * 2 // (sum(map(len, order)) + len(heads) + 1)))
        sums, squares, unit = np.zeros(len(events) + 1), np.zeros(len(events) + 1), -math.inf
        for first in range(0, samples, chunk):
            self.context.check("sampling", first / samples)
            worlds, logs = self._sampled(order, fixed, min(chunk, samples - first), random)
            logs[~worlds.flags(worlds.where(evidence))] = -np.inf
            if (top := float(logs.max())) > unit:
                sums, squares, unit = sums * math.exp(unit - top), squares * math.exp(2 * (unit - top)), top
            weights = np.exp(logs - unit) if top > -math.inf else np.zeros(len(logs))
            for place, event in enumerate([(), *events]):
                kept = weights * worlds.flags(worlds.where(event))
                sums[place] += kept.sum()
                squares[place] += kept @ kept
        self.steps = [
            Step(f"Draw {samples:,} samples of them (seed {seed}), each weighted by the chance of the evidence.")
        ]
        return sums, squares, unit

    def _sampled(
        self, order: Sequence[Sequence[int]], fixed: dict[int, bool], size: int, random: np.random.Generator
    ) -> tuple[Worlds, Array]:
        worlds, logs = Worlds(self.ground, size, lambda choice: drawn(choice, size, random)), np.zeros(size)

        def fix(node: int) -> int:
            fired: defaultdict[Choice | None, defaultdict[int, int]] = defaultdict(lambda: defaultdict(int))
            for way in self.ground.live[node]:
                fired[way.choice][way.outcome if way.choice else 0] |= worlds.where(way.literals)
            missed = np.zeros(size)
            with np.errstate(divide="ignore"):
                for choice, own in fired.items():
                    hits = (worlds.flags(bits) * float(choice.chances[x] if choice else 1) for x, bits in own.items())
                    missed += np.log1p(-np.minimum(sum(hits), 1))
                logs[:] += np.log(-np.expm1(missed)) if fixed[node] else missed
            return worlds.every * fixed[node]

        worlds.derive(order, dict.fromkeys(fixed, fix))
        return worlds, logs
