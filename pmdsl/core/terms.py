"""Terms: expressions over a model's variables, with every other name resolved. The IR holds these."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence

from pmdsl.core import limits
from pmdsl.core.distributions import DISTRIBUTIONS, capped
from pmdsl.core.errors import Error
from pmdsl.core.labels import Value
from pmdsl.core.operations import OPERATIONS, as_truth, describe, equal
from pmdsl.core.shapes import Distribution, Record
from pmdsl.core.source import Span

# Operators that take any number of arguments, in any grouping.
ASSOCIATIVE = frozenset({"+", "*", "min", "max", "and", "or", "xor"})


class Term:
    """`variables` lists the names that it mentions, in order of appearance."""

    __slots__ = ("depth", "size", "variables")
    description = "a formula of the model's variables"
    variables: tuple[str, ...]
    size: int
    depth: int


class Ref(Term):
    """A variable."""

    __slots__ = ("name",)

    def __init__(self, name: str) -> None:
        self.name = name
        self.variables = (name,)
        self.size = self.depth = 1


class Op(Term):
    """An operator or function on arguments, each a term or a known value.

    Besides the operations and the distributions there are:
    `if` (test, value, test, value, …, last value); `and` and `or`, which short-circuit (an `or`
    whose `keys` is "=>" was written as an implication);
    `match` (subjects, then one value a row; `keys` holds each row's labels, with None for `_`);
    `list`, whose items may be `when` (test, item); `record` (values; `keys` holds their domain);
    and, as evidence only, `do` (variable, label) and `likelihood` (variable, record).
    """

    __slots__ = ("args", "keys", "op", "span")

    def __init__(self, op: str, args: Sequence[Value], span: Span | None = None, keys: Value = None) -> None:
        self.op = op
        self.args = tuple(lifted(arg) for arg in args)
        self.span = span
        self.keys = keys
        terms = [arg for arg in self.args if isinstance(arg, Term)]
        self.variables = tuple({name: None for term in terms for name in term.variables})
        self.size = 1 + sum(term.size for term in terms)
        self.depth = 1 + max((term.depth for term in terms), default=0)
        limits.require(self.size, limits.FORMULA_PARTS, "parts in a formula", span)
        if self.depth > 2 * limits.NESTING:
            raise limits.too_deep(span)

    def over(self, args: Sequence[Value]) -> Op:
        """The same operator on other arguments."""
        return Op(self.op, args, self.span, self.keys)


# Among a term's variables, this says that it holds symbols of logic, which no evaluation can give values.
OPEN = "\ud800open"


class Open(Op):
    """A part of a logical sentence.

    `symbol` (arguments; `keys` is its name), `constant` and `variable` (`keys` is its name);
    `forall` and `exists` (the body; `keys` pairs each name with its finite set of labels, or with None);
    `exactly`, `at_most` and `at_least` (the number, a list); `distinct` (a list).
    """

    __slots__ = ()

    def __init__(self, op: str, args: Sequence[Value], span: Span | None = None, keys: Value = None) -> None:
        super().__init__(op, args, span, keys)
        bound = [name for name, _ in keys] if op in ("forall", "exists") else []
        self.variables = (OPEN, *(name for name in self.variables if name != OPEN and name not in bound))

    def over(self, args: Sequence[Value]) -> Op:
        return Open(self.op, args, self.span, self.keys)


_PLAIN = frozenset((bool, int, float, str))


def lifted(value: Value) -> Value:
    """A list or a record that holds terms, as one term. Any other value is returned as it is."""
    if type(value) is Record or (type(value) is tuple and not _PLAIN.issuperset(map(type, value))):
        items = [lifted(item) for item in (value if isinstance(value, tuple) else value.values)]
        if any(isinstance(item, Term) for item in items):
            return Op("list", items) if isinstance(value, tuple) else Op("record", items, keys=value.keys)
    return value


def is_op(value: Value, *ops: str) -> bool:
    return isinstance(value, Op) and value.op in ops


def mentioned(terms: Iterable[Value]) -> list[str]:
    return list(dict.fromkeys(name for term in terms for name in getattr(term, "variables", ())))


def substituted(term: Value, replace: Callable[[Ref], Value]) -> Value:
    """The term with each variable replaced."""
    if isinstance(term, Ref):
        return replace(term)
    return term.over([substituted(x, replace) for x in term.args]) if isinstance(term, Op) and term.variables else term


def with_branches(term: Value, replace: Callable[[Value], Value]) -> Value:
    """The term with each value that its `if`s and `match`es can choose replaced. Any other term is one branch."""
    if not is_op(term, "if", "match"):
        return replace(term)
    last = len(term.args) - 1
    places = range(last + 1 - len(term.keys), last + 1) if term.op == "match" else {*range(1, last, 2), last}
    return term.over([with_branches(x, replace) if at in places else x for at, x in enumerate(term.args)])


def branches(term: Value) -> list[Value]:
    found: list[Value] = []
    with_branches(term, found.append)
    return found


def settled(value: Value) -> Value:
    """The value of a term that mentions no variable, such as `binomial(3, 0.5)`."""
    return evaluate(value, {}) if isinstance(value, Term) and not value.variables else value


def evaluate(term: Value, known: Mapping[str, Value]) -> Value:
    """The term's exact value, given its variables' values. This defines what terms mean."""
    if not isinstance(term, Op):
        return known[term.name] if isinstance(term, Ref) else term
    op, args = term.op, term.args
    try:
        if op == "if":
            for test, value in zip(args[::2], args[1::2], strict=False):
                if as_truth(evaluate(test, known)):
                    return evaluate(value, known)
            return evaluate(args[-1], known)
        if op in ("and", "or"):
            return (all if op == "and" else any)(as_truth(evaluate(arg, known)) for arg in args)
        if op == "when":
            return evaluate(args[1], known) if as_truth(evaluate(args[0], known)) else ABSENT
        if op == "match":
            width = len(args) - len(term.keys)
            subjects = [evaluate(arg, known) for arg in args[:width]]
            return evaluate(args[width + matching_row(term.keys, subjects)], known)
        return apply(op, [evaluate(arg, known) for arg in args], term.keys)
    except Error as error:
        raise error.at(term.span) from None


class _Absent:
    description = "a choice among no items"


# What a `when` gives if its test fails. A list leaves it out.
ABSENT = _Absent()


def apply(op: str, values: Sequence[Value], keys: Value = None) -> Value:
    """An operator that needs all its arguments, on known values."""
    if op == "list":
        return tuple(value for value in values if value is not ABSENT)
    if op == "record":
        return Record(keys, tuple(values))
    if op in ("min", "max"):
        if values and not (values := [value for value in values if value is not ABSENT]):
            return ABSENT
        if op == "min" and len(values) == 2 and sum(isinstance(value, Distribution) for value in values) == 1:
            return capped(*sorted(values, key=lambda value: not isinstance(value, Distribution)))
    if op in ("do", "likelihood"):
        raise Error(f"`{op}` is evidence, so it stands alone after the bar", hint=f"write `P(X | {op}(…), Y)`")
    return (OPERATIONS.get(op) or DISTRIBUTIONS[op])(*values)


def matching_row(keys: Sequence[Sequence[Value]], subjects: Sequence[Value]) -> int:
    for row, labels in enumerate(keys):
        if all(label is None or equal(subject, label) for subject, label in zip(subjects, labels, strict=True)):
            return row
    raise Error(f"no row matches {', '.join(map(describe, subjects))}", hint="add that row, or a last row of `_`")
