"""`learn_bayes`, which needs no model. Its backends are ways to find arrows, not ways to answer."""

from __future__ import annotations

from typing import Any

from pmdsl.evaluation.model import Backend, Option
from pmdsl.evaluation.query import Data, maker
from pmdsl.kinds.bayes.queries import BayesNet


def _plain(summary: str, default: Any = None) -> Option:
    return Option(default, None, summary, is_plain=True)


_COMMON = {
    "target": _plain("the column to predict"),
    "ignore": _plain("columns to leave out"),
    "labels": _plain("columns whose numbers are names, such as postcodes"),
    "smoothing": Option(1.0, 0.0, "what is added to each count"),
    "intervals": Option(None, 2, "how many to cut a numeric column into: 4 by default, and none for `naive`", 1000),
}
_CLIMB = {
    "score": _plain('"bic" or "bdeu"', "bic"),
    "strength": Option(1.0, 0.0, "the equivalent sample size of BDeu"),
    "required": _plain('arcs that must be there, as "A -> B"'),
    "forbidden": _plain("arcs that may not be; `_` is any column"),
    "parents": Option(None, 0, "the most that a variable may have"),
    "tabu": Option(20, 0, "how many steps to take past a summit"),
    "restarts": Option(
        None, 0, "how often to shake the best graph and climb again; by default about once a column", 10**6
    ),
}
METHODS = {
    "auto": Backend("`naive` if there is a `target`, and otherwise `hill_climb`", _COMMON),
    "hill_climb": Backend("searches for the arrows with the best score", _COMMON | _CLIMB),
    "chow_liu": Backend("the best tree", _COMMON),
    "pc": Backend(
        "arrows from tests of independence",
        _COMMON
        | {
            "alpha": Option(0.01, 0.0, "the level of each test", 1),
            "depth": Option(3, 0, "the most variables to condition on"),
        },
    ),
    "naive": Backend(
        "the target is the one parent of every other column",
        _COMMON | {"text": _plain("columns to read as bags of words")},
    ),
}


class Learner(BayesNet):
    backends = METHODS

    @maker("a new network")
    def learn_bayes(
        self,
        /,
        table: Data,
        *,
        target: Any = None,
        text: Any = None,
        ignore: Any = None,
        labels: Any = None,
        smoothing: Any = None,
        intervals: Any = None,
        using: str | None = None,
        **options: Any,
    ) -> BayesNet:
        """A network for a table, with its arrows and numbers: `using hill_climb`, `chow_liu`, `pc` or `naive`."""
        from pmdsl.evaluation.datasets import columns_of
        from pmdsl.kinds.bayes.learning.structure import learn

        named = {
            "target": target,
            "text": text,
            "ignore": ignore,
            "labels": labels,
            "smoothing": smoothing,
            "intervals": intervals,
        }
        options |= {name: value for name, value in named.items() if value is not None}
        if using in (None, "auto"):
            is_naive = ("target" in options or "text" in options) and _CLIMB.keys().isdisjoint(options)
            using = "naive" if is_naive else "hill_climb"
        return self._made(learn(columns_of(table), *self.backend(using, options), self.context))

    @property
    def offered_backends(self) -> list[str]:
        return list(METHODS)
