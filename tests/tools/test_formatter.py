import random
import re

import pytest
from support import ROOT

import pmdsl
from pmdsl.core.source import Source
from pmdsl.syntax import formatter, tree
from pmdsl.syntax.reader import parse

BUNDLED = sorted((ROOT / "models").glob("*/*.pm"))
MANUAL = [
    code
    for page in sorted((ROOT / "docs").glob("*.md"))
    for code in re.findall(r"```pm\n(.*?)```", page.read_text("utf-8"), re.S)
]

TYPED = """

   # The lawn.
bayes Lawn {
P(Rain) = 0.2   # in spring
\tP(Sprinkler|Rain) {
true:0.01
      false : 0.4
}



        P(Wet|Sprinkler,Rain) {
  true,true:0.99 # both
  true , false:0.9
# The sprinkler is off.
  false,_:0.8# rain or dew
 # No more rows.
      }
  }
P(Rain|Wet)"""

TIDY = """# The lawn.
bayes Lawn {
  P(Rain) = 0.2   # in spring
  P(Sprinkler | Rain) {
    true:  0.01
    false: 0.4
  }

  P(Wet | Sprinkler, Rain) {
    true,  true:  0.99  # both
    true,  false: 0.9
    # The sprinkler is off.
    false, _:     0.8   # rain or dew
    # No more rows.
  }
}
P(Rain | Wet)
"""


def tidy(text):
    return formatter.formatted(Source("model.pm", text))


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        (TYPED, TIDY),
        ("", ""),
        ("\n \n", ""),
        ("  # only this  ", "# only this\n"),
        ('  let s = """a ,b  \n\n\n   # c"""  ', 'let s = """a ,b  \n\n\n   # c"""\n'),
        ('let s = ["a,b" ,`c|d`]', 'let s = ["a,b", `c|d`]\n'),
        ("    let x = [1,\n             2]\n", "let x = [1,\n         2]\n"),
        ("let x = [\n1,\n# two\n2\n   ]", "let x = [\n  1,\n  # two\n  2\n]\n"),
        ('pcfg G {\nS -> "a" [0.5]\n  | "b" [0.5]\n}', 'pcfg G {\n  S -> "a" [0.5]\n    | "b" [0.5]\n}\n'),
        (
            "bayes M {\nP(B | A)\n{\ntrue: 1; false: 0\n}\n}",
            "bayes M {\n  P(B | A)\n  {\n    true: 1; false: 0\n  }\n}\n",
        ),
        (
            "let x = match y {\n雨: 1\nsun: 2\n(a, b): 3\n}",
            "let x = match y {\n  雨:     1\n  sun:    2\n  (a, b): 3\n}\n",
        ),
        ("for i in [1,\n          2] {\nP(A[i])\n}", "for i in [1,\n          2] {\n  P(A[i])\n}\n"),
    ],
)
def test_layout(typed, expected):
    assert tidy(typed) == expected
    assert tidy(expected) == expected


@pytest.mark.parametrize("path", BUNDLED, ids=lambda path: path.name)
def test_the_bundled_models_are_tidy(path):
    text = path.read_text("utf-8")
    assert tidy(text) == text


def test_a_saved_model_is_tidy(tmp_path):
    pmdsl.load(ROOT / "models" / "bayes" / "car.pm").save(tmp_path / "saved.pm")
    text = (tmp_path / "saved.pm").read_text("utf-8")
    assert tidy(text) == text


def test_any_spacing_keeps_the_program_and_settles_at_once():
    def outline(text):
        """What each statement covers, at any depth."""
        nodes = [node for statement in parse(Source("", text)).statements for node in tree.walk(statement)]
        rows = [node for node in nodes if isinstance(node, tree.Row | tree.PlainRows)]
        in_rows = {inner for row in rows for inner in tree.walk(row)}
        return [(type(node), "".join(node.span.text.split())) for node in nodes if node not in in_rows]

    rng = random.Random(0)
    for text in [*(path.read_text("utf-8") for path in BUNDLED), *MANUAL]:
        typed = re.sub(r"(?m)^ *|(?<=[,:]) +|$", lambda _: rng.choice(["", " ", "\t", "     "]), text)
        once = tidy(typed)
        assert "".join(once.split()) == "".join(text.split())
        assert outline(once) == outline(typed)
        assert tidy(once) == once


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("a\nb", "a and b"),
        ("f(a, [b])", "f([a], b)"),
        ("a # this", "a # that"),
        ("let x = match y { a: 1; b: 2 }", "let x = match y { b: 2; a: 1 }"),
        ("let x = match y { a: 1 }", "let x = match y { a: 2 }"),
        ("a", "a\n)"),
    ],
)
def test_the_check_tells_programs_apart(first, second):
    assert not formatter.is_same_program(parse(Source("", first)), parse(Source("", second)))


def test_a_layout_that_changed_the_meaning_would_be_refused(monkeypatch):
    monkeypatch.setattr(formatter, "_written", lambda line: line.code.replace("0.2", "0.3") + line.comment + "\n")
    with pytest.raises(pmdsl.Error, match="left as it was"):
        tidy(TYPED)


def test_the_command_checks_and_then_writes(cli, tmp_path):
    path = tmp_path / "lawn.pm"
    typed = TYPED.replace("\n", "\r\n").encode("utf-8-sig")
    path.write_bytes(typed)
    checked = cli("fmt", "--check", "lawn.pm")
    assert (checked.returncode, checked.stderr, path.read_bytes()) == (1, "lawn.pm would change\n", typed)
    assert cli("fmt", "lawn.pm").returncode == 0
    assert path.read_bytes() == TIDY.replace("\n", "\r\n").encode()
    assert cli("fmt", "--check", "lawn.pm").returncode == 0
    assert cli("fmt", "-", text=TYPED).stdout == TIDY


def test_a_file_that_cannot_be_read_is_left_and_the_rest_are_tidied(cli, tmp_path):
    for name, text in {"broken.pm": "   P(A |", "notes.txt": "   a", "lawn.pm": TYPED}.items():
        (tmp_path / name).write_text(text)
    done = cli("fmt", "broken.pm", "notes.txt", "gone.pm", "lawn.pm")
    assert done.returncode == 2
    assert all(part in done.stderr for part in ("broken.pm:1:", "notes.txt is not a .pm file", "no file gone.pm"))
    assert [(tmp_path / name).read_text() for name in ("broken.pm", "notes.txt", "lawn.pm")] == [
        "   P(A |",
        "   a",
        TIDY,
    ]
