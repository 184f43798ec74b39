"""A game as `.pm` statements."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import product

from pmdsl.core import limits
from pmdsl.core.errors import Unsupported
from pmdsl.core.labels import Number, Value, base_of, label_text
from pmdsl.core.source import NOWHERE
from pmdsl.core.terms import Op, is_op
from pmdsl.engines.games.tree import Draw
from pmdsl.evaluation.functions import BUILTINS
from pmdsl.kinds.games.lower.written import history_name
from pmdsl.kinds.games.model import TURN, Extensive, Form, Sequential, Strategic, Turns
from pmdsl.syntax import spell, tree
from pmdsl.variables import save
from pmdsl.variables.clauses import bracketed
from pmdsl.variables.timed import save as timed

_DEEPEST = limits.NESTING // 2 - 5


def statements(form: Form, only: Sequence[str]) -> list[tree.Statement]:
    if isinstance(form, Sequential):
        return _sequential(form, only)
    if isinstance(form, Turns):
        return _turns(form, only)
    return _strategic(form) if isinstance(form, Strategic) else _Tree(form).statements()


def _player(name: str) -> tree.Node:
    return tree.String(NOWHERE, name) if name in ("true", "false", "_", "chance") else spell.Speller().variable(name)


def _players(names: Sequence[str]) -> list[tree.Statement]:
    return [tree.Declaration(NOWHERE, "player", list(map(_player, names)), None)] * bool(names)


def _cell(payoffs: Sequence[Number], is_short: bool) -> tree.Node:
    numbers = [spell.number(payoff) for payoff in payoffs[: 1 if is_short else None]]
    return numbers[0] if len(numbers) == 1 else tree.ListOf(NOWHERE, numbers, is_round=True)


def _strategic(form: Strategic) -> list[tree.Statement]:
    speller, payoffs, width = spell.Speller(form.players), form.matrix.fractions(), len(form.players)
    is_short = width == 2 and not payoffs.sum(axis=0).any()
    keyed = form.strategies[: max(width - 1, 1)]
    keys = list(product(*([speller.label(label) for label in own.labels] for own in keyed)))
    cells = payoffs.reshape(width, len(keys), -1).transpose(1, 2, 0).tolist()
    rows = [
        tree.Row(NOWHERE, key, [_cell(cell, is_short) for cell in row]) for key, row in zip(keys, cells, strict=True)
    ]
    players = [save.declaration("player", *pair, speller) for pair in zip(form.players, form.strategies, strict=True)]
    for declaration, name in zip(players, form.players, strict=True):
        declaration.names = [_player(name)]  # type: ignore[attr-defined]
    return [*players, tree.TableStatement(NOWHERE, spell.word("payoffs"), rows)]


class _Speller(spell.Speller):
    """A payoff that another mentions stays `payoff(Name)`."""

    def __init__(self, form: Sequential) -> None:
        super().__init__({name.partition("[")[0] for name in form.variables} | form.variables.keys() | {"nothing"})
        self.paid: dict[int, str] = {}

    def value(self, value: Value) -> tree.Node:
        if isinstance(value, Op) and id(value) in self.paid:
            return spell.call("payoff", [self.variable(self.paid[id(value)])])
        return super().value(value)


def _sequential(form: Sequential, only: Sequence[str]) -> list[tree.Statement]:
    speller, written = _Speller(form), list[tree.Statement]()
    seated = [name for place, name in enumerate(form.players) if form.choices.get(name) == (place, (), True, None)]
    for name in (name for name in form.players if seated and (not only or name in only)):
        written += (
            [save.declaration("player", name, form.variables[name].domain, speller)]
            if name in seated
            else _players([name])
        )
    written += [] if seated or only else _players(form.players)
    for name in (name for name in form.variables if name not in seated and (not only or name in only)):
        if (choice := form.choices.get(name)) is None:
            written += save.statements(list(form.variables.values()), (), [name])
            continue
        if choice.options is None:
            values = save.declaration("", name, form.variables[name].domain, speller).values  # type: ignore[attr-defined]
        else:
            is_plain = is_op(choice.options, "list") and not any(is_op(x, "when") for x in choice.options.args)
            values = [speller.value(part) for part in (choice.options.args if is_plain else [choice.options])]
        knowing = [speller.variable(other) for other in choice.knowing] or [spell.word("nothing")]
        when = None if choice.when is True else speller.value(choice.when)
        written.append(
            tree.Choice(
                NOWHERE, speller.variable(form.players[choice.player]), speller.variable(name), values, knowing, when
            )
        )
    for name, clause in () if only else zip(form.players, form.payoffs, strict=True):
        written.append(tree.Payoff(NOWHERE, speller.variable(name), bracketed(speller.value(clause.term))))
        speller.paid.setdefault(id(clause.term), name)
    return written


def _turns(form: Turns, only: Sequence[str]) -> list[tree.Statement]:
    process, speller = form.process, timed.speller_of(form.process)
    names = [name for name in list(map(base_of, only)) or process.streams if name != TURN]
    written = timed.statements(process, names) if names else []
    _, start, step = timed.statements(process, [TURN])
    if not only or TURN in only:
        written += [rule for part, rule in (("start", start), ("next", step)) if only or part not in form.supplied]
    if only:
        return written
    clauses = {
        "require": form.requires,
        "terminal": form.terminals,
        "evaluate": [form.estimate] if form.estimate else [],
    }
    return [
        *_players(form.players),
        *written,
        *(x.statement(word, speller) for word, own in clauses.items() for x in own),
    ]


class _Tree:
    def __init__(self, form: Extensive) -> None:
        self.players = form.players
        self.tree = form.tree
        self.speller = spell.Speller()
        self.is_short = len(form.players) == 2 and not any(map(sum, form.tree.leaves))
        self.is_search = list(form.players) == ["Max", "Min"]
        self.uses = Counter(node for node in form.tree.nodes if isinstance(node, int))

    def statements(self) -> list[tree.Statement]:
        return [*_players([] if self.is_search else self.players), tree.Directive(NOWHERE, "tree", [self._node(0, ())])]

    def _node(self, node: int, history: tuple[Value, ...]) -> tree.Node:
        content, children = self.tree.nodes[node], self.tree.children[node]
        if isinstance(content, tuple):
            return _cell(content, self.is_short)
        if len(history) >= _DEEPEST:
            raise Unsupported(
                f"a tree of more than {_DEEPEST} levels cannot be written as `.pm`", hint="save it as .efg"
            )
        if isinstance(content, Draw):
            labels, (callee, keys) = content.labels or range(1, len(children) + 1), self._draw(content)
        else:
            labels, (callee, keys) = self.tree.sets[content].moves.labels, self._choice(content, history)
        branches = [self._node(child, (*history, label)) for child, label in zip(children, labels, strict=True)]
        entries = [tree.Entry(NOWHERE, *pair) for pair in zip(keys, branches, strict=False)]
        return tree.Call(NOWHERE, callee, entries or branches)

    def _draw(self, draw: Draw) -> tuple[tree.Node, list[tree.Node]]:
        """What is called, and the key of each branch."""
        keys = [spell.number(chance) for chance in draw.chances]
        for place, text in enumerate(map(label_text, draw.labels or ())):
            word = tree.String(NOWHERE, text) if text in BUILTINS else self.speller.label(text)
            keys[place] = tree.Call(NOWHERE, word, [keys[place]])
        return self._named(spell.word("chance"), draw.name or None), keys

    def _choice(self, number: int, history: tuple[Value, ...]) -> tuple[tree.Node, list[tree.Node]]:
        """As `_draw`. Moves that are numbered from 1 need no keys."""
        player, moves, decision, _, _ = self.tree.sets[number]
        mover = spell.word(("max", "min")[player]) if self.is_search else _player(self.players[player])
        is_implied = self.uses[number] == 1 and decision == history_name(history)
        is_numbered = moves.texts == tuple(map(str, range(1, moves.size + 1)))
        keys = [] if is_numbered else [self.speller.label(label) for label in moves.labels]
        return self._named(mover, None if is_implied else decision), keys

    def _named(self, callee: tree.Node, name: Value) -> tree.Node:
        return callee if name is None else tree.Index(NOWHERE, callee, [self.speller.label(name)])
