"""Searches, the worth of each first move, and the value of information."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, Any

from pmdsl.core.answer import Answer
from pmdsl.core.errors import Error, Unsupported, count, listing
from pmdsl.core.labels import Domain, Number, Value
from pmdsl.core.shapes import Distribution, Record
from pmdsl.core.source import NOWHERE
from pmdsl.core.terms import Op, Ref, mentioned
from pmdsl.engines.games.tree import Draw
from pmdsl.kinds.games import profiles
from pmdsl.kinds.games.answers.equilibria import ties
from pmdsl.kinds.games.backends import SEARCHES, auto
from pmdsl.kinds.games.backends.found import Ask
from pmdsl.kinds.games.derivation import Derived
from pmdsl.kinds.games.model import Extensive, Sequential, Turns
from pmdsl.kinds.games.views import Views
from pmdsl.variables.arrows import ancestors
from pmdsl.variables.clauses import Clause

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
        return _by_induction(views, backend, options, is_one)
    from pmdsl.engines.games.search import move_label
    from pmdsl.kinds.games.backends.searching import require_mover, searched

    require_mover(views, views.start)
    done = searched(views, backend, options)
    if is_one:
        return _answer(done, done.move)
    labels, values = zip(*done.moves(), strict=True)
    return _answer(done, Record(Domain(list(map(move_label, labels))), [_shown(views, value) for value in values]))


def information(views: Views, names: Sequence[str], before: str | None) -> Answer:
    from pmdsl.kinds.games.decisions import informed

    if not isinstance(views.form, Sequential) or len(views.players) > 1:
        raise Unsupported("the value of information is for a game of one player, with chance variables")
    form, decision = informed(views.form, names, before)
    both = views, Views(form, views.context, views.evidence)
    found = [auto.equilibria(own, "backward_induction", Ask(True)) for own in both]
    without, knowing = (own.sequences.payoffs(x.profiles[0])[0] for own, x in zip(both, found, strict=True))
    facts = names, decision, without, knowing, found[1]
    answer = Answer(profiles.shown(views, knowing - without), derivation=Derived(both[1], "information", facts))
    if decision != next(iter(views.form.choices)) and before is None:
        answer.notes = [f"learned before `{decision}`, the first decision that does not influence it"]
    return answer


def probability(views: Views, event: Value) -> Answer:
    """The chance of an event, or of each value of a variable, as the payoff of a game with no choice left."""

    if not isinstance(form := views.form, Sequential) or len(views.players) > 1:
        raise Unsupported("`P` is for a game of one player, with chance variables", hint="ask `payoffs`")
    for name in (x for x in ancestors(mentioned([event]), lambda x: form.variables[x].parents) if x in form.choices):
        hint = f"say which was made, as in `… | {name} = {form.variables[name].domain.example}`"
        raise Error(f"this depends on the choice `{name}`", hint=hint)
    domain = form.variables[event.name].domain if isinstance(event, Ref) else None
    labels = domain if domain and domain.true_at is None else None
    tests = [Op("=", (event, label)) for label in labels.labels] if labels else [Op("and", [event])]
    bets = Views(
        form._replace(players=[""] * len(tests), choices={}, payoffs=[Clause(x, NOWHERE) for x in tests]), views.context
    )
    chances = [profiles.shown(bets, chance) for chance in bets.tree.leaves[0]]
    return Answer(Distribution(labels, chances) if labels else chances[0], derivation=Derived(views, "chances", None))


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


def _by_induction(views: Views, backend: str, options: Mapping[str, Any], is_one: bool) -> Answer:
    if backend not in ("auto", "backward_induction"):
        raise Unsupported(f"`{backend}` finds mixed strategies, not a best move", hint="ask `nash()`")
    if len(views.players) > 1 and (views.is_matrix or not views.tree.has_perfect_information):
        raise Error(
            "where players do not see every move, the best may be to mix", hint="ask `nash()` or `best_response`"
        )
    tree, node = views.tree, 0
    while isinstance(tree.nodes[node], Draw):
        node = tree.children[node][0]
    if not isinstance(first := tree.nodes[node], int):
        raise Error(
            "there is no move left to make" if not tree.sets else "chance decides which move comes first",
            hint="ask `policy()`" if tree.sets else None,
        )
    own = tree.sets[first]
    if _first_sets(views) != {first}:
        names = [
            name
            for at, name in enumerate(own.known)
            if len({x.seen[at] for x in tree.sets if x.decision == own.decision}) > 1
        ]
        hint = f"add `given {names[0]} = …`, or ask `policy()`" if names else "ask `policy()`"
        raise Error(
            f"the best move depends on {listing([f'`{name}`' for name in names]) or 'what chance does first'}",
            hint=hint,
        )
    found = auto.equilibria(views, "backward_induction", Ask(True, options=options))
    [profile], result = found.profiles, None
    if found.has_floats or 1 not in profile[first]:
        raise Error("the best here is to mix", hint="ask `policy()`")
    result = (
        own.moves.labels[int(profile[first].argmax())] if is_one else Record(own.moves, _worths(views, first, profile))
    )
    answer = Answer(result, found.backend, derivation=Derived(views, "equilibria", found))
    is_own = not is_one and len(views.players) > 1 and not (len(views.players) == 2 and views.is_constant_sum)
    answer.notes = [f"these are the payoffs of {views.players[own.player]}, who moves"] * is_own + ties(views, found)
    return answer


def _first_sets(views: Views) -> set[int]:
    tree, pending, found = views.tree, [0], set()
    while pending:
        if isinstance(content := tree.nodes[node := pending.pop()], Draw):
            pending += tree.children[node]
        elif isinstance(content, int):
            found.add(content)
    return found


def _worths(views: Views, first: int, profile: Sequence[Any]) -> list[Number]:
    from pmdsl.engines.games.matrix import certain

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
