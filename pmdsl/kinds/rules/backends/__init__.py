"""The backends of `rules`. Each is the class `Solver` in the module of its name."""

from pmdsl.evaluation.model import SAMPLING, Backend

BACKENDS = {
    "auto": Backend("`compilation`"),
    "enumeration": Backend("tries every outcome of every choice, as the definition does"),
    "compilation": Backend("counts on a binary decision diagram, which later queries reuse"),
    "weighting": Backend("samples the choices, weighted by the likelihood of the evidence", SAMPLING),
}
