"""The four tasks, each a function whose backends are its methods."""

from __future__ import annotations

from typing import Any

from pmdsl.core.answer import Answer
from pmdsl.core.errors import Unsupported
from pmdsl.core.shapes import Table
from pmdsl.evaluation.query import Data, maker, query
from pmdsl.kinds.learners.backends import CLASSIFIERS, CLUSTERINGS, PROJECTIONS, REGRESSIONS
from pmdsl.kinds.learners.base import Learner, Told


def _method(using: str | None, default: str) -> str:
    return default if using in (None, "auto") else str(using)


class Classifier(Learner):
    kind = "classifier"
    backends = CLASSIFIERS

    @maker("a new learner")
    def classifier(
        self,
        /,
        table: Data,
        *,
        target: Any = None,
        text: Any = None,
        labels: Any = None,
        ignore: Any = None,
        using: str | None = None,
        **options: Any,
    ) -> Classifier:
        """A learner of the `target` column's label from the other columns."""
        named = {"target": target, "text": text, "labels": labels, "ignore": ignore}
        return self._made(table, named, _method(using, "naive_bayes" if text else "logistic"), options)


class Regression(Learner):
    kind = "regression"
    backends = REGRESSIONS

    @maker("a new learner")
    def regression(
        self,
        /,
        table: Data,
        *,
        target: Any = None,
        text: Any = None,
        labels: Any = None,
        ignore: Any = None,
        using: str | None = None,
        **options: Any,
    ) -> Regression:
        """A learner of the `target` column's number from the other columns."""
        named = {"target": target, "text": text, "labels": labels, "ignore": ignore}
        return self._made(table, named, _method(using, "linear"), options)


class Clusters(Learner):
    kind = "clusters"
    backends = CLUSTERINGS

    @maker("a new learner")
    def clusters(
        self,
        /,
        table: Data,
        *,
        k: int | None = None,
        text: Any = None,
        labels: Any = None,
        ignore: Any = None,
        using: str | None = None,
        **options: Any,
    ) -> Clusters:
        """A learner of `k` groups of similar rows, numbered from 1."""
        named = {"k": k, "text": text, "labels": labels, "ignore": ignore}
        return self._made(table, named, _method(using, "gaussian_mixture" if k is None else "kmeans"), options)

    @query("a record of 1s and 0s, or for a table a table of them")
    def recall(self, /, data: Data) -> Answer:
        """The pattern that a `hopfield` memory settles on, from one with flaws or gaps."""
        if self.learned.recipe.method != "hopfield":
            raise Unsupported("only a `hopfield` memory recalls", hint="ask `predict(…)`")
        rows, is_one = self._rows(data)
        units = zip(self.learned.columns, self._method.recalled(self.learned, rows).T.tolist(), strict=True)
        table = Table({column.name: [int(sign > 0) if sign else None for sign in signs] for column, signs in units})
        told = Told(self, lambda: self._method.why(self.learned, rows))
        return Answer(table.rows()[0] if is_one else table, "hopfield", derivation=told)


class Components(Learner):
    kind = "components"
    backends = PROJECTIONS

    @maker("a new learner")
    def components(
        self,
        /,
        table: Data,
        *,
        k: int | None = None,
        text: Any = None,
        labels: Any = None,
        ignore: Any = None,
        using: str | None = None,
        **options: Any,
    ) -> Components:
        """A learner of the `k` directions in which the rows vary most; by default 2."""
        named = {"k": k, "text": text, "labels": labels, "ignore": ignore}
        return self._made(table, named, _method(using, "pca"), options)
