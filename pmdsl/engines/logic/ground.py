"""Turn a sentence as it was meant into a formula: write out its finite quantifiers, and work out its arithmetic."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce
from itertools import combinations
from math import ceil, floor, prod

import numpy as np

from pmdsl.core import limits
from pmdsl.core.context import Context
from pmdsl.core.errors import Error, LimitReached, count
from pmdsl.core.labels import Domain, Value, column_of, is_number, label_text
from pmdsl.core.operations import as_integer, as_list, as_truth, describe
from pmdsl.core.source import Span
from pmdsl.core.terms import OPEN, Op, Open, Ref, Term, evaluate, is_op, matching_row
from pmdsl.engines.logic import terms
from pmdsl.engines.logic.finite import Finite
from pmdsl.engines.logic.formulas import Formula, connected, counted, joined, negated, quantified
from pmdsl.engines.logic.terms import Use
from pmdsl.engines.logic.vocabulary import COUNTS, is_variable_name
from pmdsl.variables.columns import evaluate_all

Known = Mapping[str, Value]

_COULD_BE_A_SLIP = re.compile(r"[a-tU-Z]")
_CONNECTIVES = ("not", "and", "or", "xor", "<=>", "forall", "exists", *COUNTS)
_CHUNK = 2**20


def needs_declaring(constant: str) -> bool:
    return is_variable_name(constant) or bool(_COULD_BE_A_SLIP.fullmatch(constant))


class Grounder:
    """It adds to a copy of `symbols` and `labels`. `free` gathers the free variables that it meets."""

    def __init__(
        self,
        domains: Mapping[str, Domain],
        symbols: Mapping[str, Use],
        labels: Iterable[str],
        owner: str,
        context: Context,
    ) -> None:
        self.context = context
        self.finite = Finite(domains, owner, context)
        self.symbols = dict(symbols)
        self.labels = set(labels)
        self.free: dict[str, Op] = {}
        self._own_symbols = symbols
        self._prefixes: dict[str, Span] = {}
        self._instances = 0

    def sentence(self, term: Value) -> Formula:
        """The formula, with its free variables universally quantified."""
        formula = self.open(term)
        return quantified("forall", list(self.free), formula)

    def closed(self, term: Value, instead: str) -> Formula:
        """The formula of a query, where a free variable is an error. `instead` is the query that takes some."""
        formula = self.open(term)
        for name, mention in self.free.items():
            hint = f"write `forall {name}: …` or `exists {name}: …`, or find its values with `{instead}`"
            hint = f'for the label, write "{name}"' if name in self.labels else hint
            raise Error(f"`{name}` is a free variable, which in a query could mean every or some", mention.span, hint)
        return formula

    def open(self, term: Value) -> Formula:
        """The formula, with its free variables left in `free`."""
        self.free, self._prefixes = {}, {}
        formula = self.formula(term, {})
        for name, mention in self.free.items():
            if (prefix := self._prefixes.get(name)) and mention.span and mention.span.line == prefix.line:
                hint = "a quantifier in brackets covers only the part right after it; put brackets round its whole body"
                raise Error(f"this `{name}` is outside its quantifier", mention.span, hint)
        return formula

    def formula(self, term: Value, known: Known) -> Formula:
        if not isinstance(term, Term):
            return ("atom", self._applied(term, (), True, None)) if isinstance(term, str) else as_truth(term)
        if isinstance(term, Ref):
            return self.formula(known[term.name], known) if term.name in known else self.finite.test(term)
        assert isinstance(term, Op)
        op, args = term.op, term.args
        try:
            if op in ("symbol", "constant"):
                return self._atom(term, known)
            if op == "not":
                return negated(self.formula(args[0], known))
            if op in ("and", "or"):
                return self._joined(term, known)
            if op in ("forall", "exists"):
                return self._quantified(term, known)
            if op in ("xor", "<=>"):
                return reduce(lambda left, right: connected(op, left, right), [self.formula(x, known) for x in args])
            if not isinstance(special := specialised(term, known), Op) or special.op != op:
                return self.formula(special, known)
            return self._test(special, known) if OPEN in special.variables else self.finite.test(special)
        except Error as error:
            raise error.at(term.span) from None

    def _joined(self, term: Op, known: Known) -> Formula:
        try:
            if not term.keys:
                return joined(term.op, (self.formula(arg, known) for arg in term.args))
            if (premise := self.formula(term.args[0].args[0], known)) is False:
                return True
            return connected("=>", premise, joined("or", (self.formula(arg, known) for arg in term.args[1:])))
        except Error as error:
            if OPEN in term.variables or isinstance(error, LimitReached):
                raise
        # One part may guard another, as in `Y != 0 and X mod Y = 0`, so that only the whole has a value.
        whole = specialised(term, known)
        return self.finite.test(whole) if isinstance(whole, Term) else as_truth(whole)

    def _by_cases(self, name: str, term: Op, known: Known) -> Formula:
        """One case for each value of a finite-domain variable."""
        cases = zip(self.finite.values(name), self.finite.domains[name].labels, strict=True)
        return joined("or", (joined("and", [case, self.formula(term, {**known, name: x})]) for case, x in cases))

    def _test(self, term: Op, known: Known) -> Formula:
        """A part with symbols in it that is neither an atom nor a connective."""
        op, args = term.op, term.args
        if op in COUNTS:
            number, members = as_integer(args[0]), self._members(args[1], known)
            return counted(0 if op == "at_most" else number, len(members) if op == "at_least" else number, members)
        if op == "distinct":
            items = _items(args[0])
            if all(isinstance(item, Ref) for item in items):
                return self.finite.distinct(items)
            if OPEN in getattr(args[0], "variables", ()):
                return joined("and", (negated(self._equal(*pair, known)) for pair in combinations(items, 2)))
            return joined("and", (self.formula(Op("!=", pair, term.span), known) for pair in combinations(items, 2)))
        if op == "if":
            test, rest = self.formula(args[0], known), args[2] if len(args) == 3 else term.over(args[2:])
            branches = (test, self.formula(args[1], known)), (negated(test), self.formula(rest, known))
            return joined("and", (connected("=>", *branch) for branch in branches))
        if op in ("=", "!=", "<", "<=", ">", ">=") and is_op(args[0], "+") and is_number(args[1]):
            members, bound = self._members(Op("list", args[0].args), known), args[1]
            least = {">": floor(bound) + 1, "<": 0, "<=": 0}.get(op, ceil(bound))
            most = {"<": ceil(bound) - 1, ">": len(members), ">=": len(members)}.get(op, floor(bound))
            return negated(counted(least, most, members)) if op == "!=" else counted(least, most, members)
        if op in ("=", "!="):
            same = self._equal(args[0], args[1], known)
            return same if op == "=" else negated(same)
        if op == "in" and (is_op(args[1], "list") or isinstance(args[1], tuple | range)):
            return joined("or", (self._equal(args[0], item, known) for item in _items(args[1])))
        if op == "match" and OPEN not in (subjects := Op("list", args[: len(args) - len(term.keys)]).variables):
            return self._by_cases(subjects[0], term, known)
        if op == "variable":
            raise Error(f"`{term.keys}` is quantified, so it is a thing and not a sentence")
        raise _no_arithmetic(term)

    def _members(self, listed: Value, known: Known) -> list[Formula]:
        def member(item: Value) -> Formula:
            if is_op(item, "when") or (is_op(item, "if") and len(item.args) == 3 and item.args[2] == 0):
                return joined("and", (self.formula(part, known) for part in item.args[:2]))
            return self.formula(item, known)

        return [member(item) for item in _items(listed)]

    def _equal(self, left: Value, right: Value, known: Known) -> Formula:
        if any(isinstance(side, bool) or is_op(side, *_CONNECTIVES) for side in (left, right)):
            return connected("<=>", self.formula(left, known), self.formula(right, known))
        for variable, other in ((left, right), (right, left)):
            if isinstance(variable, Ref) and is_op(other, "symbol") and not other.args:
                raise self.finite.domains[variable.name].lacks(other.keys, variable.name, other.span)
        return self._atom(Open("symbol", (left, right), None, terms.EQUALS), known)

    def _atom(self, term: Op, known: Known) -> Formula:
        for name in term.variables:
            if name not in known and name != OPEN:
                return self._by_cases(name, term, known)
        arguments = [self.thing(arg, known) for arg in term.args]
        if term.keys != terms.EQUALS:
            return "atom", self._applied(term.keys, arguments, True, term)
        left, right = arguments
        are_labels = all(type(side) is tuple and len(side) == 1 and side[0] in self.labels for side in arguments)
        return left == right if left == right or are_labels else ("atom", (terms.EQUALS, left, right))

    def thing(self, term: Value, known: Known) -> terms.Term:
        """A term of logic."""
        if isinstance(term, Ref):
            if term.name not in known:
                raise Error(f"`{term.name}` is a finite-domain variable, not a term")
            term = known[term.name]
        elif isinstance(term, Op):
            if term.op == "variable":
                return term.keys
            if term.op == "symbol" and not term.args:
                if is_variable_name(term.keys):
                    self.free.setdefault(term.keys, term)
                    return term.keys
                if _COULD_BE_A_SLIP.fullmatch(term.keys) and term.keys not in self.labels:
                    hint = f"free variables are u to z; quantify it, or for a constant declare `const {term.keys}`"
                    raise Error(f"`{term.keys}` could be a variable or a constant", term.span, hint)
            if term.op in ("symbol", "constant"):
                return self._applied(term.keys, [self.thing(arg, known) for arg in term.args], False, term)
            if isinstance(special := specialised(term, known), Op) and special.op == term.op:
                raise _no_arithmetic(term)
            return self.thing(special, known)
        if not isinstance(term, str) and not is_number(term):
            raise Error(f"expected a thing, and this is {describe(term)}")
        # A query's list must not make the theory's own names distinct, which would be a new premise.
        if (text := label_text(term)) not in self._own_symbols:
            self.labels.add(text)
        return (text,)

    def _applied(self, symbol: str, arguments: Sequence[terms.Term], is_predicate: bool, term: Op | None) -> terms.Atom:
        use = self.symbols.get(symbol)
        if use is None:
            self.symbols[symbol] = Use(len(arguments), is_predicate, term.span if term else None)
        elif use.arity != len(arguments) or use.is_predicate != is_predicate:
            here, where = Use(len(arguments), is_predicate), f" on line {use.span.line}" if use.span else " elsewhere"
            hint = "between sentences, write `<=>` and not `=`" if use.is_predicate != is_predicate else None
            raise Error(
                f"`{symbol}` is {_usage(here)} here, and {_usage(use)}{where}", term.span if term else None, hint
            )
        return (symbol, *arguments)

    def _quantified(self, term: Op, known: Known) -> Formula:
        names, body = [name for name, _ in term.keys], term.args[0]
        if term.keys[0][1] is None:
            if term.span and term.span.text.startswith("("):
                self._prefixes.update(dict.fromkeys(names, term.span))
            return quantified(term.op, names, self.formula(body, known))
        outer, inner = ("and", "or") if term.op == "forall" else ("or", "and")
        parts = body.args if is_op(body, inner) else ()
        is_guard = [all(name in known or name in names for name in part.variables) for part in parts]
        guard = Op(inner, [part for part, is_one in zip(parts, is_guard, strict=True) if is_one])
        rest = [part for part, is_one in zip(parts, is_guard, strict=True) if not is_one]
        open_body = body if not guard.args else Op(inner, rest) if len(rest) != 1 else rest[0]

        def instances() -> Iterator[Formula]:
            for labels, is_checked in self._rows(term, guard, known):
                self._instances += 1
                if self._instances % 1024 == 0:
                    self.context.check("writing out the quantifiers")
                    limits.require(self._instances, limits.REPEATS, "instances of quantifiers")
                yield self.formula(
                    open_body if is_checked else body, {**known, **dict(zip(names, labels, strict=True))}
                )

        return joined(outer, instances())

    def _rows(self, term: Op, guard: Op, known: Known) -> Iterator[tuple[Sequence[Value], bool]]:
        """The combinations that the guard does not settle, and whether it could be evaluated for them."""
        sets = [column_of(labels) for _, labels in term.keys]
        total = prod(map(len, sets))
        limits.require(total, limits.TABLE_CELLS if guard.args else limits.REPEATS, "instances of a quantifier")
        for first in range(0, total, _CHUNK):
            places = np.unravel_index(np.arange(first, min(first + _CHUNK, total)), [len(labels) for labels in sets])
            columns, is_checked = [labels[place] for labels, place in zip(sets, places, strict=True)], False
            if guard.args:
                named = {name: column for (name, _), column in zip(term.keys, columns, strict=True)}
                settled = evaluate_all(specialised(guard, known), named, len(columns[0]), self.context)
                if is_checked := settled.dtype == bool:
                    columns = [column[settled != (guard.op == "or")] for column in columns]
            for labels in zip(*(column.tolist() for column in columns), strict=True):
                yield labels, is_checked


def specialised(term: Value, known: Known) -> Value:
    """The term with the known values put in, and worked out as far as they allow."""
    if isinstance(term, Ref):
        return known.get(term.name, term)
    if not isinstance(term, Op) or not any(name in known for name in term.variables):
        return evaluate(term, known) if isinstance(term, Op) and not term.variables else term
    if all(name in known for name in term.variables):
        return evaluate(term, known)
    if term.op in ("forall", "exists", "and", "or", "when") and OPEN in term.variables:
        # These evaluate only what they need, which the caller does with the same values.
        return term
    if term.op == "match":
        subjects = [specialised(arg, known) for arg in term.args[: len(term.args) - len(term.keys)]]
        if not any(isinstance(subject, Term) for subject in subjects):
            return specialised(term.args[len(subjects) + matching_row(term.keys, subjects)], known)
    if term.op == "if" and not isinstance(test := specialised(term.args[0], known), Term):
        rest = term.args[2] if len(term.args) == 3 else term.over(term.args[2:])
        return specialised(term.args[1] if as_truth(test) else rest, known)
    return term.over([specialised(arg, known) for arg in term.args])


def _items(listed: Value) -> Sequence[Value]:
    return listed.args if isinstance(listed, Op) else as_list(listed)


def _usage(use: Use) -> str:
    if not use.arity:
        return "a proposition" if use.is_predicate else "a constant"
    return f"a {'predicate' if use.is_predicate else 'function'} of {count(use.arity, 'argument')}"


def _no_arithmetic(term: Op) -> Error:
    if term.op == "item":
        return Error("a symbol takes its arguments in round brackets", term.span, "write `Pit(1, 2)`")
    if term.op == "neg":
        return Error("`-` cannot be applied to the symbols of logic", term.span, "to deny a sentence, write `not`")
    hint = "arithmetic and order need numbers: quantify with `in`, declare a `var`, or write a symbol like `Less(x, y)`"
    hint = f"an implication is written `=>`; {hint}" if term.op == "<=" else hint
    return Error(f"`{term.op}` cannot be applied to the symbols of logic", term.span, hint)
