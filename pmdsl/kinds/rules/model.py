"""The IR of a program of rules."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pmdsl.core.labels import Value
from pmdsl.core.source import Span
from pmdsl.engines.logic.things import Things


class Rule(NamedTuple):
    """Where the body holds, one of the heads does, each with its chance. What the chances leave of 1 is for none.

    A rule with no `chances` has one head, and is sure. A chance of None is still to be learned.
    """

    heads: tuple[Value, ...]
    chances: tuple[Value, ...] = ()
    body: Value = True
    span: Span | None = None


class Program(NamedTuple):
    """`goals` are what `marginals()` is about."""

    name: str
    rules: Sequence[Rule] = ()
    things: Things = Things()
    goals: Sequence[Value] = ()
