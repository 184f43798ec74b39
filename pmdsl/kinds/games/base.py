"""A game as a model: its names, its evidence and its files."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pmdsl.core.collector import collector_paused
from pmdsl.core.context import Context
from pmdsl.core.errors import Error, Unsupported, count, unknown
from pmdsl.core.labels import Domain, Value, label_text
from pmdsl.core.series import Series
from pmdsl.core.shapes import Step
from pmdsl.core.source import NOWHERE
from pmdsl.core.terms import Op, Ref, Term
from pmdsl.engines.games.tree import Tree
from pmdsl.evaluation.evaluator import Evaluator
from pmdsl.evaluation.findings import Findings
from pmdsl.evaluation.model import Model, from_python
from pmdsl.evaluation.query import Evidence
from pmdsl.evaluation.scope import Overrides, Scope, Vocabulary
from pmdsl.kinds.games.backends import BACKENDS, SEARCHES
from pmdsl.kinds.games.model import Extensive, Form, Sequential, Strategic, Turns
from pmdsl.kinds.games.views import Views
from pmdsl.syntax import spell, tree
from pmdsl.variables.model import InfluenceDiagram

# A game with no more cases than this is built as it is defined, so that `check` finds its faults.
_SMALL = 5_000


class GameModel(Model):
    kind = "game"
    backends = BACKENDS

    def __init__(self, name: str, form: Form, context: Context, constants: Scope | None = None) -> None:
        super().__init__(name, context)
        self.form = form
        self.players = list(form.players)
        self.views = Views(form, context)
        self.legend: Sequence[Step] = ()
        self._constants = constants

    @classmethod
    def lower(
        cls, block: tree.Model, scope: Scope, overrides: Overrides, evaluator: Evaluator, findings: Findings
    ) -> Self:
        from pmdsl.kinds.games.lower import lower

        failures = findings.failures
        form, constants = lower(block, scope, overrides, evaluator, findings)
        if form is None:
            for statement in block.body:
                findings.doubt_line(statement.span)
        model = cls(block.name.text, form or Extensive([], Tree(0)), evaluator.context, constants)
        with findings.at(block.name.span):
            if findings.failures == failures and isinstance(form, Turns):
                assert model.views.rules
            elif findings.failures == failures and isinstance(form, Sequential) and form.cases <= _SMALL:
                assert model.views.strategic if form.is_matrix else model.views.tree
        return model

    @classmethod
    def read(cls, reader: Any, path: Path, context: Context, current: Model | None) -> Self:
        with collector_paused():
            name, form = reader.read(path, context)
        return cls(name, form, context)

    @classmethod
    def of_diagram(cls, diagram: InfluenceDiagram, context: Context) -> Self:
        from pmdsl.kinds.games.decisions import of_diagram

        form, caveats = of_diagram(diagram)
        model = cls(diagram.name, form, context)
        model.caveats = caveats
        return model

    @classmethod
    def from_arrays(cls, *payoffs: Any, context: Context | None = None) -> Self:
        """`Row` and `Column`, with strategies from 0, and a matrix of payoffs for each. One matrix is a zero-sum game.

        One matrix of pairs will do too. With more arrays there are more players,
        `Player1` and on, each with an axis.
        """
        from pmdsl.kinds.games.tabulate import of_arrays

        return cls("Game", of_arrays(payoffs), context or Context())

    @cached_property
    def vocabulary(self) -> Vocabulary:
        form, words = self.form, list[Value](self.players)
        if isinstance(form, Turns):
            from pmdsl.variables.timed.vocabulary import vocabulary_of

            return vocabulary_of(form.process, self._constants)
        if isinstance(form, Strategic):
            domains = dict(zip(form.players, form.strategies, strict=True))
        elif isinstance(form, Sequential):
            domains = {name: variable.domain for name, variable in form.variables.items()}
        else:
            domains, words = {}, [*words, *(x for own in form.tree.sets for x in (own.decision, *own.moves.labels))]
        # Only a variable can have an index.
        indexed = {name: Domain((name,)) for name in self.players if name.endswith("]")}
        vocabulary = Vocabulary(indexed | domains, self._constants)
        vocabulary.owners = {word: self.name for word in words if isinstance(word, str)} | vocabulary.owners
        return vocabulary

    @property
    def ir(self) -> tuple[str, Views]:
        return self.name, self.views

    @property
    def offered_backends(self) -> list[str]:
        return list(SEARCHES if isinstance(self.form, Turns) else BACKENDS)

    def syntax(self, variables: Sequence[str]) -> tree.Model:
        from pmdsl.kinds.games.save import statements

        return tree.Model(NOWHERE, self.kind, spell.word(self.name), statements(self.form, variables))

    def summary(self) -> str:
        form, players = self.form, count(len(self.players), "player")
        if isinstance(form, Turns):
            return f"{players} who take turns"
        if isinstance(form, Extensive):
            return f"{players}, {count(len(form.tree.nodes), 'node')}, {count(len(form.tree.sets), 'information set')}"
        if isinstance(form, Sequential) and not form.is_matrix:
            return f"{players}, {count(len(form.choices), 'decision')}"
        return f"{players}, {' × '.join(f'{self.vocabulary.domain(name).size:,}' for name in self.players)} strategies"

    def origin(self) -> Sequence[Step]:
        is_small = self.views.matrix.numbers.size <= _SMALL // 10
        return [*self.legend, Step(f"The result is {self!r}.", self.source().splitlines() if is_small else ())]

    def diagram(self, tables: bool = False) -> Any:
        from pmdsl.kinds.games.derivation import picture

        return picture(self.given(None), tables)

    def formulas(self, given: Any) -> list[Value]:
        if not isinstance(given, Mapping) or not isinstance(self.form, Turns):
            return super().formulas(given)
        moves = {name: value for name, value in given.items() if isinstance(from_python(value), tuple)}
        lists = [Op("=", (Ref(self.variable_name(name)), Series.of(value))) for name, value in moves.items()]
        return [*lists, *super().formulas({name: value for name, value in given.items() if name not in moves})]

    def check_evidence(self, evidence: Sequence[Term]) -> None:
        views = self._viewed(evidence)
        assert views.start is not None if isinstance(self.form, Turns) else views.tree

    def given(self, evidence: Evidence) -> Views:
        """The game from the position that the standing evidence and this describe."""
        terms = self.formulas(evidence) if evidence is not None else []
        if not terms and not self.standing:
            return self.views
        newer = {self.what_is_set(term) for term in terms if isinstance(term, Term)} - {None}
        is_turns = isinstance(self.form, Turns)
        return self._viewed(
            [*(x for x in self.standing.values() if not is_turns or self.what_is_set(x) not in newer), *terms]
        )

    def player(self, player: Any) -> int:
        name = player.name if isinstance(player, Ref) else label_text(player)
        if name not in self.players:
            raise unknown("player", name[:80], self.players)
        return self.players.index(name)

    def _viewed(self, evidence: Sequence[Value]) -> Views:
        form = self.form
        if isinstance(form, Turns):
            views = Views(form, self.context, evidence)
            views.rules = self.views.rules
            return views
        if not isinstance(form, Sequential) or (self.views.is_matrix and len(form.players) > 1):
            hint = (
                "to fix the others' strategies, ask `best_response`; `nash(first: true)` has a move at every decision"
            )
            raise Error("a matrix or a written tree takes no evidence", hint=hint)
        if len(form.players) > 1 and not self.views.tree.has_perfect_information:
            hint = "ask `nash()`, which has a row for each thing that a player may know"
            raise Unsupported("evidence would tell these players what they do not know", hint=hint)
        from pmdsl.kinds.games.decisions import given

        views = Views(given(form, evidence), self.context, evidence)
        views.is_matrix = False
        return views
