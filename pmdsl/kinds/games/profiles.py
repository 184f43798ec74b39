"""Strategies as users write them, and as answers show them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from functools import cache

import numpy as np

from pmdsl.core.arrays import Array
from pmdsl.core.errors import Error, listing, unknown
from pmdsl.core.labels import Domain, Number, Value, label_text
from pmdsl.core.operations import describe
from pmdsl.core.shapes import Decisions, Distribution, Policy, Record, Strategies, to_float
from pmdsl.core.terms import Ref, Term, evaluate, is_op, lifted
from pmdsl.engines.games.matrix import Profile, certain
from pmdsl.engines.games.tree import InformationSet
from pmdsl.evaluation.functions import assignment
from pmdsl.kinds.games.model import Sequential
from pmdsl.kinds.games.views import UNCHOSEN, Views, set_text
from pmdsl.variables import rows

# A decision's name and a formula's text, to the term that says so.
Parser = Callable[[str, str], Value]


def shown(views: Views, number: Number) -> Number:
    """A fraction, unless the number is a float or the game was written with some."""
    return to_float(number) if isinstance(number, float) or views.is_rounded else Fraction(number)


def distribution(views: Views, labels: Domain, mixture: Array) -> Distribution:
    chances = [shown(views, 0)] * len(mixture) if mixture.dtype == object else mixture.tolist()
    for place in mixture.nonzero()[0].tolist() if mixture.dtype == object else ():
        chances[place] = shown(views, mixture[place])
    return Distribution(labels, chances)


def strategies(views: Views, profile: Profile, is_behaviour: bool) -> Strategies:
    if is_behaviour:
        own: Sequence[Record] = [decisions(views, player, profile) for player in range(len(views.players))]
    else:
        own = [distribution(views, *pair) for pair in zip(views.strategic.strategies, profile, strict=True)]
    found = Strategies(Domain(views.players), own)
    found.payoffs = cache(
        lambda: [shown(views, x) for x in (views.sequences if is_behaviour else views.matrix).payoffs(profile)]
    )
    return found


def decisions(views: Views, player: int, profile: Profile) -> Decisions:
    tables: dict[Value, list[tuple[InformationSet, Distribution]]] = {}
    for number in views.sets_of(player):
        own = views.tree.sets[number]
        tables.setdefault(own.decision, []).append((own, distribution(views, own.moves, profile[number])))
    return Decisions(Domain(tuple(tables)), [_policy(views, table, 0) for table in tables.values()])


def _policy(views: Views, table: Sequence[tuple[InformationSet, Distribution]], level: int) -> Record:
    first = table[0][0]
    if level == len(first.known):
        return table[0][1]
    assert isinstance(views.form, Sequential)
    groups: dict[Value, list[tuple[InformationSet, Distribution]]] = {}
    for row in table:
        groups.setdefault(row[0].seen[level], []).append(row)
    domain = views.form.variables[first.known[level]].domain
    labels = sorted(groups, key=lambda label: domain.size if (at := domain.find(label)) is None else at)
    keys = Domain([UNCHOSEN if label is None else label for label in labels])
    policy = Policy(keys, [_policy(views, groups[label], level + 1) for label in labels])
    policy.known, policy.name = first.known[level:], label_text(first.decision)
    return policy


def entries(parts: Sequence[Value], players: Sequence[str]) -> dict[str, Value]:
    """What records and equations give to each player or decision."""
    found: dict[str, Value] = {}
    for part in parts:
        if isinstance(part, Record):
            pairs = list(zip(part.keys.texts, part.values, strict=True))
        elif is_op(part, "and") or (isinstance(part, tuple) and len(part) == 1 and isinstance(part[0], Record)):
            pairs = list(entries(part if isinstance(part, tuple) else part.args, players).items())
        elif is_op(part, "outcomes"):
            # A record whose keys have indices, as `{Bid[1]: …}`, comes as this.
            pairs = [
                (x.name if isinstance(x, Ref) else label_text(x), y)
                for x, y in zip(part.args[::2], part.args[1::2], strict=True)
            ]
        elif is_op(part, "=") and isinstance(part.args[0], Ref):
            pairs = [(part.args[0].name, part.args[1])]
        elif setting := assignment(part):
            pairs = [setting]
        elif isinstance(part, tuple) and len(part) == len(players) and not any(isinstance(x, Strategies) for x in part):
            pairs = list(zip(players, part, strict=True))
        else:
            hint = "write `{Name: strategy, …}`, or pick one equilibrium, as in `nash()[1]`"
            raise Error(f"expected the players' strategies, but this is {describe(part)}", hint=hint)
        for name, value in pairs:
            if found.setdefault(name, value) is not value:
                raise Error(f"`{name}` is given twice")
    return found


def is_over_plans(views: Views, given: Mapping[str, Value]) -> bool:
    """Whether these are mixtures of the normal form's strategies, as equilibria are where recall is imperfect."""
    if views.is_matrix or views.sequences.has_perfect_recall or len(views.players) == 1:
        return views.is_matrix
    names = {label_text(own.decision) for own in views.tree.sets}
    return all(isinstance(own, Record) and names.isdisjoint(own.keys.texts) for own in given.values())


def mixtures(views: Views, given: Mapping[str, Value], free: int | None) -> Profile:
    """A mixture for each player. The `free` one may be left out."""
    for name in given.keys() - views.players:
        raise unknown("player", name, views.players)
    profile = []
    for number, (player, labels) in enumerate(zip(views.players, views.strategic.strategies, strict=True)):
        if player not in given and number != free and labels.size > 1:
            raise Error(f"there is no strategy here for `{player}`", hint=f"add `{player}: {labels.example}`")
        profile.append(_mixture(given[player], labels, player) if player in given else certain(labels.size, 0))
    return profile


def behaviour(views: Views, given: Mapping[str, Value], free: int | None, parse: Parser) -> Profile:
    """A mixture for each information set. Those of the `free` player may be left out."""
    sets, rules = views.tree.sets, _rules(views, given)
    profile = []
    for own_set in sets:
        key = own_set.player, label_text(own_set.decision)
        if key not in rules and (own_set.player == free or own_set.moves.size == 1):
            profile.append(certain(own_set.moves.size, 0))
            continue
        if key not in rules:
            raise Error(f"there is no rule here for `{key[1]}`, a decision of `{views.players[key[0]]}`")
        if isinstance(rules[key], str) and isinstance(views.form, Sequential):
            is_label = views.form.variables[key[1]].domain.find(rules[key]) is not None
            rules[key] = rules[key] if is_label else parse(key[1], rules[key])
        try:
            profile.append(_mixture(_row(rules[key], own_set), own_set.moves, key[1]))
        except Error as error:
            error.message += f", for {set_text(own_set)}" * bool(own_set.known)
            raise
    return profile


def _rules(views: Views, given: Mapping[str, Value]) -> dict[tuple[int, str], Value]:
    """The rule for each player and decision, whether it was given under the player or by itself."""
    sets, rules = views.tree.sets, dict[tuple[int, str], Value]()
    owned = [dict.fromkeys(label_text(own.decision) for own in sets if own.player == x) for x in views.tree.players]
    for name, value in given.items():
        if name not in views.players:
            owners = [player for player, own in enumerate(owned) if name in own]
            if len(owners) != 1:
                raise unknown(
                    "player or decision", name, [*views.players, *(x for own in owned for x in own if not owners)]
                )
            rules[owners[0], name] = value
            continue
        own = owned[player := views.players.index(name)]
        is_by_decision = (
            isinstance(value, Record) and set(value.keys.texts) <= own.keys() and not isinstance(value, Distribution)
        )
        if len(own) != 1 and not is_by_decision:
            for decision in (text for text in value.keys.texts if text not in own) if isinstance(value, Record) else ():
                raise unknown("decision", decision, own, where=f" of `{name}`")
            raise Error(
                f"`{name}` needs a rule for each decision", hint=f"write `{name}: {{{next(iter(own), '')}: …, …}}`"
            )
        pairs = zip(value.keys.texts, value.values, strict=True) if is_by_decision else [(next(iter(own)), value)]
        rules |= {(player, decision): rule for decision, rule in pairs}
    return rules


def _row(rule: Value, own: InformationSet) -> Value:
    """What a formula, or a record that is keyed by what is known, says in this set."""
    for seen in own.seen:
        if not isinstance(rule, Record) or isinstance(rule, Distribution):
            break
        if (place := rule.keys.find(UNCHOSEN if seen is None else seen)) is None:
            break
        rule = rule.at(place)
    if not isinstance(rule := lifted(rule), Term):
        return rule
    if hidden := [f"`{name}`" for name in rule.variables if name not in own.known]:
        raise Error(f"this rule uses {listing(hidden)}, which the player does not know")
    return evaluate(rule, dict(zip(own.known, own.seen, strict=True)))


def _mixture(value: Value, labels: Domain, name: str) -> Array:
    value = lifted(value)
    if isinstance(value, Term) and value.variables:
        raise Error(f"the strategy of `{name}` cannot depend on `{value.variables[0]}`")
    chances = rows.row_of(evaluate(value, {}), labels, name)
    return np.array(chances, float if any(isinstance(chance, float) for chance in chances) else object)
