"""Optimal strategies of two players whose payoffs have a constant sum."""

from __future__ import annotations

from pmdsl.core.errors import Unsupported
from pmdsl.engines.games import bimatrix
from pmdsl.kinds.games.backends.found import Ask, Found, has_sequence_form, require_two
from pmdsl.kinds.games.views import Views


def solve(views: Views, ask: Ask) -> Found:
    require_two(views, "linear_program")
    if not views.is_constant_sum:
        raise Unsupported("`linear_program` needs payoffs with a constant sum", hint="try `using lemke_howson`")
    if not has_sequence_form(views):
        return Found("linear_program", [bimatrix.optimal(views.matrix, views.context, ask.is_demanded)])
    from pmdsl.engines.games.behaviours import by_linear_program

    profile = by_linear_program(views.sequences, views.context, ask.is_demanded)
    return Found("linear_program", [profile], is_behaviour=True)
