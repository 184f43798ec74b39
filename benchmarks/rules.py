"""Probabilistic rules, beside ProbLog with SDDs. Name parts to run only those: processes calls."""

import json
import subprocess
import sys

from common import ROOT, command, duration, heading, ratio, row, run_parts, scratch, timed

import pmdsl

sys.path.append(str(ROOT / "tests" / "rules"))
from families import grid, pedigree, smokers, umbrella

PATIENCE = 30
PEER = """import json, sys
from problog import get_evaluatable
from problog.program import PrologFile
sys.setrecursionlimit(100000)
found = get_evaluatable("sdd").create_from(PrologFile({path!r})).evaluate()
print(json.dumps({{str(atom): p for atom, p in found.items()}}))"""
PROGRAMS = {
    "smokers, 4 people": smokers(4),
    "smokers, 8": smokers(8),
    "smokers, 12": smokers(12),
    "smokers, 40": smokers(40),
    "grid, 5×5": grid(5),
    "grid, 7×7": grid(7),
    "grid, 10×10": grid(10),
    "two-way grid, 4×4": grid(4, True),
    "two-way grid, 6×6": grid(6, True),
    "umbrella, 100 days": umbrella(100),
    "pedigree, 63 people": pedigree(6),
}


def written(text):
    (path := scratch("program.pl")).write_text(text)
    return str(path)


def processes():
    heading("Whole processes", "program", "pmdsl", "ProbLog", "ratio")
    for name, text in PROGRAMS.items():
        ours = command("run", path := written(text), "-e", "marginals()", "--json")
        try:
            subprocess.run(
                [sys.executable, "-c", PEER.format(path=path)], capture_output=True, timeout=PATIENCE, check=True
            )
        except subprocess.TimeoutExpired:
            row(name, duration(ours.seconds), f"over {PATIENCE} s", f"over {ratio(PATIENCE / ours.seconds)}")
            continue
        theirs = command(script=PEER.format(path=path))
        expected = json.loads(theirs.output)
        assert all(abs(x["P"] - expected[x["atom"].replace(" ", "")]) < 1e-9 for x in json.loads(ours.output)["value"])
        row(name, duration(ours.seconds), duration(theirs.seconds), ratio(theirs.seconds / ours.seconds))


def calls():
    from problog import get_evaluatable
    from problog.program import PrologFile

    heading("From Python, reading included", "program", "pmdsl", "again", "ProbLog", "ratio")
    for name in ("smokers, 4 people", "smokers, 8", "grid, 5×5", "pedigree, 63 people"):
        model = pmdsl.load(path := written(PROGRAMS[name]))
        model.marginals()
        ours, found = timed(lambda: pmdsl.load(path).marginals().value)
        theirs, expected = timed(lambda: get_evaluatable("sdd").create_from(PrologFile(path)).evaluate())
        assert abs(found["P"].sum() - sum(expected.values())) < 1e-9
        row(name, duration(ours), duration(timed(model.marginals)[0]), duration(theirs), ratio(theirs / ours))


run_parts(processes, calls)
