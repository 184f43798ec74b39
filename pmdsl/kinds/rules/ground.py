"""The ground rules that some atoms rest on, found as they are asked for.

Atoms are numbered from 1, and a literal is such a number or its negative.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from pmdsl.core import limits
from pmdsl.core.collector import collector_paused
from pmdsl.core.context import Context
from pmdsl.core.errors import Error, listing
from pmdsl.core.labels import Number
from pmdsl.core.source import Span
from pmdsl.engines.logic import datalog
from pmdsl.engines.logic.closed import Constant, atom_text, in_order
from pmdsl.engines.logic.dependencies import components, path
from pmdsl.engines.logic.formulas import Formula
from pmdsl.engines.logic.modes import Unbound
from pmdsl.engines.logic.tabling import Tabling
from pmdsl.engines.logic.terms import Atom
from pmdsl.kinds.rules.compile import Compiled, Source, unbound
from pmdsl.kinds.rules.model import Rule


class Choice:
    """One ground instance of a rule with chances. The last of its `chances` is that of no head."""

    __slots__ = ("chances", "rule")

    def __init__(self, rule: Rule, chances: Sequence[Number]) -> None:
        self.rule = rule
        rest = 1 - sum(chances)
        self.chances = [*chances, 0 if isinstance(rest, float) and rest < 1e-15 * len(chances) else rest]


class Way(NamedTuple):
    """An atom is true if the literals are, and the choice has this outcome."""

    literals: tuple[int, ...]
    choice: Choice | None
    outcome: int
    rule: Rule | None


class Ground:
    """`truth` is None for an atom that rests on chance. Such an atom's `live` ways leave out all that does not."""

    def __init__(
        self, compiled: Compiled, context: Context, most: int = limits.GROUND_RULES, varies_facts: bool = False
    ) -> None:
        self.compiled = compiled
        self.context = context
        self.atoms: list[Atom] = [()]
        self.ways: dict[int, list[Way]] = {}
        self.live: dict[int, list[Way]] = {}
        self.truth: dict[int, bool | None] = {}
        self.kept: dict[str, Any] = {}  # what the backends have made of it
        self._numbers: dict[Atom, int] = {}
        self._choices: dict[tuple[Any, ...], Choice] = {}
        self._asked: dict[tuple[Formula, ...], Atom] = {}
        self._tabling = Tabling(context, most)
        for atom, sources in compiled.facts.items():
            self._tabling.add_fact(atom, not varies_facts and any(not source.chances for source in sources))
        self._tabling.add(compiled.clauses)

    def instances(self, formula: Formula, variables: Sequence[str], span: Span | None) -> dict[Atom, int]:
        """For the values of the variables that might make the formula true, as an atom's arguments, its literal."""
        if (key := (formula, *variables)) not in self._asked:
            head, source = datalog.hidden_atom(variables), Source(Rule((), (), True, span), 0)
            self._tabling.add(datalog.clauses([(head, source)], formula, variables, source))
            self._asked[key] = head
        try:
            for clause in self._tabling.modes.clauses[self._asked[key][0]]:
                self._tabling.modes.order(clause, ())
            found = self.matching(self._asked[key])
        except Unbound as fault:
            raise unbound(fault) from None
        return {self.atoms[node]: self._plainest(node) for node in found}

    def literal(self, formula: Formula, span: Span | None) -> int:
        if type(formula) is tuple and formula[0] == "not":
            return -self.literal(formula[1], span)
        is_atom = type(formula) is tuple and formula[0] == "atom" and formula[1][0] in self.compiled.predicates
        if is_atom and all(type(part[0]) is str for part in formula[1][1:]):
            self.matching(formula[1])
            return self._settled([formula[1]])[0]
        return next(iter(self.instances(formula, (), span).values()), 0) or self.made([])

    def matching(self, call: Atom) -> list[int]:
        """The atoms that are not sure to be false, in order."""
        nodes = self._settled(sorted(self._tabling.answers(call), key=in_order))
        return [node for node in nodes if self.truth[node] is not False]

    def call(self, predicate: str) -> Atom:
        return (predicate, *(f"x{place}" for place in range(self.compiled.predicates[predicate])))

    def everything(self) -> list[int]:
        """The atoms of every predicate that has no variable left free to be anything."""
        calls = map(self.call, self.compiled.predicates)
        return [node for call in calls if not self._tabling.modes.fault(call, ()) for node in self.matching(call)]

    def unlisted(self) -> list[str]:
        """A note on what `everything` leaves out."""
        names = [f"`{name}`" for name in self.compiled.predicates if self._tabling.modes.fault(self.call(name), ())]
        return [f"a variable of {listing(names)} may be anything, so not all such atoms are listed"] * bool(names)

    def made(self, ways: list[Way]) -> int:
        """A hidden atom with these ways to be true."""
        self.ways[node := self._number(datalog.hidden_atom(()))] = ways
        self._settle([node])
        return node

    def holds(self, literal: int) -> bool | None:
        truth = self.truth[abs(literal)]
        return truth if truth is None else truth == (literal > 0)

    def parts(self, node: int) -> list[int]:
        return [abs(literal) for way in self.live[node] for literal in way.literals]

    def components(self, literals: Iterable[int], done: Mapping[int, object] = {}) -> list[list[int]]:
        """The uncertain atoms that these rest on, in sets that rest on each other, lowest first."""
        return list(components((abs(x) for x in literals if abs(x) in self.live), self.parts, done))

    def choices(self, nodes: Iterable[int]) -> list[Choice]:
        return list({way.choice: None for node in nodes for way in self.live[node] if way.choice})

    def is_hidden(self, literal: int) -> bool:
        return datalog.is_hidden(self.atoms[abs(literal)])

    def text(self, literal: int, depth: int = 2) -> str:
        """A part of a formula is spelt from its ground cases."""
        if not self.is_hidden(literal):
            return "not " * (literal < 0) + atom_text(self.atoms[abs(literal)])
        ways = self.ways[abs(literal)]
        cases = (" and ".join(self.text(x, depth - 1) for x in way.literals[:6]) or "true" for way in ways[:3])
        shown = " or ".join([*cases, *["…"] * (len(ways) > 3)]) if depth else "…"
        return f"{'not ' * (literal < 0)}({shown or 'false'})"

    def _plainest(self, node: int) -> int:
        ways = self.ways[node]
        return ways[0].literals[0] if len(ways) == 1 and len(ways[0].literals) == 1 else node

    def _number(self, atom: Atom) -> int:
        if (node := self._numbers.get(atom)) is None:
            node = self._numbers[atom] = len(self.atoms)
            self.atoms.append(atom)
        return node

    def _settled(self, atoms: Iterable[Atom]) -> list[int]:
        nodes = list(map(self._number, atoms))
        with collector_paused():
            for members in components(nodes, self._expand, self.truth):
                self._settle(members)
        return nodes

    def _expand(self, node: int) -> list[int]:
        if node % 512 == 0:
            self.context.check("grounding")
        atom = self.atoms[node]
        ways = self.ways[node] = [self._way((), source, {}) for source in self.compiled.facts.get(atom, ())]
        for plan, row in self._tabling.derivations(atom):
            literals = tuple(self._number(make(row)) * (1 if sign else -1) for sign, make in plan.literals)
            source = plan.clause.source
            ways.append(self._way(literals, source, {name: row[plan.slots[name]] for name in source.variables}))
        return [abs(literal) for way in ways for literal in way.literals]

    def _way(self, literals: tuple[int, ...], source: Source, values: Mapping[str, Constant]) -> Way:
        if not source.chances or source.outcome is None:
            return Way(literals, None, 0, source.rule)
        if (key := (id(source.rule), *values.values())) not in self._choices:
            self._choices[key] = Choice(source.rule, source.numbers(values))
        return Way(literals, self._choices[key], source.outcome, source.rule)

    def _settle(self, members: Sequence[int]) -> None:
        inside, truth = set(members), self.truth
        live = {node: list(self._open_ways(node, inside)) for node in members}
        certain = _least(live, inside, lambda way: not way.choice and inside.issuperset(way.literals))
        possible = inside if len(certain) == len(inside) else _least(live, inside, lambda way: True)
        for node in members:
            truth[node] = True if node in certain else None if node in possible else False
        for node in possible - certain:
            is_alone = len(members) == 1 and not any(node in way.literals for way in live[node])
            ways = live[node] if is_alone else self._open_ways(node, set())
            self.live[node] = [way for way in ways if node not in way.literals]

    def _open_ways(self, node: int, inside: set[int]) -> Iterator[Way]:
        for way in self.ways[node]:
            kept = []
            for literal in way.literals:
                if -literal in inside:
                    raise self._cycle(node, -literal, way)
                if literal in inside or (truth := self.truth[abs(literal)]) is None:
                    kept.append(literal)
                elif truth != (literal > 0):
                    break
            else:
                if (chance := way.choice.chances[way.outcome] if way.choice else 1) > 0:
                    yield Way(tuple(kept), way.choice if chance < 1 else None, way.outcome, way.rule)

    def _cycle(self, node: int, denied: int, way: Way) -> Error:
        def literals(node: int) -> list[int]:
            return [literal for way in self.ways[node] for literal in way.literals]

        names, is_denied, last = [], False, node
        for step in path(denied, node, lambda node: map(abs, literals(node))):
            is_denied |= -step in literals(last)
            last = step
            if not self.is_hidden(step):
                names.append(self.text(-step if is_denied else step))
                is_denied = False
        names = [
            names[-1].removeprefix("not "),
            "not " * is_denied + names[0].removeprefix("not " * is_denied),
            *names[1:],
        ]
        shown = names if len(names) < 12 else [*names[:6], "…", *names[-3:]]
        hint = "what is denied must not rest on what the denial concludes"
        return Error(f"there is a cycle through negation: {' ← '.join(shown)}", way.rule and way.rule.span, hint)


def _least(live: Mapping[int, list[Way]], inside: set[int], counts: Callable[[Way], bool]) -> set[int]:
    """The atoms that the ways which count can derive, if all outside them holds."""
    found: list[int] = []
    users: defaultdict[int, list[tuple[int, set[int]]]] = defaultdict(list)
    for node, ways in live.items():
        for way in filter(counts, ways):
            if not (needed := inside.intersection(way.literals)):
                found.append(node)
                break
            for other in needed:
                users[other].append((node, needed))
    for node in found if users else ():
        for head, needed in users.pop(node, ()):
            needed.discard(node)
            found += [] if needed else [head]
    return set(found)
