"""A game in extensive form."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, TypeAlias

from pmdsl.core import limits
from pmdsl.core.labels import Domain, Label, Number, Value
from pmdsl.engines.games.matrix import Matrix, Profile


class InformationSet(NamedTuple):
    """Nodes that their player cannot tell apart. It is one row of a `decision`, at which `known` are `seen`."""

    player: int
    moves: Domain
    decision: Label
    known: tuple[str, ...] = ()
    seen: tuple[Value, ...] = ()


class Draw:
    """A chance node. Its outcomes may have labels, and it may have a name."""

    __slots__ = ("chances", "labels", "name")

    def __init__(self, chances: Sequence[Value], labels: Sequence[Value] | None = None, name: str = "") -> None:
        self.chances = chances
        self.labels = labels
        self.name = name


# The number of an information set, a draw, or a leaf's payoffs.
Node: TypeAlias = int | Draw | tuple[Number, ...]


class Tree:
    """Node 0 is the root, and each node comes before its children."""

    def __init__(self, players: int) -> None:
        self.players = range(players)
        self.sets: list[InformationSet] = []
        self.nodes: list[Node] = [()]
        self.children: list[range] = [range(0)]

    @classmethod
    def of_matrix(cls, game: Matrix, names: Sequence[Label], strategies: Sequence[Domain]) -> Tree:
        limits.require(game.numbers[0].size, limits.GAME_NODES, "nodes in a game tree")
        tree, level = cls(len(names)), [0]
        for player, (name, moves) in enumerate(zip(names, strategies, strict=True)):
            tree.sets.append(InformationSet(player, moves, name))
            level = [child for node in level for child in tree.branch(node, player)]
        tree.nodes[level[0] :] = zip(*(own.ravel().tolist() for own in game.fractions()), strict=True)
        return tree

    def branch(self, node: int, content: int | Draw) -> range:
        """Make a leaf into this node, and give its new children."""
        first, width = (
            len(self.nodes),
            len(content.chances) if isinstance(content, Draw) else self.sets[content].moves.size,
        )
        limits.require(first + width, limits.GAME_NODES, "nodes in a game tree")
        self.nodes[node], self.children[node] = content, range(first, first + width)
        self.nodes += [()] * width
        self.children += [range(0)] * width
        return self.children[node]

    @cached_property
    def leaves(self) -> list[tuple[Number, ...]]:
        return [node for node in self.nodes if isinstance(node, tuple)]

    @cached_property
    def is_constant_sum(self) -> bool:
        return len({sum(payoffs) for payoffs in self.leaves}) == 1

    @cached_property
    def has_perfect_information(self) -> bool:
        choices = [node for node in self.nodes if isinstance(node, int) and self.sets[node].moves.size > 1]
        return len(set(choices)) == len(choices)

    def weights(self, node: int, profile: Profile) -> Sequence[Number]:
        content = self.nodes[node]
        return content.chances if isinstance(content, Draw) else profile[content].tolist()  # type: ignore[index]

    def reaches(self, profile: Profile) -> list[Number]:
        """The chance that play comes to each node."""
        reached: list[Number] = [1] * len(self.nodes)
        for node, children in enumerate(self.children):
            for child, chance in zip(children, self.weights(node, profile) if children else (), strict=True):
                reached[child] = reached[node] * chance
        return reached

    def values(self, profile: Profile | None, chosen: list[int] | None = None) -> list[tuple[Number, ...]]:
        """The payoffs expected from each node. With no profile, by backward induction, whose moves go to `chosen`."""
        values: list[tuple[Number, ...]] = [()] * len(self.nodes)
        for node in reversed(range(len(values))):
            content, children = self.nodes[node], self.children[node]
            if isinstance(content, tuple):
                values[node] = content
            elif isinstance(content, int) and chosen is not None:
                own = [values[child][self.sets[content].player] for child in children]
                chosen[content] = own.index(max(own))
                values[node] = values[children[chosen[content]]]
            else:
                pairs = [(p, values[x]) for p, x in zip(self.weights(node, profile or ()), children, strict=True) if p]
                values[node] = tuple(sum(p * after[player] for p, after in pairs) for player in self.players)
        return values
