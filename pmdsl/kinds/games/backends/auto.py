"""Choose a backend, run it, and check each equilibrium that it finds."""

from __future__ import annotations

import math
from importlib import import_module

from pmdsl.core.errors import LimitReached, Unsupported
from pmdsl.engines.games.matrix import Profile
from pmdsl.kinds.games.backends import SEARCHES
from pmdsl.kinds.games.backends.found import Ask, Found, has_sequence_form, pure_profiles, support_pairs
from pmdsl.kinds.games.views import Views

# A tree's equilibria are all listed if its normal form has no more pairs of supports, or outcomes, than this.
_FEW_PAIRS, _FEW_OUTCOMES = 3_000_000, 1_000


def equilibria(views: Views, backend: str, ask: Ask) -> Found:
    if backend in SEARCHES:
        raise Unsupported(f"`{backend}` finds a value and a move, not whole strategies", hint="ask `search()`")
    try:
        found = solve(views, ask) if backend == "auto" else _run(backend, views, ask)
    except OverflowError:
        raise Unsupported(
            "this needs floats, and the payoffs are too large for those", hint="scale them down"
        ) from None
    found = found._replace(profiles=found.profiles[:1], reach="one", continua=()) if ask.is_first else found
    if _is_sound(views, found):
        return _as_behaviour(views, found)
    if ask.is_demanded:
        raise LimitReached(f"`{found.backend}` lost its way in rounding", hint="try another backend")
    return equilibria(views, backend, ask._replace(is_demanded=True))


def pure(views: Views, most: int | None = None) -> Found:
    return _as_behaviour(views, Found("support", pure_profiles(views.matrix, views.context, most), "pure"))


def solve(views: Views, ask: Ask) -> Found:
    players = len(views.players)
    if views.is_matrix and ask.is_first and (found := pure(views, 1)).profiles:
        return found
    if not views.is_matrix and (players == 1 or not _is_listable(views, ask)):
        if players == 1 or views.tree.has_perfect_information:
            return _run("backward_induction", views, ask)
        ask = ask._replace(is_first=True)
    if not ask.is_first:
        return _run("vertex" if players == 2 else "support", views, ask)
    if players == 2:
        return _run("linear_program" if views.is_constant_sum else "lemke_howson", views, ask)
    try:
        if (found := pure(views, 1)).profiles:
            return found._replace(reach="one")
    except LimitReached as error:
        views.context.check()
        error.hint = "for strategies that are nearly an equilibrium, try `using cfr`"
        raise
    try:
        return _run("logit", views, ask)
    except LimitReached:
        views.context.check()
        return _run("support", views, ask)


def _run(backend: str, views: Views, ask: Ask) -> Found:
    found: Found = import_module(f"{__package__}.{backend}").solve(views, ask)
    return found


def _is_listable(views: Views, ask: Ask) -> bool:
    from pmdsl.engines.games import plans

    if ask.is_first:
        return False
    shape = [plans.count(views.sequences, player) for player in views.tree.players]
    return (
        support_pairs(shape) <= _FEW_PAIRS and max(shape) < 200
        if len(shape) == 2
        else math.prod(shape) <= _FEW_OUTCOMES
    )


def _is_sound(views: Views, found: Found) -> bool:
    """Backward induction and regret minimisation measure their own results."""
    for profile in () if found.backend in ("backward_induction", "cfr") else found.profiles:
        views.context.check("checking the equilibria")
        if not (views.sequences if found.is_behaviour else views.matrix).is_equilibrium(profile):
            return False
    return True


def _as_behaviour(views: Views, found: Found) -> Found:
    """Mixtures of a tree's strategies as moves at each decision. Some differ only in how they get the same moves."""
    if views.is_matrix or found.is_behaviour or not (has_sequence_form(views) or found.reach == "pure"):
        return found
    kept: dict[tuple[object, ...], int] = {}
    numbers, profiles = [], list[Profile]()
    for mixtures in found.profiles:
        views.context.check()
        profile = views.behaviour(mixtures)
        numbers.append(kept.setdefault(tuple(x for own in profile for x in own.tolist()), len(kept)))
        profiles += [profile] * (len(kept) > len(profiles))
    continua = [group for own in found.continua if len(group := sorted({numbers[x] for x in own})) > 1]
    return found._replace(profiles=profiles, is_behaviour=True, continua=continua)
