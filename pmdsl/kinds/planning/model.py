"""The IR of a planning problem.

An effect is an atom, `not` an atom, or True for nothing; `and` of effects; `or` of effects, of which any may happen;
`=>` of a test and an effect; or `forall` over an effect. A parameter is a `variable` of logic.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pmdsl.core.labels import Value
from pmdsl.core.source import Span
from pmdsl.engines.logic.things import Things


class Share(NamedTuple):
    amount: Value
    resource: Value


class Refinement(NamedTuple):
    steps: Sequence[Value]
    when: Value = True
    span: Span | None = None


class Schema(NamedTuple):
    """One with `refinements` is abstract. `observes` is None if it says nothing of what is seen."""

    name: str
    parameters: Mapping[str, Sequence[Value]]
    require: Value = True
    effect: Value = True
    cost: Value = 1
    duration: Value = 1
    uses: Sequence[Share] = ()
    consumes: Sequence[Share] = ()
    observes: Sequence[Value] | None = None
    refinements: Sequence[Refinement] = ()
    span: Span | None = None


class Problem(NamedTuple):
    """`start` has atoms, and sentences about the `unknown` ones. `tasks` are the actions to refine, if any."""

    name: str
    things: Things = Things()
    schemas: Sequence[Schema] = ()
    start: Sequence[Value] = ()
    unknown: Sequence[Value] = ()
    goal: Value = None
    resources: Sequence[Share] = ()
    tasks: Sequence[Value] = ()

    @property
    def sees_all(self) -> bool:
        """Whether the whole state is seen after each action."""
        return not self.unknown and all(schema.observes is None for schema in self.schemas)
