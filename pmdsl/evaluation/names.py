"""Decide what a bare name means: a binding, a variable or a label."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import TYPE_CHECKING

from pmdsl.core.errors import Error, listing, unknown
from pmdsl.core.labels import Domain, Value, Word, indexed_name, is_number, label_text
from pmdsl.core.operations import describe, equal
from pmdsl.core.source import Span
from pmdsl.core.terms import Op, Ref, Term
from pmdsl.evaluation.scope import Binding, Scope
from pmdsl.syntax import tree

if TYPE_CHECKING:
    from pmdsl.evaluation.evaluator import Evaluator

_ROLES = {"let": "a `let` name", "label": "a label of a type", "type": "a type", "model": "a model"}
_ROLES |= {"const": "a constant", "loop": "a loop's name", "parameter": "a parameter"}


def look_up(evaluator: Evaluator, node: tree.Name, scope: Scope, may_be_label: bool) -> Value:
    name, vocabulary = node.text, evaluator.vocabulary
    if name in ("true", "false"):
        return name == "true"
    binding = scope.find(name)
    is_variable = name in vocabulary.domains or name in vocabulary.families
    if binding and is_variable and evaluator.is_inside and not binding.is_local:
        if binding.role != "model":
            raise clash(name, binding, node.span)
        binding = None
    if not binding and not is_variable:
        binding = vocabulary.constants.names.get(name)
    if binding and binding.role == "const" and not evaluator.is_inside:
        return name
    if binding and binding.role == "model" and evaluator.is_inside and (symbol := vocabulary.name(name, node.span)):
        return symbol
    if binding:
        value = binding.get()
        evaluator.answers += binding.answers
        return value
    if is_variable:
        return Ref(name) if name in vocabulary.domains else tuple(map(Ref, vocabulary.families[name]))
    if evaluator.is_inside and name not in vocabulary.owners and (symbol := vocabulary.name(name, node.span)):
        return symbol
    if name == "uniform":
        return Op(name, (), node.span)
    if name in vocabulary.owners:
        return name
    word = Word(name)
    word.error = lambda: unknown_name(node, chain(scope, vocabulary.domains, vocabulary.families, vocabulary.owners))
    if not may_be_label and evaluator.current and name in evaluator.current.queries and not evaluator.is_inside:
        raise Error(f"`{name}` is a query", node.span, f"it is written `{evaluator.current.queries[name].usage}`")
    if not may_be_label:
        raise word.error()
    return word


def clash(name: str, binding: Binding, span: Span) -> Error:
    return Error(f"`{name}` is both a variable and {_ROLES[binding.role]}", span, "rename one of them")


def unknown_name(node: tree.Name, known: Iterable[str], what: str = "name") -> Error:
    error = unknown(what, node.text, [*known, "true", "false"], node.span)
    if not (error.hint or "").startswith("did you mean"):
        error.hint = "`_` matches anything only in a row's key" if node.text == "_" else None
    return error


def value_for(evaluator: Evaluator, node: tree.Expression, scope: Scope, domain: Domain, in_key: bool = False) -> Value:
    """Evaluate an expression that stands beside a variable, where a value of that variable wins over a `let`."""
    if isinstance(node, tree.Chain) and node.span.end - node.span.start < 80 and node.span.text in domain.positions:
        # A label such as 5-12 or Asy/Patch, written without its quotes.
        return domain.labels[domain.positions[node.span.text]]
    if not isinstance(node, tree.Name) or node.text not in domain.positions:
        return evaluator.value(node, scope, may_be_label=True)
    label, binding = domain.labels[domain.positions[node.text]], scope.find(node.text)
    if binding and binding.is_local and not equal(binding.value, label):
        other = _ROLES[binding.role]
    elif not in_key and node.text in evaluator.vocabulary.domains:
        other = "a variable"
    else:
        return label
    hint = f'write "{node.text}" for the value, or ({node.text}) for the other'
    raise Error(f"`{node.text}` is both a value here and {other}", node.span, hint)


def own_label(value: Value, domain: Domain, owner: str, span: Span) -> Value:
    """The domain's own spelling of a value. A number outside a domain of numbers is merely never equal."""
    if isinstance(value, Term) or (is_number(value) and domain.find(value) is None and domain.is_numeric):
        return value
    if not isinstance(value, str | bool) and not is_number(value):
        raise Error(f"`{owner}` takes one value, and this is {describe(value)}", span, "for any of several, use `in`")
    return domain.own(value, owner, span)


def member(evaluator: Evaluator, family: str, indices: Sequence[Value], span: Span) -> Value:
    """An indexed variable. An index that is itself a variable selects among them."""
    vocabulary = evaluator.vocabulary
    for place, index in enumerate(indices):
        if isinstance(index, Term):
            labels = evaluator.possible_values(index)
            members = [
                member(evaluator, family, [*indices[:place], label, *indices[place + 1 :]], span) for label in labels
            ]
            return Op("match", [index, *members], span, [(label,) for label in labels])
    name = indexed_name(family, indices)
    if name in vocabulary.domains:
        return Ref(name)
    error = unknown("variable", name, vocabulary.families[family], span)
    if all(map(is_number, indices)):
        known = vocabulary.families[family]
        error.hint = f"there are {known[0]} to {known[-1]}" if len(known) > 3 else f"there are {listing(known)}"
    raise error


def not_a_formula(evaluator: Evaluator, value: Value, span: Span) -> Error:
    """The error for a known value where a formula or a variable should be."""
    if isinstance(value, Word):
        return value.error()
    if isinstance(value, str) and (owner := evaluator.vocabulary.owners.get(value)):
        return Error(f"`{value}` is a value, not a variable", span, f"write `{owner} = {label_text(value)}`")
    return Error(f"expected a variable or a formula, but this is {describe(value)}", span)
