"""Parse sentences in a grammar's own words and symbols."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pmdsl.core import limits
from pmdsl.core.arrays import Floats
from pmdsl.core.context import Context
from pmdsl.core.errors import Error, ImpossibleEvidence, listing, nearest
from pmdsl.core.labels import Value, is_number, label_text
from pmdsl.core.operations import describe
from pmdsl.core.shapes import Record
from pmdsl.core.trees import BRACKETS, Tree
from pmdsl.engines.parsing.chart import Chart, best_chart, total_chart
from pmdsl.engines.parsing.layout import Layout
from pmdsl.engines.parsing.measures import Measures
from pmdsl.engines.parsing.ranking import ranked
from pmdsl.kinds.pcfg.model import Grammar, words_in
from pmdsl.variables.unseen import ANY_WORD, classes_of

END = "</s>"
_MOST_WORDS_SEARCHED = 20_000
_OTHER_SPELLING = BRACKETS | {name: bracket for bracket, name in BRACKETS.items()}


class Sentence(NamedTuple):
    """`codes` is None if the grammar lacks one of the words."""

    words: list[str]
    codes: list[int] | None


class Parse(NamedTuple):
    rules: list[int]
    tree: Tree
    chance: float
    log: float

    @property
    def record(self) -> Record:
        return Record.of({"tree": self.tree, "P": self.chance, "logP": self.log})


def words_of(sentence: Value) -> list[str]:
    if isinstance(sentence, str):
        return sentence.words if isinstance(sentence, Tree) else words_in(sentence)
    sentence = sentence.tolist() if hasattr(sentence, "tolist") else sentence
    items = sentence if isinstance(sentence, tuple | list | range) else [sentence]
    for item in items:
        if not isinstance(item, str | bool | np.integer) and not is_number(item):
            raise Error(f"a sentence is text or a list of words, and this has {describe(item)}")
    return words_in(" ".join(map(label_text, items)))


class Parser:
    def __init__(self, grammar: Grammar, context: Context) -> None:
        self.grammar = grammar
        self.context = context
        sizes = len(grammar.symbols), len(grammar.words)
        context.reserve(600.0 * len(grammar.heads), "the grammar")
        self.layout = Layout(*sizes, grammar.heads, grammar.bodies, grammar.chances > 0, context)
        self.measures = Measures(self.layout, grammar.chances, context)

    def sentence(self, value: Value) -> Sentence:
        words = words_of(value)
        limits.require(len(words), limits.SENTENCE, "words in a sentence")
        codes = list(map(self._code, words))
        return Sentence(words, None if -1 in codes else codes)

    def parses(self, sentence: Sentence, is_top_down: bool) -> Iterator[Parse]:
        """From the best down."""
        chart = None if sentence.codes is None else best_chart(self.measures, sentence.codes, is_top_down)
        for rules in ranked(chart) if chart and chart.log > -math.inf else ():
            chances = self.grammar.chances[rules].tolist()
            log = math.fsum(map(math.log, chances))
            yield Parse(rules, self.grammar.tree(rules, sentence.words), math.prod(chances), log)

    def totals(self, sentence: Sentence, is_top_down: bool) -> Chart | None:
        return None if sentence.codes is None else total_chart(self.measures, sentence.codes, is_top_down)

    def prefixes(self, chart: Chart) -> tuple[list[float], Floats]:
        """The log chance of each beginning, from no words to all; and of all of them and then each word, or the end."""
        logs, nexts = [math.log(self.mass) if self.mass else -math.inf], self._prefixes.nexts(chart)
        logs += [float(next(nexts)[word - self.layout.size]) for word in chart.words[:-1]]
        return logs, np.append(next(nexts), chart.log)

    @cached_property
    def mass(self) -> float:
        """The chance that the start symbol comes to a finite tree."""
        return float(self.measures.totals[self.layout.symbols[0]])

    def own_word(self, word: str) -> str:
        """What the grammar reads a word as."""
        return word if (code := self._code(word)) < 0 else self.grammar.texts[code]

    def unknown_word(self, sentence: Sentence, is_hinted: bool = True) -> ImpossibleEvidence:
        place = next(place for place, word in enumerate(sentence.words) if self._code(word) < 0)
        word, known = sentence.words[place], self.grammar.words
        if (bare := word.strip(".,;:!?\"'()")) in known:
            hint: str | None = f'a sentence is split at spaces only, so put one between "{bare}" and its punctuation'
        else:
            close = nearest(word, known) if is_hinted and len(known) <= _MOST_WORDS_SEARCHED else None
            hint = close and f'did you mean "{close}"?'
        return ImpossibleEvidence(f'the grammar does not have word {place + 1}, "{word}"', hint=hint)

    def failure(self, sentence: Sentence) -> ImpossibleEvidence:
        """Why a sentence has no parse, with anything odd about the grammar."""
        error = self._stuck(sentence)
        error.hint = "; ".join(filter(None, [error.hint, *self.grammar.oddities])) or None
        return error

    def _stuck(self, sentence: Sentence) -> ImpossibleEvidence:
        """The first word that nothing could have led to."""
        if sentence.codes is None:
            return self.unknown_word(sentence)
        if not self.layout.is_productive[self.layout.symbols[0]]:
            start, hint = self.grammar.symbols[0], "each of its rules leads to a symbol that never ends in words"
            return ImpossibleEvidence(f"the start symbol `{start}` has no finite tree", hint=hint)
        words, chart = sentence.words, total_chart(self.measures, sentence.codes, False)
        for place, following in enumerate(self._prefixes.nexts(chart)):
            if place == len(words) or following[sentence.codes[place]] == -math.inf:
                break
        likeliest = (-following).argsort(kind="stable")[: np.count_nonzero(following > -math.inf)]
        choices = listing([f'"{self.grammar.texts[word]}"' for word in likeliest.tolist()], "or", 6)
        before = f'after "{"… " * (place > 8)}{" ".join(words[max(place - 8, 0) : place])}"' if place else "first"
        hint = f"what can come there is {choices}" if choices else "the sentence can only end there"
        if place == len(words):
            return ImpossibleEvidence(f"the sentence cannot {'end ' + before if place else 'be empty'}", hint=hint)
        return ImpossibleEvidence(f'word {place + 1}, "{words[place]}", cannot come {before}', hint=hint)

    @cached_property
    def _prefixes(self) -> Any:
        from pmdsl.engines.parsing.prefixes import Prefixes

        return Prefixes(self.measures)

    def _code(self, word: str) -> int:
        known = self.grammar.words
        if word in known or _OTHER_SPELLING.get(word) in known:
            return known[word if word in known else _OTHER_SPELLING[word]]
        return next(known[x] for x in reversed(list(classes_of(word))) if x in known) if ANY_WORD in known else -1
