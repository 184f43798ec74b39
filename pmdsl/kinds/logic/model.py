"""The IR of a knowledge base."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from pmdsl.core.labels import Domain, Value
from pmdsl.core.source import Span
from pmdsl.engines.logic.terms import Use


class Sentence(NamedTuple):
    """`formula` is closed, with its finite quantifiers written out; `term` is as it was meant, if it was in `.pm`.

    `role` is `given`, `observed`, `goal`, `negated goal`, or `domain` for what finite-domain variables imply.
    """

    formula: Any
    role: str = "given"
    span: Span | None = None
    term: Value = None


class Theory(NamedTuple):
    """`labels` are the constants known to be distinct things. `declared` atoms count even if no sentence has them."""

    name: str
    sentences: tuple[Sentence, ...] = ()
    domains: Mapping[str, Domain] = {}
    symbols: Mapping[str, Use] = {}
    labels: frozenset[str] = frozenset()
    declared: Sequence[tuple[Any, ...]] = ()
