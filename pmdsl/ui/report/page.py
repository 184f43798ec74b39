"""Run a file, and lay out its prose, source, diagrams and answers in their order."""

from __future__ import annotations

import base64
import hashlib
import re
from collections.abc import Iterator, Sequence
from importlib.resources import files
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from pygments import highlight
from pygments.formatters.html import HtmlFormatter

from pmdsl import __version__
from pmdsl.core import markup, pictures
from pmdsl.core.errors import AssertionFailed, Error, count
from pmdsl.core.markup import escaped
from pmdsl.core.source import Source, Span
from pmdsl.interpreter.interpreter import Interpreter
from pmdsl.syntax import tree
from pmdsl.ui.highlight import PmdslLexer
from pmdsl.ui.report.prose import heading_of, prose

# For browsers whose style sheets cannot open a fold.
_SCRIPT = (
    "addEventListener('beforeprint', () => "
    "document.querySelectorAll('.pm-how details, main > details').forEach(fold => fold.open = true))"
)
_DIGEST = base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode()
_POLICY = f"default-src 'none'; style-src 'unsafe-inline'; img-src data:; script-src 'sha256-{_DIGEST}'"
# On a narrow screen a diagram shrinks this far, at which a plot fits a phone, and then scrolls.
_LEAST_SCALE = 0.47
_MOST_LINES = 80


class Report(NamedTuple):
    html: str
    failures: Sequence[Error]


class _Passage(NamedTuple):
    """Lines of source with their statements, or with none, a run of comments."""

    span: Span
    statements: list[tree.Statement]


def report(interpreter: Interpreter, source: Source, folder: Path, settings: Sequence[str]) -> Report:
    """`settings` are the options of the run that bear on its answers. Only a failed assert lets the page be made."""
    passages = list(_passages(source, interpreter.begin(source).statements))
    title, parts, failures = Path(source.name).stem, list[str](), list[Error]()
    for is_code, run in groupby(passages, lambda passage: bool(passage.statements)):
        if is_code:
            parts += _worked(interpreter, list(run), folder, failures)
            continue
        lines = [line.strip() or "#" for line in next(run).span.text.strip().split("\n")]
        if not parts and lines[0].startswith("## ") and (heading := heading_of(lines[0])):
            title, lines = heading, lines[1:]
        parts.append(prose(lines))
    interpreter.check_overrides()
    options = f"<p>Run with <code>{escaped(' '.join(settings))}</code>.</p>" * bool(settings)
    style = markup.STYLE + files(__package__).joinpath("page.css").read_text("utf-8")
    page = [
        '<!doctype html>\n<html>\n<head>\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        f"<title>{escaped(title)}</title>\n<style>{style}</style>\n<script>{_SCRIPT}</script>\n</head>",
        f"<body>\n<main>\n<h1>{escaped(title)}</h1>{options}",
        *parts,
        f"<footer>Made from {escaped(Path(source.name).name)} by pmdsl {__version__}.</footer>",
        "</main>\n</body>\n</html>\n",
    ]
    return Report("\n".join(page), failures)


def _passages(source: Source, statements: Sequence[tree.Statement]) -> Iterator[_Passage]:
    """Statements that share a line stay together, and keep the comment that ends it."""
    text, passage = source.text, _Passage(Span(source, 0, 0), [])
    for statement in [*statements, None]:
        start = text.rfind("\n", 0, statement.span.start) + 1 if statement else len(text)
        if statement is None or start >= passage.span.end:
            yield from [passage] * bool(passage.statements)
            between = Span(source, passage.span.end, start)
            yield from [_Passage(between, [])] * ("#" in between.text)
            passage = _Passage(Span(source, start, start), [])
        if statement:
            passage.statements.append(statement)
            passage.span.end = end if (end := text.find("\n", statement.span.end)) >= 0 else len(text)


def _worked(interpreter: Interpreter, run: Sequence[_Passage], folder: Path, failures: list[Error]) -> Iterator[str]:
    """Source runs on until it has something to show. Asserts that hold are counted together."""
    first, passed, failed = 0, interpreter.asserts_passed, len(failures)
    for place, passage in enumerate(run):
        shown = [part for own in passage.statements for part in _outcome(interpreter, own, folder, failures)]
        held = interpreter.asserts_passed - passed
        following = run[place + 1].statements[0] if place + 1 < len(run) else None
        if shown or following is None or (held and getattr(following, "word", "") != "assert"):
            # An answer repeats its query, so a query that stands alone needs no source above it.
            last = place - _is_repeated(passage)
            yield from [_source(run[first].span.to(run[last].span))] if last >= first else ()
            verdict = "This holds." if held == 1 else "Both hold." if held == 2 else f"All {held:,} hold."
            verdict = f"{held:,} of these hold{'s' * (held == 1)}." if len(failures) > failed else verdict
            yield from [f'<p class="pm held">✓ {verdict}</p>'] * bool(held)
            yield from shown
            first, passed, failed = place + 1, interpreter.asserts_passed, len(failures)


def _is_repeated(passage: _Passage) -> bool:
    first = passage.statements[0]
    is_query = isinstance(first, tree.ExpressionStatement) and isinstance(first.value, tree.Call | tree.Using)
    return is_query and passage.span.text.strip() == first.span.text and "\n" not in first.span.text


def _outcome(interpreter: Interpreter, statement: tree.Statement, folder: Path, failures: list[Error]) -> list[str]:
    shown, before = list[str](), interpreter.current
    interpreter.on_answer = lambda answer: shown.append(pictures.illustrated(answer, _figure))
    try:
        interpreter.run_statement(statement, folder)
    except Error as error:
        if not all(isinstance(single, AssertionFailed) for single in error.errors):
            raise
        failures += error.errors
        for failure in error.errors:
            cause = f": {failure.hint}" if failure.hint else ""
            claim = escaped(failure.span.text if failure.span else "")
            shown.append(f'<p class="pm failed">✗ <code>{claim}</code> does not hold{markup.sentence(cause)}.</p>')
    if (model := interpreter.current) and model is not before and isinstance(statement, tree.Model | tree.Import):
        shown.append(pictures.picture(model.diagram, _figure))
    return shown


def _source(span: Span) -> str:
    """A long text, such as a large table, is folded away."""
    code = f'<pre class="source">{highlight(span.text, PmdslLexer(), HtmlFormatter(nowrap=True)).rstrip()}</pre>'
    lines = span.text.count("\n") + 1
    return (
        code
        if lines <= _MOST_LINES
        else f"<details><summary>The source: {count(lines, 'line')}</summary>{code}</details>"
    )


def _figure(svg: bytes) -> str:
    """Inline, so that its labels can be found and copied. Graphviz's titles would show its node numbers as tips."""
    image = re.sub(r"(?s)<!--.*?-->|<title>.*?</title>", "", svg[svg.index(b"<svg") :].decode())
    points = re.search(r'width="([\d.]+)pt"', image)
    least = f' style="min-width:{float(points[1]) * _LEAST_SCALE:.0f}pt"' if points else ""
    return f"<figure><svg{least}{image.removeprefix('<svg')}</figure>"
