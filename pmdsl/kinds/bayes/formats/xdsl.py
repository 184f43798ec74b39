"""GeNIe's .xdsl, with its `cpt` and `deterministic` nodes."""

from __future__ import annotations

from pathlib import Path

from pmdsl.core.errors import Error, Unsupported
from pmdsl.kinds.bayes.formats import markup
from pmdsl.kinds.bayes.formats.importing import Importer, influence_diagram
from pmdsl.kinds.bayes.model import Network


def read(path: Path) -> Network:
    importer = Importer(path, "GeNIe's XDSL")
    root = markup.parse(importer.source)
    if root.tag != "smile":
        raise Error("this is not GeNIe's XDSL, whose root element is <smile>", root.span)
    nodes = [(node.attributes.get("id", ""), node) for node in root.one("nodes").children]
    for name, node in nodes:
        if node.tag in ("decision", "utility", "mau"):
            raise influence_diagram(name, "decision" if node.tag == "decision" else "utility", node.span)
    for plate in root.all("dynamic"):
        raise Unsupported("this is a dynamic network, and those are not read from this format", plate.span)
    for name, node in nodes:
        if node.tag not in ("cpt", "deterministic"):
            hint = "in GeNIe, change its type to a general chance node, and save again"
            raise Unsupported(f"`{name}` is a {node.tag} node, which pmdsl does not read", node.span, hint)
        importer.declare(name, [state.attributes.get("id", "") for state in node.all("state")], node.span)
    for name, node in nodes:
        parents = [parent for element in node.all("parents") for parent in element.text.split()]
        table = node.one("probabilities" if node.tag == "cpt" else "resultingstates")
        numbers = table.text.split()
        if node.tag == "deterministic":
            domain = importer.shape(name, parents, table.span)[1]
            places = [domain.position(label, name, table.span) for label in numbers]
            numbers = ["01"[place == value] for place in places for value in range(domain.size)]
        importer.add(name, parents, numbers, table.span)
    return importer.network(root.attributes.get("id", ""))
