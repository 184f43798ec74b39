"""`pmdsl report`, opened in headless Chromium."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from playwright.sync_api import sync_playwright
from support import ROOT, last

import pmdsl
from pmdsl.core import markup, pictures
from pmdsl.ui.report.prose import prose

HOSTILE = "</svg></pre><script>document.title='x'</script><img src=x onerror=alert(1)>&amp;$a$"
LESSON = f"""\
## Rain & <i>shine</i>
# Is it `raining`? a*b*c {HOSTILE}
#
# - first
# - second

let p = 0.2
bayes Lawn {{
  var Sky: clear, "{HOSTILE}"
  P(Sky) = [0.5, 0.5]
  P(Rain | Sky) {{ clear: p; _: 0.6 }}  # a remark
}}
P(Sky | Rain)
explain P(Rain)
assert P(Rain) > 0; assert P(Rain) < 1

### A sweep
sweep(P(Sky | Rain), p: between(0, 1))
markov Walk {{ var X: 0..30; X[0] := 15; Step ~ uniform([-1, 0, 1]); X' := max(0, min(30, X + Step)) }}
predict(X, 3)
"""


@pytest.fixture(scope="module")
def browser():
    if (path := shutil.which("chromium")) is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is absent")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture(scope="module")
def lesson(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    (folder / "lesson.pm").write_text(LESSON, "utf-8")
    subprocess.run(
        [sys.executable, "-m", "pmdsl", "report", folder / "lesson.pm", "-o", folder / "out.html"], check=True
    )
    return folder / "out.html"


@pytest.fixture
def page(browser, lesson):
    """Offline, on a phone. It may ask for nothing but itself, and complain of nothing."""
    context = browser.new_context(offline=True, viewport={"width": 360, "height": 640})
    page, events = context.new_page(), []
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    page.goto(lesson.as_uri())
    yield page
    context.close()
    assert events == [lesson.as_uri()]


def test_it_has_prose_source_diagrams_and_answers_in_order(page, lesson):
    assert page.title() == page.inner_text("h1") == "Rain & <i>shine</i>"
    assert page.locator("main > ul li").all_inner_texts() == ["first", "second"]
    assert page.locator("pre.source .kd").all_inner_texts()[:3] == ["let", "bayes", "var"]
    assert page.locator("figure svg text", has_text="Rain").first.is_visible()
    order = ["Is it raining?", "# a remark", "0.75", "P(Rain) = 0.4", "Both hold", "A sweep", "predict(X, 3)"]
    places = [page.inner_text("main").index(text) for text in order]
    assert places == sorted(places)
    assert str(lesson.parent) not in lesson.read_text("utf-8")


def test_users_text_stays_text(page):
    assert page.locator("body script, body img").count() == 0
    for holder in ("main > p", "pre.source", "td"):
        assert any(HOSTILE in text for text in page.locator(holder).all_inner_texts())
    assert any(text.startswith(HOSTILE[:40]) for text in page.locator("svg text").all_text_contents())


def test_steps_fold_open_and_are_open_in_print(page):
    step = page.locator(".pm-how li").first
    assert not step.is_visible()
    page.click(".pm-how > details > summary")
    assert step.is_visible()
    page.click(".pm-how > details > summary")
    page.pdf()
    assert step.is_visible()


def test_the_page_fits_a_phone_and_a_sheet(page):
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.set_viewport_size({"width": 700, "height": 900})
    page.emulate_media(media="print")
    assert page.evaluate("[...document.querySelectorAll('pre, figure')].every(x => x.scrollWidth <= x.clientWidth)")


def test_a_failed_assert_is_shown_and_an_error_writes_nothing(cli, tmp_path):
    done = cli("report", "-", "-o", "a.html", "--set", "p=2", text="let p = 1\nassert p = 1\np + 1")
    page = (tmp_path / "a.html").read_text("utf-8")
    assert done.returncode == 1 and "does not hold: p is 2" in page and "--set p=2" in page and "<b>3</b>" in page
    for text, more in (("1 +", ()), ("1\nnope", ()), ("1", ("--set", "q=1"))):
        assert cli("report", "-", "-o", "a.html", *more, text=text).returncode == 2
    assert (tmp_path / "a.html").read_text("utf-8") == page
    assert "end its name in .html" in cli("report", "a.pm", "-o", "a.pm").stderr


def test_prose():
    assert prose(
        ["#!/usr/bin/env pmdsl", "# -----", "# one", "#two", "#", "# 3. c", "#    d", "#", "#     a  b", "### T ###"]
    ) == ('<p>one two</p>\n<ol><li value="3">c d</li></ol>\n<pre>    a  b</pre>\n<h3>T</h3>')


def test_a_large_diagram_gives_way_to_a_remark():
    chain = pmdsl.loads("bayes B { P(X[1]) = 0.5; for i in 2..900 { X[i] := X[i - 1] } }")
    assert "too large" in chain._repr_html_()
    assert pictures.picture(last("1 + 1").diagram, pictures.as_image).startswith('<p class="pm-quiet">There is no')


@pytest.mark.parametrize("page", ["bayes", "logic", "temporal", "mdp", "pcfg", "ngram", "games", "language"])
def test_every_answer_in_the_manual_has_its_numbers_as_html(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    interpreter, blocks = (
        pmdsl.Interpreter(),
        re.findall(r"```pm\n(.*?)```", (ROOT / "docs" / f"{page}.md").read_text("utf-8"), re.S),
    )
    for answer in (answer for block in blocks for answer in interpreter.run(block)):
        shown = re.sub("<[^>]*>", " ", markup.answer(answer))
        assert all(number in shown for number in re.findall(r"\d+\.\d+", str(answer))), answer.query
