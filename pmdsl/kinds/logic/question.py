"""One query's formulas, read against a theory."""

from __future__ import annotations

from collections.abc import Sequence

from pmdsl.core.context import Context
from pmdsl.core.errors import Error, nearest, unknown
from pmdsl.core.labels import Value
from pmdsl.core.terms import Ref, is_op
from pmdsl.engines.logic import formulas
from pmdsl.engines.logic.finite import Setting
from pmdsl.engines.logic.formulas import Formula
from pmdsl.engines.logic.ground import Grounder
from pmdsl.engines.logic.terms import Atom, match
from pmdsl.kinds.logic.model import Sentence, Theory
from pmdsl.kinds.logic.problem import Problem
from pmdsl.kinds.logic.results import visible
from pmdsl.syntax.spell import text_of


class Question:
    """Without `uses_sentences`, only the theory's finite domains count."""

    def __init__(
        self, theory: Theory, standing: Sequence[Value], context: Context, uses_sentences: bool = True
    ) -> None:
        self.theory = theory if uses_sentences else Theory("", domains=theory.domains)
        self.context = context
        self.uses_sentences = uses_sentences
        self.grounder = Grounder(theory.domains, self.theory.symbols, self.theory.labels, "query", context)
        self.sentences = [sentence for sentence in self.theory.sentences if sentence.role != "goal"]
        self.sentences += [
            Sentence(self.grounder.sentence(term), "observed", None, term) for term in standing if uses_sentences
        ]

    def open(self, term: Value) -> tuple[Formula, list[str]]:
        """The formula and its free variables."""
        return self.grounder.open(term), list(self.grounder.free)

    def closed(self, term: Value) -> Formula:
        return self.grounder.closed(term, "ask")

    def own_goal(self) -> Formula | None:
        """The theory's goal, or None if it came already negated among the sentences."""
        if goals := [sentence.formula for sentence in self.theory.sentences if sentence.role == "goal"]:
            return formulas.joined("and", goals)
        if any(sentence.role == "negated goal" for sentence in self.sentences):
            return None
        raise Error("this model has no goal", hint="write `prove(sentence)`, or ask `satisfiable()`")

    def projected(self, symbols: Sequence[Value]) -> tuple[Problem, list[Atom]]:
        """The theory, and its atoms of these symbols, variables and ground atoms, or all of them."""
        problem = self.problem()
        problem.require_propositional("listing models")
        shown: list[Atom] = [] if symbols else visible(problem.atoms)
        for symbol in symbols:
            if isinstance(symbol, Ref):
                wanted = [formula[1] for formula in self.grounder.finite.values(symbol.name)]
            elif is_op(symbol, "symbol") and not symbol.args:
                wanted = [atom for atom in problem.atoms if atom[0] == symbol.keys]
            else:
                pattern = self.open(symbol)[0]
                if type(pattern) is not tuple or pattern[0] != "atom" or isinstance(pattern[1][0], Setting):
                    raise Error("`models` takes the symbols to show", hint="to add a sentence first, `observe` it")
                wanted = [atom for atom in problem.atoms if match(pattern[1], atom, {})]
            if not wanted:
                raise unknown("symbol", text_of(symbol), self.theory.symbols, getattr(symbol, "span", None))
            shown += wanted
        return problem, list(dict.fromkeys(shown))

    def problem(self, *more: Sentence, about: Sequence[Formula] = ()) -> Problem:
        """The theory with more sentences. The atoms of the formulas that it is `about` count as its own."""
        finite, sentences = self.grounder.finite, [*self.sentences, *more]
        declared: list[Atom] = [*self.theory.declared, *formulas.atoms_in(about)]
        axioms = list(finite.axioms)
        if not self.uses_sentences:
            atoms = [*declared, *formulas.atoms_in([*(sentence.formula for sentence in more), *axioms])]
            names = {atom[0].variable: None for atom in atoms if isinstance(atom[0], Setting)}
            axioms[:0] = [finite.has_one_value(name) for name in names if name in self.theory.domains]
        sentences[:0] = [Sentence(axiom, "domain") for axiom in axioms]
        return Problem(sentences, self.context, self.grounder.labels, declared)

    def notes(self) -> list[str]:
        """The world is open, so a symbol that no sentence mentions is allowed. It is often a slip."""
        known, notes = self.theory.symbols, []
        for name in [name for name in self.grounder.symbols if name not in known][:3] if known else ():
            close = nearest(name, known)
            notes.append(f"no sentence mentions `{name}`" + (f"; did you mean `{close}`?" if close else ""))
        return notes
