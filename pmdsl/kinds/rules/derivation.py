"""How an answer about rules explains and draws itself."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pmdsl.core.drawing import Diagram
from pmdsl.core.errors import count
from pmdsl.core.shapes import Step
from pmdsl.core.text import aligned, number_text
from pmdsl.kinds.rules.ground import Way
from pmdsl.kinds.rules.question import Question

_SHOWN_PROOFS = 5
_SHOWN_EVENTS = 5


class Inference(NamedTuple):
    """`told` is what the backend did. With a `world`, the events are that world's literals."""

    question: Question
    events: Sequence[Sequence[int]]
    told: Sequence[Step]
    world: Sequence[int] = ()

    def steps(self) -> Sequence[Step]:
        if self.question.solver.status == "learned":
            return self.told
        ground, evidence = self.question.ground, self.question.evidence
        order = ground.components([*(x for event in self.events for x in event), *evidence, *self.world])
        nodes = [node for members in order for node in members]
        atoms, choices = count(sum(not ground.is_hidden(x) for x in nodes), "atom"), len(ground.choices(nodes))
        cycles = f" {sum(len(members) for members in order if len(members) > 1):,} of them lie on cycles, "
        cycles += "where nothing is true only because of itself."
        first = f"Ground what this needs: {atoms} that may go either way, and {count(choices, 'independent choice')}."
        steps = [Step(first + cycles * any(len(members) > 1 for members in order)), *self.told]
        steps = (
            steps
            if nodes
            else list(self.told)
            if not self.events
            else [Step("No chance bears on this, so it follows from the rules or it fails.")]
        )
        if evidence and len(self.events) == 1 and self.question.solver.status == "exact":
            joint, seen = self.question.solver.chances([[*self.events[0], *evidence], evidence], ())
            ratio = f"{number_text(joint.P)} / {number_text(seen.P)}"
            steps += [Step(f"Divide its probability with the evidence by that of the evidence: {ratio}.")] * bool(
                seen.P
            )
        for event in self.events[:_SHOWN_EVENTS]:
            steps += self._proofs(event, _SHOWN_PROOFS if len(self.events) == 1 else 1)
        return steps

    def _proofs(self, event: Sequence[int], most: int) -> list[Step]:
        from pmdsl.kinds.rules.proofs import best_proofs

        ground, solver, evidence = self.question.ground, self.question.solver, self.question.evidence
        event = [-event[0]] if len(event) == 1 and event[0] < 0 else event
        text = " and ".join(map(ground.text, event[:6])) + " and …" * (len(event) > 6)
        proofs = best_proofs(ground, solver, ground.made([Way(tuple(event), None, 0, None)]))
        chances = solver.chances([proof.event(ground) for proof in proofs], evidence)
        ranked = sorted(
            (x for x in zip(chances, proofs, strict=True) if x[0].P or x[0].logP > -1e300), key=lambda x: -x[0].logP
        )
        if not ranked:
            return [
                Step(
                    f"{text} has no proof{' that agrees with the evidence' * bool(proofs)} among the likeliest."
                    if proofs
                    else f"{text} has no proof."
                )
            ]
        steps = []
        for place, (chance, proof) in enumerate(ranked[:most]):
            which = f"The likeliest proof of {text}" if place == 0 else "The next"
            holds = f"holds with probability {number_text(chance.P)}{' given the evidence' * bool(evidence)}"
            steps.append(
                Step(f"{which} {holds}:" if proof.leaves else f"A proof of {text}:", aligned(proof.lines(ground)))
            )
        if most > 1 and len(ranked) > 1:
            steps.append(Step("Several proofs can hold at once, so the answer may be less than the sum of them all."))
        return steps

    def diagram(self, caption: Sequence[str], tables: bool) -> Diagram:
        from pmdsl.kinds.rules import draw

        asked = [literal for event in self.events for literal in event]
        return draw.dependencies(self.question.ground, asked, caption, self.question, self.world)
