"""The things of a closed world: those that its types and `const` declare, and how a saved model spells them."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from pmdsl.core.labels import Domain, Value, label_text
from pmdsl.core.source import NOWHERE
from pmdsl.core.terms import Op, is_op
from pmdsl.engines.logic.ground import needs_declaring
from pmdsl.engines.logic.vocabulary import is_built_in
from pmdsl.evaluation.scope import Scope
from pmdsl.syntax import spell, tree, words


class Things(NamedTuple):
    types: Mapping[str, Sequence[Value]] = {}
    constants: Sequence[str] = ()

    @classmethod
    def declared_in(cls, scope: Scope) -> Things:
        bindings = {name: found for name in scope if (found := scope.find(name)) and found.is_ready}
        types = {name: found.value for name, found in bindings.items() if found.role == "type"}
        return cls(types, [name for name, found in bindings.items() if found.role == "const"])

    def names(self) -> list[str]:
        """All but the numbers of a range."""
        members = (label_text(x) for labels in self.types.values() if not isinstance(labels, range) for x in labels)
        return list(dict.fromkeys([*members, *self.constants]))

    def statements(self) -> list[tree.Statement]:
        speller = spell.Speller(self.types)
        return [
            *(
                tree.Declaration(NOWHERE, "type", [spell.word(name)], _labels(speller, labels))
                for name, labels in self.types.items()
            ),
            *[tree.Declaration(NOWHERE, "const", list(map(spell.word, self.constants)), None)] * bool(self.constants),
        ]


def _labels(speller: spell.Speller, labels: Sequence[Value]) -> list[tree.Node]:
    # One bare name would be read as a type's.
    return [speller.value(labels[0])] if len(labels) == 1 else speller.domain(Domain(labels))


def parts_of(terms: Iterable[Value]) -> Iterator[Op]:
    stack = list(terms)
    while stack:
        if isinstance(term := stack.pop(), Op):
            yield term
            stack += term.args


class Speller(spell.Speller):
    """It names sets by their types, and leaves the quotes off a constant where none of the `terms` has that name."""

    def __init__(self, things: Things, terms: Sequence[Value], parameters: Collection[str] = ()) -> None:
        taken = {*things.types, *parameters}
        for part in parts_of(terms):
            taken.update(dict(part.keys) if part.op in ("forall", "exists") else ())
            taken.update([part.keys] if part.op == "symbol" and part.args else ())
        for term in terms:
            taken.update([term.keys] if is_op(term, "symbol") else ())
        super().__init__(taken)
        self._types = {labels: name for name, labels in things.types.items()}
        self._declared = set(things.names())

    def value(self, value: Value) -> tree.Node:
        if type(value) in (tuple, range) and value and not isinstance(value[0], tuple) and value in self._types:
            return spell.word(self._types[value])
        return self.label(value) if isinstance(value, str) and value in self._declared else super().value(value)

    def _op(self, term: Op) -> tree.Node:
        if term.op != "symbol" or not term.args:
            return super()._op(term)
        return spell.call(term.keys, [spell.word(x) if self._is_bare(x) else self.value(x) for x in term.args])

    def _is_bare(self, thing: Value) -> bool:
        if not isinstance(thing, str) or thing in self.taken or not words.is_plain_name(thing):
            return False
        return not needs_declaring(thing) and not is_built_in(thing, True)
