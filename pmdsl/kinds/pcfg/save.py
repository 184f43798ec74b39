"""Spell a grammar as `.pm` statements."""

from __future__ import annotations

import re
from collections.abc import Sequence

from pmdsl.core.source import NOWHERE
from pmdsl.kinds.pcfg.model import Grammar, Terminal
from pmdsl.syntax import spell, tree, words

_WITH_ARGUMENTS = re.compile(r"(\w+)\((\w+(?:, \w+)*)\)")


def statements(grammar: Grammar, only: Sequence[str]) -> list[tree.Statement]:
    return [
        tree.Production(
            NOWHERE,
            _symbol(symbol),
            [
                (list(map(_symbol, grammar.body(rule))), spell.number(grammar.written[rule]))
                for rule in range(grammar.firsts[head], grammar.firsts[head + 1])
            ],
        )
        for head, symbol in enumerate(grammar.symbols)
        if symbol in only or not only
    ]


def _symbol(part: str | Terminal) -> tree.Expression:
    if isinstance(part, Terminal):
        return tree.String(NOWHERE, part.text)
    if call := _WITH_ARGUMENTS.fullmatch(part):
        name, arguments = call[1], call[2].split(", ")
        if all(words.is_plain_name(x) and x not in words.STATEMENT_WORDS for x in (name, *arguments)):
            return spell.call(name, list(map(spell.word, arguments)))
    return spell.word(part)
