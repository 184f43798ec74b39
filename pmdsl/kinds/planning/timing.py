"""`schedule`: a plan's steps in time, as an answer that explains and draws itself."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pmdsl.core.answer import Answer
from pmdsl.core.labels import Number
from pmdsl.core.plots import Bars, Plot
from pmdsl.core.shapes import Record, Step, Table
from pmdsl.core.text import inline
from pmdsl.engines.logic.closed import atom_text
from pmdsl.engines.logic.terms import Atom
from pmdsl.kinds.planning.ground import Grounded
from pmdsl.kinds.planning.links import order_of
from pmdsl.kinds.planning.scheduling import Scheduler, Timetable, just_before


class _Scheduled(NamedTuple):
    names: Sequence[str]
    durations: Sequence[Number]
    table: Timetable
    unlimited: Number
    order: Sequence[int]
    is_visual: bool = True

    def steps(self) -> Sequence[Step]:
        names, table = self.names, self.table
        steps = [
            Step(f"Keep only the orderings that the plan needs. Its longest chain then takes {inline(self.unlimited)}.")
        ]
        if table.added:
            lines = [f"{names[first]} before {names[second]}, for {atom_text(x)}" for first, second, x in table.added]
            steps.append(
                Step(
                    f"Order the steps that compete for a resource, so as to end soonest: at {inline(table.length)}.",
                    lines,
                )
            )
        return [
            *steps,
            Step("A step's earliest start is when the last of those before it can end."),
            Step("Its latest start is the last that lets all after it end on time. The critical path has no slack."),
        ]

    def diagram(self, caption: Sequence[str], tables: bool) -> Plot:
        starts, ends = self.table.earliest, self.table.latest
        columns = [[float(column[step]) for step in self.order] for column in (starts, self.durations, ends)]
        return Plot(caption, "time", [Bars([self.names[step] for step in self.order], *columns)])


def scheduled(grounded: Grounded, plan: Sequence[Atom], limited: bool, backend: str | None) -> Answer:
    compiled, names = grounded.compiled, list(map(atom_text, plan))
    order = order_of(grounded.task, [grounded.actions[action] for action in plan])
    # A refinement's steps are in the order that it gives them.
    before = [(1 << step) - 1 if compiled.tasks else mask >> 1 for step, mask in enumerate(order.before[1:-1])]
    durations = [compiled.operators[x[0]].number("duration", x) for x in plan]
    uses = [compiled.operators[x[0]].amounts("uses", x, compiled.resources) if limited else {} for x in plan]
    scheduler = Scheduler(durations, uses, compiled.resources)
    table = scheduler.shortest(before, grounded.context)
    earliest, latest = table.earliest, table.latest
    steps = sorted(range(len(plan)), key=lambda step: (earliest[step], step))
    path, time, candidates = list[str](), table.length, list(range(len(plan)))
    while ending := [step for step in candidates if earliest[step] + durations[step] == time]:
        last = max(ending, key=lambda step: table.before[step].bit_count())
        path, time, candidates = [names[last], *path], earliest[last], sorted(just_before(table.before, last))
    rows = [(names[x], durations[x], earliest[x], latest[x], latest[x] - earliest[x]) for x in steps]
    listed = Table.of_rows(("action", "duration", "earliest", "latest", "slack"), rows)
    record = Record.of({"length": table.length, "critical": tuple(path), "steps": listed})
    derivation = _Scheduled(names, durations, table, scheduler.timed(before).length, steps)
    answer = Answer(record, backend, "exact" if table.least >= table.length else "approximate", derivation)
    if table.least < table.length:
        answer.notes = [f"this schedule works, but one as short as {float(table.least):g} was not ruled out"]
    return answer
