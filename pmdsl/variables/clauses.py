"""The tests and amounts that decision problems and games state about their variables."""

from __future__ import annotations

from typing import NamedTuple

from pmdsl.core.errors import Error
from pmdsl.core.labels import Value
from pmdsl.core.operations import as_number
from pmdsl.core.source import NOWHERE, Span
from pmdsl.core.terms import Term, lifted
from pmdsl.evaluation.asking import only_argument
from pmdsl.evaluation.evaluator import Evaluator
from pmdsl.evaluation.scope import Scope
from pmdsl.syntax import operators, spell, tree


class Clause(NamedTuple):
    """A `require`, an amount, or a `terminal` with what it is worth. A bare variable is now, and `X'` is next."""

    term: Value
    span: Span
    worth: Value = None

    def statement(self, word: str, speller: spell.Speller) -> tree.Statement:
        worth = None if self.worth is None else bracketed(speller.value(self.worth))
        return tree.Directive(NOWHERE, word, [bracketed(speller.value(self.term))], worth)


def clause(statement: tree.Directive, scope: Scope, evaluator: Evaluator) -> Clause:
    if statement.word == "terminal" and len(statement.args) == 1:
        worth = statement.worth and amount(statement.worth, scope, evaluator)
        return Clause(evaluator.truth(statement.args[0], scope), statement.span, worth)
    node = only_argument(statement)
    term = evaluator.truth(node, scope) if statement.word == "require" else amount(node, scope, evaluator)
    return Clause(term, statement.span)


def amount(node: tree.Expression, scope: Scope, evaluator: Evaluator) -> Value:
    """A number, or a term that gives one."""
    last = node
    while isinstance(last, tree.If | tree.Unary) or (isinstance(last, tree.Chain) and last is node):
        inner = (
            last.otherwise
            if isinstance(last, tree.If)
            else last.operand
            if isinstance(last, tree.Unary)
            else last.operands[-1]
        )
        if (
            isinstance(last, tree.If)
            and isinstance(inner, tree.Chain)
            and operators.BINARY[inner.ops[0]] == operators.SUM
        ):
            hint = "write `(if … else a) + b` to add it always, or `else (a + b)` to add it only there"
            raise Error("a sum after `else` needs brackets", inner.span, hint)
        last = inner
    value = lifted(evaluator.value(node, scope))
    return value if isinstance(value, Term) and value.variables else as_number(evaluator.known(node, scope))


def bracketed(node: tree.Node) -> tree.Node:
    """A sum after `else` gets the brackets that an amount needs."""
    if not isinstance(node, tree.If):
        return node
    last = node.otherwise
    return tree.If(
        NOWHERE, node.branches, tree.Group(NOWHERE, last) if isinstance(last, tree.Chain) else bracketed(last)
    )
