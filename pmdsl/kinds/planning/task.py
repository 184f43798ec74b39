"""A ground problem. A state is a number with a bit for each fact."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from pmdsl.core import limits
from pmdsl.core.labels import Number
from pmdsl.engines.logic.terms import Atom


def bits(mask: int) -> Iterator[int]:
    while mask:
        yield (place := mask.bit_length() - 1)
        mask ^= 1 << place


class Condition(NamedTuple):
    """These facts are true, those are false, and one alternative of each choice holds."""

    true: int = 0
    false: int = 0
    choices: tuple[tuple[Condition, ...], ...] = ()

    def holds(self, state: int) -> bool:
        if self.true & ~state or self.false & state:
            return False
        return not self.choices or all(any(x.holds(state) for x in choice) for choice in self.choices)

    def mentions(self) -> tuple[int, int]:
        """The facts that it would have true anywhere, and those that it would have false."""
        true, false = self.true, self.false
        for yes, no in (part.mentions() for choice in self.choices for part in choice):
            true, false = true | yes, false | no
        return true, false

    def negated(self) -> Condition:
        literals = [*(Condition(0, 1 << x) for x in bits(self.true)), *(Condition(1 << x) for x in bits(self.false))]
        return either([*literals, *(both(part.negated() for part in choice) for choice in self.choices)])

    def cases(self) -> list[tuple[int, int]]:
        """The true and the false facts of each way for it to hold."""
        cases = [(self.true, self.false)]
        for choice in self.choices:
            own = [case for part in choice for case in part.cases()]
            limits.require(len(cases) * len(own), limits.LISTED, "cases of a condition")
            cases = list({(a | c, b | d) for a, b in cases for c, d in own if not (a | c) & (b | d)})
        return cases


ALWAYS, NEVER = Condition(), Condition(choices=((),))


def both(conditions: Iterable[Condition]) -> Condition:
    true, false, choices = 0, 0, list[tuple[Condition, ...]]()
    for condition in conditions:
        true, false = true | condition.true, false | condition.false
        choices += condition.choices
    return NEVER if true & false or () in choices else Condition(true, false, tuple(choices))


def either(conditions: Iterable[Condition]) -> Condition:
    kept = tuple(dict.fromkeys(condition for condition in conditions if condition != NEVER))
    return ALWAYS if ALWAYS in kept else kept[0] if len(kept) == 1 else Condition(choices=(kept,))


class Effect(NamedTuple):
    when: Condition
    add: int
    delete: int


class Action(NamedTuple):
    """An outcome's first effect is the one with no condition. Where a fact is both added and deleted, it is added."""

    atom: Atom
    needs: Condition
    outcomes: Sequence[Sequence[Effect]]
    cost: Number
    sees: int = 0
    consumes: Mapping[Atom, Number] = {}

    def changes(self, state: int, outcome: int = 0) -> tuple[int, int]:
        add = delete = 0
        for effect in self.outcomes[outcome]:
            if effect.when is ALWAYS or effect.when.holds(state):
                add, delete = add | effect.add, delete | effect.delete
        return add, delete & ~add

    def after(self, state: int, outcome: int = 0) -> int:
        add, delete = self.changes(state, outcome)
        return state & ~delete | add

    def touches(self) -> tuple[int, int]:
        """What it may add, and what it may delete."""
        add = delete = 0
        for effects in self.outcomes:
            for effect in effects:
                add, delete = add | effect.add, delete | effect.delete
        return add, delete


class Task(NamedTuple):
    facts: Sequence[Atom]
    actions: Sequence[Action]
    starts: Sequence[int]
    goal: Condition
    sees_all: bool = True

    @property
    def is_certain(self) -> bool:
        return len(self.starts) == 1 and all(len(action.outcomes) == 1 for action in self.actions)

    def relevant(self) -> tuple[Task, int]:
        """A certain task with only the actions that can help towards the goal, and the facts that matter to those."""
        (true, false), kept, before = self.goal.mentions(), set[int](), (-1, -1)
        waiting = [(place, *action.touches()) for place, action in enumerate(self.actions)]
        while before != (true, false):
            before, rest = (true, false), []
            for place, add, delete in waiting:
                if add & true or delete & false:
                    kept.add(place)
                    action = self.actions[place]
                    yes, no = action.needs.mentions()
                    true, false = true | yes, false | no
                    for effect in action.outcomes[0][1:]:
                        if (effect.add | effect.delete) & (true | false):
                            yes, no = effect.when.mentions()
                            true, false = true | yes | no, false | yes | no
                if place not in kept or len(self.actions[place].outcomes[0]) > 1:
                    rest.append((place, add, delete))
            waiting = rest[::-1]
        return self._replace(actions=[self.actions[place] for place in sorted(kept)]), true | false
