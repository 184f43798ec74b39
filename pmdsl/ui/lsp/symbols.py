"""Which names in a file are the same thing, and where each is defined. This reads the syntax alone."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple, TypeAlias

from pmdsl.core.registry import KINDS
from pmdsl.core.source import Span
from pmdsl.evaluation.functions import BUILTINS
from pmdsl.evaluation.query import Query
from pmdsl.syntax import tree
from pmdsl.syntax.build import ordinary_rows

# A `key` is a record's key or a field, which is never a `let`. A `label` is one in quotes.
Role: TypeAlias = Literal["plain", "defined", "listed", "model", "key", "label"]
Locals: TypeAlias = Mapping[str, tree.Name]

_NEVER_SYMBOLS = frozenset({"true", "false", "_", "ε", "ϵ"})
_BUILT_IN = frozenset({*BUILTINS, "source", *(name for kind in KINDS.values() for name in kind.functions)})
# These mean something of themselves in some kind of model, unless the file defines them.
_GIVEN = frozenset(
    {"distinct", "exactly", "at_most", "at_least", "Turn", "payoff", "payoffs", "nothing", "chance"}
    | {"uniform", "leak", "real", "words", "t", "wall", "X", "Y", "Move", "north", "east", "south", "west"}
)
# In a call of these, `name: value` starts with one of the user's own names.
_OWN_KEYS = frozenset({"with", "sweep", "noisy_or", "noisy_max"})


class Mention(NamedTuple):
    """`home` is the block that it stands in, the block or import that its query asks, or what binds it."""

    span: Span
    text: str
    role: Role
    home: tree.Node | None
    is_inside: bool


class Symbols:
    def __init__(self, module: tree.Module) -> None:
        self.mentions: list[Mention] = []
        self._top: dict[str, tree.Node] = {}  # the statement that defines each name outside the models
        self._models: dict[str, tree.Node | None] = {}
        self._functions: dict[str, Locals] = {}
        self._home: tree.Node | None = None
        self._is_inside = False
        self._visit(module.statements, {})

    def at(self, offset: int) -> Mention | None:
        touching = [own for own in self.mentions if own.span.start <= offset <= own.span.end]
        return max(touching, key=lambda own: own.span.start, default=None)

    def same_as(self, mention: Mention) -> list[Mention]:
        """Every mention of the thing, in order. A name that several models may mean is one thing in all of them."""
        alike = sorted((own for own in self.mentions if own.text == mention.text), key=lambda own: own.span.start)
        owners = {
            own.home for own in alike if own.is_inside and isinstance(own.home, tree.Model) and own.role != "label"
        }
        top = self._top.get(mention.text)

        def meaning(own: Mention) -> object:
            if isinstance(own.home, tree.Name):
                return own.home
            if isinstance(top, tree.Model | tree.Import):
                return "model" if own.role == "model" or (own.home not in owners and own.role == "plain") else own.home
            if isinstance(top, tree.Let):
                return top if own.role not in ("key", "label") or mention.text in listed else own.role
            return top or (own.home if own.home in owners or isinstance(own.home, tree.Import) else None)

        listed = {own.text for own in alike if own.role == "listed"}
        # A string may name a value or a variable. In a grammar it is a word, and never a symbol.
        is_named = listed or not any(getattr(home, "kind", "") == "pcfg" for home in owners)
        alike = [own for own in alike if own.role != "label" or is_named or own is mention]
        meanings = [meaning(own) for own in alike]
        meanings = [None if None in meanings and x in owners else x for x in meanings]
        meant = meanings[alike.index(mention)]
        return [own for own, x in zip(alike, meanings, strict=True) if x == meant]

    def definition(self, mention: Mention) -> Mention | None:
        """Where it is declared or given its rule, or else where a model first has it."""
        same = self.same_as(mention)
        declared = (own for own in same if own.role in ("defined", "listed") or self._names_model(own))
        is_given = mention.text in _GIVEN and not (
            mention.text in "XY" and getattr(mention.home, "kind", "") == "logic"
        )
        used = (own for own in same if own.is_inside and own.role != "label" and not is_given)
        return next(declared, None) or next(used, None)

    def _names_model(self, mention: Mention) -> bool:
        name = getattr(self._top.get(mention.text), "name", None)
        return mention.role == "model" and name is not None and name.span is mention.span

    def _note(self, node: tree.Name, local: Locals, role: Role = "plain") -> None:
        if node.text not in _NEVER_SYMBOLS:
            self.mentions.append(Mention(node.span, node.text, role, local.get(node.text, self._home), self._is_inside))

    def _bound(self, names: Iterable[tree.Name], local: Locals) -> Locals:
        for name in names:
            local = {**local, name.text: name}
            self._note(name, local, "defined")
        return local

    def _visit(self, node: object, local: Locals, role: Role = "plain") -> None:
        """`role` is that of the name that the node is about: `X` in `X[i]'`."""
        match node:
            case list() | tuple():
                for part in node:
                    self._visit(part, local, role)
            case tree.Name():
                self._note(node, local, role)
            case tree.String():
                self.mentions.append(Mention(node.span, node.value, "label", self._home, self._is_inside))
            case tree.PlainRows():
                self._visit(ordinary_rows(node), local)
            case tree.Index(holder=inner) | tree.Primed(variable=inner):
                self._visit(inner, local, role)
                self._visit(getattr(node, "indices", ()), local)
            case tree.Call():
                self._call(node, local, role)
            case tree.Field():
                self._field(node, local)
            case tree.Using():
                self._visit([node.query, *(getattr(own, "value", own) for own in node.options or ())], local)
            case tree.RecordOf():
                self._record(node.items, local)
            case tree.Generator():
                self._visit(node.item, self._clauses(node.clauses, local))
            case tree.Quantifier():
                names, ranges = zip(*node.binders, strict=True)
                self._visit([*ranges, node.body], self._bound(names, local))
            case tree.Node():
                self._statement(node, local)

    def _statement(self, node: tree.Node, local: Locals) -> None:
        match node:
            case tree.Model():
                self._top[node.name.text] = self._models[node.name.text] = self._home = node
                self._note(node.name, {}, "model")
                self._is_inside = True
                self._visit(node.body, local)
                self._is_inside = False
            case tree.Import():
                self._home = node
                if node.name:
                    self._top[node.name.text] = self._models[node.name.text] = node
                    self._note(node.name, {}, "model")
            case tree.Use():
                self._home = self._asked(node.name)
                self._note(node.name, local, "model")
            case tree.Let():
                self._let(node, local)
            case tree.For():
                self._visit(node.values, local)
                self._visit(node.body, self._bound([node.name], local))
            case tree.Declaration():
                self._visit(node.names, local, "defined")
                self._visit(node.values, local, "listed")
                names = [own for own in [*node.names, *(node.values or ())] if isinstance(own, tree.Name)]
                self._top |= {own.text: node for own in names if not self._is_inside and own.text not in self._top}
            case tree.Rule(head=tree.RecordOf() as choice):
                self._visit([choice, node.body], local)
            case tree.Schema(head=tree.Call() as head):
                self._visit(head.callee, local, "defined")
                names = [own for arg in head.args if isinstance(own := getattr(arg, "key", arg), tree.Name)]
                self._visit([arg.value for arg in head.args if isinstance(arg, tree.Entry)], local)
                self._visit(node.body, self._bound(names, local))
            case (
                tree.Definition(target=head)
                | tree.TableStatement(head=head)
                | tree.Production(symbol=head)
                | tree.Choice(variable=head)
                | tree.Rule(head=head)
                | tree.Schema(head=head)
            ):
                self._visit(head, local, "defined")
                self._visit([part for part in vars(node).values() if part is not head], local)
            case tree.ExpressionStatement(value=tree.Chain(operands=[tree.Call() as head, *rest])) if self._is_inside:
                self._visit(head, local, "defined" if self._is_query(head) else "plain")
                self._visit(rest, local)
            case _:
                self._visit(list(vars(node).values()), local)

    def _let(self, node: tree.Let, local: Locals) -> None:
        name, home = node.name.text, self._home
        self._note(node.name, local, "defined")
        inner = self._bound(node.parameters or (), local)
        if node.parameters is not None:
            self._functions[name] = {own.text: own for own in node.parameters}
            # A function's body means the variables of whichever model it is used in.
            self._home = home if self._is_inside else None
        self._visit(node.value, inner)
        self._home = home
        if not self._is_inside:
            self._top[name], self._models[name] = node, self._asked(node.value)

    def _clauses(self, clauses: Sequence[tree.Clause], local: Locals) -> Locals:
        for clause in clauses:
            self._visit(clause.value, local)
            local = self._bound([clause.name] if clause.name else (), local)
        return local

    def _record(self, items: Sequence[tree.Node], local: Locals) -> None:
        for item in items:
            inner = self._clauses(item.clauses, local) if isinstance(item, tree.Generator) else local
            entry = getattr(item, "item", item)
            if isinstance(entry, tree.Entry) and isinstance(entry.key, tree.Name):
                self._note(entry.key, inner, "key")
                entry = entry.value
            self._visit(entry, inner)

    def _call(self, node: tree.Call, local: Locals, role: Role) -> None:
        home, callee = self._home, node.callee
        word = callee.name.text if isinstance(callee, tree.Field) else getattr(callee, "text", "")
        parameters = self._functions.get(word, {}) if isinstance(callee, tree.Name) else {}
        is_own = isinstance(callee, tree.Name) and (
            word in self._functions or not (word in _BUILT_IN or self._is_query(node))
        )
        if isinstance(callee, tree.Field):
            self._visit(callee.holder, local, "model" if isinstance(callee.holder, tree.Name) else "plain")
            self._home = self._asked(callee.holder)
        elif is_own:
            self._visit(callee, local, role)
        is_inside, self._is_inside = self._is_inside, self._is_inside and self._home is home
        for place, arg in enumerate([*node.args, *node.given]):
            if isinstance(arg, tree.Entry) and isinstance(arg.key, tree.Name):
                if is_own or word in _OWN_KEYS or (is_inside and word in ("max", "min")):
                    self._note(arg.key, {**local, **parameters})
                arg = arg.value
            if role == "defined" and not is_own and place == 0:
                # In `P(X = a | Y)` on the left of a statement, `X` is what is defined.
                subject, *rest = arg.operands if isinstance(arg, tree.Chain) else [getattr(arg, "operand", arg)]
                self._visit(subject, local, role)
                self._visit(rest, local)
            else:
                self._visit(arg, local)
        self._home, self._is_inside = home, is_inside

    def _field(self, node: tree.Field, local: Locals) -> None:
        self._visit(node.holder, local)
        home, self._home = self._home, self._asked(node.holder)
        if not any(f"`{node.name.text}`" in query.shape for query in self._queries().values()):
            self._note(node.name, {}, "key")
        self._home = home

    def _asked(self, node: tree.Node) -> tree.Node | None:
        """The block or import from whose model the expression's value comes."""
        while isinstance(node, tree.Call | tree.Field | tree.Index | tree.Using):
            node = next(getattr(node, x) for x in ("callee", "holder", "query") if hasattr(node, x))
        return self._models.get(getattr(node, "text", ""), self._home)

    def _is_query(self, call: tree.Call) -> bool:
        """The `P` of a decision problem's tables counts as one."""
        word = getattr(call.callee, "text", "")
        return word in self._queries() or (word == "P" and getattr(self._home, "kind", "") in ("mdp", "pomdp"))

    def _queries(self) -> Mapping[str, Query]:
        kinds = [KINDS[self._home.kind]] if isinstance(self._home, tree.Model) else KINDS.values()
        return ChainMap(*(kind.load().queries for kind in kinds))
