"""What every backend of `rules` answers. An event or the evidence is a list of literals that all hold."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from pmdsl.core.errors import Unsupported
from pmdsl.core.shapes import Step
from pmdsl.kinds.rules.ground import Choice, Ground

Event = Sequence[int]


class Impossible(Exception):
    """The evidence has probability 0."""


class Chance(NamedTuple):
    P: float
    logP: float


class Solver(ABC):
    """`steps` and `notes` are about its last answer."""

    name: str
    status = "exact"
    varies_facts = False  # whether it needs the rules that would apply if sure facts were false

    def __init__(self, ground: Ground, **options: Any) -> None:
        self.ground = ground
        self.context = ground.context
        self.options = options
        self.steps: list[Step] = []
        self.notes: list[str] = []

    @abstractmethod
    def chances(self, events: Sequence[Event], evidence: Event) -> list[Chance]: ...

    def best(self, evidence: Event) -> dict[Choice, int]:
        """The likeliest outcomes under the evidence. A choice that is left out has its own likeliest."""
        raise Unsupported(f"`{self.name}` cannot find a most probable explanation", hint="use `compilation`")

    def exact(self, events: Sequence[Event], evidence: Event) -> list[Fraction] | None:
        return None
