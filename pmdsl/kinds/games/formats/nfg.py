"""Gambit's strategic form, as a list of payoffs or of outcomes. The first player's strategy changes fastest."""

from __future__ import annotations

import math
from pathlib import Path

import numpy as np

from pmdsl.core import limits
from pmdsl.core.context import Context
from pmdsl.core.errors import count
from pmdsl.core.labels import Domain, Number
from pmdsl.engines.games.matrix import Matrix
from pmdsl.kinds.games.formats import gambit
from pmdsl.kinds.games.model import Strategic
from pmdsl.kinds.games.views import Views


def read(path: Path, context: Context) -> tuple[str, Strategic]:
    reader, strategies = gambit.Reader(path, "NFG"), list[Domain]()
    reader.expect("{")
    while not reader.has("}"):
        if reader.peek() == "{":
            strategies.append(gambit.domain(reader.labels()))
        else:
            strategies.append(Domain(range(1, 1 + reader.whole("a number of strategies", 1, limits.DOMAIN_VALUES))))
    if len(strategies) != (players := len(reader.players)):
        raise reader.error(
            f"the game has {count(players, 'player')}, and strategies for {len(strategies)}", reader.place - 1
        )
    shape = [own.size for own in strategies]
    limits.require(
        (cells := math.prod(shape)) * players, limits.TABLE_CELLS, "payoffs in a matrix", reader.span(reader.place - 1)
    )
    if reader.is_at_text:
        reader.text()
    outcomes = [(0,) * players] if reader.has("{") else []
    while outcomes and not reader.has("}"):
        reader.expect("{")
        reader.text()
        outcomes.append(reader.payoffs())  # type: ignore[arg-type]
    numbers: list[Number] = []
    for cell in range(cells):
        if cell % 4096 == 0:
            context.check(f"reading {path.name}", cell / cells)
        numbers += (
            outcomes[reader.whole("an outcome's number", 0, len(outcomes) - 1)]
            if outcomes
            else [reader.number() for _ in shape]
        )
    reader.finish(f"the {count(cells, 'outcome')} of these strategies")
    payoffs = np.fromiter(numbers, object).reshape(*shape[::-1], players).T
    return reader.name, Strategic(reader.players, strategies, Matrix.of(np.ascontiguousarray(payoffs)))


def write(game: tuple[str, Views]) -> str:
    name, views = game
    strategies = [gambit.braced(map(gambit.quoted, own.texts)) for own in views.strategic.strategies]
    cells = views.matrix.fractions().T.reshape(-1, len(views.players)).tolist()
    head = [gambit.header("NFG", name, views.players), gambit.braced(strategies), '""', ""]
    return "\n".join([*head, *(" ".join(map(gambit.spelt, cell)) for cell in cells), ""])
