"""The knowledge base as users meet it: its queries, each declared once as a method."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import Any, Self

from pmdsl.core import limits
from pmdsl.core.answer import Answer
from pmdsl.core.context import Context
from pmdsl.core.drawing import Diagram
from pmdsl.core.errors import Error, LimitReached, count
from pmdsl.core.operations import as_integer
from pmdsl.core.shapes import Step
from pmdsl.core.source import NOWHERE
from pmdsl.core.terms import Term
from pmdsl.engines.logic.formulas import Formula, connected
from pmdsl.engines.logic.symbolic import Symbolic
from pmdsl.engines.logic.vocabulary import OpenVocabulary
from pmdsl.evaluation.evaluator import Evaluator
from pmdsl.evaluation.findings import Findings
from pmdsl.evaluation.model import Model
from pmdsl.evaluation.query import Sentence, query
from pmdsl.evaluation.scope import Overrides, Scope, Vocabulary
from pmdsl.kinds.logic import deciding, direct, model, results, save
from pmdsl.kinds.logic.backends import BACKENDS
from pmdsl.kinds.logic.backends.solver import Solver
from pmdsl.kinds.logic.derivation import Worked
from pmdsl.kinds.logic.model import Theory
from pmdsl.kinds.logic.question import Question
from pmdsl.syntax import spell, tree

_VERDICT = "true, false or unknown"


class KnowledgeBase(Symbolic):
    """Sentences of classical logic. Each query takes its sentences as text.

    An unknown answer has the value None, and raises an error if it is used as a truth value.
    """

    kind = "logic"
    backends = BACKENDS
    how_to_ask = "to ask whether a sentence follows, write `entails(…)`; to add it, `observe …`"

    def __init__(self, theory: Theory, context: Context, constants: Scope | None = None) -> None:
        super().__init__(theory.name, context)
        self.theory = theory
        self._constants = constants

    @query(_VERDICT)
    def entails(self, /, sentence: Sentence, using: str | None = None, **options: Any) -> Answer:
        """Whether the sentence is true in every model. If it is not, a counter-model is shown."""
        question = self._question()
        return deciding.entailment(question, question.closed(self._term(sentence)), self._solver(using, options))

    @query(f"{_VERDICT}, with the proof")
    def prove(self, /, sentence: Sentence | None = None, using: str | None = None, **options: Any) -> Answer:
        """As `entails`, with a numbered proof. With no sentence, it settles the model's `goal`."""
        question = self._question()
        goal = question.own_goal() if sentence is None else question.closed(self._term(sentence))
        answer = deciding.entailment(question, goal, self._solver(using, options))
        answer.is_explained = True
        return answer

    @query(_VERDICT)
    def satisfiable(self, /, sentence: Sentence = True, using: str | None = None, **options: Any) -> Answer:
        """Whether some model makes every sentence true, this one included. If so, one is shown."""
        question = self._question()
        return deciding.satisfiability(question, question.closed(self._term(sentence)), self._solver(using, options))

    @query(_VERDICT, uses_evidence=False)
    def valid(self, /, sentence: Sentence, using: str | None = None, **options: Any) -> Answer:
        """Whether the sentence is true whatever its symbols mean. The model's sentences are ignored."""
        question = self._question(uses_sentences=False)
        return deciding.entailment(question, question.closed(self._term(sentence)), self._solver(using, options))

    @query(_VERDICT, uses_evidence=False)
    def equivalent(self, /, first: Sentence, second: Sentence, using: str | None = None, **options: Any) -> Answer:
        """Whether two sentences are true in the same models. The model's sentences are ignored."""
        question = self._question(uses_sentences=False)
        same = connected("<=>", question.closed(self._term(first)), question.closed(self._term(second)))
        return deciding.entailment(question, same, self._solver(using, options))

    @query("a list of records")
    def ask(
        self, /, sentence: Sentence, *, limit: int | None = None, using: str | None = None, **options: Any
    ) -> Answer:
        """The values of the sentence's free variables for which it follows. `limit` stops after so many."""
        return deciding.answers(self._question(), self._term(sentence), _limit(limit), self._solver(using, options))

    @query("a list of records")
    def models(
        self, /, *symbols: Sentence, limit: int | None = None, using: str | None = None, **options: Any
    ) -> Answer:
        """Every model, or every way that these symbols come out in one. `limit` stops after so many."""
        question, solver, most = self._question(), self._solver(using, options), _limit(limit)
        problem, shown = question.projected(self._terms(symbols))
        reader = results.Reader(shown)
        found = [reader.assignment(true) for true in islice(solver.models(problem, shown), most or limits.LISTED + 1)]
        if len(found) > limits.LISTED:
            raise LimitReached(
                f"too many models to list: the limit is {limits.LISTED:,}", hint="write `models(limit: 10)`"
            )
        steps = [
            Step(f"`{solver.name}` finds a model, rules it out, and goes on. It found {count(len(found), 'model')}.")
        ]
        return Answer(tuple(found), solver.name, derivation=Worked(steps, assignments=found))

    @query("a whole number, of any size")
    def count(self, /, sentence: Sentence = True, using: str | None = None, **options: Any) -> Answer:
        """How many models there are, or how many in which this sentence is true too."""
        question, solver = self._question(), self._solver(using, options)
        problem = question.problem(model.Sentence(question.closed(self._term(sentence))))
        total = solver.count(problem)
        symbols = count(len(results.Reader(problem.atoms).columns), "symbol")
        steps = [
            Step(f"Count the assignments to {symbols} that make every sentence true, without listing them if many.")
        ]
        answer = Answer(total, solver.name, derivation=Worked(steps, [s.formula for s in problem.stated]))
        answer.notes = question.notes()
        return answer

    @query("a table of `line` and `sentence`, empty if there is no conflict")
    def conflict(self, /, using: str | None = None, **options: Any) -> Answer:
        """Sentences that cannot hold together, and could if any one were dropped."""
        return deciding.conflict(self._question(), self._solver(using, options))

    @query("a table", uses_evidence=False)
    def truth_table(self, /, *sentences: Sentence) -> Answer:
        """The truth of these sentences, or of the model's, under each assignment."""
        question, named = self._about(sentences)
        problem = question.problem(about=list(named.values()))
        problem.require_propositional("a truth table")
        steps = [Step("Give the symbols every combination of values, and work out each sentence from its parts.")]
        return Answer(results.truth_table(problem, named), derivation=Worked(steps, list(named.values())))

    @query("a list of clauses, as text", uses_evidence=False)
    def cnf(self, /, *sentences: Sentence) -> Answer:
        """These sentences, or the model's, as clauses. `exists` gives Skolem functions."""
        question, named = self._about(sentences)
        return direct.clause_form(question, list(named.values()))

    @query("a record of the variables' values, or false", uses_evidence=False)
    def unify(self, /, first: Sentence, second: Sentence) -> Answer:
        """The most general substitution that makes two terms or atoms the same."""
        return direct.unification(self._question(uses_sentences=False), self._term(first), self._term(second))

    @classmethod
    def blank(cls, context: Context) -> Self:
        return cls(Theory("logic"), context)

    @classmethod
    def lower(
        cls, block: tree.Model, scope: Scope, overrides: Overrides, evaluator: Evaluator, findings: Findings
    ) -> Self:
        from pmdsl.kinds.logic.lower import lower

        theory, constants = lower(block, scope, overrides, evaluator, findings)
        return cls(theory, evaluator.context, constants)

    @classmethod
    def read(cls, reader: Any, path: Path, context: Context, current: Model | None) -> Self:
        return cls(reader.read(path), context)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return OpenVocabulary(self.theory.domains, self._constants, list(self.theory.symbols))

    @property
    def ir(self) -> Theory:
        return self.theory

    def syntax(self, variables: Sequence[str]) -> tree.Model:
        return tree.Model(NOWHERE, self.kind, spell.word(self.name), save.statements(self.theory, variables))

    def summary(self) -> str:
        sentences = sum(sentence.role != "domain" for sentence in self.theory.sentences)
        return f"{count(sentences, 'sentence')}, {count(len(self.theory.symbols) + len(self.theory.domains), 'symbol')}"

    def diagram(self, tables: bool = False) -> Diagram:
        from pmdsl.kinds.logic import draw

        return draw.formulas([sentence.formula for sentence in self.theory.sentences if sentence.role != "domain"], [])

    def check_evidence(self, evidence: Sequence[Term]) -> None:
        Question(self.theory, evidence, self.context)

    def _question(self, uses_sentences: bool = True) -> Question:
        return Question(self.theory, list(self.standing.values()), self.context, uses_sentences)

    def _about(self, sentences: Sequence[Sentence]) -> tuple[Question, dict[str, Formula]]:
        """The formulas by their text: those given, or with none the model's own."""
        if terms := self._terms(sentences):
            question = self._question(uses_sentences=False)
            return question, {spell.text_of(term): question.grounder.sentence(term) for term in terms}
        question = Question(self.theory, (), self.context)
        if not (own := [sentence for sentence in question.sentences if sentence.role != "domain"]):
            raise Error("there is no sentence here", hint="give one, as in `truth_table(A => B)`")
        return question, {save.text_of(sentence, self.theory): sentence.formula for sentence in own}

    def _solver(self, using: str | None, options: Mapping[str, Any]) -> Solver:
        name, chosen = self.backend(using, options)
        solver: Solver = import_module(f"pmdsl.kinds.logic.backends.{name}").Solver(self.context, **chosen)
        return solver


def _limit(limit: int | None) -> int | None:
    if limit is not None and as_integer(limit) < 1:
        raise Error("`limit` is 1 or more")
    return limit and as_integer(limit)
