"""Rename a thing wherever the file means it, or refuse if the file would then mean something else."""

from __future__ import annotations

import re

from pmdsl.core.errors import Error
from pmdsl.core.source import Span
from pmdsl.evaluation.functions import BUILTINS
from pmdsl.syntax import printer, tree, words
from pmdsl.ui.lsp.document import Document
from pmdsl.ui.lsp.symbols import Mention

_FREE_VARIABLE = re.compile(r"[u-z]\d*")


def renamable(document: Document, offset: int) -> list[Mention]:
    """The mentions of the name at this place, with that one first."""
    symbols = document.symbols
    if (mention := symbols.at(offset)) is None:
        raise Error("there is no name of your own here")
    if symbols.definition(mention) is None:
        raise Error(f"`{mention.text}` is not defined in this file")
    if document.module.errors:
        raise Error(f"mend the syntax error on line {document.errors[0][0].line} first: it may hide a use of the name")
    return sorted(symbols.same_as(mention), key=lambda own: own is not mention)


def renamed(document: Document, offset: int, typed: str) -> list[tuple[Span, str]]:
    """The edits, which have been checked."""
    mentions = renamable(document, offset)
    old, new = mentions[0].text, words.unquoted(typed) if re.fullmatch(r"`.+`", typed) else typed.strip()
    if not new or new in ("true", "false", "_") or new.isdecimal():
        raise Error(f"`{new}` cannot be a name")
    if new != old and _is_taken(document, mentions, new):
        raise Error(f"`{new}` is in use already")
    is_logic = any(getattr(own.home, "kind", "") in ("logic", "rules") for own in mentions)
    if is_logic and bool(_FREE_VARIABLE.fullmatch(old)) != bool(_FREE_VARIABLE.fullmatch(new)):
        raise Error(
            "in logic, a free `u` to `z` is a variable and any other name is not, so this would change the meaning"
        )
    edits = [(own.span, words.quoted(new, '"') if own.role == "label" else printer.name(new)) for own in mentions]
    edits.sort(key=lambda edit: edit[0].start)
    text, starts = document.source.text, [0, *(span.end for span, _ in edits)]
    pieces = [text[start : span.start] + word for start, (span, word) in zip(starts, edits, strict=False)]
    after = Document(document.source.name).check("".join(pieces) + text[starts[-1] :])
    lines = {span.line for span, _ in document.errors}
    for span, error in after.errors:
        if span.line not in lines:
            raise Error(f"with that name, line {span.line} would have an error: {error.message}")
    return edits


def _is_taken(document: Document, mentions: list[Mention], new: str) -> bool:
    others = [own for own in document.symbols.mentions if own.text == new and own.role != "label"]
    if isinstance(mentions[0].home, tree.Name):
        first, last = (pick(own.span.start for own in mentions) for pick in (min, max))
        text = document.source.text
        first, last = text.rfind("\n", 0, first), (text + "\n").index("\n", last)
        return any(first <= own.span.start <= last for own in others)
    homes = {own.home for own in mentions}
    is_global = any(own.role in ("defined", "listed", "model") and not own.is_inside for own in mentions)
    is_called = any(own.span.source.text.startswith("(", own.span.end) for own in mentions)
    model = document.model_at(mentions[0].span.start)
    return (
        any(is_global or own.home is None or own.home in homes for own in others)
        or document.interpreter.scope.find(new) is not None
        or (is_called and (new in BUILTINS or (model is not None and new in model.queries)))
    )
