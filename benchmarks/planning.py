"""Planning, beside Fast Downward and pyperplan. Name parts to run only those: optimal greedy python."""

import importlib.util
import json
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

from common import ROOT, SCRATCH, duration, geometric_mean, heading, ratio, row, run_parts, scratch, timed

import pmdsl

FOLDER = ROOT.parent / "shared" / "data" / "planning"
PROBLEMS = json.loads((FOLDER / "expected.json").read_text())["problems"]
DOWNWARD = Path(importlib.util.find_spec("up_fast_downward").origin).parent / "downward" / "fast-downward.py"
SECONDS, PATIENCE = 6, 20


def process(limit, pattern, *words):
    """How long a command took and the number that it printed, or None."""
    start = time.perf_counter()
    line = ["timeout", "-s", "KILL", str(limit), sys.executable, *map(str, words)]
    output = subprocess.run(line, cwd=SCRATCH.name, capture_output=True, text=True).stdout
    return (time.perf_counter() - start, int(found[1])) if (found := re.search(pattern, output)) else None


def ours(name, query):
    return process(SECONDS, r"= (\d+)", "-m", "pmdsl", "run", FOLDER / name, "-e", query)


def beside_downward(title, query, before, after):
    pmdsl.load(FOLDER / "depot" / "p02.pddl").query(query)
    heading(title, "problem", "pmdsl", "cost", "Fast Downward", "cost", "ratio")
    found = []
    for name, facts in PROBLEMS.items():
        files = FOLDER / facts["domain"], FOLDER / name
        found.append((ours(name, query), process(SECONDS, r"Plan cost: (\d+)", DOWNWARD, *before, *files, *after)))
        assert before or all(run[1] == facts["optimal_cost"] for run in found[-1] if run)
        cells = [cell for run in found[-1] for cell in ((duration(run[0]), run[1]) if run else ("–", ""))]
        row(name.removesuffix(".pddl"), *cells, ratio(found[-1][1][0] / found[-1][0][0]) if all(found[-1]) else "")
    mean = geometric_mean([theirs[0] / own[0] for own, theirs in found if own and theirs])
    row(f"solved in {SECONDS} s", sum(bool(x) for x, _ in found), "", sum(bool(x) for _, x in found), "", ratio(mean))


def optimal():
    beside_downward("Optimal plans, whole processes", "cost()", (), ("--search", "astar(lmcut())"))


def greedy():
    beside_downward("Any plan, whole processes", "cost(plan(optimal: false))", ("--alias", "lama-first"), ())


def python():
    """pyperplan reads neither action costs nor equality."""
    heading("Optimal plans, beside pyperplan", "problem", "pyperplan", "command", "ratio", "from Python", "ratio")
    for name, facts in PROBLEMS.items():
        if name.startswith(("transport", "mprime")) or not (whole := ours(name, "cost()")) or whole[0] > 2:
            continue
        copy = shutil.copy(FOLDER / name, scratch("problem.pddl"))
        words = "-m", "pyperplan", "-s", "astar", "-H", "lmcut", FOLDER / facts["domain"], copy
        theirs, length = process(PATIENCE, r"Plan length: (\d+)", *words) or (PATIENCE, None)
        if theirs > 1:
            called, cost = timed(lambda: pmdsl.load(FOLDER / name).cost().value)  # noqa: B023
            assert length in (None, cost)
            over = "over " * (length is None)
            times = (cell for own in (whole[0], called) for cell in (duration(own), over + ratio(theirs / own)))
            row(name.removesuffix(".pddl"), over + duration(theirs), *times)


run_parts(optimal, greedy, python)
