"""Read an effect from its syntax. Evaluating it as a sentence would simplify away what it says."""

from __future__ import annotations

from pmdsl.core.errors import Error
from pmdsl.core.labels import Domain, Value
from pmdsl.core.operations import as_list
from pmdsl.core.terms import Op, Open, Term, is_op
from pmdsl.evaluation.evaluator import Evaluator
from pmdsl.evaluation.formulas import combine
from pmdsl.evaluation.functions import arguments
from pmdsl.evaluation.scope import Binding, Function, Scope
from pmdsl.syntax import tree


def together(effects: list[Value]) -> Value:
    kept = [effect for effect in effects if effect is not True]
    return Op("and", kept) if len(kept) > 1 else kept[0] if kept else True


def under(test: Value, effect: Value) -> Value:
    return Op("=>", (test, effect)) if isinstance(test, Term) else effect if test else True


def effect_of(node: tree.Expression, scope: Scope, evaluator: Evaluator) -> Value:
    def inner(part: tree.Expression) -> Value:
        return effect_of(part, scope, evaluator)

    match node:
        case tree.Group():
            return inner(node.inner)
        case tree.Name(text="nothing"):
            return True
        case tree.Chain(ops=["and", *_]):
            return together(list(map(inner, node.operands)))
        case tree.Chain(ops=["or", *_]):
            return Op("or", list(map(inner, node.operands)), node.span)
        case tree.Chain(ops=["=>", *_]):
            effect = inner(node.operands[-1])
            for test in reversed(node.operands[:-1]):
                effect = under(evaluator.truth(test, scope), effect)
            return effect
        case tree.If():
            effect = inner(node.otherwise)
            for test, branch in reversed(node.branches):
                truth = evaluator.truth(test, scope)
                effect = together([under(truth, inner(branch)), under(combine("not", [truth], test.span), effect)])
            return effect
        case tree.Quantifier(word="forall"):
            return _for_each(node, scope, evaluator)
        case tree.Call(callee=tree.Name(text=name)) if (found := scope.find(name)) and found.role == "let":
            if isinstance(function := found.get(), Function):
                values = evaluator.values(arguments(node, name, function.parameters), scope, may_be_label=True)
                bound = {x: Binding("parameter", y) for x, y in zip(function.parameters, values, strict=True)}
                return effect_of(function.body, Scope(bound, function.scope), evaluator)
    term: Value = evaluator.truth(node, scope)
    for part in term.args if isinstance(term, Op) and term.op == "and" else [term]:
        if not is_op(part.args[0] if is_op(part, "not") else part, "symbol"):
            hint = "write `A and not B`; `test => A` for only sometimes; `A or nothing` for what may fail"
            raise Error("an effect makes atoms true or false", node.span, hint)
    return term


def _for_each(node: tree.Quantifier, scope: Scope, evaluator: Evaluator) -> Value:
    keys, names, labels = list[tuple[str, Value]](), {}, None
    for name, values in reversed(node.binders):
        labels = Domain.of(as_list(evaluator.known(values, scope))).labels if values else labels
        own = name.text
        # A function's argument may bring in a variable of the same name.
        while any(
            getattr(found.value, "keys", None) == own for x in scope if (found := scope.find(x)) and found.is_local
        ):
            own += "_"
        keys.insert(0, (own, labels))
        names[name.text] = Binding("parameter", Open("variable", (), name.span, own))
    return Open("forall", [effect_of(node.body, Scope(names, scope), evaluator)], node.span, keys)
