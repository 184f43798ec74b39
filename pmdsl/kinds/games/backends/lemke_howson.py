"""One equilibrium of two players, by complementary pivoting."""

from __future__ import annotations

from pmdsl.core.errors import Error
from pmdsl.engines.games import bimatrix
from pmdsl.kinds.games.backends.found import Ask, Found, has_sequence_form, require_two
from pmdsl.kinds.games.views import Views


def solve(views: Views, ask: Ask) -> Found:
    require_two(views, "lemke_howson")
    label = ask.options.get("label")
    if label is None and has_sequence_form(views):
        from pmdsl.engines.games.behaviours import by_lemke

        return Found("lemke_howson", [by_lemke(views.sequences, views.context, ask.is_demanded)], is_behaviour=True)
    if label is not None and label > sum(views.matrix.shape):
        raise Error(f"`label` is from 1 to {sum(views.matrix.shape):,} in this game")
    return Found(
        "lemke_howson", [bimatrix.lemke_howson(views.matrix, views.context, ask.is_demanded, label and label - 1)]
    )
