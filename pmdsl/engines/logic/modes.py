"""The order in which to take a clause's literals, so that each has the values that it needs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable

from pmdsl.engines.logic.closed import Among, is_built_in
from pmdsl.engines.logic.datalog import Clause, is_hidden, written_name
from pmdsl.engines.logic.terms import EQUALS, Atom, Literal, variables_in

# Which arguments of a call have values, counted from 1.
Places = tuple[int, ...]


class Unbound(Exception):
    """Nothing gives a variable of the clause its values."""

    def __init__(self, clause: Clause, variable: str, is_denied: bool) -> None:
        self.clause = clause
        self.variable = written_name(variable)
        self.is_denied = is_denied  # whether it stands under `not`


def places_of(atom: Atom, known: Collection[str]) -> Places:
    return tuple(at for at in range(1, len(atom)) if type(atom[at]) is tuple or atom[at] in known)


class Modes:
    def __init__(self) -> None:
        self.clauses: defaultdict[str, list[Clause]] = defaultdict(list)
        self._faults: dict[tuple[str, Places], Unbound | None] = {}

    def order(self, clause: Clause, places: Places) -> list[Literal]:
        known = {clause.head[at] for at in places}
        ordered, waiting = [], []
        for literal in clause.body:
            if not is_built_in(literal[1]) and not (names := set(variables_in(literal[1]))):
                ordered.append(literal)
            else:
                waiting.append((literal, names if not is_built_in(literal[1]) else set(variables_in(literal[1]))))
        while waiting:
            ranks, guards = [], set[str]()
            for at, (literal, names) in enumerate(waiting):
                if (rank := self._rank(literal, names, known)) is not None:
                    # A sum waits for the literals written before it, which may make sure that it has numbers.
                    is_guarded = _has_arithmetic(literal[1]) and not guards.isdisjoint(names)
                    ranks.append((is_guarded, rank, at))
                    guards |= names
                    if ranks[-1][:2] == (False, (0, 0)):
                        break
            if not ranks:
                raise self._stuck(clause, [literal for literal, _ in waiting], known)
            literal, names = waiting.pop(min(ranks)[2])
            ordered.append(literal)
            known |= names
        for variable in variables_in(clause.head):
            if variable not in known:
                raise Unbound(clause, variable, False)
        return ordered

    def fault(self, atom: Atom, places: Places) -> Unbound | None:
        """Why the atom cannot be called with only these arguments known, if it cannot."""
        if len(places) == len(atom) - 1 or atom[0] not in self.clauses:
            return None
        if (key := (atom[0], places)) not in self._faults:
            self._faults[key] = None
            try:
                for clause in self.clauses[atom[0]]:
                    self.order(clause, places)
            except Unbound as fault:
                self._faults[key] = fault
        return self._faults[key]

    def _rank(self, literal: Literal, names: set[str], known: set[str]) -> tuple[int, int] | None:
        """Lower is sooner, and None is not yet."""
        (sign, atom), unknown = literal, len(names - known)
        if not unknown:
            return (1, 0) if atom[0] in self.clauses else (0, 0)
        if not sign:
            return None
        if isinstance(atom[0], Among):
            return 4, 0
        if atom[0] == EQUALS:
            is_ready = any(type(a) is str and known.issuperset(variables_in(b)) for a, b in (atom[1:], atom[:0:-1]))
            return (1, 1) if is_ready else None
        if is_built_in(atom) or self.fault(atom, places := places_of(atom, known)):
            return None
        return 2 if places else 3, 2 * unknown + (atom[0] in self.clauses)

    def _stuck(self, clause: Clause, waiting: Iterable[Literal], known: set[str]) -> Unbound:
        found = []
        for sign, atom in waiting:
            if sign and not is_built_in(atom) and (fault := self.fault(atom, places_of(atom, known))):
                return fault
            is_denied = not sign and not is_built_in(atom) and not is_hidden(atom)
            found += [Unbound(clause, x, is_denied) for x in variables_in(atom) if x not in known and written_name(x)]
        return max(found, key=lambda fault: fault.is_denied)


def _has_arithmetic(atom: Atom) -> bool:
    if atom[0] == EQUALS:
        return type(atom[2]) is tuple and type(atom[2][0]) is not str
    return is_built_in(atom) and not isinstance(atom[0], Among)
