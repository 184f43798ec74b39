"""Ground rules compiled into a decision diagram, which later queries go on with."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from fractions import Fraction
from itertools import accumulate

import numpy as np

from pmdsl.core.arrays import Array
from pmdsl.core.labels import Number
from pmdsl.engines.logic.bdd import FALSE, TRUE, Diagram, OverBudget
from pmdsl.engines.logic.dependencies import components
from pmdsl.kinds.rules.ground import Choice, Ground, Way
from pmdsl.kinds.rules.ordering import arranged

_SPARE_STEPS = 50_000
_FEW_WANTED = 4


def compiled(ground: Ground, events: Sequence[Sequence[int]], evidence: Sequence[int]) -> tuple[Knowledge, list[int]]:
    """The functions of the evidence, and of each event with it. An order that suits them badly is given up."""
    if old := ground.kept.pop("knowledge", None):
        old.diagram.allowed = 2 * old.diagram.steps + _SPARE_STEPS
        try:
            functions = old.functions(events, evidence)
            ground.kept["knowledge"] = old
            return old, functions
        except OverBudget:
            del old
    functions = (new := Knowledge(ground)).functions(events, evidence)
    ground.kept["knowledge"] = new
    return new, functions


class Knowledge:
    """A choice is a run of variables, each asking "this outcome, if no earlier one?". `asks` says what each asks."""

    def __init__(self, ground: Ground) -> None:
        self.ground = ground
        self.diagram = Diagram(ground.context)
        self.asks: list[tuple[Choice, int]] = []
        self.odds: list[tuple[Number, Number]] = []
        self._outcomes: dict[Choice, list[int]] = {}
        # An atom on a cycle is left as a function and a factor for each later atom, until it is needed.
        self._atoms: dict[int, int | tuple[int, dict[int, int]]] = {}

    def functions(self, events: Sequence[Sequence[int]], evidence: Sequence[int]) -> list[int]:
        roots = [*(literal for event in events for literal in event), *evidence]
        if order := self.ground.components(roots, self._atoms):
            choices, places = arranged(self.ground, [node for members in order for node in members])
            for choice in reversed(choices):
                if choice not in self._outcomes:
                    self._outcomes[choice] = self._new_outcomes(choice)
            homes = {node: members[0] for members in order for node in members}
            wanted = {*map(abs, roots), *(y for x in homes for y in self.ground.parts(x) if homes.get(y) != homes[x])}
            for members in order:
                # A cycle is solved from the bottom up. Leaving its few wanted atoms to the end spares solving the rest.
                last = own if len(own := wanted.intersection(members)) <= _FEW_WANTED else set()
                self._compile(sorted(members, key=lambda x: (x in last, places.get(x, 0) * (1 if x in last else -1))))
        seen = self.diagram.all(map(self._function, evidence))
        return [seen, *(self.diagram.both(self.diagram.all(map(self._function, event)), seen) for event in events)]

    def weights(self) -> Array:
        return np.array(self.odds, np.float64).reshape(-1, 2)

    def exact_chances(self) -> list[Fraction] | None:
        chances = [yes for _, yes in self.odds]
        return None if any(isinstance(chance, float) for chance in chances) else [Fraction(x) for x in chances]

    def _new_outcomes(self, choice: Choice) -> list[int]:
        possible = [outcome for outcome, chance in enumerate(choice.chances) if chance]
        tails = list(accumulate(choice.chances[outcome] for outcome in reversed(possible)))
        functions = [FALSE] * len(choice.chances)
        tests = []
        for outcome, later, tail in zip(possible[-2::-1], tails, tails[1:], strict=False):
            tests.append(self.diagram.new_variable())
            self.asks.append((choice, outcome))
            self.odds.append((later / tail, choice.chances[outcome] / tail))
        passed = TRUE
        for outcome, test in zip(possible, [*reversed(tests), TRUE], strict=True):
            functions[outcome], passed = self.diagram.both(passed, test), self.diagram.both(passed, test ^ 1)
        return functions

    def _function(self, literal: int) -> int:
        if (truth := self.ground.holds(literal)) is not None:
            return TRUE if truth else FALSE
        atoms, diagram = self._atoms, self.diagram
        if not isinstance(atoms[abs(literal)], int):
            for (node,) in components([abs(literal)], lambda node: () if isinstance(x := atoms[node], int) else x[1]):
                if not isinstance(equation := atoms[node], int):
                    terms = (diagram.both(factor, self._function(other)) for other, factor in equation[1].items())
                    atoms[node] = diagram.any([equation[0], *terms])
        function = atoms[abs(literal)]
        assert isinstance(function, int)
        return function ^ (literal < 0)

    def _way(self, way: Way, inside: Mapping[int, object]) -> tuple[int, list[int]]:
        """The function of all in it but the atoms inside the cycle, and those."""
        parts = [self._function(literal) for literal in way.literals if literal not in inside]
        parts += [self._outcomes[way.choice][way.outcome]] if way.choice else []
        return self.diagram.all(parts), list({literal: None for literal in way.literals if literal in inside})

    def _compile(self, members: Sequence[int]) -> None:
        inside = dict.fromkeys(members)
        ways = {node: [self._way(way, inside) for way in self.ground.live[node]] for node in members}
        if len(members) == 1:
            self._atoms[members[0]] = self.diagram.any(function for function, _ in ways[members[0]])
        elif all(len(parts) < 2 for own in ways.values() for _, parts in own):
            self._eliminate(ways)
        else:
            self._iterate(ways)

    def _eliminate(self, ways: Mapping[int, list[tuple[int, list[int]]]]) -> None:
        """Gaussian elimination, in which an atom that only supports itself gains nothing."""
        diagram = self.diagram
        rests = {node: diagram.any(function for function, parts in own if not parts) for node, own in ways.items()}
        rows: dict[int, dict[int, int]] = {node: {} for node in ways}
        users: defaultdict[int, dict[int, None]] = defaultdict(dict)
        for node, own in ways.items():
            for function, other in ((function, parts[0]) for function, parts in own if parts):
                rows[node][other] = diagram.either(rows[node].get(other, FALSE), function)
                users[other][node] = None
        for node in ways:
            row = rows.pop(node)
            for user in (user for user in users.pop(node, ()) if user in rows):
                factor = rows[user].pop(node)
                rests[user] = diagram.either(rests[user], diagram.both(factor, rests[node]))
                for other in (other for other in row if other != user):
                    rows[user][other] = diagram.either(rows[user].get(other, FALSE), diagram.both(factor, row[other]))
                    users[other][user] = None
            self._atoms[node] = rests[node], row

    def _iterate(self, ways: Mapping[int, list[tuple[int, list[int]]]]) -> None:
        """Start with all false, and apply the rules until nothing changes."""
        diagram, values = self.diagram, dict.fromkeys(ways, FALSE)
        users: defaultdict[int, set[int]] = defaultdict(set)
        for node, own in ways.items():
            for other in (other for _, parts in own for other in parts):
                users[other].add(node)
        queue, queued = deque(ways), set(ways)
        while queue:
            queued.remove(node := queue.popleft())
            value = diagram.any(
                [diagram.all([function, *map(values.__getitem__, parts)]) for function, parts in ways[node]]
            )
            if value != values[node]:
                values[node] = value
                queue += sorted(users[node] - queued)
                queued |= users[node]
        self._atoms.update(values)
