"""Each shape as a NumPy array, and as a pandas Series or DataFrame."""

from __future__ import annotations

from typing import Any

import numpy as np

from pmdsl.core.arrays import Array
from pmdsl.core.errors import Error, Unsupported
from pmdsl.core.labels import Value, is_number
from pmdsl.core.series import Series
from pmdsl.core.shapes import Distribution, Record, Table, to_python
from pmdsl.core.text import column_titles


def to_numpy(value: Value) -> Array:
    """A table's columns lie side by side. Labels make an array of objects, and an unknown number is NaN."""
    if isinstance(value, Table):
        return np.column_stack(
            [_array(column) if column.dtype == object else column for column in _columns(value).values()]
        )
    return value.array() if isinstance(value, Series) else _array(_nested(value))


def to_pandas(value: Value) -> Any:
    try:
        import pandas
    except ImportError:
        raise Unsupported("`to_pandas` needs pandas", hint="install it with `pip install pandas`") from None

    if isinstance(value, Table):
        return pandas.DataFrame(_columns(value)).infer_objects()
    if isinstance(value, Record):
        paths, leaves = zip(*_leaves(value, ()), strict=True) if len(value) else ((), ())
        depth = max(map(len, paths), default=1)
        paths = tuple((*path, *[""] * (depth - len(path))) for path in paths)
        # Labels true and false would be taken for a mask, so each label is its text.
        index = pandas.MultiIndex.from_tuples(paths) if depth > 1 else [path[0] for path in paths]
        return pandas.Series(leaves, index, name="P" if isinstance(value, Distribution) else None)
    if not isinstance(value, tuple | range | Series):
        raise Error("this answer is one value, not a list or a table", hint="take its `value`")
    if len(value) and all(isinstance(item, Record) for item in value):
        return pandas.DataFrame([to_pandas(item) for item in value]).reset_index(drop=True).infer_objects()
    return pandas.Series(to_python(value))


def _columns(table: Table) -> dict[str, Array]:
    columns: dict[str, Array] = {}
    for name, column in to_python(table).items():
        if name in table.labels:
            columns.update(zip(column_titles(name, table.labels[name]), column.T, strict=True))
        else:
            columns[name] = column
    return columns


def _leaves(value: Value, path: tuple[str, ...]) -> list[tuple[tuple[str, ...], Value]]:
    if not isinstance(value, Record) or not len(value):
        return [(path, to_python(value))]
    return [leaf for key, x in zip(value.keys.texts, value.values, strict=True) for leaf in _leaves(x, (*path, key))]


def _nested(value: Value) -> Value:
    if isinstance(value, Record | tuple | range):
        return [_nested(item) for item in (value.values if isinstance(value, Record) else value)]
    return to_python(value)


def _array(items: Any) -> Array:
    cells = np.array(items, object)
    if any(isinstance(cell, list | dict) for cell in cells.flat):
        raise Error("the parts of this answer differ in size, so it is no array", hint="use `to_pandas` or `value`")
    if all(isinstance(cell, bool) for cell in cells.flat) or all(map(is_number, cells.flat)):
        return np.array(cells.tolist())
    return cells.astype(np.float64) if all(cell is None or is_number(cell) for cell in cells.flat) else cells
