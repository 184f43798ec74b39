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
from pmdsl.core.shapes import Record
from pmdsl.core.source import Source
from pmdsl.core.trees import Node, Tree
from pmdsl.kinds.pcfg.parser import Parser

_WRAPPERS = ("ROOT", "TOP")
_TRACE = "-NONE-"


def items_in(data: Value) -> list[Value]:
    """The sentences or trees, from one or from a list of them, with each of NLTK's trees made one of ours."""
    data = data.tolist() if hasattr(data, "tolist") else data
    items = data if isinstance(data, tuple | list) and not hasattr(data, "label") else [data]
    return [_from_nested(item) if hasattr(item, "label") else item for item in items]


def _from_nested(root: Value) -> Tree:
    nodes, pending = [], [(0, root)]
    while pending:
        depth, part = pending.pop()
        is_word = not hasattr(part, "label")
        nodes.append(Node(depth, str(part if is_word else part.label()) or "ROOT", is_word))
        pending += [] if is_word else [(depth + 1, child) for child in reversed(part)]
    return Tree(nodes)


def trees_in(data: Value, context: Context) -> list[Tree]:
    from pmdsl.data import penn

    trees: list[Tree] = []
    for number, item in enumerate(items_in(data), 1):
        if not isinstance(item, str):
            hint = 'read a treebank, or write each tree as text, such as "(S (NP dogs) (VP bark))"'
            raise Error(f"expected trees, and item {number:,} is {describe(item)}", hint=hint)
        trees += [item] if isinstance(item, Tree) else penn.read(Source(f"<tree {number}>", item), context)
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
    """Only a label in capitals has function tags, so `Proper-Noun` and `S|<NP-VP>` stay whole."""
    return tagged[1] if (tagged := re.match(r"([A-Z][A-Z0-9$]*)[-=]", label)) else label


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
