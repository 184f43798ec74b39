"""The operators and functions of the language, on known values. Exact numbers stay exact."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import reduce

from pmdsl.core import limits
from pmdsl.core.errors import Error, LimitReached, unknown
from pmdsl.core.labels import Number, Value, Word, is_number, label_text, number_in, truth_in
from pmdsl.core.series import Series
from pmdsl.core.shapes import Distribution, Estimate, Record, Table, weakest

RELATIVE_TOLERANCE = 1e-9
_LISTS = (tuple, range, Series, Table)
_MOST_BITS = limits.NUMBER_DIGITS / math.log10(2)


def describe(value: Value) -> str:
    """A value in a few words, for a message."""
    for kind, words in ((Distribution, "a distribution"), (Record, "a record"), (Table, "a table")):
        if isinstance(value, kind):
            return words
    if isinstance(value, tuple | range):
        return "a list"
    if value is None:
        return "`?`"
    if isinstance(value, str | int | float | Fraction):
        return f"`{label_text(value)[:60]}`"
    return str(getattr(value, "description", "something else"))


def _expected(what: str, value: Value, hint: str | None = None) -> Error:
    if isinstance(value, Word):
        return value.error()
    return Error(f"expected {what}, but this is {describe(value)}", hint=hint)


def as_number(value: Value) -> Number:
    """The value as a number. True counts as 1, so that a sum can count."""
    if isinstance(value, int | Fraction | float):
        return int(value) if isinstance(value, bool) else value
    number: Number = number_in(value)
    if is_number(number):
        return number
    if (truth := truth_in(value)) is not None:
        return int(truth)
    hint = (
        "pick one value, as in `P(X = a)`, or name a draw from it, as in `N ~ …`"
        if describe(value).endswith("distribution")
        else None
    )
    raise _expected("a number", value, hint)


def as_integer(value: Value) -> int:
    number = as_number(value)
    if not isinstance(number, int) and (abs(number) == math.inf or number != int(number)):
        raise _expected("a whole number", value)
    return int(number)


def as_truth(value: Value) -> bool:
    if (truth := truth_in(value)) is None:
        raise _expected("true or false", value, "compare it with something, as in `X = a`")
    return truth


def as_list(value: Value) -> Sequence[Value]:
    """A list's items, a table's rows or a record's labels."""
    if isinstance(value, tuple | range | Series):
        return value
    if isinstance(value, Table | Record):
        return value.rows() if isinstance(value, Table) else value.keys.labels
    raise _expected("a list, a range or a type", value)


def tidy(number: Number) -> Number:
    """A result in its simplest type, or an error if it is too long or no number."""
    if isinstance(number, float):
        if math.isnan(number):
            raise Error("the result is not a number")
        return number
    if max(number.numerator.bit_length(), number.denominator.bit_length()) > _MOST_BITS:
        raise too_long()
    return number.numerator if number.denominator == 1 else number


def too_long() -> LimitReached:
    return LimitReached(f"this number is too long: the limit is {limits.NUMBER_DIGITS:,} digits")


def equal(left: Value, right: Value) -> bool:
    """Equality. True is 1, floats may differ by 1e-9 of their size, and bounded answers by their bounds."""
    if isinstance(left, str) and isinstance(right, str):
        return left == right
    left, right = (number_in(x) if (truth := truth_in(x)) is None else int(truth) for x in (left, right))
    if is_number(left) and is_number(right):
        if not isinstance(left, float) and not isinstance(right, float):
            return bool(left == right)
        bound = sum(x.error or 0 for x in (left, right) if isinstance(x, Estimate) and x.status == "bounded")
        return math.isclose(left, right, rel_tol=RELATIVE_TOLERANCE, abs_tol=bound)
    pairs = paired(left, right)
    return left is right if pairs is None else all(equal(a, b) for a, b in pairs)


def paired(left: Value, right: Value) -> list[tuple[Value, Value]] | None:
    """The matching parts of two lists or two records, or None if their shapes differ."""
    if isinstance(left, Record) and isinstance(right, Record):
        places = [right.keys.find(label) for label in left.keys.labels]
        pairs = [(value, right.at(at)) for value, at in zip(left.values, places, strict=True) if at is not None]
        return pairs if len(pairs) == len(left) == len(right) else None
    if isinstance(left, _LISTS) and isinstance(right, _LISTS) and len(left) == len(right):
        return list(zip(as_list(left), as_list(right), strict=True))
    return None


def _less(left: Value, right: Value) -> bool:
    left, right = as_number(left), as_number(right)
    return bool(left < right) and not equal(left, right)


def _contains(item: Value, collection: Value) -> bool:
    if isinstance(collection, range) and type(item) is int:
        return item in collection
    return any(equal(item, member) for member in as_list(collection))


def _divide(top: Number, bottom: Number) -> Number:
    return Fraction(top, bottom) if isinstance(top, int) and isinstance(bottom, int) else top / bottom


def _power(base: Number, exponent: Number) -> Number:
    if isinstance(base, float) or not isinstance(exponent, int):
        return math.pow(base, exponent)
    if abs(exponent) * (max(abs(base.numerator), base.denominator).bit_length() - 1) > _MOST_BITS:
        raise too_long()
    return Fraction(base) ** exponent


def _sqrt(number: Number) -> Number:
    if not isinstance(number, float):
        root = Fraction(math.isqrt(number.numerator), math.isqrt(number.denominator))
        if root * root == number:
            return root
    return math.sqrt(number)


def _log(number: Number, base: Number | None = None) -> float:
    logarithm = math.log(number) if number else -math.inf
    return logarithm if base is None else logarithm / math.log(base)


def _round(number: Number, digits: Number = 0) -> Number:
    """Halves go away from 0, as on a blackboard."""
    scale = _power(10, as_integer(digits))
    rounded = math.floor(abs(Fraction(number)) * scale + Fraction(1, 2)) / Fraction(scale)
    return -rounded if number < 0 else rounded


def _range(low: Value, high: Value) -> range:
    first, last = as_integer(low), as_integer(high)
    limits.require(last - first + 1, limits.DOMAIN_VALUES, "values in a range")
    return range(first, last + 1)


def item(holder: Value, key: Value) -> Value:
    """`holder[key]`, which is also `holder.key`."""
    if isinstance(holder, Record) or (isinstance(holder, Table) and isinstance(key, str)):
        position = holder.keys.find(key)
        if position is None and isinstance(key, str) and holder.keys.is_from_data:
            position = holder.keys.find_loosely(key)
        if position is None:
            what = "value" if isinstance(holder, Distribution) else "field"
            raise unknown(what, label_text(key), holder.keys.texts)
        if isinstance(holder, Record):
            return holder.at(position)
        column = holder.columns[name := holder.keys.texts[position]]
        return column if isinstance(column, Series) else holder.column(name)
    if not isinstance(holder, _LISTS):
        hint = "`P(X)` of a Boolean is one number; `posterior(X)` is a distribution" if is_number(holder) else None
        raise _expected("a list, a record or a table", holder, hint)
    if isinstance(key, range) and key:
        item(holder, key[0]), item(holder, key[-1])
        rows = slice(key.start - 1, key.stop - 1)
        return holder.taken(rows) if isinstance(holder, Table) else holder[rows]
    place = as_integer(key)
    if not 1 <= place <= len(holder):
        raise Error(f"there is no item {label_text(place)} among {len(holder)}", hint="items are counted from 1")
    return holder.rows(slice(place - 1, place))[0] if isinstance(holder, Table) else holder[place - 1]


def _numeric(name: str, function: Callable[..., Number]) -> Callable[..., Number]:
    """Wrap a function of numbers: check them, word its failures, and carry the error of estimates through."""

    def apply(*values: Value) -> Number:
        numbers = [as_number(value) for value in values]
        try:
            result = tidy(function(*numbers))
        except ZeroDivisionError:
            raise Error("division by 0") from None
        except OverflowError:
            raise Error(f"the result of `{name}` is too large for a float") from None
        except ValueError:
            raise Error(f"`{name}` is not defined for {' and '.join(map(describe, numbers))}") from None
        estimates = [(at, number) for at, number in enumerate(numbers) if isinstance(number, Estimate)]
        if not estimates:
            return result
        status = weakest([estimate.status for _, estimate in estimates])
        try:
            # The parts' errors add up, because their samples may be the same ones.
            shifts = [function(*numbers[:at], x + x.error, *numbers[at + 1 :]) for at, x in estimates]  # type: ignore[operator]
        except (TypeError, ArithmeticError, ValueError):
            return Estimate(float(result), None, status)
        return Estimate(float(result), sum(abs(float(shift - result)) for shift in shifts), status)

    return apply


def _folded(name: str, function: Callable[[Number, Number], Number], start: int | None) -> Callable[..., Number]:
    step = _numeric(name, function)

    def apply(*values: Value) -> Number:
        if not values and start is None:
            raise Error(f"`{name}` needs at least one number")
        return reduce(step, values, values[0] if start is None else start)

    return apply


OPERATIONS: dict[str, Callable[..., Value]] = {
    "+": _folded("+", operator.add, 0),
    "*": _folded("*", operator.mul, 1),
    "min": _folded("min", min, None),
    "max": _folded("max", max, None),
    "/": _numeric("/", _divide),
    "mod": _numeric("mod", operator.mod),
    "^": _numeric("^", _power),
    "neg": _numeric("-", operator.neg),
    "abs": _numeric("abs", abs),
    "floor": _numeric("floor", math.floor),
    "ceil": _numeric("ceil", math.ceil),
    "round": _numeric("round", _round),
    "sqrt": _numeric("sqrt", _sqrt),
    "exp": _numeric("exp", math.exp),
    "log": _numeric("log", _log),
    "sin": _numeric("sin", math.sin),
    "cos": _numeric("cos", math.cos),
    "=": equal,
    "!=": lambda left, right: not equal(left, right),
    "<": _less,
    ">": lambda left, right: _less(right, left),
    "<=": lambda left, right: not _less(right, left),
    ">=": lambda left, right: not _less(left, right),
    "in": _contains,
    "..": _range,
    "not": lambda value: not as_truth(value),
    "xor": lambda *values: sum(map(as_truth, values)) % 2 == 1,
    "<=>": lambda left, right: as_truth(left) == as_truth(right),
    "len": lambda value: len(value if isinstance(value, str | Table) else as_list(value)),
    "item": item,
}
