"""What an answer remembers of its question. Explaining and drawing are imported only when asked for."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module
from typing import Any, NamedTuple

from pmdsl.core.drawing import Diagram
from pmdsl.core.shapes import Step
from pmdsl.kinds.games.model import Sequential, Turns
from pmdsl.kinds.games.views import Views


class Derived(NamedTuple):
    """`topic` names the function that explains the `facts`."""

    views: Views
    topic: str
    facts: Any

    @property
    def is_on_tree(self) -> bool:
        return self.topic == "information" or getattr(self.facts, "is_behaviour", False)

    @property
    def is_visual(self) -> bool:
        return self.topic == "equilibria" and not self.is_on_tree and tuple(self.views.matrix.shape) == (2, 2)

    def steps(self) -> Sequence[Step]:
        if self.topic == "chances":
            return [
                Step("Make the choices given, weigh every case of the variables, and keep those that fit the evidence.")
            ]
        room = "searches" if self.topic == "search" else "trees" if self.is_on_tree else "matrices"
        module = import_module(f"{__package__}.explain.{room}")
        return list(getattr(module, self.topic)(self.views, self.facts))

    def diagram(self, caption: Sequence[str], tables: bool) -> Diagram:
        from pmdsl.kinds.games.draw import matrices, responses, searches, trees

        views, facts = self.views, self.facts[-1] if self.topic == "information" else self.facts
        if self.topic == "chances":
            return picture(views, tables)
        if self.topic == "search":
            return searches.search(views, facts, caption)
        if self.is_visual and not tables:
            return responses.best_responses(views, facts, caption)
        if self.is_on_tree:
            return trees.tree(
                views, facts.profile if self.topic == "replies" else next(iter(facts.profiles), None), caption
            )
        return matrices.matrix(views, getattr(matrices, self.topic)(views, facts), caption)


def picture(views: Views, tables: bool) -> Diagram:
    """The game itself. With `tables`, a sequential game is drawn as a network whatever its players."""
    from pmdsl.kinds.games.draw import matrices, networks, searches, trees

    if views.is_matrix:
        return matrices.matrix(views, matrices.marked(views, None), ())
    if isinstance(views.form, Turns):
        return searches.opening(views)
    if isinstance(views.form, Sequential) and (len(views.players) == 1 or tables):
        return networks.network(views.form)
    return trees.tree(views, None, ())
