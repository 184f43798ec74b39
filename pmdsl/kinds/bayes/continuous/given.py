"""One query's evidence on a network with continuous variables, and what a backend for it provides."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

from pmdsl.core.context import Context
from pmdsl.core.errors import Error, ImpossibleEvidence, listing
from pmdsl.core.labels import Number, Value, is_number
from pmdsl.core.shapes import Step, to_float
from pmdsl.core.terms import Ref, is_op, mentioned
from pmdsl.evaluation.functions import assignment
from pmdsl.kinds.bayes.model import Network
from pmdsl.kinds.bayes.problem import conjuncts
from pmdsl.syntax import spell
from pmdsl.variables.arrows import ancestors
from pmdsl.variables.defining import defined
from pmdsl.variables.model import Variable
from pmdsl.variables.population import logs_of


class Given:
    """`values` holds each observed number or position, and `formulas` the rest of the evidence.

    A variable that `do` sets has lost its parents in `variables`.
    """

    def __init__(self, network: Network, evidence: Sequence[Value], context: Context) -> None:
        self.network = network
        self.context = context
        self.evidence = conjuncts(evidence)
        self.variables = {variable.name: variable for variable in network.variables}
        self.values: dict[str, float] = {}
        self.forced: set[str] = set()
        self.formulas: list[Value] = []
        for term in self.evidence:
            setting = (term.args[0].name, term.args[1]) if is_op(term, "do") else assignment(term)
            if setting is None:
                self.formulas.append(term)
                continue
            name, label = setting
            domain = self.variables[name].domain
            if isinstance(term, Ref) and domain.true_at is None:
                raise Error(f"as evidence here, `{name}` needs a value", hint=f"write `{name} = {domain.example}`")
            if is_number(label) and not domain.is_real and domain.find(label) is None:
                raise self.impossible()
            value = to_float(domain.own(label, name)) if domain.is_real else domain.position(label, name)
            if self.values.setdefault(name, value) != value:
                raise self.impossible()
            if is_op(term, "do"):
                self.forced.add(name)
                self.variables[name] = defined(name, label, False, domain, lambda _: domain, context)  # noqa: B023

    def relevant(self, asked: Iterable[str]) -> list[Variable]:
        """What is asked or in the evidence, with its ancestors, parents first."""
        names = [*asked, *self.values, *mentioned(self.formulas)]
        return [self.variables[name] for name in ancestors(names, lambda name: self.variables[name].parents)]

    def impossible(self) -> Error:
        parts = listing([f"`{spell.text_of(term)}`" for term in self.evidence], most=20)
        cause = "has probability 0" if len(self.evidence) == 1 else "cannot hold together"
        return ImpossibleEvidence(f"the evidence is impossible: {parts} {cause}")


class Method(ABC):
    """A backend at work on one query. `asked` names the variables that the answer is about."""

    name: str
    status = "exact"

    def __init__(self, given: Given, asked: Sequence[str]) -> None:
        self.given = given
        self.context = given.context
        self.asked = asked
        self.relevant = given.relevant(asked)

    @abstractmethod
    def log_evidence(self) -> float: ...

    @abstractmethod
    def probability(self, formulas: Sequence[Value]) -> Value: ...

    def log_probability(self, formulas: Sequence[Value]) -> Value:
        return logs_of(self.probability(formulas), self.status == "exact")

    @abstractmethod
    def expectation(self, term: Value) -> Number: ...

    @abstractmethod
    def posterior(self, names: Sequence[str]) -> Value: ...

    @abstractmethod
    def steps(self) -> list[Step]: ...
