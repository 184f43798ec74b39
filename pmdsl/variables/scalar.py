"""Terms and rules as functions of one row of values, for walks that take a case at a time.

The results are exactly those of `terms.evaluate`. A part with few variables remembers them by those variables' values.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from operator import itemgetter
from typing import TypeAlias

from pmdsl.core.errors import Error, TimedOut, Unsupported
from pmdsl.core.labels import Domain, Number, Value, label_text
from pmdsl.core.operations import as_truth
from pmdsl.core.terms import Op, Ref, Term, apply, evaluate, is_op
from pmdsl.variables import rows
from pmdsl.variables.circuit import raise_if_undefined
from pmdsl.variables.columns import Undefined, row_finder
from pmdsl.variables.model import Formula, Lookup, Table, Variable, is_hidden

# None stands for a choice that was not made.
Row: TypeAlias = Sequence[Value]
Slots: TypeAlias = Mapping[str, int]
Function: TypeAlias = Callable[[Row], Value]
Outcomes: TypeAlias = Sequence[tuple[Value, Number]]

_FEW_VARIABLES = 6
_MOST_REMEMBERED = 50_000


def picker(places: Sequence[int]) -> Callable[[Row], tuple[Value, ...]]:
    return itemgetter(*places) if len(places) > 1 else lambda row: tuple(row[place] for place in places)


def function_of(term: Value, slots: Slots, convert: Callable[[Value], Value] = lambda value: value) -> Function:
    """The term's value, converted. An error says for which values it arose."""
    inner, names = _compiled(term, slots, is_whole=True), getattr(term, "variables", ())

    def function(row: Row) -> Value:
        try:
            return convert(inner(row))
        except TimedOut:
            raise
        except Error as error:
            raise _placed(error.at(getattr(term, "span", None)), names, [row[slots[name]] for name in names]) from None

    return _remembering(function, [slots[name] for name in names]) if len(names) <= _FEW_VARIABLES else function


def is_random(variable: Variable) -> bool:
    return isinstance(variable.rule, Table) or (isinstance(variable.rule, Formula) and variable.rule.is_random)


def value_of(variable: Variable, slots: Slots, domains: Mapping[str, Domain], is_needed: bool = True) -> Function:
    """The value of a variable that is not random. Unless it `is_needed`, a failure waits until something uses it."""
    name, domain, _, rule, span = variable

    def own(value: Value) -> Value:
        if value is None or (not is_needed and not getattr(rule, "is_declared", True) and domain.find(value) is None):
            return value
        return domain.labels[rows.position_of(value, domain, name)]

    def looked_up(row: int) -> Value:
        assert isinstance(rule, Lookup)
        if rule.values[row] < 0:
            raise Error(f"`{name.partition(chr(0xD800))[0]}` has no value for some values of its variables")
        return domain.labels[rule.values[row]]

    function = (
        function_of(rule.term, slots, own)
        if isinstance(rule, Formula)
        else _by_row(variable, slots, domains, looked_up)
    )

    def guarded(row: Row) -> Value:
        try:
            return function(row)
        except Error as error:
            if is_needed or isinstance(error, TimedOut):
                raise error.at(span) from None
            return Undefined(error.at(span))

    return guarded


def outcomes_of(variable: Variable, slots: Slots, domains: Mapping[str, Domain]) -> Callable[[Row], Outcomes]:
    """The values that a random variable may take, each with its chance."""
    name, domain, _, rule, _ = variable

    def possible(chances: Sequence[Number]) -> Outcomes:
        return [(label, chance) for label, chance in zip(domain.labels, chances, strict=True) if chance]

    if isinstance(rule, Formula):
        return function_of(rule.term, slots, lambda value: possible(rows.row_of(value, domain, name)))
    assert isinstance(rule, Table)
    try:
        table = rule.fractions()
    except Unsupported:
        table = rule.values
    return _by_row(variable, slots, domains, lambda row: possible(table[row].tolist()))


def _by_row(
    variable: Variable, slots: Slots, domains: Mapping[str, Domain], look_up: Callable[[int], Value]
) -> Function:
    def function(row: Row) -> Value:
        number = 0
        for parent in variable.parents:
            if (value := raise_if_undefined(row[slots[parent]])) is None:
                hint = f"write `{variable.name} ~ match …`, whose row `_` covers that too"
                raise Error(
                    f"the table of `{variable.name}` needs `{parent}`, which is not always chosen", variable.span, hint
                )
            domain = domains[parent]
            place = domain.labels.index(value) if is_hidden(parent) else domain.position(value, parent, variable.span)
            number = number * domain.size + place
        return look_up(number)

    return _remembering(function, [slots[parent] for parent in variable.parents])


def _remembering(function: Function, places: Sequence[int]) -> Function:
    known: dict[Value, Value] = {}
    key_of: Function = itemgetter(*places) if places else lambda _: ()

    def remembered(row: Row) -> Value:
        try:
            return known[key_of(row)]
        except KeyError:
            pass
        if len(known) > _MOST_REMEMBERED:
            known.clear()
        value = known[key_of(row)] = function(row)
        return value

    return remembered


def _compiled(term: Value, slots: Slots, is_whole: bool = False) -> Function:
    if isinstance(term, Ref):
        place = slots[term.name]
        return lambda row: raise_if_undefined(row[place])
    if not isinstance(term, Op):
        return lambda _: term
    function = _operation(term, [_compiled(arg, slots) for arg in term.args])
    is_small = len(term.variables) <= _FEW_VARIABLES and not is_whole
    return _remembering(function, [slots[name] for name in term.variables]) if is_small else function


class _Parts(dict[str, Value]):
    """The arguments of one operator, each worked out only if `evaluate` asks for it."""

    def __init__(self, parts: Mapping[str, Function], row: Row) -> None:
        self.parts, self.row = parts, row

    def __missing__(self, name: str) -> Value:
        return self.parts[name](self.row)


def _operation(term: Op, parts: Sequence[Function]) -> Function:
    if is_op(term, "and", "or"):
        wanted = term.op == "or"

        def joined(row: Row) -> bool:
            for part in parts:
                if (truth := part(row)) is wanted or (type(truth) is not bool and as_truth(truth) is wanted):
                    return wanted
            return not wanted

        return joined
    if is_op(term, "match"):
        find, width = row_finder(term), len(parts) - len(term.keys)
        return lambda row: parts[width + find(*(part(row) for part in parts[:width]))](row)
    if is_op(term, "if", "when"):
        named = {str(place): part for place, part in enumerate(parts)}
        outline = term.over(list(map(Ref, named)))
        return lambda row: evaluate(outline, _Parts(named, row))

    def applied(row: Row) -> Value:
        values = [part(row) for part in parts]
        if term.op == "+" and {int, bool}.issuperset(map(type, values)):
            return sum(values)
        try:
            return apply(term.op, values, term.keys)
        except Error as error:
            raise error.at(term.span) from None

    return applied


def _placed(error: Error, names: Sequence[str], values: Row) -> Error:
    shown = [(name, x) for name, x in zip(names, values, strict=True) if not isinstance(x, Undefined | Term)]
    cases = [f"{name} is not chosen" if x is None else f"{name} = {label_text(x)}" for name, x in shown[:12]]
    if cases and ", when " not in error.message:
        error.message += f", when {', '.join(cases)}{', …' * (len(shown) > 12)}"
    if unchosen := [name for name, value in shown if value is None]:
        error.hint = (
            f"use `{unchosen[0]}` only where it is chosen, or compare it with a value, as in `{unchosen[0]} = …`"
        )
    return error
