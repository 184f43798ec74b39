"""The statements that define a model over time, from its IR."""

from __future__ import annotations

from collections.abc import Sequence

from pmdsl.core.labels import At, Value, base_of
from pmdsl.core.source import NOWHERE
from pmdsl.core.terms import Op
from pmdsl.syntax import spell, tree
from pmdsl.variables.model import Formula, Variable, renamed
from pmdsl.variables.save import declaration, definition, is_plain_boolean
from pmdsl.variables.timed.grid import Wall
from pmdsl.variables.timed.model import Process, Stream, lag_of
from pmdsl.variables.timed.vocabulary import ByStream, moved


class _Speller(spell.Speller):
    def value(self, value: Value) -> tree.Node:
        if not isinstance(value, Op) or not isinstance(value.keys, Wall):
            return super().value(value)
        test, row = spell.call("wall", [self.label(value.keys.direction)]), value.args[1].name
        return spell.stepped(test, row) if isinstance(row, At) else test


def speller_of(process: Process) -> spell.Speller:
    return _Speller({name.partition("[")[0] for name in process.streams} | process.streams.keys() | {"t"})


def statements(process: Process, only: Sequence[str]) -> list[tree.Statement]:
    """The statements for every stream, or for `only` those if there are any."""
    domains = ByStream({name: stream.domain for name, stream in process.streams.items()})
    speller = speller_of(process)
    written: list[tree.Statement] = []
    grid = process.grid
    if grid and (not only or any(process.streams[name].span is grid.span for name in only)):
        written.append(tree.Directive(NOWHERE, "grid", [tree.String(NOWHERE, grid.text, is_block=True)]))
        written += [tree.Directive(NOWHERE, "slip", [spell.number(grid.slip)])] * bool(grid.slip)
    for name, stream in process.streams.items():
        if only and name not in only:
            continue
        if not grid or stream.span is not grid.span:
            written += _declarations(stream, speller)
        for step, rule in [*stream.starts.items(), (None, stream.rule)]:
            is_implied = name in process.unstarted if step is not None else stream.role == "static"
            if rule and not is_implied and not (grid and rule.span is grid.span):
                written.append(definition(as_written(process, rule, step), domains, speller))
    return written


def as_written(process: Process, rule: Variable, step: int | None) -> Variable:
    """A start under its steps' names, and a general rule as `X' | X` or `X[t] | X[t-2]`."""
    longest = max(map(lag_of, rule.parents), default=0) or int(process.streams[rule.name].is_next)

    def name_of(name: str) -> str:
        if process.streams[base_of(name)].role == "static":
            return base_of(name)
        if step is not None:
            return At(base_of(name), step - lag_of(name))
        return At(base_of(name), -lag_of(name), is_relative=True) if longest > 1 else moved(name, longest)

    return renamed(rule, name_of(rule.name), name_of)


def _declarations(stream: Stream, speller: spell.Speller) -> list[tree.Statement]:
    written: list[tree.Statement] = []
    if stream.role == "static":
        written.append(tree.Declaration(NOWHERE, "static", [speller.variable(stream.name)], None))
    is_formula = all(isinstance(rule.rule, Formula) for rule in stream.rules)
    is_implied = is_plain_boolean(stream.domain) or (is_formula and not stream.is_declared)
    word = stream.role if stream.role in ("action", "observed") else "var"
    if word == "observed" and is_implied:
        written.append(tree.Declaration(NOWHERE, word, [speller.variable(stream.name)], None))
    # Outside a `for`, only its declaration tells an index from a step.
    if word == "action" or not is_implied or ("[" in stream.name and word == "var" and stream.role != "static"):
        written.append(declaration(word, stream.name, stream.domain, speller))
    return written
