"""Lower a `rules` block to its program."""

from __future__ import annotations

from collections.abc import Iterator

from pmdsl.core.errors import Error
from pmdsl.core.labels import Value
from pmdsl.core.terms import Open, is_op
from pmdsl.engines.logic.things import Things
from pmdsl.engines.logic.vocabulary import OpenVocabulary
from pmdsl.evaluation import definitions
from pmdsl.evaluation.evaluator import Evaluator
from pmdsl.evaluation.findings import Findings
from pmdsl.evaluation.scope import Overrides, Scope
from pmdsl.kinds.rules.model import Program, Rule
from pmdsl.syntax import tree
from pmdsl.variables.collect import Collector

_QUERIES = ("P", "logP", "marginals", "mpe", "ask")
_CHANCE = "write `0.3 :: Head if body`"


class _Collector(Collector):
    """Rules wait until every type and `const` is known."""

    def __init__(self, overrides: Overrides, evaluator: Evaluator, findings: Findings) -> None:
        super().__init__("rules", overrides, evaluator, findings)
        self.waiting: list[tuple[tree.Rule | tree.Directive, Scope]] = []

    def take(self, statement: tree.Statement, scope: Scope) -> None:
        match statement:
            case tree.ExpressionStatement(value=tree.Call(callee=tree.Name(text=name))) if name in _QUERIES[1:]:
                raise Error(f"`{name}` is a query, and this is inside the model", hint="move it after the `}`")
            case tree.ExpressionStatement(value=tree.Chain(ops=["=>", *_])):
                raise Error("`=>` is a sentence of `logic`", hint="in `rules`, write `Head if body`")
            case tree.ExpressionStatement(value=tree.Chain(ops=["="])) | tree.Definition() | tree.TableStatement():
                raise Error("a `rules` model holds facts and rules", hint=_CHANCE)
            case tree.ExpressionStatement():
                self.waiting.append((tree.Rule(statement.span, None, statement.value, None), scope))
            case tree.Rule() | tree.Directive(word="goal"):
                self.waiting.append((statement, scope))
            case tree.Declaration(word="const"):
                definitions.define_constants(statement, scope)
            case tree.Declaration(word="var"):
                raise self._misplaced(statement)
            case _:
                super().take(statement, scope)


def lower(
    block: tree.Model, scope: Scope, overrides: Overrides, evaluator: Evaluator, findings: Findings
) -> tuple[Program, Scope]:
    collector = _Collector(overrides, evaluator, findings)
    constants = collector.gathered(block, scope)
    rules, goals = [], []
    with evaluator.inside(OpenVocabulary({})):
        collector.work_out_lets()
        for node, own in collector.waiting:
            if findings.is_full:
                break
            failures = findings.failures
            with findings.at(node.span):
                evaluator.context.check()
                if isinstance(node, tree.Rule):
                    rules.append(_rule(node, own, evaluator))
                else:
                    goals += [evaluator.truth(goal, own) for goal in node.args]
            if findings.failures > failures:
                findings.doubt_line(node.span)
    defined = {head.keys for rule in rules for head in rule.heads if is_op(head, "symbol")}
    rules += [rule for rule in _empty_rules(block, constants) if rule.heads[0].keys not in defined]
    return Program(block.name.text, rules, Things.declared_in(constants), goals), constants


def _rule(node: tree.Rule, scope: Scope, evaluator: Evaluator) -> Rule:
    body = evaluator.truth(node.body, scope) if node.body else True
    if not isinstance(node.head, tree.RecordOf):
        chances = (_chance(node.chance, scope, evaluator),) if node.chance else ()
        return Rule((evaluator.truth(node.head, scope),), chances, body, node.span)
    if node.chance:
        raise Error("the heads in braces have their own chances", node.chance.span, "write `{A: 0.3, B: 0.5} if body`")
    entries = list(evaluator.entries(node.head.items, scope))
    if not entries:
        raise Error("there is nothing to choose among", node.head.span, "write `{A: 0.3, B: 0.5} if body`")
    heads = tuple(evaluator.truth(entry.key, own) for entry, own in entries)
    return Rule(heads, tuple(_chance(entry.value, own, evaluator) for entry, own in entries), body, node.span)


def _chance(node: tree.Expression, scope: Scope, evaluator: Evaluator) -> Value:
    if (chance := evaluator.value(node, scope)) is None and not isinstance(node, tree.Unknown):
        raise Error("this chance is unknown", node.span, "fill in its cell, or to learn it write `?`")
    return chance


def _empty_rules(block: tree.Model, scope: Scope) -> Iterator[Rule]:
    """A loop over no rows still says that its predicates are no misspellings."""
    loops = (part for statement in block.body if isinstance(statement, tree.For) for part in tree.walk(statement))
    for statement in (statement for loop in loops if isinstance(loop, tree.For) for statement in loop.body):
        head = statement.head if isinstance(statement, tree.Rule) else getattr(statement, "value", None)
        name, arity = getattr(getattr(head, "callee", head), "text", ""), len(getattr(head, "args", ()))
        if isinstance(statement, tree.Rule | tree.ExpressionStatement) and name and not scope.find(name):
            variables = [Open("symbol", (), None, f"x{place + 1}") for place in range(arity)]
            yield Rule((Open("symbol", variables, statement.span, name),), (), False, statement.span)
