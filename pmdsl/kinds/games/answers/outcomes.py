"""What the payoff matrix says of strategies and outcomes: dominance, efficiency and correlation."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pmdsl.core import limits
from pmdsl.core.answer import Answer
from pmdsl.core.arrays import Array, Ints
from pmdsl.core.labels import Domain, Value
from pmdsl.core.shapes import Record, Step, Table
from pmdsl.engines.games import dominance
from pmdsl.kinds.games.answers.equilibria import LONG_FRACTIONS
from pmdsl.kinds.games.derivation import Derived
from pmdsl.kinds.games.profiles import shown
from pmdsl.kinds.games.views import Views, set_text


def table(views: Views) -> Answer:
    limits.require(views.matrix.numbers[0].size, limits.LISTED * 10, "outcomes to list")
    outcomes = np.argwhere(np.ones(views.matrix.shape, bool))
    return Answer(outcome_table(views, outcomes), derivation=Derived(views, "marked", None))


def outcome_table(views: Views, outcomes: Ints, chances: Array | None = None) -> Table:
    """Each outcome's strategies, and then its payoffs or its chance."""
    places = tuple(outcomes.T)
    if chances is None:
        exact = views.matrix.fractions()
        heads, numbers = [f"to {player}" for player in views.players], [own[places].tolist() for own in exact]
    else:
        heads, numbers = ["P"], [chances[places].tolist()]
    labels = [_labels(views, player, own.tolist()) for player, own in enumerate(places)]
    columns = [*labels, *([shown(views, number) for number in own] for own in numbers)]
    return Table.of_rows([*views.players, *heads], list(zip(*columns, strict=True)))


def dominant(views: Views, player: int, is_weak: bool) -> Answer:
    found = dominance.dominant(views.matrix, player, is_weak)
    return Answer(_labels(views, player, found), derivation=Derived(views, "dominant", (player, is_weak, found)))


def dominated(views: Views, player: int, is_weak: bool, is_mixed: bool) -> Answer:
    whole = tuple(np.arange(size) for size in views.matrix.shape)
    lost = dominance.dominated(views.matrix, player, is_weak, is_mixed, views.context)
    eliminations = [dominance.Elimination(player, strategy, by, whole) for strategy, by in lost]
    result = _labels(views, player, [own.strategy for own in eliminations])
    return Answer(result, derivation=Derived(views, "eliminations", eliminations))


def undominated(views: Views, is_weak: bool, is_mixed: bool) -> Answer:
    left, eliminations = dominance.iterated(views.matrix, is_weak, is_mixed, views.context)
    result = Record(Domain(views.players), [_labels(views, player, own.tolist()) for player, own in enumerate(left)])
    answer = Answer(result, derivation=Derived(views, "eliminations", eliminations))
    if is_weak and eliminations:
        answer.notes = ["each round drops all that is weakly dominated at once; another order may leave others"]
    return answer


def pareto(views: Views) -> Answer:
    outcomes = np.argwhere(dominance.efficient(views.matrix, views.context))
    limits.require(len(outcomes), limits.LISTED * 10, "outcomes to list")
    labels, players = (
        [_labels(views, player, own.tolist()) for player, own in enumerate(outcomes.T)],
        Domain(views.players),
    )
    return Answer(
        tuple(Record(players, row) for row in zip(*labels, strict=True)), derivation=Derived(views, "marked", outcomes)
    )


def correlated(views: Views, is_demanded: bool) -> Answer:
    from pmdsl.engines.games.correlated import best_correlated

    chances = best_correlated(views.matrix, views.context, is_demanded)
    chances = chances if chances.dtype == object else np.where(chances > 1e-12, chances, 0)
    answer = Answer(outcome_table(views, np.argwhere(chances), chances), derivation=Derived(views, "advice", chances))
    answer.notes = [LONG_FRACTIONS] * (chances.dtype != object and not views.is_rounded)
    return answer


def legend(views: Views) -> list[Step]:
    """What the parts of each strategy's name stand for."""
    sets = [[] if views.is_matrix else views.sets_of(player) for player in range(len(views.players))]
    return [
        Step(
            f"A strategy of {player} gives a move for each of these, in order:",
            [set_text(views.tree.sets[x]) for x in own],
        )
        for player, own in zip(views.players, sets, strict=True)
        if len(own) > 1
    ]


def _labels(views: Views, player: int, places: Sequence[int]) -> tuple[Value, ...]:
    labels = views.strategic.strategies[player].labels
    return tuple(labels[place] for place in places)
