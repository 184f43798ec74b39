"""Trees in the Penn Treebank's brackets."""

from __future__ import annotations

import re

from pmdsl.core.context import Context
from pmdsl.core.errors import Error
from pmdsl.core.source import Source, Span
from pmdsl.core.trees import Node, Tree

# An opening bracket with its label, which may have arguments; a closing one, a comment or header line, or a word.
_TOKEN = re.compile(
    r"(\()\s*([^\s()]+\([^\s(),]+(?:, [^\s(),]+)*\)|[^\s()]*)|(\))|^[ \t]*(?:#|\*x\*|;;)[^\n]*|([^\s()]+)", re.MULTILINE
)


def read(source: Source, context: Context) -> tuple[Tree, ...]:
    """An outermost bracket with no label gets `ROOT`."""
    context.reserve(40 * len(source.text), f"reading {source.name}")
    trees: list[Tree] = []
    nodes: list[Node] = []
    depth = start = position = 0
    while token := _TOKEN.search(source.text, position):
        opening, label, closing, word = token.groups()
        position = token.end()
        if opening:
            if depth and (
                not label
                or (label == nodes[0].label and source.text[token.start() - 1] == "\n" and label in ("ROOT", "TOP"))
            ):
                hint = "a `)` may be missing in the tree before it; write a word that is a bracket as -LRB- or -RRB-"
                raise Error(
                    f"this bracket {'begins a tree inside another' if label else 'has no label'}",
                    Span(source, *token.span()),
                    hint,
                )
            start = start if depth else token.start()
            nodes.append(Node(depth, label or "ROOT"))
            depth += 1
        elif not depth and (closing or word):
            hint = "a `(` may be missing before it" if trees else "a tree is written `(S (NP dogs) (VP bark))`"
            raise Error(f"`{token[0][:40]}` stands outside any tree", Span(source, *token.span()), hint)
        elif closing:
            if not (depth := depth - 1):
                context.check()
                trees.append(Tree(nodes))
                nodes = []
        elif depth:
            # Inside a tree, what looked like a comment is a word, and more may follow it.
            found = re.compile(r"[^\s()]+").search(source.text, token.start()) if word is None else token
            assert found is not None
            nodes.append(Node(depth, found[0], True))
            position = found.end()
    if depth:
        raise Error("this tree is never closed", Span(source, start, start + 1), f"{depth} `)` would close it")
    if not trees:
        raise Error(f"{source.name} has no trees")
    return tuple(trees)
