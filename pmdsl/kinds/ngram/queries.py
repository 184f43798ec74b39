"""The n-gram model as users meet it."""

from __future__ import annotations

from typing import Any, Self

from pmdsl.core.context import Context
from pmdsl.core.errors import Unsupported
from pmdsl.evaluation.model import Backend, Model
from pmdsl.evaluation.query import Data, maker


class Ngram(Model):
    kind = "ngram"
    backends = {"auto": Backend("the model's own smoothing")}

    @maker("a new model")
    def ngram(self, text: Data) -> Any:
        """A language model of some text."""
        raise Unsupported("n-gram models are not built yet")

    @classmethod
    def blank(cls, context: Context) -> Self:
        return cls("ngram", context)
