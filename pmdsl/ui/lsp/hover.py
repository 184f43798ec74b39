"""What to say about the word under the pointer, as Markdown."""

from __future__ import annotations

import re

from pmdsl.core import text
from pmdsl.core.errors import Error, listing, printable
from pmdsl.core.source import Span
from pmdsl.evaluation.model import Model
from pmdsl.evaluation.scope import Function
from pmdsl.syntax import grammar, tree
from pmdsl.ui import manual
from pmdsl.ui.lsp.document import Document
from pmdsl.ui.lsp.symbols import Mention

_MOST_LINES, _MOST_CHARACTERS = 30, 200


def hover(document: Document, offset: int) -> tuple[Span, str] | None:
    mention, model = document.symbols.at(offset), document.model_at(offset)
    if mention and isinstance(mention.home, tree.Model | tree.Import):
        model = document.interpreter.models.get(getattr(mention.home.name, "text", "")) or model
    if mention and (said := _own(document, mention, model)):
        return mention.span, _fenced(said, "pmdsl")
    start = document.source.text.rfind("\n", 0, offset) + 1
    token = next((own for own in grammar.scanner().tokens(document.source, start) if own.end > offset), None)
    if token is None or token.type != "NAME" or token.start > offset:
        return None
    if holder := re.search(r"(\w+)\.$", document.source.text[max(start, token.start - 100) : token.start]):
        model = document.interpreter.models.get(holder[1], model)
    try:
        is_table = token.value == "P" and getattr(document.block_at(offset), "kind", "logic") != "logic"
        return token, _fenced(manual.page("tables" if is_table else token.value, (), model), "text")
    except Error:
        return None


def _own(document: Document, mention: Mention, model: Model | None) -> list[str]:
    name, definition = mention.text, document.symbols.definition(mention)
    vocabulary = model.vocabulary if model and not isinstance(mention.home, tree.Name) else None
    binding = document.interpreter.scope.find(name) if vocabulary or not model else None
    if model and vocabulary and mention.role != "model":
        if members := [name] if name in vocabulary.domains else vocabulary.families.get(name, []):
            return _variable(model, members)
        if name in vocabulary.owners:
            return [f"# a value of {vocabulary.owners[name]}"]
        binding = binding or vocabulary.constants.names.get(name)
    if binding and binding.is_ready and mention.role != "label" and not isinstance(binding.value, Function):
        is_model = isinstance(binding.value, Model)
        return [f"# {binding.value!r}" if is_model else f"{binding.role} {name} = {text.inline(binding.value)}"]
    is_elsewhere = definition and definition.role == "defined" and definition.span.line != mention.span.line
    return [document.source.line(definition.span.line).text.strip()] if definition and is_elsewhere else []


def _variable(model: Model, members: list[str]) -> list[str]:
    domain = model.vocabulary.domains[members[0]]
    lines = []
    if domain:
        few = [text.inline(label) for label in domain.labels[:13]]
        values = text.inline(domain.labels) if isinstance(domain.labels, range) else listing(few, "or", 12)
        values = f"{', '.join(few)} and {domain.size - 13:,} more" if values.endswith(" more") else values
        lines.append(f"# {members[0]} is {'a real number' if domain.is_real else values}")
    try:
        lines += model.source(members[:1]).splitlines()
    except Error:
        return lines
    return lines + [f"# and so on, to {members[-1]}"] * (len(members) > 1)


def _fenced(lines: list[str], language: str) -> str:
    """A fence longer than any run of backticks keeps the user's text as text."""
    shown = [printable(line[:_MOST_CHARACTERS]) + "…" * (len(line) > _MOST_CHARACTERS) for line in lines[:_MOST_LINES]]
    body = "\n".join(shown + [f"# … and {len(lines) - _MOST_LINES:,} more lines"] * (len(lines) > _MOST_LINES))
    fence = "`" * (max(map(len, re.findall("`+", f"`` {body}"))) + 1)
    return f"{fence}{language}\n{body}\n{fence}"
