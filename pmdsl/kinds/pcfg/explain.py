"""What an answer about a sentence remembers, to show its chart and rules or to draw its trees."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import Any, NamedTuple

import numpy as np

from pmdsl.core.errors import count
from pmdsl.core.shapes import Step, Table
from pmdsl.core.text import number_text
from pmdsl.core.trees import Tree
from pmdsl.engines.parsing.chart import Chart, best_chart, total_chart
from pmdsl.kinds.pcfg.parser import END, Parse, Parser, Sentence

_MOST_SPANS, _MOST_SYMBOLS, _MOST_PARSES = 60, 5, 3
_HOW = {
    False: "CKY builds each phrase from shorter ones.",
    True: "Earley reads from the left, and builds only the phrases that the words so far leave room for.",
}


class Parsing(NamedTuple):
    """`query` is `parse`, `P`, `count` or `prefix`. `found` has the trees that the answer gives."""

    parser: Parser
    sentence: Sentence
    is_top_down: bool
    query: str
    found: Sequence[Parse] = ()

    @property
    def is_visual(self) -> bool:
        return bool(self.found)

    def steps(self) -> Sequence[Step]:
        parser, (words, codes) = self.parser, self.sentence
        if codes is None:
            return [Step(f"There is no parse: {parser.unknown_word(self.sentence).message}.")]
        texts = parser.grammar.texts
        unseen = [f'"{word}" as {texts[code]}' for word, code in zip(words, codes, strict=True) if texts[code] != word]
        steps = [Step("Read each word that the grammar lacks as its class.", unseen)] * bool(unseen)
        is_best = self.query == "parse"
        chart = (best_chart if is_best else total_chart)(parser.measures, codes, self.is_top_down)
        if self.query == "prefix":
            logs = parser.prefixes(chart)[0]
            rows = [
                (x, _chance(b - a), _chance(b))
                for x, (a, b) in zip(words, pairwise(logs), strict=True)
                if a > -math.inf
            ]
            table = Table.of_rows(["word", "given those before", "prefix"], rows)
            return [*steps, Step("Sum the trees that begin with the words so far, whatever follows.", table=table)]
        has = "the chance of its best tree" if is_best else "the sum over its trees"
        steps.append(Step(f"{_HOW[self.is_top_down]} In the chart, each symbol has {has}.", table=self._cells(chart)))
        if chart.log == -math.inf:
            return [*steps, Step(f"There is no parse: {parser.failure(self.sentence).message}.")]
        parses = self._parses(_MOST_PARSES + 1)
        steps += [self._product(parse, rank) for rank, parse in enumerate(parses[:_MOST_PARSES], 1)]
        if self.query == "P" and len(parses) > 1:
            terms = [_chance(parse.log) for parse in parses[:_MOST_PARSES]] + ["…"] * (len(parses) > _MOST_PARSES)
            steps.append(Step(f"The sentence's chance is the sum: {' + '.join(terms)} = {_chance(chart.log)}."))
        if self.query == "count":
            steps.append(Step("The same chart, with 1 in place of each probability, counts the trees."))
        return steps

    def diagram(self, caption: Sequence[str], tables: bool) -> Any:
        from pmdsl.kinds.pcfg import draw

        if self.query == "prefix" and (chart := self.parser.totals(self.sentence, self.is_top_down)):
            logs = self.parser.prefixes(chart)[1]
            if logs.max() > -math.inf:
                return draw.following([*self.parser.grammar.words, END], np.exp(logs - logs.max()), caption)
        if not (parses := self._parses(draw.MOST_TREES)):
            raise self.parser.failure(self.sentence)
        return draw.trees([(parse.tree, f"P = {_chance(parse.log)}") for parse in parses], caption)

    def _parses(self, most: int) -> Sequence[Parse]:
        return self.found[:most] or list(islice(self.parser.parses(self.sentence, self.is_top_down), most))

    def _cells(self, chart: Chart) -> Table:
        words, symbols = self.sentence.words, self.parser.grammar.symbols
        spans = sorted(islice(self._spans(chart), 20 * _MOST_SPANS), key=lambda span: self._order(*span[:2]))
        rows = []
        for start, end, logs in spans if len(spans) <= _MOST_SPANS else [*spans[: _MOST_SPANS - 1], spans[-1]]:
            found = (-logs).argsort(kind="stable")[: np.count_nonzero(logs > -math.inf)].tolist()
            cells = [f"{symbols[x]} {_chance(logs[x])}" for x in found[:_MOST_SYMBOLS]]
            more = [f"and {len(found) - _MOST_SYMBOLS:,} more"] * (len(found) > _MOST_SYMBOLS)
            shown = words[start:end] if end - start <= 6 else [*words[start : start + 3], "…", *words[end - 2 : end]]
            rows.append((f"{start + 1}..{end}", " ".join(shown), ", ".join(cells + more)))
        rows[-1:-1] = [("…", "", "")] * (len(spans) > _MOST_SPANS)
        return Table.of_rows(["span", "words", "symbols"], rows)

    def _order(self, start: int, end: int) -> tuple[int, int]:
        return (end, -start) if self.is_top_down else (end - start, start)

    def _spans(self, chart: Chart) -> Iterator[tuple[int, int, Any]]:
        for start in range(chart.length):
            logs = chart.logs(start, chart.layout.symbols).T
            yield from ((start, start + 1 + x, logs[x]) for x in np.flatnonzero(logs.max(axis=1) > -math.inf).tolist())

    def _product(self, parse: Parse, rank: int) -> Step:
        grammar = self.parser.grammar
        rows = [(grammar.text_of(rule), number_text(float(grammar.chances[rule]))) for rule in parse.rules]
        name = "The best tree" if rank == 1 else f"Tree {rank}"
        text = f"{name} multiplies {count(len(rows), 'rule')}, which gives {_chance(parse.log)}."
        return Step(text, [str(parse.tree)], Table.of_rows(["rule", "chance"], rows))


class Drawn(NamedTuple):
    """The trees of sampled sentences."""

    trees: Sequence[Tree]

    def steps(self) -> Sequence[Step]:
        text = "From the start symbol, replace each symbol by one of its rules, at random, until only words remain."
        return [Step(text, self.trees[:10])]

    def diagram(self, caption: Sequence[str], tables: bool) -> Any:
        from pmdsl.kinds.pcfg import draw

        return draw.trees([(tree, "") for tree in self.trees[: draw.MOST_TREES]], caption)


def _chance(log: float) -> str:
    return f"exp({log:.6g})" if -math.inf < log < -700 else number_text(math.exp(log))
