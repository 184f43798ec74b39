"""One game as a matrix, a tree, a sequence form and rules to search, each made when it is first needed."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from pmdsl.core.collector import collector_paused
from pmdsl.core.context import Context
from pmdsl.core.errors import Unsupported
from pmdsl.core.labels import Domain, Value, label_text
from pmdsl.engines.games.matrix import Matrix, Profile
from pmdsl.engines.games.tree import InformationSet, Tree
from pmdsl.kinds.games.model import Extensive, Form, Sequential, Strategic, Turns, extensive

if TYPE_CHECKING:
    from pmdsl.engines.games.plans import Plan
    from pmdsl.engines.games.search import Position, Rules
    from pmdsl.engines.games.sequences import Sequences

# In a strategy's name, a decision that its earlier moves rule out. In a policy, a choice that was not made.
UNREACHED, UNCHOSEN = "*", "-"


class Views:
    """`evidence` moves the start of a game of turns."""

    def __init__(self, form: Form, context: Context, evidence: Sequence[Value] = ()) -> None:
        self.form = form
        self.context = context
        self.evidence = evidence
        self.players = form.players
        self.is_matrix = isinstance(form, Strategic) or (isinstance(form, Sequential) and form.is_matrix)

    @cached_property
    def extensive(self) -> Extensive:
        form = self.form
        if isinstance(form, Sequential):
            from pmdsl.kinds.games.unfold import unfolded

            with collector_paused():
                return unfolded(form, self.context)
        if isinstance(form, Turns):
            from pmdsl.engines.games.search import written_out

            return extensive(form.players, written_out(self.rules, self.start, self.context))
        if isinstance(form, Strategic):
            return Extensive(form.players, Tree.of_matrix(form.matrix, form.players, form.strategies), form.is_rounded)
        return form

    @property
    def tree(self) -> Tree:
        return self.extensive.tree

    @cached_property
    def sequences(self) -> Sequences:
        from pmdsl.engines.games.sequences import Sequences

        with collector_paused():
            return Sequences(self.tree, self.context)

    @cached_property
    def strategic(self) -> Strategic:
        form = self.form
        if isinstance(form, Strategic):
            return form
        if isinstance(form, Sequential) and self.is_matrix and not self.has_chance:
            from pmdsl.kinds.games.tabulate import of_formulas

            return of_formulas(form, self.context)
        matrix, plans = self._normal_form
        strategies = [self._plan_names(player, own) for player, own in enumerate(plans)]
        return Strategic(self.players, strategies, matrix, self.extensive.is_rounded)

    @property
    def matrix(self) -> Matrix:
        return self.strategic.matrix

    @property
    def has_chance(self) -> bool:
        from pmdsl.variables.scalar import is_random

        return isinstance(self.form, Sequential) and any(map(is_random, self.form.variables.values()))

    @property
    def is_rounded(self) -> bool:
        return (self.strategic if self.is_matrix else self.extensive).is_rounded

    @property
    def is_constant_sum(self) -> bool:
        return isinstance(self.form, Turns) or (self.matrix if self.is_matrix else self.tree).is_constant_sum

    @property
    def is_searchable(self) -> bool:
        if isinstance(self.form, Turns):
            return True
        if self.is_matrix or not self.tree.has_perfect_information:
            return False
        return len(self.players) == 1 or (len(self.players) == 2 and self.is_constant_sum)

    @cached_property
    def rules(self) -> Rules:
        from pmdsl.engines.games.search import TreeRules

        if isinstance(self.form, Turns):
            from pmdsl.kinds.games.turns import TurnRules

            return TurnRules(self.form, self.context)
        if not self.is_searchable:
            message = "a search needs two players who see every move, and a constant sum"
            raise Unsupported(message, hint="ask `nash()`")
        return TreeRules(self.tree)

    @cached_property
    def start(self) -> Position:
        return self.rules.position(self.evidence) if isinstance(self.form, Turns) else 0  # type: ignore[attr-defined]

    def sets_of(self, player: int) -> list[int]:
        return [number for number, own in enumerate(self.tree.sets) if own.player == player]

    def behaviour(self, mixtures: Profile) -> Profile:
        from pmdsl.engines.games.plans import behaviour_of

        return behaviour_of(self.sequences, self._normal_form[1], mixtures)

    @cached_property
    def _normal_form(self) -> tuple[Matrix, list[list[Plan]]]:
        from pmdsl.engines.games.plans import normal_form

        return normal_form(self.sequences, self.context)

    def _plan_names(self, player: int, plans: Sequence[Plan]) -> Domain:
        sets = {number: self.tree.sets[number].moves for number in self.sets_of(player)}
        if len(sets) == 1:
            return next(iter(sets.values()))
        names = [
            "/".join(x.texts[plan.moves[at]] if at in plan.moves else UNREACHED for at, x in sets.items())
            for plan in plans
        ]
        return (
            Domain([name or UNREACHED for name in names])
            if len(set(names)) == len(names)
            else Domain(range(1, len(names) + 1))
        )


def set_text(own: InformationSet) -> str:
    """`Reply if Card2 = 1, Open = bet`"""
    case = ", ".join(
        f"{name} = {label_text(UNCHOSEN if x is None else x)}" for name, x in zip(own.known, own.seen, strict=True)
    )
    return label_text(own.decision) + (case and f" if {case}")
