"""XMLBIF 0.3, with its decision and utility nodes."""

from __future__ import annotations

from html import escape
from pathlib import Path

from pmdsl.core.errors import Error, Unsupported
from pmdsl.kinds.bayes.formats import markup
from pmdsl.kinds.bayes.formats.importing import Importer
from pmdsl.kinds.bayes.model import Network
from pmdsl.variables.model import InfluenceDiagram


def read(path: Path) -> Network | InfluenceDiagram:
    importer = Importer(path, "XMLBIF")
    root = markup.parse(importer.source)
    if root.tag != "bif":
        hint = "this looks like GeNIe's format, whose files end in .xdsl" if root.tag == "smile" else None
        raise Error("this is not XMLBIF, whose root element is <BIF>", root.span, hint)
    network = root.one("network")
    for old in network.all("probability"):
        raise Unsupported("<PROBABILITY> belongs to XMLBIF before 0.3", old.span, "save the network as XMLBIF 0.3")
    utilities = {}
    for variable in network.all("variable"):
        name, role = variable.one("name").text, variable.attributes.get("type", "nature").lower()
        if role == "utility":
            utilities[name] = variable.span
            continue
        importer.declare(name, [outcome.text for outcome in variable.all("outcome")], variable.span)
        if role == "decision":
            importer.decide(name, (), variable.span)
    for definition in network.all("definition"):
        name, parents = definition.one("for").text, [given.text for given in definition.all("given")]
        if name in importer.decisions:
            importer.decide(name, parents, definition.span)
            continue
        table = definition.one("table")
        (importer.pay if name in utilities else importer.add)(
            name, parents, table.text.replace(", ", " ").split(), table.span
        )
    for name in utilities.keys() - importer.utilities:
        raise Error(f"`{name}` has no table", utilities[name])
    return importer.model(next((name.text for name in network.all("name")), ""))


def write(network: Network) -> str:
    from pmdsl.kinds.bayes.formats.exporting import plain_tables

    tables = list(plain_tables(network))
    lines = [
        '<?xml version="1.0" encoding="UTF-8"?>',
        '<BIF VERSION="0.3">',
        "<NETWORK>",
        _element("NAME", network.name),
    ]
    for name, labels, _, _ in tables:
        lines += ['<VARIABLE TYPE="nature">', _element("NAME", name), *(_element("OUTCOME", label) for label in labels)]
        lines.append("</VARIABLE>")
    for name, _, parents, rows in tables:
        lines += ["<DEFINITION>", _element("FOR", name), *(_element("GIVEN", parent) for parent in parents)]
        lines += ["  <TABLE>", *(f"    {' '.join(row)}" for row in rows), "  </TABLE>", "</DEFINITION>"]
    return "\n".join([*lines, "</NETWORK>", "</BIF>", ""])


def _element(tag: str, text: str) -> str:
    if not text or text != text.strip() or not text.replace("\n", "").replace("\t", "").isprintable():
        raise Unsupported(f'XMLBIF cannot hold the name "{text}"', hint="save the model as .pm or .bif")
    return f"  <{tag}>{escape(text, quote=False)}</{tag}>"
