"""Text and lists as tokens, and tokens as numbers."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from pmdsl.core.arrays import Ints
from pmdsl.core.context import Context
from pmdsl.core.errors import Error
from pmdsl.core.labels import is_number, label_text
from pmdsl.core.operations import describe, item
from pmdsl.core.series import Series
from pmdsl.core.shapes import Table

START, END, UNKNOWN, SPACE = "<s>", "</s>", "<unk>", "␣"
MARKS = (START, END, UNKNOWN)
# One code serves for both ends of a sentence: it is `</s>` when predicted, and `<s>` in a context.
BREAK, OTHER, FIRST_WORD = 0, 1, 2

_STOP = r"""[.!?](?=["'”’»)\]]*(?:\s|$))|[。！？।؟]"""
_GAP = re.compile(r"(?<=\S)\s")
_PIECE = 2**20
_BYTES_A_TOKEN = 70


class Reading(NamedTuple):
    """How a model cuts text into tokens. `whole` are known tokens that it would otherwise cut or drop, such as `,`."""

    unit: str = "word"
    split: str = "sentence"
    lower: bool = True
    alphabet: str | None = None
    whole: tuple[str, ...] = ()

    @property
    def has_ends(self) -> bool:
        return self.split != "none"

    def knowing(self, tokens: Sequence[str]) -> Reading:
        """For a model with these tokens, which may have been given to it ready cut."""
        odd = [token for token in tokens if not token.isalnum()] if self.unit == "word" else []
        pattern = self.pattern(" ".join(odd), True)
        whole = [token for token in odd if not pattern.fullmatch(token)]
        return self._replace(whole=tuple(sorted(whole, key=len, reverse=True)))

    def folded(self, token: str) -> str:
        """The one spelling that a token is counted under."""
        return SPACE if token == " " else unicodedata.normalize("NFC", token.lower() if self.lower else token)

    def numbered(self, tokens: Sequence[str]) -> tuple[list[str], Ints]:
        """The distinct tokens, folded, and each token's place among them."""
        names, places = _numbered(tokens)
        # One test of them all is far quicker than folding each.
        if self.folded(whole := "\n".join(names)) == whole and " " not in names:
            return names, places
        names, merged = _numbered(list(map(self.folded, names)))
        return names, merged[places]

    def joined(self, tokens: Sequence[str]) -> str:
        return " ".join(tokens) if self.unit == "word" else "".join(tokens).replace(SPACE, " ")

    def plain(self, text: str) -> str:
        """The text with typesetters' apostrophes and italics undone, each character in its place."""
        return text if self.alphabet else text.replace("’", "'").replace("_", " ")

    def pattern(self, text: str, is_one_sentence: bool = False) -> re.Pattern[str]:
        """Its group is a word or a mark, and is empty where a sentence ends."""
        if self.alphabet:
            word = f"[{re.escape(''.join(self.alphabet.split()))}]+"
        else:
            # `\w` lacks the combining marks, without which many scripts fall apart.
            marks = "" if text.isascii() else "".join(sorted(c for c in set(text) if unicodedata.category(c)[0] == "M"))
            word = rf"\w[\w{marks}]*(?:'\w[\w{marks}]*)*"
        ends = ""
        if self.has_ends and not is_one_sentence:
            ends = rf"|{_STOP}|\n[^\S\n]*\n" if self.split == "sentence" and re.search(_STOP, text) else r"|\n"
        folded = text.lower() if self.lower and self.whole else text
        whole = [x for x in self.whole if x in folded]
        word = "".join(re.escape(x) + r"(?!\w)" * x[-1].isalnum() + "|" for x in whole) + word
        if whole and ends and self.split == "sentence":
            ends += r"|(?<=[.!?])(?=\s)"  # after a stop that is itself a token
        return re.compile(f"(</?s>|<unk>|{word}){ends}", re.IGNORECASE if self.lower else 0)

    def tokens(self, data: Any, context: Context, is_fragment: bool = False) -> list[str]:
        """Those of a text, a list of tokens or a list of sentences, with `</s>` between sentences."""
        if isinstance(data, str):
            return self._of_text(data, context, is_fragment)
        items = _items(data)
        kinds = set(map(type, items))
        if not any(issubclass(kind, (list, tuple, Series, Table, np.ndarray)) for kind in kinds):
            items = items if kinds == {str} and isinstance(items, list) and all(items) else _texts(items)
            if self.unit == "word":
                if (joined := "".join(items)).split(maxsplit=1) == [joined]:
                    return items
                items = _texts([x.strip() for x in items])
                is_tokens = all(len(x.split()) < 2 for x in set(items))
            else:
                is_tokens = all(len(x) == 1 for x in set(items).difference(MARKS))
            if is_tokens:
                return items
        tokens: list[str] = []
        for sentence in items:
            context.check()
            is_text = isinstance(sentence, str)
            tokens += self._of_text(sentence, context, False, True) if is_text else _texts(_items(sentence))
            tokens.append(END)
        return tokens[:-1]

    def _of_text(self, text: str, context: Context, is_fragment: bool, is_one_sentence: bool = False) -> list[str]:
        context.reserve(_BYTES_A_TOKEN * len(text) / (4 if self.unit == "word" else 1), "reading this text")
        text = self.plain(unicodedata.normalize("NFC", text))
        pattern, start, words = self.pattern(text, is_one_sentence), 0, []
        while start < len(text):
            context.check("reading the text", start / len(text))
            end = gap.start() if (gap := _GAP.search(text, start + _PIECE)) else len(text)
            words += [word or END for word in pattern.findall(text, start, end)]
            start = end
        if self.unit == "word":
            return words
        # In a part of a sentence, a space at either end counts.
        edges = [[""] * (is_fragment and edge in (" ", SPACE)) for edge in (text[:1], text[-1:])]
        letters: list[str] = []
        before = END
        for word in [*edges[0], *words, *edges[1]]:
            if before not in (START, END) and word not in (START, END):
                letters.append(SPACE)
            letters += [word] if word in MARKS else word
            before = word
        return letters


def _numbered(tokens: Sequence[str]) -> tuple[list[str], Ints]:
    places: defaultdict[str, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(places.__getitem__, tokens), np.int64, len(tokens))
    return list(places), codes


def _items(data: Any) -> Sequence[Any]:
    if isinstance(data, Table):
        if data.keys.find_loosely("word") is None:
            raise Error("this is a table, not text", hint=f"pick its column of text, as in `.{data.keys.example}`")
        data = item(data, "word")
    if isinstance(data, Series):
        return data.spelt()
    if getattr(data, "ndim", 0) and hasattr(data, "tolist"):
        data = data.tolist()
    if not isinstance(data, list | tuple | range):
        raise Error(f"expected text, a list of sentences or a list of tokens, but this is {describe(data)}")
    return data


def _texts(items: Sequence[Any]) -> list[str]:
    if set(map(type, items)) != {str}:
        for x in items:
            if not (isinstance(x, str | bool) or is_number(x)) or x != x:
                what = "a gap" if x is None or is_number(x) else describe(x)
                raise Error(f"a token is text or a number, and this list holds {what}")
        items = [str(label_text(x)) for x in items]
    return list(filter(None, items))
