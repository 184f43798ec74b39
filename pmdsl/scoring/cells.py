"""Answers as cells, and cells as CSV in which text stays text."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from fractions import Fraction

import numpy as np

from pmdsl.core import text
from pmdsl.core.answer import Answer
from pmdsl.core.arrays import Floats
from pmdsl.core.errors import Error
from pmdsl.core.labels import Value, label_text
from pmdsl.core.series import Series
from pmdsl.core.shapes import Distribution, Record, Table, to_float
from pmdsl.data.cells import spells_number
from pmdsl.data.sheet import Rows

_DIGITS = "%.12g"
_FORMULA = re.compile(r"[\t\r]|\s*[-=+@＝＋－＠]")
_SIGNED = re.compile(r"[-+][0-9]+")


class Writer:
    """Cells between this separator. With `has_commas`, numbers have decimal commas."""

    def __init__(self, separator: str, has_commas: bool) -> None:
        self.separator, self.has_commas = separator, has_commas
        self._needs_quotes = re.compile(rf'["\n\r{re.escape(separator)}]').search

    def cell(self, content: str) -> str:
        if _FORMULA.match(content) and not (spells_number(bare := content.strip(" ")) or _SIGNED.fullmatch(bare)):
            content = f"'{content}"
        return '"' + content.replace('"', '""') + '"' if self._needs_quotes(content) else content

    def line(self, contents: Sequence[str]) -> str:
        return self.separator.join(map(self.cell, contents))

    def kept(self, rows: Rows, width: int, separator: str) -> list[str]:
        """Each row's own cells. `separator` is the one that they came with."""
        columns = rows.columns[:width]
        written = [list(map(self.cell, cells)) for cells, _ in columns]
        if rows.plain and separator == self.separator and written == [cells for cells, _ in columns]:
            return rows.plain.split("\n")
        cells = [np.array(own, object)[codes].tolist() for own, (_, codes) in zip(written, columns, strict=True)]
        return list(map(self.separator.join, zip(*cells, strict=True)))

    def numbers(self, table: Floats, ending: str) -> list[str]:
        """Each row of finite numbers, with a separator before each number."""
        block: str = (f"{self.separator}{_DIGITS}" * table.shape[1] + f"{ending}\n") * len(table)
        block %= tuple((table + 0.0).ravel().tolist())
        return (block.replace(".", ",") if self.has_commas else block).split("\n")[:-1]

    def spelt(self, value: Value) -> str:
        if isinstance(value, float | Fraction):
            digits = _DIGITS % (to_float(value) + 0.0)
            return digits.replace(".", ",") if self.has_commas else digits
        if isinstance(value, Record):
            return "{" + ", ".join(f"{label_text(key)}: {self.spelt(item)}" for key, item in value.items()) + "}"
        if isinstance(value, tuple | list | range | Series):
            return " ".join(map(self.spelt, value))
        return "?" if value is None else text.inline(value) if isinstance(value, Table) else label_text(value)

    def remark(self, answer: Answer) -> str:
        """How far an answer can be trusted, and its notes."""
        parts = list(answer.notes)
        if answer.status != "exact":
            error = "" if (bound := answer.error_bound) is None else f" ± {self.spelt(float(f'{bound:.2g}'))}"
            parts.insert(0, f"{answer.status}{error}")
        return "; ".join(parts)


def fault(error: Error) -> str:
    return error.message + (f"; {error.hint}" if error.hint else "")


def parts(value: Value, title: str, variables: Collection[str], spreads: bool) -> dict[str, Value]:
    """An answer's parts, by the headings of their columns. Without `spreads`, a distribution is one part."""
    if isinstance(value, Table):
        *keys, last = value.columns
        steps = [name for name in keys[:1] if name.startswith("step") and name not in variables]
        if keys and not steps and last not in variables:
            # As in a joint distribution, the other columns say what each row's number is for.
            labels = zip(*map(value.column, keys), strict=True)
            names = [", ".join(f"{k} = {label_text(x)}" for k, x in zip(keys, row, strict=True)) for row in labels]
            inner = dict(zip(names, value.column(last), strict=True))
        else:
            inner = {name: _column(value, name) for name in value.columns if name not in steps}
    elif isinstance(value, Record) and (spreads or not isinstance(value, Distribution)):
        inner = dict(zip(value.keys.texts, value.values, strict=True))
    else:
        return {title: value}
    found: dict[str, Value] = {}
    for name, item in inner.items():
        found |= parts(item, f"{title}: {name}", variables, spreads)
    return found


def _column(table: Table, name: str) -> Value:
    """A column as a list, or as a list for each label of its distributions."""
    if name not in table.labels:
        return table.column(name)
    return Record(table.labels[name], np.asarray(table.columns[name]).T.tolist())
