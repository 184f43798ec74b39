"""A game tree that is written out, as `tree max(a: min(3, 12), b: chance(1/2: 0, 1/2: 8))`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from pmdsl.core.distributions import checked_row
from pmdsl.core.errors import Error, unknown
from pmdsl.core.labels import Domain, Value, label_text
from pmdsl.core.operations import as_number
from pmdsl.engines.games.tree import Draw, InformationSet, Tree
from pmdsl.evaluation.asking import only_argument
from pmdsl.evaluation.evaluator import Evaluator
from pmdsl.evaluation.findings import Findings
from pmdsl.evaluation.functions import BUILTINS
from pmdsl.evaluation.scope import Overrides, Scope, Vocabulary
from pmdsl.kinds.games.lower.players import GameCollector, payoffs_of
from pmdsl.kinds.games.model import Extensive, extensive
from pmdsl.syntax import tree

_SIDES = ("max", "min")


def lower(block: tree.Model, scope: Scope, overrides: Overrides, evaluator: Evaluator, findings: Findings) -> Extensive:
    failures, collector = findings.failures, GameCollector(block.kind, overrides, evaluator, findings)
    collector.collect(block, scope)
    statement, scope = collector.sole(failures)
    assert isinstance(statement, tree.Directive)
    for strategies, span in collector.players.values():
        if strategies:
            raise Error("the moves of this game are in its tree", span, "declare only the players' names")
    writer = _Writer(collector)
    with evaluator.inside(Vocabulary({})):
        writer.write(0, only_argument(statement), scope, ())
    return extensive(writer.players, writer.tree)


def history_name(history: Sequence[Value]) -> str:
    """The name of a decision that was given none."""
    return f"after {', '.join(map(label_text, history))}" if history else "start"


class _Writer:
    def __init__(self, collector: GameCollector) -> None:
        self.collector = collector
        self.evaluator = collector.evaluator
        self.players = list(collector.players) or ["Max", "Min"]
        self.tree = Tree(len(self.players))
        self.sets: dict[tuple[int, str], int] = {}

    def write(self, place: int, node: tree.Expression, scope: Scope, history: tuple[Value, ...]) -> None:
        try:
            while isinstance(node, tree.Group):
                node = node.inner
            if not isinstance(node, tree.Call) or (mover := self._mover(node.callee, scope)) is None:
                if isinstance(leaf := self.evaluator.known(node, scope), tuple) and not self.collector.players:
                    hint = "a level of the tree is `min(3, 12)`; for a payoff each, declare the players with `player`"
                    raise Error("a leaf of this tree is one number", hint=hint)
                self.tree.nodes[place] = payoffs_of(leaf, len(self.players))
                return
            branches = list(self._branches(node, scope))
            if not branches or node.given:
                raise Error("a node of the tree lists its branches", hint="write `max(a: 3, b: 5)`")
            content: int | Draw
            if mover[0] < 0:
                content = self._draw(branches, mover[1])
                labels = content.labels or range(1, len(branches) + 1)
            else:
                labels = [
                    number if key is None else self._label(key, own) for number, (key, _, own) in enumerate(branches, 1)
                ]
                content = self._set(
                    mover[0], history_name(history) if mover[1] is None else mover[1], Domain.of(labels)
                )
        except Error as error:
            raise error.at(node.span) from None
        for child, label, (_, value, own) in zip(self.tree.branch(place, content), labels, branches, strict=True):
            self.write(child, value, own, (*history, label))

    def _mover(self, callee: tree.Expression, scope: Scope) -> tuple[int, Value] | None:
        """The player, or -1 for chance, and the name in square brackets. None if this is an ordinary function."""
        if (word := getattr(callee, "text", "")) == "chance":
            return -1, None
        if isinstance(callee, tree.Name | tree.String) or isinstance(getattr(callee, "holder", None), tree.Name):
            is_member = any(player.startswith(f"{callee.span.text.partition('[')[0]}[") for player in self.players)
            if (is_member or not isinstance(callee, tree.Index)) and (
                name := self.collector.player_name(callee, scope)
            ) in self.players:
                return self.players.index(name), None
        if word in _SIDES and len(self.players) != 2 and (word, len(self.players)) != ("max", 1):
            raise Error(f"`{word}` needs two players", callee.span, "name the one who moves, as in `Ann(a: …, b: …)`")
        if word in _SIDES:
            if [player.lower() for player in self.players] == ["min", "max"]:
                raise Error("`max` is the first player's move", callee.span, "declare them as `player Max, Min`")
            return _SIDES.index(word), None
        if isinstance(callee, tree.Index) and len(callee.indices) == 1 and (mover := self._mover(callee.holder, scope)):
            return mover[0], self._label(callee.indices[0], scope)
        if word and word not in BUILTINS and not scope.find(word):
            raise unknown("player or function", word, [*self.players, *_SIDES, "chance", *scope], callee.span)
        return None

    def _branches(
        self, node: tree.Call, scope: Scope
    ) -> Iterator[tuple[tree.Expression | None, tree.Expression, Scope]]:
        for arg in node.args:
            item = arg.item if isinstance(arg, tree.Generator) else arg
            for own, _ in self.evaluator.generated(arg, scope) if isinstance(arg, tree.Generator) else [(scope, True)]:
                yield (item.key, item.value, own) if isinstance(item, tree.Entry) else (None, item, own)

    def _label(self, node: tree.Expression, scope: Scope) -> Value:
        is_word = isinstance(node, tree.Name) and not getattr(scope.find(node.text), "is_local", False)
        return node.text if is_word else self.evaluator.known(node, scope)  # type: ignore[attr-defined]

    def _draw(self, branches: Sequence[tuple[tree.Expression | None, tree.Expression, Scope]], name: Value) -> Draw:
        labels, chances = [], []
        for number, (key, value, scope) in enumerate(branches, 1):
            if key is None:
                raise Error(
                    "each branch of `chance` needs its probability", value.span, "write `1/4: …`, or `heads(1/4): …`"
                )
            word = getattr(getattr(key, "callee", None), "text", "")
            is_function = word in BUILTINS or getattr(scope.find(word), "role", "") == "let"
            if isinstance(key, tree.Call) and len(key.args) == 1 and not is_function:
                labels.append(self._label(key.callee, scope))
                key = key.args[0]
            elif labels:
                labels.append(number)
            chances.append(as_number(self.evaluator.known(key, scope)))
        labels = [*range(1, len(chances) - len(labels) + 1), *labels] if labels else []
        return Draw(checked_row(chances), labels or None, "" if name is None else label_text(name))

    def _set(self, player: int, name: Value, moves: Domain) -> int:
        number = self.sets.setdefault((player, label_text(name)), len(self.tree.sets))
        if number == len(self.tree.sets):
            self.tree.sets.append(InformationSet(player, moves, name))
        elif self.tree.sets[number].moves.texts != moves.texts:
            hint = f"the nodes of one set all have the same moves: {', '.join(self.tree.sets[number].moves.texts)}"
            raise Error(f"`{self.players[player]}` has other moves elsewhere in `{label_text(name)}`", hint=hint)
        return number
