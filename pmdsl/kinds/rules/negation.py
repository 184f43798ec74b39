"""Find a cycle through negation when a program is defined, and not only when a query meets it."""

from __future__ import annotations

from collections import defaultdict

from pmdsl.core.context import Context
from pmdsl.core.errors import LimitReached, TimedOut
from pmdsl.engines.logic.dependencies import components
from pmdsl.engines.logic.modes import Unbound
from pmdsl.kinds.rules.compile import Compiled
from pmdsl.kinds.rules.ground import Ground

_MOST_RULES = 20_000


def check_negation(compiled: Compiled, context: Context) -> None:
    """A predicate may deny itself, as `Rain(x)` may `Rain(x - 1)`, so long as no ground atom does."""
    uses: defaultdict[str, list[tuple[bool, str]]] = defaultdict(list)
    for clause in compiled.clauses:
        uses[clause.head[0]] += [(sign, atom[0]) for sign, atom in clause.body if type(atom[0]) is str]
    for members in map(set, components(list(uses), lambda name: [part for _, part in uses[name]])):
        if any(not sign and part in members for name in members for sign, part in uses[name]):
            ground = Ground(compiled, context, _MOST_RULES)
            try:
                for name in sorted(members & compiled.predicates.keys()):
                    ground.matching(ground.call(name))
            except TimedOut:
                raise
            except (Unbound, LimitReached):
                continue
