"""Make a variable from the term after its `~` or `:=`: compiled to tables if it can be, and checked if not."""

from __future__ import annotations

from collections.abc import Callable

from pmdsl.core.context import Context
from pmdsl.core.distributions import DISTRIBUTIONS
from pmdsl.core.errors import Error
from pmdsl.core.families import CONTINUOUS, FAMILIES, Continuous
from pmdsl.core.labels import REAL, Domain, Value
from pmdsl.core.operations import as_integer
from pmdsl.core.terms import Op, Term, branches, is_op, with_branches
from pmdsl.variables import rows
from pmdsl.variables.circuit import Circuit, raise_if_undefined
from pmdsl.variables.model import Formula, Variable

TRUTHS = ("=", "!=", "<", "<=", ">", ">=", "in", "not", "and", "or", "xor", "<=>")


def defined(
    name: str,
    term: Value,
    is_random: bool,
    declared: Domain | None,
    domain_of: Callable[[str], Domain],
    context: Context,
) -> Variable:
    parents = term.variables if isinstance(term, Term) else ()
    circuit = Circuit(name, domain_of, context)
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


def is_endless(variable: Variable) -> bool:
    """Whether it is a count whose table was cut short."""
    rule = variable.rule
    is_cut = isinstance(rule, Formula) and bool(rule.steps) and getattr(rule.steps[-1].rule, "is_cut", False)
    return is_cut and all(is_op(leaf, *FAMILIES) for leaf in branches(getattr(rule, "term", None)))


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
