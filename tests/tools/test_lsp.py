"""The language server, as an editor meets it: over standard input and output, through pygls's client."""

import asyncio
import random
import re
import sys

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.client import LanguageClient
from support import ROOT

import pmdsl
from pmdsl.ui.lsp import rename
from pmdsl.ui.lsp.document import Document

LAWN = """\
let p = 0.2
bayes Lawn {
  var Sky: clear, dull
  P(Sky) = [0.6, 0.4]
  P(Rain | Sky) {
    clear: 0.1
    dull:  p
  }
}
bayes Rain { P(Rain) = p }
Lawn.P(Rain | Sky = "dull")
P(Rain) using elimination
for p2 in [1, 2] { Rain.with(p: 1 / p2).P(Rain) }
"""


class Editor:
    def __init__(self, folder):
        self.loop, self.client, self.folder = asyncio.new_event_loop(), LanguageClient("test", "1"), folder
        self.published, self.version = asyncio.Queue(), 0
        self.client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda params: self.published.put_nowait(params))
        self.wait(self.client.start_io(sys.executable, "-m", "pmdsl", "lsp", "--stdio"))
        self.ask("initialize", types.InitializeParams(types.ClientCapabilities()))
        self.client.initialized(types.InitializedParams())
        self.id = types.TextDocumentIdentifier((folder / "my model.pm").as_uri())
        self.client.text_document_did_open(
            types.DidOpenTextDocumentParams(types.TextDocumentItem(self.id.uri, "pmdsl", 0, ""))
        )
        self.diagnostics()

    def wait(self, work):
        return self.loop.run_until_complete(asyncio.wait_for(work, 60))

    def ask(self, method, params):
        return self.wait(getattr(self.client, f"{method}_async")(params))

    def send(self, text):
        self.text, self.version = text, self.version + 1
        version = types.VersionedTextDocumentIdentifier(self.version, self.id.uri)
        change = types.TextDocumentContentChangeWholeDocument(text)
        self.client.text_document_did_change(types.DidChangeTextDocumentParams(version, [change]))

    def diagnostics(self):
        while (found := self.wait(self.published.get())).version != self.version:
            pass
        return list(found.diagnostics)

    def type(self, text):
        self.send(text)
        return self.diagnostics()

    def at(self, marked):
        """The place of the `¦` in this part of the text."""
        before = self.text[: self.text.index(marked.replace("¦", "")) + marked.index("¦")].split("\n")
        return {
            "text_document": self.id,
            "position": types.Position(len(before) - 1, len(before[-1].encode("utf-16-le")) // 2),
        }

    def edited(self, edits):
        lines = [line.encode("utf-16-le") for line in self.text.split("\n")]

        def offset(at):
            return sum(len(x.decode("utf-16-le")) + 1 for x in lines[: at.line]) + len(
                lines[at.line][: 2 * at.character].decode("utf-16-le")
            )

        text = self.text
        for edit in sorted(edits, key=lambda edit: -offset(edit.range.start)):
            text = text[: offset(edit.range.start)] + edit.new_text + text[offset(edit.range.end) :]
        return text

    def renamed(self, marked, name):
        edit = self.ask("text_document_rename", types.RenameParams(**self.at(marked), new_name=name))
        return self.edited(edit.changes[self.id.uri])

    def offers(self, marked):
        return [
            item.label for item in self.ask("text_document_completion", types.CompletionParams(**self.at(marked))).items
        ]

    def hover(self, marked):
        found = self.ask("text_document_hover", types.HoverParams(**self.at(marked)))
        return found and found.contents.value

    def definition(self, marked):
        return self.ask("text_document_definition", types.DefinitionParams(**self.at(marked)))


@pytest.fixture(scope="module")
def editor(tmp_path_factory):
    editor = Editor(tmp_path_factory.mktemp("project"))
    yield editor
    editor.ask("shutdown", None)
    editor.client.exit(None)
    editor.wait(editor.client.stop())
    editor.loop.close()


def test_errors_come_and_go_as_one_types(editor):
    assert editor.type(LAWN) == []
    first, second = editor.type(LAWN.replace("0.6, 0.4", "0.6, 0.3").replace("P(Rain) using", "P(Rian) using"))
    assert first.range.start.line == 3 and "0.9" in first.message
    assert (second.range.start, second.range.end) == (types.Position(11, 2), types.Position(11, 6))
    assert "did you mean `Rain`" in second.message
    assert editor.type(LAWN) == []


def test_every_half_typed_text_is_checked_and_the_last_one_counts(editor):
    for end in range(0, len(LAWN), 7):
        assert all("internal" not in found.message for found in editor.type(LAWN[:end]))
    for end in range(len(LAWN) + 1):
        editor.send(LAWN[:end])
    assert editor.diagnostics() == []


def test_no_query_is_evaluated(editor):
    assert (
        editor.type("bayes B { P(A) = 0.5 }\nassert P(A) = 0\nP(A) using weighting(samples: 10^12)\nP(A | A, not A)")
        == []
    )


def test_columns_are_the_editors(editor):
    (found,) = editor.type('# \u2028\f\r\nlet s = "🎲🎲"; nope\r\n')
    assert (found.range.start, found.range.end) == (types.Position(1, 16), types.Position(1, 20))


def test_an_error_in_an_import_stands_at_the_import_until_it_is_mended(editor):
    other = editor.folder / "other.pm"
    other.write_text("let k = 2\nbayes O { P(A) = k }\n")
    (found,) = editor.type('\nimport "other.pm"\nP(A) + k\n')
    assert found.range.start.line == 1 and "other.pm:2:" in found.message
    other.write_text("let k = 1\nbayes O { P(A) = k }\n")
    editor.client.text_document_did_save(types.DidSaveTextDocumentParams(types.TextDocumentIdentifier(other.as_uri())))
    assert editor.diagnostics() == []
    there = editor.definition("+ ¦k")
    assert (there.uri, there.range.start) == (other.resolve().as_uri(), types.Position(0, 4))
    with pytest.raises(JsonRpcException, match="not defined in this file"):
        editor.renamed("P(¦A)", "B")


def test_completion_knows_the_model_at_the_cursor(editor):
    editor.type(
        LAWN.replace("bayes Rain", "P(Rain | Sky = )\nP(S)\nsens\n# R\nbayes Rain").replace(
            "  P(Sky) =", "  P(Wet | R\n  P(Sky) ="
        )
    )
    assert editor.offers("Sky = ¦)") == ["clear", "dull"]
    assert editor.offers("P(S¦)")[0] == "Sky"
    assert editor.offers("sens¦") == ["sensitivity"]
    assert editor.offers("Wet | R¦")[0] == "Rain"
    assert "var" in editor.offers("  ¦var") and "marginals" not in editor.offers("  ¦var")
    assert "junction_tree" in editor.offers("using ¦")
    assert editor.offers("# R¦") == []


def test_hover(editor):
    editor.type(LAWN)
    assert "Sky is clear or dull" in editor.hover("| S¦ky =") and "[0.6, 0.4]" in editor.hover("| S¦ky =")
    assert "dull: 0.2" in editor.hover("Lawn.P(R¦ain") and "P(Rain) = 0.2" in editor.hover("\nP(R¦ain)")
    assert "The probability of an event" in editor.hover("Lawn.¦P(")
    assert "let p = 0.2" in editor.hover("dull:  ¦p") and "2 variables" in editor.hover("L¦awn.P")
    assert "using elimination" in editor.hover("using e¦lim")
    assert editor.hover("0.¦6") is None
    editor.type('bayes B { var X: "```\\n# <b>", b; X ~ uniform }')
    assert editor.hover("¦X ~").startswith("````pmdsl") and editor.hover("¦X ~").count("\n````") == 1


def test_definitions(editor):
    editor.type(LAWN)
    places = {
        "Lawn.P(¦Rain": (4, 4),
        "\nP(¦Rain)": (9, 15),
        "¦Rain.with": (9, 6),
        "¦dull:": (2, 18),
        "with(¦p": (0, 4),
        "/ ¦p2": (12, 4),
    }
    assert {
        marked: (start := editor.definition(marked).range.start, (start.line, start.character))[1] for marked in places
    } == places


def test_rename_tells_apart_things_of_one_name(editor):
    editor.type(LAWN)
    assert editor.renamed("P(¦Rain |", "Wet") == LAWN.replace("P(Rain |", "P(Wet |")
    assert editor.renamed("bayes ¦Rain", "M") == LAWN.replace("bayes Rain", "bayes M").replace("Rain.with", "M.with")
    assert editor.renamed("{ P(¦Rain)", "R") == LAWN.replace("P(Rain)", "P(R)")
    assert editor.renamed("¦dull:", "grey day") == LAWN.replace('"dull"', '"grey day"').replace("dull", "`grey day`")
    assert editor.renamed("let ¦p", "chance") == re.sub(r"\bp\b", "chance", LAWN)


@pytest.mark.parametrize(
    ("text", "marked", "name", "cause"),
    [
        (LAWN, "var ¦Sky", "Rain", "in use"),
        (LAWN, "¦dull:", "clear", "in use"),
        (LAWN, "Lawn.¦P(", "Q", "no name of your own"),
        (LAWN + "P(Rain |", "var ¦Sky", "S", "syntax error"),
        ("logic K { Man(x) => Mortal(x) }", "Man(¦x)", "someone", "is a variable"),
        ("logic K { distinct(ann, bob) }", "¦distinct", "apart", "not defined"),
        ("let f(a, b) = a - b", "f(¦a", "b", "in use"),
    ],
)
def test_a_rename_that_would_change_the_meaning_is_refused(editor, text, marked, name, cause):
    editor.type(text)
    with pytest.raises(JsonRpcException, match=cause):
        editor.renamed(marked, name)


@pytest.mark.parametrize(
    "name", ["bayes/diagnosis", "bayes/cancer", "game/oil_drilling", "temporal/umbrella", "mdp/repair"]
)
def test_the_asserts_hold_after_every_rename_that_is_allowed(name):
    document = Document("model.pm").check((ROOT / "models" / f"{name}.pm").read_text("utf-8"))
    firsts = {document.symbols.same_as(mention)[0] for mention in document.symbols.mentions if mention.role != "label"}
    allowed = [mention for mention in firsts if document.symbols.definition(mention)]
    assert len(allowed) > 3
    for mention in allowed:
        text = document.source.text
        for span, word in reversed(rename.renamed(document, mention.span.start, "Fresh")):
            text = text[: span.start] + word + text[span.end :]
        pmdsl.Interpreter().run(text)


def test_going_on_from_a_mark_finds_what_checking_afresh_does(monkeypatch):
    monkeypatch.setattr("pmdsl.ui.lsp.document._SECONDS_BETWEEN_MARKS", 0)
    choice, document, text = random.Random(1), Document("a.pm"), LAWN
    for turn in range(1500):
        text = LAWN + "let p3 = 1  # c\nuse Lawn\nP(Sky) + p3\n" if turn % 5 == 0 else text
        at = choice.randrange(len(text) + 1)
        at = text.rfind("\n", 0, at) + 1 if turn % 2 else at
        text = (
            text[:at]
            + choice.choice(["", "\n", "{", "}", "(", "-", "and ", "| ", "# ", "let p = 1\n", '"'])
            + text[at + choice.randrange(3) :]
        )
        one, other = (
            [(str(span), str(error)) for span, error in own.check(text).errors] for own in (document, Document("a.pm"))
        )
        assert one == other, text


def test_formatting(editor):
    params = types.DocumentFormattingParams(editor.id, types.FormattingOptions(8, False))
    editor.type(LAWN.replace("  ", "      "))
    assert editor.edited(editor.ask("text_document_formatting", params)) == LAWN
    editor.type("bayes   B {")
    assert not editor.ask("text_document_formatting", params)
