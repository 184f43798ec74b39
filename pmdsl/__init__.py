"""pmdsl: one declarative language for the models of classical AI.

>>> net = loads("bayes Coin { P(Heads) = 1/4 }")
>>> net.P("not Heads").value
0.75
"""

from __future__ import annotations

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from pmdsl.core.context import Context
from pmdsl.core.errors import AssertionFailed, Error, ImpossibleEvidence, LimitReached, Unsupported
from pmdsl.core.source import Source

if TYPE_CHECKING:
    from pmdsl.core.answer import Answer
    from pmdsl.evaluation.model import Model, PathLike
    from pmdsl.interpreter.interpreter import Interpreter
    from pmdsl.kinds.bayes.queries import BayesNet
    from pmdsl.kinds.games.queries import Game
    from pmdsl.kinds.learners.queries import Classifier, Clusters, Components, Regression
    from pmdsl.kinds.logic.queries import KnowledgeBase
    from pmdsl.kinds.mdp.partial import POMDP
    from pmdsl.kinds.mdp.queries import MDP
    from pmdsl.kinds.ngram.queries import Ngram
    from pmdsl.kinds.pcfg.queries import PCFG
    from pmdsl.kinds.planning.queries import Planning
    from pmdsl.kinds.rules.queries import Rules
    from pmdsl.kinds.temporal.hidden import HMM
    from pmdsl.kinds.temporal.queries import MarkovChain

__version__ = "0.1.0"
__all__ = [
    "HMM",
    "MDP",
    "PCFG",
    "POMDP",
    "Answer",
    "AssertionFailed",
    "BayesNet",
    "Context",
    "Error",
    "Game",
    "ImpossibleEvidence",
    "Interpreter",
    "KnowledgeBase",
    "LimitReached",
    "MarkovChain",
    "Model",
    "Ngram",
    "Planning",
    "Rules",
    "Unsupported",
    "classifier",
    "clusters",
    "components",
    "learn_bayes",
    "learn_hmm",
    "learn_pcfg",
    "load",
    "loads",
    "ngram",
    "read",
    "regression",
    "warm_up",
]

# These bring in NumPy, which `pmdsl --help` should not wait for.
_LAZY = {
    "Answer": "core.answer",
    "Model": "evaluation.model",
    "Interpreter": "interpreter.interpreter",
    "BayesNet": "kinds.bayes.queries",
    "KnowledgeBase": "kinds.logic.queries",
    "MarkovChain": "kinds.temporal.queries",
    "MDP": "kinds.mdp.queries",
    "POMDP": "kinds.mdp.partial",
    "HMM": "kinds.temporal.hidden",
    "PCFG": "kinds.pcfg.queries",
    "Ngram": "kinds.ngram.queries",
    "Rules": "kinds.rules.queries",
    "Planning": "kinds.planning.queries",
    "Game": "kinds.games.queries",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'pmdsl' has no attribute {name!r}")
    return getattr(import_module(f"pmdsl.{_LAZY[name]}"), name)


def load(path: PathLike, context: Context | None = None, **lets: Any) -> Any:
    """The current model of a file in any format. Its queries and asserts are not run. Keywords override `let`s."""
    from pmdsl.interpreter.interpreter import Interpreter

    if not isinstance(path, str | os.PathLike):
        raise Error(f"`load` takes a path, not {type(path).__name__}", hint="`loads` takes text")
    interpreter = Interpreter(context, lets)
    interpreter.load(path)
    return interpreter.result()


def loads(text: str, context: Context | None = None, **lets: Any) -> Any:
    """As `load`, for `.pm` text."""
    from pmdsl.interpreter.interpreter import Interpreter

    if not isinstance(text, str):
        raise Error(f"`loads` takes text, not {type(text).__name__}", hint="`load` takes a path")
    interpreter = Interpreter(context, lets)
    interpreter.context.start()
    interpreter.run_source(Source("<text>", text.removeprefix("\ufeff")), "load")
    return interpreter.result()


def read(path: PathLike, context: Context | None = None) -> Any:
    """The data in a file, as `read` gives it in the language, to pass to a query."""
    from pathlib import Path

    from pmdsl.data.reading import read

    if not isinstance(path, str | os.PathLike):
        raise Error(f"`read` takes a path, not {type(path).__name__}")
    (context := context or Context()).start()
    return read(Path(path), context)


def learn_bayes(table: Any, context: Context | None = None, **options: Any) -> BayesNet:
    """A network, from a table that `read` gave, a DataFrame or a dict of columns. The options are the language's."""
    from pmdsl.kinds.bayes.learning.learner import Learner
    from pmdsl.kinds.bayes.model import Network

    return Learner(Network("bayes", ()), context or Context()).learn_bayes(table, **options)


def learn_hmm(tagged: Any, context: Context | None = None, *, unknown: bool = True) -> HMM:
    """A tagger, from sentences that `read` gave or that are lists of (word, tag) pairs."""
    from pmdsl.kinds.temporal.hidden import HMM

    return HMM.blank(context or Context()).learn_hmm(tagged, unknown=unknown)


def learn_pcfg(trees: Any, context: Context | None = None, **options: Any) -> PCFG:
    """A grammar, from trees that `read` gave or that are text in brackets. The options are the language's."""
    from pmdsl.kinds.pcfg.queries import PCFG

    return PCFG.blank(context or Context()).learn_pcfg(trees, **options)


def ngram(text: Any, context: Context | None = None, **options: Any) -> Ngram:
    """A language model of some text. The options are the language's."""
    from pmdsl.kinds.ngram.queries import Ngram

    return Ngram.blank(context or Context()).ngram(text, **options)


def classifier(table: Any, context: Context | None = None, **options: Any) -> Classifier:
    """A learner of the `target` column's label. The options are the language's."""
    from pmdsl.kinds.learners.queries import Classifier

    return Classifier.blank(context or Context()).classifier(table, **options)


def regression(table: Any, context: Context | None = None, **options: Any) -> Regression:
    """A learner of the `target` column's number."""
    from pmdsl.kinds.learners.queries import Regression

    return Regression.blank(context or Context()).regression(table, **options)


def clusters(table: Any, context: Context | None = None, **options: Any) -> Clusters:
    """A learner of `k` groups of rows."""
    from pmdsl.kinds.learners.queries import Clusters

    return Clusters.blank(context or Context()).clusters(table, **options)


def components(table: Any, context: Context | None = None, **options: Any) -> Components:
    """A learner of the `k` directions in which the rows vary most."""
    from pmdsl.kinds.learners.queries import Components

    return Components.blank(context or Context()).components(table, **options)


def load_ipython_extension(shell: Any) -> None:
    """What `%load_ext pmdsl` calls."""
    from pmdsl.ui.notebook import load

    load(shell)


def warm_up() -> None:
    """Use compiled code from the next query on, instead of once it has come to pay."""
    from pmdsl.core.kernel import Kernel

    Kernel.charge(float("inf"))
