"""Lower a `planning` block to its problem."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pmdsl.core.errors import Error
from pmdsl.core.labels import Value, is_number
from pmdsl.core.terms import Open, is_op
from pmdsl.engines.logic.things import Things
from pmdsl.engines.logic.vocabulary import OpenVocabulary
from pmdsl.evaluation import asking, definitions
from pmdsl.evaluation.evaluator import Evaluator
from pmdsl.evaluation.findings import Findings
from pmdsl.evaluation.formulas import combine, connect
from pmdsl.evaluation.scope import Binding, Overrides, Scope, Vocabulary
from pmdsl.kinds.planning.effects import effect_of, together
from pmdsl.kinds.planning.model import Problem, Refinement, Schema, Share
from pmdsl.syntax import tree
from pmdsl.variables.collect import Collector

_ACTION = "write `action Name(x: Type) { require …; effect … }`"
_OF_ACTIONS = ("require", "effect", "cost", "duration", "uses", "consumes", "observe")


class _Collector(Collector):
    """Sentences wait until every type and `const` is known."""

    def __init__(self, overrides: Overrides, evaluator: Evaluator, findings: Findings) -> None:
        super().__init__("planning", overrides, evaluator, findings)
        self.waiting: list[tuple[tree.Statement, Scope]] = []

    def take(self, statement: tree.Statement, scope: Scope) -> None:
        match statement:
            case tree.Schema(word="action") | tree.Declaration(word="unknown" | "resource"):
                self.waiting.append((statement, scope))
            case tree.Directive(word="start" | "goal" | "task", worth=None):
                self.waiting.append((statement, scope))
            case tree.Declaration(word="const"):
                definitions.define_constants(statement, scope)
            case tree.Declaration(word="action"):
                raise Error("an action needs a block", hint=_ACTION)
            case tree.Declaration(word="var"):
                raise self._misplaced(statement)
            case _ if isinstance(statement, tree.Refinement) or getattr(statement, "word", "") in _OF_ACTIONS:
                raise Error("this belongs inside an action", hint=_ACTION)
            case tree.ExpressionStatement() | tree.Definition() | tree.TableStatement() | tree.Rule():
                hint = "write `start Atom` for what is true at first; queries go after the model's `}`"
                raise Error("a `planning` model holds types, actions, a `start` and a `goal`", hint=hint)
            case _:
                super().take(statement, scope)


def lower(
    block: tree.Model, scope: Scope, overrides: Overrides, evaluator: Evaluator, findings: Findings
) -> tuple[Problem, Scope]:
    collector = _Collector(overrides, evaluator, findings)
    constants = collector.gathered(block, scope)
    found: dict[str, list[Any]] = {word: [] for word in ("action", "start", "unknown", "goal", "resource", "task")}
    with evaluator.inside(OpenVocabulary({})):
        collector.work_out_lets()
        for node, own in collector.waiting:
            failures = findings.failures
            with findings.at(node.span):
                match node:
                    case tree.Schema():
                        found["action"].append(_Action(node, own, evaluator).schema)
                    case tree.Declaration(word="resource"):
                        found["resource"] += _resources(node, own, evaluator)
                    case tree.Declaration(word="unknown"):
                        if node.values:
                            raise Error("`unknown` lists atoms", hint="write `unknown Dirty(hall), Locked`")
                        found["unknown"] += _sentences(node.names, own, evaluator)
                    case tree.Directive():
                        found[node.word] += _sentences(node.args, own, evaluator)
            if findings.failures > failures:
                findings.doubt(part.text for part in tree.walk(node) if isinstance(part, tree.Name))
    start = [part for term in found["start"] for part in (term.args if is_op(term, "and") else [term])]
    goal = connect("and", found["goal"], None) if found["goal"] else None
    things, schemas = Things.declared_in(constants), found["action"]
    return Problem(
        block.name.text, things, schemas, start, found["unknown"], goal, found["resource"], found["task"]
    ), constants


def _sentences(nodes: Sequence[tree.Expression], scope: Scope, evaluator: Evaluator) -> list[Value]:
    """With the items of a list each in their own right."""
    terms: list[Value] = []
    for node in nodes:
        if isinstance(node, tree.ListOf):
            terms += [
                Open("symbol", (), node.span, x) if isinstance(x, str) else x for x in evaluator.value(node, scope)
            ]
        elif getattr(node, "text", "") != "nothing":
            terms.append(evaluator.truth(node, scope))
    return terms


def _resources(node: tree.Declaration, scope: Scope, evaluator: Evaluator) -> list[Share]:
    amount: Value = evaluator.known(node.values[0], scope) if node.values and len(node.values) == 1 else None
    if not is_number(amount) or not 0 <= amount < 1e15:
        raise Error("a resource needs how much there is of it", hint="write `resource Hoist: 1`")
    return [Share(amount, name) for name in _sentences(node.names, scope, evaluator)]


class _Action:
    def __init__(self, node: tree.Schema, scope: Scope, evaluator: Evaluator) -> None:
        self.evaluator = evaluator
        self.found: dict[str, list[Any]] = {}
        name = getattr(node.head, "callee", node.head)
        if not isinstance(name, tree.Name):
            raise Error("expected the action's name", node.head.span, _ACTION)
        parameters = self._parameters(getattr(node.head, "args", ()), scope)
        bound = {x: Binding("parameter", Open("variable", (), node.head.span, x)) for x in parameters}
        with evaluator.inside(OpenVocabulary({}, bound=frozenset(parameters))):
            self._run(node.body, Scope(bound, scope))
        found = self.found
        for word in found.keys() - {"refine", "require"} if "refine" in found else ():
            raise Error(f"an action that is refined has no `{word}` of its own", node.head.span, "give it to the steps")
        numbers = {
            x: combine("+", found[x], node.span) if found[x][1:] else found[x][0]
            for x in found.keys() & {"cost", "duration"}
        }
        self.schema = Schema(
            name.text,
            parameters,
            connect("and", found.get("require", ()), node.span),
            together(found.get("effect", [])),
            numbers.get("cost", 1),
            numbers.get("duration", 1),
            found.get("uses", ()),
            found.get("consumes", ()),
            found.get("observe"),
            found.get("refine", ()),
            node.head.span,
        )

    def _parameters(self, nodes: Sequence[tree.Expression], scope: Scope) -> dict[str, Sequence[Value]]:
        """A name with no type takes the next one's, as in `x, y: Airport`."""
        pairs: list[tuple[str, Sequence[Value]]] = []
        for node in reversed(nodes):
            name = node.key if isinstance(node, tree.Entry) else node
            if not isinstance(name, tree.Name) or not (pairs or isinstance(node, tree.Entry)):
                raise Error("a parameter is a name and its type", node.span, _ACTION)
            if name.text in dict(pairs):
                raise Error(f"two parameters are called `{name.text}`", name.span)
            with self.evaluator.inside(Vocabulary({})):
                own = definitions.domain(self.evaluator, [node.value], scope) if isinstance(node, tree.Entry) else None
            if own and own.is_real:
                raise Error("a parameter ranges over a type, a list or a range", node.span)
            pairs.insert(0, (name.text, own.labels if own else pairs[0][1]))
        return dict(pairs)

    def _run(self, statements: Sequence[tree.Statement], scope: Scope) -> None:
        evaluator = self.evaluator
        for node in statements:
            match node:
                case tree.For():
                    for turn in evaluator.turns(node.name, node.values, scope):
                        self._run(node.body, turn)
                case tree.Let():
                    scope.define(node.name, definitions.let(node, scope, {}, evaluator.fresh))
                case tree.Refinement():
                    when = evaluator.truth(node.when, scope) if node.when else True
                    refinement = Refinement(_sentences(node.steps, scope, evaluator), when, node.span)
                    self.found.setdefault("refine", []).append(refinement)
                case tree.Directive(worth=None) if node.word in _OF_ACTIONS:
                    self.found.setdefault(node.word, []).extend(self._parts(node, scope))
                case tree.Broken():
                    continue
                case _:
                    hint = f"an action has {', '.join(f'`{word}`' for word in _OF_ACTIONS)} and `refine`"
                    raise Error("this does not belong in an action", node.span, hint)

    def _parts(self, node: tree.Directive, scope: Scope) -> list[Value]:
        if node.word == "effect":
            return [effect_of(arg, scope, self.evaluator) for arg in node.args]
        if node.word in ("cost", "duration"):
            return [self.evaluator.value(asking.only_argument(node), scope)]
        if node.word in ("require", "observe"):
            return _sentences(node.args, scope, self.evaluator)
        shares = []
        for arg in node.args:
            *nodes, last = arg.operands if isinstance(arg, tree.Chain) and set(arg.ops) == {"*"} else [arg]
            if isinstance(last, tree.Number | tree.Chain):
                raise Error("expected a resource", arg.span, f"write `{node.word} Hoist`, or `{node.word} 2 * Hoist`")
            factors = self.evaluator.values(nodes, scope) or [1]
            amount = combine("*", factors, arg.span) if factors[1:] else factors[0]
            shares.append(Share(amount, self.evaluator.truth(last, scope)))
        return shares
