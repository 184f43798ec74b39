"""A game of chance variables, choices and `payoff` formulas."""

from __future__ import annotations

from collections.abc import Sequence

from pmdsl.core.errors import Error, Unsupported, unknown
from pmdsl.core.labels import Domain, Value
from pmdsl.core.terms import Op, Term, lifted, mentioned, settled
from pmdsl.evaluation import calls
from pmdsl.evaluation.evaluator import Evaluator
from pmdsl.evaluation.findings import Findings
from pmdsl.evaluation.query import Parameter
from pmdsl.evaluation.scope import Overrides, Scope, Skipped, Vocabulary
from pmdsl.kinds.games.lower.players import GameCollector
from pmdsl.kinds.games.model import Choice, Sequential
from pmdsl.kinds.games.unfold import offered
from pmdsl.kinds.games.views import UNCHOSEN
from pmdsl.syntax import tree
from pmdsl.variables import rows
from pmdsl.variables.arrows import check_acyclic
from pmdsl.variables.circuit import Circuit
from pmdsl.variables.clauses import Clause, amount
from pmdsl.variables.collect import Draft
from pmdsl.variables.columns import Undefined
from pmdsl.variables.lower import Lowering
from pmdsl.variables.model import Variable


def lower(
    block: tree.Model, scope: Scope, overrides: Overrides, evaluator: Evaluator, findings: Findings
) -> Sequential:
    failures, collector = findings.failures, _Collector(block.kind, overrides, evaluator, findings)
    collector.collect(block, scope)
    if not collector.players and findings.failures == failures:
        raise Error("this game has no player", hint="declare one, as in `player Ann: left, right`")
    lowering = _Lowering(collector)
    vocabulary = _Payoffs(lowering.domains, collector)
    with evaluator.inside(vocabulary):
        variables, weights = lowering.run()
        payoffs = vocabulary.clauses()
    for variable in variables if findings.failures == failures else ():
        if variable.domain.is_real:
            hint = "give it a list of values, as in `uniform(1..10)`"
            findings.add(Unsupported(f"`{variable.name}` is continuous, and a game is finite", variable.span, hint))
        elif variable.rule is None and variable.name not in lowering.choices:
            findings.add(Error(f"the table of `{variable.name}` is `?`", variable.span, "write its numbers in"))
    if weights:
        findings.add(Error("`weight` belongs in a `bayes` model", collector.weights[0][1].span))
    if findings.failures == failures:
        check_acyclic(variables)
    choices = {x.name: lowering.choices[x.name] for x in variables if x.name in lowering.choices}
    return Sequential(list(collector.players), {variable.name: variable for variable in variables}, choices, payoffs)


class _Collector(GameCollector):
    def take(self, statement: tree.Statement, scope: Scope) -> None:
        if not isinstance(statement, tree.Choice):
            return super().take(statement, scope)
        name = self.name_of(statement.variable, scope)
        earlier = [
            other for other, draft in self.drafts.items() if isinstance(draft.rule, tree.Choice | tree.Declaration)
        ]
        if self._define(name, statement.variable.span, statement, scope).declared:
            raise Error(f"`{name}` takes its values from `chooses`, so it needs no `var`", statement.variable.span)
        if earlier and statement.knowing is None:
            hint = f"add `knowing {earlier[-1]}` with all else that the player has seen, or `knowing nothing`"
            raise Error(f"say what is known when `{name}` is chosen", hint=hint)
        return None

    def seated(self, name: str, statement: tree.Declaration, scope: Scope) -> None:
        strategies, span = self.players[name]
        if strategies:
            self._define(name, span, statement, scope).declared = strategies


class _Lowering(Lowering):
    collector: _Collector
    # A formula may fail for values that no play gives together.
    is_partial = True

    def __init__(self, collector: _Collector) -> None:
        super().__init__(collector)
        self.choices: dict[str, Choice] = {}
        self.domains |= {name: None for name, draft in self.drafts.items() if isinstance(draft.rule, tree.Choice)}

    def variable(self, name: str, draft: Draft) -> Variable | None:
        rule, scope = draft.rule, draft.scope
        if isinstance(rule, tree.Declaration) and draft.declared:
            self.choices[name] = Choice(list(self.collector.players).index(name))
            return Variable(name, draft.declared, (), None, draft.span)
        if not isinstance(rule, tree.Choice) or scope is None:
            return super().variable(name, draft)
        domain, options = self._options(name, rule.values, scope)
        self.domains[name] = domain
        knowing = () if rule.knowing is None else self._knowing(rule.knowing, scope)
        when = self.evaluator.truth(rule.when, scope) if rule.when else True
        if when is not True and UNCHOSEN in domain.positions:
            raise Error(f'"{UNCHOSEN}" stands for a choice that is not made, so it cannot be a value of `{name}`')
        self.choices[name] = Choice(self.collector.player(rule.player, scope), knowing, when, options)
        parents = tuple(dict.fromkeys([*knowing, *mentioned([when, options])]))
        return Variable(name, domain, parents, None, draft.span)

    def _knowing(self, nodes: Sequence[tree.Expression], scope: Scope) -> tuple[str, ...]:
        if [node.span.text for node in nodes] == ["nothing"] and "nothing" not in self.domains:
            return ()
        for node in nodes:
            if isinstance(node, tree.Chain | tree.Unary):
                raise Error(
                    "`knowing` lists variables", node.span, f"name this first, as in `Seen := {node.span.text}`"
                )
        refs = calls.bind(self.evaluator, Parameter("", "Variable", True, True), nodes, scope)
        return tuple(dict.fromkeys(ref.name for ref in refs))

    def _options(self, name: str, nodes: Sequence[tree.Expression], scope: Scope) -> tuple[Domain, Value]:
        """Every value that may be on offer, and the term that gives those which are, if it varies."""
        variables = {other.partition("[")[0] for other in self.domains} - {name}
        words = {part.text for node in nodes for part in tree.walk(node) if isinstance(part, tree.Name)}
        if not words & variables:
            return self.collector.listed(nodes, scope), None
        options = lifted(tuple(self.evaluator.values(nodes, scope, may_be_label=True)))
        if not isinstance(options, Term) or not options.variables:
            return Domain.of(offered(settled(options))), None
        options = options.args[0] if isinstance(options, Op) and len(options.args) == 1 else options
        cases = Circuit(name, self.evaluator.vocabulary.domain, self.evaluator.context).tabulate(options)[1]
        if not (labels := [x for case in cases if not isinstance(case, Undefined) for x in offered(case)]):
            raise cases[0].error if isinstance(cases[0], Undefined) else Error(f"`{name}` never has a value to choose")
        return rows.domain_of(labels, name), options


class _Payoffs(Vocabulary):
    """In a game, `payoff(Name)` is another player's payoff."""

    def __init__(self, domains: dict[str, Domain | None], collector: _Collector) -> None:
        super().__init__(domains)
        self.collector = collector
        self.written: dict[int, tuple[tree.Payoff, Scope]] = {}
        self.terms: dict[int, Value] = {}
        for statement, scope in collector.own:
            assert isinstance(statement, tree.Payoff)
            with collector.findings.at(statement.span):
                if (player := collector.player(statement.player, scope)) in self.written:
                    raise Error("this player has a payoff already", hint="add its parts in one formula")
                self.written[player] = statement, scope

    def call(self, evaluator: Evaluator, node: tree.Call, scope: Scope) -> Value:
        if getattr(node.callee, "text", "") != "payoff":
            return None
        if len(node.args) != 1:
            raise Error("`payoff` takes one player", hint="write `payoff(Name)`")
        return self._term(self.collector.player(node.args[0], scope))

    def clauses(self) -> list[Clause]:
        clauses, findings = [], self.collector.findings
        is_sound = not findings.errors
        for player, (name, (_, span)) in enumerate(self.collector.players.items()):
            if player in self.written:
                with findings.at(self.written[player][0].span):
                    clauses.append(Clause(self._term(player), self.written[player][0].span))
            elif is_sound:
                hint = f"write `payoff {name} := …`; in a zero-sum game, it is `-payoff(Other)`"
                findings.add(Error(f"`{name}` has no payoff", span, hint))
        return clauses

    def _term(self, player: int) -> Value:
        if player not in self.written:
            raise Skipped
        if player not in self.terms:
            statement, scope = self.written[player]
            self.terms[player] = None
            try:
                term = amount(statement.value, scope, self.collector.evaluator)
            finally:
                del self.terms[player]
            for name in (name for name in mentioned([term]) if name not in self.domains):
                raise unknown("variable", name, self.domains)
            self.terms[player] = term
        if self.terms[player] is None:
            raise Error("this payoff depends on itself")
        return self.terms[player]
