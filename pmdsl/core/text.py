"""Each shape as plain text for a terminal."""

from __future__ import annotations

import math
import re
import textwrap
from collections.abc import Mapping, Sequence
from fractions import Fraction

from pmdsl.core.errors import printable, width
from pmdsl.core.labels import Domain, Number, Text, Value, exact_text, is_number, label_text
from pmdsl.core.series import Series
from pmdsl.core.shapes import (
    MOMENTS,
    Assignment,
    Decisions,
    Distribution,
    Estimate,
    Policy,
    Record,
    Step,
    Strategies,
    Table,
    to_float,
)
from pmdsl.core.trees import Tree

_LINE_WIDTH = 90
_BAR_WIDTH = 24
_EIGHTHS = " ▏▎▍▌▋▊▉"
_MOST_ROWS = 200
_MOST_ITEMS = 120
_MOST_MOVES = 20
_LONGEST_FRACTION = 15
_INDEXED = re.compile(r"([^\[(]+)[\[(]([^()\[\]]+)[\])]")


def number_text(number: Number) -> str:
    """Six significant digits, and more where six would pass for a certainty."""
    if isinstance(number, Estimate) and number.error is not None and math.isfinite(number):
        return f"{number:.6g} ± {number.error:.2g}"
    if not isinstance(number, float):
        return exact_text(number, decimals=0)
    return f"{number:.15g}" if 1e-14 < 1 - number < 1e-6 else f"{number + 0.0:.6g}"


def inline(value: Value) -> str:
    """The value on one line."""
    if is_number(value):
        return label_text(value) if isinstance(value, Fraction) and 100 % value.denominator == 0 else number_text(value)
    if isinstance(value, Record):
        return "{" + ", ".join(f"{_label(key)}: {inline(item)}" for key, item in value.items()) + "}"
    if isinstance(value, range) and len(value) > 2:
        return f"{value[0]}..{value[-1]}"
    if isinstance(value, Series) and len(value) > _MOST_ITEMS:
        return f"{inline(value[:_MOST_ITEMS])[:-1]}, … and {len(value) - _MOST_ITEMS:,} more]"
    if isinstance(value, tuple | range | Table | Series):
        return "[" + ", ".join(map(inline, value.rows() if isinstance(value, Table) else value)) + "]"
    return "?" if value is None else _label(value)


def lines(value: Value) -> list[str]:
    """The value on as many lines as it needs. Those of a block are indented."""
    if isinstance(value, Fraction) and value.denominator != 1:
        decimal = f"{to_float(value):.6g}"
        is_same = math.isfinite(to_float(value)) and Fraction(decimal) == value
        return [f"{number_text(value)} {'=' if is_same else '≈'} {decimal}"]
    if isinstance(value, Text):
        return _indented([printable(line) for line in value.split("\n")[:-1]] or [""])
    if isinstance(value, Tree):
        return _indented(value.drawn())
    if isinstance(value, Distribution):
        return _indented(_distribution(value))
    if isinstance(value, Table):
        return _indented(_table(value))
    if isinstance(value, Assignment):
        return _assignment(value)
    if isinstance(value, Strategies | Decisions | Policy):
        return _indented(_strategies(value) if isinstance(value, Strategies) else _decisions(value))
    if isinstance(value, tuple) and value and isinstance(value[0], Strategies):
        return _indented(_numbered(value))
    if isinstance(value, Record):
        return _record(value)
    if (
        isinstance(value, tuple)
        and value
        and (_is_block(value[0]) or _are_phrases(value) or len(inline(value[:50])) > _LINE_WIDTH)
    ):
        return _list(value)
    return [inline(value)]


def steps(derivation: Sequence[Step]) -> list[str]:
    shown = []
    for number, step in enumerate(derivation, 1):
        shown.append(f"{number:>3}. {printable(step.text)}")
        body = [*map(printable, step.lines), *(_table(step.table) if step.table is not None else [])]
        shown += [f"       {line}" for line in body]
    return shown


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(width, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(cell + " " * (room - width(cell)) for cell, room in zip(row, widths, strict=True)).rstrip()
        for row in rows
    ]


def _is_block(value: Value) -> bool:
    first = value.at(0) if isinstance(value, Record) and len(value) else value
    return isinstance(value, Assignment) or isinstance(first, Tree)


def _are_phrases(items: Sequence[Value]) -> bool:
    """Whether they would run together on one line."""
    return any(isinstance(item, str) and item.count(" ") > 1 for item in items[:50])


def _label(label: Value) -> str:
    return printable(label_text(label))


def _indented(block: Sequence[str]) -> list[str]:
    return [f"  {line}" for line in block]


def _bar(p: Number) -> str:
    whole, part = divmod(round(min(1.0, float(p)) * _BAR_WIDTH * 8), 8)
    return ("█" * whole + _EIGHTHS[part]).rstrip()


def likeliest(distribution: Distribution, most: int = _MOST_ROWS) -> tuple[list[tuple[str, Number]], list[str]]:
    """The entries that there is room for, and a remark on any others."""
    entries, rest = [(_label(label), p) for label, p in distribution.items()], []
    if len(entries) > most:
        ranked = sorted(range(len(entries)), key=lambda place: -entries[place][1])
        left_out = math.fsum(entries[place][1] for place in ranked[most:])
        rest = [f"… and {len(entries) - most:,} less likely values, {left_out:.3g} in all"]
        entries = [entries[place] for place in sorted(ranked[:most])]
    return entries, rest


def _distribution(distribution: Distribution) -> list[str]:
    entries, rest = likeliest(distribution)
    return aligned([(label, number_text(p), _bar(p)) for label, p in entries]) + [
        f"{x}; --json gives every one" for x in rest
    ]


def _record(record: Record) -> list[str]:
    values = record.values
    if values and all(isinstance(value, Distribution) for value in values):
        rows = [
            (_label(name) if place == 0 else "", _label(label), number_text(p), _bar(p))
            for name, value in zip(record.keys.labels, values, strict=True)
            for place, (label, p) in enumerate(value.items())
        ]
        return _indented(aligned(rows))
    if not any(isinstance(value, Table | Tree) for value in values) and len(line := inline(record)) <= _LINE_WIDTH:
        return [line]
    block: list[str] = []
    room = max(width(_label(key)) for key in record.keys.labels)
    for key, value in record.items():
        is_long = isinstance(value, Series) and len(value) > 8 and value.cells.dtype.kind == "f"
        first, *others = [f"{inline(value[:6])[:-1]}, … and {len(value) - 6:,} more]"] if is_long else lines(value)
        name = _label(key)
        if first.startswith("  "):
            block += [name, first, *others]
        else:
            block.append(f"{name}{' ' * (room - width(name))}  {first}")
    return _indented(block)


def _list(items: Sequence[Value]) -> list[str]:
    if all(map(is_number, items)):
        return [inline(tuple(items))]
    shown: list[str] = []
    for item in items[:_MOST_ROWS]:
        block = lines(item)
        shown += [*[""] * bool(shown), *block] if block[0].startswith("  ") else _indented(block)
    rest = [f"  … and {len(items) - _MOST_ROWS:,} more; --json gives every one"] * (len(items) > _MOST_ROWS)
    return [line or "  " for line in shown] + rest


def brief(number: Number, is_chance: bool = False) -> str:
    """A fraction if it is short enough to read, and otherwise its decimals."""
    is_decimal = isinstance(number, Fraction) and not is_chance and 10**6 % number.denominator == 0
    text = label_text(number) if is_decimal else number_text(number)
    return text if len(text) <= _LONGEST_FRACTION or not isinstance(number, Fraction) else f"≈{to_float(number):.6g}"


def mixture(chances: Record) -> str:
    """The moves that a strategy uses, with their chances unless there is only one."""
    used = [(_label(label), p) for label, p in chances.items() if p]
    shown = [label if len(used) == 1 else f"{label}: {brief(p, is_chance=True)}" for label, p in used[:_MOST_MOVES]]
    return ", ".join(shown) + f", … and {len(used) - _MOST_MOVES:,} more" * (len(used) > _MOST_MOVES)


def _numbered(profiles: Sequence[Strategies]) -> list[str]:
    if len(profiles) == 1:
        return _strategies(profiles[0])
    room = len(str(min(len(profiles), _MOST_ROWS))) + 2
    shown = [
        ("" if place else f"{number}.").ljust(room) + line
        for number, profile in enumerate(profiles[:_MOST_ROWS], 1)
        for place, line in enumerate(_strategies(profile))
    ]
    return shown + [f"… and {len(profiles) - _MOST_ROWS:,} more; --json gives every one"] * (len(profiles) > _MOST_ROWS)


def _strategies(profile: Strategies) -> list[str]:
    heads = [
        (_label(player), f"gets {brief(x)}") for player, x in zip(profile.keys.labels, profile.payoffs(), strict=True)
    ]
    if all(isinstance(own, Distribution) for own in profile.values):
        return aligned(
            [(player, gets, f"by {mixture(own)}") for (player, gets), own in zip(heads, profile.values, strict=True)]
        )
    return [
        line
        for head, own in zip(heads, profile.values, strict=True)
        for line in (" ".join(head), *_indented(_decisions(own)))
    ]


def decision_rows(decisions: Record) -> list[tuple[str, ...]]:
    """A row for each decision and each thing that may be known at it."""
    rows = []
    for name, own in [(decisions.name, decisions)] if isinstance(decisions, Policy) else decisions.items():
        for place, (seen, chances) in enumerate(own.rows() if isinstance(own, Policy) else [((), own)]):
            case = ", ".join(
                f"{printable(x)} = {_label(y)}" for x, y in zip(getattr(own, "known", ()), seen, strict=True)
            )
            rows.append(("" if place else _label(name), case and f"if {case}", mixture(chances)))
    has_cases = any(case for _, case, _ in rows)
    return [row if has_cases else row[::2] for row in rows] or [("no move",)]


def _decisions(decisions: Record) -> list[str]:
    rows = decision_rows(decisions)
    return aligned(rows[:_MOST_ROWS]) + [f"… and {len(rows) - _MOST_ROWS:,} more rows; --json gives every one"] * (
        len(rows) > _MOST_ROWS
    )


def gridded(record: Record) -> tuple[list[list[list[str]]], list[tuple[str, Value]]]:
    """The families with two indices as grids of text, each with its headings, and the other entries."""
    families: dict[str, dict[tuple[str, ...], Value]] = {}
    for name, value in zip(record.keys.texts, record.values, strict=True):
        parts = _INDEXED.fullmatch(name)
        families.setdefault(parts[1] if parts else name, {})[tuple(parts[2].split(", ")) if parts else ()] = value
    grids = {name: grid for name, cells in families.items() if (grid := _grid(name, cells))}
    entries = zip(record.keys.texts, record.values, strict=True)
    return list(grids.values()), [(name, x) for name, x in entries if re.split(r"[\[(]", name)[0] not in grids]


def _assignment(record: Assignment) -> list[str]:
    grids, rest = gridded(record)
    line = inline(Record.of(dict(rest)))
    if not grids and len(line) <= _LINE_WIDTH:
        return [line]
    held = [printable(name) for name, value in rest if value is True]
    others = [f"{printable(name)} = {inline(value)}" for name, value in rest if not isinstance(value, bool)]
    if any(isinstance(value, bool) for _, value in rest):
        others.append(f"true: {', '.join(held)}; all else is false" if held else "every other symbol is false")
    return _indented(
        [*(row for grid in grids for row in aligned(grid)), *textwrap.wrap(", ".join(others), _LINE_WIDTH)]
    )


def _grid(name: str, cells: Mapping[tuple[str, ...], Value]) -> list[list[str]] | None:
    """Two indices as rows and columns. A third whose one true value decides each cell is shown as that value."""
    if all(len(key) == 3 and isinstance(value, bool) for key, value in cells.items()):
        chosen = [key for key, value in cells.items() if value]
        if not len(chosen) == len({key[:2] for key in chosen}) == len({key[:2] for key in cells}):
            return None
        cells = {key[:2]: key[2] for key in chosen}
    if any(len(key) != 2 for key in cells):
        return None
    rows, columns = (
        sorted({key[axis] for key in cells}, key=lambda text: (len(text), text) if text.isdigit() else (99, text))
        for axis in (0, 1)
    )
    if min(len(rows), len(columns)) < 2 or 2 * len(cells) <= len(rows) * len(columns) or len(columns) > 60:
        return None
    marks = {key: "·●"[value] if isinstance(value, bool) else inline(value) for key, value in cells.items()}
    body = [[printable(row), *(marks.get((row, column), "") for column in columns)] for row in rows]
    return [[printable(name), *map(printable, columns)], *body]


def _table(table: Table) -> list[str]:
    header = [printable(name) for name in table.columns]
    body = [[inline(cell) for cell in row.values] for row in Table(table.columns, table.labels).rows(slice(_MOST_ROWS))]
    if header and header[-1] == "P":
        header.append("")
        for row, p in zip(body, table.column("P", slice(_MOST_ROWS)), strict=True):
            row.append(_bar(p) if isinstance(p, float | Fraction) and p >= 0 else "")
    shown = aligned([header, *body])
    if len(table) > _MOST_ROWS:
        shown.append(f"… and {len(table) - _MOST_ROWS:,} more rows; --json gives every one")
    return shown + precision_of(table)


def precision_of(table: Table) -> list[str]:
    return [f"each {name} is within {error:.2g}" for name, (error, _) in table.precision.items() if error]


def column_titles(name: str, labels: Domain) -> list[str]:
    """For a column of distributions, when it is spread over a column for each label."""
    return [f"{name} {label}" if labels is MOMENTS else f"{name} = {label}" for label in labels.texts]
