"""Lower an `mdp` or `pomdp`: its variables as in any model over time, and then its own statements."""

from __future__ import annotations

import re

from pmdsl.core.errors import Error
from pmdsl.core.labels import label_text
from pmdsl.core.operations import as_integer, as_number
from pmdsl.evaluation.asking import only_argument
from pmdsl.evaluation.evaluator import Evaluator
from pmdsl.evaluation.findings import Findings
from pmdsl.evaluation.scope import Overrides, Scope
from pmdsl.kinds.mdp.model import Problem
from pmdsl.syntax import tree
from pmdsl.variables.clauses import Clause, clause
from pmdsl.variables.timed import lower as timed
from pmdsl.variables.timed.collect import TimedCollector
from pmdsl.variables.timed.vocabulary import vocabulary_of

_OWN_WORDS = ("require", "reward", "terminal", "discount", "horizon")
_AS_EQUATION = re.compile(rf"({'|'.join(_OWN_WORDS)})\b|R\(")


class _Collector(TimedCollector):
    def __init__(self, block: tree.Model, overrides: Overrides, evaluator: Evaluator, findings: Findings) -> None:
        super().__init__(block, overrides, evaluator, findings)
        self.own: list[tuple[tree.Directive, Scope]] = []

    def take(self, statement: tree.Statement, scope: Scope) -> None:
        if isinstance(statement, tree.Directive) and statement.word in _OWN_WORDS:
            self.own.append((statement, scope))
        elif isinstance(statement, tree.ExpressionStatement) and (slip := _AS_EQUATION.match(statement.span.text)):
            word = slip[1] or "reward"
            raise Error(f"`{word}` is a statement, and takes no `=`", hint=f"write `{word}` and then its value")
        else:
            super().take(statement, scope)


def lower(
    block: tree.Model, scope: Scope, overrides: Overrides, evaluator: Evaluator, findings: Findings
) -> tuple[Problem, Scope]:
    failures, collector = findings.failures, _Collector(block, overrides, evaluator, findings)
    process, constants = timed.lower(block, scope, collector)
    clauses: dict[str, list[Clause]] = {word: [] for word in _OWN_WORDS}
    with evaluator.inside(vocabulary_of(process)):
        for statement, own_scope in collector.own:
            with findings.at(statement.span):
                if clauses[statement.word] and statement.word in ("discount", "horizon"):
                    raise Error(f"`{statement.word}` is given twice")
                clauses[statement.word].append(_clause(statement, own_scope, evaluator))
    for stream in (x for x in process.streams.values() if x.name.lower() == "reward" and not clauses["reward"]):
        if findings.failures == failures:
            hint = (
                f"write `reward` and then the amount, as in `reward {stream.name if stream.name != 'reward' else 10}`"
            )
            findings.add(Error(f"`{stream.name}` is only a variable, so nothing is paid", stream.span, hint))
    discount, horizon = (clauses[word][0].term if clauses[word] else None for word in ("discount", "horizon"))
    if discount is None and horizon is None and findings.failures == failures:
        hint = "write `discount 0.95`, `discount 1` if every run ends, or `horizon 10`"
        findings.add(Error("this model needs a `discount` or a `horizon`", block.name.span, hint))
    return Problem(process, clauses["require"], clauses["reward"], clauses["terminal"], discount, horizon), constants


def _clause(statement: tree.Directive, scope: Scope, evaluator: Evaluator) -> Clause:
    if statement.word not in ("discount", "horizon"):
        return clause(statement, scope, evaluator)
    node = only_argument(statement)
    number = as_number(evaluator.known(node, scope))
    if statement.word == "discount" and not 0 <= number <= 1:
        raise Error(f"a discount lies between 0 and 1, and this is {label_text(number)}", node.span)
    if statement.word == "horizon" and not 1 <= as_integer(number) <= 10**12:
        raise Error("a horizon is a number of steps, from 1 to 10^12", node.span)
    return Clause(number if statement.word == "discount" else int(number), statement.span)
