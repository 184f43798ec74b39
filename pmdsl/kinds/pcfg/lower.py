"""Lower a `pcfg` block to its rules."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from pmdsl.core import limits
from pmdsl.core.distributions import chance, checked_row
from pmdsl.core.errors import Error, UnknownName, nearest
from pmdsl.core.labels import Number, Word, is_number, label_text
from pmdsl.core.operations import describe
from pmdsl.core.source import Span
from pmdsl.evaluation.evaluator import Evaluator
from pmdsl.evaluation.findings import Findings
from pmdsl.evaluation.scope import Overrides, Scope
from pmdsl.kinds.pcfg.model import Body, Grammar, Terminal, body_of
from pmdsl.syntax import tree
from pmdsl.variables.collect import Collector


class _Part(NamedTuple):
    """A symbol that is written out must have rules. A loop's bare label is a symbol if it has some, or a word."""

    name: str
    span: Span
    is_value: bool = False


class _Alternative(NamedTuple):
    parts: Sequence[_Part | Terminal]
    chance: Number | None
    text: str
    span: Span


class _Collector(Collector):
    def __init__(self, overrides: Overrides, evaluator: Evaluator, findings: Findings) -> None:
        super().__init__("pcfg", overrides, evaluator, findings)
        self.rules: dict[str, list[_Alternative]] = {}
        self._count = 0

    def take(self, statement: tree.Statement, scope: Scope) -> None:
        if isinstance(statement, tree.Let | tree.For | tree.Broken) or getattr(statement, "word", "") == "type":
            return super().take(statement, scope)
        if not isinstance(statement, tree.Production):
            hint = 'a rule is written `S -> NP VP [0.7] | "word" [0.3]`; queries go after the model\'s `}`'
            raise Error("this is not a rule of a grammar", hint=hint)
        head = self._part(statement.symbol, scope, True)
        if not isinstance(head, _Part):
            raise Error("the left side of a rule is one symbol, without quotes", statement.symbol.span)
        own = self.rules.setdefault(head.name, [])
        self._count += len(statement.alternatives)
        limits.require(self._count, limits.RULES, "rules in a grammar")
        for nodes, written in statement.alternatives:
            ends = [node for node in (*nodes, written) if node] or [statement]
            with self.findings.at(span := ends[0].span.to(ends[-1].span)):
                parts = [part for node in nodes if (part := self._part(node, scope)) is not None]
                number = chance(self.evaluator.known(written, scope)) if written else None
                if number and not float(number) > 1e-300:
                    raise Error("this probability is too small for a float")
                own.append(_Alternative(parts, number, written.text if isinstance(written, tree.Number) else "/", span))
        return None

    def _part(self, node: tree.Expression, scope: Scope, is_head: bool = False) -> _Part | Terminal | None:
        """None for the empty string."""
        if isinstance(node, tree.String):
            return Terminal(node.value)
        if isinstance(node, tree.Call) and isinstance(node.callee, tree.Name) and not node.given:
            arguments = ", ".join(self._text(argument, scope) for argument in node.args)
            return _Part(f"{node.callee.text}({arguments})", node.span)
        if not isinstance(node, tree.Name):
            raise Error("expected a symbol", node.span, "a name with other characters goes in `backticks`")
        if (binding := scope.find(node.text)) and binding.is_local:
            text, named = self._text(node, scope), scope.find(label_text(binding.value))
            is_bare = isinstance(binding.value, Word) or (named is not None and named.role == "label")
            return _Part(text, node.span, True) if is_bare or is_head else Terminal(text)
        return None if node.span.text in ("ε", "ϵ") else _Part(node.text, node.span)

    def _text(self, node: tree.Expression, scope: Scope) -> str:
        value = self.evaluator.known(node, scope, may_be_label=True)
        if not isinstance(value, str | bool) and not is_number(value):
            raise Error(f"expected one label, and this is {describe(value)}", node.span, "repeat with `for`")
        return label_text(value)


def lower(block: tree.Model, scope: Scope, overrides: Overrides, evaluator: Evaluator, findings: Findings) -> Grammar:
    failures, collector = findings.failures, _Collector(overrides, evaluator, findings)
    collector.run(block.body, Scope(parent=scope))
    rules: dict[str, dict[Body, Number]] = {}
    if findings.failures == failures and not collector.rules:
        findings.add(Error("this grammar has no rules", block.name.span, 'write one as `S -> "word"`'))
    for head, alternatives in collector.rules.items() if findings.failures == failures else ():
        if findings.is_full:
            break
        with findings.at(alternatives[0].span):
            rules[head] = {}
            for alternative, number in zip(alternatives, _chances(head, alternatives), strict=True):
                body = body_of(_resolved(part, collector.rules) for part in alternative.parts)
                if body in rules[head]:
                    raise Error(f"`{head}` has this rule already", alternative.span)
                rules[head][body] = number
    return Grammar.of(block.name.text, rules)


def _chances(head: str, alternatives: Sequence[_Alternative]) -> Sequence[Number]:
    numbers = [alternative.chance for alternative in alternatives if alternative.chance is not None]
    if not numbers:
        return [Fraction(1, len(alternatives))] * len(alternatives)
    if bare := [alternative for alternative in alternatives if alternative.chance is None]:
        hint = "give a probability to all of them, or to none"
        raise Error(f"this rule of `{head}` has no probability, and others have", bare[0].span, hint)
    try:
        return checked_row(numbers, [alternative.text for alternative in alternatives])
    except Error as error:
        raise Error(f"the rules of `{head}` sum to {float(sum(numbers)):.12g}, not 1", hint=error.hint) from None


def _resolved(part: _Part | Terminal, rules: dict[str, list[_Alternative]]) -> str | Terminal:
    if isinstance(part, Terminal):
        return part
    if part.name in rules or part.is_value:
        return part.name if part.name in rules else Terminal(part.name)
    if part.name.lower() in ("epsilon", "eps", "λ", "lambda", "empty"):
        raise UnknownName(f"the symbol `{part.name}` has no rule", part.span, 'the empty string is `ε` or ""')
    if " (" in part.span.text:
        raise Error(
            "brackets give a symbol arguments", part.span, "for an optional part, write a rule with it and one without"
        )
    close = nearest(part.name, rules)
    hint = f"did you mean `{close}`? " * bool(close) + f'{"A" if close else "a"} word goes in quotes: "{part.name}"'
    raise UnknownName(f"the symbol `{part.name}` has no rule", part.span, hint)
