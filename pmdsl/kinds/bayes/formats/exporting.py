"""What the writers share: a network as plain tables, and names that stricter formats accept."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from urllib.parse import quote

import numpy as np

from pmdsl.core import limits
from pmdsl.core.context import Context
from pmdsl.core.errors import LimitReached, Unsupported
from pmdsl.engines.factors.graph import spell_out
from pmdsl.kinds.bayes.model import Network
from pmdsl.syntax.spell import number_text
from pmdsl.variables.circuit import Circuit
from pmdsl.variables.model import Formula, Lookup, Table

_KEYWORDS = "network variable probability property table default type discrete net node potential class data states"


class Plain(NamedTuple):
    name: str
    labels: Sequence[str]
    parents: Sequence[str]
    rows: list[list[str]]


def plain_tables(network: Network) -> Iterator[Plain]:
    if network.weights:
        raise Unsupported("this format has no undirected weights", hint="save the model as .pm")
    domains = {variable.name: variable.domain for variable in network.variables}
    if reals := [name for name, domain in domains.items() if domain.is_real]:
        raise Unsupported(f"this format has only tables, and `{reals[0]}` is continuous", hint="save the model as .pm")
    for name, domain, parents, rule, _ in network.variables:
        try:
            if isinstance(rule, Formula):
                whole = Circuit(name, domains.__getitem__, Context(), is_one_table=True)
                rule = (whole.draw if rule.is_random else whole.function)(rule.term, domain).rule
            if isinstance(rule, Lookup):
                limits.require(len(rule.values) * domain.size, limits.TABLE_CELLS, "cells in a table")
        except LimitReached as error:
            error.hint = f"this format holds only tables, and `{name}` is too large as one; save the model as .pm"
            raise
        if not isinstance(rule, Table | Lookup):
            raise Unsupported(f"the table of `{name}` is still `?`", hint="save the model as .pm")
        values = rule.values if isinstance(rule, Table) else spell_out(rule.values, domain.size, np.float64)
        yield Plain(name, domain.texts, parents, [list(map(number_text, row)) for row in values.tolist()])


def identifiers(names: Sequence[str], may_start_with_digit: bool = False) -> list[str]:
    """Distinct names of ASCII letters, digits and `_`, each the name itself if that will do."""
    fits = re.compile(r"[A-Za-z_]\w*|\d+(?:_\w*)?" if may_start_with_digit else r"[A-Za-z_]\w*", re.ASCII).fullmatch
    taken = {*names, *_KEYWORDS.split()}
    result = []
    for name in names:
        if not fits(name) or name in _KEYWORDS.split():
            unaccented = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
            stem = re.sub(r"\W+", "_", unaccented).strip("_") or "x"
            name = stem = stem if fits(stem) else f"x{stem}"
            while name in taken:
                name = f"{stem}_{len(taken)}" if name == stem else f"{name}_"
            taken.add(name)
        result.append(name)
    return result


def packed(names: Sequence[str]) -> str:
    return "/".join(quote(name, safe="[]") for name in names)
