"""The IR of variables over time.

Every rule is held as for the present step: its variable has its bare name, and a parent is bare or `X[t-k]`.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pmdsl.core.errors import Error
from pmdsl.core.labels import REAL, At, Domain, base_of
from pmdsl.core.source import Span
from pmdsl.core.terms import Ref
from pmdsl.variables.arrows import ancestors, check_acyclic
from pmdsl.variables.defining import is_cut, is_wide_count
from pmdsl.variables.model import Formula, Lookup, Table, Variable

if TYPE_CHECKING:
    from pmdsl.variables.timed.grid import Grid


def lagged(name: str, lag: int) -> str:
    return At(name, -lag, is_relative=True) if lag else name


def lag_of(name: str) -> int:
    return -name.step if isinstance(name, At) else 0


class Stream(NamedTuple):
    """A variable at every step. `starts` holds the rules for single steps, and `rule` serves the others.

    `role` is `static`, whose one draw is its start, `action`, which has no rule, `observed` or empty.
    """

    name: str
    domain: Domain
    rule: Variable | None
    starts: Mapping[int, Variable]
    role: str = ""
    is_declared: bool = False
    span: Span | None = None
    is_next: bool = False  # whether its rule was written for the next step

    @property
    def rules(self) -> list[Variable]:
        return [*self.starts.values(), *filter(None, [self.rule])]

    @property
    def parents(self) -> list[str]:
        return list(dict.fromkeys(parent for rule in self.rules for parent in rule.parents))


def persisting(name: str, domain: Domain) -> Variable:
    """The rule by which a static variable keeps its value."""
    before = (lagged(name, 1),)
    steps = () if domain.is_real else (Variable(name, domain, before, Lookup(np.arange(domain.size))),)
    return Variable(name, domain, before, Formula(Ref(before[0]), False, True, steps))


def evenly(name: str, domain: Domain) -> Variable:
    table = np.full((1, domain.size), 1 / domain.size)
    return Variable(name, domain, (), Table(table, table))


class Undefined(NamedTuple):
    """`error` arises from some state, and from the model's own start at `step`, which may be never."""

    step: float
    error: Error


class Process:
    """`first` is the step at which the model starts. `unstarted` names the variables whose start is not written:
    theirs is a stand-in, which evidence must overrule."""

    undefined: Undefined | None = None

    def __init__(
        self, name: str, streams: Iterable[Stream], first: int, unstarted: Sequence[str] = (), grid: Grid | None = None
    ) -> None:
        self.name = name
        self.streams = {stream.name: stream for stream in streams}
        self.first = first
        self.unstarted = unstarted
        self.grid = grid

    def changed(self, streams: Iterable[Stream]) -> Process:
        """The process with other numbers in these streams."""
        merged = self.streams | {stream.name: stream for stream in streams}
        other = Process(self.name, merged.values(), self.first, self.unstarted, self.grid)
        vars(other).update(
            {name: vars(self)[name] for name in ("births", "persistent", "undefined") if name in vars(self)}
        )
        return other

    def require_defined(self, last: float, is_from_start: bool = True) -> None:
        """Refuse to go up to this step if a rule may be undefined by then."""
        if self.undefined is None:
            return
        step, error = self.undefined
        if step <= last and step < math.inf:
            raise Error(f"by step {step:,.0f}, {error.message}", error.span, error.hint)
        if not is_from_start or self.unstarted:
            raise Error(error.message, error.span, error.hint)

    def domain(self, name: str) -> Domain:
        return self.streams[base_of(name)].domain

    def rule_at(self, name: str, step: int) -> Variable | None:
        stream = self.streams[name]
        return stream.starts.get(step, stream.rule) if step >= self.births[name] else None

    def ancestors(self, names: Iterable[str]) -> list[str]:
        """The streams and all that bear on them, in the order written."""
        found = set(ancestors(names, self._bases))
        return [name for name in self.streams if name in found]

    def in_order(self, names: Iterable[str], step: int) -> list[Variable]:
        """The rules of these streams at a step, each after its parents of the same step."""
        rules = {name: rule for name in names if (rule := self.rule_at(name, step))}
        return [rules[name] for name in ancestors(rules, lambda name: [x for x in rules[name].parents if x in rules])]

    @cached_property
    def actions(self) -> list[str]:
        return [name for name, stream in self.streams.items() if stream.role == "action"]

    @cached_property
    def counts(self) -> set[str]:
        """The counts with no children, whose readings are weighed by their formula."""
        used = {base_of(parent) for stream in self.streams.values() for parent in stream.parents}
        return {
            name
            for name, stream in self.streams.items()
            if name not in used and len(stream.rules) == 1 and is_wide_count(stream.rules[0])
            if not (stream.is_declared and is_cut(stream.rules[0]))
        }

    def as_observed(self, rule: Variable) -> Variable:
        """The rule as it weighs a reading: by its formula if it is a count."""
        if rule.name not in self.counts or not isinstance(rule.rule, Formula):
            return rule
        return rule._replace(domain=REAL, rule=rule.rule._replace(steps=()))

    @cached_property
    def persistent(self) -> list[str]:
        """The streams that depend on their own past."""
        return [name for name in self.streams if name in ancestors(self._bases(name), self._bases)]

    @cached_property
    def settled(self) -> int:
        """The step from which every stream follows its general rule."""
        starts = [step + 1 for stream in self.streams.values() for step in stream.starts]
        return max([self.first + 1, *starts, *self.births.values()])

    @cached_property
    def births(self) -> dict[str, int]:
        """The first step of each stream. One that looks back, and has no start, begins once its parents are there."""
        births = {name: min(stream.starts, default=self.first) for name, stream in self.streams.items()}
        for name in ancestors(self.streams, lambda name: [] if self.streams[name].starts else self._bases(name)):
            if not self.streams[name].starts:
                births[name] = max([self.first, *(births[base_of(x)] + lag_of(x) for x in self.streams[name].parents)])
        return births

    def check(self) -> None:
        """Refuse a cycle within a step, and a step at which a rule lacks its parents."""
        for step in sorted({step for stream in self.streams.values() for step in stream.starts} | {self.settled}):
            check_acyclic([rule for name in self.streams if (rule := self.rule_at(name, step))])
        for name, stream in self.streams.items():
            opening = range(self.births[name], self.births[name] + len(stream.starts) + 1)
            for step in sorted({*opening, *stream.starts}):
                if (rule := self.rule_at(name, step)) is not None:
                    self._check_parents(stream, rule, step)
        if not any(stream.is_next or any(map(lag_of, stream.parents)) for stream in self.streams.values()):
            hint = "give a variable a next step, as in `P(X' | X) { … }`, or make it `static`; or write a `bayes` model"
            raise Error("nothing in this model carries over from one step to the next", hint=hint)

    def _check_parents(self, stream: Stream, rule: Variable, step: int) -> None:
        for parent in rule.parents:
            if (needed := step - lag_of(parent)) < self.births[base_of(parent)]:
                own = At(stream.name, step)
                missing = own if step not in stream.starts and needed < self.first else At(base_of(parent), needed)
                message = f"`{own}` needs `{At(base_of(parent), needed)}`, which has no rule"
                raise Error(message, rule.span, f"give `{missing}` a rule of its own, as in `{missing} ~ …`")

    def _bases(self, name: str) -> list[str]:
        return [base_of(parent) for parent in self.streams[name].parents]
