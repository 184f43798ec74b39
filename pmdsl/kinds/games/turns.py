"""The rules of a game of turns, as the search wants them. A position is the values of the state variables."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import product

from pmdsl.core import limits
from pmdsl.core.context import Context
from pmdsl.core.errors import Error, ImpossibleEvidence, listing
from pmdsl.core.labels import At, Domain, Number, Value, label_text
from pmdsl.core.operations import as_number, as_truth
from pmdsl.core.series import Series
from pmdsl.core.shapes import Assignment, Record
from pmdsl.core.terms import Op, Ref, is_op
from pmdsl.engines.games.search import CHANCE, END, Position, move_label
from pmdsl.evaluation.functions import assignment
from pmdsl.kinds.games.model import TURN, Turns, finite
from pmdsl.syntax import spell
from pmdsl.variables import scalar
from pmdsl.variables.clauses import Clause
from pmdsl.variables.model import Variable
from pmdsl.variables.timed.frame import Frame
from pmdsl.variables.timed.vocabulary import ByStream

_OF_THE_STATE = "this is about the state"
_MOST_SHOWN = 12


class Lottery(tuple[tuple[Number, Position], ...]):
    """A chance node: each position that may follow, after its chance."""

    __slots__ = ()


class TurnRules:
    def __init__(self, game: Turns, context: Context) -> None:
        self.game = game
        self.context = context
        self.frame = frame = Frame(game.process)
        self.domains = ByStream({name: stream.domain for name, stream in game.process.streams.items()})
        self.states = Domain(frame.states)
        given = [*frame.states, *frame.actions]
        self._slots = {name: place for place, name in enumerate(given)}
        limits.require(math.prod(self.domains[x].size for x in frame.actions), limits.LISTED, "moves in one position")
        self._moves = list(product(*(self.domains[name].labels for name in frame.actions)))
        self._labels = [move[0] if len(move) == 1 else Record(Domain(frame.actions), move) for move in self._moves]
        self._sides = {label: side for side, label in enumerate(self.domains[TURN].labels)}
        allowed = "which moves are allowed is decided by the state and the move"
        tests = [self._inlined(clause.term, clause, given, allowed) for clause in game.requires]
        self._is_allowed = scalar.function_of(tests[0] if len(tests) == 1 else Op("and", tests), self._slots, as_truth)
        self._endings = [
            (self._function(x.term, x, as_truth), self._function(x.worth or 0, x, _amount)) for x in game.terminals
        ]
        self._estimate = game.estimate and self._function(game.estimate.term, game.estimate, _amount)
        rules = frame.rules(frame.results)
        self._after = self._transition(rules, given, frame.results)
        if not (first := frame.start_rules(False, rules)):
            raise Error("this game has no start", hint=f"give each variable one, as in `{At(frame.states[0], 0)} := …`")
        self.start: Position = self._transition(first, [], frame.states)([])

    def turn(self, position: Position) -> int:
        if type(position) is Lottery:
            return CHANCE
        for is_over, _ in self._endings:
            if is_over(position):
                return END
        return self._sides[position[self._slots[TURN]]]

    def branches(self, position: Position) -> Iterable[tuple[Value, Position]]:
        if type(position) is Lottery:
            yield from position
            return
        has_moved = False
        for label, move in zip(self._labels, self._moves, strict=True):
            if self._is_allowed(row := [*position, *move]):
                has_moved = True
                yield label, self._after(row)
        if not has_moved:
            hint = "end the game there with `terminal`, or allow a move that passes"
            raise Error(f"no move is allowed at {self.describe(position)}", self.game.requires[0].span, hint)

    def worth(self, position: Position) -> Number:
        return next(worth(position) for is_over, worth in self._endings if is_over(position))  # type: ignore[no-any-return]

    def estimate(self, position: Position) -> Number:
        if not self._estimate:
            hint = "add `evaluate …` to the game; with `evaluate 0`, only the endings within reach count"
            raise Error("a search to a `depth` needs an estimate of the positions where it stops", hint=hint)
        return self._estimate(position)  # type: ignore[no-any-return]

    def describe(self, position: Position) -> str:
        if type(position) is Lottery:
            return self.describe(position[0][1])
        parts = [f"{name} = {label_text(value)}" for name, value in zip(self.frame.states, position, strict=True)]
        return ", ".join(parts[:_MOST_SHOWN]) + ", …" * (len(parts) > _MOST_SHOWN)

    def assignment(self, position: Position) -> Assignment:
        return Assignment(self.states, position)

    def position(self, evidence: Sequence[Value]) -> Position:
        """The position after the moves given. A state variable's value picks among those, or changes the start."""
        moves, settings = dict[str, list[Value]](), dict[int, Value]()
        for part in (part for term in evidence for part in (term.args if is_op(term, "and") else [term])):
            name, value = assignment(part) or ("", None)
            values = list(value) if isinstance(value, Series) else [value]
            if name in self.frame.actions and name not in moves:
                moves[name] = [self.domains[name].own(move, name) for move in values]
            elif name in self.frame.states and not isinstance(value, Series) and self._slots[name] not in settings:
                settings[self._slots[name]] = self.domains[name].own(value, name)
            else:
                hint = f"give the moves so far, as in `{self.frame.actions[0]} = […]`, or state variables' values"
                raise Error(f"`{spell.text_of(part)[:80]}` does not name a position", hint=hint)
        if moves and (len(moves) < len(self.frame.actions) or len(set(map(len, moves.values()))) > 1):
            raise Error(f"give lists of one length for {listing([f'`{name}`' for name in self.frame.actions])}")
        cases = _cases(self.start)
        for number, move in enumerate(zip(*(moves[name] for name in self.frame.actions if moves), strict=True), 1):
            cases = self._played(cases, move, number)
        if moves:
            cases = [(p, state) for p, state in cases if all(state[at] == x for at, x in settings.items())]
            if not cases:
                raise ImpossibleEvidence("these moves never lead to such a position")
        total = sum(p for p, _ in cases)
        return _joined(
            [
                (p / total if total != 1 else p, tuple(settings.get(at, x) for at, x in enumerate(state)))
                for p, state in cases
            ]
        )

    def undecided(self, position: Lottery) -> list[str]:
        return [name for at, name in enumerate(self.frame.states) if len({state[at] for _, state in position}) > 1]

    def _played(
        self, cases: Sequence[tuple[Number, Position]], move: tuple[Value, ...], number: int
    ) -> list[tuple[Number, Position]]:
        self.context.check()
        running = [(p, state) for p, state in cases if self.turn(state) != END]
        if not (allowed := [(p, [*state, *move]) for p, state in running if self._is_allowed([*state, *move])]):
            cause = (
                f"is not allowed at {self.describe(running[0][1])}" if running else "comes after the end of the game"
            )
            raise ImpossibleEvidence(
                f"move {number}, {label_text(move_label(self._labels[self._moves.index(move)]))}, {cause}"
            )
        return _cases(
            _joined([(p * q, state) for p, row in allowed for q, state in _cases(self._after(row))], is_whole=False)
        )

    def _inlined(self, term: Value, clause: Clause, allowed: Sequence[str], what: str) -> Value:
        try:
            return self.frame.inlined(term, allowed, what)
        except Error as error:
            error.hint = error.hint or "a draw that the player sees is part of the state, as in `Roll' ~ uniform(1..6)`"
            raise error.at(clause.span) from None

    def _function(self, term: Value, clause: Clause, convert: Callable[[Value], Value]) -> scalar.Function:
        term = self._inlined(term, clause, self.frame.states, _OF_THE_STATE)
        return scalar.function_of(
            Op("if", [term], clause.span) if isinstance(term, Ref) else term, self._slots, convert
        )

    def _transition(
        self, rules: Sequence[Variable], given: Sequence[str], results: Sequence[str]
    ) -> Callable[[list[Value]], Position]:
        slots = {name: place for place, name in enumerate([*given, *(rule.name for rule in rules)])}
        pick = scalar.picker([slots[name] for name in results])
        steps = [
            scalar.outcomes_of(rule, slots, self.domains)
            if scalar.is_random(rule)
            else scalar.value_of(rule, slots, self.domains, rule.name in results)
            for rule in rules
        ]

        def certain(row: list[Value]) -> Position:
            for step in steps:
                row.append(step(row))
            return pick(row)

        def drawn(row: list[Value]) -> Position:
            cases: list[tuple[Number, list[Value]]] = [(1, row)]
            for rule, step in zip(rules, steps, strict=True):
                if scalar.is_random(rule):
                    self.context.check()
                    limits.require(len(cases) * len(step(cases[0][1])), limits.LISTED, "outcomes of one move")
                    cases = [(p * q, [*own, value]) for p, own in cases for value, q in step(own)]
                else:
                    cases = [(p, [*own, step(own)]) for p, own in cases]
            return _joined([(p, pick(own)) for p, own in cases])

        return drawn if any(map(scalar.is_random, rules)) else certain


def _amount(value: Value) -> Number:
    return finite(as_number(value))


def _cases(position: Position) -> list[tuple[Number, Position]]:
    return list(position) if type(position) is Lottery else [(1, position)]


def _joined(cases: Iterable[tuple[Number, Position]], is_whole: bool = True) -> Position:
    chances: dict[Position, Number] = {}
    for chance, state in cases:
        chances[state] = chances.get(state, 0) + chance
    return (
        next(iter(chances)) if len(chances) == 1 and is_whole else Lottery((p, state) for state, p in chances.items())
    )
