"""What only a decision network is asked: probabilities, and the value of information."""

from __future__ import annotations

from collections.abc import Sequence

from pmdsl.core.answer import Answer
from pmdsl.core.errors import Error, Unsupported
from pmdsl.core.labels import Value
from pmdsl.core.shapes import Distribution
from pmdsl.core.source import NOWHERE
from pmdsl.core.terms import Op, Ref, mentioned
from pmdsl.kinds.games import profiles
from pmdsl.kinds.games.backends import auto
from pmdsl.kinds.games.backends.found import Ask
from pmdsl.kinds.games.decisions import informed
from pmdsl.kinds.games.derivation import Derived
from pmdsl.kinds.games.model import Sequential
from pmdsl.kinds.games.views import Views
from pmdsl.variables.arrows import ancestors
from pmdsl.variables.clauses import Clause


def information(views: Views, names: Sequence[str], before: str | None) -> Answer:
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
