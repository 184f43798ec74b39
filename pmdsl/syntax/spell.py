"""Syntax for values and terms, so that the printer can write them."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Sequence
from fractions import Fraction

from pmdsl.core.errors import Unsupported
from pmdsl.core.families import CONTINUOUS, FAMILIES, Continuous
from pmdsl.core.labels import At, Domain, Number, Value, exact_text, indexed_name, is_number, label_of, label_text
from pmdsl.core.operations import describe
from pmdsl.core.series import Series
from pmdsl.core.shapes import Record
from pmdsl.core.source import NOWHERE
from pmdsl.core.terms import Op, Ref, is_op
from pmdsl.syntax import operators, printer, tree, words

_INDEXED = re.compile(r"([^\[\]]+)\[([^\[\]]+)\]")


def word(text: str) -> tree.Name:
    return tree.Name(NOWHERE, text)


def call(function: str, args: Sequence[tree.Node], given: Sequence[tree.Node] = ()) -> tree.Call:
    return tree.Call(NOWHERE, word(function), args, given)


def chain(op: str, operands: Sequence[tree.Node]) -> tree.Node:
    return tree.Chain(NOWHERE, [op] * (len(operands) - 1), operands) if len(operands) > 1 else operands[0]


def number(value: Number) -> tree.Node:
    if value < 0:
        return tree.Unary(NOWHERE, "-", number(-value))
    if value == math.inf:
        return tree.Unary(NOWHERE, "-", call("log", [number(0)]))
    # The printer uses only the text.
    return chain("/", [tree.Number(NOWHERE, 0, part) for part in number_text(value).split("/")])


def number_text(value: Number) -> str:
    if isinstance(value, Fraction) and 0 < value < 1e-7 and Fraction(repr(float(value))) == value:
        value = float(value)
    return repr(float(value)).removesuffix(".0") if isinstance(value, float) else exact_text(value)


def stepped(holder: tree.Node, name: At) -> tree.Node:
    if not name.is_relative:
        return tree.Index(NOWHERE, holder, [number(name.step)])
    if name.step in (0, 1):
        return tree.Primed(NOWHERE, holder) if name.step else tree.Index(NOWHERE, holder, [word("t")])
    return tree.Index(NOWHERE, holder, [chain("-" if name.step < 0 else "+", [word("t"), number(abs(name.step))])])


def text_of(value: Value) -> str:
    """A value or a term as users would write it."""
    return printer.expression(Speller().value(value))


class Speller:
    """Spells values inside a model. A label that is one of `taken`, the model's names, goes in quotes."""

    def __init__(self, taken: Collection[str] = ()) -> None:
        self.taken = taken

    def label(self, label: Value) -> tree.Node:
        if isinstance(label, bool):
            return word(label_text(label))
        if not isinstance(label, str):
            return number(label)
        is_bare = words.is_plain_name(label) and label not in self.taken and label not in ("real", "uniform")
        return word(label) if is_bare else tree.String(NOWHERE, label)

    def variable(self, name: str) -> tree.Node:
        if isinstance(name, At):
            return stepped(self.variable(name.base), name)
        if parts := _INDEXED.fullmatch(name):
            indices = [label_of(index) for index in parts[2].split(", ")]
            if indexed_name(parts[1], indices) == name:
                return tree.Index(NOWHERE, word(parts[1]), [self.label(index) for index in indices])
        return word(name)

    def domain(self, domain: Domain) -> list[tree.Node]:
        if domain.is_real:
            return [word("real")]
        labels, first = domain.labels, domain.labels[0]
        if domain.is_text:
            return [call("words", [tree.String(NOWHERE, text) for text in domain.texts])]
        if domain.size > 2 and type(first) is int and list(labels) == list(range(first, first + domain.size)):
            return [self.value(range(first, first + domain.size))]
        return [self.label(label) for label in labels]

    def value(self, value: Value) -> tree.Node:
        if isinstance(value, Ref):
            return self.variable(value.name)
        if isinstance(value, Op):
            return self._op(value)
        if isinstance(value, Continuous):
            return self._op(Op(value.op, value.arguments))
        if isinstance(value, range):
            return chain("..", [number(value.start), number(value.stop - 1)])
        if isinstance(value, tuple):
            return tree.ListOf(NOWHERE, [self.value(item) for item in value])
        if isinstance(value, Series):
            return tree.ListOf(NOWHERE, [self.value(x) if x is None else self.label(x) for x in value])
        if isinstance(value, Record):
            return self._record(value.keys, value.values)
        if isinstance(value, str):
            # Only beside its variable is a bare label sure to be read as one.
            return tree.String(NOWHERE, value)
        if isinstance(value, float) and math.isfinite(value):
            # A literal would be exact, and `=` on it would lose the tolerance that a float has.
            return chain("*", [number(value), call("exp", [number(0)])])
        if isinstance(value, int | float | Fraction):
            return self.label(value)
        if value is None:
            return tree.Unknown(NOWHERE)
        raise Unsupported(f"{describe(value)} cannot be written in a model")

    def _record(self, keys: Domain, values: Sequence[Value]) -> tree.Node:
        entries = zip(keys.labels, values, strict=True)
        return tree.RecordOf(NOWHERE, [tree.Entry(NOWHERE, self.label(key), self.value(item)) for key, item in entries])

    def _op(self, term: Op) -> tree.Node:
        op, args = term.op, term.args
        if op in ("=", "!=", "do") and isinstance(args[0], Ref) and isinstance(args[1], str | bool):
            relation = chain("!=" if op == "!=" else "=", [self.value(args[0]), self.label(args[1])])
            return call(op, [relation]) if op == "do" else relation
        if op in ("+", "*") and len(args) == 1:
            return call("sum" if op == "+" else "prod", [self.value(args)])
        if op == "+":
            added = [Op("neg", [-arg]) if is_number(arg) and arg < 0 else arg for arg in args[1:]]
            signs = ["-" if is_op(arg, "neg") else "+" for arg in added]
            rest = [self.value(arg.args[0] if is_op(arg, "neg") else arg) for arg in added]
            return tree.Chain(NOWHERE, signs, [self.value(args[0]), *rest])
        if op == "or" and term.keys == "=>":
            return chain("=>", [self.value(args[0].args[0]), chain(op, [self.value(x) for x in args[1:] or [False]])])
        if op in ("forall", "exists"):
            binders = [(word(name), None if labels is None else self.value(labels)) for name, labels in term.keys]
            return tree.Quantifier(NOWHERE, op, binders, self.value(args[0]))
        if op in ("symbol", "constant", "variable"):
            return call(term.keys, [self.value(arg) for arg in args]) if args else word(term.keys)
        if op == "record":
            return self._record(term.keys, args)
        parts = [self.value(arg) for arg in args]
        if op in CONTINUOUS:
            family = FAMILIES[op]
            named = [tree.Entry(NOWHERE, word(name), x) for name, x in zip(family.parameters, parts, strict=True)]
            return call(family.name, [*parts[: family.first_named], *named[family.first_named :]])
        if op in operators.BINARY:
            return chain(op, parts)
        match op:
            case "neg" | "not":
                return tree.Unary(NOWHERE, "-" if op == "neg" else op, parts[0])
            case "if":
                return tree.If(NOWHERE, list(zip(parts[::2], parts[1::2], strict=False)), parts[-1])
            case "when":
                return tree.Generator(NOWHERE, parts[1], [tree.Clause(NOWHERE, None, parts[0])])
            case "outcomes":
                keys = [tree.Group(NOWHERE, part) if isinstance(part, tree.Name) else part for part in parts[::2]]
                return tree.RecordOf(NOWHERE, [tree.Entry(NOWHERE, *x) for x in zip(keys, parts[1::2], strict=True)])
            case "list":
                return tree.ListOf(NOWHERE, parts)
            case "item":
                return tree.Index(NOWHERE, parts[0], parts[1:])
            case "do":
                return call(op, [chain("=", parts)])
            case "match":
                width = len(args) - len(term.keys)
                spellers = [self.label if isinstance(subject, Ref) else self.value for subject in args[:width]]
                heads = [
                    [word("_") if x is None else way(x) for way, x in zip(spellers, row, strict=True)]
                    for row in term.keys
                ]
                rows = [tree.Row(NOWHERE, row, [value]) for row, value in zip(heads, parts[width:], strict=True)]
                return tree.Match(NOWHERE, parts[:width], rows)
            case "noisy_or" | "noisy_max":
                parts = [tree.Group(NOWHERE, part) if getattr(part, "text", "") == "leak" else part for part in parts]
                causes = [
                    word("leak") if arg is True else part for arg, part in zip(args[::2], parts[::2], strict=True)
                ]
                return call(op, [tree.Entry(NOWHERE, *pair) for pair in zip(causes, parts[1::2], strict=True)])
        return call(op, parts) if parts else word(op)
