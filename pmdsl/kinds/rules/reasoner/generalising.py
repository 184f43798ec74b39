"""Conclude a thing's properties from those that go together in other things."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pmdsl.core import limits
from pmdsl.core.arrays import Array, Flags
from pmdsl.core.errors import Unsupported, count
from pmdsl.core.shapes import Step
from pmdsl.kinds.rules.ground import Ground
from pmdsl.kinds.rules.reasoner.deducer import Deducer
from pmdsl.kinds.rules.reasoner.lessons import Reasoner

_FEWEST_CASES = 2
_MOST_UPDATES = 400


def generalised(
    ground: Ground, roots: Sequence[int], options: Mapping[str, Any], random: np.random.Generator
) -> tuple[dict[int, bool], Reasoner]:
    """Each case is another thing: from some of what is true of it, the deducer learns to conclude the rest."""
    known = [node for node in ground.everything() if len(ground.atoms[node]) == 2]
    if any(ground.is_hidden(node) or len(ground.atoms[node]) != 2 for node in roots):
        raise Unsupported("`generalise` answers about a property of one thing", hint="ask as in `P(Mortal(ann))`")
    if any(node in ground.live for node in known):
        raise Unsupported("`generalise` learns from properties that are certain, and here some rest on chance")
    names = [name for name, arity in ground.compiled.predicates.items() if arity == 1]
    limits.require(len(names), limits.REASONER_SENTENCES, "sentences for the reasoner")
    things: dict[object, Flags] = {}
    for name, thing in map(ground.atoms.__getitem__, known):
        things.setdefault(thing, np.zeros(len(names), bool))[names.index(name)] = True
    asked = {ground.atoms[node][1] for node in roots}
    others = random.permutation([own for thing, own in things.items() if thing not in asked])
    if len(others) < _FEWEST_CASES:
        raise Unsupported("`generalise` needs two or more other things to learn from")
    held = max(len(others) // 5, len(others) > _FEWEST_CASES)

    def cases(size: int) -> tuple[Flags, Flags, Array]:
        truths = others[random.integers(held, len(others), size)]
        facts = truths & (random.random(truths.shape) < 0.6)
        # Of a thing with no property, nothing follows.
        return facts, truths & facts.any(1, keepdims=True), (~facts).astype(np.float32)

    deducer = Deducer(len(names), options["steps"] or 2, options["hidden"] or 64, random)
    deducer.train(cases, min(options["updates"], _MOST_UPDATES), ground.context)
    reasoner = Reasoner(deducer, None, {}, "it generalises from too few things to hold any out", [])
    if held:
        truths = others[: min(held, 200)].repeat(len(names), 0)
        is_hidden = np.tile(np.eye(len(names), dtype=bool), (len(truths) // len(names), 1))
        right = int((reasoner.concluded(truths & ~is_hidden, ground.context) == truths)[is_hidden].sum())
        tried = count(len(truths) // len(names), "held-out thing")
        note = f"it generalises, and guessed {right:,} of {len(truths):,} hidden properties of {tried}"
        reasoner = reasoner._replace(accuracies={"alone": right / len(truths)}, note=note)
    steps = [
        Step(
            f"Train D on {count(len(others) - held, 'other thing')}, to entail all of each one's properties from some."
        ),
        Step("Give it what is known of this thing. What it adds is a guess, and does not follow from the rules."),
    ]
    facts = np.array([things.get(ground.atoms[node][1], np.zeros(len(names), bool)) for node in roots])
    found = reasoner.concluded(facts, ground.context) if roots else ()
    verdicts = {node: bool(row[names.index(ground.atoms[node][0])]) for node, row in zip(roots, found, strict=True)}
    return verdicts, reasoner._replace(steps=steps)
