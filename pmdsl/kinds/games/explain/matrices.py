"""The steps behind an answer about a matrix. Each function is a topic of `Derived`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations, islice, product
from typing import TYPE_CHECKING

import numpy as np

from pmdsl.core.arrays import Array, Ints
from pmdsl.core.errors import listing
from pmdsl.core.labels import Number
from pmdsl.core.shapes import Step, Table
from pmdsl.core.text import aligned, brief, mixture
from pmdsl.engines.games import dominance
from pmdsl.engines.games.matrix import Profile, rows_of
from pmdsl.kinds.games import profiles
from pmdsl.kinds.games.answers.outcomes import legend, outcome_table
from pmdsl.kinds.games.backends.found import Found
from pmdsl.kinds.games.explain.methods import method
from pmdsl.kinds.games.profiles import shown
from pmdsl.kinds.games.views import Views

if TYPE_CHECKING:
    from pmdsl.kinds.games.answers.replies import Given

MOST_EQUILIBRIA = 6
_MOST_STEPS, _MOST_TERMS, _MOST_LINES = 40, 8, 12
_MOST_STRATEGIES = 60


def equilibria(views: Views, found: Found) -> Iterator[Step]:
    game = views.matrix
    yield from legend(views)
    if found.reach == "pure":
        yield Step("Mark each player's best responses to all that the others may do. An equilibrium has every mark.")
    else:
        _, lost = dominance.iterated(game, False, sum(game.shape) <= _MOST_STRATEGIES, views.context)
        yield from eliminations(views, lost) if lost else ()
        yield from method(views, found)
    for number, profile in enumerate(found.profiles[:MOST_EQUILIBRIA], 1):
        title = f"Equilibrium {number}" if len(found.profiles) > 1 else "The strategies found"
        yield Step(f"{title}: {profile_text(views, profile)}.", list(_conditions(views, profile, found)))
    if len(found.profiles) > MOST_EQUILIBRIA:
        yield Step(f"The other {len(found.profiles) - MOST_EQUILIBRIA:,} were checked in the same way.")
    yield from _segments(views, found)


def eliminations(views: Views, lost: Sequence[dominance.Elimination]) -> Iterator[Step]:
    yield from (_elimination(views, *own) for own in lost[:_MOST_STEPS])
    if len(lost) > _MOST_STEPS:
        yield Step(f"{len(lost) - _MOST_STEPS:,} more strategies go in the same way.")
    if not lost:
        yield Step("No strategy is dominated.")


def _elimination(views: Views, player: int, strategy: int, by: Array, left: Sequence[Ints]) -> Step:
    block = [*left[:player], np.arange(len(by)), *left[player + 1 :]]
    rows = rows_of(views.matrix.kept(block).fractions()[player], player)
    worse, better = rows[strategy], by[by.nonzero()] @ rows[by.nonzero()]
    name, rival, is_mixed = _text(views, player, strategy), _mixture(views, player, by), np.count_nonzero(by) > 1
    table = [["against", *islice(_cases(views, player, left), _MOST_TERMS)]]
    for title, payoffs in ((name, worse), ("the mixture" if is_mixed else rival, better)):
        table.append([title, *(_number(views, payoff) for payoff in payoffs[:_MOST_TERMS])])
    more = [f"… and {len(worse) - _MOST_TERMS:,} more cases"] * (len(worse) > _MOST_TERMS)
    how, rival = "strictly" if (better > worse).all() else "weakly", f"the mixture ({rival})" if is_mixed else rival
    return Step(f"For {views.players[player]}, {name} is {how} dominated by {rival}.", [*aligned(table), *more])


def _cases(views: Views, player: int, left: Sequence[Ints]) -> Iterator[str]:
    """All that the others may do, in the order of the columns of `rows_of`."""
    others = [[_text(views, other, x) for x in own.tolist()] for other, own in enumerate(left) if other != player]
    return map(", ".join, product(*others))


def dominant(views: Views, facts: tuple[int, bool, Sequence[int]]) -> Iterator[Step]:
    (player, is_weak, found), game = facts, views.matrix
    best, rows = game.rows(player, game.best_responses), [("against", "best")]
    cases = _cases(views, player, [np.arange(size) for size in game.shape])
    for case, column in islice(zip(cases, best.T, strict=True), 2 * _MOST_LINES):
        rows.append((case, listing([_text(views, player, x) for x in np.flatnonzero(column).tolist()])))
    lines = aligned(rows) + ["…"] * (best.shape[1] >= len(rows))
    yield Step(f"Find the best responses of {views.players[player]} to all that the others may do.", lines)
    names = listing([_text(views, player, strategy) for strategy in found]) or "No strategy"
    yield Step(
        f"{names} {'are' if len(found) > 1 else 'is'} always {'among the best' if is_weak else 'the only best'}."
    )


def marked(views: Views, outcomes: Ints | None) -> Iterator[Step]:
    yield from legend(views)
    if outcomes is None:
        yield Step("Each row is a strategy for every player, and what each then expects.")
    else:
        text = "Drop each outcome for which another pays nobody less and somebody more. These are left:"
        yield Step(text, table=outcome_table(views, outcomes[:_MOST_STEPS]))


def advice(views: Views, chances: Array) -> Iterator[Step]:
    yield Step("A linear program finds the lottery that pays most in all, among those whose advice is worth following.")
    payoffs, rows = views.matrix.fractions(), []
    for player, name in enumerate(views.players):
        told, own = (rows_of(x, player) for x in (chances, payoffs[player]))
        for strategy in np.flatnonzero(told.sum(axis=1)).tolist():
            earned = (own @ told[strategy] / told[strategy].sum()).tolist()
            other = max((x for x in range(len(own)) if x != strategy), key=earned.__getitem__, default=strategy)
            rows.append(
                (
                    name,
                    _text(views, player, strategy),
                    shown(views, earned[strategy]),
                    _text(views, player, other),
                    shown(views, earned[other]),
                )
            )
    yield Step(
        "Whatever a player is told, nothing else does better:",
        table=Table.of_rows(("player", "told", "expects", "next best", "would give"), rows),
    )
    totals = [
        f"{name} {_number(views, (payoffs[player] * chances).sum())}" for player, name in enumerate(views.players)
    ]
    yield Step(f"The expected payoffs are {listing(totals)}.")


def replies(views: Views, given: Given) -> Iterator[Step]:
    for player in views.matrix.players if given.free is None else [given.free]:
        earned = views.matrix.earnings(player, given.profile).tolist()
        chances = given.profile[player].tolist() if given.free is None else [0] * len(earned)
        order = sorted(sorted(range(len(earned)), key=lambda x: (not chances[x], -earned[x]))[:_MOST_LINES])
        rows = [
            (
                _text(views, player, x),
                _number(views, earned[x]),
                f"played with {_number(views, chances[x])}" * bool(chances[x]),
                "best" * (earned[x] == max(earned)),
            )
            for x in order
        ]
        yield Step(
            f"What {views.players[player]} would earn against {profile_text(views, given.profile, player)}:",
            aligned(rows),
        )


def profile_text(views: Views, profile: Profile, without: int | None = None) -> str:
    texts = [f"{name} ({_mixture(views, x, profile[x])})" for x, name in enumerate(views.players)]
    return ", ".join(text for player, text in enumerate(texts) if player != without) or "nobody"


def _conditions(views: Views, profile: Profile, found: Found) -> Iterator[str]:
    """For each player, the equations that level their strategies, and what the unused ones would earn."""
    game, supports = views.matrix, [own.nonzero()[0].tolist() for own in profile]
    for player, name in enumerate(views.players):
        earned, used = game.earnings(player, profile).tolist(), supports[player]
        rest = sorted((x for x in range(len(earned)) if x not in used), key=lambda x: -earned[x])[:_MOST_TERMS]
        if len(used) > 1 and not found.approached:
            yield f"{name} mixes, so each strategy in use must earn the same, v:"
            yield from (f"  {line}" for line in _equations(views, player, profile, supports))
        others = listing([f"{_number(views, earned[x])} by {_text(views, player, x)}" for x in rest])
        yield f"{name} gets {_number(views, game.payoffs(profile)[player])}{others and f', against {others}'}"


def _equations(views: Views, player: int, profile: Profile, supports: Sequence[list[int]]) -> Iterator[str]:
    others = [x for x in views.matrix.players if x != player and len(supports[x]) > 1]
    block = views.matrix.kept([np.array(own) for own in supports]).fractions()[player]
    rows = rows_of(block, player).tolist()
    unknowns = {x: [f"{'pqrstuwxyzabcdefghij'[x]}({_text(views, x, at)})" for at in supports[x]] for x in others}
    cases = [
        "·".join(unknowns[x][at] for x, at in zip(others, own, strict=True))
        for own in islice(np.ndindex(*(len(supports[x]) for x in others)), _MOST_TERMS)
    ]
    lines = []
    for strategy, row in islice(zip(supports[player], rows, strict=True), _MOST_LINES):
        terms = " + ".join(f"{_number(views, x)} {case}".strip() for x, case in zip(row, cases, strict=False))
        lines.append(
            (
                f"{_text(views, player, strategy)}:",
                terms.replace("+ -", "- ") + " + …" * (len(row) > _MOST_TERMS),
                "= v",
            )
        )
    yield from aligned(lines)
    solved = [
        f"{name} = {_number(views, profile[x][at])}"
        for x in others
        for name, at in zip(unknowns[x], supports[x], strict=True)
    ]
    yield from [
        f"which holds for {listing(solved)}, the chances of {listing([views.players[x] for x in others])}"
    ] * bool(others)


def _segments(views: Views, found: Found) -> Iterator[Step]:
    pairs = (pair for group in found.continua for pair in combinations(group, 2))
    shared = (
        f"{a + 1} and {b + 1}, while {name} keeps to {_mixture(views, x, found.profiles[a][x])}"
        for a, b in pairs
        for x, name in enumerate(views.players)
        if (found.profiles[a][x] == found.profiles[b][x]).all()
    )
    if lines := list(islice(shared, _MOST_LINES + 1)):
        yield Step(
            "Where two share one player's strategy, all between them are equilibria too:",
            [*lines[:_MOST_LINES], *["…"] * (len(lines) > _MOST_LINES)],
        )


def _mixture(views: Views, player: int, chances: Array) -> str:
    return mixture(profiles.distribution(views, views.strategic.strategies[player], chances))


def _text(views: Views, player: int, strategy: int) -> str:
    return views.strategic.strategies[player].texts[strategy]


def _number(views: Views, number: Number) -> str:
    return brief(shown(views, number))
