"""The syntax tree. Every node has a span, and the comments are kept beside the statements."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TypeAlias, TypeVar, dataclass_transform

from pmdsl.core.errors import Error
from pmdsl.core.source import Span

Class = TypeVar("Class", bound=type)


@dataclass_transform(eq_default=False)
def _node(cls: Class) -> Class:
    # Generating comparisons and reprs for every class would add to each start-up.
    dataclass(eq=False, repr=False)(cls)
    return cls


@_node
class Node:
    span: Span


Expression: TypeAlias = Node
Statement: TypeAlias = Node


@_node
class Name(Node):
    text: str


@_node
class Number(Node):
    value: int | Fraction
    text: str


@_node
class String(Node):
    value: str
    is_block: bool = False  # to be printed in triple quotes, a line each


class Unknown(Node):
    """`?`"""


@_node
class Group(Node):
    """An expression in round brackets."""

    inner: Expression


@_node
class ListOf(Node):
    """`[a, b]`, or `(a, b)`."""

    items: Sequence[Expression]
    is_round: bool = False


@_node
class RecordOf(Node):
    items: Sequence[Expression]


@_node
class Entry(Node):
    """`key: value`, in a record or a call."""

    key: Expression
    value: Expression


@_node
class Clause(Node):
    """`for name in value`, or `if value` when there is no name."""

    name: Name | None
    value: Expression


@_node
class Generator(Node):
    item: Expression
    clauses: Sequence[Clause]


@_node
class Call(Node):
    """`callee(args | given)`"""

    callee: Expression
    args: Sequence[Expression]
    given: Sequence[Expression] = ()


@_node
class Index(Node):
    holder: Expression
    indices: Sequence[Expression]


@_node
class Field(Node):
    holder: Expression
    name: Name


@_node
class Primed(Node):
    variable: Expression


@_node
class Using(Node):
    query: Expression
    backend: Name
    options: Sequence[Expression] | None = None


@_node
class Unary(Node):
    op: str
    operand: Expression


@_node
class Chain(Node):
    """Operands joined by operators of one precedence, each in its first spelling."""

    ops: Sequence[str]
    operands: Sequence[Expression]


@_node
class If(Node):
    branches: Sequence[tuple[Expression, Expression]]
    otherwise: Expression


@_node
class Quantifier(Node):
    """A name with no range takes the next one's, as in `forall x, y in S`."""

    word: str
    binders: Sequence[tuple[Name, Expression | None]]
    body: Expression


@_node
class Row(Node):
    keys: Sequence[Expression]
    values: Sequence[Expression]


class PlainRows(Node):
    """A run of rows of bare labels and numbers, left as text because large tables are made of them."""


@_node
class Match(Node):
    subjects: Sequence[Expression]
    rows: Sequence[Row | PlainRows | Broken]


@_node
class Model(Node):
    kind: str
    name: Name
    body: Sequence[Statement]


@_node
class Import(Node):
    path: String
    name: Name | None


@_node
class Let(Node):
    name: Name
    parameters: Sequence[Name] | None
    value: Expression


@_node
class For(Node):
    name: Name
    values: Expression
    body: Sequence[Statement]


@_node
class Use(Node):
    name: Name


@_node
class Declaration(Node):
    """`var X, Y: a, b`, and the same with `type`, `action`, `player` and the like."""

    word: str
    names: Sequence[Expression]
    values: Sequence[Expression] | None


@_node
class Schema(Node):
    """`action Name(parameters) { … }`"""

    word: str
    head: Expression
    body: Sequence[Statement]


@_node
class Directive(Node):
    """A word and its expressions: `assert x`, `observe a, b`, `terminal test worth x` and the like."""

    word: str
    args: Sequence[Expression]
    worth: Expression | None = None


@_node
class Refinement(Node):
    """`refine Step, Step when test`"""

    steps: Sequence[Expression]
    when: Expression | None


@_node
class Payoff(Node):
    player: Expression
    value: Expression


@_node
class ExpressionStatement(Node):
    value: Expression


@_node
class TableStatement(Node):
    head: Expression
    rows: Sequence[Row | PlainRows | Broken]


@_node
class Definition(Node):
    """`target ~ value` or `target := value`."""

    target: Expression
    op: str
    value: Expression


@_node
class Choice(Node):
    player: Expression
    variable: Expression
    values: Sequence[Expression]
    knowing: Sequence[Expression] | None
    when: Expression | None


@_node
class Production(Node):
    """A grammar's rules for one symbol. Each alternative is its symbols and its probability."""

    symbol: Expression
    alternatives: Sequence[tuple[Sequence[Expression], Expression | None]]


@_node
class Rule(Node):
    """`chance :: head if body`"""

    chance: Expression | None
    head: Expression
    body: Expression | None


class Broken(Node):
    """A statement or a row that had a syntax error, which has been reported."""


@_node
class Module:
    statements: Sequence[Statement]
    comments: Sequence[Span]
    errors: Sequence[Error]


def walk(root: Node) -> Iterator[Node]:
    """The node and everything in it."""
    stack: list[object] = [root]
    while stack:
        part = stack.pop()
        if isinstance(part, Node):
            yield part
            stack += vars(part).values()
        elif isinstance(part, list | tuple):
            stack += part
