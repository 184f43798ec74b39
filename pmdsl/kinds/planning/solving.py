"""Choose a search, and have the simulator check what it finds."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any

from pmdsl.core.errors import Error, Unsupported
from pmdsl.kinds.planning.backends.found import Found, Move, Part
from pmdsl.kinds.planning.ground import Grounded
from pmdsl.kinds.planning.simulate import NeverEnds, RunsOut, Simulator
from pmdsl.kinds.planning.task import Task, bits


def check(grounded: Grounded, moves: Sequence[Move], outline: Sequence[Part] = ()) -> None:
    """It raises a `Failure` if the plan does not work."""
    compiled, task = grounded.compiled, grounded.task
    fixed = frozenset(atom for atom in compiled.facts if atom[0] not in compiled.fluents)
    known = frozenset(compiled.facts) - fixed
    starts = [
        known | {task.facts[x] for x in bits(state) if task.facts[x] in compiled.unknown} for state in task.starts
    ]
    simulator = Simulator(compiled.problem, fixed, grounded.objects, grounded.context)
    simulator.check(moves, starts)
    if outline:
        simulator.check_outline(outline, starts[0])


def solved(grounded: Grounded, backend: str, options: Mapping[str, Any], optimal: bool) -> tuple[Found, str]:
    """With the name of the backend that was used."""
    compiled, task = grounded.compiled, grounded.task
    if compiled.problem.goal is None and not compiled.tasks:
        raise Error("this model has no goal", hint="add `goal …`; after a PDDL domain, give its problem file")
    backend = ("progression" if task.is_certain else "belief") if backend == "auto" else backend
    if compiled.tasks and not task.is_certain:
        raise Unsupported("a `task` is refined only where the start and every outcome are certain")
    if compiled.tasks and backend != "progression":
        raise Unsupported(f"`{backend}` does not refine a `task`", hint="use `progression`")
    if not task.is_certain and backend != "belief":
        raise Unsupported(f"`{backend}` needs a known start and certain outcomes", hint="use `belief`")

    def search(task: Task, **more: Any) -> Found:
        if compiled.tasks:
            from pmdsl.kinds.planning import hierarchy

            found = hierarchy.solve(grounded, task, grounded.context)
        else:
            solve = import_module(f"pmdsl.kinds.planning.backends.{backend}").solve
            found = solve(task, optimal, grounded.context, **options, **more)
        try:
            if found.moves is not None:
                check(grounded, found.moves, found.outline)
        except NeverEnds:
            if more:
                raise
            return search(task, remembers=True)
        return found

    task = task._replace(actions=[action for action in task.actions if _has_resources(grounded, action.atom)])
    try:
        # Counting what is consumed slows the search, and mostly there is enough.
        return search(task), backend
    except RunsOut:
        from pmdsl.kinds.planning.stock import with_stock

        return search(with_stock(task, compiled.resources)), backend


def _has_resources(grounded: Grounded, action: tuple[Any, ...]) -> bool:
    operator, resources = grounded.compiled.operators[action[0]], grounded.compiled.resources
    return not operator.shares["uses"] or all(
        x <= resources[y] for y, x in operator.amounts("uses", action, resources).items()
    )
