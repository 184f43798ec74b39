"""The value of a position and its best move, by `minimax` or `alphabeta`."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from pmdsl.core.errors import Error, Unsupported, listing
from pmdsl.core.labels import Number, Value
from pmdsl.engines.games.search import CHANCE, END, Position, Search
from pmdsl.kinds.games.backends import SEARCHES
from pmdsl.kinds.games.model import Turns
from pmdsl.kinds.games.views import Views


class Searched(NamedTuple):
    views: Views
    backend: str
    depth: float
    search: Search
    value: Number

    @property
    def move(self) -> Value:
        """The first of the best moves, or None if no player is to move."""
        if self.views.rules.turn(self.views.start) in (CHANCE, END):
            return None
        moves = enumerate(self.views.rules.branches(self.views.start))
        return next(label for number, (label, _) in moves if self.search.visits[number,].value == self.value)

    def again(self, traced: int) -> Search:
        """The same search, keeping more of its nodes."""
        search = Search(self.views.rules, self.search.is_pruned, self.search.remembers, self.views.context, traced)
        search.value(self.views.start, self.depth)
        return search

    def moves(self) -> list[tuple[Value, Number]]:
        """The value of each move in full, where the search may have had only a bound."""
        return [
            (label, self.search.value(after, self.depth - 1))
            for label, after in self.views.rules.branches(self.views.start)
        ]


def searched(views: Views, backend: str, options: Mapping[str, Any]) -> Searched:
    if backend not in ("auto", *SEARCHES):
        raise Unsupported(f"`{backend}` does not search", hint="use `minimax` or `alphabeta`")
    backend, depth = "alphabeta" if backend == "auto" else backend, options.get("depth") or math.inf
    # No node of a tree is met twice.
    remembers = options.get("transpositions", True) and isinstance(views.form, Turns)
    search = Search(views.rules, backend == "alphabeta", remembers, views.context, traced=1)
    return Searched(views, backend, depth, search, search.value(views.start, depth))


def require_mover(views: Views, position: Position) -> None:
    turn = views.rules.turn(position)
    if turn == END:
        raise Error("the game is over here, so there is no move to make")
    if turn == CHANCE and isinstance(views.form, Turns):
        names = views.rules.undecided(position)  # type: ignore[attr-defined]
        message = f"the move depends on {listing([f'`{name}`' for name in names])}, which chance decides"
        raise Error(message, hint=f"add `given {names[0]} = …`")
    if turn == CHANCE:
        raise Error("chance moves first, so there is no one best move", hint="ask `policy()`")
