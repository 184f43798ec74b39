"""`score` for a grammar: each line or cell is a sentence."""

from __future__ import annotations

from pmdsl.core.labels import Value
from pmdsl.data.feeding import SentenceFeeder
from pmdsl.data.sheet import Rows


class Feeder(SentenceFeeder):
    def case(self, rows: Rows, run: range) -> Value:
        """A word that the grammar lacks is an error, since a bare 0 would hide it among the ungrammatical."""
        text, parser = super().case(rows, run), self.model._parser
        if (sentence := parser.sentence(text)).codes is None:
            raise parser.unknown_word(sentence)
        return text
