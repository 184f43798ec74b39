"""Models, truth tables and bindings, in the shapes that answers take."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from itertools import product

import numpy as np

from pmdsl.core import limits
from pmdsl.core.labels import Domain, Value, label_of
from pmdsl.core.shapes import Assignment, Record, Table
from pmdsl.engines.logic.finite import Setting
from pmdsl.engines.logic.formulas import Formula, joined
from pmdsl.engines.logic.spelling import Spelling
from pmdsl.engines.logic.structure import Structure
from pmdsl.engines.logic.terms import Atom, Term
from pmdsl.engines.logic.truth import TruthTable
from pmdsl.kinds.logic.problem import Problem
from pmdsl.variables.model import is_hidden


def visible(atoms: Sequence[Atom]) -> list[Atom]:
    return [atom for atom in atoms if not is_hidden(getattr(atom[0], "variable", ""))]


class Reader:
    """Reads assignments off models: a truth for each of these atoms, and one value for a finite-domain variable."""

    def __init__(self, atoms: Sequence[Atom]) -> None:
        self.columns: dict[str, list[Atom]] = {}
        spelling = Spelling()
        for atom in visible(atoms):
            name = atom[0].variable if isinstance(atom[0], Setting) else spelling.term_text(atom)
            self.columns.setdefault(name, []).append(atom)
        self.keys = Domain(tuple(self.columns))

    def assignment(self, true: Collection[Atom]) -> Assignment:
        values = [
            next((atom[0].label for atom in atoms if atom in true), None)
            if isinstance(atoms[0][0], Setting)
            else atoms[0] in true
            for atoms in self.columns.values()
        ]
        return Assignment(self.keys, values)


def truth_table(problem: Problem, columns: Mapping[str, Formula]) -> Table:
    """A row for each assignment, with the truth of each formula."""
    table, reader = TruthTable(problem.atoms, problem.context), Reader(problem.atoms)

    def bits(formula: Formula) -> Value:
        packed = table.column(formula).to_bytes(table.rows // 8 + 1, "little")
        return np.unpackbits(np.frombuffer(packed, np.uint8), count=table.rows, bitorder="little").astype(bool)

    rows = bits(
        joined("and", (sentence.formula for sentence in problem.stated if sentence.role == "domain"))
    ).nonzero()[0]
    limits.require(len(rows), limits.LISTED, "rows in a truth table")
    truths = zip(*(bits(formula)[rows].tolist() for formula in columns.values()), strict=True)
    body = [
        (*reader.assignment(table.true_atoms(row)).values, *own) for row, own in zip(rows.tolist(), truths, strict=True)
    ]
    headings = [f"({text})" if text in reader.columns else text for text in columns]
    return Table.of_rows([*reader.columns, *headings], body)


def binding(variables: Domain, values: Sequence[Term], spelling: Spelling) -> Record:
    """A constant is its label, and any other term its text."""
    shown = [label_of(x[0]) if type(x) is tuple and len(x) == 1 else spelling.term_text(x) for x in values]
    return Record(variables, shown)


def object_names(structure: Structure) -> list[str]:
    """Each object by a constant that names it, or else by a number."""
    names = [f"#{number + 1}" for number in range(structure.size)]
    for symbol, arity, is_predicate, values in reversed(structure.tables):
        if not arity and not is_predicate:
            names[values[0]] = symbol
    return names


def merged_names(structure: Structure) -> list[list[str]]:
    """The groups of constants that name one object."""
    groups: dict[int, list[str]] = {}
    for symbol, arity, is_predicate, values in structure.tables:
        if not arity and not is_predicate:
            groups.setdefault(values[0], []).append(symbol)
    return [names for names in groups.values() if len(names) > 1]


def structure_record(structure: Structure) -> Record:
    """The objects, and what each symbol means. A constant that names its own object is left out."""
    names = object_names(structure)
    entries: dict[str, Value] = {}
    for symbol, arity, is_predicate, values in structure.tables:
        rows = zip(product(names, repeat=arity), values, strict=True)
        if not arity:
            if is_predicate or names[values[0]] != symbol:
                entries[symbol] = values[0] if is_predicate else names[values[0]]
        elif is_predicate:
            entries[symbol] = tuple(arguments if arity > 1 else arguments[0] for arguments, holds in rows if holds)
        else:
            entries[symbol] = Assignment.of({f"{symbol}({', '.join(key)})": names[value] for key, value in rows})
    return Record.of({"objects" if "objects" not in entries else "all objects": tuple(names), **entries})
