"""The tools, each beside the work that it cannot avoid: `python benchmarks/tools.py`."""

import asyncio
import itertools
import statistics
import sys
import time

from common import ROOT, command, evidence_sets, network_file, scratch, timed
from lsprotocol import types
from pygls.lsp.client import LanguageClient

import pmdsl
from pmdsl.core.source import Source
from pmdsl.syntax.formatter import formatted

ROUNDS = 41


def thousand_lines():
    """A published network, and a file of many small models with their queries."""
    table = pmdsl.load(network_file("hailfinder")).source()
    lesson = (ROOT / "models" / "bayes" / "car.pm").read_text("utf-8")
    copies = 1000 // lesson.count("\n") + 1
    return {
        "hailfinder": table,
        "lessons": "".join(lesson.replace("bayes Car", f"bayes Car{n}") for n in range(copies)),
    }


async def diagnostics():
    """From sending an edit to having its diagnostics, in turn with `check` on the same text."""
    client, published = LanguageClient("benchmark", "1"), asyncio.Queue()
    client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda params: published.put_nowait(params))
    await client.start_io(sys.executable, "-m", "pmdsl", "lsp")
    await client.initialize_async(types.InitializeParams(types.ClientCapabilities()))
    print("| File | Edited at | `check`, warm | Diagnostics | Ratio |\n|---|---|--:|--:|--:|")
    for (name, text), share in itertools.product(thousand_lines().items(), (0, 0.5, 1)):
        path, checks, edits = scratch(f"{name}{share}.pm"), [], []
        lines = text.splitlines(keepends=True)
        above, below = "".join(lines[: (line := round(share * len(lines)))]), "".join(lines[line:])
        client.text_document_did_open(
            types.DidOpenTextDocumentParams(types.TextDocumentItem(path.as_uri(), "", 0, text))
        )
        await published.get()
        for version in range(1, ROUNDS):
            edited = f"{above.rstrip()}  # {version}\n{below}nope\n" if share < 1 else f"{text}nope{version}\n"
            path.write_text(edited, "utf-8")
            start = time.perf_counter()
            interpreter = pmdsl.Interpreter(is_checking=True)
            interpreter.run_file(path)
            checks.append(time.perf_counter() - start)
            document = types.VersionedTextDocumentIdentifier(version, path.as_uri())
            change = types.TextDocumentContentChangeWholeDocument(edited)
            start = time.perf_counter()
            client.text_document_did_change(types.DidChangeTextDocumentParams(document, [change]))
            found = await published.get()
            edits.append(time.perf_counter() - start)
            assert len(found.diagnostics) == len(interpreter.findings.errors) == 1
        check, edit = statistics.median(checks), statistics.median(edits)
        times = f"{check * 1e3:.1f} ms | {edit * 1e3:.1f} ms | {edit / check:.2f}"
        print(f"| {name}, {len(lines):,} lines | line {line + 1:,} | {times} |")
    await client.shutdown_async(None)
    client.exit(None)
    await client.stop()


def sensitivity():
    print("\n| Network | Entries | `marginals` | `sensitivity` |\n|---|--:|--:|--:|")
    pmdsl.warm_up()
    pmdsl.load(network_file("asia")).marginals()
    for name in ("alarm", "hailfinder", "andes", "pigs", "barley", "munin1"):
        net = pmdsl.load(network_file(name))
        given = evidence_sets(net, 1, 0.1)[0]
        event = dict([given.popitem()])
        plain = timed(lambda: net.marginals(given=given))[0]  # noqa: B023
        every = timed(lambda: net.sensitivity(event, given=given))[0]  # noqa: B023
        print(f"| {name} | {net.parameters().value:,} | {plain * 1e3:.3g} ms | {every * 1e3:.3g} ms |")


def commands():
    print("\n| Job | Time |\n|---|--:|")
    model, large = ROOT / "models" / "bayes" / "diagnosis.pm", pmdsl.load(network_file("munin1")).source()
    jobs = {
        "`run` of a small model": ["run", model],
        "`render` of its diagram": ["render", model, "-o", scratch("a.svg")],
        "`render` of a plot": ["render", model, "-o", scratch("a.svg"), "-e", "sensitivity(Flu | Swab)"],
        "its `report`": ["report", model, "-o", scratch("a.html")],
        "`fmt --check` of it": ["fmt", "--check", model],
    }
    for title, args in jobs.items():
        print(f"| {title} | {command(*args).seconds:.2f} s |")
    print(f"| formatting munin1, {len(large) / 1e3:.0f} KB | {timed(lambda: formatted(Source('', large)))[0]:.2f} s |")


if __name__ == "__main__":
    asyncio.run(diagnostics())
    sensitivity()
    commands()
