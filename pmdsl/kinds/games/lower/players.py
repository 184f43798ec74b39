"""The first pass over a game: its players, and the statements that are its own."""

from __future__ import annotations

from collections.abc import Sequence

from pmdsl.core import limits
from pmdsl.core.errors import Error, count, unknown
from pmdsl.core.labels import Domain, Number, Value, label_text
from pmdsl.core.operations import as_number
from pmdsl.core.source import Span
from pmdsl.evaluation import definitions
from pmdsl.evaluation.scope import Scope, Skipped, Vocabulary
from pmdsl.kinds.games.model import finite
from pmdsl.syntax import tree
from pmdsl.variables.collect import Collector


class GameCollector(Collector):
    """`players` has each one's strategies, if they list some, and where they stand."""

    players: dict[str, tuple[Domain | None, Span]]
    own: list[tuple[tree.Statement, Scope]]

    def collect(self, block: tree.Model, scope: Scope) -> None:
        self.players, self.own = {}, []
        with self.evaluator.inside(Vocabulary({})):
            self.run(block.body, scope)

    def take(self, statement: tree.Statement, scope: Scope) -> None:
        match statement:
            case tree.Declaration(word="player"):
                strategies = statement.values and self.listed(statement.values, scope)
                for node in statement.names:
                    if (name := self.player_name(node, scope)) in self.players:
                        raise Error(f"`{name}` is declared twice", node.span)
                    limits.require(len(self.players) + 1, limits.PLAYERS, "players", node.span)
                    self.players[name] = strategies or None, node.span
                    self.seated(name, statement, scope)
            case tree.Payoff() | tree.Directive(word="tree" | "require" | "terminal" | "evaluate"):
                self.own.append((statement, scope))
            case tree.TableStatement(head=tree.Name(text="payoffs")):
                self.own.append((statement, scope))
            case _:
                super().take(statement, scope)

    def seated(self, name: str, statement: tree.Declaration, scope: Scope) -> None:
        """Called for each player as they are declared."""

    def listed(self, nodes: Sequence[tree.Expression], scope: Scope) -> Domain:
        if (domain := definitions.domain(self.evaluator, nodes, scope)).is_real:
            raise Error("a player chooses from a list", nodes[0].span, "give a grid, as in `(k / 10 for k in 0..10)`")
        return domain

    def player_name(self, node: tree.Expression, scope: Scope) -> str:
        if isinstance(node, tree.String):
            return node.value
        if isinstance(node, tree.Name) and (binding := scope.find(node.text)) and binding.is_local:
            return label_text(binding.get())
        return Collector.name_of(self, node, scope)

    def player(self, node: tree.Expression, scope: Scope) -> int:
        if (name := self.player_name(node, scope)) not in self.players:
            error = unknown("player", name, self.players, node.span)
            error.hint = error.hint or f"declare them, as in `player {name}`"
            raise error
        return list(self.players).index(name)

    def sole(self, failures: int) -> tuple[tree.Statement, Scope]:
        """The table or the tree, in a game that has nothing else but its players."""
        if self.findings.failures > failures:
            raise Skipped
        for name, draft in self.drafts.items():
            hint = "for chance and other variables, write `payoff Name := …` for each player"
            raise Error(f"this game is written out in numbers, so it has no use for `{name}`", draft.span, hint)
        if len(self.own) > 1:
            raise Error("a game has one table or one tree", self.own[1][0].span)
        return self.own[0]


def payoffs_of(cell: Value, players: int) -> tuple[Number, ...]:
    """A payoff for each player. Between two, one number is what the second pays the first."""
    if not isinstance(cell, tuple) and players == 2:
        return (number := finite(as_number(cell))), -number
    numbers = cell if isinstance(cell, tuple) else (cell,)
    if len(numbers) != players:
        hint = f"write one for each in brackets, as in `({', '.join('0' * players)})`"
        raise Error(
            f"this gives {count(len(numbers), 'payoff')}, and the game has {count(players, 'player')}", hint=hint
        )
    return tuple(finite(as_number(number)) for number in numbers)
