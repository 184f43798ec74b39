"""Equilibria, and the value and the policy that follow from one."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from pmdsl.core.answer import Answer
from pmdsl.core.errors import Error, Unsupported, count, listing
from pmdsl.core.labels import Value
from pmdsl.core.shapes import Estimate
from pmdsl.kinds.games import profiles
from pmdsl.kinds.games.backends import auto
from pmdsl.kinds.games.backends.found import Ask, Found
from pmdsl.kinds.games.derivation import Derived
from pmdsl.kinds.games.views import Views, set_text

_PIVOTING = ("lemke_howson", "linear_program")
_MOST_CONTINUA = 8
LONG_FRACTIONS = "worked in floats, as the fractions are long; `exact: true` gives those"


def nash(
    views: Views, backend: str, options: Mapping[str, Any], is_first: bool, is_pure: bool, is_demanded: bool
) -> Answer:
    def listed(found: Found) -> Value:
        return tuple(profiles.strategies(views, profile, found.is_behaviour) for profile in found.profiles)

    if is_pure:
        if backend not in ("auto", "support"):
            raise Unsupported(f"`{backend}` does not list pure equilibria", hint="leave out `using`")
        found = auto.pure(views, 1 if is_first else None)
        return Answer(listed(found), found.backend, derivation=Derived(views, "equilibria", found))
    answer, found = _answer(views, backend, Ask(is_first, is_demanded, options), listed)
    answer.notes = [*answer.notes, *_scope(views, found, is_first)]
    return answer


def continua(views: Views) -> Answer:
    found = auto.equilibria(views, "auto", Ask())
    if found.reach != "all" or len(views.players) != 2:
        raise Unsupported("continua are found only where every equilibrium of two players is listed")
    groups = tuple(tuple(number + 1 for number in group) for group in found.continua)
    return Answer(groups, derivation=Derived(views, "equilibria", found))


def value(views: Views, backend: str, options: Mapping[str, Any], is_demanded: bool) -> Answer:
    if len(views.players) > 2 or (len(views.players) == 2 and not views.is_constant_sum):
        cause = "more than two players" if len(views.players) > 2 else "payoffs whose sum is not constant"
        raise Error(f"a game with {cause} has no one value", hint="ask `nash()`, or `payoffs(nash()[1])`")

    def first_payoff(found: Found) -> Value:
        game = views.sequences if found.is_behaviour else views.matrix
        payoff = profiles.shown(views, game.payoffs(found.profiles[0])[0])
        return Estimate(float(payoff), float(found.approached.gains.max()), "bounded") if found.approached else payoff

    answer, found = _answer(views, backend, Ask(True, is_demanded, options), first_payoff)
    answer.notes = [*answer.notes, *_recall(views, found)]
    return answer


def policy(views: Views, backend: str, options: Mapping[str, Any]) -> Answer:
    def chosen(found: Found) -> Value:
        strategies = profiles.strategies(views, found.profiles[0], found.is_behaviour)
        return strategies.at(0) if len(views.players) == 1 else strategies

    answer, found = _answer(views, backend, Ask(True, False, options), chosen)
    answer.notes = [*answer.notes, *_recall(views, found)]
    return answer


def ties(views: Views, found: Found) -> list[str]:
    """Where a player's tie matters to another, backward induction has other answers too."""
    tree = views.tree
    values = tree.values(found.profiles[0]) if len(views.players) > 1 and not tree.is_constant_sum else []
    for content, value, children in zip(tree.nodes, values, tree.children, strict=False):
        if isinstance(content, int):
            own = tree.sets[content]
            if any(values[x] != value and values[x][own.player] == value[own.player] for x in children):
                name = views.players[own.player]
                return [f"{name} has a tie at {set_text(own)}, and takes the first move; that matters to others"]
    return []


def _answer(views: Views, backend: str, ask: Ask, result_of: Callable[[Found], Value]) -> tuple[Answer, Found]:
    found = auto.equilibria(views, backend, ask)
    answer = Answer(result_of(found), found.backend, derivation=Derived(views, "equilibria", found))
    if found.approached:
        rounds, exploitability = found.approached.history[-1]
        answer.status, answer.notes = (
            "bounded",
            [f"the exploitability is {exploitability:.2g} after {count(rounds, 'round')}"],
        )
    elif found.backend == "backward_induction":
        answer.notes = ties(views, found)
    elif found.has_floats and found.backend in _PIVOTING and not views.is_rounded:

        def find_exact() -> Value:
            views.context.start()
            return result_of(auto.equilibria(views, found.backend, ask._replace(is_demanded=True)))

        answer.notes, answer.find_exact = [LONG_FRACTIONS], find_exact
    elif found.has_floats and not views.is_rounded:
        answer.notes = ["where decimals are shown, no fractions were found; it is checked to 9 digits"]
    return answer, found


def _scope(views: Views, found: Found, is_first: bool) -> list[str]:
    """What the list leaves out."""
    notes = _recall(views, found)
    if found.reach == "some":
        notes.append("with more than two players, the list has every pure equilibrium, and may lack some mixed ones")
    if found.reach == "one" and not is_first:
        kind = "subgame-perfect " * (found.backend == "backward_induction" and len(views.players) > 1)
        notes.append(f"this is one {kind}equilibrium, and there may be others")
    for group in found.continua[:_MOST_CONTINUA]:
        notes.append(
            f"{listing([str(number + 1) for number in group], most=12)} are joined by a continuum of equilibria"
        )
    if len(found.continua) > _MOST_CONTINUA:
        notes.append(f"`continua()` lists all {len(found.continua):,} continua")
    return notes


def _recall(views: Views, found: Found) -> list[str]:
    if views.is_matrix or views.sequences.has_perfect_recall:
        return []
    from pmdsl.engines.games.plans import repeated_sets

    form = views.sequences
    names = listing(
        [f"`{name}`" for x, name in enumerate(views.players) if len(set(form.own_sets(x))) < len(form.own_sets(x))]
    )
    if found.is_behaviour:
        return [f"{names} forgets something known or chosen before, and this is the best that can be done so"]
    notes = [f"recall is imperfect for {names}, so each player draws a whole strategy of `normal_form()` at the start"]
    return notes + ["an absent-minded player might do better by drawing afresh at each move"] * bool(
        repeated_sets(form)
    )
