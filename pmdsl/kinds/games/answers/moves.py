"""The best first move and the worth of each, by search or by backward induction."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, Any

from pmdsl.core.answer import Answer
from pmdsl.core.errors import Error, Unsupported, count, listing
from pmdsl.core.labels import Domain, Number, Value
from pmdsl.core.shapes import Record
from pmdsl.engines.games.matrix import certain
from pmdsl.engines.games.tree import Draw
from pmdsl.kinds.games import profiles
from pmdsl.kinds.games.answers.equilibria import ties
from pmdsl.kinds.games.backends import SEARCHES, auto
from pmdsl.kinds.games.backends.found import Ask
from pmdsl.kinds.games.derivation import Derived
from pmdsl.kinds.games.model import Extensive, Turns
from pmdsl.kinds.games.views import Views

if TYPE_CHECKING:
    from pmdsl.kinds.games.backends.searching import Searched


def is_searched(views: Views, backend: str, options: Mapping[str, Any]) -> bool:
    is_natural = isinstance(views.form, Turns | Extensive) and len(views.players) == 2
    return backend in SEARCHES or (backend == "auto" and is_natural and views.is_searchable)


def search(views: Views, backend: str, options: Mapping[str, Any], shape: str) -> Answer:
    from pmdsl.kinds.games.backends.searching import searched

    done = searched(views, backend, options)
    value = _shown(views, done.value)
    result = (
        Record.of({"value": value, "move": done.move, "leaves": done.search.leaves}) if shape == "record" else value
    )
    return _answer(done, result)


def best(views: Views, backend: str, options: Mapping[str, Any], is_one: bool) -> Answer:
    """The best first move, or the worth of each."""
    if not is_searched(views, backend, options):
        return _by_induction(views, backend, is_one)
    from pmdsl.engines.games.search import move_label
    from pmdsl.kinds.games.backends.searching import require_mover, searched

    require_mover(views, views.start)
    done = searched(views, backend, options)
    if is_one:
        return _answer(done, done.move)
    labels, values = zip(*done.moves(), strict=True)
    return _answer(done, Record(Domain(list(map(move_label, labels))), [_shown(views, value) for value in values]))


def _shown(views: Views, value: Number) -> Number:
    return (
        (value if isinstance(value, float) else Fraction(value))
        if isinstance(views.form, Turns)
        else profiles.shown(views, value)
    )


def _answer(done: Searched, result: Value) -> Answer:
    answer = Answer(result, done.backend, derivation=Derived(done.views, "search", done))
    if done.search.estimates:
        answer.status = "approximate"
        answer.notes = [
            f"`evaluate` stood in for {count(done.search.estimates, 'position')} at depth {done.depth:,.0f}"
        ]
    return answer


def _by_induction(views: Views, backend: str, is_one: bool) -> Answer:
    if backend not in ("auto", "backward_induction"):
        raise Unsupported(f"`{backend}` finds mixed strategies, not a best move", hint="ask `nash()`")
    if len(views.players) > 1 and (views.is_matrix or not views.tree.has_perfect_information):
        raise Error("where players do not see every move, the best may be to mix", hint="ask `nash()`")
    first, found = _first_set(views), auto.equilibria(views, "backward_induction", Ask(True))
    own, [profile] = views.tree.sets[first], found.profiles
    if found.has_floats or 1 not in profile[first]:
        raise Error("the best here is to mix", hint="ask `policy()`")
    move = own.moves.labels[int(profile[first].argmax())]
    result = move if is_one else Record(own.moves, _worths(views, first, profile))
    answer = Answer(result, found.backend, derivation=Derived(views, "equilibria", found))
    is_own = not is_one and len(views.players) > 1 and not (len(views.players) == 2 and views.is_constant_sum)
    answer.notes = [f"these are the payoffs of {views.players[own.player]}, who moves"] * is_own + ties(views, found)
    return answer


def _first_set(views: Views) -> int:
    """The one information set at which play begins, whatever chance does before."""
    tree, pending, found = views.tree, [0], set[int]()
    while pending:
        if isinstance(content := tree.nodes[node := pending.pop()], Draw):
            pending += tree.children[node]
        elif isinstance(content, int):
            found.add(content)
    if not found:
        raise Error("there is no move left to make")
    if len(found) > 1:
        sets = [tree.sets[number] for number in sorted(found)]
        seen = [dict(zip(own.known, own.seen, strict=True)) for own in sets]
        names = [name for name, value in seen[0].items() if any(other.get(name) != value for other in seen)]
        cause = listing([f"`{name}`" for name in names]) or "what chance does first"
        hint = f"add `given {names[0]} = …`, or ask `policy()`" if names else "ask `policy()`"
        raise Error(f"the best move depends on {cause}", hint=hint)
    return found.pop()


def _worths(views: Views, first: int, profile: Sequence[Any]) -> list[Number]:
    form, own = views.sequences, views.tree.sets[first]
    if not form.has_perfect_recall:
        raise Unsupported(
            "with imperfect recall, a move has no worth of its own", hint=f"ask `value(given {own.decision} = …)`"
        )
    player = 0 if len(views.players) == 2 and views.is_constant_sum else own.player
    trials = (
        [*profile[:first], certain(own.moves.size, move), *profile[first + 1 :]] for move in range(own.moves.size)
    )
    return [profiles.shown(views, form.payoffs(trial)[player]) for trial in trials]
