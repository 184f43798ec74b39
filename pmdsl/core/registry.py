"""The kinds of model. A kind joins by one entry here, and is imported when it is first used."""

from __future__ import annotations

from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from pmdsl.core.errors import Error, listing
from pmdsl.core.files import extension


class Kind(NamedTuple):
    """`model` is the kind's `Model` class as `module:name`.

    `formats` gives the module in the kind's `formats` package for each file extension.
    `functions` are the kind's functions that need no model: they are asked of its class's `blank`.
    """

    name: str
    model: str
    formats: Mapping[str, str] = {}
    functions: tuple[str, ...] = ()

    def load(self) -> Any:
        module, name = self.model.split(":")
        return getattr(import_module(module), name)

    def format(self, suffix: str) -> Any:
        package = self.load().__module__.rpartition(".")[0]
        return import_module(f"{package}.formats.{self.formats[suffix]}")


_BAYES_FORMATS = {
    ".bif": "bif",
    ".xml": "xmlbif",
    ".xmlbif": "xmlbif",
    ".bifxml": "xmlbif",
    ".net": "hugin",
    ".xdsl": "xdsl",
    ".uai": "uai",
    ".evid": "uai",
}

KINDS = {
    kind.name: kind
    for kind in (
        Kind("bayes", "pmdsl.kinds.bayes.queries:BayesNet", _BAYES_FORMATS, ("learn_bayes",)),
        Kind(
            "logic",
            "pmdsl.kinds.logic.queries:KnowledgeBase",
            formats={".cnf": "dimacs", ".dimacs": "dimacs", ".p": "tptp", ".tptp": "tptp", ".ax": "tptp"},
            functions=("valid", "satisfiable", "equivalent", "truth_table", "cnf", "unify"),
        ),
        Kind("markov", "pmdsl.kinds.temporal.queries:MarkovChain"),
        Kind("hmm", "pmdsl.kinds.temporal.hidden:HMM", functions=("learn_hmm",)),
        Kind("mdp", "pmdsl.kinds.mdp.queries:MDP", formats={".mdp": "cassandra"}),
        Kind("pomdp", "pmdsl.kinds.mdp.partial:POMDP", formats={".pomdp": "cassandra"}),
        Kind("pcfg", "pmdsl.kinds.pcfg.queries:PCFG", {".pcfg": "nltk", ".cfg": "cfg"}, ("learn_pcfg",)),
        Kind("ngram", "pmdsl.kinds.ngram.queries:Ngram", functions=("ngram",)),
        Kind("game", "pmdsl.kinds.games.queries:Game", {".nfg": "nfg", ".efg": "efg"}),
        Kind("rules", "pmdsl.kinds.rules.queries:Rules", dict.fromkeys((".pl", ".problog", ".plp"), "problog")),
        Kind("planning", "pmdsl.kinds.planning.queries:Planning", {".pddl": "pddl"}),
        *(
            Kind(name, f"pmdsl.kinds.learners.queries:{name.capitalize()}", functions=(name,))
            for name in ("classifier", "regression", "clusters", "components")
        ),
    )
}


def kind_of_file(path: Path) -> Kind:
    suffix = extension(path)
    for kind in KINDS.values():
        if suffix in kind.formats:
            return kind
    known = [".pm", *(suffix for kind in KINDS.values() for suffix in kind.formats)]
    raise Error(f"cannot tell the format of {path} from its name", hint=f"the formats are {listing(known, most=20)}")
