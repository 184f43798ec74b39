"""Each shape as HTML, for notebooks and reports. Every text goes through `escaped`."""

from __future__ import annotations

import html
import re
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING

from pmdsl.core import text
from pmdsl.core.errors import count, printable
from pmdsl.core.labels import Logic, Number, Text, Value, is_number
from pmdsl.core.series import Series
from pmdsl.core.shapes import Assignment, Decisions, Distribution, Policy, Record, Step, Strategies, Table, to_float
from pmdsl.core.trees import Tree

if TYPE_CHECKING:
    from pmdsl.core.answer import Answer

STYLE = """
.pm { line-height: 1.45; margin: .3em 0 }
.pm p { margin: .25em 0; overflow-wrap: anywhere }
.pm code, .pm pre { font-family: ui-monospace, Menlo, Consolas, monospace; font-size: .9em }
.pm pre { margin: .2em 0; overflow-x: auto; white-space: pre }
.pm .pm-wide { overflow: auto; max-height: 30em }
.pm math { math-style: normal; font-size: .95em; padding: .15em 0 }
.pm table { border-collapse: collapse; margin: .3em 0; font-variant-numeric: tabular-nums; table-layout: auto }
.pm table th, .pm table td { padding: .12em .9em .12em .3em; text-align: left; vertical-align: baseline; border: 0 }
.pm table td { white-space: nowrap; max-width: none }
.pm thead th { border-bottom: 1px solid #9aa5b1 }
.pm tr.pm-first:not(:first-child) > * { border-top: 1px solid #9aa5b155 }
.pm .pm-quiet { opacity: .75; font-size: .92em }
.pm .pm-formula { font-family: math, "Cambria Math", "STIX Two Math", serif; font-size: 1.08em }
.pm ol, .pm ul { margin: .2em 0; padding-left: 1.8em }
.pm li { margin: .2em 0; overflow-wrap: anywhere }
.pm summary { cursor: pointer }
.pm img { max-width: 100% }
"""
_BAR = (
    '<span style="display:inline-block;width:min(9em,24vw);height:.7em;background:#9aa5b140;print-color-adjust:exact">'
    '<span style="display:block;height:100%;width:{:.1%};background:#3b7dd8"></span></span>'
)
_MOST_ROWS, _MOST_COLUMNS, _FOLDED_ROWS = 200, 40, 12
_LONGEST_FRACTION = 40
_SIGNS = {
    "not ": "¬",
    "forall ": "∀",
    "exists ": "∃",
    "and": "∧",
    "or": "∨",
    "xor": "⊕",
    "=>": "⇒",
    "<=>": "⇔",
    "!=": "≠",
}
_CONNECTIVE = re.compile(r'"(?:[^"\\]|\\.)*"|`(?:[^`\\]|\\.)*`|(?:not|forall|exists) |\w+|<?=>|!=')


def escaped(plain: str) -> str:
    return html.escape(printable(plain))


def answer(found: Answer, picture: str = "") -> str:
    """`picture` is the markup of its diagram. A table that it shows is folded away under it, if long."""
    body = "unknown" if found.is_unknown else block(found.result)
    is_inline, remark = not body.startswith(("<div", "<pre", "<ul")), found.remark
    remark = remark and f' <span class="pm-quiet">({escaped(remark)})</span>'
    query, joint = f"<code>{escaped(found.query)}</code>", "is" if isinstance(found.result, bool | None) else "="
    if not is_inline:
        is_folded = picture and found.is_visual and body.count("<tr") > _FOLDED_ROWS
        rest = [picture, _fold("The numbers", body)] if is_folded else [body, picture * found.is_visual]
        parts = [f"<p>{query}{remark}</p>", *rest]
    else:
        asked = f"{query} {joint} " * (found.query not in ("", text.inline(found.result)))
        parts = [f"<p>{asked}<b>{body}</b>{remark}</p>", picture * found.is_visual]
    if witness := found.titled_witness:
        parts.append(f"<div>{escaped(witness.title)}: {block(witness.value)}</div>")
    parts += [f'<p class="pm-quiet">Note: {sentence(note)}</p>' for note in found.notes]
    if found.is_explained:
        title = f"How, in {count(len(found.steps), 'step')}"
        working = steps(found.steps) + picture * (not found.is_visual)
        parts.append(f'<div class="pm-how">{_fold(title, working)}</div>')
    return framed("".join(parts))


def framed(markup: str) -> str:
    """The last two classes keep a notebook from reading users' dollar signs as TeX."""
    return f'<div class="pm tex2jax_ignore mathjax_ignore">{markup}</div>'


def steps(derivation: Sequence[Step]) -> str:
    items = []
    for step in derivation:
        body = _lines(step.lines) * bool(step.lines) + ("" if step.table is None else _table(step.table))
        is_long = len(step.lines) + (0 if step.table is None else len(step.table)) > _FOLDED_ROWS
        items.append(_fold(sentence(step.text), body, not is_long) if body else sentence(step.text))
    return f"<ol>{''.join(f'<li>{item}</li>' for item in items)}</ol>"


def block(value: Value) -> str:
    """The value with all the room that it needs."""
    if isinstance(value, Fraction) and value.denominator != 1:
        return _fraction(value) + escaped(text.lines(value)[0].removeprefix(text.number_text(value)))
    if isinstance(value, Text | Tree):
        return _lines([line[2:] for line in text.lines(value)])
    if isinstance(value, Distribution):
        entries, rest = text.likeliest(value)
        return _grid((), [[escaped(label), *_share(p)] for label, p in entries], rest)
    if isinstance(value, Table):
        return _table(value)
    if isinstance(value, Assignment):
        grids, others = text.gridded(value)
        shown = "".join(_grid(head, [list(map(escaped, row)) for row in rows]) for head, *rows in grids)
        return shown + (" ".join(map(escaped, text.lines(Assignment.of(dict(others))))) if others else "")
    if isinstance(value, Strategies) or (isinstance(value, tuple) and value and isinstance(value[0], Strategies)):
        return _profiles(value if isinstance(value, tuple) else (value,))
    if isinstance(value, Decisions | Policy):
        return _decisions(value)
    if isinstance(value, Record) and len(value):
        return _record(value)
    if isinstance(value, tuple) and (text.lines(value[:50])[0].startswith("  ") or Logic in map(type, value[:1])):
        items = "".join(f"<li>{block(item)}</li>" for item in value[:_MOST_ROWS])
        return f"<ul>{items}</ul>{_remarks(_more(len(value) - _MOST_ROWS))}"
    return inline(value)


def inline(value: Value) -> str:
    if isinstance(value, Fraction) and 100 % value.denominator:
        return _fraction(value)
    return _formula(value) if isinstance(value, Logic) else escaped(text.inline(value))


def sentence(plain: str) -> str:
    """Text in which backticks mark code."""
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", escaped(plain))


def _formula(formula: Logic) -> str:
    signed = _CONNECTIVE.sub(lambda word: _SIGNS.get(word[0], word[0]), formula)
    return f'<span class="pm-formula">{escaped(signed)}</span>'


def _fraction(number: Fraction) -> str:
    top, _, bottom = text.number_text(abs(number)).partition("/")
    if len(top + bottom) > _LONGEST_FRACTION:
        return text.number_text(number)
    return f"<math>{'<mo>−</mo>' * (number < 0)}<mfrac><mn>{top}</mn><mn>{bottom}</mn></mfrac></math>"


def _share(p: Value) -> list[str]:
    return [inline(p), _BAR.format(min(to_float(p), 1)) if is_number(p) and p >= 0 else ""]


def _record(record: Record) -> str:
    entries = list(zip(record.keys.texts[:_MOST_ROWS], record.values, strict=False))
    if all(isinstance(value, Distribution) for _, value in entries):
        rows = [
            [f"<b>{escaped(name)}</b>" * (place == 0), escaped(label), *_share(p)]
            for name, value in entries
            for place, (label, p) in enumerate(text.likeliest(value)[0])
        ]
    else:
        rows = [[f"<b>{escaped(name)}</b>", _short(x) if isinstance(x, Series) else block(x)] for name, x in entries]
    return _grid((), rows, _more(len(record) - _MOST_ROWS))


def _short(items: Series) -> str:
    return f'<div style="white-space:normal">{inline(items)}</div>'


def _table(table: Table) -> str:
    """A column of distributions gets a column for each label."""
    head, columns = list[str](), list[Sequence[str]]()
    for name in table.columns:
        cells = Table(table.columns, table.labels).column(name, slice(_MOST_ROWS))
        if name in table.labels and table.labels[name].size <= _MOST_COLUMNS:
            head += text.column_titles(name, table.labels[name])
            columns += zip(*(map(inline, cell.values) for cell in cells), strict=True)
        elif name == "P":
            head += [name, ""]
            columns += zip(*map(_share, cells), strict=True)
        else:
            head.append(name)
            columns.append([block(cell) if isinstance(cell, Tree) else inline(cell) for cell in cells])
    return _grid(head, zip(*columns, strict=True), [*_more(len(table) - _MOST_ROWS), *text.precision_of(table)])


def _profiles(profiles: Sequence[Strategies]) -> str:
    rows = [
        [
            f"<b>{number}</b>" * (place == 0),
            inline(player),
            _brief(payoff),
            escaped(text.mixture(own)) if isinstance(own, Distribution) else _decisions(own),
        ]
        for number, profile in enumerate(profiles[:_MOST_ROWS], 1)
        for place, ((player, own), payoff) in enumerate(zip(profile.items(), profile.payoffs(), strict=True))
    ]
    skipped = len(profiles) == 1
    head = ("", "player", "gets", "by")[skipped:]
    return _grid(head, [row[skipped:] for row in rows], _more(len(profiles) - _MOST_ROWS))


def _brief(number: Number) -> str:
    return _fraction(number) if isinstance(number, Fraction) and "/" in text.brief(number) else text.brief(number)


def _decisions(decisions: Record) -> str:
    rows = text.decision_rows(decisions)
    return _grid((), [list(map(escaped, row)) for row in rows[:_MOST_ROWS]], _more(len(rows) - _MOST_ROWS))


def _grid(head: Sequence[str], rows: Iterable[Sequence[str]], remarks: Sequence[str] = ()) -> str:
    """`head` and `remarks` are text, and the cells markup. A row that starts in bold starts a group."""
    top = f"<thead><tr>{''.join(f'<th>{escaped(title)}</th>' for title in head)}</tr></thead>" * bool(head)
    opening = {False: "<tr>", True: '<tr class="pm-first">'}
    body = "".join(f"{opening[row[0][:3] == '<b>']}{''.join(f'<td>{x}</td>' for x in row)}</tr>" for row in rows)
    return f'<div class="pm-wide"><table>{top}<tbody>{body}</tbody></table></div>{_remarks(remarks)}'


def _more(left_out: int) -> list[str]:
    return [f"… and {left_out:,} more"] * (left_out > 0)


def _remarks(remarks: Sequence[str]) -> str:
    return "".join(f'<p class="pm-quiet">{escaped(remark)}</p>' for remark in remarks)


def _lines(lines: Sequence[str]) -> str:
    return "<pre>" + "\n".join(map(escaped, lines)) + "</pre>"


def _fold(summary: str, body: str, is_open: bool = False) -> str:
    return f"<details{' open' * is_open}><summary>{summary}</summary>{body}</details>"
