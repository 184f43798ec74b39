"""The steps behind an answer about a game tree. Each function is a topic of `Derived`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING

from pmdsl.core.errors import count, listing
from pmdsl.core.labels import Number
from pmdsl.core.shapes import Step
from pmdsl.core.text import aligned, brief, mixture
from pmdsl.engines.games.matrix import Profile
from pmdsl.engines.games.tree import InformationSet
from pmdsl.kinds.games.backends.found import Found
from pmdsl.kinds.games.explain.methods import method
from pmdsl.kinds.games.model import Sequential
from pmdsl.kinds.games.profiles import distribution, shown
from pmdsl.kinds.games.views import Views, set_text

if TYPE_CHECKING:
    from pmdsl.kinds.games.answers.replies import Given

_MOST_EQUILIBRIA, _MOST_SETS, _MOST_MOVES = 3, 40, 8


def equilibria(views: Views, found: Found) -> Iterator[Step]:
    yield Step(_size(views))
    if found.reach != "one":
        sizes = " × ".join(f"{size:,}" for size in views.matrix.shape)
        yield Step(f"Write it as a matrix of {sizes} strategies, each a move for every decision that it can come to.")
    elif found.backend in ("linear_program", "lemke_howson"):
        yield Step(
            f"Take as unknowns the chances of the players' {views.sequences.size:,} sequences of their own moves."
        )
    yield from method(views, found) if found.reach != "pure" else ()
    for number, profile in enumerate(found.profiles[:_MOST_EQUILIBRIA], 1):
        title = f"In equilibrium {number}, what" if len(found.profiles) > 1 else "What"
        yield from _decisions(views, profile, title, views.tree.players, found.backend == "backward_induction")
        yield Step(f"In all, {_payoffs(views, profile)}.")


def replies(views: Views, given: Given) -> Iterator[Step]:
    yield from _decisions(
        views, given.profile, "What", views.tree.players if given.free is None else [given.free], False
    )
    yield Step(f"Weighing each leaf by its chance, {_payoffs(views, given.profile)}.")


def information(views: Views, facts: tuple[Sequence[str], str, Number, Number, Found]) -> Iterator[Step]:
    names, decision, without, knowing, found = facts
    before, after = (brief(shown(views, number)) for number in (without, knowing))
    yield Step(f"As the game stands, the best policy is worth {before}.")
    yield from _decisions(views, found.profiles[0], f"With {listing(names)} known before {decision}, what", [0], True)
    yield Step(f"That is worth {after}, which is {brief(shown(views, knowing - without))} more.")


def _size(views: Views) -> str:
    tree, hidden = views.tree, []
    if isinstance(views.form, Sequential):
        from pmdsl.kinds.games.unfold import hidden_variables

        hidden = hidden_variables(views.form)
    averaged = f" Nobody sees {listing(hidden)}, so each leaf is an average, given what was seen." * bool(hidden)
    return f"The tree has {count(len(tree.nodes), 'node')} and {count(len(tree.sets), 'information set')}.{averaged}"


def _payoffs(views: Views, profile: Profile) -> str:
    payoffs = zip(views.players, views.sequences.payoffs(profile), strict=True)
    return listing([f"{name} expects {brief(shown(views, payoff))}" for name, payoff in payoffs])


def _decisions(views: Views, profile: Profile, title: str, players: Sequence[int], is_backward: bool) -> Iterator[Step]:
    tree, members = views.tree, dict[int, list[int]]()
    for node, content in enumerate(tree.nodes):
        if isinstance(content, int) and tree.sets[content].player in players and tree.sets[content].moves.size > 1:
            members.setdefault(content, []).append(node)
    values, reached = tree.values(profile), tree.reaches(profile)
    # Where a player's own moves never lead, chance and the others still say which node is likelier.
    even = [own * 0 + Fraction(1, len(own)) for own in profile]
    beliefs = {
        x: tree.reaches([(even if own.player == x else profile)[at] for at, own in enumerate(tree.sets)])
        for x in players
    }
    rows = [("player", "decision", "reached", "each move earns", "plays")]
    stages = {own: at for at, own in enumerate(dict.fromkeys((x.player, x.decision) for x in tree.sets))}

    def order(number: int) -> tuple[object, ...]:
        own, variables = tree.sets[number], getattr(views.form, "variables", {})
        seen = (variables[name].domain.find(x) or 0 for name, x in zip(own.known, own.seen, strict=True))
        return stages[own.player, own.decision] * (-1 if is_backward else 1), *seen

    for number in sorted(list(members)[:_MOST_SETS], key=order):
        own, nodes = tree.sets[number], members[number]
        chance = sum(reached[node] for node in nodes)
        weights = [1] if len(nodes) == 1 else [(reached if chance else beliefs[own.player])[node] for node in nodes]
        earned = _earnings(
            views, own, weights, [[values[x][own.player] for x in tree.children[node]] for node in nodes]
        )
        play = mixture(distribution(views, own.moves, profile[number]))
        rows.append((views.players[own.player], set_text(own), brief(shown(views, chance)), earned, play))
    lines = aligned([row[len(views.players) == 1 :] for row in rows])
    lines += [f"… and {len(members) - _MOST_SETS:,} more"] * (len(members) > _MOST_SETS)
    if members:
        yield Step(f"{title} the mover expects from each move, given all that they know:", lines)


def _earnings(views: Views, own: InformationSet, weights: Sequence[Number], after: Sequence[Sequence[Number]]) -> str:
    """`after` has each move's value at each node of the set."""
    if not (total := sum(weights)):
        return "the others never lead here"
    shares = [weight / (total if isinstance(total, float) else Fraction(total)) for weight in weights]
    worths = [sum(p * x for p, x in zip(shares, column, strict=True)) for column in zip(*after, strict=True)]
    best = sorted(sorted(range(len(worths)), key=lambda move: -worths[move])[:_MOST_MOVES])
    texts = [f"{own.moves.texts[move]}: {brief(shown(views, worths[move]))}" for move in best]
    return ", ".join(texts) + ", …" * (len(worths) > _MOST_MOVES)
