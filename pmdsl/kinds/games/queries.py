"""The queries of a game."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from pmdsl.core.answer import Answer
from pmdsl.core.errors import Error
from pmdsl.core.operations import as_truth
from pmdsl.core.terms import Op
from pmdsl.evaluation.query import Data, Evidence, Formula, Parts, Variable, maker, query
from pmdsl.kinds.games.answers import equilibria, moves, networks, outcomes, replies
from pmdsl.kinds.games.base import GameModel


class Game(GameModel):
    """A `game` model."""

    stand_ins: ClassVar[Mapping[str, str]] = {
        "E": "payoffs",
        "values": "moves",
        "Q": "moves",
        "evaluate": "payoffs",
        "posterior": "P",
        "minimax": "search",
        "alphabeta": "search",
        "maximin": "value",
        "equilibria": "nash",
        "spe": "nash",
    }

    @query("a list of equilibria, each a strategy for every player")
    def nash(
        self,
        /,
        *,
        first: bool = False,
        pure: bool = False,
        exact: bool = False,
        given: Evidence = None,
        using: str | None = None,
        **options: Any,
    ) -> Answer:
        """The Nash equilibria: for two players every extreme one, and for more every pure one and the mixed ones found.

        `first: true` stops at one, and `pure: true` lists those without mixing. `exact: true` demands long fractions.
        """
        backend, chosen = self.backend(using, options)
        return equilibria.nash(self.given(given), backend, chosen, as_truth(first), as_truth(pure), as_truth(exact))

    @query("a list of lists of numbers")
    def continua(self, /) -> Answer:
        """The groups of equilibria in `nash()` that are joined by a continuum of others, each by its place there."""
        return equilibria.continua(self.given(None))

    @query("a number")
    def value(
        self,
        /,
        *,
        depth: int | None = None,
        exact: bool = False,
        given: Evidence = None,
        using: str | None = None,
        **options: Any,
    ) -> Answer:
        """What the first player gets with best play: alone, or against a second whose loss is the first's gain."""
        views, (backend, chosen) = self.given(given), self._search(using, options, depth)
        if moves.is_searched(views, backend, chosen):
            return moves.search(views, backend, chosen, "value")
        return equilibria.value(views, backend, chosen, as_truth(exact))

    @query("a distribution for each decision and all that may be known at it")
    def policy(self, /, *, given: Evidence = None, using: str | None = None, **options: Any) -> Answer:
        """The best move at each decision of a game of one player. With more players, one equilibrium."""
        return equilibria.policy(self.given(given), *self.backend(using, options))

    @query("a number")
    def value_of_information(self, /, *variables: Variable, before: Parts = (), given: Evidence = None) -> Answer:
        """The most that a lone player should pay to learn these variables.

        They are known from the decision named by `before`, and by default from the first that does not influence them.
        """
        if not (names := self.variable_names(list(variables))):
            raise Error("name the variable that would be learned", hint="write `value_of_information(X)`")
        return networks.information(self.given(given), names, next(iter(self.variable_names(before)), None))

    @query("a number, or a distribution for a variable that is not a Boolean")
    def P(self, /, event: Formula, given: Evidence = None) -> Answer:
        """In a game of one player, the probability of an event. The evidence gives each choice that bears on it."""
        formulas = self.formulas(event)
        return networks.probability(self.given(given), formulas[0] if len(formulas) == 1 else Op("and", formulas))

    @query("a record of the value, the move and the number of leaves")
    def search(
        self, /, *, depth: int | None = None, given: Evidence = None, using: str | None = None, **options: Any
    ) -> Answer:
        """The first player's value, the best move of whoever is to move, and how many leaves were looked at."""
        return moves.search(self.given(given), *self._search(using, options, depth), "record")

    @query("a move")
    def best_move(
        self, /, *, depth: int | None = None, given: Evidence = None, using: str | None = None, **options: Any
    ) -> Answer:
        """The best move of whoever is to move, at the start or after the moves given. A tie goes to the first."""
        return moves.best(self.given(given), *self._search(using, options, depth), is_one=True)

    @query("a value for each move")
    def moves(
        self, /, *, depth: int | None = None, given: Evidence = None, using: str | None = None, **options: Any
    ) -> Answer:
        """What each move is worth with best play: to the first player if the sum is constant, or else to the mover."""
        return moves.best(self.given(given), *self._search(using, options, depth), is_one=False)

    @query("a payoff for each player, or with no profile a table")
    def payoffs(self, /, *profile: Data) -> Answer:
        """What each player expects from these strategies, as in `payoffs({Ann: left, Bob: {up: 1/3, down: 2/3}})`."""
        views = self.given(None)
        return replies.payoffs(replies.Given.of(self, views, profile)) if profile else outcomes.table(views)

    @query("a number for each player")
    def regret(self, /, *profile: Data) -> Answer:
        """The most that each player could gain by leaving these strategies alone. It is 0 for all at an equilibrium."""
        return replies.regret(replies.Given.of(self, self.given(None), profile))

    @query("a list of strategies, or in a tree a move for each decision")
    def best_response(self, /, player: Data, profile: Data = None, *, given: Data = None) -> Answer:
        """What does best against the others' strategies, as in `best_response(Ann, {Bob: up})`."""
        parts: Sequence[Any] = [
            *[profile] * (profile is not None),
            *(given if isinstance(given, list) else [given] * (given is not None)),
        ]
        return replies.best_response(replies.Given.of(self, self.given(None), parts, self.player(player)))

    @query("a list of strategies")
    def dominant(self, /, player: Data, *, weak: bool = False) -> Answer:
        """The strategy that always does better than every other. With `weak: true`, those that never do worse."""
        return outcomes.dominant(self.given(None), self.player(player), as_truth(weak))

    @query("a list of strategies")
    def dominated(self, /, player: Data, *, weak: bool = False, mixed: bool = True) -> Answer:
        """The strategies that always do worse than some other, or than some mixture unless `mixed: false`.

        With `weak: true`, those that never do better and sometimes do worse.
        """
        return outcomes.dominated(self.given(None), self.player(player), as_truth(weak), as_truth(mixed))

    @query("a list of strategies for each player")
    def undominated(self, /, *, weak: bool = False, mixed: bool = True) -> Answer:
        """What survives when dominated strategies are dropped again and again. The options are those of `dominated`."""
        return outcomes.undominated(self.given(None), as_truth(weak), as_truth(mixed))

    @query("a list of outcomes")
    def pareto(self, /) -> Answer:
        """The outcomes from which no player can gain without another losing."""
        return outcomes.pareto(self.given(None))

    @query("a table of outcomes and their probabilities")
    def correlated(self, /, *, exact: bool = False) -> Answer:
        """The correlated equilibrium that pays most in all: a lottery of advice that nobody gains by ignoring."""
        return outcomes.correlated(self.given(None), as_truth(exact))

    @maker("a game")
    def normal_form(self, /) -> Game:
        """The game as a matrix. A strategy names a move for each decision, with `*` where its own moves never lead."""
        views = self.given(None)
        game = Game(self.name, views.strategic, self.context)
        game.legend, game.status = outcomes.legend(views), self.status
        return game

    def _search(self, using: str | None, options: Mapping[str, Any], depth: Any) -> tuple[str, dict[str, Any]]:
        if depth is None:
            return self.backend(using, options)
        backend = self.backend(using, {})[0]
        return self.backend("alphabeta" if backend == "auto" else backend, {**options, "depth": depth})
