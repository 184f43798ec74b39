"""The payoff matrix of a game, from formulas or from arrays."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from pmdsl.core import limits
from pmdsl.core.arrays import Array
from pmdsl.core.context import Context
from pmdsl.core.errors import Error
from pmdsl.core.labels import Domain, column_of
from pmdsl.core.operations import as_number
from pmdsl.engines.games.matrix import Matrix
from pmdsl.kinds.games.model import Sequential, Strategic, finite, rounded
from pmdsl.variables.arrows import ancestors
from pmdsl.variables.circuit import raise_if_undefined
from pmdsl.variables.columns import distinct, evaluate_all
from pmdsl.variables.model import Formula, case_text


def strategic(players: Sequence[str], strategies: Sequence[Domain], payoffs: Array) -> Strategic:
    numbers = payoffs.ravel().tolist() if payoffs.dtype == object else []
    if is_rounded := float in set(map(type, numbers)):
        payoffs = np.array(rounded(payoffs.reshape(len(players), -1).T.tolist()), object).T.reshape(payoffs.shape)
    return Strategic(players, strategies, Matrix.of(payoffs), is_rounded)


def of_formulas(game: Sequential, context: Context) -> Strategic:
    """For a game without chance, in which each player picks a strategy at once."""
    strategies = [game.variables[player].domain for player in game.players]
    shape = [own.size for own in strategies]
    limits.require((size := math.prod(shape)) * len(shape), limits.TABLE_CELLS, "payoffs in a matrix")
    context.reserve(24.0 * size * (2 * len(game.variables) + 2), "the matrix")
    places = np.unravel_index(np.arange(size), shape)
    columns = {name: own.column[at] for name, own, at in zip(game.players, strategies, places, strict=True)}
    for name in ancestors(game.variables, lambda name: game.variables[name].parents):
        if isinstance(rule := game.variables[name].rule, Formula):
            columns[name] = evaluate_all(rule.term, columns, size, context)
    payoffs = []
    for clause in game.payoffs:
        if (column := evaluate_all(clause.term, columns, size, context)).dtype == object:
            values, codes = distinct(column)
            for code, value in enumerate(values):
                try:
                    values[code] = finite(as_number(raise_if_undefined(value)))
                except Error as error:
                    error.message += f", when {case_text(game.players, strategies, int((codes == code).argmax()))}"
                    raise error.at(clause.span) from None
            column = column_of(values)[codes]
        payoffs.append(column.astype(np.int64) if column.dtype == bool else column)
    return strategic(game.players, strategies, np.stack(payoffs).reshape(len(shape), *shape))


def of_arrays(arrays: Sequence[Any]) -> Strategic:
    try:
        tables = [np.asarray(array) for array in arrays]
        payoffs = np.stack(tables)
    except ValueError:
        raise Error("the arrays of payoffs must all have one shape") from None
    if len(tables) == 1 and payoffs.ndim > 3 and payoffs.shape[-1] == payoffs.ndim - 2:
        # Each cell holds every player's payoff, as on the blackboard.
        payoffs = np.ascontiguousarray(np.moveaxis(payoffs[0], -1, 0))
    if payoffs.dtype == object and all(isinstance(x, int | float | Fraction) for x in payoffs.flat):
        exact = [Fraction(repr(finite(x))) if isinstance(x, float) else x for x in payoffs.flat]
        payoffs = np.array(exact, object).reshape(payoffs.shape)
    elif payoffs.dtype.kind not in "biuf" or not np.isfinite(payoffs).all():
        raise Error("each payoff must be a finite number")
    elif payoffs.dtype.kind == "f" and payoffs.dtype != np.float64:
        payoffs = payoffs.astype(str).astype(np.float64)
    matrix = Matrix.of(payoffs) if payoffs.size else None
    if matrix and payoffs.shape[:1] == (1,) and payoffs.ndim == 3:
        matrix = Matrix(np.concatenate([matrix.numbers, -matrix.numbers]), matrix.scale)
    if matrix is None or len(matrix.shape) != len(matrix.players):
        raise Error(
            "give an array for each player, with an axis for each player's strategies",
            hint="one matrix is a zero-sum game",
        )
    limits.require(len(matrix.shape), limits.PLAYERS, "players")
    players = ["Row", "Column"] if len(matrix.shape) == 2 else [f"Player{number + 1}" for number in matrix.players]
    return Strategic(players, [Domain(range(size)) for size in matrix.shape], matrix)
