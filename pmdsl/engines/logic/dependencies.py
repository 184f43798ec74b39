"""Cycles in a graph that is found out as it is walked."""

from __future__ import annotations

from collections.abc import Callable, Container, Hashable, Iterable, Iterator
from typing import TypeVar

Node = TypeVar("Node", bound=Hashable)


def components(
    roots: Iterable[Node], parts: Callable[[Node], Iterable[Node]], done: Container[Node] = ()
) -> Iterator[list[Node]]:
    """The strongly connected components that the roots lead to, each after those that it leads to."""
    places: dict[Node, int] = {}  # on the stack, or -1 once given out
    stack: list[Node] = []
    starts: list[int] = []
    calls: list[tuple[int, Iterator[Node]]] = [(-2, iter(roots))]
    while calls:
        place, rest = calls[-1]
        for node in rest:
            if (seen := places.get(node)) is None:
                if node not in done:
                    places[node] = len(stack)
                    starts.append(len(stack))
                    calls.append((len(stack), iter(parts(node))))
                    stack.append(node)
                    break
            elif seen >= 0:
                while starts[-1] > seen:
                    starts.pop()
        else:
            calls.pop()
            if starts and starts[-1] == place:
                members, stack[starts.pop() :] = stack[place:], []
                places.update(dict.fromkeys(members, -1))
                yield members


def path(start: Node, end: Node, parts: Callable[[Node], Iterable[Node]]) -> list[Node]:
    """A shortest way from one node to another that it leads to."""
    before, queue = {start: start}, [start]
    for node in queue:
        if node == end:
            break
        for part in parts(node):
            if part not in before:
                before[part] = node
                queue.append(part)
    way = [end]
    while way[-1] != start:
        way.append(before[way[-1]])
    return way[::-1]
