"""Recognise terms and rules that are linear in some unknown numbers, with Gaussian noise."""

from __future__ import annotations

from collections.abc import Container
from typing import NamedTuple

from pmdsl.core.distributions import DISTRIBUTIONS
from pmdsl.core.labels import Value
from pmdsl.core.terms import Op, Ref, branches, is_op, with_branches
from pmdsl.variables.model import Formula, Variable
from pmdsl.variables.rows import is_distribution


class Linear(NamedTuple):
    """Σ slope × variable + offset + sd × a standard normal draw. Each part is a term over what is known."""

    slopes: dict[str, Value]
    offset: Value
    sd: Value = 0


def linear_rule(variable: Variable, unknown: Container[str]) -> Linear | None:
    rule = variable.rule
    if not isinstance(rule, Formula) or not variable.domain.is_real:
        return None
    for leaf in branches(rule.term) if rule.is_random else ():
        if not is_op(leaf, "normal") and (is_distribution(leaf) or is_op(leaf, *DISTRIBUTIONS, "record")):
            return None
    sd = with_branches(rule.term, lambda leaf: leaf.args[1] if is_op(leaf, "normal") else 0)
    mean = linear(with_branches(rule.term, lambda leaf: leaf.args[0] if is_op(leaf, "normal") else leaf), unknown)
    return None if mean is None or _mentions(sd, unknown) else mean._replace(sd=sd)


def linear(term: Value, unknown: Container[str]) -> Linear | None:
    if not _mentions(term, unknown):
        return Linear({}, term)
    if isinstance(term, Ref):
        return Linear({term.name: 1}, 0)
    if is_op(term, "if", "match"):
        parts = [linear(leaf, unknown) for leaf in branches(term)]
        is_linear = not _mentions(with_branches(term, lambda _: 0), unknown)
    else:
        parts = [linear(arg, unknown) for arg in term.args]
        open_places = [place for place, arg in enumerate(term.args) if _mentions(arg, unknown)]
        is_linear = (
            term.op in ("+", "neg") or (term.op, len(open_places)) == ("*", 1) or (term.op, open_places) == ("/", [0])
        )
    forms = [part for part in parts if part is not None]
    if not is_linear or len(forms) < len(parts):
        return None

    def combined(name: str | None) -> Value:
        is_factor = term.op in ("*", "/")
        own = [x.offset if name is None or (is_factor and not x.slopes) else x.slopes.get(name, 0) for x in forms]
        if is_op(term, "if", "match"):
            values = iter(own)
            return with_branches(term, lambda _: next(values))
        own = [part for part in own if part != 0] if term.op == "+" else own
        return own[0] if term.op == "+" and len(own) == 1 else Op(term.op, own, term.span)

    return Linear({name: combined(name) for name in term.variables if name in unknown}, combined(None))


def _mentions(term: Value, unknown: Container[str]) -> bool:
    return any(name in unknown for name in getattr(term, "variables", ()))
