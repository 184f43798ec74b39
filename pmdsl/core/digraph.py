"""The class of diagrams that Graphviz lays out. It stands apart because importing `graphviz` takes time."""

from __future__ import annotations

import graphviz

from pmdsl.core import drawing
from pmdsl.core.context import Context


class Digraph(graphviz.Digraph):  # type: ignore[misc]
    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        """Its parent would look for a Graphviz on the system."""
        return {"image/svg+xml": drawing.image(self, "svg", Context()).decode()}
