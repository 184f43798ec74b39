"""The backends of `rules`. Each is the class `Solver` in the module of its name."""

from pmdsl.evaluation.model import SAMPLING, Backend, Option

BACKENDS = {
    "auto": Backend("`compilation`"),
    "enumeration": Backend("tries every outcome of every choice, as the definition does"),
    "compilation": Backend("counts on a binary decision diagram, which later queries reuse"),
    "weighting": Backend("samples the choices, weighted by the likelihood of the evidence", SAMPLING),
    "reasoner": Backend(
        "a neural network that learns to deduce from exact cases; it can be wrong",
        {
            "steps": Option(
                None, 1, "how often D is applied in a round; by default as the longest deduction, up to 8", 64
            ),
            "hidden": Option(None, 1, "the units in D's hidden layer", 4096),
            "updates": Option(1500, 1, "the most batches to train on"),
            "controller": Option(True, None, "whether a reinforcement learner says when to stop thinking"),
            "generalise": Option(False, None, "whether to guess a thing's properties from those of other things"),
            **SAMPLING,
            "samples": SAMPLING["samples"]._replace(default=20_000),
        },
    ),
}
