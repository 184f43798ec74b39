"""Lower a `game` block. Its statements tell which of the four forms it has."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from pmdsl.core.errors import Error
from pmdsl.evaluation.evaluator import Evaluator
from pmdsl.evaluation.findings import Findings
from pmdsl.evaluation.scope import Overrides, Scope
from pmdsl.kinds.games.model import Form
from pmdsl.syntax import tree

_FORMS = {
    "payoffs": "a table of `payoffs`",
    "tree": "a `tree`",
    "action": "an `action`",
    "payoff": "`payoff` and `chooses`",
}
_MARKS = {"require": "action", "terminal": "action", "evaluate": "action"}


def lower(
    block: tree.Model, scope: Scope, overrides: Overrides, evaluator: Evaluator, findings: Findings
) -> tuple[Form | None, Scope]:
    """No form comes of a block whose errors leave no names to check."""
    from importlib import import_module

    marks = list(_marks(block.body))
    form, constants = marks[0][0] if marks else "payoff", Scope(parent=scope)
    for other, statement in (mark for mark in marks if mark[0] != form):
        hint = "a game has one of these: " + "; ".join(_FORMS.values())
        findings.add(Error(f"this goes with {_FORMS[other]}, and the game has {_FORMS[form]}", statement.span, hint))
        return None, constants
    module = {"payoffs": "table", "tree": "written", "action": "turns", "payoff": "choices"}[form]
    with findings.at(block.name.span):
        return import_module(f"{__name__}.{module}").lower(block, constants, overrides, evaluator, findings), constants
    return None, constants


def _marks(statements: Sequence[tree.Statement]) -> Iterator[tuple[str, tree.Statement]]:
    for statement in statements:
        word = getattr(statement, "word", "")
        if isinstance(statement, tree.For):
            yield from _marks(statement.body)
        elif isinstance(statement, tree.Choice | tree.Payoff):
            yield "payoff", statement
        elif isinstance(statement, tree.TableStatement) and statement.head.span.text == "payoffs":
            yield "payoffs", statement
        elif _MARKS.get(word, word) in ("tree", "action"):
            yield _MARKS.get(word, word), statement
