"""The protocol's side of the language server. One thread does all the work, in the order asked."""

from __future__ import annotations

import asyncio
from bisect import bisect_right
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from itertools import accumulate
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

from pmdsl import __version__
from pmdsl.core.errors import Error, TimedOut
from pmdsl.core.source import Span
from pmdsl.syntax import tree
from pmdsl.syntax.formatter import formatted
from pmdsl.ui.completion import suggestions
from pmdsl.ui.lsp import rename
from pmdsl.ui.lsp.document import Document
from pmdsl.ui.lsp.hover import hover
from pmdsl.ui.terminal import internal_error

_MOST_SUGGESTIONS = 500

server = LanguageServer("pmdsl", __version__, types.TextDocumentSyncKind.Full)
_documents: dict[str, Document] = {}
_latest: dict[str, object] = {}  # for each file, the check whose result is wanted
_worker = ThreadPoolExecutor(1)


@server.feature(types.TEXT_DOCUMENT_DID_OPEN)
async def opened(params: types.DidOpenTextDocumentParams) -> None:
    await _check(params.text_document.uri)


@server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
async def changed(params: types.DidChangeTextDocumentParams) -> None:
    await _check(params.text_document.uri)


@server.feature(types.TEXT_DOCUMENT_DID_SAVE)
async def saved(_: types.DidSaveTextDocumentParams) -> None:
    """Imports and data are read from the disk, so a save may mend or break any file."""
    await asyncio.gather(*(_check(uri, is_afresh=True) for uri in _documents))


@server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
async def closed(params: types.DidCloseTextDocumentParams) -> None:
    _documents.pop(uri := params.text_document.uri, None)
    _latest.pop(uri, None)
    server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, []))


async def _check(uri: str, is_afresh: bool = False) -> None:
    """A newer edit cuts this check short. One that is to start afresh is never skipped."""
    held = server.workspace.get_text_document(uri)
    if uri not in _documents:
        _documents[uri] = Document(to_fs_path(uri) or "<editor>")
    document, text, version, _latest[uri] = _documents[uri], held.source, held.version, (turn := object())

    def work() -> list[types.Diagnostic]:
        try:
            document.check(text, is_afresh, lambda: is_afresh or _latest.get(uri) is turn)
            return [_diagnostic(span, error) for span, error in document.errors]
        except Exception as failure:
            return [_diagnostic(Span(document.source, 0, 0), internal_error(failure))]

    document.interrupt()
    found = await asyncio.wrap_future(_worker.submit(work))
    if _latest.get(uri) is turn:
        server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, found, version))


def _diagnostic(span: Span, error: Error) -> types.Diagnostic:
    place = f"{error.span}: " if error.span and error.span is not span else ""
    severity = types.DiagnosticSeverity.Warning if isinstance(error, TimedOut) else types.DiagnosticSeverity.Error
    message = place + error.message + (f"\nhint: {error.hint}" if error.hint else "")
    return types.Diagnostic(_range(span), message, severity, source="pmdsl")


def _request(method: str, options: Any = None) -> Callable[[Callable[[Document, Any], Any]], None]:
    """Answer once the checks that came before are done. Only a refused rename is worth a message."""

    def register(answer: Callable[[Document, Any], Any]) -> None:
        async def respond(params: Any) -> Any:
            if (document := _documents.get(params.text_document.uri)) is None:
                return None
            turn = _latest[params.text_document.uri]

            def work() -> Any:
                if _latest.get(params.text_document.uri) is not turn:
                    raise JsonRpcException("the text has changed", types.LSPErrorCodes.ContentModified)
                document.interpreter.context.start()
                return answer(document, params)

            try:
                return await asyncio.wrap_future(_worker.submit(work))
            except Error as error:
                if "rename" not in method.lower():
                    return None
                raise JsonRpcException(error.message, types.LSPErrorCodes.RequestFailed) from None

        server.feature(method, options)(respond)

    return register


@_request(types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(trigger_characters=[".", "(", "|", "="]))
def complete(document: Document, params: types.CompletionParams) -> types.CompletionList:
    offset = _offset(document, params.position)
    line = document.source.text[document.source.text.rfind("\n", 0, offset) + 1 : offset]
    if any(comment.start < offset <= comment.end for comment in document.module.comments):
        return types.CompletionList(items=[], is_incomplete=False)
    document.interpreter.current = document.model_at(offset)
    typed, offers = suggestions(document.interpreter, line, getattr(document.block_at(offset), "kind", None))
    place = _range(Span(document.source, offset - len(typed), offset))
    items = [
        types.CompletionItem(
            text.rstrip("(: "), detail=about, sort_text=f"{rank:04}", text_edit=types.TextEdit(place, text)
        )
        for rank, (text, about) in enumerate(offers[:_MOST_SUGGESTIONS])
    ]
    return types.CompletionList(items=items, is_incomplete=len(offers) > _MOST_SUGGESTIONS)


@_request(types.TEXT_DOCUMENT_HOVER)
def explain(document: Document, params: types.HoverParams) -> types.Hover | None:
    found = hover(document, _offset(document, params.position))
    return found and types.Hover(types.MarkupContent(types.MarkupKind.Markdown, found[1]), _range(found[0]))


@_request(types.TEXT_DOCUMENT_DEFINITION)
def definition(document: Document, params: types.DefinitionParams) -> types.Location | None:
    if (mention := document.symbols.at(_offset(document, params.position))) is None:
        return None
    own, binding = document.symbols.definition(mention), document.interpreter.scope.find(mention.text)
    is_imported = binding and binding.span and binding.span.source is not document.source
    if binding and binding.span and is_imported and not (own and own.role == "defined"):
        return types.Location(Path(binding.span.source.name).resolve().as_uri(), _range(binding.span))
    span = own.span if own else mention.home.span if isinstance(mention.home, tree.Import) else None
    return types.Location(params.text_document.uri, _range(span)) if span else None


@_request(types.TEXT_DOCUMENT_REFERENCES)
def references(document: Document, params: types.ReferenceParams) -> list[types.Location]:
    mention = document.symbols.at(_offset(document, params.position))
    same = document.symbols.same_as(mention) if mention else ()
    return [types.Location(params.text_document.uri, _range(own.span)) for own in same]


@_request(types.TEXT_DOCUMENT_PREPARE_RENAME)
def prepare_rename(document: Document, params: types.PrepareRenameParams) -> types.PrepareRenamePlaceholder:
    mention = rename.renamable(document, _offset(document, params.position))[0]
    return types.PrepareRenamePlaceholder(_range(mention.span), mention.text)


@_request(types.TEXT_DOCUMENT_RENAME)
def rename_everywhere(document: Document, params: types.RenameParams) -> types.WorkspaceEdit:
    edits = rename.renamed(document, _offset(document, params.position), params.new_name)
    return types.WorkspaceEdit({params.text_document.uri: [types.TextEdit(_range(span), text) for span, text in edits]})


@_request(types.TEXT_DOCUMENT_FORMATTING)
def tidy(document: Document, _: types.DocumentFormattingParams) -> list[types.TextEdit]:
    """A text with a syntax error is left alone, and its diagnostic says why."""
    source = document.source
    if document.module.errors or (text := formatted(source)) == source.text:
        return []
    return [types.TextEdit(_range(Span(source, 0, len(source.text))), text)]


@lru_cache(8)
def _line_starts(text: str) -> list[int]:
    return [0, *accumulate(len(line) + 1 for line in text.split("\n"))]


def _range(span: Span) -> types.Range:
    starts, units = _line_starts(span.source.text), server.workspace.position_codec.client_num_units
    lines = [(bisect_right(starts, offset) - 1, offset) for offset in (span.start, span.end)]
    return types.Range(*(types.Position(line, units(span.source.text[starts[line] : at])) for line, at in lines))


def _offset(document: Document, position: types.Position) -> int:
    """pygls would also end a line at a form feed, so only columns are left to it."""
    starts, text = _line_starts(document.source.text), document.source.text
    if position.line >= len(starts) - 1:
        return len(text)
    line = text[starts[position.line] : starts[position.line + 1] - 1]
    columns = [0, *accumulate(map(server.workspace.position_codec.client_num_units, line))]
    return starts[position.line] + bisect_right(columns, position.character) - 1
