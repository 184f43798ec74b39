"""NLTK's `.cfg` and `.pcfg`."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import numpy as np

from pmdsl.core import files
from pmdsl.core.context import Context
from pmdsl.core.distributions import FLOAT_MISS, MOST_MISS
from pmdsl.core.errors import Error
from pmdsl.core.labels import Number
from pmdsl.core.source import Source
from pmdsl.kinds.pcfg.model import Body, Grammar, Terminal, body_of

_RULE = re.compile(r"(\S+?)\s*(?:->|→|::=)(.*)")
# The Penn Treebank has the tag #. Any other line that starts so is a comment.
_HASH_RULE = re.compile(r"""# -> (['"])\S+\1\s*(\[|$)""")
_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|\[[^\]]*\]|\||[^\s|\[\]'"]+|\S""")
_NUMBER = re.compile(r"\[\s*((?:\d+(?:[.,]\d*)?|\.\d+)(?:[eE][-+]?\d{1,3})?)\s*\]")
_PLAIN_SYMBOL = re.compile(r"(?!.*->|ε\Z)[\w/][\w/^<>-]*")
_ORIGINAL = re.compile(r'# pmdsl_name (\S+) ("(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-f]{4})*")')
_HEADER = re.compile(r"%\s*start\s+(\S+)(?:\s+#.*)?|Grammar with \d+ productions \(start state = (\S+)\)")


def read(path: Path, context: Context) -> Grammar:
    source = files.foreign_text(str(path), files.read_bytes(path))
    originals: dict[str, str] = {name: json.loads(text) for name, text in _ORIGINAL.findall(source.text)}
    lines: dict[str, list[tuple[int, str]]] = {}
    start: tuple[str, int] | None = None
    for number, line in _lines(source):
        if header := _HEADER.fullmatch(line):
            start = header[1] or header[2], number
        elif (rule := _RULE.match(line)) and (line[0] != "#" or _HASH_RULE.match(line)):
            if "[" in rule[1]:
                raise Error("this symbol has features, and a feature grammar is not read", source.line(number))
            lines.setdefault(rule[1], []).append((number, rule[2]))
        elif line[0] != "#":
            raise Error(
                "this is not a rule", source.line(number), "a rule is written `S -> NP VP [0.7] | 'word' [0.3]`"
            )
    if not lines:
        raise Error(f"{source.name} has no rules")
    if start and start[0] not in lines:
        raise Error(f"the start symbol `{start[0]}` has no rule", source.line(start[1]))

    def part(token: str) -> str | Terminal:
        text = originals.get(token, token if token in lines or token[0] not in "'\"" else token[1:-1])
        return text if token in lines or token[0] not in "'\"" else Terminal(text)

    rules: dict[str, dict[Body, Number]] = {}
    for head in dict.fromkeys([*([start[0]] if start else []), *lines]):
        context.check()
        found = [
            (body_of(part(x) for x in tokens if x in lines or x != "ε"), chance, number)
            for number, text in lines[head]
            for tokens, chance in _alternatives(text, "#" in lines, source, number)
        ]
        rules[originals.get(head, head)] = _chances(head, found, source)
    return Grammar.of(files.model_name(path), rules)


def _lines(source: Source) -> Iterator[tuple[int, str]]:
    """With those that go on joined. A line goes on after a backslash, or into one that starts with a bar."""
    first, pieces = 0, list[str]()
    for number, line in enumerate(map(str.strip, source.text.split("\n")), 1):
        if line and pieces and pieces[0][0] != "#" and (pieces[-1].endswith("\\") or line.startswith("|")):
            pieces[-1:] = pieces[-1].removesuffix("\\"), line
        elif line:
            yield from [(first, " ".join(pieces))] * bool(pieces)
            first, pieces = number, [line]
    yield from [(first, " ".join(pieces))] * bool(pieces)


def _alternatives(
    text: str, is_hash_a_symbol: bool, source: Source, line: int
) -> Iterator[tuple[list[str], float | None]]:
    tokens: list[str] = []
    chance = None
    for token in _TOKEN.findall(text):
        if token[0] == "#" and not (is_hash_a_symbol and token == "#"):
            break
        if token == "|":
            yield tokens, chance
            tokens, chance = [], None
        elif chance is not None:
            raise Error(f"`{token[:40]}` comes after a probability", source.line(line), "a `|` may be missing")
        elif token in ("'", '"', "[", "]") or "->" in token[: 2 * (token[0] not in "'\"")]:
            raise Error(f"this line has a stray `{token[:2]}`", source.line(line), "write one rule on each line")
        elif re.fullmatch(r"[01]?\.\d+", token):
            raise Error(f"the probability {token} needs brackets", source.line(line), f"write [{token}]")
        elif token[0] != "[":
            tokens.append(token)
        elif number := _NUMBER.fullmatch(token):
            chance = float(number[1].replace(",", "."))
        else:
            raise Error(f"`{token[:40]}` is not a probability", source.line(line), "a feature grammar is not read")
    yield tokens, chance


def _chances(head: str, found: list[tuple[Body, float | None, int]], source: Source) -> dict[Body, Number]:
    """A rule that is given twice counts once, with the sum of its probabilities."""
    if all(chance is None for _, chance, _ in found):
        bodies = dict.fromkeys(body for body, _, _ in found)
        return dict.fromkeys(bodies, Fraction(1, len(bodies)))
    chances: dict[Body, float] = {}
    for body, chance, line in found:
        if chance is None:
            raise Error(f"a rule of `{head}` has no probability, and others have", source.line(line))
        chances[body] = chances.get(body, 0) + chance
    if abs((total := sum(chances.values())) - 1) > MOST_MISS + FLOAT_MISS:
        raise Error(f"the rules of `{head}` sum to {total:.6g}, not 1", source.line(found[0][2]))
    return {body: chance / total if abs(total - 1) > 1e-12 else chance for body, chance in chances.items()}


def write(grammar: Grammar, suffix: str = ".pcfg") -> str:
    """A name that NLTK would refuse gets a plain one, and a comment keeps the original."""
    taken, comments = {*grammar.symbols, *grammar.words}, []

    def renamed(text: str, mark: str) -> str:
        plain = re.sub(r"\W", lambda odd: f"_{ord(odd[0]):x}_", text)
        while plain in taken:
            plain += "_"
        taken.add(plain)
        comments.append(f"# pmdsl_name {mark}{plain}{mark} {json.dumps(text)}")
        return mark + plain + mark

    symbols = [x if _PLAIN_SYMBOL.fullmatch(x) else renamed(x, "") for x in grammar.symbols]
    words = [
        f"'{x}'"
        if "'" not in x and x.isprintable()
        else f'"{x}"'
        if '"' not in x and x.isprintable()
        else renamed(x, "'")
        for x in grammar.words
    ]
    counts = np.diff(grammar.firsts)[grammar.heads]
    if suffix == ".cfg" and not np.allclose(grammar.chances * counts, 1, 0, 1e-12):
        raise Error("a .cfg file has no place for probabilities, and these are not all equal", hint="save it as .pcfg")
    lines = []
    for head, body, chance in zip(grammar.heads, grammar.bodies, grammar.chances, strict=True):
        # NLTK reads no exponent.
        number = [f"[{np.format_float_positional(chance, trim='0')}]"] * (suffix != ".cfg")
        lines.append(" ".join([symbols[head], "->", *(symbols[x] if x >= 0 else words[~x] for x in body), *number]))
    return "\n".join([*comments, *lines, ""])
