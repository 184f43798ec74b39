"""Say why a rule is undefined on some path."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

from pmdsl.core.arrays import Ints
from pmdsl.core.context import Context
from pmdsl.core.errors import Error
from pmdsl.core.labels import Domain, label_text
from pmdsl.core.terms import evaluate
from pmdsl.engines.states.paths import Paths, follow
from pmdsl.variables.conditional import flattened
from pmdsl.variables.model import Formula, Variable
from pmdsl.variables.rows import sparse_row_of

Fault: TypeAlias = tuple[Variable, Paths]


def explained(
    columns: Mapping[str, Ints], rules: Sequence[Variable], domain_of: Callable[[str], Domain], context: Context
) -> Error:
    """The error that the rules, as written and parents first, meet from the one state in `columns`."""
    faults: list[Fault] = []
    steps = [step for rule in rules for step in flattened(rule)]
    follow(columns, 1, steps, {*columns, *(rule.name for rule in rules)}, domain_of, context, faults)
    step, paths = faults[0]
    rule = next(rule for rule in rules if any(own is step for own in flattened(rule)))
    assert isinstance(rule.rule, Formula)
    known = {name: domain_of(name).labels[paths.columns[name][0]] for name in rule.parents}
    error = Error(f"`{rule.name}` is undefined")
    try:
        sparse_row_of(evaluate(rule.rule.term, known), rule.domain, rule.name)
    except Error as found:
        error = found
    case = ", ".join(f"{name} = {label_text(label)}" for name, label in known.items())
    error.message += case and f", when {case}"
    return error.at(rule.span)
