"""What a kind of model offers to `score`: its package's module `scoring` has a `Feeder`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

from pmdsl.core.arrays import Flags, Floats, Ints
from pmdsl.core.context import Context
from pmdsl.core.errors import Error, listing, nearest
from pmdsl.core.labels import Domain, Value
from pmdsl.core.series import Series
from pmdsl.core.source import Source
from pmdsl.data import fasta
from pmdsl.data.sheet import Rows, Sheet


class Request(NamedTuple):
    """One call of a query. `named` are the variables that it mentions, and `column` is the one chosen to be read.

    With `is_argument` a case is the query's first argument, and otherwise its evidence.
    """

    query: str
    named: Collection[str]
    column: str | None
    is_argument: bool
    is_short: bool


class Batch(NamedTuple):
    """Rows that give a query the same are of one kind. Each kind has a row of `numbers`, if it `is_done`.

    The others go one by one. So do the rows whose kind is -1, which are not alike.
    """

    kinds: Ints
    numbers: Floats
    is_done: Flags


class Feeder(ABC):
    """Turns rows into what one call of a query takes. `notes` say which columns it uses."""

    backend: str | None = None  # in place of `auto`, whose choice depends on what ran before
    needs_kernels = True
    blank: Value = None  # a case with nothing known, if its answer has every column that any other's has
    is_stepped = False  # whether a list in an answer has an item for each row of the case
    has_fixed_labels = True  # whether each label of a distribution can have a column

    def __init__(self, model: Any, sheet: Sheet, request: Request) -> None:
        self.model, self.sheet, self.request = model, sheet, request
        self.context: Context = model.context
        self.notes: list[str] = []

    @abstractmethod
    def case(self, rows: Rows, run: range) -> Value:
        """What these rows of a chunk give the query."""

    def prepare(self, terms: Callable[[], tuple[list[Value], list[Value]]]) -> bool:
        """Get ready to answer whole chunks, if the call allows it. `terms` gives its arguments and evidence."""
        return False

    def answers(self, rows: Rows) -> Batch:
        """After `prepare`: the answers to a whole chunk."""
        raise NotImplementedError

    def matched(self, names: Sequence[str]) -> dict[str, int]:
        """The column of each of these variables that has one."""
        found, variables = dict[str, int](), Domain(names)
        for place, heading in enumerate(self.sheet.headings):
            if (at := variables.find_loosely(heading)) is not None and found.setdefault(names[at], place) != place:
                raise Error(f"the columns `{self.sheet.headings[found[names[at]]]}` and `{heading}` name one variable")
        return found

    def tell(self, used: Collection[int], matched: dict[str, int], names: Sequence[str]) -> None:
        """Say what becomes of each column, and point out a heading that may be misspelt."""
        asked = [place for place in matched.values() if place not in used]
        others = [p for p, heading in enumerate(self.sheet.headings) if heading and p not in [*used, *asked]]
        self.notes.append(f"evidence: {self.listed(used)}")
        self.notes += [f"not evidence, as the query names it: {self.listed(asked)}"] * bool(asked)
        self.notes += [f"passed through: {self.listed(others)}"] * bool(others)
        left = [name for name in names if name not in matched]
        for heading in (self.sheet.headings[place] for place in others[:100]):
            if close := nearest(heading, left):
                self.notes.append(f"the column `{heading}` is not used; if it means `{close}`, rename it")

    def listed(self, places: Collection[int]) -> str:
        return listing([f"`{self.sheet.headings[place]}`" for place in places if self.sheet.headings[place]], most=40)

    def text_column(self, what: str) -> int:
        """The one column that holds each sentence or sequence."""
        if self.request.column is not None:
            return self.sheet.place_of(self.request.column)
        spaced = [place for place, is_spaced in enumerate(self.sheet.is_spaced) if is_spaced]
        if len(self.sheet.headings) > 1 and len(spaced) != 1:
            hint = f"add `--column NAME`; the columns are {self.listed(range(len(self.sheet.headings)))}"
            raise Error(f"it is not clear which column of {self.sheet.name} holds the {what}", hint=hint)
        return spaced[0] if spaced else 0

    def letters(self, rows: Rows, row: int) -> Series:
        """The sequence of a FASTA record."""
        found = fasta.read(Source(self.sheet.name, f">\n{rows.cell(1, row)}"), self.context)
        assert isinstance(found, Series)
        return found


class SentenceFeeder(Feeder):
    """For a model of language: each line, or each cell of one column, is a text."""

    has_fixed_labels = False

    def __init__(self, model: Any, sheet: Sheet, request: Request) -> None:
        super().__init__(model, sheet, request)
        if sheet.by is not None:
            raise Error("`--by` is for models over time", hint="here each row holds a whole sentence")
        self.place = self.text_column("sentences")
        self.notes = [f"sentences: {self.listed([self.place])}"] * (sheet.form == "table")

    def case(self, rows: Rows, run: range) -> Value:
        if self.sheet.form == "fasta":
            return self.letters(rows, run[0])
        if not (text := rows.cell(self.place, run[0])):
            raise Error("there is no sentence here")
        return text
