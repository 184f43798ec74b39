"""Learning alarm from CSV files, beside pyAgrum's learner. Every time includes reading the file."""

import math

import numpy as np
import pandas as pd
import pyagrum as gum
from common import command, duration, heading, network_file, ratio, row, run_parts, scratch, timed

import pmdsl

gum.setNumberOfThreads(1)


def sample_file(name, rows, missing=0.0):
    net = pmdsl.load(network_file(name))
    frame = pd.DataFrame(net.sample(rows, seed=1).value).astype("category")
    if missing:
        frame = frame.astype(str).mask(np.random.default_rng(1).random(frame.shape) < missing, "?")
    frame.to_csv(path := scratch(f"{name}-{rows}-{missing}.csv"), index=False)
    return net, frame, str(path)


def blank(net):
    """The network with `?` for every table."""
    lines = [line for line in net.source().splitlines() if line.lstrip().startswith("var ")]
    lines += [f"P({x.name}{' | ' * bool(x.parents)}{', '.join(x.parents)}) = ?" for x in net.network.variables]
    return pmdsl.loads("bayes Blank {\n" + "\n".join(lines) + "\n}")


def furthest(fitted, other):
    """The largest difference between the two networks' marginals."""
    inference = gum.LazyPropagation(other)
    inference.makeInference()
    return max(
        np.abs(np.array(list(own.values())) - inference.posterior(x).toarray()).max()
        for x, own in fitted.marginals().value.items()
    )


def counting():
    heading("Counting", "rows", "pmdsl", "pyAgrum", "ratio", "as a command")
    for rows in (1_000, 1_000_000):
        net, _, path = sample_file("alarm", rows)
        template, model = gum.loadBN(str(network_file("alarm"))), blank(net)

        def peer():
            learner = gum.BNLearner(path, template)  # noqa: B023
            learner.useSmoothingPrior(1)
            return learner.learnParameters(template.dag())  # noqa: B023

        model.fit(pmdsl.read(path), smoothing=1)
        took, fitted = timed(lambda: model.fit(pmdsl.read(path), smoothing=1), 3)  # noqa: B023
        peer_took, other = timed(peer)
        assert furthest(fitted, other) < 1e-9
        whole = command("run", str(network_file("alarm")), "-e", f'fit(read("{path}"), smoothing: 1)')
        row(
            f"{rows:,}",
            duration(took),
            duration(peer_took),
            ratio(peer_took / took),
            f"{duration(whole.seconds)}, {whole.memory}",
        )


def bic(frame, arcs):
    total = 0.0
    for name in frame:
        parents = [parent for parent, child in arcs if child == name]
        cells = frame.groupby([*parents, name], observed=True).size()
        rows = cells.groupby(parents, observed=True).transform("sum") if parents else len(frame)
        free = math.prod(frame[x].nunique() for x in parents) * (frame[name].nunique() - 1)
        total += (cells * np.log(cells / rows)).sum() - math.log(len(frame)) / 2 * free
    return total


def climbing():
    """pyAgrum's greedy search is its quickest. BIC is worked out here, in the same way for all."""
    heading("`hill_climb`", "data", "pmdsl", "pyAgrum", "ratio", "BIC", "pyAgrum's", "the true network's")
    for name, rows in [("alarm", 5_000), ("alarm", 100_000), ("insurance", 100_000)]:
        net, frame, path = sample_file(name, rows)

        def peer():
            learner = gum.BNLearner(path)  # noqa: B023
            learner.useGreedyHillClimbing().useScoreBIC().useSmoothingPrior(1e-9)
            found = learner.learnBN()
            return [(found.variable(x).name(), found.variable(y).name()) for x, y in found.arcs()]

        took, arcs = timed(lambda: pmdsl.learn_bayes(pmdsl.read(path)).arcs().value, 3, 2)  # noqa: B023
        peer_took, others = timed(peer)
        scores = (f"{bic(frame, own):,.0f}" for own in (arcs, others, net.arcs().value))
        row(f"{name}, {rows:,} rows", duration(took), duration(peer_took), ratio(peer_took / took), *scores)


def missing():
    """Both take two iterations from the same rough numbers. pyAgrum is too slow for the larger table."""
    heading("EM with 20% of cells missing", "rows", "pmdsl", "pyAgrum", "ratio", "from `?` to convergence")
    net, frame, _ = sample_file("alarm", 100)
    (start := blank(net).fit(frame, smoothing=1)).save(scratch("start.bif"))
    template = gum.loadBN(str(scratch("start.bif")))
    for rows in (2_000, 100_000):
        path = sample_file("alarm", rows, 0.2)[2]

        def peer():
            learner = gum.BNLearner(path, template, ["?"])  # noqa: B023
            learner.useSmoothingPrior(1)
            learner.useEM(1e-12, 0.0).EMsetMaxIter(2)
            return learner.learnParameters(template)

        took, fitted = timed(lambda: start.fit(pmdsl.read(path), smoothing=1, iterations=2), 2)  # noqa: B023
        peer_took, other = timed(peer) if rows < 10_000 else (None, None)
        assert other is None or furthest(fitted, other) < 0.005
        whole, done = timed(lambda: blank(net).fit(pmdsl.read(path), smoothing=1))  # noqa: B023
        beside = (duration(peer_took), ratio(peer_took / took)) if other else ("", "")
        row(
            f"{rows:,}", duration(took), *beside, f"{duration(whole)}, {done.training().value['iterations']} iterations"
        )


if __name__ == "__main__":
    run_parts(counting, climbing, missing)
