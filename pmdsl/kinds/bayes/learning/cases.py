"""A table's rows as values of a network's variables."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from pmdsl.core.arrays import Array, Flags, Ints
from pmdsl.core.context import Context
from pmdsl.core.errors import Error, listing, nearest
from pmdsl.core.labels import Domain
from pmdsl.core.series import Series
from pmdsl.variables.timed.track import Track
from pmdsl.variables.words import Bags, distinct_texts


class Cases(NamedTuple):
    """A column has positions with -1 for a gap, or numbers with NaN, or the numbers of texts in `bags`.

    `numbers` are the rows' places in the table, from 0.
    """

    columns: Mapping[str, Array]
    numbers: Ints
    bags: Mapping[str, Bags] = {}

    def taken(self, rows: Ints | slice) -> Cases:
        return Cases({name: column[rows] for name, column in self.columns.items()}, self.numbers[rows], self.bags)

    def gaps(self, name: str) -> Flags:
        column = self.columns[name]
        return np.isnan(column) if column.dtype.kind == "f" else column < 0


def matched(columns: Mapping[str, Series], domains: Mapping[str, Domain]) -> dict[str, str]:
    """The heading of each variable that has a column. Letter case and spacing need not agree."""
    headings, found = Domain(tuple(columns)), dict[str, str]()
    for name in domains:
        if (place := headings.find_loosely(name)) is not None and (
            name in columns or headings.texts[place] not in domains
        ):
            found[name] = headings.texts[place]
    if not found:
        hint = f"its columns are {listing(list(columns))}, and the variables are {listing(list(domains))}"
        raise Error("no column of the table is a variable of the model", hint=hint)
    return found


def cases_of(columns: Mapping[str, Series], domains: Mapping[str, Domain], context: Context) -> Cases:
    converted, bags, rows = dict[str, Array](), dict[str, Bags](), len(next(iter(columns.values())))
    context.reserve(4.0 * rows * (len(columns) + 8), "the data")
    for name, heading in matched(columns, domains).items():
        context.check("reading the rows")
        if (domain := domains[name]).is_text:
            texts, codes = distinct_texts(columns[heading])
            converted[name], bags[name] = codes.astype(np.int64), Bags.of(texts, domain)
            continue
        track = Track(name, domain, domain.is_real)
        track.set_list(columns[heading], 0, lambda row: f"in row {row + 1:,}")
        converted[name] = track.take(range(rows)).astype(
            np.float64 if domain.is_real else np.min_scalar_type(-domain.size)
        )
    return Cases(converted, np.arange(rows), bags)


def absent(columns: Mapping[str, Series], domains: Mapping[str, Domain]) -> list[str]:
    found = matched(columns, domains)
    names = [f"`{name}`" for name in domains if name not in found]
    return [f"the table has no column for {listing(names)}"] * bool(names)


def near_misses(columns: Mapping[str, Series], domains: Mapping[str, Domain]) -> list[str]:
    """A variable with no column is hidden, which a misspelt heading must not cause unnoticed."""
    found = matched(columns, domains)
    spare = [heading for heading in columns if heading not in found.values()]
    pairs = [(name, nearest(name, spare)) for name in domains if name not in found and spare]
    return [
        f"`{name}` has no column, so it was fitted as hidden; the column `{x}` was not used" for name, x in pairs if x
    ]
