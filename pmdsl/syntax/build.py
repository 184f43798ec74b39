"""Lark's callbacks: one for each rule of the grammar, which builds its node."""

from __future__ import annotations

import re
import unicodedata
from decimal import Decimal
from fractions import Fraction
from typing import Any, TypeAlias

from pmdsl.core import limits
from pmdsl.core.errors import ParseError
from pmdsl.core.operations import too_long
from pmdsl.core.source import Span
from pmdsl.syntax import operators, tree
from pmdsl.syntax.operators import Infix, Prefix
from pmdsl.syntax.scanner import Token
from pmdsl.syntax.words import unquoted

Parts: TypeAlias = list[Any]

_KEY = r'(?:[A-Za-z_][A-Za-z0-9_]*|[0-9]{1,18}|"[^"\\\n,:;]*")'
_NUMBER = r"(?:[0-9]{1,30}(?:\.[0-9]{1,40})?|\.[0-9]{1,40})(?:[eE][-+]?[0-9]{1,3})?"
PLAIN_ROWS = re.compile(
    rf"(?:{_KEY}(?: *, *{_KEY})* *: *{_NUMBER}(?: *, *{_NUMBER})* *(?:[\n;][ \t\n]*|(?=\}}))){{1,500}}"
)
_PLAIN_PIECE = re.compile(rf'"[^"]*"|{_NUMBER}|\w+|[:;\n]')


def literal(text: str) -> int | Fraction:
    """A number's exact value."""
    if len(text) < 19 and text.isdigit():
        return int(text)
    digits, _, exponent = text.rstrip("%").lower().partition("e")
    if len(exponent) > 7 or len(digits) + abs(int(exponent or 0)) > limits.NUMBER_DIGITS:
        raise too_long()
    top, bottom = Decimal(text.rstrip("%")).as_integer_ratio()
    value = Fraction(top, bottom * (100 if text.endswith("%") else 1))
    return value.numerator if value.denominator == 1 else value


def ordinary_rows(plain: tree.PlainRows) -> list[tree.Row]:
    """The rows that a run of plain ones stands for."""
    source, rows = plain.span.source, []
    sides: list[list[tree.Node]] = [[]]
    for piece in [*_PLAIN_PIECE.finditer(source.text, plain.span.start, plain.span.end), None]:
        if piece is None or piece[0] in ";\n":
            if len(sides) == 2:
                rows.append(tree.Row(sides[0][0].span.to(sides[1][-1].span), *sides))
            sides = [[]]
        elif piece[0] == ":":
            sides.append([])
        else:
            token = Token(source, piece.start(), piece.end(), "", piece[0])
            leaf = Builder.string if piece[0][0] == '"' else Builder.name if piece[0].isidentifier() else Builder.number
            sides[-1].append(leaf([token]))
    return rows


def _name(token: Token) -> tree.Name:
    text = token.value
    if text[0] == "`":
        return tree.Name(token, unquoted(text))
    return tree.Name(token, text if text.isascii() else unicodedata.normalize("NFC", text))


def _cover(*parts: Any) -> Span:
    """The span from the first of these nodes, tokens or lists to the last that is there."""
    first, last = parts[0], next(part for part in reversed(parts) if part)
    first, last = (first[0] if isinstance(first, list) else first), (last[-1] if isinstance(last, list) else last)
    return (first if isinstance(first, Span) else first.span).to(last if isinstance(last, Span) else last.span)


class Builder:
    """Each method takes the parts of one rule, with None for an optional part that is absent."""

    @staticmethod
    def nothing(_: Parts) -> Parts:
        return []

    @staticmethod
    def first(parts: Parts) -> Any:
        return parts[0]

    start = first

    @staticmethod
    def listed(parts: Parts) -> Parts:
        return parts

    arguments = listed

    @staticmethod
    def appended(parts: Parts) -> Any:
        parts[0].append(parts[1])
        return parts[0]

    @staticmethod
    def block(parts: Parts) -> tuple[Parts, Token]:
        return parts[1], parts[2]

    table = block

    @staticmethod
    def model(parts: Parts) -> tree.Node:
        word, name, (body, end) = parts
        return tree.Model(word.to(end), word.value, _name(name), body)

    @staticmethod
    def import_file(parts: Parts) -> tree.Node:
        return tree.Import(_cover(*parts), Builder.string(parts[1:]), parts[3] and _name(parts[3]))

    @staticmethod
    def let(parts: Parts) -> tree.Node:
        return tree.Let(_cover(*parts), _name(parts[1]), parts[2], parts[4])

    @staticmethod
    def parameters(parts: Parts) -> list[tree.Name]:
        return [_name(token) for token in parts[1:-1] if token]

    @staticmethod
    def loop(parts: Parts) -> tree.Node:
        word, name, _, values, (body, end) = parts
        return tree.For(word.to(end), _name(name), values, body)

    @staticmethod
    def use(parts: Parts) -> tree.Node:
        return tree.Use(_cover(*parts), _name(parts[1]))

    @staticmethod
    def declaration(parts: Parts) -> tree.Node:
        return tree.Declaration(_cover(*parts), parts[0].value, parts[1], parts[2])

    @staticmethod
    def schema(parts: Parts) -> tree.Node:
        word, head, (body, end) = parts
        return tree.Schema(word.to(end), word.value, head, body)

    @staticmethod
    def directive(parts: Parts) -> tree.Node:
        return tree.Directive(_cover(*parts), parts[0].value, parts[1] or [], parts[3])

    @staticmethod
    def refinement(parts: Parts) -> tree.Node:
        return tree.Refinement(_cover(*parts), parts[1], parts[3])

    @staticmethod
    def payoff(parts: Parts) -> tree.Node:
        name = _name(parts[1])
        player = tree.Index(name.span.to(parts[4]), name, parts[3]) if parts[3] else name
        return tree.Payoff(_cover(*parts), player, parts[6])

    @staticmethod
    def expression_statement(parts: Parts) -> tree.Node:
        return tree.ExpressionStatement(parts[0].span, parts[0])

    @staticmethod
    def table_statement(parts: Parts) -> tree.Node:
        head, (rows, end) = parts
        return tree.TableStatement(head.span.to(end), head, rows)

    @staticmethod
    def definition(parts: Parts) -> tree.Node:
        return tree.Definition(_cover(*parts), parts[0], parts[1].value, parts[2])

    @staticmethod
    def choice(parts: Parts) -> tree.Node:
        player, _, variable, values, _, knowing, _, when = parts
        return tree.Choice(_cover(*parts), player, variable, values, knowing, when)

    @staticmethod
    def production(parts: Parts) -> tree.Node:
        *_, (symbols, chance, end) = alternatives = parts[2::2]
        span = _cover(parts[0], parts[-2], symbols, chance, end)
        return tree.Production(span, parts[0], [alternative[:2] for alternative in alternatives])

    @staticmethod
    def alternative(parts: Parts) -> tuple[Parts, tree.Node | None, Token | None]:
        return parts[:-3], parts[-2], parts[-1]

    @staticmethod
    def symbol_call(parts: Parts) -> tree.Node:
        return Builder.call([_name(parts[0]), *parts[1:]])

    @staticmethod
    def rule(parts: Parts) -> tree.Node:
        return tree.Rule(_cover(*parts), None, parts[0], parts[2])

    @staticmethod
    def chance_rule(parts: Parts) -> tree.Node:
        return tree.Rule(_cover(*parts), parts[0], parts[2], parts[4])

    @staticmethod
    def plain_rows(parts: Parts) -> Any:
        return Builder.appended([parts[0], tree.PlainRows(parts[1])])

    @staticmethod
    def row(parts: Parts) -> tree.Node:
        return tree.Row(_cover(*parts), parts[0], parts[1])

    @staticmethod
    def expression(parts: Parts) -> Any:
        return operators.structured(parts[0]) if type(parts[0]) is list else parts[0]

    @staticmethod
    def joined(parts: Parts) -> Parts:
        left, token, right = parts
        flat: Parts = left if type(left) is list else [left]
        flat.append(Infix(token, token.value))
        flat += right if type(right) is list else [right]
        return flat

    @staticmethod
    def prefixed(parts: Parts) -> Parts:
        prefix, rest = parts
        if type(rest) is list and len(rest) > 100 * limits.NESTING:
            raise limits.too_deep(prefix.span)
        return [prefix, *rest] if type(rest) is list else parts

    @staticmethod
    def sign(parts: Parts) -> Prefix:
        word = "not" if parts[0].value == "~" else parts[0].value
        return Prefix(parts[0], word, operators.PREFIX[word])

    @staticmethod
    def branch(parts: Parts) -> Prefix:
        return Prefix(parts[0], "if", operators.OPEN, (parts[1], parts[3]))

    @staticmethod
    def quantifier(parts: Parts) -> Prefix:
        return Prefix(parts[0], parts[0].value, operators.OPEN, parts[1])

    @staticmethod
    def tight_quantifier(parts: Parts) -> Prefix:
        return Prefix(parts[0], parts[1].value, operators.NOT, parts[2])

    @staticmethod
    def binder(parts: Parts) -> tuple[tree.Name, tree.Node | None]:
        return _name(parts[0]), parts[2]

    @staticmethod
    def name(parts: Parts) -> tree.Node:
        return _name(parts[0])

    @staticmethod
    def number(parts: Parts) -> tree.Node:
        return tree.Number(parts[0], literal(parts[0].value), parts[0].value)

    @staticmethod
    def string(parts: Parts) -> tree.String:
        return tree.String(parts[0], unquoted(parts[0].value))

    @staticmethod
    def unknown(parts: Parts) -> tree.Node:
        return tree.Unknown(parts[0])

    @staticmethod
    def group(parts: Parts) -> tree.Node:
        start, items, end = parts
        if len(items) == 1 and not isinstance(items[0], tree.Generator | tree.Entry):
            return tree.Group(start.to(end), items[0])
        return tree.ListOf(start.to(end), items, is_round=True)

    @staticmethod
    def list_of(parts: Parts) -> tree.Node:
        return tree.ListOf(parts[0].to(parts[2]), parts[1] or [])

    @staticmethod
    def record(parts: Parts) -> tree.Node:
        return tree.RecordOf(parts[0].to(parts[2]), parts[1] or [])

    @staticmethod
    def match(parts: Parts) -> tree.Node:
        word, subjects, (rows, end) = parts
        return tree.Match(word.to(end), subjects, rows)

    @staticmethod
    def call(parts: Parts) -> tree.Node:
        callee, _, (args, bar, given), end = parts
        if isinstance(callee, tree.Using) and callee.options is None:
            if bar:
                raise ParseError("a backend takes only options", bar, "the evidence goes in the query's own brackets")
            return tree.Using(callee.span.to(end), callee.query, callee.backend, args or [])
        return tree.Call(callee.span.to(end), callee, args or [], given or [])

    @staticmethod
    def index(parts: Parts) -> tree.Node:
        return tree.Index(parts[0].span.to(parts[3]), parts[0], parts[2])

    @staticmethod
    def field(parts: Parts) -> tree.Node:
        return tree.Field(parts[0].span.to(parts[1]), parts[0], _name(parts[1]))

    @staticmethod
    def primed(parts: Parts) -> tree.Node:
        return tree.Primed(parts[0].span.to(parts[1]), parts[0])

    @staticmethod
    def using(parts: Parts) -> tree.Node:
        return tree.Using(parts[0].span.to(parts[2]), parts[0], _name(parts[2]))

    @staticmethod
    def generator(parts: Parts) -> tree.Node:
        return tree.Generator(_cover(*parts), parts[0], parts[1])

    @staticmethod
    def entry(parts: Parts) -> tree.Node:
        key, value, clauses = parts
        entry = tree.Entry(_cover(key, value), key, value)
        return Builder.generator([entry, clauses]) if clauses else entry

    @staticmethod
    def for_clause(parts: Parts) -> tree.Node:
        return tree.Clause(_cover(*parts), _name(parts[1]), parts[3])

    @staticmethod
    def if_clause(parts: Parts) -> tree.Node:
        return tree.Clause(_cover(*parts), None, parts[1])
