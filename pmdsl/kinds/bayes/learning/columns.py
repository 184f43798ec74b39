"""Decide what each column of a table is: labels, intervals, a number, a text, or nothing to learn from."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from pmdsl.core import intervals
from pmdsl.core.arrays import Floats, Ints
from pmdsl.core.errors import Error
from pmdsl.core.labels import BOOLEAN, REAL, Domain, Value, is_number, label_of, label_text, loose, number_in, truth_in
from pmdsl.core.series import Blank, Series
from pmdsl.core.shapes import to_float
from pmdsl.variables.words import distinct_texts, words_in

# A column with more different numbers than this is a quantity. With more different labels, and few rows for each,
# it names the rows.
_MOST_NUMBERS, _MOST_LABELS, _ROWS_A_LABEL = 10, 20, 5
_STRAY_SHARE = 0.1


class Schema(NamedTuple):
    """`dropped` says why each other column is left out."""

    domains: dict[str, Domain]
    dropped: dict[str, str]


def schema(
    columns: Mapping[str, Series],
    texts: Collection[str],
    needed: Collection[str],
    target: str | None,
    bins: int | None,
    rows: Ints | slice,
) -> Schema:
    """Without `bins`, a quantity stays a number. Edges and words come only from these `rows`; labels come from all."""
    domains, dropped = dict[str, Domain](), dict[str, str]()
    for name, column in columns.items():
        found = (
            _words(name, column, rows)
            if name in texts
            else _domain(name, column, name in needed, name == target, bins, rows)
        )
        if isinstance(found, str) and name in needed:
            raise Error(f"there is nothing to learn from `{name}`: {found}")
        if isinstance(found, str):
            dropped[name] = found
        else:
            domains[name] = found
    if not domains:
        name, cause = next(iter(dropped.items()), ("", ""))
        raise Error("there is no column to learn from", hint=name and f"`{name}` is left out, as {cause}")
    return Schema(domains, dropped)


def _domain(
    name: str, column: Series, is_needed: bool, is_target: bool, bins: int | None, rows: Ints | slice
) -> Domain | str:
    times = _tally(column)
    known, numbers = times.total(), [label for label in times if is_number(label)]
    if len(times) < 2:
        return "it has only one value" if times else "it is empty"
    if len(numbers) == len(times) and (
        len(times) <= _MOST_NUMBERS
        or (is_target and len(times) <= 5 * _MOST_LABELS and all(type(x) is int for x in numbers))
    ):
        return Domain(tuple(sorted(numbers)))
    if len(numbers) == len(times):
        is_whole = all(type(number) is int for number in numbers)
        if (
            is_whole
            and len(times) == known
            and (max(numbers) - min(numbers) < 1.5 * known or loose(name).endswith("id"))
            and not is_needed
        ):
            return "it numbers the rows"
        values = _floats(column)[rows]
        return REAL if bins is None and not is_target else _intervals(values[~np.isnan(values)], bins or 4)
    words = [label for label in times if not is_number(label)]
    if len(numbers) > _MOST_NUMBERS and sum(times[word] for word in words) < _STRAY_SHARE * known and len(words) <= 3:
        row = column.spelt().index(words[0]) + 1 if words[0] in column.spelt() else 1
        raise Error(
            f"`{name}` holds numbers, and `{label_text(words[0])}` in row {row:,}",
            hint="write `?` for a gap, or `ignore` the column",
        )
    if len(times) > _MOST_LABELS and len(times) * _ROWS_A_LABEL > known and not is_needed:
        return f"it has {len(times):,} different values in {known:,} rows"
    # The commonest spelling stands for those that differ only in letter case or spacing.
    spellings = {
        loose(label_text(label)): label for label, _ in sorted(times.items(), key=lambda x: (x[1], label_text(x[0])))
    }
    if len(spellings) < len(times) and all(len(key) == 1 for key in spellings) and min(times.values()) > _ROWS_A_LABEL:
        spellings = {label_text(label): label for label in times}
    if set(map(truth_in, spellings.values())) == {True, False}:
        return BOOLEAN
    labels = sorted(spellings.values(), key=lambda x: (0, x, "") if is_number(x) else (1, 0, label_text(x).casefold()))
    return Domain.of(labels) if len(labels) > 1 else "it has only one value"


def _tally(column: Series) -> Counter[Value]:
    labels, codes = distinct_texts(column)
    times: Counter[Value] = Counter()
    for label, number in zip(labels, np.bincount(codes, minlength=len(labels)).tolist(), strict=True):
        if number and label is not None and not isinstance(label, Blank) and label not in ("", "?", "NA"):
            times[_plain(label)] += number
    return times


def _plain(label: Value) -> Value:
    label = label_of(label) if isinstance(label, str) else label
    if isinstance(label, bool):
        return label_text(label)
    if isinstance(label, float) and not abs(label) < 1e150:
        raise Error(f"a column holds {label_text(label)}, and the limit is 1e150 either way")
    return int(label) if isinstance(label, float) and label.is_integer() else label


def _floats(column: Series) -> Floats:
    if column.labels is None:
        return column.cells.astype(np.float64)
    return np.asarray(
        np.array([to_float(x) if is_number(x) else np.nan for x in map(number_in, column.labels)])[column.cells]
    )


def _intervals(values: Floats, bins: int) -> Domain | str:
    """Equally full where ties allow, with edges of as few digits as will do."""
    edges, ordered = set[float](), np.sort(values)
    if not len(ordered) or ordered[0] == ordered[-1]:
        return "it has only one value"
    for share in range(1, bins):
        place = max(len(ordered) * share // bins, int(ordered.searchsorted(ordered[0], "right")))
        roundings = (float(f"{ordered[place]:.{digits}g}") for digits in range(1, 18))
        slack = len(ordered) / bins / 10 + abs(int(ordered.searchsorted(ordered[place])) - place)
        edges.add(
            next(
                x for x in roundings if ordered[0] < x <= ordered[-1] and abs(ordered.searchsorted(x) - place) <= slack
            )
        )
    return Domain(tuple(intervals.labels_of(sorted(edges))))


def _words(name: str, column: Series, rows: Ints | slice) -> Domain | str:
    texts, codes = distinct_texts(column)
    words = sorted({word for code in np.unique(codes[rows]).tolist() for word in words_in(texts[code])})
    domain = Domain.of(words)
    domain.is_text = True
    return domain if words else "it has no words"
