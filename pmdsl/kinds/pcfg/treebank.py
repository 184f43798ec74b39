"""Trees as data: tidy them, and score parses against them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Container, Sequence
from functools import cache

from pmdsl.core.context import Context
from pmdsl.core.errors import Error
from pmdsl.core.labels import Value
from pmdsl.core.operations import describe
from pmdsl.core.series import Series
from pmdsl.core.shapes import Record
from pmdsl.core.source import Source
from pmdsl.core.trees import Node, Tree
from pmdsl.kinds.pcfg.parser import Parser

_WRAPPERS = ("ROOT", "TOP")
_TRACE = "-NONE-"


def trees_in(data: Value, context: Context) -> list[Tree]:
    from pmdsl.data import penn

    trees: list[Tree] = []
    for number, item in enumerate(data if isinstance(data, tuple | list | Series) else [data], 1):
        # NLTK's trees print as brackets too.
        if not isinstance(item, str) and not hasattr(item, "pformat"):
            hint = 'read a treebank, or write each tree as text, such as "(S (NP dogs) (VP bark))"'
            raise Error(f"expected trees, and item {number:,} is {describe(item)}", hint=hint)
        trees += [item] if isinstance(item, Tree) else penn.read(Source(f"<tree {number}>", str(item)), context)
    if not trees:
        raise Error("there are no trees here")
    return trees


def tidied(tree: Tree, known: Container[str] = ()) -> Tree:
    """Without traces, and with each label cut at its function tags unless it is `known`."""
    nodes = tree.nodes
    if _TRACE in tree:
        children, is_gone = tree.children(), [False] * len(nodes)
        for place in reversed(range(1, len(nodes))):
            is_gone[place] = bool(children[place]) and all(is_gone[child] for child in children[place])
            for gone in [place, *children[place]] if nodes[place].label == _TRACE else ():
                is_gone[gone] = True
        nodes = [node for node, gone in zip(nodes, is_gone, strict=True) if not gone]
    return Tree([x if x.is_word or x.label in known else Node(x.depth, _category(x.label)) for x in nodes])


@cache
def _category(label: str) -> str:
    return label if label[0] in "-=" else re.split("[-=]", label)[0]


def score(parser: Parser, trees: Sequence[Tree], is_top_down: bool) -> Record:
    """A sentence with no parse has no brackets, and so lowers the recall."""
    right = found = wanted = unparsed = 0
    known = set(parser.grammar.shown)
    report, parser.context.progress = parser.context.progress, None
    try:
        for done, tree in enumerate(trees):
            if report:
                report("parsing the sentences", done / len(trees))
            reference = tidied(tree, known)
            parse = next(parser.parses(parser.sentence(reference), is_top_down), None)
            own, theirs = _brackets(parse.tree) if parse else Counter(), _brackets(reference)
            right, found, wanted = right + (own & theirs).total(), found + own.total(), wanted + theirs.total()
            unparsed += parse is None
    finally:
        parser.context.progress = report
    if not wanted:
        raise Error("these trees have no phrases to score", hint="a word's own tag does not count as one")
    shares = {"precision": right / max(found, 1), "recall": right / wanted, "F1": 2 * right / (found + wanted)}
    return Record.of({**shares, "sentences": len(trees), "unparsed": unparsed})


def _brackets(tree: Tree) -> Counter[tuple[str, int, int]]:
    """The labelled spans, apart from the words' own tags and a wrapper round the whole."""
    nodes, children = tree.nodes, tree.children()
    return Counter(
        (nodes[place].label, start, end)
        for place, start, end in tree.spans()
        if start < end
        and not (len(children[place]) == 1 and nodes[place + 1].is_word)
        and not (place == 0 and nodes[0].label in _WRAPPERS)
    )
