"""A planning problem as users meet it: its queries, each declared once as a method."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pmdsl.core.answer import Answer
from pmdsl.core.context import Context
from pmdsl.core.drawing import Diagram
from pmdsl.core.errors import Error, Unsupported, count, raise_all
from pmdsl.core.labels import Value
from pmdsl.core.operations import as_truth, tidy
from pmdsl.core.shapes import Step
from pmdsl.core.source import NOWHERE
from pmdsl.core.terms import Term
from pmdsl.engines.logic.vocabulary import OpenVocabulary
from pmdsl.evaluation.evaluator import Evaluator
from pmdsl.evaluation.findings import Findings
from pmdsl.evaluation.model import Model, from_python
from pmdsl.evaluation.query import Sentence, query
from pmdsl.evaluation.scope import Overrides, Scope, Vocabulary
from pmdsl.kinds.planning import plans, solving
from pmdsl.kinds.planning.backends import BACKENDS
from pmdsl.kinds.planning.backends.found import Found, Move
from pmdsl.kinds.planning.compile import Compiled
from pmdsl.kinds.planning.explain import Planned
from pmdsl.kinds.planning.ground import Grounded
from pmdsl.kinds.planning.model import Problem
from pmdsl.kinds.planning.simulate import Failure
from pmdsl.syntax import spell, tree

_NO_PLAN = "no plan exists"


class _Vocabulary(OpenVocabulary):
    """Inside a query, `plan()` is still the query."""

    def call(self, evaluator: Evaluator, node: tree.Call, scope: Scope) -> Value:
        is_query = node.callee.span.text == "plan" and all(isinstance(arg, tree.Entry) for arg in node.args)
        return None if is_query else super().call(evaluator, node, scope)


class Planning(Model):
    """Actions, a start and a goal. An action of a plan is text, such as `"Load(c1, p1, sfo)"`.

    Where no plan exists the value is False. Where a search gave up, the status is `unknown` and the value None.
    """

    kind = "planning"
    backends = BACKENDS
    how_to_ask = "to try some actions, write `check([…])`"

    def __init__(self, compiled: Compiled, context: Context, constants: Scope | None = None) -> None:
        super().__init__(compiled.problem.name, context)
        self.problem = compiled.problem
        self.domain: Any = None  # the PDDL domain, for a problem file that follows
        self._compiled = compiled
        self._constants = constants
        self._plans: dict[tuple[Any, ...], tuple[Found, str]] = {}

    @query("a list of actions; a table of `step`, `action`, `if` and `then` where it branches; or false")
    def plan(self, /, *, optimal: bool = True, using: str | None = None, **options: Any) -> Answer:
        """A cheapest plan, or with `optimal: false` any plan. It is false if none exists."""
        found, backend = self._solved(using, options, as_truth(optimal))
        return self._answer(False if found.moves is None else plans.shown(found.moves), found, backend)

    @query("true or false")
    def check(self, /, plan: Sentence) -> Answer:
        """Whether a plan reaches the goal, from every start and with every outcome. A note says where it fails."""
        moves = self._moves(plan)
        try:
            solving.check(self._grounded, moves)
        except Failure as failure:
            told = [Step(f"Carry the plan out: {failure}.")]
            answer = Answer(False, derivation=Planned(self._grounded, Found(moves, told), works=False))
            answer.notes = [str(failure)]
            return answer
        return Answer(True, derivation=Planned(self._grounded, Found(moves, ())))

    @query("a number")
    def cost(self, /, plan: Sentence | None = None, using: str | None = None, **options: Any) -> Answer:
        """What a sequence of actions costs, or with none given, what the cheapest plan does."""
        found, backend = self._sequence(plan, using, options, True, "cost")
        total = sum(self._grounded.actions[move.action].cost for move in found.moves or ())
        return self._answer(tidy(total), found, backend)

    @query("a record of `length`, the `critical` path, and `steps` with each `earliest` and `latest` start and `slack`")
    def schedule(
        self,
        /,
        plan: Sentence | None = None,
        *,
        optimal: bool = True,
        resources: bool = True,
        using: str | None = None,
        **options: Any,
    ) -> Answer:
        """When each step of a plan, or of `plan()`, can start so as to end soonest, sharing the `resources`."""
        from pmdsl.kinds.planning.timing import scheduled

        if not self._grounded.task.is_certain:
            raise Unsupported("a schedule needs a known start and certain outcomes")
        found, backend = self._sequence(plan, using, options, as_truth(optimal), "schedule")
        if found.moves is None:
            return self._answer(None, found, backend)
        return scheduled(self._grounded, [move.action for move in found.moves], as_truth(resources), backend)

    @classmethod
    def lower(
        cls, block: tree.Model, scope: Scope, overrides: Overrides, evaluator: Evaluator, findings: Findings
    ) -> Self:
        from pmdsl.kinds.planning.lower import lower

        failures = findings.failures
        problem, constants = lower(block, scope, overrides, evaluator, findings)
        has_gaps = findings.failures > failures
        return cls(
            Compiled(problem, evaluator.context, Findings() if has_gaps else findings), evaluator.context, constants
        )

    @classmethod
    def read(cls, reader: Any, path: Path, context: Context, current: Model | None) -> Self:
        problem, domain = reader.read(path, current.domain if isinstance(current, Planning) else None, context)
        model = cls(Compiled(problem, context, findings := Findings(), is_foreign=True), context)
        raise_all(findings.errors)
        model.domain = domain
        return model

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return _Vocabulary({}, self._constants, [*self._compiled.operators, *self.problem.things.names()])

    @property
    def ir(self) -> Problem:
        return self.problem

    def syntax(self, variables: Sequence[str]) -> tree.Model:
        from pmdsl.kinds.planning.save import statements

        return tree.Model(NOWHERE, self.kind, spell.word(self.name), statements(self.problem))

    def summary(self) -> str:
        sizes = (
            (self.problem.schemas, "action"),
            (self._compiled.predicates, "predicate"),
            (self._compiled.objects, "thing"),
        )
        return ", ".join(count(len(items), noun) for items, noun in sizes)

    def diagram(self, tables: bool = False) -> Diagram:
        from pmdsl.kinds.planning import draw

        return draw.model(self._compiled)

    def check_evidence(self, evidence: Sequence[Term]) -> None:
        if evidence:
            raise Unsupported("a `planning` model takes no evidence", hint="say what is known in its `start`")

    def forget(self) -> None:
        self._plans = {}

    @cached_property
    def _grounded(self) -> Grounded:
        return Grounded(self._compiled, self.context)

    def _solved(self, using: str | None, options: Mapping[str, Any], optimal: bool) -> tuple[Found, str]:
        name, chosen = self.backend(using, options)
        if (key := (name, optimal, *chosen.items())) not in self._plans:
            self._plans[key] = solving.solved(self._grounded, name, chosen, optimal)
        return self._plans[key]

    def _moves(self, plan: Value) -> list[Move]:
        plan = from_python(plan)
        return plans.taken(
            [x for x in plan.splitlines() if x.strip()[:1] not in ("", ";")] if type(plan) is str else plan,
            self._compiled,
        )

    def _sequence(
        self, plan: Value, using: str | None, options: Mapping[str, Any], optimal: bool, what: str
    ) -> tuple[Found, str | None]:
        """The plan that was given, checked, or else one that is found."""
        backend = None
        if plan is None:
            found, backend = self._solved(using, options, optimal)
        else:
            try:
                solving.check(self._grounded, (found := Found(self._moves(plan), ())).moves or ())
            except Failure as failure:
                raise Error(f"this plan does not work: {failure}") from None
        if found.moves is None and not found.gave_up:
            raise Error(f"{_NO_PLAN}, so there is no {what}")
        if found.moves and not plans.is_sequence(found.moves):
            raise Unsupported(
                f"this plan branches, so it has no one {what}", hint="`explain plan()` gives its worst case"
            )
        return found, backend

    def _answer(self, result: Value, found: Found, backend: str | None) -> Answer:
        is_unknown = bool(found.gave_up)
        answer = Answer(
            None if is_unknown else result,
            backend,
            "unknown" if is_unknown else "exact",
            Planned(self._grounded, found),
        )
        if is_unknown:
            answer.notes = [f"`{backend}` gave up: {found.gave_up}"]
        elif found.moves is None:
            answer.notes = [_NO_PLAN, *self._compiled.unread()]
        return answer
