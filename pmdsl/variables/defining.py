"""Make a variable from the term after its `~` or `:=`: compiled to tables if it can be, and checked if not."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from pmdsl.core import limits
from pmdsl.core.context import Context
from pmdsl.core.distributions import DISTRIBUTIONS
from pmdsl.core.errors import Error
from pmdsl.core.families import CONTINUOUS, FAMILIES, Continuous
from pmdsl.core.labels import REAL, Domain, Value
from pmdsl.core.operations import as_integer
from pmdsl.core.terms import Op, Term, branches, is_op, with_branches
from pmdsl.variables import rows
from pmdsl.variables.circuit import Circuit, raise_if_undefined
from pmdsl.variables.model import Formula, Lookup, Sparse, Table, Variable

TRUTHS = ("=", "!=", "<", "<=", ">", ">=", "in", "not", "and", "or", "xor", "<=>")
_NARROW_COUNT = 64


def defined(
    name: str,
    term: Value,
    is_random: bool,
    declared: Domain | None,
    domain_of: Callable[[str], Domain],
    context: Context,
    is_partial: bool = False,
) -> Variable:
    parents = term.variables if isinstance(term, Term) else ()
    circuit = Circuit(name, domain_of, context)
    circuit.is_partial = is_partial
    if declared is REAL or _is_continuous(term) or any(domain_of(parent).is_real for parent in parents):
        term = with_branches(term, lambda x: Op(x.op, x.arguments) if isinstance(x, Continuous) else x)
        domain = _untabulated_domain(name, term, is_random, declared, circuit)
        return Variable(name, domain, parents, Formula(term, is_random, declared is not None, ()))
    last = (circuit.draw if is_random else circuit.function)(term, declared)
    return Variable(name, last.domain, parents, Formula(term, is_random, declared is not None, (*circuit.steps, last)))


def has_density(variable: Variable) -> bool:
    """Whether it is continuous in earnest. A count whose rate is continuous has no list of values either."""
    leaves = branches(getattr(variable.rule, "term", None))
    return variable.domain.is_real and not all(is_op(x, *FAMILIES) and FAMILIES[x.op].is_count for x in leaves)


def is_cut(variable: Variable) -> bool:
    """Whether its table lacks an endless tail."""
    return any(getattr(step.rule, "is_cut", False) for step in getattr(variable.rule, "steps", ()))


def is_wide_count(variable: Variable) -> bool:
    """Whether it is a count whose table was cut short or may hold chances too small for floats."""
    leaves = branches(getattr(variable.rule, "term", None))
    is_count = all(is_op(leaf, *FAMILIES) or type(leaf) is int for leaf in leaves) and any(
        is_op(x, *FAMILIES) for x in leaves
    )
    return is_count and (is_cut(variable) or variable.domain.size > _NARROW_COUNT)


def is_partial(variable: Variable) -> bool:
    """Whether it is undefined for some values of its parents."""
    tables = [step.rule for step in getattr(variable.rule, "steps", ())]
    return any(
        x.values.min() < 0 if isinstance(x, Lookup) else isinstance(x, Sparse) and not np.diff(x.starts).all()
        for x in tables
    )


def filled(variable: Variable) -> Variable:
    """The variable with whole tables, which give its first value wherever it is undefined."""
    rule = variable.rule
    if isinstance(rule, Formula) and any(isinstance(step.rule, Sparse) for step in rule.steps) | is_partial(variable):
        return variable._replace(rule=rule._replace(steps=tuple(map(filled, rule.steps))))
    if isinstance(rule, Lookup):
        return variable._replace(rule=Lookup(np.maximum(rule.values, 0)))
    if not isinstance(rule, Sparse):
        return variable
    widths = np.diff(rule.starts)
    limits.require(len(widths) * variable.domain.size, limits.TABLE_CELLS, "cells in a table", variable.span)
    table = np.zeros((len(widths), variable.domain.size))
    table[np.arange(len(widths)).repeat(widths), rule.positions], table[widths == 0, 0] = rule.chances, 1
    return variable._replace(rule=Table(table, table, is_cut=rule.is_cut))


def _is_continuous(value: Value) -> bool:
    return isinstance(value, Continuous) or (
        isinstance(value, Op) and (value.op in CONTINUOUS or any(map(_is_continuous, value.args)))
    )


def _is_draw(branch: Value) -> bool:
    return is_op(branch, *DISTRIBUTIONS, "record") or rows.is_distribution(branch)


def _untabulated_domain(name: str, term: Value, is_random: bool, declared: Domain | None, circuit: Circuit) -> Domain:
    leaves = branches(term)
    for leaf in leaves:
        if isinstance(leaf, Op) and any(map(_is_continuous, leaf.args)):
            hint = "give each draw a name, as in `Noise ~ normal(0, 1)`, or move the sum inside: `normal(X + 1, 2)`"
            raise Error("a distribution is not a number, so it cannot be part of a formula", leaf.span, hint)
    if any(map(_is_draw, leaves)) != is_random:
        if is_random:
            raise Error("`~` needs a distribution, and this gives plain values", hint="for a function write `:=`")
        raise Error("`:=` gives one value, and this is not one", hint=f"to draw from it, write `{name} ~ …`")
    is_continuous = any(is_op(leaf, *CONTINUOUS) for leaf in leaves)
    if declared and not declared.is_real and is_continuous:
        raise Error(f"`{name}` has a list of values, and this is continuous", hint=f"declare `var {name}: real`")
    if declared and not declared.is_real:
        return declared
    outcomes = [None if is_op(leaf, *CONTINUOUS) else _outcomes(leaf, circuit) for leaf in leaves]
    listed = [value for values in outcomes for value in values or ()]
    if declared is None and None not in outcomes:
        return rows.domain_of(listed, name)
    if listed and not (domain := rows.domain_of(listed, name)).is_numeric:
        raise Error(f"`{name}` is a number, so it cannot be `{domain.texts[0]}`")
    return REAL


def _outcomes(leaf: Value, circuit: Circuit) -> list[Value] | None:
    """What a branch can give, as values or distributions. None if that is any number."""
    if is_op(leaf, *TRUTHS, "bernoulli", "noisy_or"):
        return [True, False]
    if is_op(leaf, "record"):
        return list(leaf.keys.labels)
    if is_op(leaf, "binomial") and not isinstance(leaf.args[0], Term):
        return list(range(as_integer(leaf.args[0]) + 1))
    if is_op(leaf, "poisson", "geometric") or any(circuit.domain(x).is_real for x in getattr(leaf, "variables", ())):
        return None
    return list(map(raise_if_undefined, circuit.tabulate(leaf)[1]))
