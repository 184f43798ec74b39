"""A variable whose values are words, and whose data is text: each word is a separate draw of it."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pmdsl.core.arrays import Array, Floats, Ints, offsets, spans
from pmdsl.core.errors import Error
from pmdsl.core.labels import Domain, Value, label_text
from pmdsl.core.series import Blank, Series
from pmdsl.core.shapes import Record
from pmdsl.core.terms import Op, Ref
from pmdsl.variables.model import Table, Variable

_WORD = re.compile(r"[\w\x80-\U0010ffff]+(?:'\w+)*")
# The chances of this many words multiply without underflow.
_AT_ONCE = 16


def words_in(text: Value) -> list[str]:
    if text is None or isinstance(text, Blank):
        return []
    plain = unicodedata.normalize("NFC", label_text(text).casefold()).replace("’", "'")
    if not plain.isascii():
        # To `\w`, a combining mark is no letter.
        plain = "".join(x if x.isascii() or unicodedata.category(x)[0] in "LMN" else " " for x in plain)
    return _WORD.findall(plain)


def positions(text: Value, domain: Domain) -> list[int]:
    """A word that the variable lacks is left out."""
    return [place for word in words_in(text) if (place := domain.find_loosely(word)) is not None]


class Bags(NamedTuple):
    """The words of text i are those from `starts[i]` up to `starts[i + 1]`."""

    starts: Ints
    words: Ints

    @classmethod
    def of(cls, texts: Sequence[Value], domain: Domain) -> Bags:
        own = [positions(text, domain) for text in texts]
        return cls(
            offsets(np.array(list(map(len, own)), np.int64)), np.array([x for row in own for x in row], np.int64)
        )

    def cells(self, rows: Array, texts: Ints) -> tuple[Ints, tuple[Ints, Ints], tuple[int, ...]]:
        """For each word of each case, the case's number and the word's cell in a table. Last, the cases' shape."""
        rows, texts = np.broadcast_arrays(rows, texts)
        widths = np.diff(self.starts)[texts.ravel()]
        cases = np.arange(texts.size).repeat(widths)
        return cases, (rows.ravel()[cases], self.words[spans(self.starts[texts.ravel()], widths)]), texts.shape

    def log_chance(self, table: Floats, rows: Array, texts: Ints) -> Floats:
        cases, cells, shape = self.cells(rows, texts)
        with np.errstate(divide="ignore"):
            return np.bincount(cases, np.log(table[cells]), math.prod(shape)).reshape(shape)

    def add(self, sums: Floats, rows: Array, texts: Ints, weights: Any) -> None:
        cases, cells, shape = self.cells(rows, texts)
        amounts = np.broadcast_to(weights, shape).ravel()[cases]
        sums += np.bincount(np.ravel_multi_index(cells, sums.shape), amounts, sums.size).reshape(sums.shape)


def distinct_texts(column: Series) -> tuple[Sequence[Value], Ints]:
    """The different texts, and each row's number among them."""
    if column.labels is not None:
        return column.labels, column.cells
    found, codes = np.unique(column.cells, return_inverse=True)
    return Series(found).tolist(), codes


def require_words(term: Value, domains: Mapping[str, Domain]) -> None:
    """Inside a formula, such a variable is one word, and a longer text would pass for false."""
    if isinstance(term, Op):
        subject = getattr(term.args[0], "name", "") if term.op in ("=", "!=", "in") else ""
        texts = term.args[1] if term.op == "in" and isinstance(term.args[1], tuple) else term.args[1:]
        for text in texts if subject in domains else ():
            if isinstance(text, str) and domains[subject].find(text) is None:
                hint = f'a whole text is evidence by itself, as in `… | {subject} = "some words"`'
                raise Error(f'here `{subject}` is one word, and it has no word "{text[:60]}"', term.span, hint)
        for arg in term.args:
            require_words(arg, domains)


def likelihoods(variable: Variable, parent: Domain | None, text: Value) -> Iterator[Op]:
    """A text, as soft evidence on the variable's one parent."""
    if parent is None or not isinstance(variable.rule, Table):
        hint = "give it a table with one parent, and no child"
        raise Error(f"`{variable.name}` cannot take a text as evidence", variable.span, hint)
    places = positions(text, variable.domain)
    for start in range(0, len(places), _AT_ONCE):
        weights = variable.rule.values[:, places[start : start + _AT_ONCE]].prod(axis=1)
        yield Op("likelihood", (Ref(variable.parents[0]), Record(parent, weights.tolist())))
