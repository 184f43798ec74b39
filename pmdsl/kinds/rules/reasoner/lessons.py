"""Train a reasoner on some cases, and judge it on others."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from pmdsl.core import limits
from pmdsl.core.arrays import Array, Flags, Ints
from pmdsl.core.context import Context
from pmdsl.core.errors import count
from pmdsl.core.shapes import Step, Table
from pmdsl.kinds.rules.reasoner.controller import Controller
from pmdsl.kinds.rules.reasoner.deducer import Deducer
from pmdsl.kinds.rules.reasoner.teacher import NEVER, Teacher

_CASES, _HELD_SHARE, _MOST_HELD = 30_000, 5, 3000
_DEEPEST = 8
_CHUNK = 4096


class Reasoner(NamedTuple):
    """`accuracies` are on held-out cases: `alone` for the deducer, and `controlled` with the controller."""

    deducer: Deducer
    controller: Controller | None
    accuracies: Mapping[str, float]
    note: str
    steps: list[Step]

    def concluded(self, facts: Flags, context: Context) -> Flags:
        found = []
        for first in range(0, len(facts), _CHUNK):
            context.check("reasoning", first / len(facts))
            own, deducer = facts[first : first + _CHUNK], self.deducer
            found.append(
                self.controller.concluded(own)[0]
                if self.controller
                else deducer.entailed(deducer.thought(deducer.encoded(own)))
            )
        return np.concatenate(found)


def agreement(verdicts: Flags, truths: Flags, counts: Flags) -> float:
    """The mean, over the sentences, of the shares right where it follows and where it does not."""
    totals = np.array([(counts & (truths == side)).sum(0) for side in (True, False)])
    right = np.array([(counts & (truths == side) & (verdicts == side)).sum(0) for side in (True, False)])
    has_both = totals.all(0)
    return float(
        (right[:, has_both] / totals[:, has_both]).mean() if has_both.any() else right.sum() / max(totals.sum(), 1)
    )


def taught(teacher: Teacher, options: Mapping[str, Any], random: np.random.Generator, context: Context) -> Reasoner:
    limits.require(teacher.size, limits.REASONER_SENTENCES, "sentences for the reasoner")
    facts = teacher.varied(_CASES, random)
    facts = facts[random.permutation(np.unique(np.packbits(facts, 1), return_index=True, axis=0)[1])]
    depths = teacher.depths(facts)
    truths, counts = depths < NEVER, ~facts
    held = min(len(facts) // _HELD_SHARE, _MOST_HELD)
    steps = options["steps"] or int(np.clip(depths[truths].max(initial=1), 1, _DEEPEST))
    deducer = Deducer(teacher.size, steps, options["hidden"] or min(max(64, 3 * teacher.size), 512), random)
    # A conclusion that is seldom true counts for more when it is.
    share = np.clip((truths & counts).sum(0) / np.maximum(counts.sum(0), 1), 0.01, 0.99)
    weights = (counts * np.where(truths, 0.5 / share, 0.5 / (1 - share)) ** 0.5).astype(np.float32)

    def cases(size: int) -> tuple[Flags, Flags, Array]:
        rows = random.integers(held, len(facts), size)
        return facts[rows], truths[rows], weights[rows]

    deducer.train(cases, options["updates"], context)
    judged = slice(held or len(facts))
    is_asked = counts[judged] & np.isin(np.arange(teacher.size), teacher.derived)
    is_asked = is_asked if is_asked.any() else np.ones_like(is_asked)
    verdicts = {"alone": Reasoner(deducer, None, {}, "", []).concluded(facts[judged], context)}
    controller, told = None, []
    if options["controller"]:
        controller = Controller(deducer, cases(512)[0], random)
        controller.train(cases, context)
        verdicts["controlled"], rounds = controller.concluded(facts[judged])
        told = [
            Step(f"Train a controller to adjust K or stop after each round. It takes {rounds.mean():.2f} on average.")
        ]
    accuracies = {name: agreement(own, truths[judged], is_asked) for name, own in verdicts.items()}
    cases_text = (
        f"{count(held, 'held-out set')} of facts"
        if held
        else "the sets of facts that it learned from, too few to hold any out"
    )
    accuracy, trained = _percent(list(accuracies.values())[-1]), count(len(facts) - held, "set")
    note = f"it agrees with exact inference on {accuracy} of verdicts, balanced, over {cases_text}"
    explained = [
        Step(
            f"Give each of the {count(teacher.size, 'sentence')} a vector, which K entails if it is nowhere below it."
        ),
        Step(
            f"Train D, which only adds to K, on {trained} of facts, to entail what follows in {count(steps, 'step')}."
        ),
        *told,
        Step("The share of verdicts that are right:", table=_by_depth(verdicts, depths[judged], is_asked)),
    ]
    return Reasoner(deducer, controller, accuracies, note, explained)


def _percent(share: float) -> str:
    return f"{np.floor(share * 1000 + 1e-9) / 10:g}%"


def _by_depth(verdicts: Mapping[str, Flags], depths: Ints, counts: Flags) -> Table:
    rows = []
    for depth in np.unique(depths[counts]).tolist():
        own, name = counts & (depths == depth), "does not follow" if depth == NEVER else f"needs {count(depth, 'step')}"
        rows.append(
            (name, int(own.sum()), *(round(float((x[own] == (depth < NEVER)).mean()), 4) for x in verdicts.values()))
        )
    return Table.of_rows(("a sentence that", "verdicts", *verdicts), rows)
