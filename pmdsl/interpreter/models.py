"""A model's block as a binding, which can be worked out again with other `let`s."""

from __future__ import annotations

from collections.abc import Sequence

from pmdsl.core.answer import Answer
from pmdsl.core.collector import collector_paused
from pmdsl.core.context import Context
from pmdsl.core.errors import raise_all, unknown
from pmdsl.core.registry import KINDS
from pmdsl.core.shapes import weakest
from pmdsl.evaluation import definitions
from pmdsl.evaluation.evaluator import Evaluator
from pmdsl.evaluation.findings import Findings
from pmdsl.evaluation.model import Model
from pmdsl.evaluation.scope import Binding, Overrides, Scope, frozen, rebound
from pmdsl.syntax import tree


def own_lets(block: tree.Model | tree.For) -> set[str]:
    names = {statement.name.text for statement in block.body if isinstance(statement, tree.Let)}
    return names.union(*(own_lets(statement) for statement in block.body if isinstance(statement, tree.For)))


def binding(
    block: tree.Model, scope: Scope, overrides: Overrides, context: Context, checking: Findings | None
) -> Binding:
    """Under `check`, errors go to `checking`, and the model still comes out, for its names."""

    def build(captured: Scope, overrides: Overrides) -> tuple[Model, Sequence[Answer]]:
        findings = checking or Findings()
        evaluator = Evaluator(context, is_dry=checking is not None)
        kind = KINDS[block.kind].load()
        with collector_paused():
            model: Model = kind.lower(block, captured, overrides, evaluator, findings)
        if not checking:
            raise_all(findings.errors)

        def rebuild(lets: Overrides) -> Model:
            for name in lets.keys() - model.lets:
                raise unknown("`let`", name, sorted(model.lets), where=f" of `{block.name.text}`")
            return build(Scope(rebound(captured.names, lets)), {**overrides, **lets})[0]

        model.status = weakest([answer.status for answer in evaluator.answers])
        model.rebuild, model.lets, model.scope = rebuild, own_lets(block) | _lets_in(captured), Scope(captured.names)
        return model, ()

    visible = {name: found for name in scope if (found := scope.find(name))}
    made = definitions.deferred("model", block.name.span, frozen(visible), build, overrides)
    made.lets = own_lets(block)
    return made


def _lets_in(scope: Scope) -> set[str]:
    return {name for name, found in scope.names.items() if found.role == "let"}
