"""`pmdsl score` on alarm, file to file, beside a loop over pyAgrum's fastest engine.

python benchmarks/scoring.py
"""

import csv
import random
from itertools import islice

import numpy as np
import pandas as pd
import pyagrum
from bayes_queries import ENGINES, TOLERANCE
from common import command, heading, network_file, ratio, row, scratch, timed

import pmdsl

TARGET = "HYPOVOLEMIA"
SAMPLES = 100_000
PEER_ROWS = 2_000


def table(frame, copies):
    path, (header, rows) = scratch("rows.csv"), frame.to_csv(index=False).split("\n", 1)
    with open(path, "w") as file:
        file.writelines([header, "\n", *[rows] * copies])
    return path


def peer_loop(peer, engine_class, data):
    """The first rows, with one engine kept throughout. Starting Python and loading are not timed."""
    engine = engine_class(peer)
    engine.setTargets({TARGET})
    with open(data) as given, open(scratch("theirs.csv"), "w") as out:
        reader, writer, seen = csv.reader(given), csv.writer(out), None
        names = next(reader)
        for cells in islice(reader, PEER_ROWS):
            evidence = {name: cell for name, cell in zip(names, cells, strict=True) if cell and name != TARGET}
            (engine.updateEvidence if evidence.keys() == seen else engine.setEvidence)(evidence)
            seen = evidence.keys()
            writer.writerow([*cells, *engine.posterior(TARGET).tolist()])


def compare(title, frame, sizes):
    path, out = network_file("alarm"), scratch("ours.csv")
    peer, data = pyagrum.loadBN(str(path)), table(frame, 1)
    rate = PEER_ROWS / min(timed(lambda e=engine: peer_loop(peer, e, data))[0] for engine in ENGINES)
    theirs = pd.read_csv(scratch("theirs.csv"), header=None).iloc[:, -2:]
    for rows in sizes:
        run = command("score", path, "--data", table(frame, rows // SAMPLES), "-e", f"P({TARGET})", "-o", out)
        np.testing.assert_allclose(pd.read_csv(out, nrows=PEER_ROWS).iloc[:, -3:-1], theirs, atol=TOLERANCE)
        ours = rows / run.seconds
        row(title, f"{rows:,}", f"{ours:,.0f}", f"{rate:,.0f}", ratio(ours / rate), run.memory)


if __name__ == "__main__":
    pyagrum.setNumberOfThreads(1)
    samples = pd.DataFrame(pmdsl.load(network_file("alarm")).sample(SAMPLES, seed=1).value)
    quarter = random.Random(1).sample([name for name in samples if name != TARGET], 9)
    gaps = np.random.default_rng(1).random(samples.shape) < 0.2
    heading(f"P({TARGET}) for each row", "evidence", "rows", "pmdsl, rows/s", "pyAgrum", "ratio", "peak memory")
    compare("36 columns", samples, (SAMPLES, 10 * SAMPLES))
    compare("9 columns", samples[quarter], (10 * SAMPLES,))
    compare("36 columns, 20% empty", samples.mask(gaps), (10 * SAMPLES,))
