"""`%%pm` cells and `%pm` lines, which share their names with Python."""

from __future__ import annotations

import builtins
import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from IPython.core.completer import SimpleCompletion, context_matcher
from IPython.core.magic import no_var_expand
from IPython.display import display

from pmdsl.core.answer import Answer
from pmdsl.core.errors import Error, UnknownName, count, unknown
from pmdsl.core.labels import Value
from pmdsl.core.shapes import to_python
from pmdsl.core.source import Source
from pmdsl.core.terms import Term
from pmdsl.evaluation.model import Model, data_from_python
from pmdsl.evaluation.scope import Binding, Function
from pmdsl.interpreter.interpreter import Interpreter
from pmdsl.syntax import tree
from pmdsl.ui.completion import suggestions


def load(shell: Any) -> None:
    notebook = Notebook(shell.user_ns)

    def pm(line: str, cell: str | None = None) -> Any:
        """Run pmdsl statements. `%pm QUERY` gives its answer, and a `%%pm` cell shows each model and answer.

        Models and `let`s become Python names. A name that pmdsl does not know is looked up in Python;
        list one after `%%pm` where it could also pass for a label.
        """
        try:
            *others, last = [None, *notebook.run(line if cell is None else cell, [] if cell is None else line.split())]
            return last if others else None
        except Error as error:
            lines = str(error).split("\n")
            error._render_traceback_ = lambda: lines  # type: ignore[attr-defined]
            raise

    # Otherwise IPython would fill in `{a: 1}` and `$x` from Python, and so evaluate a model's text.
    shell.register_magic_function(no_var_expand(pm), "line_cell")
    shell.Completer.custom_matchers.append(context_matcher(identifier="pmdsl")(lambda at: notebook.complete(at)))


class Notebook:
    def __init__(self, namespace: dict[str, Any]) -> None:
        self.namespace = namespace
        self.interpreter = Interpreter()
        self._given: dict[str, Any] = {}  # what Python was handed, to tell when it has changed a name

    def run(self, text: str, wanted: list[str]) -> list[Model | Answer]:
        """Show all that the text gives but the last thing, which is returned as the cell's value."""
        self.interpreter.context.start()
        module, names = self.interpreter.begin(Source("<cell>", text)), self.interpreter.scope.names
        for name in [name for name, old in self._given.items() if self.namespace.get(name, old) is not old]:
            if self._is_usable(name):
                self._forget(name)
        borrowed = {name: self._borrow(name) for name in (word.strip(",") for word in wanted)}
        held: list[Model | Answer] = []
        passed = self.interpreter.asserts_passed
        try:
            for statement in module.statements:
                before = dict(names)
                try:
                    shown = list(self._outcome(statement, borrowed))
                finally:
                    self._hand_over([x for x, own in names.items() if own not in (before.get(x), borrowed.get(x))])
                display(*(held + shown)[:-1])
                held = (held + shown)[-1:]
        except Error:
            display(*held)
            raise
        finally:
            for name in [name for name, binding in borrowed.items() if names.get(name) is binding]:
                del names[name]
        if not held and self.interpreter.asserts_passed > passed:
            print(f"{count(self.interpreter.asserts_passed - passed, 'assert')} passed")
        return held

    def complete(self, at: Any) -> dict[str, Any]:
        lines = at.full_text.split("\n")[: at.cursor_line + 1]
        line = lines[-1][: at.cursor_position]
        if not (len(lines) > 1 and lines[0].split()[:1] == ["%%pm"]) and "%pm " not in line:
            return {"completions": []}
        typed, offers = suggestions(self.interpreter, line.rpartition("%pm ")[2])
        completions = [SimpleCompletion(offer.text, type="pmdsl") for offer in offers]
        return {"completions": completions, "matched_fragment": typed, "suppress": bool(offers)}

    def _outcome(self, statement: tree.Statement, borrowed: dict[str, Binding]) -> Iterator[Model | Answer]:
        """Python's names are tried only where pmdsl has no meaning, so none can displace a label or a variable."""
        while True:
            try:
                yield from self.interpreter.run_statement(statement, Path())
                break
            except Error as error:
                lacking = {x.span.text for x in error.errors if isinstance(x, UnknownName) and x.span}
                found = [x for x in lacking if self._is_usable(x) and not self.interpreter.scope.find(x)]
                if not found:
                    raise
                borrowed |= {name: self._borrow(name) for name in found}
        if isinstance(statement, tree.Model):
            yield self.interpreter.model()

    def _is_usable(self, name: str) -> bool:
        value = self.namespace.get(name)
        return not name.startswith("_") and value is not None and not _is_code(value) and name not in ("In", "Out")

    def _borrow(self, name: str) -> Binding:
        """For one cell, so that the next one sees Python's value as it is then."""
        if not self._is_usable(name):
            raise unknown("Python value", name, filter(self._is_usable, self.namespace))
        if name in self._given:
            return Binding("let")
        value = data_from_python(self.namespace[name])
        binding = self.interpreter.scope.names[name] = Binding("model" if isinstance(value, Model) else "let", value)
        return binding

    def _forget(self, name: str) -> None:
        del self._given[name]
        self.interpreter.scope.names.pop(name, None)

    def _hand_over(self, names: list[str]) -> None:
        """A module or a function keeps its name."""
        for name in names:
            binding = self.interpreter.scope.names[name]
            is_taken = hasattr(builtins, name) or _is_code(self.namespace.get(name))
            if binding.role in ("let", "model") and not isinstance(binding.value, Function | Term) and not is_taken:
                self.namespace[name] = self._given[name] = self._for_python(binding.value)

    def _for_python(self, value: Value) -> Any:
        if isinstance(value, Model):
            value.scope = self.interpreter.scope
        return to_python(value)


def _is_code(value: Any) -> bool:
    return callable(value) or inspect.ismodule(value)
