"""Terms, formulas and clauses as the language writes them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from itertools import count, islice
from typing import Any

from pmdsl.core.labels import Logic, label_of
from pmdsl.core.source import NOWHERE
from pmdsl.engines.logic.formulas import QUANTIFIERS, Formula, joined, of_literal
from pmdsl.engines.logic.terms import ANSWER, EQUALS, Literals, Term
from pmdsl.syntax import printer, spell, tree


class Verbatim(str):
    """A symbol that is already the text of a formula, such as `WA = red`."""


class Spelling:
    """Numbered variables are named x, y, z and so on, avoiding the symbols `taken`. `labels` go in quotes."""

    def __init__(self, taken: Collection[str] = (), labels: Collection[str] = ()) -> None:
        self.taken = taken
        self.labels = labels
        self.variable: Callable[[Any], str] = self.letter
        self.renamed: Mapping[str, str] = {}

    def letter(self, variable: Any) -> str:
        if isinstance(variable, str):
            return variable
        names = (name for turn in count() for c in "xyzuvw" if (name := f"{c}{turn or ''}") not in self.taken)
        return next(islice(names, variable, None))

    def term(self, term: Term) -> tree.Node:
        if type(term) is not tuple:
            return _raw(name) if (name := self.variable(term)).endswith("'") else spell.word(name)
        symbol, arguments = self.renamed.get(term[0], term[0]), term[1:]
        if symbol == EQUALS and len(arguments) == 2:
            return spell.chain("=", [self.term(argument) for argument in arguments])
        if arguments:
            return spell.call("Answer" if symbol == ANSWER else symbol, [self.term(part) for part in arguments])
        if isinstance(symbol, Verbatim) or type(label_of(symbol)) is int:
            return _raw(symbol)
        return (
            tree.String(NOWHERE, symbol)
            if symbol in self.labels
            else spell.word("Answer" if symbol == ANSWER else symbol)
        )

    def formula(self, formula: Formula) -> tree.Node:
        if type(formula) is bool:
            return spell.word(str(formula).lower())
        op, *parts = formula
        if op == "atom":
            return self.term(parts[0])
        if op == "not" and parts[0][0] == "atom" and parts[0][1][0] == EQUALS:
            return spell.chain("!=", [self.term(side) for side in parts[0][1][1:]])
        if op == "not":
            return tree.Unary(NOWHERE, op, self.formula(parts[0]))
        if op in QUANTIFIERS:
            binders: list[tuple[tree.Name, tree.Node | None]] = []
            while type(formula) is tuple and formula[0] == op:
                binders.append((spell.word(self.variable(formula[1])), None))
                formula = formula[2]
            return tree.Quantifier(NOWHERE, op, binders, self.formula(formula))
        if op == "count":
            least, most, *members = parts
            listed = tree.ListOf(NOWHERE, [self.formula(member) for member in members])
            bounds = [("at_least", least)] * (least > 0) + [("at_most", most)] * (most < len(members))
            calls = [
                spell.call(word, [spell.number(n), listed])
                for word, n in ([("exactly", most)] if least == most else bounds)
            ]
            return spell.chain("and", calls)
        return spell.chain(op, [self.formula(part) for part in parts])

    def text(self, formula: Formula) -> str:
        return Logic(printer.expression(self.formula(formula)))

    def term_text(self, term: Term) -> str:
        return printer.expression(self.term(term))

    def clause_text(self, literals: Literals, as_rule: bool = False) -> str:
        """The clause as a disjunction, or as an implication if it has premises."""
        premises = [("atom", atom) for sign, atom in literals if not sign]
        if as_rule and premises:
            conclusions = [("atom", atom) for sign, atom in literals if sign]
            return self.text(("=>", joined("and", premises), joined("or", conclusions)))
        return self.text(joined("or", map(of_literal, literals)))


def _raw(text: str) -> tree.Node:
    # The printer writes a number's text as it is.
    return tree.Number(NOWHERE, 0, text)
