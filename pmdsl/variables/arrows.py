"""The arrows among variables: cycles, ancestors and connected groups."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from pmdsl.core.errors import Error
from pmdsl.core.source import Span
from pmdsl.variables.model import Variable


def cycle_error(names: Sequence[str], span: Span | None) -> Error:
    """Each of `names` depends on the next, and the last on the first."""
    arrows = [names[0], *reversed(names)]
    shown = " → ".join(arrows if len(arrows) <= 12 else [*arrows[:6], "…", *arrows[-5:]])
    return Error(f"`{names[0]}` depends on itself: {shown}", span, "the arrows of a network may not form a cycle")


def check_acyclic(variables: Sequence[Variable]) -> None:
    by_name = {variable.name: variable for variable in variables}
    finished: set[str] = set()
    for variable in variables:
        if finished.issuperset(variable.parents):
            finished.add(variable.name)
            continue
        path = {variable.name: iter(variable.parents)}
        while path:
            parent = next(path[next(reversed(path))], None)
            if parent is None:
                finished.add(path.popitem()[0])
            elif parent in path:
                raise cycle_error(list(path)[list(path).index(parent) :], by_name[parent].span)
            elif parent not in finished and parent in by_name:
                path[parent] = iter(by_name[parent].parents)


def ancestors(names: Iterable[str], parents_of: Callable[[str], Iterable[str]]) -> list[str]:
    """The names and their ancestors. Where there is no cycle, each comes after its parents."""
    order: list[str] = []
    seen: set[str] = set()
    stack = [(name, False) for name in names][::-1]
    while stack:
        name, is_ready = stack.pop()
        if is_ready:
            order.append(name)
        elif name not in seen:
            seen.add(name)
            stack += [(name, True), *((parent, False) for parent in reversed(list(parents_of(name))))]
    return order


def linked_groups(links: Iterable[Sequence[str]]) -> list[list[str]]:
    """The names in groups, where those of one link belong together."""
    neighbours: dict[str, list[str]] = {}
    for link in links:
        for name in link:
            neighbours.setdefault(name, []).append(link[0])
            neighbours[link[0]].append(name)
    groups: list[list[str]] = []
    placed: set[str] = set()
    for name in neighbours:
        if name not in placed:
            groups.append(ancestors([name], neighbours.__getitem__))
            placed.update(groups[-1])
    return groups
