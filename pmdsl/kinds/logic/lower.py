"""Lower a `logic` block to its theory."""

from __future__ import annotations

from collections.abc import Iterator

from pmdsl.core.errors import Error
from pmdsl.core.labels import label_text
from pmdsl.engines.logic.ground import Grounder
from pmdsl.engines.logic.vocabulary import QUERY_WORDS, OpenVocabulary
from pmdsl.evaluation import asking, definitions
from pmdsl.evaluation.evaluator import Evaluator
from pmdsl.evaluation.findings import Findings
from pmdsl.evaluation.scope import Overrides, Scope
from pmdsl.kinds.logic.model import Sentence, Theory
from pmdsl.syntax import tree
from pmdsl.variables.collect import Collector


class _Collector(Collector):
    """Sentences wait until every `var` and `const` is known."""

    def __init__(self, overrides: Overrides, evaluator: Evaluator, findings: Findings) -> None:
        super().__init__("logic", overrides, evaluator, findings)
        self.sentences: list[tuple[str, tree.Expression, Scope]] = []

    def take(self, statement: tree.Statement, scope: Scope) -> None:
        match statement:
            case tree.ExpressionStatement(value=tree.Call(callee=tree.Name(text=name), args=[] | [_])) if (
                name in QUERY_WORDS and not scope.find(name)
            ):
                raise Error(f"`{name}` is a query, and this is inside the model", hint="move it after the `}`")
            case tree.ExpressionStatement():
                self.sentences.append(("given", statement.value, scope))
            case tree.Directive(word="goal"):
                self.sentences.append(("goal", asking.only_argument(statement), scope))
            case tree.Declaration(word="const"):
                definitions.define_constants(statement, scope)
            case tree.Rule():
                raise Error("`Head if body` is a statement of `rules`", hint="in `logic`, write `body => Head`")
            case tree.Definition() | tree.TableStatement():
                raise Error("a `logic` model holds sentences", hint="to define a symbol, write `A <=> …`")
            case _:
                super().take(statement, scope)


def lower(
    block: tree.Model, scope: Scope, overrides: Overrides, evaluator: Evaluator, findings: Findings
) -> tuple[Theory, Scope]:
    collector = _Collector(overrides, evaluator, findings)
    constants = collector.gathered(block, scope)
    domains = {name: draft.declared for name, draft in collector.drafts.items() if draft.declared}
    grounder = Grounder(domains, {}, (), "part", evaluator.context)
    sentences = []
    with evaluator.inside(OpenVocabulary(domains)):
        collector.work_out_lets()
        for role, node, own in collector.sentences if not collector.undeclarable else ():
            if not findings.is_full:
                with findings.at(node.span):
                    term = evaluator.truth(node, own)
                    sentences.append(Sentence(grounder.sentence(term), role, node.span, term))
    axioms = [*map(grounder.finite.has_one_value, domains), *grounder.finite.axioms]
    sentences[:0] = [Sentence(axiom, "domain") for axiom in axioms]
    labels = frozenset({*grounder.labels, *_members_of_types(constants, grounder)})
    return Theory(block.name.text, tuple(sentences), domains, grounder.symbols, labels), constants


def _members_of_types(scope: Scope, grounder: Grounder) -> Iterator[str]:
    """Every member is a thing, mentioned or not, if the type is the model's own or the model names one of them."""
    for name in scope:
        if (binding := scope.find(name)) and binding.role == "type" and binding.is_ready:
            members = [label_text(label) for label in binding.value if not isinstance(label, bool)]
            is_own = name in scope.names and all(d.labels != binding.value for d in grounder.finite.domains.values())
            if is_own or not grounder.labels.isdisjoint(members):
                yield from members
