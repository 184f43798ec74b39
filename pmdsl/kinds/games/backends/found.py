"""What a backend is asked, what it finds, and the steps that several of them share."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from pmdsl.core import limits
from pmdsl.core.context import Context
from pmdsl.core.errors import LimitReached, Unsupported, count
from pmdsl.engines.games.matrix import Matrix, Profile
from pmdsl.kinds.games.views import Views

if TYPE_CHECKING:
    from pmdsl.engines.games.behaviours import Approached

# Beyond this many pairs of supports, it pays to look for strategies that mixtures dominate.
_MANY_PAIRS = 10**9
_MOST_PROGRAMS = 400


class Ask(NamedTuple):
    is_first: bool = False
    is_demanded: bool = False  # whether fractions are wanted at any cost
    options: Mapping[str, Any] = {}


class Found(NamedTuple):
    """The profiles are over the tree's information sets if `is_behaviour`, and otherwise over the matrix's strategies.

    `reach` is `all`, `pure`, `some` or `one`. `continua` are groups of the profiles' numbers.
    """

    backend: str
    profiles: Sequence[Profile]
    reach: str = "one"
    is_behaviour: bool = False
    continua: Sequence[Sequence[int]] = ()
    approached: Approached | None = None

    @property
    def has_floats(self) -> bool:
        return any(own.dtype != object for profile in self.profiles for own in profile)


def require_two(views: Views, backend: str) -> None:
    if len(views.players) != 2:
        raise Unsupported(f"`{backend}` is for two players, and this game has {count(len(views.players), 'player')}")


def require_recall(views: Views, backend: str) -> None:
    if not views.sequences.has_perfect_recall:
        hint = "list after `knowing` all that the player knew and chose before, or ask `normal_form()`"
        raise Unsupported(f"`{backend}` needs perfect recall, and a player here forgets", hint=hint)


def has_sequence_form(views: Views) -> bool:
    return not views.is_matrix and views.sequences.has_perfect_recall


def support_pairs(shape: Sequence[float]) -> float:
    """Of equal size, in a game of two."""
    return math.exp(min(math.lgamma(sum(shape) + 1) - sum(math.lgamma(size + 1) for size in shape), 700))


def pure_profiles(game: Matrix, context: Context, most: int | None = None) -> list[Profile]:
    outcomes = game.pure_equilibria()[:most]
    limits.require(len(outcomes), limits.LISTED, "equilibria")
    context.reserve(60.0 * len(outcomes) * sum(game.shape), "the list of equilibria", "ask `nash(first: true)`")
    return [game.pure(outcome) for outcome in outcomes.tolist()]


def listed(views: Views, backend: str, enumerate_: Callable[[Matrix], Sequence[Profile]]) -> Found:
    """The equilibria of what survives strict dominance, which are all of the game's, simplest first."""
    from pmdsl.engines.games import dominance, extremes

    game, is_pair = views.matrix, len(views.players) == 2
    left, _ = dominance.iterated(game, False, False, views.context)
    if is_pair and support_pairs(shape := list(map(len, left))) > _MANY_PAIRS and sum(shape) <= _MOST_PROGRAMS:
        left, _ = dominance.iterated(game, False, True, views.context)
    if is_pair and support_pairs(shape := list(map(len, left))) > limits.SUPPORT_PAIRS:
        message = f"{shape[0]:,} by {shape[1]:,} undominated strategies are too many to list every equilibrium"
        hint = "ask `nash(first: true)` or `nash(pure: true)`"
        raise LimitReached(f"{message}: the limit is {limits.SUPPORT_PAIRS:,} pairs of supports", hint=hint)
    profiles = [
        [dominance.widened(*parts) for parts in zip(profile, left, game.shape, strict=True)]
        for profile in enumerate_(game.kept(left))
    ]
    profiles.sort(key=_simplest_first)
    continua = extremes.continua(profiles) if is_pair else ()
    return Found(backend, profiles, "all" if len(views.players) <= 2 else "some", continua=continua)


def _simplest_first(profile: Profile) -> tuple[Any, ...]:
    used = [own.nonzero()[0].tolist() for own in profile]
    return sum(map(len, used)), used, [(-own[places]).tolist() for own, places in zip(profile, used, strict=True)]
