"""The names of logic need no declaring: what means nothing else is a symbol."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import count

from pmdsl.core.errors import Error, LimitReached
from pmdsl.core.labels import Domain, Value, label_of
from pmdsl.core.operations import as_list
from pmdsl.core.source import Span
from pmdsl.core.terms import OPEN, Op, Open, Ref, Term, lifted
from pmdsl.evaluation.evaluator import Evaluator
from pmdsl.evaluation.scope import Binding, Scope, Vocabulary
from pmdsl.syntax import tree

COUNTS = ("exactly", "at_most", "at_least")
# These compute on numbers, and are ordinary symbols on anything else.
ARITHMETIC = frozenset({"sum", "prod", "min", "max", "abs", "floor", "ceil", "round", "sqrt", "exp", "log", "len"})
# At the start of a statement these are far more likely a misplaced query than a fact.
QUERY_WORDS = frozenset({"entails", "prove", "ask", "truth_table", "cnf"})
_FREE_VARIABLE = re.compile(r"[u-z][0-9]*")


def is_variable_name(name: str) -> bool:
    return bool(_FREE_VARIABLE.fullmatch(name))


def is_built_in(name: str, among_numbers: bool) -> bool:
    """Whether a symbol of this name could be read as something else."""
    if name in ARITHMETIC:
        return among_numbers
    return name in {*COUNTS, *QUERY_WORDS, "distinct", "any", "all"} or name.lower() in ("true", "false")


def is_open(value: Value) -> bool:
    return isinstance(value := lifted(value), Term) and OPEN in value.variables


class OpenVocabulary(Vocabulary):
    """`bound` names the quantified variables around the expression at hand."""

    def __init__(
        self,
        domains: Mapping[str, Domain | None],
        constants: Scope | None = None,
        symbols: Sequence[str] = (),
        bound: frozenset[str] = frozenset(),
    ) -> None:
        super().__init__(domains, constants)
        self._symbols = symbols
        self.bound = bound

    @property
    def symbols(self) -> Sequence[str]:
        return self._symbols

    @property
    def for_data(self) -> Vocabulary:
        return Vocabulary(self.domains, self.constants)

    def name(self, text: str, span: Span) -> Term:
        if text == "_":
            raise Error("`_` is not a variable", span, "name it, as in `exists y: Likes(x, y)`")
        if text.lower() in ("true", "false"):
            raise Error(f"`{text}` would be a new symbol", span, f"for the truth value, write `{text.lower()}`")
        return Open("symbol", (), span, text)

    def call(self, evaluator: Evaluator, node: tree.Call, scope: Scope) -> Value:
        assert isinstance(node.callee, tree.Name)
        name, has_generator = node.callee.text, any(isinstance(arg, tree.Generator) for arg in node.args)
        if name in ("any", "all") or (name in ARITHMETIC and has_generator):
            return None
        if node.given:
            raise Error("`|` never means or", node.given[0].span, "write `or`")
        args = evaluator.items(node.args, scope)
        if name in ARITHMETIC and not any(isinstance(arg, Open | str) for arg in args):
            return None
        if name in (*COUNTS, "distinct"):
            number, members = args[: name in COUNTS], args[name in COUNTS :]
            if name in COUNTS and (not number or is_open(number[0]) or len(node.args) < 2):
                raise Error(f"`{name}` takes a number and some sentences", hint=f"write `{name}(1, A, B, C)`")
            flat = tuple(item for member in members for item in (member if isinstance(member, tuple) else [member]))
            return Open(name, (*number, flat), node.span)
        if has_generator or not args:
            raise Error(
                f"`{name}` is a symbol, and takes one or more terms", hint="for every or some, use `all` or `any`"
            )
        return Open("symbol", args, node.span, name)

    def quantifier(self, evaluator: Evaluator, node: tree.Quantifier, scope: Scope) -> Value:
        if node.binders[-1][1] is None:
            for name, values in node.binders:
                if values:
                    raise Error(
                        "a quantifier has a set for all its names or for none", name.span, "write two quantifiers"
                    )
            return self._bind(evaluator, node, scope, [None] * len(node.binders))
        # The body is read once with the names left open, which is much faster than once for each value.
        # Where that cannot be, as when one set rests on another's name, it is written out after all.
        sets: list[Sequence[Value] | None] = []
        inner = Scope({name.text: Binding("loop", self.name(name.text, name.span)) for name, _ in node.binders}, scope)
        try:
            for _, values in reversed(node.binders):
                with evaluator.inside(Vocabulary(self.domains, self.constants)):
                    sets.insert(0, _labels(as_list(evaluator.known(values, inner))) if values else sets[0])
            return self._bind(evaluator, node, scope, sets) if all(sets) else None
        except LimitReached:
            raise
        except Error:
            if len(sets) < len(node.binders) and not _uses_names(node, scope):
                raise
            return None

    def _bind(
        self,
        evaluator: Evaluator,
        node: tree.Quantifier,
        scope: Scope,
        sets: Sequence[Value],
        avoided: Collection[str] = (),
    ) -> Value:
        """A name is changed where it would capture another, which a function's argument or a `let` brings in."""
        domains, bound, keys, names = dict(self.domains), set(self.bound), [], {}
        for value in (found.value for name in scope if (found := scope.find(name)) and found.role == "parameter"):
            bound.update(symbol.keys for symbol in _bare_symbols(lifted(value)))
        for (name, _), labels in zip(node.binders, sets, strict=True):
            own = name.text
            if own in bound or own in domains or own in avoided:
                written = (part.text for part in tree.walk(node) if isinstance(part, tree.Name))
                taken = {*bound, *domains, *avoided, *written}
                own = next(text for n in count(1) if (text := f"{name.text}{n}") not in taken)
            bound.add(own)
            keys.append((own, labels))
            if labels is not None:
                domains[own] = Domain.of(labels)
            names[name.text] = Binding("loop", Open("variable", (), name.span, own) if labels is None else Ref(own))
        with evaluator.inside(OpenVocabulary(domains, self.constants, bound=frozenset(bound))):
            body = evaluator.truth(node.body, Scope(names, scope))
        # A free variable of a `let` is left to the quantifier of that name around its use, as if written there.
        meant = {own for own, labels in keys if labels is None and own in names and is_variable_name(own)}
        symbols = {x.keys for x in _bare_symbols(body) if x.op == "constant" or x.keys not in meant}
        if any(own in symbols for own, _ in keys):
            return self._bind(evaluator, node, scope, sets, {*avoided, *symbols})
        return Open(node.word, (body,), node.span, keys) if isinstance(body, Term) else body


def _bare_symbols(value: Value) -> Iterator[Op]:
    if isinstance(value, Op):
        if value.op in ("symbol", "constant") and not value.args:
            yield value
        for arg in value.args:
            yield from _bare_symbols(arg)


def _labels(values: Sequence[Value]) -> Sequence[Value]:
    return values if isinstance(values, range) else tuple(label_of(x) if isinstance(x, str) else x for x in values)


def _uses_names(node: tree.Quantifier, scope: Scope) -> bool:
    """Whether a set mentions a name that only writing the quantifier out gives a value."""
    own = {name.text for name, _ in node.binders}
    parts = (part for _, values in node.binders if values for part in tree.walk(values))
    return any(
        isinstance(p, tree.Name) and (p.text in own or getattr(scope.find(p.text), "is_local", False)) for p in parts
    )
