"""Sparse linear programs in floats, by HiGHS."""

from __future__ import annotations

import io
from pathlib import Path

import numpy as np

from pmdsl.core.arrays import Floats, Ints
from pmdsl.core.context import Context
from pmdsl.core.worker import Worker


def minimum(
    costs: Floats, entries: tuple[Ints, Ints, Floats], limits: Floats, bounds: Floats, context: Context
) -> tuple[Floats, Floats] | None:
    """The cheapest point with `matrix @ point <= limits`, and the price of each limit. None if HiGHS fails.

    `entries` are the matrix's rows, columns and numbers. `bounds` has the two ends of each variable.
    """
    request, (rows, columns, numbers) = io.BytesIO(), entries
    np.savez(request, costs=costs, rows=rows, columns=columns, numbers=numbers, limits=limits, bounds=bounds)
    with Worker(Path(__file__).with_name("highs_worker.py"), request.getvalue()) as worker:
        while not worker.is_done(0.05):
            context.check("solving the linear program")
        found = np.load(io.BytesIO(worker.result("the linear program failed")))
    return (found[: len(costs)], found[len(costs) :]) if found.shape else None
