"""A model over time as a Bayes net, with a variable for each stream at each step."""

from __future__ import annotations

from collections.abc import Iterable

from pmdsl.core import limits
from pmdsl.core.context import Context
from pmdsl.core.errors import Error
from pmdsl.core.labels import REAL, At, base_of
from pmdsl.core.terms import Op
from pmdsl.kinds.bayes.model import Network
from pmdsl.variables.model import Formula, Variable, renamed
from pmdsl.variables.timed.model import Process, evenly, lag_of


def unrolled_name(process: Process, name: str) -> str:
    """`Rain[3]`, or `Cars[1, 3]`. A static variable keeps its name."""
    base = base_of(name)
    if not isinstance(name, At) or process.streams[base].role == "static":
        return base
    return f"{base[:-1]}, {name.step}]" if base.endswith("]") else f"{base}[{name.step}]"


def unroll(process: Process, names: Iterable[str], last: int, context: Context) -> Network:
    """An action is drawn evenly, or from a standard normal, and is there to be set with `do`."""
    streams = [process.streams[name] for name in names]
    if last < process.first:
        raise Error(f"this model starts at step {process.first}")
    limits.require((last - process.first + 1) * len(streams), limits.UNROLLED, "variables in an unrolled network")
    variables = []
    for step in range(process.first, last + 1):
        context.check("unrolling", (step - process.first) / (last - process.first + 1))
        for stream in streams:
            rule = process.rule_at(stream.name, step)
            if stream.role == "action":
                rule = _free(stream.name) if stream.domain.is_real else evenly(stream.name, stream.domain)
            if rule and not (stream.role == "static" and step > process.first):

                def name_of(name: str, step: int = step) -> str:
                    return unrolled_name(process, At(base_of(name), step - lag_of(name)))

                rule = renamed(rule, name_of(rule.name), name_of)
                if isinstance(rule.rule, Formula) and len(stream.rules) > 1:
                    rule = rule._replace(rule=rule.rule._replace(is_declared=True))
                variables.append(rule)
    return Network(process.name, tuple(variables))


def _free(name: str) -> Variable:
    return Variable(name, REAL, (), Formula(Op("normal", (0, 1)), True, False, ()))
