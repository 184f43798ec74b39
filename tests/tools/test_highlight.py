import json
import re

import pytest
from pygments import token
from pygments.lexers import get_lexer_by_name, get_lexer_for_filename
from support import BURGLARY, ROOT

from pmdsl.syntax import grammar, words


def test_the_lexer_tells_keywords_from_names_strings_and_comments():
    text = "bayes M { var cost: 'if', true }  # not\nP(X' = 2%)"
    assert [pair for pair in get_lexer_by_name("pmdsl").get_tokens(text) if pair[0] is not token.Whitespace] == [
        (token.Keyword.Declaration, "bayes"),
        (token.Name, "M"),
        (token.Punctuation, "{"),
        (token.Keyword.Declaration, "var"),
        (token.Name, "cost"),
        (token.Punctuation, ":"),
        (token.String, "'if'"),
        (token.Punctuation, ","),
        (token.Keyword.Constant, "true"),
        (token.Punctuation, "}"),
        (token.Comment.Single, "# not\n"),
        (token.Name.Function, "P"),
        (token.Punctuation, "("),
        (token.Name, "X"),
        (token.Operator, "'"),
        (token.Operator, "="),
        (token.Number, "2%"),
        (token.Punctuation, ")"),
    ]


def test_the_lexer_keeps_every_character():
    lexer = get_lexer_by_name("pmdsl")
    for path in (ROOT / "models").glob("*/*.pm"):
        styles, pieces = zip(*lexer.get_tokens(path.read_text("utf-8")), strict=True)
        assert "".join(pieces) == path.read_text("utf-8") and token.Error not in styles
    assert "".join(piece for _, piece in lexer.get_tokens('a $ "open (\n')) == 'a $ "open (\n'


@pytest.mark.parametrize(
    ("code", "name"),
    [(BURGLARY.read_text("utf-8"), "pmdsl"), ("use strict;\nmy $x = 1;\n", "Perl")],
    ids=["pm", "perl"],
)
def test_perl_modules_stay_perl(code, name):
    assert get_lexer_for_filename("file.pm", code).name == name
    assert get_lexer_for_filename("file.pm").name != "pmdsl"


def test_the_textmate_keywords_are_the_grammars():
    rules = json.loads((ROOT / "editors" / "vscode" / "pmdsl.tmLanguage.json").read_text("utf-8"))["patterns"]
    patterns = [rule["match"] for rule in rules if rule["name"] in ("keyword.control.pmdsl", "storage.type.pmdsl")]
    listed = {word for pattern in patterns for word in re.findall(r"(?<![\\a-z])[a-z]+", pattern)}
    assert listed == words.RESERVED | words.SOFT | words.STATEMENT_WORDS
    assert listed >= {spelling for spelling in grammar.scanner().types if spelling.isalpha()}


def test_the_neovim_keywords_are_the_grammars():
    lines = re.findall(r"syntax keyword \w+ (.*)", (ROOT / "docs" / "editors.md").read_text("utf-8"))
    assert set(" ".join(lines).split()) == words.RESERVED | words.SOFT | words.STATEMENT_WORDS
