"""The project's own texts, with words swapped, dropped and repeated. Each gives an answer or a `pmdsl.Error`."""

import os
import random
import re
import sys

import pytest
from support import ROOT

import pmdsl

sys.path += [str(ROOT / "tests" / "rules"), str(ROOT / "tests" / "planning")]
from families import pedigree, smokers, umbrella
from test_planning import DOMAIN, PROBLEM

ROUNDS = int(os.environ.get("PMDSL_FUZZ_ROUNDS", "40"))
QUERIES = {"rules": ["explain marginals()", "mpe()", "sample(2)"], "planning": ["explain plan()", "schedule()"]}
TEXTS = {
    **{path.name: path.read_text("utf-8") for kind in QUERIES for path in (ROOT / "models" / kind).glob("*.pm")},
    "smokers.pl": smokers(3),
    "umbrella.pl": umbrella(3),
    "pedigree.pl": pedigree(2),
    "case.pddl": DOMAIN + PROBLEM,
}
STRANGERS = ["0", "-1", "1e400", "?", '""', "[]", "{}", "()", "true", "false", "not ", "x", "_", "nothing", "[1]", "'"]


def mutated(text, r):
    parts = re.findall(r"\s+|\?\w+|\w+|.", re.sub(r"(?m)^(#|assert).*(\n[ \]].*)*", "", text))
    words = [part for part in parts if not part.isspace()]
    for _ in range(r.choice([1, 1, 2, 3])):
        place = r.choice(
            [at for at, part in enumerate(parts) if part.strip() and (part[-1].isalnum() or r.random() < 0.1)]
        )
        alike = [word for word in words if word[-1].isalnum() == parts[place][-1].isalnum()]
        parts[place] = r.choice(
            [r.choice(alike)] * 4 + [r.choice(STRANGERS)] * 2 + ["", f"{parts[place]} {parts[place]}"]
        )
    return "".join(parts)


@pytest.mark.parametrize("name", sorted(TEXTS))
def test_a_changed_text_is_answered_or_refused(name, tmp_path):
    answered = 0
    for seed in range(ROUNDS):
        (path := tmp_path / name).write_text(mutated(TEXTS[name], random.Random(seed)), "utf-8")
        try:
            pmdsl.Interpreter(pmdsl.Context(timeout=0.5), is_checking=True).run_file(path)
            model = pmdsl.load(path, pmdsl.Context(timeout=0.5))
            source = model.source()
            assert model.diagram() and all(str(model.query(query)) for query in QUERIES[model.kind][:1])
        except pmdsl.Error as error:
            assert str(error)
            continue
        answered += 1
        assert pmdsl.loads(source).kind == model.kind
        for query in QUERIES[model.kind]:
            try:
                assert model.query(query).diagram()
            except pmdsl.Error as error:
                assert str(error)
    assert answered
