"""An answer: a value, how it was found, and how far it can be trusted."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from pmdsl.core import text
from pmdsl.core.arrays import Array
from pmdsl.core.errors import Error, LimitReached, printable
from pmdsl.core.labels import Value
from pmdsl.core.shapes import Estimate, Step, numbers_in, to_json, to_python


class Derivation(Protocol):
    """What an answer remembers of its question, to explain or draw itself if asked.

    One that has `is_visual` is drawn unasked in notebooks and reports.
    """

    def steps(self) -> Sequence[Step]: ...

    def diagram(self, caption: Sequence[str], tables: bool) -> Any: ...


class Witness(NamedTuple):
    """What shows an answer to be so, such as a counter-model."""

    title: str
    value: Value


def _brief(evidence: str) -> str:
    return f"{evidence[:100].rpartition(',')[0]}, …]" if len(evidence) > 120 and evidence.endswith("]") else evidence


def _has_fractions(value: Value) -> bool:
    return any(isinstance(number, Fraction) for number in numbers_in(value))


class Answer:
    """The answer to a query.

    `value` is plain Python: a number, a dict for a distribution or a record, a dict of arrays for a table.
    `status` is `exact`, `bounded`, `sampled`, `approximate`, `learned` or `unknown`.
    """

    query = ""
    model: str | None = None
    seconds = 0.0
    observed: Sequence[str] = ()
    notes: Sequence[str] = ()
    is_explained = False  # whether it prints with its steps
    find_witness: Callable[[], Witness | None] | None = None
    find_exact: Callable[[], Value] | None = None  # for an answer in floats whose fractions are dear
    _value: Any = None

    def __init__(
        self, result: Value, backend: str | None = None, status: str = "exact", derivation: Derivation | None = None
    ) -> None:
        self.result = result
        self.backend = backend
        self.status = status
        self.derivation = derivation

    @property
    def value(self) -> Any:
        if self._value is None:
            self._value = to_python(self.result)
        return self._value

    @cached_property
    def exact(self) -> Any:
        """The value with its fractions kept, or None if it cannot be had in fractions."""
        result = self.find_exact() if self.find_exact else self.result
        return to_python(result, exact=True) if _has_fractions(result) else None

    @property
    def error_bound(self) -> float | None:
        """The largest standard error of a sampled answer, or the bound of a bounded one."""
        errors = (x.error for x in numbers_in(self.result) if isinstance(x, Estimate) and x.error is not None)
        return max(errors, default=None)

    @cached_property
    def steps(self) -> Sequence[Step]:
        return self.derivation.steps() if self.derivation else ()

    @cached_property
    def titled_witness(self) -> Witness | None:
        return self.find_witness() if self.find_witness else None

    @property
    def witness(self) -> Any:
        """The counter-model or other example that shows the answer to be so, or None."""
        return self.titled_witness and to_python(self.titled_witness.value)

    @property
    def _shown_steps(self) -> Sequence[Step]:
        return self.steps if self.is_explained else ()

    @property
    def is_unknown(self) -> bool:
        return self.status == "unknown" and self.result is None

    @property
    def is_visual(self) -> bool:
        return getattr(self.derivation, "is_visual", False)

    @property
    def remark(self) -> str:
        """The standing evidence, and any status but exact."""
        remarks = [f"given {printable(', '.join(map(_brief, self.observed)))}"] if self.observed else []
        if self.status != "exact" and not self.is_unknown:
            remarks.append(f"{self.status} by {self.backend}" if self.backend else self.status)
        return "; ".join(remarks)

    def explain(self) -> str:
        """The derivation, step by step."""
        return "\n".join(text.steps(self.steps))

    def diagram(self, tables: bool = False) -> Any:
        """The answer drawn on its model, as a `graphviz.Digraph`; or a `Plot`, whose `figure()` is Matplotlib's."""
        if self.derivation is None:
            raise Error(f"`{self.query}` asks a model nothing, so there is nothing to draw")
        caption = textwrap.wrap(str(self).partition("\n")[0], 90, max_lines=4, placeholder=" …")
        return self.derivation.diagram(caption, tables)

    def to_json(self) -> dict[str, Any]:
        """The answer as `--json` prints it."""
        fields = {
            "query": self.query,
            "model": self.model,
            "backend": self.backend,
            "status": self.status,
            "value": to_json(self.result),
            "seconds": self.seconds,
        }
        extras = {
            "error_bound": to_json(self.error_bound),
            "exact": to_json(self.result, exact=True) if _has_fractions(self.result) else None,
            "observed": list(self.observed) or None,
            "witness": self.titled_witness and to_json(self.titled_witness.value),
            "notes": list(self.notes) or None,
            "steps": [{"text": s.text, "lines": list(s.lines), "table": to_json(s.table)} for s in self._shown_steps]
            or None,
        }
        return fields | {name: extra for name, extra in extras.items() if extra is not None}

    def to_numpy(self) -> Array:
        """The numbers in the order shown: a vector for a distribution, and rows by columns for a table."""
        from pmdsl.core.frames import to_numpy

        return to_numpy(self.result)

    def to_pandas(self) -> Any:
        """A `Series` for a distribution, a record or a list, and a `DataFrame` for a table or a list of records."""
        from pmdsl.core.frames import to_pandas

        return to_pandas(self.result)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.to_numpy(), dtype)

    def _repr_html_(self) -> str:
        from pmdsl.core import pictures

        return pictures.styled(pictures.illustrated(self, pictures.as_image))

    def __float__(self) -> float:
        return float(self.value)

    def __format__(self, spec: str) -> str:
        return format(self.value, spec) if spec else str(self)

    def __bool__(self) -> bool:
        if self.status == "unknown":
            raise LimitReached(f"`{self.query}` is unknown, which is neither true nor false")
        return bool(self.value)

    def __str__(self) -> str:
        is_unknown, remark = self.is_unknown, self.remark and f"  ({self.remark})"
        body = ["unknown"] if is_unknown else text.lines(self.result)
        query = printable(self.query)
        if body[0].startswith("  "):
            shown = [query + remark, *body]
        elif query in ("", body[0]):
            shown = [body[0] + remark]
        else:
            shown = [f"{query} {'is' if isinstance(self.result, bool) or is_unknown else '='} {body[0]}{remark}"]
        if self.titled_witness:
            block = text.lines(self.titled_witness.value)
            is_inline = not block[0].startswith("  ")
            title = f"  {self.titled_witness.title}:"
            shown += [f"{title} {block[0]}"] if is_inline else [title, *(f"  {line}" for line in block)]
        return "\n".join(
            [*shown, *(f"  note: {printable(note)}" for note in self.notes), *text.steps(self._shown_steps)]
        )

    def __repr__(self) -> str:
        return str(self)
