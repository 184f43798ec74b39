"""`score` for a model over time: each FASTA record, line, cell or group of rows is a sequence."""

from __future__ import annotations

from functools import lru_cache

from pmdsl.core.errors import Error
from pmdsl.core.labels import Value, base_of, is_number, loose, number_in
from pmdsl.core.series import Series
from pmdsl.core.terms import Op, Ref
from pmdsl.data import feeding
from pmdsl.data.cells import GAPS
from pmdsl.data.sheet import Rows, Sheet
from pmdsl.kinds.temporal.queries import MarkovChain
from pmdsl.kinds.temporal.sequences import Sorter

_BY = "if each row is a step, add `--by COLUMN` with the column that says which sequence it is in"


class Feeder(feeding.Feeder):
    def __init__(self, model: MarkovChain, sheet: Sheet, request: feeding.Request) -> None:
        super().__init__(model, sheet, request)
        self.process, names = model.process, list(model.process.streams)
        self._value = lru_cache(2**14)(self._read)
        matched = self.matched(names) if sheet.form == "table" else {}
        # What is predicted is given up to the present, and a plain chain has nothing else to be given.
        asked = set() if request.query == "predict" else set(map(base_of, request.named))
        if not asked and request.query in ("filter", "smooth", "viterbi"):
            asked = set(self.process.persistent)
        self.is_stepped = sheet.by is not None and request.query not in ("predict", "sample")
        self.places = {name: place for name, place in matched.items() if name not in asked}
        self.places = self.places or (matched if len(names) == 1 else {})
        if not self.places or request.column is not None or request.is_argument:
            reading = Sorter(self.process).reading()
            if request.column is None and reading in matched:
                self.places = {reading: matched[reading]}
            elif request.column is None and sheet.by is not None:
                raise Error(f"no column of {sheet.name} is called `{reading}`", hint="name it with `--column NAME`")
            else:
                place = self.text_column("sequences")
                self.places = {next((name for name, at in matched.items() if at == place), reading): place}
                if request.column is None and self.places.keys() & asked and len(names) > 1:
                    raise Error(f"no column of {sheet.name} is evidence", hint=f"give it a column `{reading}`")
        if sheet.form == "table":
            if sheet.by is None and not any(sheet.is_spaced[place] for place in self.places.values()):
                raise Error(f"no cell of {self.listed(self.places.values())} holds symbols set off by spaces", hint=_BY)
            self.tell(self.places.values(), matched, names)
        counters = [p for p, heading in enumerate(sheet.headings) if loose(heading) in ("step", "t")]
        self._counters = [p for p in counters if sheet.by not in (None, p) and p not in matched.values()]
        self.notes += [f"each sequence begins at step 1, whatever {self.listed(self._counters)} says"] * bool(
            self._counters
        )

    def case(self, rows: Rows, run: range) -> Value:
        if self.sheet.by is not None and rows.cell(self.sheet.by, run[0]) in GAPS:
            raise Error(f"this row has no `{self.sheet.headings[self.sheet.by]}`, so it is in no sequence")
        for place in self._counters:
            steps = [(row, number_in(rows.cell(place, row))) for row in run]
            if len({step - row for row, step in steps if is_number(step)}) > 1:
                hint = "give every step a row, with `?` for what is unknown"
                raise Error(f"the column `{self.sheet.headings[place]}` does not count up by 1", hint=hint)
        lists = {name: self._list(name, place, rows, run) for name, place in self.places.items()}
        if not any(map(len, lists.values())):
            raise Error("there is no sequence here")
        if self.request.is_argument:
            return next(iter(lists.values()))
        return tuple(term for name, items in lists.items() if len(items) for term in self._terms(name, items))

    def _list(self, name: str, place: int, rows: Rows, run: range) -> Series:
        if self.sheet.form == "fasta":
            return self.letters(rows, run[0])
        cells = rows.cell(place, run[0]).split() if self.sheet.by is None else [rows.cell(place, row) for row in run]
        return Series.of(cells if self.request.is_argument else [self._value(name, place, cell) for cell in cells])

    def _read(self, name: str, place: int, cell: str) -> Value:
        return self.sheet.value(place, cell, self.process.domain(name), self.context)

    def _terms(self, name: str, items: Series) -> list[Op]:
        if self.process.streams[name].role != "static":
            return [Op("=", (Ref(name), items))]
        domain = self.process.domain(name)
        known = [item for item in dict.fromkeys(items) if item is not None]
        places = [None if is_number(item) else domain.find_loosely(item) for item in known]
        own = [domain.own(x, name) if at is None else domain.labels[at] for x, at in zip(known, places, strict=True)]
        return [Op("=", (Ref(name), label)) for label in own]
