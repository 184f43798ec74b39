"""The backends of `bayes`. Each is the class `Solver` in the module of its name, or is in `continuous`."""

from pmdsl.evaluation.model import SAMPLING, Backend, Option

BACKENDS = {
    "auto": Backend("the fastest exact backend, by estimated cost"),
    "enumeration": Backend("sums the whole joint distribution, as the definition does"),
    "elimination": Backend("sums variables out one at a time"),
    "junction_tree": Backend("passes messages on a tree of cliques, in compiled code"),
    "rational": Backend("elimination in exact fractions"),
    "rejection": Backend("samples the network and keeps what agrees with the evidence", SAMPLING),
    "weighting": Backend("samples with the evidence fixed, weighted by its likelihood", SAMPLING),
    "gibbs": Backend(
        "Markov chains that redraw one block of variables at a time",
        SAMPLING | {"burn_in": Option(None, 0, "sweeps to drop from each chain; by default half as many as are kept")},
    ),
    "loopy": Backend(
        "belief propagation: exact without loops, and approximate with them",
        {
            "iterations": Option(500, 1, "the most sweeps"),
            "tolerance": Option(1e-9, 0.0, "the largest change at which the messages have settled", 1),
            "damping": Option(0.2, 0.0, "the share of each old message that is kept", 0.99),
        },
    ),
    "gaussian": Backend("exact, where the unobserved continuous variables are linear with Gaussian noise"),
}
