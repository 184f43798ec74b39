"""The backends of `planning`. Each is the function `solve` in the module of its name."""

from pmdsl.evaluation.model import Backend, Option

BACKENDS = {
    "auto": Backend("`progression`, or `belief` if the start or an outcome is uncertain"),
    "progression": Backend(
        "A* forwards with landmark cuts; greedy search with `optimal: false`; or through refinements"
    ),
    "regression": Backend(
        "A* backwards from the goal", {"nodes": Option(200_000, 1, "how many subgoals to expand before giving up")}
    ),
    "partial_order": Backend(
        "adds steps, causal links and orderings until no flaw is left",
        {"nodes": Option(50_000, 1, "how many partial plans to expand before giving up")},
    ),
    "sat": Backend(
        "asks CaDiCaL for a plan of 0 steps, of 1, and so on",
        {"steps": Option(100, 0, "the most to try before giving up")},
    ),
    "belief": Backend("searches sets of states, for a plan that works whatever is so and whatever happens"),
}
