"""The most probable proofs of an atom. Each atom keeps its best few, and its rules combine those of their bodies."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from pmdsl.core.text import inline
from pmdsl.engines.logic.dependencies import components
from pmdsl.kinds.rules.backends.solver import Solver
from pmdsl.kinds.rules.ground import Ground, Way
from pmdsl.kinds.rules.worlds import log_chances

_KEPT = 10
_MOST_LINES = 25


class Proof(NamedTuple):
    """`leaves` is what it takes on trust, with each one's log probability: outcomes of choices, and denied atoms."""

    leaves: dict[Any, tuple[int, float]]
    log: float
    literal: int
    way: Way | None = None
    parts: tuple[Proof, ...] = ()

    def event(self, ground: Ground) -> list[int]:
        return [
            leaf if isinstance(leaf, int) else ground.made([Way((), leaf, outcome, leaf.rule)])
            for leaf, (outcome, _) in self.leaves.items()
        ]

    def walk(self, ground: Ground) -> Iterator[tuple[int, Proof]]:
        """Each part that users can name, with its depth."""
        stack, met = [(0, self)], set()
        while stack:
            depth, proof = stack.pop()
            is_shown = proof.literal < 0 or not ground.is_hidden(proof.literal)
            yield from [(depth, proof)] * is_shown
            if proof.literal not in met:
                met.add(proof.literal)
                stack += [(depth + is_shown, part) for part in reversed(proof.parts)]

    def lines(self, ground: Ground) -> list[tuple[str, str]]:
        rows: list[tuple[str, str]] = []
        for depth, proof in self.walk(ground):
            if len(rows) == _MOST_LINES:
                return [*rows, ("…", "")]
            way, reasons = proof.way, []
            if way and way.rule and way.rule.span:
                reasons.append(f"line {way.rule.span.line}")
            if way and way.choice:
                reasons.append(f"chance {inline(float(way.choice.chances[way.outcome]))}")
            rows.append(("  " * depth + ground.text(proof.literal), ", ".join(reasons) if way else "it has no proof"))
        return rows


def best_proofs(ground: Ground, solver: Solver, root: int) -> list[Proof]:
    def open_ways(node: int) -> list[Way]:
        ways = (way for way in ground.ways[node] if not way.choice or way.choice.chances[way.outcome])
        return [way for way in ways if all(ground.holds(literal) is not False for literal in way.literals)]

    def parts(node: int) -> list[int]:
        return [literal for way in open_ways(node) for literal in way.literals if literal > 0]

    order = list(components([root], parts))
    denied = list(
        {x: None for members in order for node in members for w in open_ways(node) for x in w.literals if x < 0}
    )
    best: dict[int, list[Proof]] = {}
    for literal, chance in zip(denied, solver.chances([[x] for x in denied], ()) if denied else (), strict=True):
        best[literal] = [Proof({} if ground.holds(literal) else {literal: (0, chance.logP)}, chance.logP, literal)]
    for members in order:
        best.update({node: [] for node in members})
        users: defaultdict[int, set[int]] = defaultdict(set)
        for node in members:
            for part in parts(node):
                users[part].add(node)
        queue, queued = deque(members), set(members)
        while queue:
            ground.context.check("finding proofs")
            queued.remove(node := queue.popleft())
            found = _few([*best[node], *(x for way in open_ways(node) for x in _through(node, way, best))])
            if list(map(id, found)) != list(map(id, best[node])):
                best[node] = found
                queue += sorted(users[node] - queued)
                queued |= users[node]
    return best[root]


def _through(node: int, way: Way, best: dict[int, list[Proof]]) -> list[Proof]:
    log = float(log_chances(way.choice)[way.outcome]) if way.choice else 0.0
    proofs = [Proof({way.choice: (way.outcome, log)} if way.choice else {}, log, node, way)]
    for literal in way.literals:
        proofs = _few([x for first in proofs for part in best[literal] if (x := _joined(first, part))])
    return proofs


def _joined(first: Proof, part: Proof) -> Proof | None:
    shared = first.leaves.keys() & part.leaves.keys()
    if any(first.leaves[leaf] != part.leaves[leaf] for leaf in shared):
        return None
    log = first.log + part.log - sum(first.leaves[leaf][1] for leaf in shared)
    return first._replace(leaves=first.leaves | part.leaves, log=log, parts=(*first.parts, part))


def _few(proofs: Sequence[Proof]) -> list[Proof]:
    """The best, without any that needs all that a better one does."""
    kept: list[Proof] = []
    for proof in sorted(proofs, key=lambda proof: (-round(proof.log, 9), len(proof.leaves))):
        if len(kept) < _KEPT and not any(other.leaves.items() <= proof.leaves.items() for other in kept):
            kept.append(proof)
    return kept
