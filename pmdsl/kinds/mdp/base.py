"""What `mdp` and `pomdp` share: their two kinds of IR, the arrays built from either, and saving."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pmdsl.core.context import Context
from pmdsl.core.errors import Error, Unsupported, count
from pmdsl.core.labels import Value, base_of
from pmdsl.core.source import NOWHERE
from pmdsl.core.terms import Term, mentioned
from pmdsl.evaluation.evaluator import Evaluator
from pmdsl.evaluation.findings import Findings
from pmdsl.evaluation.model import Model
from pmdsl.evaluation.scope import Overrides, Scope, Vocabulary
from pmdsl.kinds.mdp import tabular
from pmdsl.kinds.mdp.build import Builder
from pmdsl.kinds.mdp.model import Problem
from pmdsl.kinds.mdp.tabular import Tabular
from pmdsl.kinds.mdp.world import World
from pmdsl.syntax import spell, tree
from pmdsl.variables.timed.frame import Frame
from pmdsl.variables.timed.vocabulary import ByStream, TimedVocabulary, vocabulary_of

# A model with no more choices than this is built as it is defined, so that `check` finds its faults.
_SMALL = 20_000
_MOST_KEPT = 6


class DecisionModel(Model):
    def __init__(self, problem: Problem | Tabular, context: Context, constants: Scope | None = None) -> None:
        super().__init__(problem.name if isinstance(problem, Tabular) else problem.process.name, context)
        self.problem = problem
        self.horizon = None if isinstance(problem, Tabular) else problem.horizon
        self._constants = constants
        self._solved: dict[Hashable, Any] = {}

    @cached_property
    def frame(self) -> Frame | None:
        return None if isinstance(self.problem, Tabular) else Frame(self.problem.process)

    @cached_property
    def world(self) -> World:
        return (
            tabular.world_of(self.problem, self.context)
            if isinstance(self.problem, Tabular)
            else self._builder().world()
        )

    @property
    def variables(self) -> dict[str, list[str]]:
        """Each variable's values, as text."""
        return {name: list(self.vocabulary.domain(name).texts) for name in self.vocabulary.domains}

    @classmethod
    def lower(
        cls, block: tree.Model, scope: Scope, overrides: Overrides, evaluator: Evaluator, findings: Findings
    ) -> Self:
        from pmdsl.kinds.mdp.lower import lower

        failures = findings.failures
        problem, constants = lower(block, scope, overrides, evaluator, findings)
        model = cls(problem, evaluator.context, constants)
        grid = problem.process.grid
        if not (problem.rewards or any(x.worth for x in problem.terminals) or (grid and grid.is_exit.any())):
            model.caveats = ["this model has no `reward` and no `worth`, so every value is 0"]
        if findings.failures == failures:
            with findings.at(block.name.span):
                builder = model._builder()
                if cls.kind == "pomdp" and not builder.signs:
                    hint = "declare it, as in `observed Hear: left, right`; if the state is known, write an `mdp`"
                    raise Error("this model observes nothing", hint=hint)
                if builder.states.size * builder.actions.size <= _SMALL:
                    model.world = builder.world()
        return model

    @classmethod
    def read(cls, reader: Any, path: Path, context: Context, current: Model | None) -> Self:
        from pmdsl.core.registry import KINDS

        problem: Tabular = reader.read(path)
        model: Self = KINDS["pomdp" if problem.observations else "mdp"].load()(problem, context)
        return model

    @cached_property
    def vocabulary(self) -> Vocabulary:
        if isinstance(self.problem, Tabular):
            return TimedVocabulary(ByStream(tabular.domains_of(self.problem)), (), None)
        return vocabulary_of(self.problem.process, self._constants)

    @property
    def ir(self) -> Tabular:
        from pmdsl.kinds.mdp.save import as_tabular

        if self.horizon is not None:
            raise Unsupported("this format has no horizon", hint="save the model as .pm")
        return self.problem if isinstance(self.problem, Tabular) else as_tabular(self.name, self.world, self.context)

    def syntax(self, variables: Sequence[str]) -> tree.Model:
        from pmdsl.kinds.mdp import save

        problem, only = self.problem, list(map(base_of, variables))
        body = save.tabular_statements(problem) if isinstance(problem, Tabular) else save.statements(problem, only)
        return tree.Model(NOWHERE, self.kind, spell.word(self.name), body)

    def summary(self) -> str:
        if "world" not in vars(self) and self.frame:
            return f"a state of {count(len(self.frame.states), 'variable')}"
        world = self.world
        signals = f", {count(world.signals.size, 'observation')}" * (world.signs is not None)
        return f"{count(world.states.size, 'state')}, {count(world.actions.size, 'action')}{signals}"

    def diagram(self, tables: bool = False) -> Any:
        from pmdsl.kinds.mdp import draw

        return draw.model(self, tables)

    def backend(self, using: str | None, options: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
        for name in (name for name in options if name in self.vocabulary.domains):
            raise Error(
                f"`{name}` is a variable, not an option", hint=f'from Python, pass a dict, as in `{{"{name}": …}}`'
            )
        return super().backend(using, options)

    def forget(self) -> None:
        self._solved.clear()

    def _builder(self) -> Builder:
        assert self.frame is not None and isinstance(self.problem, Problem)
        return Builder(self.problem, self.frame, self.kind == "pomdp", self.context)

    def _inlined(self, terms: Sequence[Value], allowed: Sequence[str], what: str) -> list[Value]:
        if self.frame:
            return [self.frame.inlined(term, allowed, what) for term in terms]
        if others := [name for name in mentioned(terms) if name not in allowed]:
            raise Error(f"{what}, and `{others[0]}` is not part of that")
        return list(terms)

    def _kept(self, key: Hashable, find: Any) -> Any:
        """A solution, which later queries reuse."""
        if key not in self._solved:
            found = find()
            if len(self._solved) >= _MOST_KEPT:
                del self._solved[next(iter(self._solved))]
            self._solved[key] = found
        return self._solved[key]

    def _left(self, left: Any) -> int | None:
        if left is None:
            return self.horizon
        if isinstance(left, bool) or not isinstance(left, int) or not 1 <= left <= 10**12:
            raise Error("`left` is a whole number of steps, 1 or more")
        return left

    def check_evidence(self, evidence: Sequence[Term]) -> None:
        raise Error("an `mdp` takes no evidence", hint="ask about a state, as in `value(X = x)`")
