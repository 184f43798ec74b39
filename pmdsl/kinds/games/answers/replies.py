"""What given strategies pay, and the best replies to them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from pmdsl.core.answer import Answer
from pmdsl.core.labels import Domain, Number, Value
from pmdsl.core.shapes import Record
from pmdsl.engines.games.matrix import Profile
from pmdsl.evaluation.model import Model, from_python
from pmdsl.kinds.games import profiles
from pmdsl.kinds.games.derivation import Derived
from pmdsl.kinds.games.views import Views
from pmdsl.syntax import printer, spell

# Among floats, this share of the largest earning is a tie.
_TIE = 1e-9


class Given(NamedTuple):
    """The strategy of the `free` player may be only a stand-in."""

    views: Views
    profile: Profile
    is_behaviour: bool
    free: int | None

    @classmethod
    def of(cls, model: Model, views: Views, parts: Sequence[Any], free: int | None = None) -> Self:
        def parse(name: str, text: str) -> Value:
            [term] = model.parsed(f"{printer.expression(spell.Speller().variable(name))} = ({text})", "Formula")
            return term.args[1]

        values = [
            x for part in parts for x in (model.parsed(part, "Data") if isinstance(part, str) else [from_python(part)])
        ]
        given = profiles.entries(values, views.players)
        if profiles.is_over_plans(views, given):
            return cls(views, profiles.mixtures(views, given, free), False, free)
        return cls(views, profiles.behaviour(views, given, free, parse), True, free)

    @property
    def payoffs(self) -> list[Number]:
        return (self.views.sequences if self.is_behaviour else self.views.matrix).payoffs(self.profile)

    def most(self, player: int) -> Number:
        if not self.is_behaviour:
            return max(self.views.matrix.earnings(player, self.profile).tolist())  # type: ignore[no-any-return]
        from pmdsl.engines.games.plans import best_reply

        return best_reply(self.views.sequences, player, self.profile, self.views.context)[0]


def payoffs(given: Given) -> Answer:
    return _by_player(given, given.payoffs)


def regret(given: Given) -> Answer:
    gains = []
    for player, payoff in enumerate(given.payoffs):
        most = given.most(player)
        is_noise = isinstance(most - payoff, float) and most - payoff <= 1e-12 * max(most, -payoff)
        gains.append(0.0 if is_noise else most - payoff)
    return _by_player(given, gains)


def best_response(given: Given) -> Answer:
    views, player = given.views, given.free
    assert player is not None
    if given.is_behaviour:
        from pmdsl.engines.games.plans import best_reply

        reply = best_reply(views.sequences, player, given.profile, views.context)[1]
        return Answer(
            profiles.decisions(views, player, reply),
            derivation=Derived(views, "replies", given._replace(profile=reply)),
        )
    earned = views.matrix.earnings(player, given.profile)
    best = np.flatnonzero(earned >= earned.max() - (0 if earned.dtype == object else _TIE * np.abs(earned).max()))
    labels = views.strategic.strategies[player].labels
    return Answer(tuple(labels[place] for place in best.tolist()), derivation=Derived(views, "replies", given))


def _by_player(given: Given, numbers: Sequence[Number]) -> Answer:
    views = given.views
    result = Record(Domain(views.players), [profiles.shown(views, number) for number in numbers])
    return Answer(result, derivation=Derived(views, "replies", given))
