"""Evaluate an expression. What mentions a model's variables comes out as a term."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from itertools import product
from math import prod
from typing import TYPE_CHECKING, Any

from pmdsl.core import limits
from pmdsl.core.answer import Answer
from pmdsl.core.context import Context
from pmdsl.core.errors import Error, count
from pmdsl.core.labels import Domain, Value, is_number, label_text, truth_in
from pmdsl.core.operations import as_list, as_truth, item
from pmdsl.core.shapes import Record
from pmdsl.core.source import Span
from pmdsl.core.terms import OPEN, Op, Ref, Term, evaluate, is_op, lifted, matching_row, settled
from pmdsl.evaluation import calls, comparisons, names
from pmdsl.evaluation.formulas import choose, combine, connect, is_symbolic
from pmdsl.evaluation.scope import Scope, Skipped, Vocabulary
from pmdsl.syntax import operators, tree
from pmdsl.syntax.build import ordinary_rows

if TYPE_CHECKING:
    from pmdsl.evaluation.model import Model

_NO_VARIABLES = Vocabulary({})


class Evaluator:
    """The state of one statement's evaluation.

    `is_inside` holds within a query or a model, where `vocabulary` is that model's. `answers` gathers
    the queries that were asked. With `is_dry`, a query's arguments are checked and it is not run.
    """

    def __init__(self, context: Context, current: Model | None = None, is_dry: bool = False) -> None:
        self.context = context
        self.current = current
        self.is_dry = is_dry
        self.vocabulary = current.vocabulary if current else _NO_VARIABLES
        self.is_inside = False
        self.is_asserting = False
        self.has_lost_model = False  # the model that should be current had errors
        self.using: tuple[str, dict[str, Value], tree.Using | None] | None = None
        self.backends_offered: dict[str, object] = {}
        self.answers: list[Answer] = []
        self.compared: tuple[tree.Chain, Value, Value] | None = None
        self.repeats = 1
        self.function_calls = 0

    def fresh(self) -> Evaluator:
        """An evaluator in the same setting, which has asked nothing yet."""
        other = Evaluator(self.context, self.current, self.is_dry)
        other.vocabulary, other.is_inside, other.has_lost_model = self.vocabulary, self.is_inside, self.has_lost_model
        return other

    @contextmanager
    def inside(self, vocabulary: Vocabulary) -> Iterator[None]:
        before = self.vocabulary, self.is_inside, self.is_asserting
        self.vocabulary, self.is_inside, self.is_asserting = vocabulary, True, False
        try:
            yield
        finally:
            self.vocabulary, self.is_inside, self.is_asserting = before

    def value(self, node: tree.Expression, scope: Scope, may_be_label: bool = False) -> Value:
        """With `may_be_label`, a name that means nothing else is a new label."""
        try:
            return _RULES[type(node)](self, node, scope, may_be_label)
        except Error as error:
            raise error.at(node.span) from None

    def values(self, nodes: Sequence[tree.Expression], scope: Scope, may_be_label: bool = False) -> list[Value]:
        """Every value. One that is skipped does not hide the errors in the others."""
        values = []
        for node in nodes:
            try:
                values.append(self.value(node, scope, may_be_label))
            except Skipped:
                continue
        if len(values) < len(nodes):
            raise Skipped
        return values

    def known(self, node: tree.Expression, scope: Scope, may_be_label: bool = False) -> Value:
        """A value that must not depend on the model's variables."""
        value = lifted(self.value(node, scope, may_be_label))
        if isinstance(value, Term) and value.variables:
            name = value.variables[0]
            if OPEN in value.variables and self.is_inside:
                raise Error("this must be a known value, such as a number, a range or a type", node.span)
            if OPEN in value.variables:
                raise Error("a sentence has no value by itself", node.span, "ask about it, as in `entails(…)`")
            if self.is_inside:
                raise Error(f"this must be a known value, but it depends on the variable `{name}`", node.span)
            query = "models" if self.current and "models" in self.current.queries else "P"
            text = node.span.text if len(node.span.text) < 60 and query == "P" else name
            hint = f"ask about it in a query, as in `{query}({text})`"
            raise Error(
                f"`{name}` is a {'random ' * (query == 'P')}variable, so this has no one value", node.span, hint
            )
        return settled(value)

    def truth(self, node: tree.Expression, scope: Scope) -> bool | Term:
        value = self.value(node, scope)
        if isinstance(value, Ref) and (domain := self.vocabulary.domains.get(value.name)) and domain.true_at is None:
            hint = f"compare it with one of its values, as in `{value.name} = {domain.example}`"
            raise Error(f"`{value.name}` is not a Boolean", node.span, hint)
        if isinstance(value, str) and truth_in(value) is None:
            if self.is_inside and (proposition := self.vocabulary.name(value, node.span)):
                return proposition
            raise names.not_a_formula(self, value, node.span)
        try:
            return value if is_symbolic(value) and isinstance(value, Term) else as_truth(settled(value))
        except Error as error:
            raise error.at(node.span) from None

    def turns(self, name: tree.Name, values: tree.Expression, scope: Scope) -> Iterator[Scope]:
        """The scope for each turn of a loop. Nested loops are refused at once if their product is too large."""
        try:
            listed = self.value(values, scope, may_be_label=isinstance(values, tree.ListOf))
            items = as_list(listed if isinstance(listed, tuple) else self.known(values, scope))
        except Error as error:
            raise error.at(values.span) from None
        outer = self.repeats
        limits.require(outer * len(items), limits.REPEATS, "turns of a loop", values.span)
        try:
            for value in items:
                self.context.check()
                self.repeats = outer * len(items)
                yield scope.inner(name.text, value)
        finally:
            self.repeats = outer

    def generated(self, node: tree.Generator, scope: Scope) -> Iterator[tuple[Scope, bool | Term]]:
        """The scope of each item of a generator, with the test on the model's variables that it must still pass."""

        def expand(clauses: Sequence[tree.Clause], scope: Scope, tests: list[Term]) -> Iterator[tuple[Scope, Any]]:
            if not clauses:
                yield scope, connect("and", tests, node.span)
            elif clauses[0].name:
                for turn in self.turns(clauses[0].name, clauses[0].value, scope):
                    yield from expand(clauses[1:], turn, tests)
            elif (test := self.truth(clauses[0].value, scope)) is not False:
                yield from expand(clauses[1:], scope, tests if test is True else [*tests, test])

        return expand(node.clauses, scope, [])

    def items(self, nodes: Sequence[tree.Expression], scope: Scope, may_be_label: bool = False) -> list[Value]:
        """The values, with a generator's items in its place."""
        if not any(isinstance(node, tree.Generator) for node in nodes):
            return self.values(nodes, scope, may_be_label)
        items = []
        for node in nodes:
            for inner, test in self.generated(node, scope) if isinstance(node, tree.Generator) else [(scope, True)]:
                value = self.value(node.item if isinstance(node, tree.Generator) else node, inner, may_be_label)
                items.append(value if test is True else Op("when", (test, value), node.span))
        return items

    def entries(self, nodes: Sequence[tree.Expression], scope: Scope) -> Iterator[tuple[tree.Entry, Scope]]:
        """Each `key: value` with its scope, a generator's included."""
        for node in nodes:
            entry = node.item if isinstance(node, tree.Generator) else node
            if not isinstance(entry, tree.Entry):
                raise Error("expected `key: value`", node.span)
            for inner, test in self.generated(node, scope) if isinstance(node, tree.Generator) else [(scope, True)]:
                if test is not True:
                    raise Error("which entries there are cannot depend on a variable", node.span)
                yield entry, inner

    def possible_values(self, term: Term) -> Sequence[Value]:
        if OPEN in term.variables:
            raise Error("a symbol of logic cannot select among variables", hint="quantify with `in`")
        domains = [self.vocabulary.domain(name).labels for name in term.variables]
        if not all(domains):
            raise Error("a continuous variable cannot select among variables", hint="choose with `if`")
        limits.require(prod(map(len, domains)), limits.DOMAIN_VALUES, "values of an index")
        values = (evaluate(term, dict(zip(term.variables, labels, strict=True))) for labels in product(*domains))
        return list({label_text(value): value for value in values}.values())

    def _list(self, node: tree.ListOf, scope: Scope, _: bool) -> Value:
        return tuple(self.items(node.items, scope, may_be_label=True))

    def _record(self, node: tree.RecordOf, scope: Scope, _: bool) -> Value:
        if node.items and not any(isinstance(getattr(part, "item", part), tree.Entry) for part in node.items):
            return tuple(self.items(node.items, scope, may_be_label=True))
        keys, values, words = list[Value](), [], list[int]()
        for entry, inner in self.entries(node.items, scope):
            key = entry.key
            role = getattr(inner.find(key.text), "role", "") if isinstance(key, tree.Name) else "loop"
            if role == "parameter":
                hint = f'write "{key.span.text}" for the label, or ({key.span.text}) for the parameter'
                raise Error(f"`{key.span.text}` could be a label or the parameter", key.span, hint)
            is_literal = role != "loop"
            keys.append(key.text if is_literal and isinstance(key, tree.Name) else self.value(key, inner))
            values.append(self.value(entry.value, inner, may_be_label=True))
            words += [len(keys) - 1] * (is_literal and isinstance(key, tree.Name))
        if any(map(is_symbolic, keys)):
            # Beside `X + 1`, a bare `X` is the variable.
            keys = [Ref(x) if at in words and x in self.vocabulary.domains else x for at, x in enumerate(keys)]
            return Op("outcomes", [part for pair in zip(keys, values, strict=True) for part in pair], node.span)
        return Record(Domain.of(keys), tuple(values))

    def _index(self, node: tree.Index, scope: Scope, _: bool) -> Value:
        family, indices = getattr(node.holder, "text", ""), node.indices
        is_family = isinstance(node.holder, tree.Name) and family in self.vocabulary.families
        if is_family and getattr(scope.find(family), "role", "model") == "model":
            own = self.vocabulary.families[family][0].count(", ") + 1 if self.vocabulary.is_timed else len(indices)
            holder = names.member(self, family, self.values(indices[:own], scope, True), node.span)
            indices = indices[own:]
        else:
            holder = self.value(node.holder, scope)
        for index in indices:
            holder = settled(holder)
            if (timed := self.vocabulary.stepped(self, holder, index, scope)) is not None:
                holder = timed
                continue
            if isinstance(holder, Record):
                key = names.value_for(self, index, scope, holder.keys)
            else:
                key = self.value(index, scope, may_be_label=True)
            holder = self._item(holder, key, index.span)
        return holder

    def _field(self, node: tree.Field, scope: Scope, _: bool) -> Value:
        return self._item(settled(self.value(node.holder, scope)), node.name.text, node.name.span)

    def _item(self, holder: Value, key: Value, span: Span) -> Value:
        try:
            if isinstance(holder, Ref):
                raise Error(f"`{holder.name}` is a variable without indices or fields")
            if isinstance(key, Term) and isinstance(lifted(holder), Term) and not isinstance(holder, Term):
                labels = self.possible_values(key) if OPEN not in key.variables else _keys_of(holder)
                items = [self._item(holder, label, span) for label in labels]
                return Op("match", [key, *items], span, [(label,) for label in labels])
            if isinstance(holder, Term) or isinstance(key, Term):
                return Op("item", (holder, key), span)
            return item(holder, key)
        except Error as error:
            raise error.at(span) from None

    def _unary(self, node: tree.Unary, scope: Scope, _: bool) -> Value:
        if node.op == "not":
            return combine("not", [self.truth(node.operand, scope)], node.span)
        return combine("neg" if node.op == "-" else "+", [self.value(node.operand, scope)], node.span)

    def _chain(self, node: tree.Chain, scope: Scope, _: bool) -> Value:
        op, span, level = node.ops[0], node.span, operators.BINARY[node.ops[0]]
        if level == operators.COMPARE:
            return comparisons.compare(self, node, scope)
        if level <= operators.AND:
            truths = self._truths(node.operands, scope)
            if op == "=>":
                negated = (combine("not", [t], span) if at < len(node.ops) else t for at, t in enumerate(truths))
                either = connect("or", negated, span)
                return (
                    Op("or", either.args, span, op) if is_op(either, "or") and is_op(either.args[0], "not") else either
                )
            return connect(op, truths, span) if op in ("and", "or") else combine(op, list(truths), span)
        first, *rest = values = self.values(node.operands, scope)
        if op == "^":
            if any(map(self.is_truth, values)) and not any(map(is_number, values)):
                raise Error("`^` is a power, and never means and", span, "write `and`, or `xor`")
            return reduce(lambda exponent, base: combine(op, [base, exponent], span), reversed(values))
        if level == operators.SUM:
            signed = [combine("neg", [v], span) if sign == "-" else v for sign, v in zip(node.ops, rest, strict=True)]
            return combine("+", [first, *signed], span)
        if set(node.ops) == {"*"}:
            return combine("*", values, span)
        return reduce(
            lambda left, step: combine(step[0], [left, step[1]], span), zip(node.ops, rest, strict=True), first
        )

    def _truths(self, nodes: Sequence[tree.Expression], scope: Scope) -> Iterator[bool | Term]:
        for place, node in enumerate(nodes):
            try:
                yield self.truth(node, scope)
            except Skipped:
                self.values(nodes[place + 1 :], scope)
                raise

    def is_truth(self, value: Value) -> bool:
        if isinstance(value, Ref):
            return self.vocabulary.domain(value.name).true_at is not None
        return isinstance(value, bool) or is_op(value, "symbol", "not", "and", "or", "xor", "<=>", *comparisons.OPS)

    def _if(self, node: tree.If, scope: Scope, may_be_label: bool) -> Value:
        parts: list[Value] = []
        for test_node, value in node.branches:
            if (test := self.truth(test_node, scope)) is True:
                return choose([*parts, self.value(value, scope, may_be_label)], node.span)
            if test is not False:
                parts += [test, self.value(value, scope, True)]
        return choose([*parts, self.value(node.otherwise, scope, may_be_label or bool(parts))], node.span)

    def _quantifier(self, node: tree.Quantifier, scope: Scope, _: bool) -> Value:
        if self.is_inside and (sentence := self.vocabulary.quantifier(self, node, scope)) is not None:
            return sentence
        values = node.binders[-1][1]
        if values is None:
            hint = "give a set, as in `forall x in 1..3: …`, or ask a query of logic, as in `valid(…)`"
            raise Error("a quantifier without `in` belongs in a sentence of logic", hint=hint)
        clauses = []
        for name, own in reversed(node.binders):
            values = own or values
            clauses.append(tree.Clause(name.span, name, values))
        turns = self.generated(tree.Generator(node.span, node.body, clauses[::-1]), scope)
        parts = (self.truth(node.body, turn) for turn, _ in turns)
        return connect("and" if node.word == "forall" else "or", parts, node.span)

    def _match(self, node: tree.Match, scope: Scope, may_be_label: bool) -> Value:
        subjects = self.values(node.subjects, scope)
        rows = [row for run in node.rows for row in (ordinary_rows(run) if isinstance(run, tree.PlainRows) else [run])]
        keys: list[tuple[Value, ...]] = []
        seen: dict[tuple[bool, ...], set[tuple[str, ...]]] = {}
        results = []
        for row in rows:
            if not isinstance(row, tree.Row):
                raise Skipped
            if len(row.keys) != len(subjects) or len(row.values) != 1:
                raise Error(f"a row of this `match` has {count(len(subjects), 'label')} and one value", row.span)
            labels = tuple(self._key(key, subject, scope) for key, subject in zip(row.keys, subjects, strict=True))
            for fixed, earlier in seen.items():
                pairs = [(label, is_fixed) for label, is_fixed in zip(labels, fixed, strict=True) if is_fixed]
                if all(label is not None for label, _ in pairs) and tuple(label_text(x) for x, _ in pairs) in earlier:
                    raise Error("this row can never match: an earlier row covers it", row.span)
            fixed = tuple(label is not None for label in labels)
            seen.setdefault(fixed, set()).add(tuple(label_text(label) for label in labels if label is not None))
            keys.append(labels)
            results.append(row.values[0])
        if not any(map(is_symbolic, subjects)):
            return self.value(results[matching_row(keys, subjects)], scope, may_be_label)
        return Op("match", [*subjects, *self.values(results, scope, True)], node.span, keys)

    def _key(self, node: tree.Expression, subject: Value, scope: Scope) -> Value:
        if isinstance(node, tree.Name) and node.text == "_":
            return None
        if not isinstance(subject, Ref):
            return self.known(node, scope, may_be_label=True)
        if (domain := self.vocabulary.domain(subject.name)).is_real:
            raise Error(f"`{subject.name}` is continuous, so no row can list it", node.span, "use `if`")
        label = names.value_for(self, node, scope, domain, in_key=True)
        return domain.labels[domain.position(label.name if isinstance(label, Ref) else label, subject.name, node.span)]

    def _primed(self, node: tree.Primed, scope: Scope, _: bool) -> Value:
        if (timed := self.vocabulary.stepped(self, self.value(node.variable, scope), None, scope)) is None:
            raise Error("`'` marks a variable's next step, in a model over time")
        return timed

    def _misplaced(self, node: tree.Entry, scope: Scope, _: bool) -> Value:
        raise Error("`name: value` cannot stand here", hint="a record goes in braces, as in {a: 0.2, b: 0.8}")


def _keys_of(holder: Value) -> Sequence[Value]:
    return holder.keys.labels if isinstance(holder, Record) else range(1, len(holder) + 1)


_RULES: dict[type, Callable[[Evaluator, Any, Scope, bool], Value]] = {
    tree.Name: names.look_up,
    tree.Number: lambda _, node, *__: node.value,
    tree.String: lambda _, node, *__: node.value,
    tree.Unknown: lambda *_: None,
    tree.Group: lambda self, node, scope, may_be_label: self.value(node.inner, scope, may_be_label),
    tree.Generator: lambda self, node, scope, may_be_label: tuple(self.items([node], scope, may_be_label)),
    tree.ListOf: Evaluator._list,
    tree.RecordOf: Evaluator._record,
    tree.Entry: Evaluator._misplaced,
    tree.Index: Evaluator._index,
    tree.Field: Evaluator._field,
    tree.Primed: Evaluator._primed,
    tree.Unary: Evaluator._unary,
    tree.Chain: Evaluator._chain,
    tree.If: Evaluator._if,
    tree.Quantifier: Evaluator._quantifier,
    tree.Match: Evaluator._match,
    tree.Call: calls.call,
    tree.Using: calls.using,
}
