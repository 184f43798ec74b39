from pathlib import Path

import pytest

import pmdsl
from pmdsl.core.plots import Plot

ROOT = Path(__file__).parents[1]
MODELS = ROOT / "models" / "bayes"
BURGLARY = MODELS / "burglary.pm"
DISCRETE_BACKENDS = [name for name in pmdsl.BayesNet.backends if name != "gaussian"]


def last(text):
    """The answer to the last expression of a program."""
    return pmdsl.Interpreter().run(text)[-1]


def value(text):
    return last(text).value


def error(text):
    with pytest.raises(pmdsl.Error) as caught:
        pmdsl.Interpreter().run(text)
    return caught.value


def flat(marginals):
    """Marginals as one dict, which `pytest.approx` can compare."""
    return {(name, label): p for name, shares in marginals.items() for label, p in shares.items()}


def is_drawn(answer):
    """Whether it gives a graph with a node, or a plot that Matplotlib draws."""
    diagram = answer.diagram()
    if isinstance(diagram, Plot):
        return all(axes.has_data() for axes in diagram.figure().axes[: len(diagram.panels)])
    return "digraph" in diagram.source and bool(diagram.body)
