"""The built-in functions and distributions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from pmdsl.core import limits
from pmdsl.core.errors import Error, count, unknown
from pmdsl.core.families import CONTINUOUS, FAMILIES
from pmdsl.core.labels import Value, is_number
from pmdsl.core.operations import OPERATIONS, as_number
from pmdsl.core.series import Series
from pmdsl.core.shapes import Record
from pmdsl.core.terms import Op, Ref, Term, is_op, lifted, settled
from pmdsl.evaluation.formulas import combine, connect, is_symbolic, unguarded
from pmdsl.evaluation.scope import Scope
from pmdsl.syntax import tree

if TYPE_CHECKING:
    from pmdsl.evaluation.evaluator import Evaluator


_NAMED = {
    "uniform": "uniform(low: 0, high: 1)",
    "exponential": "exponential(rate: 2)` or `exponential(scale: 0.5)",
    "gamma": "gamma(3, rate: 2)` or `gamma(3, scale: 0.5)",
}


class Builtin(NamedTuple):
    usage: str
    summary: str
    call: Callable[[Evaluator, str, tree.Call, Scope], Value]


def arguments(node: tree.Call, name: str, parameters: Sequence[str], optional: int = 0) -> list[tree.Expression]:
    """The call's arguments in the order of the parameters, whether they were named or not."""
    bound: dict[str, tree.Expression] = {}
    usage = f"it is written `{name}({', '.join(parameters)})`"
    for place, arg in enumerate(node.args):
        if isinstance(arg, tree.Entry):
            parameter = arg.key.span.text
            if parameter not in parameters:
                raise unknown("argument", parameter, parameters, arg.key.span, f" of `{name}`")
        elif place < len(parameters):
            parameter = parameters[place]
        else:
            raise Error(f"`{name}` takes {count(len(parameters), 'argument')}, not {len(node.args)}", node.span, usage)
        if parameter in bound:
            raise Error(f"`{parameter}` is given twice", arg.span, usage)
        bound[parameter] = arg.value if isinstance(arg, tree.Entry) else arg
    for parameter in parameters[: len(parameters) - optional]:
        if parameter not in bound:
            raise Error(f"`{name}` is missing its `{parameter}`", node.span, usage)
    return [bound[parameter] for parameter in parameters if parameter in bound]


def whole_number(number: Value, name: str, least: int) -> int:
    """A query's argument, checked."""
    if not is_number(number) or not least <= number < 2**63 or number != int(number):
        raise Error(f"`{name}` is a whole number, {least} or more")
    return int(number)


def _flat(evaluator: Evaluator, node: tree.Call, scope: Scope, may_be_label: bool = False) -> list[Value]:
    """The arguments, with each list's items and each record's values in its place."""
    items: list[Value] = []
    for value in evaluator.items(node.args, scope, may_be_label):
        value = value.values if isinstance(value, Record) else value
        items += value if isinstance(value, tuple | list | range | Series) else [value]
    return items


def _fixed(*parameters: str, optional: int = 0) -> Callable[[Evaluator, str, tree.Call, Scope], Value]:
    def call(evaluator: Evaluator, name: str, node: tree.Call, scope: Scope) -> Value:
        return combine(name, evaluator.values(arguments(node, name, parameters, optional), scope), node.span)

    return call


def _fold(evaluator: Evaluator, name: str, node: tree.Call, scope: Scope) -> Value:
    op, neutral = {"sum": ("+", 0), "prod": ("*", 1), "any": ("or", False), "all": ("and", True)}[name]
    items = [unguarded(item, neutral, node.span) for item in _flat(evaluator, node, scope)]
    return (connect if op in ("and", "or") else combine)(op, items, node.span)


def _extreme(evaluator: Evaluator, name: str, node: tree.Call, scope: Scope) -> Value:
    items = _flat(evaluator, node, scope)
    return combine(name, items, node.span) if len(items) != 1 or is_symbolic(items[0]) else as_number(settled(items[0]))


def _length(evaluator: Evaluator, name: str, node: tree.Call, scope: Scope) -> Value:
    value = evaluator.value(arguments(node, name, ["list"])[0], scope)
    if isinstance(value, tuple):
        return combine("+", [item.args[0] if is_op(item, "when") else 1 for item in value], node.span)
    return combine(name, [value], node.span)


def _distribution(*parameters: str) -> Callable[[Evaluator, str, tree.Call, Scope], Value]:
    def call(evaluator: Evaluator, name: str, node: tree.Call, scope: Scope) -> Value:
        return Op(name, evaluator.values(arguments(node, name, parameters), scope), node.span)

    return call


def _continuous(evaluator: Evaluator, name: str, node: tree.Call, scope: Scope) -> Value:
    named = [arg.key.span.text for arg in node.args if isinstance(arg, tree.Entry)]
    ops = [op for op in CONTINUOUS if FAMILIES[op].name == name]
    op = next((op for op in ops if FAMILIES[op].parameters[-1] in named), ops[0])
    nodes = arguments(node, name, FAMILIES[op].parameters)
    if not {*FAMILIES[op].parameters[FAMILIES[op].first_named :]} <= {*named}:
        raise Error(f"`{name}` needs its parameters by name", hint=f"write `{_NAMED[name]}`")
    term = Op(op, evaluator.values(nodes, scope), node.span)
    settled(term)
    return term


def _uniform(evaluator: Evaluator, name: str, node: tree.Call, scope: Scope) -> Value:
    if any(isinstance(arg, tree.Entry) for arg in node.args):
        return _continuous(evaluator, name, node, scope)
    items = evaluator.items(node.args, scope, may_be_label=True)
    if len(node.args) == 2 and all(map(is_number, items)) and not any(isinstance(a, tree.Generator) for a in node.args):
        low, high = (arg.span.text for arg in node.args)
        hint = f"write `uniform({low}..{high})` for the integers between, or `uniform([{low}, {high}])` for these two"
        hint += f"; for any number between, `uniform(low: {low}, high: {high})`"
        raise Error("two numbers could be the ends of a range, or the only values", hint=hint)
    if len(items) == 1 and (isinstance(items[0], tuple | range) or is_op(items[0], "..", "if", "match", "item")):
        return Op(name, items, node.span)
    return Op(name, [tuple(items)] if node.args else [], node.span)


def _noisy(evaluator: Evaluator, name: str, node: tree.Call, scope: Scope) -> Value:
    args: list[Value] = []
    for entry, inner in evaluator.entries(node.args, scope):
        is_leak = isinstance(entry.key, tree.Name) and entry.key.text == "leak"
        if entry.key.span.text in ("Leak", "LEAK") and entry.key.span.text not in evaluator.vocabulary.domains:
            raise unknown("cause", entry.key.span.text, ["leak"], entry.key.span)
        if is_leak and "leak" in evaluator.vocabulary.domains:
            raise Error("`leak` is both an option and a variable", entry.key.span, "for the variable, write (leak)")
        args += [is_leak or evaluator.truth(entry.key, inner), evaluator.value(entry.value, inner, name == "noisy_max")]
    return Op(name, args, node.span)


def assignment(term: Value) -> tuple[str, Value] | None:
    """The variable and value of `X = x`, `X` or `not X`."""
    if isinstance(term, Ref):
        return term.name, True
    if is_op(term, "not", "=") and isinstance(term.args[0], Ref) and not isinstance(term.args[-1], Op):
        if term.op == "not":
            return term.args[0].name, False
        if not isinstance(term.args[1], Term):
            return term.args[0].name, term.args[1]
    return None


def _do(evaluator: Evaluator, name: str, node: tree.Call, scope: Scope) -> Value:
    settings = []
    for value in _flat(evaluator, node, scope):
        for part in value.args if is_op(value, "and") else [value]:
            if (setting := assignment(part)) is None:
                raise Error("`do` sets variables to values", node.span, "write `do(X = x)`")
            domain = evaluator.vocabulary.domain(setting[0])
            if isinstance(part, Ref) and domain.true_at is None:
                raise Error(f"`do` needs a value for `{part.name}`", hint=f"write `do({part.name} = {domain.example})`")
            label = domain.own(setting[1], setting[0])
            settings.append(Op(name, (Ref(setting[0]), label), node.span))
    return connect("and", settings, node.span)


def _likelihood(evaluator: Evaluator, name: str, node: tree.Call, scope: Scope) -> Value:
    variable_node, weights_node = arguments(node, name, ["variable", "weights"])
    variable, weights = evaluator.value(variable_node, scope), evaluator.known(weights_node, scope)
    if not isinstance(variable, Ref) or not isinstance(weights, Record | tuple):
        raise Error("`likelihood` takes a variable and its weights", hint="write `likelihood(X, {a: 0.8, b: 0.2})`")
    domain = evaluator.vocabulary.domain(variable.name)
    if isinstance(weights, tuple):
        if len(weights) != domain.size:
            raise Error(f"`{variable.name}` has {count(domain.size, 'value')}, not {len(weights)}", weights_node.span)
        weights = Record(domain, weights)
    numbers: list[Value] = [0] * domain.size
    for label, weight in weights.items():
        numbers[domain.position(label, variable.name, weights_node.span)] = as_number(weight)
    if not all(0 <= weight < 1e300 for weight in numbers):
        raise Error("a weight is a finite number, 0 or more", weights_node.span)
    return Op(name, (variable, lifted(Record(domain, tuple(numbers)))), node.span)


def _read(evaluator: Evaluator, name: str, node: tree.Call, scope: Scope) -> Value:
    from pmdsl.data.reading import read

    path = evaluator.known(arguments(node, name, ["path"])[0], scope)
    if not isinstance(path, str):
        raise Error("`read` takes a path in quotes", hint='write `read("data.csv")`')
    return read(Path(node.span.source.name).parent / path, evaluator.context)


def _between(evaluator: Evaluator, name: str, node: tree.Call, scope: Scope) -> Value:
    low, high, *rest = (evaluator.known(arg, scope) for arg in arguments(node, name, ["low", "high", "n"], optional=1))
    gaps = whole_number(rest[0] if rest else 21, "n", 2) - 1
    limits.require(gaps, limits.LISTED, "numbers in between")
    low, high = as_number(low), as_number(high)
    return tuple(OPERATIONS["/"](low * (gaps - place) + high * place, gaps) for place in range(gaps + 1))


def _sweep(evaluator: Evaluator, name: str, node: tree.Call, scope: Scope) -> Value:
    from pmdsl.evaluation.sweep import sweep

    return sweep(evaluator, node, scope)


_TABLE: list[tuple[str, str, Callable[[Evaluator, str, tree.Call, Scope], Value]]] = [
    ("sum(x, …)", "the total; true counts as 1", _fold),
    ("prod(x, …)", "the product", _fold),
    ("any(test, …)", "whether one is true", _fold),
    ("all(test, …)", "whether every one is true", _fold),
    ("min(x, …)", "the smallest; `min(poisson(3), 10)` puts the tail on 10", _extreme),
    ("max(x, …)", "the largest", _extreme),
    ("len(list)", "the number of items", _length),
    ("abs(x)", "the size of a number", _fixed("x")),
    ("floor(x)", "rounded down", _fixed("x")),
    ("ceil(x)", "rounded up", _fixed("x")),
    ("round(x, digits)", "rounded, with halves away from 0", _fixed("x", "digits", optional=1)),
    ("sqrt(x)", "the square root", _fixed("x")),
    ("exp(x)", "e to the power x", _fixed("x")),
    ("log(x, base)", "the logarithm, natural unless a base is given", _fixed("x", "base", optional=1)),
    ("sin(x)", "the sine, of radians", _fixed("x")),
    ("cos(x)", "the cosine, of radians", _fixed("x")),
    ("between(low, high, n)", "n evenly spaced numbers, by default 21, with both ends", _between),
    ("sweep(query, name: values)", "a table of the answer at each value of a `let`; it draws as a plot", _sweep),
    ('read("path")', "a table (CSV, TSV), a sequence (FASTA), tagged sentences (CoNLL-U) or text", _read),
    (
        "uniform(value, …)",
        "equally likely values; bare, the declared domain; `uniform(low: 0, high: 1)` is continuous",
        _uniform,
    ),
    ("bernoulli(p)", "true with probability p", _distribution("p")),
    ("binomial(n, p)", "the successes in n trials", _distribution("n", "p")),
    ("poisson(rate)", "a count with this mean", _distribution("rate")),
    ("geometric(p)", "the trial of the first success, from 1", _distribution("p")),
    ("normal(mean, sd)", "a bell curve; the second number is the standard deviation", _continuous),
    ("exponential(rate: r)", "a waiting time; or give its mean, as `scale:`", _continuous),
    ("gamma(shape, rate: r)", "a positive amount; or give `scale:`, which is 1 / rate", _continuous),
    ("beta(a, b)", "a share between 0 and 1", _continuous),
    ("noisy_or(cause: p, …, leak: p)", "true if any cause that is present takes effect", _noisy),
    ("noisy_max(cause: row, …, leak: row)", "the largest effect of the causes that are present", _noisy),
    ("do(X = x)", "evidence that sets X and cuts it from its parents", _do),
    ("likelihood(X, {value: weight})", "soft evidence; a value left out has weight 0", _likelihood),
]
BUILTINS = {usage.partition("(")[0]: Builtin(usage, summary, call) for usage, summary, call in _TABLE}
