"""`=`, `<`, `in` and the like, and the `~=` of an assert."""

from __future__ import annotations

from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction
from typing import TYPE_CHECKING, NamedTuple

from pmdsl.core.errors import Error
from pmdsl.core.labels import Number, Value, Word, is_number, label_of
from pmdsl.core.operations import OPERATIONS, as_list, as_number, equal, paired
from pmdsl.core.series import Series
from pmdsl.core.shapes import Estimate, Record, numbers_in
from pmdsl.core.terms import OPEN, Op, Ref, Term, is_op, lifted, mentioned, settled
from pmdsl.evaluation import names
from pmdsl.evaluation.formulas import combine, connect, is_symbolic
from pmdsl.evaluation.scope import Scope, Skipped
from pmdsl.syntax import tree

if TYPE_CHECKING:
    from pmdsl.evaluation.evaluator import Evaluator

OPS = ("=", "!=", "<", "<=", ">", ">=", "in")
_MIRRORED = {"=": "=", "!=": "!=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
_WITHIN = "write `… ~= 0.5 within 0.01`"


class _Rounded(NamedTuple):
    """A number as written, and half a unit of its last digit."""

    value: Number
    tolerance: Fraction


def compare(evaluator: Evaluator, node: tree.Chain, scope: Scope) -> Value:
    op, (left_node, right_node, *_) = node.ops[0], node.operands
    if op == "~=":
        return _approximately(evaluator, node, scope)
    try:
        left = evaluator.value(left_node, scope)
    except Skipped:
        evaluator.value(right_node, scope, may_be_label=True)
        raise
    is_real = any(getattr(evaluator.vocabulary.domains.get(name), "is_real", False) for name in mentioned([left]))
    if is_real and op == "in" and getattr(right_node, "ops", "") == [".."]:
        low, high = evaluator.values(right_node.operands, scope)  # type: ignore[attr-defined]
        return connect(
            "and", [combine(">=", [left, low], node.span), combine("<=", [left, high], node.span)], node.span
        )
    if isinstance(left, Ref):
        return _beside_variable(evaluator, op, left, right_node, scope, node)
    right = evaluator.value(right_node, scope, may_be_label=op in ("=", "!="))
    if isinstance(right, Ref) and op != "in" and not isinstance(left, Term):
        return _beside_variable(evaluator, _MIRRORED[op], right, left_node, scope, node)
    if isinstance(left, Term) and left.variables and OPEN not in left.variables:
        for label in right if isinstance(right, tuple) else [right]:
            _check_label(evaluator, left, label)
    elif isinstance(right, Word) and not isinstance(left, Word | Term) and not equal(left, right):
        raise right.error()
    if evaluator.is_asserting:
        evaluator.compared = node, left, right
        if op in ("=", "!=", "in"):
            _refuse_estimates((left, right))
    return _relation(op, left, right, node)


def _relation(op: str, left: Value, right: Value, node: tree.Chain) -> Value:
    if op == "in" and is_op(right, ".."):
        bounds = [combine(">=", [left, right.args[0]], node.span), combine("<=", [left, right.args[1]], node.span)]
        is_whole = combine("=", [combine("floor", [left], node.span), left], node.span)
        return connect("and", [*bounds, is_whole], node.span)
    if op == "in" and isinstance(right, tuple) and is_symbolic(right) and not any(is_op(x, "when") for x in right):
        return connect("or", (combine("=", [left, item], node.span) for item in right), node.span)
    if op in ("=", "!=") and isinstance(left, tuple) and is_symbolic(left) and isinstance(right, str | int | Fraction):
        raise Error("this compares a list of variables with one value", hint="give an index, or use `all` or `any`")
    if op == "=" and is_symbolic((left, right)) and (pairs := paired(left, right)):
        return connect("and", (_relation(op, *pair, node) for pair in pairs), node.span)
    return combine(op, [left, right], node.span)


def _beside_variable(
    evaluator: Evaluator, op: str, variable: Ref, other: tree.Expression, scope: Scope, node: tree.Chain
) -> Value:
    domain = evaluator.vocabulary.domain(variable.name)

    def label(part: tree.Expression) -> Value:
        is_itself = isinstance(part, tree.Name) and part.text == variable.name
        value = names.value_for(evaluator, part, scope, domain, in_key=is_itself)
        return names.own_label(value, domain, variable.name, part.span)

    if op == "in":
        parts = other.items if isinstance(other, tree.ListOf | tree.RecordOf) else ()
        if parts and not any(isinstance(part, tree.Generator | tree.Entry) for part in parts):
            groups = [evaluator.known(x, scope) if getattr(x, "ops", "") == [".."] else [label(x)] for x in parts]
            return _relation(op, variable, tuple(value for group in groups for value in group), node)
        members = evaluator.value(other, scope)
        if not isinstance(members, Term) and not (isinstance(members, range) and domain.is_numeric):
            members = tuple(names.own_label(x, domain, variable.name, other.span) for x in as_list(members))
        return _relation(op, variable, members, node)
    value = names.value_for(evaluator, other, scope, domain) if op == "=" and evaluator.vocabulary.is_timed else None
    if isinstance(value, tuple | range | Series) and not is_symbolic(value):
        return Op(op, (variable, Series.of(value)), node.span)
    value = label(other) if value is None else names.own_label(value, domain, variable.name, other.span)
    if op not in ("=", "!=") and not domain.is_numeric and domain.true_at is None and not isinstance(value, Term):
        if not domain.is_ordered:
            raise Error(f"the values of `{variable.name}` have no order", hint=f"list them in `var {variable.name}: …`")
        place = domain.labels.index(value)
        return Op(
            "in", (variable, tuple(x for at, x in enumerate(domain.labels) if OPERATIONS[op](at, place))), node.span
        )
    return combine(op, [variable, value], node.span)


def _check_label(evaluator: Evaluator, term: Term, label: Value) -> None:
    """Refuse a word that the term can never equal, as it is a misspelling."""
    if not isinstance(label, str) or label_of(label) != label or label in _words_in(term):
        return
    if all(evaluator.vocabulary.domain(name).find(label) is None for name in term.variables):
        raise label.error() if isinstance(label, Word) else Error(f'this can never be "{label}"')


def _words_in(value: Value) -> Iterator[Value]:
    if isinstance(value, Op):
        for arg in value.args:
            yield from _words_in(arg)
    elif not isinstance(value, Term):
        yield from (leaf for leaf in numbers_in(value) if isinstance(leaf, str))


def _refuse_estimates(value: Value) -> None:
    for number in numbers_in(value):
        if isinstance(number, Estimate) and number.status != "bounded":
            raise Error(f"this number is {number.status}, so the assert must say how close is enough", hint=_WITHIN)


def _approximately(evaluator: Evaluator, node: tree.Chain, scope: Scope) -> bool:
    if not evaluator.is_asserting:
        raise Error("`~=` is used only in an assert", hint="for not equal, write `!=`")
    has_within = len(node.operands) == 3
    expected = None if has_within else _as_written(evaluator, node.operands[1], scope)
    left, right, *within = (settled(lifted(value)) for value in evaluator.values(node.operands, scope))
    if any(isinstance(value, Term) for value in (left, right, *within)):
        raise Error("`~=` compares numbers, not the model's variables", hint="ask a query, as in `P(X) ~= 0.3`")
    evaluator.compared = node, left, right
    if not has_within:
        _refuse_estimates(left)
    return _is_close(left, right if has_within else expected, as_number(within[0]) if has_within else 0)


def _as_written(evaluator: Evaluator, node: tree.Expression, scope: Scope) -> Value:
    """The value, with each number carrying the precision of its digits."""
    value = evaluator.known(node, scope, may_be_label=True)
    digits = node.operand if isinstance(node, tree.Unary) and node.op != "not" else node
    if isinstance(digits, tree.Number):
        exponent = int(Decimal(digits.text.rstrip("%")).as_tuple().exponent) - 2 * digits.text.endswith("%")
        return _Rounded(value, Fraction(10) ** exponent / 2)
    parts = getattr(node, "items", ())
    if isinstance(value, Record) and len(parts) == len(value) and all(isinstance(p, tree.Entry) for p in parts):
        return Record(value.keys, [_as_written(evaluator, entry.value, scope) for entry in parts])
    if isinstance(node, tree.ListOf) and not any(isinstance(part, tree.Generator) for part in parts):
        return tuple(_as_written(evaluator, part, scope) for part in parts)
    if isinstance(value, str | bool):
        return value
    raise Error("`~=` takes its precision from the decimals written, and here there are none", node.span, _WITHIN)


def _is_close(value: Value, expected: Value, tolerance: Number) -> bool:
    if isinstance(expected, _Rounded):
        return _is_close(value, *expected)
    if is_number(expected):
        number = as_number(value)
        bound = number.error or 0 if isinstance(number, Estimate) and number.status == "bounded" else 0
        if number == expected:
            return True
        return bool(abs(OPERATIONS["+"](number, -expected)) <= tolerance * Fraction(10**9 + 1, 10**9) + bound)
    pairs = paired(value, expected)
    return equal(value, expected) if pairs is None else all(_is_close(a, b, tolerance) for a, b in pairs)
