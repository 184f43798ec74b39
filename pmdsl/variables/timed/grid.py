"""`grid` and `slip`: a map, with the variables that move over it."""

from __future__ import annotations

import re
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pmdsl.core import limits
from pmdsl.core.arrays import Flags, Floats
from pmdsl.core.errors import Error, count
from pmdsl.core.labels import Domain, Number, Value
from pmdsl.core.source import Span
from pmdsl.core.terms import Op, Ref, Term, substituted
from pmdsl.variables.model import Formula, Lookup, Table, Variable
from pmdsl.variables.timed.model import Stream, lagged

DIRECTIONS = Domain(("north", "east", "south", "west"))
SHIFTS = ((0, 1), (1, 0), (0, -1), (-1, 0))
# The direction in which the move really goes, after any slip.
HEADING = "Move made"
_EXIT = re.compile(r"[-+]?(\d{1,15}(\.\d{1,15})?|\.\d{1,15})")


class Wall(NamedTuple):
    """Marks the term that `wall(direction)` stands for, so that it is saved that way."""

    direction: str


class Grid:
    """`cells[x, y]` counts from the left and from the bottom, from 0."""

    def __init__(self, text: str, span: Span) -> None:
        self.span = span
        self.slip: Number = 0
        lines = [line.replace("−", "-").split() for line in text.splitlines() if line.strip()]
        is_packed = all(len(line) == 1 and set(line[0]) <= set(".#S") for line in lines)
        self.rows = [list(line[0]) for line in lines] if is_packed else lines
        if not self.rows:
            raise Error("this grid has no cells", span)
        limits.require(len(self.rows) * len(self.rows[0]), limits.DOMAIN_VALUES, "cells in a grid", span)
        for number, row in enumerate(self.rows, 1):
            if len(row) != len(self.rows[0]):
                widths = f"{count(len(row), 'cell')}, and the first has {len(self.rows[0])}"
                raise Error(f"row {number} of this grid has {widths}", span, "put a space between cells")
            if odd := [cell for cell in set(row) - {".", "#", "S"} if not _EXIT.fullmatch(cell)]:
                hint = "a cell is `.`, `#` for a wall, `S` for the start, or a number for an exit, with spaces between"
                raise Error(f"row {number} of this grid has the cell `{min(odd)}`", span, hint)
        self.cells = np.array(self.rows[::-1]).T
        self.is_free: Flags = self.cells != "#"
        self.is_exit: Flags = ~np.isin(self.cells, [".", "#", "S"])
        if not (self.is_free & ~self.is_exit).any():
            raise Error("this grid has no free cell", span)
        width, height = self.cells.shape
        self.domains = {"X": Domain(range(1, width + 1)), "Y": Domain(range(1, height + 1)), "Move": DIRECTIONS}

    @property
    def text(self) -> str:
        room = max(len(cell) for row in self.rows for cell in row)
        return "\n".join(" ".join(cell.ljust(room) for cell in row).rstrip() for row in self.rows)

    @cached_property
    def is_blocked(self) -> Flags:
        """By cell and direction."""
        walled, (width, height) = np.pad(~self.is_free, 1, constant_values=True), self.cells.shape
        return np.stack([walled[1 + x : 1 + x + width, 1 + y : 1 + y + height] for x, y in SHIFTS], axis=-1)

    def wall(self, direction: Value, span: Span | None = None) -> Term:
        if isinstance(direction, Term):
            keys = [(label,) for label in DIRECTIONS.labels]
            return Op("match", [direction, *map(self.wall, DIRECTIONS.labels)], span, keys)
        place = DIRECTIONS.position(direction, "wall", span)
        blocked = tuple(map(tuple, self.is_blocked[:, :, place].tolist()))
        return Op("item", (Op("item", (blocked, Ref("X"))), Ref("Y")), span, Wall(DIRECTIONS.labels[place]))

    def streams(self, first: int) -> list[Stream]:
        """X, Y and Move, with the direction after a slip if there can be one."""
        starts = self._starts()
        streams = [
            Stream(name, self.domains[name], self._moving(axis), {first: starts[axis]}, span=self.span)
            for axis, name in enumerate("XY")
        ]
        streams.append(Stream("Move", DIRECTIONS, None, {}, "action", span=self.span))
        if self.slip:
            sides = [1 - 2 * self.slip, self.slip, 0, self.slip]
            rows = [[sides[(made - move) % 4] for made in range(4)] for move in range(4)]
            rule = Variable(HEADING, DIRECTIONS, ("Move",), Table(np.array(rows, np.float64), rows), self.span)
            streams.append(Stream(HEADING, DIRECTIONS, rule, {}, span=self.span))
        return streams

    def _starts(self) -> list[Variable]:
        is_start = self.cells == "S" if (self.cells == "S").any() else self.is_free & ~self.is_exit
        # A column with no start still needs a row of numbers.
        within = is_start | ~is_start.any(axis=1, keepdims=True)
        return [
            Variable("X", self.domains["X"], (), _shares(is_start.sum(axis=1)[None]), self.span),
            Variable("Y", self.domains["Y"], ("X",), _shares(within.astype(np.int64)), self.span),
        ]

    def _moving(self, axis: int) -> Variable:
        name, heading = "XY"[axis], HEADING if self.slip else "Move"
        places = np.indices(self.cells.shape)[axis][..., None] + np.array(SHIFTS)[:, axis] * ~self.is_blocked
        # Nothing is ever inside a wall. Leading out of it keeps it out of the long run too.
        places[~self.is_free] = np.argwhere(self.is_free)[0, axis]
        cases: list[Value] = []
        for direction, shift in zip(DIRECTIONS.labels, SHIFTS, strict=True):
            if shift[axis]:
                is_open = Op("and", (Op("=", (Ref(heading), direction)), Op("not", [self.wall(direction)])))
                cases += [is_open, Op("+", (Ref(name), shift[axis]))]
        term = substituted(Op("if", [*cases, Ref(name)]), lambda ref: Ref(lagged(ref.name, 1)))
        parents = tuple(lagged(parent, 1) for parent in ("X", "Y", heading))
        step = Variable(name, self.domains[name], parents, Lookup(places.ravel()))
        return step._replace(rule=Formula(term, False, True, (step,)), span=self.span)


def _shares(counts: Floats) -> Table:
    totals = counts.sum(axis=1, keepdims=True)
    shares = {total: [0, Fraction(1, total)] for total in set(totals.ravel().tolist())}
    written = [
        [shares[total][part] if part < 2 else Fraction(part, total) for part in row]
        for row, (total,) in zip(counts.tolist(), totals.tolist(), strict=True)
    ]
    return Table(counts / totals, written)
