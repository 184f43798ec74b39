"""Estimate a grammar's probabilities: by counting in trees, or by inside-outside on sentences."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pmdsl.core.arrays import Flags, Floats
from pmdsl.core.errors import Error, ImpossibleEvidence, Unsupported, unknown
from pmdsl.core.labels import Value
from pmdsl.core.trees import Tree
from pmdsl.engines.em import Climb, Learner, best_climb, climb
from pmdsl.engines.parsing.chart import total_chart
from pmdsl.engines.parsing.measures import Measures
from pmdsl.engines.parsing.outside import Uses
from pmdsl.kinds.pcfg.model import Terminal, local_rules
from pmdsl.kinds.pcfg.parser import Parser, Sentence
from pmdsl.kinds.pcfg.treebank import items_in, tidied, trees_in

# A rule that EM has driven this low becomes 0, so that charts can stay in floats.
_FAINT = 1e-40


class _Rules(Learner[Floats, Floats]):
    def __init__(self, parser: Parser, is_kept: Flags, smoothing: float) -> None:
        self.parser = parser
        self.heads = np.array(parser.grammar.heads)
        self.is_kept = is_kept[self.heads]
        self.added = smoothing * (parser.grammar.chances > 0)
        self.counted: Floats | None = None
        self.sentences: Counter[tuple[int, ...]] = Counter()

    def expect(self, numbers: Floats) -> tuple[float, Floats]:
        if self.counted is not None:
            with np.errstate(divide="ignore"):
                return float(self.counted[self.counted > 0] @ np.log(numbers[self.counted > 0])), self.counted
        uses, log = Uses(Measures(self.parser.layout, numbers, self.parser.context)), 0.0
        for words, times in self.sentences.items():
            chart = total_chart(uses.measures, words, False)
            if chart.log == -math.inf:
                raise ImpossibleEvidence("a sentence has no parse")
            uses.add(chart, times)
            log += times * chart.log
        return log, uses.of_rules(len(numbers))

    def maximise(self, numbers: Floats, sums: Floats) -> Floats:
        totals = np.bincount(self.heads, sums + self.added)[self.heads]
        shares = (sums + self.added) / np.where(totals > 0, totals, 1)
        return np.where((totals > 0) & ~self.is_kept, shares * (shares > _FAINT), numbers)

    def scattered(self, numbers: Floats, random: np.random.Generator) -> Floats:
        return self.maximise(numbers, random.exponential(size=len(numbers)) * (numbers > 0))


def fit(
    parser: Parser, data: Value, kept: Sequence[str], options: Mapping[str, Any]
) -> tuple[Climb[Floats, Floats], str]:
    """The run, and the name of its method."""
    grammar, context = parser.grammar, parser.context
    for symbol in (symbol for symbol in kept if symbol not in grammar.symbols):
        raise unknown("symbol", symbol, grammar.symbols)
    learner = _Rules(parser, np.array([symbol in kept for symbol in grammar.symbols]), options["smoothing"])
    items = items_in(data)
    if isinstance(data, str) and not _is_tree(data, parser):
        items = [line for line in data.splitlines() if line.strip()]
    if not items:
        raise Error("there are no sentences here")
    if all(_is_tree(item, parser) for item in items):
        learner.counted = _counted(parser, trees_in(items, context))
        run = climb(learner, grammar.chances, 1, 0, context)
        run.is_converged = True
        return run, "counting"
    sentences = list(map(parser.sentence, items))
    learner.sentences.update(tuple(sentence.codes or ()) for sentence in sentences)
    _require_parses(parser, sentences)
    tolerance, random = (
        options["tolerance"] * sum(len(x.words) for x in sentences),
        np.random.default_rng(options["seed"]),
    )
    arguments = options["iterations"], tolerance, options["restarts"], random, context
    return best_climb(learner, grammar.chances, *arguments), "inside-outside"


def _is_tree(item: Value, parser: Parser) -> bool:
    """A sentence may begin with a bracket too, but that is then a word of the grammar."""
    first = item.split()[:1] if isinstance(item, str) else []
    return isinstance(item, Tree) or (bool(first) and first[0][0] == "(" and first[0] not in parser.grammar.words)


def _require_parses(parser: Parser, sentences: Sequence[Sentence]) -> None:
    checked = set()
    for number, sentence in enumerate(sentences, 1):
        if (words := tuple(sentence.words)) not in checked:
            checked.add(words)
            if not (chart := parser.totals(sentence, False)) or chart.log == -math.inf:
                cause = parser.failure(sentence)
                raise ImpossibleEvidence(f"sentence {number:,} has no parse: {cause.message}", hint=cause.hint)


def _counted(parser: Parser, trees: Sequence[Tree]) -> Floats:
    grammar, known = parser.grammar, set(parser.grammar.symbols)
    if grammar.shown != list(grammar.symbols):
        hint = "fit it to sentences, or learn it afresh with `learn_pcfg`"
        raise Unsupported(
            "trees do not show what this grammar has in braces, so its rules cannot be counted", hint=hint
        )
    numbers = {(grammar.symbols[head], grammar.body(rule)): rule for rule, head in enumerate(grammar.heads)}
    counts = np.zeros(len(grammar.heads))
    for number, tree in enumerate(trees, 1):
        parser.context.check()
        for head, parts in local_rules(tidied(tree, known)):
            body = tuple(x if isinstance(x, str) else Terminal(parser.own_word(x.text)) for x in parts)
            if (head, body) not in numbers:
                text = " ".join(part if isinstance(part, str) else f'"{part.text}"' for part in body) or "ε"
                hint = "`learn_pcfg(trees)` takes the rules from the trees"
                raise Error(f"tree {number:,} uses `{head} -> {text}`, which is not a rule of the grammar", hint=hint)
            counts[numbers[head, body]] += 1
    return counts
