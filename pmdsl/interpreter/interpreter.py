"""Run statements: keep the models and names, and know which model is current."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from pathlib import Path
from typing import Any, Literal, TypeAlias

from pmdsl.core import files, limits, text
from pmdsl.core.answer import Answer
from pmdsl.core.collector import collector_paused
from pmdsl.core.context import Context
from pmdsl.core.errors import AssertionFailed, Error, LimitReached, raise_all, unknown
from pmdsl.core.labels import Value
from pmdsl.core.operations import as_truth
from pmdsl.core.registry import KINDS, kind_of_file
from pmdsl.core.source import Source
from pmdsl.evaluation import asking, calls, definitions
from pmdsl.evaluation.evaluator import Evaluator
from pmdsl.evaluation.findings import Findings
from pmdsl.evaluation.model import Model, PathLike, from_python, guarded
from pmdsl.evaluation.query import Parameter
from pmdsl.evaluation.scope import Binding, Overrides, Scope, Skipped
from pmdsl.interpreter import models
from pmdsl.syntax import printer, tree, words

# How much of a text is run. `load` leaves out its queries and asserts, and `import` its evidence too.
Mode: TypeAlias = Literal["run", "load", "import"]
_Imported: TypeAlias = dict[Path, tuple[Scope, Model | None]]


class Interpreter:
    """Holds several models, and runs text against them.

    `lets` overrides `let`s by name. `on_answer` is given each answer as soon as it is found.
    With `is_checking`, no query is evaluated, and errors gather in `findings` instead of being raised.
    """

    def __init__(
        self,
        context: Context | None = None,
        lets: Mapping[str, Any] | None = None,
        on_answer: Callable[[Answer], None] | None = None,
        is_checking: bool = False,
    ) -> None:
        self.context = context or Context()
        self.overrides: Overrides = {name: from_python(value) for name, value in (lets or {}).items()}
        self.on_answer = on_answer
        self.is_checking = is_checking
        self.scope = Scope()
        self.current: Model | None = None
        self.findings = Findings()
        self.asserts_passed = 0
        self.unknown_answers = 0
        self.let_names: set[str] = set()
        self._has_lost_model = False
        self._repeats = 1
        self._answers: list[Answer] = []
        self._importing: list[Path] = []
        self._imported: _Imported = {}

    @property
    def models(self) -> dict[str, Model]:
        """The models by name, whether they were defined, imported or given a name with `let`."""
        return {name: b.value for name, b in self.scope.names.items() if b.is_ready and isinstance(b.value, Model)}

    def run(self, source: str, name: str = "<text>") -> list[Answer]:
        """Run `.pm` text, and return the answer to each expression in it."""
        self.context.start()
        return self.run_source(Source(name, source.removeprefix("\ufeff")))

    def run_file(self, path: PathLike) -> list[Answer]:
        """Run a `.pm` file, or read a model in another format."""
        self.context.start()
        return self.run_path(Path(path))

    def load(self, path: PathLike) -> Model:
        """Take a file's definitions and evidence but not its queries, and return its current model."""
        self.context.start()
        self.run_path(Path(path), "load")
        return self.model()

    def model(self, name: str | None = None) -> Model:
        """The model of this name, or the current one, or else the last that a `let` named."""
        if name is not None and name not in self.models:
            raise unknown("model", name, self.models)
        last = self.current or next(reversed(self.models.values()), None)
        if (model := last if name is None else self.models[name]) is None:
            raise _no_model()
        return model

    def result(self) -> Model:
        """The current model, able to use every name defined here."""
        self.check_overrides()
        self.model().scope = self.scope
        return self.model()

    def run_source(self, source: Source, mode: Mode = "run") -> list[Answer]:
        return self._entry(lambda: self._run_text(source, self.scope, Path(), mode))

    def run_path(self, path: Path, mode: Mode = "run") -> list[Answer]:
        def work() -> None:
            if files.extension(path) == ".pm":
                return self._run_program(path, self.scope, mode)
            model = self.current = self._read_foreign(path)
            self.scope.names[model.name] = Binding("model", model)
            return None

        return self._entry(work)

    def begin(self, source: Source) -> tree.Module:
        """Parse text whose statements are then given to `run_statement`, by a caller that acts between them."""
        from pmdsl.syntax.reader import parse

        self._imported = {}
        with collector_paused():
            module = parse(source, self.context)
        raise_all(module.errors)
        return module

    def run_statement(self, statement: tree.Statement, folder: Path) -> list[Answer]:
        """`folder` is where its imports are looked for."""
        return self._entry(lambda: self._run_block([statement], self.scope, folder, "run"), self._imported)

    def copy(self) -> Interpreter:
        """One that goes on from here, and leaves this one's names and findings as they are."""
        other = copy(self)
        other.scope, other.findings = self.scope.copy(), self.findings.copy()
        other.let_names, other._imported = set(self.let_names), dict(self._imported)
        return other

    def only_answer(self, source: Source) -> Answer:
        """Run text for its one answer."""
        if len(answers := self.run_source(source)) != 1:
            raise Error("a diagram shows one query", source.line(1))
        return answers[0]

    def check_overrides(self) -> None:
        """Refuse an override that no `let` took."""
        for name in self.overrides.keys() - self.let_names:
            raise unknown("`let`", name, sorted(self.let_names))

    def _entry(self, work: Callable[[], None], imported: _Imported | None = None) -> list[Answer]:
        self._answers, self._imported = [], imported or {}
        if not self.is_checking:
            self.findings = Findings()
        with self.findings.at(None):
            work()
        if not self.is_checking:
            raise_all(self.findings.errors)
        return self._answers

    def _run_program(self, path: Path, scope: Scope, mode: Mode) -> None:
        source = files.program_text(str(path), files.read_bytes(path))
        self._importing.append(path)
        try:
            self._run_text(source, scope, path.parent, mode)
        finally:
            self._importing.pop()

    def _run_text(self, source: Source, scope: Scope, folder: Path, mode: Mode) -> None:
        from pmdsl.syntax.reader import parse

        with collector_paused():
            module = parse(source, self.context)
        self.findings.errors += module.errors
        if self.is_checking or not module.errors:
            self._run_block(module.statements, scope, folder, mode)

    @property
    def _is_stopped(self) -> bool:
        """A run goes on after a failed assert, and after no other error."""
        errors = self.findings.errors
        return self.findings.is_full or (not self.is_checking and any(type(e) is not AssertionFailed for e in errors))

    def _run_block(self, statements: Sequence[tree.Statement], scope: Scope, folder: Path, mode: Mode) -> None:
        for statement in statements:
            if self._is_stopped:
                return
            self.context.check()
            with self.findings.at(statement.span):
                self._execute(statement, scope, folder, mode)

    def _evaluator(self) -> Evaluator:
        evaluator = Evaluator(self.context, self.current, self.is_checking)
        evaluator.has_lost_model = self._has_lost_model
        return evaluator

    def _execute(self, statement: tree.Statement, scope: Scope, folder: Path, mode: Mode) -> None:
        match statement:
            case _ if asking.is_question(statement):
                if mode == "run":
                    self._ask(statement, scope)
            case tree.Directive(word="assert"):
                if mode == "run":
                    self._assert(asking.only_argument(statement), scope)
            case tree.Directive(word="observe" | "retract"):
                if mode != "import":
                    self._change_evidence(statement, scope)
            case tree.Model():
                self._define_model(statement, scope)
            case tree.Let():
                self.let_names.add(statement.name.text)
                self._bind(
                    statement.name, definitions.let(statement, scope, self.overrides, self._evaluator().fresh), scope
                )
            case tree.Declaration(word="type"):
                definitions.define_type(statement, scope, self._evaluator().fresh)
            case tree.Declaration(word="const"):
                definitions.define_constants(statement, scope)
            case tree.For():
                self._loop(statement, scope, folder, mode)
            case tree.Use():
                self._use(statement.name, scope)
            case tree.Import():
                self._import(statement, scope, folder)
            case tree.Broken():
                self.findings.doubt_line(statement.span)
                if "".join(statement.span.source.line(statement.span.line).text.lower().split()[:1]) in KINDS:
                    self._lose_model()
            case _:
                word = statement.span.text.split(maxsplit=1)[0]
                what = f"`{word}`" if word in words.STATEMENT_WORDS else "this definition"
                hint = "put it inside a model, as in `bayes Name { … }`; to name a value, write `let name = …`"
                raise Error(f"{what} belongs inside a model", hint=hint)

    def _ask(self, statement: tree.Statement, scope: Scope) -> None:
        answer = asking.ask(statement, scope, self._evaluator)
        self._answers.append(answer)
        self.unknown_answers += answer.status == "unknown"
        if self.on_answer and not self.is_checking:
            self.on_answer(answer)

    def _assert(self, test: tree.Expression, scope: Scope) -> None:
        evaluator = self._evaluator()
        evaluator.is_asserting = True
        with guarded(test.span):
            result = asking.decided(evaluator, test, scope)
            for answer in evaluator.answers:
                if answer.status == "unknown":
                    raise LimitReached(f"`{answer.query}` is unknown", hint=next(iter(answer.notes), None))
            holds = as_truth(result)
        if self.is_checking or holds:
            self.asserts_passed += 1
            return
        compared = evaluator.compared if evaluator.compared and evaluator.compared[0] in tree.walk(test) else None
        raise AssertionFailed("this assert does not hold", test.span, compared and _sides(*compared))

    def _change_evidence(self, statement: tree.Directive, scope: Scope) -> None:
        if self.current is None and self._has_lost_model:
            raise Skipped
        if self.current is None:
            raise _no_model()
        model, evaluator = self.current, self._evaluator()
        role = "Formula" if statement.word == "observe" else model.retracted_role
        with evaluator.inside(model.vocabulary):
            args = calls.bind(evaluator, Parameter("", role, True, True), statement.args, scope)
        if self.is_checking:
            return
        if statement.word == "observe":
            model.observe(args)
        else:
            model.retract(*args)

    def _bind(self, name: tree.Name, binding: Binding, scope: Scope) -> Value:
        """Define a name once its value is known, so that an error leaves any earlier meaning in place."""
        scope.check_free(name, binding.role)
        try:
            binding.get()
        except (Error, Skipped):
            if self.is_checking:
                binding.fail()
                scope.define(name, binding)
            raise
        scope.define(name, binding)
        return binding.value

    def _define_model(self, block: tree.Model, scope: Scope) -> None:
        self.let_names |= models.own_lets(block)
        if self.is_checking:
            self._lose_model()
        binding = models.binding(
            block, scope, self.overrides, self.context, self.findings if self.is_checking else None
        )
        self.current = self._bind(block.name, binding, scope)

    def _lose_model(self) -> None:
        self.current, self._has_lost_model = None, True

    def _loop(self, statement: tree.For, scope: Scope, folder: Path, mode: Mode) -> None:
        errors = len(self.findings.errors)
        evaluator = self._evaluator()
        evaluator.repeats = outer = self._repeats
        try:
            for turn in evaluator.turns(statement.name, statement.values, scope):
                self._repeats = evaluator.repeats
                self._run_block(statement.body, turn, folder, mode)
                if self._is_stopped or (self.is_checking and len(self.findings.errors) > errors):
                    break
        finally:
            self._repeats = outer

    def _use(self, name: tree.Name, scope: Scope) -> None:
        if self.is_checking:
            self._lose_model()
        if not scope.find(name.text):
            raise unknown("model", name.text, self.models, name.span)
        self.current = calls.as_model(self._evaluator(), name, scope)

    def _import(self, statement: tree.Import, scope: Scope, folder: Path) -> None:
        path, before = folder / statement.path.value, self.current
        if self.is_checking:
            self._lose_model()
        try:
            with guarded(statement.path.span):
                inner, model = self._definitions_in(path)
        except (Error, Skipped):
            self.current = None if self.is_checking else before
            self.findings.doubt_line(statement.span)
            raise
        if statement.name:
            if model is None:
                raise Error(f"{path} defines no model to call `{statement.name.text}`", statement.name.span)
            others = {name: binding for name, binding in inner.names.items() if binding.role != "model"}
            own = next((b for b in inner.names.values() if b.is_ready and b.value is model), Binding("model", model))
            inner = Scope(others | {statement.name.text: own})
            model.name = statement.name.text
        for name, binding in inner.names.items():
            if scope.find(name) is not binding:
                scope.adopt(name, binding, statement.span)
        self.current = model or before

    def _definitions_in(self, path: Path) -> tuple[Scope, Model | None]:
        if files.extension(path) != ".pm":
            model = self._read_foreign(path)
            return Scope({model.name: Binding("model", model)}), model
        real = files.real(path)
        chain = [files.real(other) for other in self._importing]
        if real in chain:
            cycle = " → ".join(other.name for other in [*self._importing[chain.index(real) :], path])
            raise Error(f"these files import each other: {cycle}")
        if len(chain) > limits.NESTING // 2:
            raise LimitReached(f"too many files import one another in a chain: the limit is {limits.NESTING // 2}")
        if real not in self._imported:
            inner, failures, self.current = Scope(), len(self.findings.errors), None
            self._run_program(path, inner, "import")
            if len(self.findings.errors) > failures and not self.is_checking:
                raise Skipped
            self._imported[real] = inner, self.current
        return self._imported[real]

    def _read_foreign(self, path: Path) -> Model:
        if not path.exists():
            files.read_bytes(path)
        kind = kind_of_file(path)
        model: Model = kind.load().read(kind.format(files.extension(path)), path, self.context, self.current)
        return model


def _sides(comparison: tree.Chain, *values: Value) -> str | None:
    """What the sides of a failed comparison came to, with enough digits to show why."""
    sides = []
    for node, value in zip(comparison.operands, values, strict=False):
        if any(isinstance(part, tree.Call | tree.Name | tree.Chain) for part in tree.walk(node)):
            shown = f"{value:.12g}" if type(value) is float else text.inline(value)
            sides += [f"{printer.expression(node)} is {shown[:500]}"] * (printer.expression(node) != shown)
    return ", and ".join(sides) or None


def _no_model() -> Error:
    return Error("there is no model here", hint="define one with `bayes Name { … }`")
