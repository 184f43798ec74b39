"""Plans as answers show them and as `check` takes them: a list of actions, or a table where they branch."""

from __future__ import annotations

import re
from collections.abc import Sequence

from pmdsl.core.errors import Error, count, unknown
from pmdsl.core.labels import Domain, Value, label_of
from pmdsl.core.operations import describe
from pmdsl.core.series import Series
from pmdsl.core.shapes import Record, Table
from pmdsl.core.terms import is_op
from pmdsl.engines.logic.closed import atom_in, atom_text, constant_of
from pmdsl.engines.logic.terms import Atom, Literals
from pmdsl.kinds.planning.backends.found import Move, in_a_row
from pmdsl.kinds.planning.compile import Compiled

DONE = "done"
_COLUMNS = ("step", "action", "if", "then")
_LITERAL = re.compile(r'(not\s+)?((?:"[^"]*"|[^\s(]+)(?:\((?:"[^"]*"|[^)])*\))?)(?:\s+and\s+|\s*$)')


def is_sequence(moves: Sequence[Move]) -> bool:
    return list(moves) == in_a_row([move.action for move in moves])


def seen_text(literals: Literals) -> str:
    return " and ".join("not " * (not sign) + atom_text(atom) for sign, atom in literals)


def shown(moves: Sequence[Move]) -> Value:
    if is_sequence(moves):
        return tuple(atom_text(move.action) for move in moves)
    rows = [
        (step, atom_text(action), seen_text(literals), DONE if to is None else to + 1)
        for step, (action, branches) in enumerate(moves, 1)
        for literals, to in branches
    ]
    return Table.of_rows(_COLUMNS, rows)


def taken(plan: Value, compiled: Compiled) -> list[Move]:
    if plan is False:
        raise Error("there is no plan here")
    plan = plan.args if is_op(plan, "list") else plan.rows() if isinstance(plan, Table) else plan
    if isinstance(plan, Record) and "action" in plan.keys.positions:
        if not all(isinstance(x, tuple) for x in plan.values) or len(set(map(len, plan.values))) > 1:
            raise Error("the columns of this plan are not lists of one length")
        plan = Table(dict(zip(plan.keys.texts, plan.values, strict=True))).rows()
    if not isinstance(plan, tuple | list | Series):
        raise Error(f"a plan is a list of actions, and this is {describe(plan)}", hint="write `[Go(home, shop), Pay]`")
    if not any(isinstance(row, Record) for row in plan):
        return in_a_row([_action(step, compiled) for step in plan])
    if not all(isinstance(row, Record) and set(_COLUMNS) <= row.keys.positions.keys() for row in plan):
        raise Error("a plan that branches has the columns `step`, `action`, `if` and `then`")
    rows = [[row.at(row.keys.positions[name]) for name in _COLUMNS] for row in plan]
    places = {step: place for place, step in enumerate(dict.fromkeys(label_of(str(row[0])) for row in rows))}
    moves: dict[int, Move] = {}
    for step, action, seen, then in rows:
        if (then := label_of(str(then))) != DONE and then not in places:
            raise Error(f"step {step} goes on to step {then}, and there is none")
        old = moves.setdefault(place := places[label_of(str(step))], Move(_action(action, compiled), []))
        if old.action != _action(action, compiled):
            raise Error(f"step {step} has two actions")
        literals = tuple((not denial, atom_in(atom)) for denial, atom in _LITERAL.findall(str(seen or "")))
        moves[place] = Move(old.action, [*old.branches, (literals, places.get(then))])
    return list(moves.values())


def _action(step: Value, compiled: Compiled) -> Atom:
    span = getattr(step, "span", None)
    if is_op(step, "symbol", "constant") and not any(getattr(arg, "args", ()) for arg in step.args):
        name, *things = step.keys, *(constant_of(getattr(arg, "keys", arg)) for arg in step.args)
    elif isinstance(step, str) and step.count("(") == step.count(")"):
        name, *things = atom_in(step)
    else:
        raise Error(f"expected an action, but this is {describe(step)}", span)
    names = Domain(tuple(compiled.operators))
    if (place := names.find_loosely(name)) is None:
        raise unknown("action", name, names.texts, span)
    operator = compiled.operators[name := names.texts[place]]
    if operator.methods:
        raise Error(f"`{name}` is abstract, and a plan has the actions that it is refined into", span)
    if len(things) != len(operator.types):
        raise Error(f"`{name}` takes {count(len(operator.types), 'argument')}", span)
    for place, (parameter, among) in enumerate(operator.types.items()):
        if things[place] not in among:
            own = Domain(tuple(thing[0] for thing in among.members()))
            if (found := own.find_loosely(things[place][0])) is None:
                raise unknown("value", things[place][0], own.texts, span, f" of `{parameter}` in `{name}`")
            things[place] = (own.texts[found],)
    return (name, *things)
