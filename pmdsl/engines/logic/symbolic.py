"""A model whose queries and evidence are sentences."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pmdsl.core.errors import Error
from pmdsl.core.labels import Value
from pmdsl.core.terms import Op, Open, Term, is_op
from pmdsl.evaluation.model import Model
from pmdsl.syntax import spell


class Symbolic(Model):
    retracted_role = "Sentence"

    def formulas(self, given: Any) -> list[Value]:
        if not isinstance(given, Mapping):
            return super().formulas(given)
        truths = {name: x for name, x in given.items() if name not in self.vocabulary.domains and isinstance(x, bool)}
        stated = [self._term(name) if truth else Op("not", [self._term(name)]) for name, truth in truths.items()]
        return [*stated, *super().formulas({name: x for name, x in given.items() if name not in truths})]

    def what_is_set(self, evidence: Term) -> str | None:
        atom = evidence.args[0] if isinstance(evidence, Op) and evidence.op == "not" else evidence
        return spell.text_of(atom) if is_op(atom, "symbol") else super().what_is_set(evidence)

    def retract(self, *variables: Value) -> None:
        """Drop the observed sentences that mention these symbols, atoms or variables, or all of them."""
        mentions = {text: set(_mentions(term)) for text, term in self.standing.items()}
        names = {spell.text_of(term) for term in self._terms(variables)}
        for name in names.difference(*mentions.values()):
            raise Error(f"there is no standing evidence on `{name}`")
        self.standing = {text: x for text, x in self.standing.items() if names and not names & mentions[text]}

    def _terms(self, given: Sequence[Value]) -> list[Value]:
        return [term for part in given for term in (self.parsed(part, "Sentence") if type(part) is str else [part])]

    def _term(self, given: Value) -> Value:
        if len(terms := self._terms([given])) != 1:
            raise Error("expected one sentence", hint="join several with `and`")
        return terms[0]


def _mentions(term: Value) -> Iterator[str]:
    if isinstance(term, Term):
        yield spell.text_of(term)
    if isinstance(term, Op):
        yield from [spell.text_of(Open("symbol", (), None, term.keys))] if term.op == "symbol" else []
        for arg in term.args:
            yield from _mentions(arg)
