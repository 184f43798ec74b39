"""A player's pure strategies in a game tree, whatever they recall, and the reduced normal form that these make."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from pmdsl.core import limits
from pmdsl.core.arrays import Array
from pmdsl.core.context import Context
from pmdsl.core.errors import LimitReached, Unsupported
from pmdsl.core.labels import SAFE_INTEGER, Number
from pmdsl.engines.games.matrix import Matrix, Profile, certain
from pmdsl.engines.games.sequences import Sequences


class Plan(NamedTuple):
    """A move for each set that the plan itself does not rule out, and the sequences that it makes."""

    moves: dict[int, int]
    sequences: list[int]


def count(form: Sequences, player: int) -> float:
    """How many plans the player has, or no more than that if recall is imperfect."""
    ways, seen = [1.0] * form.size, set[int]()
    for own, (parent, first, end) in zip(form.own_sets(player)[::-1], form.own(player).tolist()[::-1], strict=True):
        ways[parent] = min(ways[parent] * (1 if own in seen else sum(ways[first:end])), 1e300)
        seen.add(own)
    return ways[player]


def plans(form: Sequences, player: int, context: Context, left_open: Collection[int] = ()) -> Iterator[Plan]:
    """Every move of a set that is `left_open` counts as made."""
    after: dict[int, list[tuple[int, range]]] = {}
    for own, (parent, first, end) in zip(form.own_sets(player), form.own(player).tolist(), strict=True):
        after.setdefault(parent, []).append((own, range(first, end)))
    stack, number = [(Plan({}, [player]), after.get(player, [])[::-1])], 0
    while stack:
        plan, pending = stack.pop()
        while pending and (pending[-1][0] in plan.moves or pending[-1][0] in left_open):
            own, sequences = pending.pop()
            for sequence in [sequences[plan.moves[own]]] if own in plan.moves else sequences:
                plan.sequences.append(sequence)
                pending += after.get(sequence, [])[::-1]
        if pending:
            own, sequences = pending[-1]
            stack += [(Plan(plan.moves | {own: x}, plan.sequences[:]), pending[:]) for x in range(len(sequences))][::-1]
        else:
            context.check("listing strategies")
            limits.require(number := number + 1, limits.LISTED, "strategies of one player")
            yield plan


def normal_form(form: Sequences, context: Context) -> tuple[Matrix, list[list[Plan]]]:
    counts = [count(form, player) for player in form.players]
    if max(counts) > limits.LISTED:
        message = f"too many strategies of one player for the normal form: the limit is {limits.LISTED:,}"
        raise LimitReached(message, hint="`nash(first: true)` and `value()` work on the tree itself")
    limits.require(math.prod(counts) * len(counts), limits.TABLE_CELLS, "payoffs in the normal form")
    listed = [list(plans(form, player, context)) for player in form.players]
    limits.require(size := math.prod(map(len, listed)) * len(listed), limits.TABLE_CELLS, "payoffs in the normal form")
    makers: list[list[int]] = [[] for _ in range(form.size)]
    for number, plan in (pair for own in listed for pair in enumerate(own)):
        for sequence in plan.sequences:
            makers[sequence].append(number)
    is_small = np.abs(form.worths).sum() < SAFE_INTEGER
    context.reserve((24.0 if is_small else 100.0) * size, "the normal form")
    numbers = np.zeros((len(listed), *map(len, listed)), np.int64 if is_small else object)
    for cell, worths in zip(form.cells.T.tolist(), form.worths.T.astype(numbers.dtype), strict=True):
        context.check("filling in the normal form")
        place = np.ix_(np.array(form.players), *(np.array(makers[sequence], np.int64) for sequence in cell))
        numbers[place] += worths.reshape(-1, *[1] * len(cell))
    return Matrix.of(numbers, form.scale), listed


def behaviour_of(form: Sequences, listed: Sequence[Sequence[Plan]], mixtures: Profile) -> Profile:
    """The behaviour that plays as these mixtures of plans do. It needs perfect recall, or pure strategies."""
    weights = np.zeros(form.size, mixtures[0].dtype)
    for own, mixture in zip(listed, mixtures, strict=True):
        for number in mixture.nonzero()[0].tolist():
            weights[own[number].sequences] += mixture[number]
    profile = form.profile(weights)
    return form.completed(profile) if form.has_perfect_recall else profile


def repeated_sets(form: Sequences) -> list[int]:
    """The sets that one play can pass through twice: there a player is absent-minded."""
    passed: dict[int, frozenset[int]] = {}
    repeated: dict[int, None] = {}
    for own, (parent, first, end) in (
        zip(form.sets, form.blocks.tolist(), strict=True) if not form.has_perfect_recall else ()
    ):
        before = passed.get(parent, frozenset())
        repeated |= {own: None} if own in before and end - first > 1 else {}
        passed |= dict.fromkeys(range(first, end), before | {own})
    return list(repeated)


def best_reply(form: Sequences, player: int, profile: Profile, context: Context) -> tuple[Number, Profile]:
    """The most that the player can expect against the others, and the profile in which they do."""
    reply = list(profile)
    if len(set(own_sets := form.own_sets(player))) == len(own_sets):
        most, moves = form.best_response(player, profile)
    elif repeated := [own for own in repeated_sets(form) if own in own_sets]:
        most, moves, reply[repeated[0]] = _best_gamble(form, player, profile, repeated, context)
    else:
        most, moves = _best_plan(form, player, profile, context)
    for own in set(own_sets) - set(repeated_sets(form)):
        reply[own] = certain(len(profile[own]), moves.get(own, 0))
    return most, reply


def _best_plan(form: Sequences, player: int, profile: Profile, context: Context) -> tuple[Number, dict[int, int]]:
    """Try each plan for the earlier sets. One that nothing follows can then be settled by itself."""
    earned, _ = form.earnings(player, profile)
    blocks, parents = (
        list(zip(form.own_sets(player), form.own(player).tolist(), strict=True)),
        set(form.blocks[:, 0].tolist()),
    )
    last = set(form.own_sets(player)) - {
        own for own, (_, first, end) in blocks if parents.intersection(range(first, end))
    }
    endings = {sequence: (own, sequence - x[1]) for own, x in blocks if own in last for sequence in range(x[1], x[2])}

    def settled(plan: Plan) -> tuple[Number, dict[int, int]]:
        totals = {own: [0] * len(profile[own]) for own in last}
        for sequence in (x for x in plan.sequences if x in endings):
            totals[endings[sequence][0]][endings[sequence][1]] += earned[sequence]
        before = sum(earned[x] for x in plan.sequences if x not in endings)
        return before + sum(map(max, totals.values())), plan.moves | {x: y.index(max(y)) for x, y in totals.items()}

    return max(map(settled, plans(form, player, context, last)), key=lambda pair: pair[0])


def _best_gamble(
    form: Sequences, player: int, profile: Profile, repeated: Sequence[int], context: Context
) -> tuple[Number, dict[int, int], Array]:
    """An absent-minded player may do best by chance. Their payoff is a polynomial in it, so try its turning points."""
    if len(repeated) > 1 or len(profile[repeated[0]]) > 2:
        message = "the best behaviour of an absent-minded player is found only for one such set, of two moves"
        raise Unsupported(message, hint="ask `nash(pure: true)`, or ask `normal_form()`")
    polynomial = np.polynomial.Polynomial
    earned, _ = form.earnings(player, profile)
    reach = {player: polynomial([1.0])}
    for own, (parent, first, end) in zip(form.own_sets(player), form.own(player).tolist(), strict=True):
        shares = [polynomial([0, 1]), polynomial([1, -1])] if own in repeated else [polynomial([1])] * (end - first)
        reach |= {sequence: reach[parent] * share for sequence, share in enumerate(shares, first)}
    tried = []
    for plan in plans(form, player, context, repeated):
        slope = sum((reach[x] * float(earned[x]) for x in plan.sequences), polynomial([0.0])).deriv().trim()
        roots = [root for root in np.real(slope.roots()).tolist() if 0 < root < 1]
        shorts = [Fraction(root).limit_denominator(10_000) for root in roots]
        for chance in [1, 0, *(x if abs(x - root) < 1e-12 else root for x, root in zip(shorts, roots, strict=True))]:
            gamble = np.array([chance, 1 - chance], float if isinstance(chance, float) else object)
            own_moves = {own: certain(len(profile[own]), move) for own, move in plan.moves.items()} | {
                repeated[0]: gamble
            }
            trial = [own_moves.get(own, mixture) for own, mixture in enumerate(profile)]
            tried.append((form.payoffs(trial)[player], plan.moves, gamble))
    return max(tried, key=lambda trial: trial[0])
