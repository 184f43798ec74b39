"""What can be typed next: the current model's queries, variables and values."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from pmdsl.core.registry import KINDS
from pmdsl.evaluation.functions import BUILTINS
from pmdsl.evaluation.model import Model
from pmdsl.evaluation.scope import Scope
from pmdsl.interpreter.interpreter import Interpreter
from pmdsl.syntax import printer, spell, words
from pmdsl.ui.manual import STATEMENTS

_VARIABLE = r"(`[^`]*`|\w+(?:\[[^\]]*\])?)"
_VALUE_OF = re.compile(rf"{_VARIABLE}\s*(?:[!=<>]?=|[≠<>]|\bin\s*[\[{{](?:[^\]}}]*,)?|,\s*\{{(?:[^}}]*,)?)\s*$")


class Suggestion(NamedTuple):
    text: str
    about: str


def suggestions(interpreter: Interpreter, before: str, block: str | None = None) -> tuple[str, list[Suggestion]]:
    """The partial word before the cursor, and what may replace it. `block` is the kind of model being written."""
    line = before.rpartition("\n")[2][-300:]
    is_quoted = line.count("`") % 2 or line.count('"') % 2
    partial = re.search(r"[`\"][^`\"]*$" if is_quoted else r"\w+(?:\[[^\]]*)?$", line)
    typed = partial[0] if partial else ""
    start = typed.lstrip('`"').casefold()
    offered = dict.fromkeys(_candidates(interpreter, line.removesuffix(typed), block))
    return typed, [offer for offer in offered if offer.text.lstrip('`"').casefold().startswith(start)]


def _candidates(interpreter: Interpreter, context: str, block: str | None) -> Iterator[Suggestion]:
    model, models = interpreter.current, interpreter.models
    if re.search(r"^\s*use\s+$", context):
        yield from (Suggestion(printer.name(name), other.summary()) for name, other in models.items())
        return
    for name in re.findall(r"(\w+)\.(?:\w+\(|$)", context):
        model = models.get(name, model)
    if model and context.endswith("."):
        yield from _queries(model)
    elif model and re.search(r"\busing\s+$", context):
        yield from (Suggestion(name, backend.summary) for name, backend in model.backends.items())
    elif model and (call := re.search(r"\busing\s+(\w+)\([^)]*$", context)) and call[1] in model.backends:
        yield from (Suggestion(f"{name}: ", option.summary) for name, option in model.backends[call[1]].options.items())
    elif model and (found := _VALUE_OF.search(context)) and (name := _unquoted(found[1])) in model.vocabulary.domains:
        speller = spell.Speller(model.vocabulary.domains)
        for label in getattr(model.vocabulary.domains[name], "labels", ())[:1000]:
            yield Suggestion(printer.expression(speller.label(label)), f"a value of {name}")
    elif block:
        yield from _parts(interpreter, model, context, block)
    else:
        yield from _names(interpreter, model, context)


def _parts(interpreter: Interpreter, model: Model | None, context: str, kind: str) -> Iterator[Suggestion]:
    if not context.strip():
        yield from (Suggestion(word, STATEMENTS.get(word, ("", ""))[1]) for word in sorted(words.MODEL_WORDS[kind]))
    if model:
        yield from _variables(model)
        yield from (Suggestion(printer.name(x), f"a value of {y}") for x, y in model.vocabulary.owners.items())
        yield from _bindings(model.vocabulary.constants)
    yield from _bindings(interpreter.scope)
    yield from _functions()


def _names(interpreter: Interpreter, model: Model | None, context: str) -> Iterator[Suggestion]:
    is_in_query = context.count("(") > context.count(")") or re.match(r"\s*(observe|retract|:show)\b", context)
    if context.rstrip().endswith(")") and not is_in_query:
        yield Suggestion("using", STATEMENTS["using"][1])
    if model and is_in_query:
        yield from _variables(model)
    elif model:
        yield from _queries(model)
    if not context.strip():
        yield from (Suggestion(word, about) for word, (_, about) in STATEMENTS.items() if word != "using")
    yield from _bindings(interpreter.scope)
    yield from _functions()
    own = model.queries if model else ()
    yield from (Suggestion(f"{name}(", "") for kind in KINDS.values() for name in kind.functions if name not in own)
    if is_in_query:
        yield from (Suggestion(word, "") for word in ("given", "not", "and", "or"))


def _variables(model: Model) -> Iterator[Suggestion]:
    for name, domain in model.vocabulary.domains.items():
        labels = ", ".join(map(str, domain.texts[:5] if domain and domain.size < 1000 else ()))
        yield Suggestion(
            printer.expression(spell.Speller().variable(name)), labels + ", …" * bool(domain and domain.size > 5)
        )
    yield from (Suggestion(printer.name(name), "a symbol") for name in model.vocabulary.symbols)


def _bindings(scope: Scope) -> Iterator[Suggestion]:
    return (Suggestion(printer.name(name), binding.role) for name, binding in scope.names.items())


def _functions() -> Iterator[Suggestion]:
    return (Suggestion(f"{name}(", builtin.summary) for name, builtin in BUILTINS.items() if builtin.summary)


def _queries(model: Model) -> Iterator[Suggestion]:
    return (Suggestion(f"{name}(", query.summary) for name, query in model.queries.items())


def _unquoted(name: str) -> str:
    return words.unquoted(name) if name.startswith("`") else re.sub(r",\s*", ", ", name)
