"""The manual's examples run, and print what the manual says."""

import re
import shlex

import pytest
from support import ROOT

import pmdsl
from pmdsl.core import limits
from pmdsl.core.registry import KINDS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"```(pm|python)\n(.*?)```(?:\n```text\n(.*?)```)?", re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda page: page.name
)
def test_examples(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    interpreter, namespace = pmdsl.Interpreter(), {}
    for language, code, printed in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            exec(code, namespace)
        else:
            assert "".join(f"{answer}\n" for answer in interpreter.run(code)) == printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text("utf-8"))):
        path = page.parent / target if target else page
        assert path.exists()
        assert not anchor or f"# {anchor.replace('-', ' ')}\n" in path.read_text("utf-8").lower()


@pytest.mark.parametrize("command", re.findall(r"(?m)^pmdsl render .*", (ROOT / "docs/gallery.md").read_text("utf-8")))
def test_the_gallery_shows_what_its_commands_draw(command, cli, tmp_path):
    _, verb, model, flag, picture, *rest = shlex.split(command)
    assert cli(verb, ROOT / model, flag, picture, *rest).returncode == 0
    drawn, shown = (
        set(re.findall(r">([^<]+)</text>", (folder / picture).read_text("utf-8")))
        for folder in (tmp_path, ROOT / "docs" / "gallery")
    )
    # A plot's ticks rest on the version of Matplotlib.
    assert {text for text in drawn ^ shown if any(map(str.isalpha, text))} == set() != drawn


def test_the_manual_lists_the_queries_backends_and_limits():
    language = (ROOT / "docs" / "language.md").read_text("utf-8")
    for kind in KINDS.values():
        page = (ROOT / "docs" / f"{kind.model.split('.')[2]}.md").read_text("utf-8")
        assert all(f"`{name}(" in page for name in kind.load().queries)
        assert all(f"`{name}`" in page for name in kind.load().backends)
    for name, limit in vars(limits).items():
        assert not name.isupper() or f"| {limit:,} |" in language or f"| {limit // 2**20} MB |" in language
