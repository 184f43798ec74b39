"""The statements that give an answer: an expression, `explain` and `compare`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from time import monotonic, perf_counter
from typing import NamedTuple

from pmdsl.core import text
from pmdsl.core.answer import Answer
from pmdsl.core.drawing import Diagram
from pmdsl.core.errors import Error, LimitReached, TimedOut, Unsupported
from pmdsl.core.labels import Value
from pmdsl.core.shapes import Estimate, Step, Table, numbers_in, weakest
from pmdsl.evaluation.evaluator import Evaluator
from pmdsl.evaluation.scope import Function, Scope
from pmdsl.syntax import printer, tree

# In `compare`, one slow backend must not hold up the rest.
_COMPARE_SECONDS = 10


class _Combined(NamedTuple):
    answers: Sequence[Answer]
    is_visual: bool

    def steps(self) -> Sequence[Step]:
        steps: list[Step] = []
        for answer in self.answers:
            steps.append(Step(f"The query {answer.query}:", text.lines(answer.result)))
            steps += answer.derivation.steps() if answer.derivation else ()
        return steps

    def diagram(self, caption: Sequence[str], tables: bool) -> Diagram:
        derivations = [answer.derivation for answer in self.answers if answer.derivation]
        return derivations[-1].diagram(caption, tables)


def is_question(statement: tree.Statement) -> bool:
    return isinstance(statement, tree.ExpressionStatement) or getattr(statement, "word", "") in ("explain", "compare")


def ask(statement: tree.Statement, scope: Scope, new_evaluator: Callable[[], Evaluator]) -> Answer:
    if isinstance(statement, tree.ExpressionStatement):
        return _answer(new_evaluator(), statement.value, scope)
    if not isinstance(statement, tree.Directive) or not is_question(statement):
        raise Error("expected a query", statement.span, "an Interpreter runs other statements")
    node = only_argument(statement)
    if statement.word == "compare":
        return _compare(new_evaluator, node, scope)
    answer = _answer(new_evaluator(), node, scope)
    if answer.derivation is None:
        raise Error("there is no query here to explain", node.span, "write `explain P(X | Y)`")
    answer.is_explained = bool(answer.steps)
    return answer


def only_argument(statement: tree.Directive) -> tree.Expression:
    if len(statement.args) != 1 or statement.worth:
        raise Error(f"`{statement.word}` takes one expression", statement.span, "join several tests with `and`")
    return statement.args[0]


def decided(evaluator: Evaluator, node: tree.Expression, scope: Scope) -> Value:
    """The expression's value. One that rests on an unknown answer is unknown, and never false."""
    try:
        result = evaluator.known(node, scope)
    except Error:
        if all(part.status != "unknown" for part in evaluator.answers):
            raise
        result = None
    unknown = [part for part in evaluator.answers if part.status == "unknown"]
    return result if all(part.result is result for part in unknown) else None


def _answer(evaluator: Evaluator, node: tree.Expression, scope: Scope) -> Answer:
    started = perf_counter()
    result, parts = decided(evaluator, node, scope), evaluator.answers
    if isinstance(result, Function):
        raise Error(
            f"`{result.name}` is a function", node.span, f"call it: `{result.name}({', '.join(result.parameters)})`"
        )
    answer = Answer(result, ", ".join(dict.fromkeys(part.backend for part in parts if part.backend)) or None)
    answer.query = printer.expression(node) if "\n" in node.span.text else node.span.text
    answer.model = parts[0].model if parts else getattr(evaluator.current, "name", None)
    if parts:
        answer.status = weakest([part.status for part in parts])
        answer.observed = list(dict.fromkeys(seen for part in parts for seen in part.observed))
        answer.notes = list(dict.fromkeys(note for part in parts for note in part.notes))
        is_bare = len(parts) == 1 and parts[0].result is result
        is_visual = parts[-1].result is result and parts[-1].is_visual
        answer.derivation = parts[0].derivation if is_bare else _Combined(parts, is_visual)
        if is_bare:
            answer.is_explained, answer.find_witness = parts[0].is_explained, parts[0].find_witness
            answer.find_exact = parts[0].find_exact
    if not parts:
        answer.status = weakest([number.status for number in numbers_in(result) if isinstance(number, Estimate)])
    answer.seconds = perf_counter() - started
    return answer


def _compare(new_evaluator: Callable[[], Evaluator], node: tree.Expression, scope: Scope) -> Answer:
    node = node.query if isinstance(node, tree.Using) else node
    first = new_evaluator()
    context, deadline = first.context, first.context.deadline
    backends = first.backends_offered
    rows, notes, measure = [], [], None
    try:
        _answer(first, node, scope)
    except LimitReached as error:
        if isinstance(error, TimedOut) or not backends:
            raise
    if not backends:
        raise Error("there is no query here that takes a backend", node.span, "write `compare P(X | Y)`")
    for backend in (name for name in backends if name != "auto"):
        evaluator = new_evaluator()
        evaluator.using = backend, {}, None
        if evaluator.current:
            evaluator.current.forget()
        context.deadline = min(deadline, monotonic() + _COMPARE_SECONDS)
        try:
            answer = _answer(evaluator, node, scope)
            started, shown = perf_counter() - answer.seconds, answer.result
            if hasattr(shown, "merit"):
                measure, shown = shown.merit()
            rows.append((backend, answer.status, float(f"{perf_counter() - started:.2g}"), shown))
        except (Unsupported, LimitReached) as error:
            if monotonic() > deadline:
                raise
            cause = f"it took more than {_COMPARE_SECONDS} s" if isinstance(error, TimedOut) else error.message
            notes.append(f"no answer from {backend}: {cause}")
        finally:
            context.deadline = deadline
    if measure:
        rows.sort(key=lambda row: -row[3])
        notes.insert(0, f"they are ranked by `{measure}` in cross-validation")
    table = Answer(Table.of_rows(("backend", "status", "seconds", measure or "answer"), rows))
    table.query, table.notes = f"compare {node.span.text}", notes
    table.model = getattr(first.current, "name", None)
    table.observed = list(dict.fromkeys(seen for part in first.answers for seen in part.observed))
    table.seconds = sum(row[2] for row in rows)
    return table
