"""Declare a query once, as a method of its kind's model.

The annotations say what each parameter takes: a `Formula`, a `Sentence` or term of logic, a `Variable`, `Evidence`,
`Data`, the `Parts` of a model, or a plain value.
The language's binding, help and completion are all read from the method.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from time import perf_counter
from typing import TYPE_CHECKING, Any, Concatenate, NamedTuple, ParamSpec, Protocol, TypeAlias, TypeVar, cast

from pmdsl.core import limits
from pmdsl.core.answer import Answer
from pmdsl.core.errors import LimitReached
from pmdsl.core.shapes import Step, weakest
from pmdsl.core.terms import Term

if TYPE_CHECKING:
    from pmdsl.evaluation.model import Model

Arguments = ParamSpec("Arguments")
Asked = TypeVar("Asked", bound="Model")
Made = TypeVar("Made", bound="Model")


class Columns(Protocol):
    """A table such as a pandas DataFrame."""

    @property
    def columns(self) -> Any: ...

    def __getitem__(self, name: Any, /) -> Any: ...


# From Python, a formula is its text or a dict of values, and a variable is its name.
Formula: TypeAlias = str | bool | Mapping[str, Any] | Term
Sentence: TypeAlias = str | bool | Term
Variable: TypeAlias = str | Term | Sequence[str | Term]
Evidence: TypeAlias = Formula | Sequence[Formula] | Columns | None
# A table, a list or a text; from Python also an array, a DataFrame or a dict of columns.
Data: TypeAlias = Any
# Variables, or rows such as `P(X | A = a)`.
Parts: TypeAlias = str | Term | Sequence[str | Term]


class Parameter(NamedTuple):
    name: str
    role: str
    is_repeated: bool
    is_required: bool
    is_named: bool = False


class Query:
    def __init__(self, method: Callable[..., Answer], shape: str, uses_evidence: bool) -> None:
        self.uses_evidence = uses_evidence
        self.name = method.__name__
        self.method = method
        self.shape = shape
        self.summary = inspect.cleandoc(method.__doc__ or "")
        self.takes_backend = "using" in method.__annotations__

    @functools.cached_property
    def _declared(self) -> dict[str, Parameter]:
        return {
            name: Parameter(
                name,
                str(p.annotation).split()[0],
                p.kind is p.VAR_POSITIONAL,
                p.default is p.empty,
                p.kind is p.KEYWORD_ONLY,
            )
            for name, p in inspect.signature(self.method).parameters.items()
            if name not in ("self", "using") and p.kind is not p.VAR_KEYWORD
        }

    @property
    def parameters(self) -> list[Parameter]:
        return [parameter for name, parameter in self._declared.items() if name != "given" and not parameter.is_named]

    @property
    def options(self) -> dict[str, Parameter]:
        """The query's own options, which are always written `name: value`."""
        return {name: parameter for name, parameter in self._declared.items() if name != "given" and parameter.is_named}

    @property
    def given(self) -> Parameter | None:
        return self._declared.get("given")

    @property
    def usage(self) -> str:
        shown = ", ".join(parameter.name + "…" * parameter.is_repeated for parameter in self.parameters)
        shown += "".join(
            f", {name}: {'n' if option.role == 'int' else '…'}" for name, option in self.options.items()
        ).removeprefix(", " * (not shown))
        given = self.given and ("variables…" if self.given.role == "Variable" else "evidence")
        return f"{self.name}({shown}{(' | ' if shown else 'given ') + given if given else ''})"

    def ask(self, model: Model, args: Sequence[Any], keywords: Mapping[str, Any]) -> Answer:
        started = perf_counter()
        try:
            answer = self.method(model, *args, **keywords)
        except MemoryError:
            raise LimitReached("this machine ran out of memory", hint="set --memory to what it has") from None
        except RecursionError:
            raise limits.too_deep() from None
        answer.query, answer.model = self.name, model.name
        if model.status != "exact":
            answer.status = weakest([answer.status, model.status])
            answer.notes = [
                *answer.notes,
                f"`{model.name}` was built from {model.status} numbers, whose error is not shown",
            ]
        if model.caveats and self.uses_evidence:
            answer.notes = [*answer.notes, *model.caveats]
        if model.standing and self.uses_evidence:
            answer.observed = list(model.standing)
        answer.seconds = perf_counter() - started
        return answer


def query(
    shape: str, uses_evidence: bool = True
) -> Callable[[Callable[Concatenate[Asked, Arguments], Answer]], Callable[Concatenate[Asked, Arguments], Answer]]:
    """Declare a query whose answer has this shape, and say if standing evidence has no bearing on it."""

    def declare(method: Callable[Concatenate[Asked, Arguments], Answer]) -> Callable[..., Answer]:
        declared = Query(method, shape, uses_evidence)

        @functools.wraps(method)
        def ask(self: Asked, *args: Any, **keywords: Any) -> Answer:
            self.context.start()
            return declared.ask(self, args, keywords)

        ask.query = declared  # type: ignore[attr-defined]
        return ask

    return declare


def maker(
    shape: str,
) -> Callable[[Callable[Concatenate[Asked, Arguments], Made]], Callable[Concatenate[Asked, Arguments], Made]]:
    """Declare a query that gives a model. From Python it returns the model itself."""

    def declare(method: Callable[Concatenate[Asked, Arguments], Made]) -> Callable[..., Made]:
        @functools.wraps(method)
        def answer(self: Asked, *args: Any, **keywords: Any) -> Answer:
            made = method(self, *args, **keywords)
            found = Answer(made, keywords.get("using"), derivation=_Making(made))
            found.notes = made.caveats
            return found

        ask = query(shape, uses_evidence=False)(answer)

        @functools.wraps(ask)
        def make(self: Asked, *args: Any, **keywords: Any) -> Made:
            return cast(Made, ask(self, *args, **keywords).result)

        return make

    return declare


class _Making(NamedTuple):
    model: Model

    def steps(self) -> Sequence[Step]:
        return self.model.origin()

    def diagram(self, caption: Sequence[str], tables: bool) -> Any:
        return self.model.diagram(tables)


def like(
    other: Any,
) -> Callable[[Callable[Concatenate[Asked, Arguments], Answer]], Callable[Concatenate[Asked, Arguments], Answer]]:
    """Declare a subclass's own way to answer a query, with the same help."""

    def declare(method: Callable[Concatenate[Asked, Arguments], Answer]) -> Callable[..., Answer]:
        method.__doc__ = other.__doc__
        return query(other.query.shape, other.query.uses_evidence)(method)

    return declare
