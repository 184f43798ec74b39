"""The words of the language, and how names and strings are quoted."""

from __future__ import annotations

import re
import unicodedata

_MDP = "var action observed require reward terminal discount horizon grid slip static"
_PLANNING = "action require effect cost start goal unknown const observe duration resource uses consumes refine task"

# The statements that each kind of model has. Anywhere else these words are ordinary names.
MODEL_WORDS = {
    kind: frozenset({"let", "type", "for", *words.split()})
    for kind, words in {
        "bayes": "var",
        "markov": "var static",
        "hmm": "var static action observed grid slip",
        "mdp": _MDP,
        "pomdp": _MDP,
        "pcfg": "",
        "game": "var player payoff action require terminal evaluate tree",
        "logic": "var const goal",
        "rules": "const goal",
        "planning": _PLANNING,
        **dict.fromkeys(("classifier", "regression", "clusters", "components"), ""),
    }.items()
}
TOP_WORDS = frozenset({*MODEL_WORDS, "import", "let", "type", "for", "use", "observe", "retract", "assert"}).union(
    {"explain", "compare", "const"}
)
STATEMENT_WORDS = TOP_WORDS.union(*MODEL_WORDS.values())
DECLARATIONS = frozenset({"var", "type", "action", "observed", "static", "player", "const", "unknown", "resource"})

# These are never names.
RESERVED = frozenset({"and", "or", "xor", "not", "if", "then", "else", "forall", "exists"})
# These are keywords only where a name cannot stand.
SOFT = frozenset({"in", "mod", "within", "using", "given", "match", "for", "as", "worth", "chooses", "knowing", "when"})

_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", '"': '"', "'": "'", "`": "`"}
_ESCAPE = re.compile(r"\\(?:u\{([0-9a-fA-F]{1,5}|10[0-9a-fA-F]{4})\}|(.))")


def is_plain_name(text: str) -> bool:
    """Whether the text can be written as a name without backticks."""
    is_word = text in RESERVED or text in SOFT or text in ("_", "true", "false")
    return text.isidentifier() and not is_word and (text.isascii() or _is_plain_unicode(text))


def _is_plain_unicode(text: str) -> bool:
    return text[0].isalnum() and unicodedata.is_normalized("NFC", text)


def quoted(text: str, mark: str) -> str:
    spelt = {value: f"\\{letter}" for letter, value in _ESCAPES.items() if letter in f"ntr\\{mark}"}
    return mark + "".join(spelt.get(c) or (c if c.isprintable() else f"\\u{{{ord(c):x}}}") for c in text) + mark


def unquoted(text: str) -> str:
    """What a quoted name or string stands for. A backslash that starts no escape is itself, as in a Windows path."""
    if text.startswith('"""') and len(text) >= 6:
        return text[3:-3]
    return _ESCAPE.sub(_unescaped, text[1:-1])


def _unescaped(escape: re.Match[str]) -> str:
    if escape[1] and not 0xD800 <= int(escape[1], 16) < 0xE000:
        return chr(int(escape[1], 16))
    return _ESCAPES.get(escape[2], escape[0])
