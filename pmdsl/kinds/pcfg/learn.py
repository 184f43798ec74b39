"""Learn a grammar from trees, by relative frequency."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from pmdsl.core import limits
from pmdsl.core.context import Context
from pmdsl.core.labels import Number
from pmdsl.core.trees import Tree
from pmdsl.kinds.pcfg.heads import head_of
from pmdsl.kinds.pcfg.model import Body, Grammar, Terminal
from pmdsl.kinds.pcfg.treebank import tidied
from pmdsl.variables.unseen import with_unseen

_SHORT_FRACTION = 1000

Counts = defaultdict[str, Counter[Body]]


class Refinement(NamedTuple):
    """`markov` is how many earlier children a long rule remembers, and `heads` how many head words are told apart."""

    parents: bool = False
    markov: int | None = None
    heads: int = 0


def learn(written: Sequence[Tree], refinement: Refinement, models_unseen: bool, context: Context) -> Grammar:
    trees: list[Tree] = []
    for tree in written:
        context.check("reading the trees", len(trees) / len(written))
        trees.append(tidied(tree))
    head_words = Counter(
        word
        for tree in (trees if refinement.heads else ())
        for place, word in enumerate(_head_words(tree, tree.children())[0])
        if place + 1 < len(tree.nodes) and not tree.nodes[place].is_word and not tree.nodes[place + 1].is_word
    )
    lexicalised = {word for word, _ in head_words.most_common(refinement.heads)} - {""}
    counts: Counts = defaultdict(Counter, {"{start}": Counter()})
    for done, tree in enumerate(trees):
        context.check("counting the rules", done / len(trees))
        for head, body in _rules(tree, refinement, lexicalised):
            counts[head][body] += 1
    if len(counts["{start}"]) == 1:
        root = str(next(iter(counts.pop("{start}")))[0])
        counts = defaultdict(Counter, {root: counts[root]} | counts)
    weights = {head: {body: float(count) for body, count in own.most_common()} for head, own in counts.items()}
    if models_unseen:
        _spread_over_unseen(weights, lexicalised, context)

    def share(weight: float, total: float) -> Number:
        return Fraction(int(weight), int(total)) if total < _SHORT_FRACTION and not models_unseen else weight / total

    totals = {head: sum(own.values()) for head, own in weights.items()}
    rules = {head: {body: share(weight, totals[head]) for body, weight in own.items()} for head, own in weights.items()}
    return Grammar.of("Treebank", rules)


def _head_words(tree: Tree, children: Sequence[Sequence[int]]) -> tuple[list[str], list[int]]:
    """Each node's head word, and which of its children has it."""
    nodes = tree.nodes
    words, places = [node.label * node.is_word for node in nodes], [0] * len(nodes)
    for place in reversed(range(len(nodes))):
        if own := children[place]:
            places[place] = head_of(nodes[place].label, [nodes[child].label for child in own]) if own[1:] else 0
            words[place] = words[own[places[place]]]
    return words, places


def _rules(tree: Tree, refinement: Refinement, lexicalised: Container[str]) -> Iterator[tuple[str, Body]]:
    """What refines a symbol goes in braces, so that trees leave it out."""
    nodes, children = tree.nodes, tree.children()
    words, heads = _head_words(tree, children) if refinement.heads else ([""] * len(nodes), [0] * len(nodes))

    def symbol(place: int, parent: str) -> str | Terminal:
        _, label, is_word = nodes[place]
        if is_word:
            return Terminal(label)
        is_tag = len(children[place]) == 1 and nodes[place + 1].is_word
        marks = [f"in {parent}"] * bool(refinement.parents and parent and not is_tag)
        marks += [f'"{words[place]}"'] * (words[place] in lexicalised)
        return f"{label}{{{' '.join(marks)}}}" if marks else label

    names = {0: str(symbol(0, ""))}
    yield "{start}", (names[0],)
    for place, node in enumerate(nodes):
        if node.is_word:
            continue
        body = [symbol(child, node.label) for child in children[place]]
        names |= {child: part for child, part in zip(children[place], body, strict=True) if isinstance(part, str)}
        head, done = names[place], 0
        while refinement.markov is not None and len(body) - done > 2:
            earlier = [nodes[x].label for x in children[place][max(done + 1 - refinement.markov, 0) : done + 1]]
            is_owed = words[place] in lexicalised and heads[place] > done
            marks = ["rest of", names[place], *["after"] * bool(earlier), *earlier, *["with its head"] * is_owed]
            rest = "{" + " ".join(marks) + "}"
            yield head, (body[done], rest)
            head, done = rest, done + 1
        yield head, tuple(body[done:])


def _spread_over_unseen(weights: dict[str, dict[Body, float]], lexicalised: Container[str], context: Context) -> None:
    """Share each tag's weight of single words among the classes of unseen words too, and among words of other tags."""
    seen = [
        (body[0].text, head, weight)
        for head, own in weights.items()
        for body, weight in own.items()
        if len(body) == 1 and isinstance(body[0], Terminal) and body[0].text not in lexicalised
    ]
    if not seen:
        return
    words, tags = ({name: at for at, name in enumerate(dict.fromkeys(row[x] for row in seen))} for x in (0, 1))
    limits.require(len(words) * len(tags), limits.TABLE_CELLS, "cells in a table")
    counts = np.zeros((len(words), len(tags)))
    for word, tag, weight in seen:
        counts[words[word], tags[tag]] = weight
    classes, smoothed = with_unseen(list(map(str, words)), counts, context)
    smoothed *= counts.sum(axis=0) / smoothed.sum(axis=0)
    bodies = [(Terminal(str(word)),) for word in [*words, *classes]]
    for name, column in zip(tags, smoothed.T, strict=True):
        weights[str(name)] |= {bodies[word]: float(column[word]) for word in np.flatnonzero(column).tolist()}
