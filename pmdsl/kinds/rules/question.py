"""One query's sentences and evidence, as literals of the ground program."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from pmdsl.core.errors import ImpossibleEvidence, listing, raise_all
from pmdsl.core.labels import Value
from pmdsl.core.terms import Op, is_op
from pmdsl.engines.logic.closed import ClosedGrounder, value_of
from pmdsl.engines.logic.terms import Atom
from pmdsl.engines.logic.things import Speller
from pmdsl.kinds.rules.backends import compilation
from pmdsl.kinds.rules.backends.solver import Impossible, Solver
from pmdsl.kinds.rules.ground import Ground
from pmdsl.syntax import printer

Result = TypeVar("Result")


class Question:
    def __init__(self, ground: Ground, solver: Solver, standing: Sequence[Value], given: Sequence[Value]) -> None:
        self.ground = ground
        self.solver = solver
        self._has_standing = bool(standing)
        self._parts = _conjuncts([*standing, *given])
        self.evidence = self.event(self._parts)

    def event(self, terms: Sequence[Value]) -> list[int]:
        literals = []
        for term in _conjuncts(terms):
            formula = (grounder := self._grounder()).closed(term, "marginals")
            self._check(grounder, term)
            literals.append(self.ground.literal(formula, getattr(term, "span", None)))
        return literals

    def instances(self, term: Value) -> tuple[list[str], dict[Atom, int]]:
        """The free variables, and the literal for each way to give them values."""
        formula = (grounder := self._grounder()).open(term)
        self._check(grounder, term)
        return list(grounder.free), self.ground.instances(formula, list(grounder.free), getattr(term, "span", None))

    def named_instances(self, term: Value) -> dict[str, int]:
        """Each by its text. One with no variable is listed even if it cannot be true."""
        variables, found = self.instances(term)
        if not variables:
            found = found or {("",): self.ground.made([])}
        if is_op(term, "symbol") and all(
            literal > 0 and not self.ground.is_hidden(literal) for literal in found.values()
        ):
            return {self.ground.text(literal): literal for literal in found.values()}
        return {self._text(_at(term, dict(zip(variables, x[1:], strict=True)))): found[x] for x in found}

    def selected(self, term: Value, test: Value) -> list[Value]:
        """The term's instances for which the test could be true."""
        variables, found = self.instances(test)
        return [_at(term, dict(zip(variables, atom[1:], strict=True))) for atom in found]

    def solved(self, work: Callable[[], Result]) -> Result:
        try:
            return work()
        except Impossible:
            raise self._impossible() from None

    def _text(self, term: Value) -> str:
        return printer.expression(Speller(self.ground.compiled.program.things, [term]).value(term))

    def _grounder(self) -> ClosedGrounder:
        compiled = self.ground.compiled
        grounder = ClosedGrounder(compiled.grounder.symbols, (), self.ground.context)
        grounder.labels = compiled.grounder.labels
        return grounder

    def _check(self, grounder: ClosedGrounder, term: Value) -> None:
        raise_all(error.at(getattr(term, "span", None)) for error in self.ground.compiled.strangers(grounder))

    def _impossible(self) -> ImpossibleEvidence:
        """Find a part that cannot hold, by adding to it the first piece that makes the rest fail."""

        def fails(places: Sequence[int]) -> bool:
            try:
                compilation.Solver(self.ground).graph((), [self.evidence[place] for place in places])
            except Impossible:
                return True
            return False

        kept, high = list[int](), len(self.evidence)
        while high and not fails(kept):
            low = 0
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (low, middle) if fails([*kept, *range(middle)]) else (middle, high)
            kept.insert(0, high := low)
        parts = [f"`{self._text(self._parts[place])}`" for place in kept]
        cause = "cannot hold together" if len(parts) > 1 else "cannot hold"
        hint = "`retract` drops the standing evidence" if self._has_standing else None
        return ImpossibleEvidence(f"the evidence is impossible: {listing(parts, most=20)} {cause}", hint=hint)


def _conjuncts(terms: Sequence[Value]) -> list[Value]:
    return [part for term in terms for part in (term.args if is_op(term, "and") else [term])]


def _at(term: Value, values: dict[str, tuple[str]]) -> Value:
    if is_op(term, "symbol") and not term.args and term.keys in values:
        return value_of(values[term.keys][0])
    return term.over([_at(arg, values) for arg in term.args]) if isinstance(term, Op) else term
