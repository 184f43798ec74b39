import logging

import lark
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import BURGLARY

from pmdsl.core.registry import KINDS
from pmdsl.core.source import Source
from pmdsl.syntax import grammar, printer, tree, words
from pmdsl.syntax.build import ordinary_rows
from pmdsl.syntax.reader import parse


def read(text):
    return parse(Source("test", text))


def statements(text):
    module = read(text)
    assert not module.errors, module.errors[0]
    return module.statements


def shape(part):
    """A tree without its spans and its redundant brackets."""
    if isinstance(part, tree.Group):
        return shape(part.inner)
    if isinstance(part, tree.Node):
        return (type(part).__name__, *(shape(value) for name, value in vars(part).items() if name != "span"))
    if isinstance(part, list | tuple):
        return [shape(row) for x in part for row in (ordinary_rows(x) if isinstance(x, tree.PlainRows) else [x])]
    return part


def test_the_grammar_has_no_conflict(caplog):
    with caplog.at_level(logging.DEBUG, "lark"):
        lark.Lark(grammar.GRAMMAR.read_text(), parser="lalr", lexer="basic", debug=True)
        assert "conflict" not in caplog.text.lower()
        lark.Lark('start: e\ne: e "+" e | "1"', parser="lalr", debug=True)
        assert "conflict" in caplog.text.lower()


def test_every_kind_has_its_words():
    assert words.MODEL_WORDS.keys() == KINDS.keys() - {"ngram"}  # which only a function makes


def test_every_example_parses_and_its_expressions_print_back(shared):
    paths = list((shared / "examples").glob("*/*.pm"))
    assert len(paths) >= 20
    for path in paths:
        for statement in statements(path.read_text("utf-8")):
            for node in tree.walk(statement):
                if isinstance(node, tree.Directive):
                    for arg in node.args:
                        assert shape(statements(f"({printer.expression(arg)})")[0].value) == shape(arg)


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("a or b and c", "a or (b and c)"),
        ("not a = b and c", "(not (a = b)) and c"),
        ("a -> b ∨ c <-> d", "(a => (b or c)) <=> d"),
        ("~a & !b ∧ ¬c", "not a and not b and not c"),
        ("x in 1..n + 1", "x in (1..(n + 1))"),
        ("-2^2 * 3", "(-(2^2)) * 3"),
        ("2^-x", "2^(-x)"),
        ("a => exists x: p and q", "a => (exists x: (p and q))"),
        ("(∀x)p(x) ∧ q", "(forall x: p(x)) and q"),
        ("2 * if a then 1 else 3 + 4", "2 * (if a then 1 else (3 + 4))"),
        ("f(x) using b(n: 1) ≈ 0.5 within 0.1", "(f(x) using b(n: 1)) ~= 0.5 within 0.1"),
        ("P(a given b)", "P(a | b)"),
        ("f('with', x')", 'f("with", (x)\')'),
        ("1 +\n 2", "1 + 2"),
        ("f(1,\n 2 # two\n)", "f(1, 2)"),
        ("a\n # why\n and b\n or c", "a and b or c"),
        ("if a\n then b\n else\n c", "if a then b else c"),
        ("forall x:\n p", "forall x: p"),
        ("f(x)\n using b", "f(x) using b"),
        ("{a: 1,\n b: 2}", "{a: 1, b: 2}"),
        ("a\r\nb\rc", "a; b; c"),
        ("rain_order + andes + nothing", "(rain_order) + (andes) + (nothing)"),
        ("cafe\u0301 + वर्षा", "café + `वर्षा`"),
        ('match a, b { x, 1: 0.5; "y z", _: .25 }', 'match a, b { x, 1: (0.5); "y z", _: (.25) }'),
    ],
)
def test_meaning(text, meaning):
    assert shape(statements(text)) == shape(statements(meaning))


@pytest.mark.parametrize("word", sorted(words.STATEMENT_WORDS | words.SOFT))
@pytest.mark.parametrize("kind", ["bayes", "mdp", "game"])
def test_statement_words_stay_names_and_values(word, kind):
    body = statements(f"{kind} M {{ var {word}: {word}, b\n{word} ~ uniform\n{word} := 1\n{word}[1] := x.{word}\n}}")[
        0
    ].body
    assert [type(statement) for statement in body] == [tree.Declaration, *[tree.Definition] * 3]
    table = statements(f"{kind} M {{ P(x | {word}) {{\nb: 1/2\n{word}: {word}\n}} }}")[0].body[0]
    assert table.rows[-1].keys[0].text == table.rows[-1].values[0].text == word


def test_a_word_is_a_statement_only_in_its_own_kind():
    assert isinstance(statements("logic L { start(x) }")[0].body[0], tree.ExpressionStatement)
    assert isinstance(statements("planning L { start (x) }")[0].body[0], tree.Directive)
    assert isinstance(statements("mdp L { reward -1 }")[0].body[0], tree.Directive)
    assert isinstance(statements("evaluate(rule)")[0], tree.ExpressionStatement)


def test_comments_and_spans_are_kept():
    module = read('# one\nlet x = f(1, # two\n "#") # three\n\n  # four\nP(A) { a: 1 # five\n}')
    assert [(comment.text, comment.line) for comment in module.comments] == [
        ("# one", 1),
        ("# two", 2),
        ("# three", 3),
        ("# four", 5),
        ("# five", 6),
    ]
    assert module.statements[0].value.span.text == 'f(1, # two\n "#")'


def test_reading_goes_on_after_each_error():
    module = read("let a = 1\nlet b = (2\nbayes M {\n P(X) = = 1\n P(Y | X) { a 1; b: 1/2 }\n}\n1 2\nlet c = 3\n")
    assert [error.span.line for error in module.errors] == [2, 4, 5, 7]
    kinds = [type(statement).__name__ for statement in module.statements]
    assert kinds == ["Let", "Broken", "Model", "Broken", "Let"]
    assert [type(row).__name__ for row in module.statements[2].body[1].rows] == ["Broken", "Row"]


PIECES = "( ) [ ] { } , : ; | ~ := = - + ^ .. . ' ? \" ` # \n \n if then else for in match using not and let bayes P x 1 .5 ∀"


@settings(max_examples=500)
@given(st.lists(st.tuples(st.integers(0, 800), st.integers(0, 6), st.sampled_from(PIECES.split(" "))), max_size=6))
def test_damaged_text_gives_errors_with_places(edits):
    text = BURGLARY.read_text()
    for place, length, piece in edits:
        text = text[:place] + piece + text[place + length :]
    for error in read(text).errors:
        assert f"test:{error.span.line}:{error.span.column}: error: " in str(error)


@given(st.text(min_size=1).filter(lambda text: not any(0xD800 <= ord(c) < 0xE000 for c in text)))
def test_any_text_can_be_a_name_or_a_string(text):
    call = statements(f"f({printer.name(text)}, {words.quoted(text, chr(34))})")[0].value
    assert (call.args[0].text, call.args[1].value) == (text, text)
