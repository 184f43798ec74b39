"""A matrix that is written as a table of `payoffs`."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from pmdsl.core import limits
from pmdsl.core.errors import Error, count
from pmdsl.core.labels import Domain, Value
from pmdsl.evaluation import names
from pmdsl.evaluation.evaluator import Evaluator
from pmdsl.evaluation.findings import Findings
from pmdsl.evaluation.scope import Overrides, Scope, Skipped, Vocabulary
from pmdsl.kinds.games.lower.players import GameCollector, payoffs_of
from pmdsl.kinds.games.model import Strategic
from pmdsl.kinds.games.tabulate import strategic
from pmdsl.syntax import tree
from pmdsl.syntax.build import ordinary_rows
from pmdsl.variables.model import case_text


def lower(block: tree.Model, scope: Scope, overrides: Overrides, evaluator: Evaluator, findings: Findings) -> Strategic:
    failures, collector = findings.failures, GameCollector(block.kind, overrides, evaluator, findings)
    collector.collect(block, scope)
    table, scope = collector.sole(failures)
    assert isinstance(table, tree.TableStatement)
    players, strategies = list(collector.players), [own for own, _ in collector.players.values() if own]
    if not players or len(strategies) < len(players):
        span = next((span for own, span in collector.players.values() if not own), table.head.span)
        raise Error("a table of `payoffs` needs each player's strategies", span, "write `player Name: a, b`")
    shape = [own.size for own in strategies]
    limits.require(math.prod(shape) * len(shape), limits.TABLE_CELLS, "payoffs in a matrix", table.head.span)
    cells, is_filled, widths = np.zeros((*shape, len(shape)), object), np.zeros(shape, bool), set[bool]()
    with evaluator.inside(Vocabulary({})):
        for row in (
            x for run in table.rows for x in (ordinary_rows(run) if isinstance(run, tree.PlainRows) else [run])
        ):
            evaluator.context.check()
            with findings.at(row.span):
                if not isinstance(row, tree.Row):
                    raise Skipped
                place = _place(row, players, strategies, evaluator, scope)
                values = _cells(row, players, strategies, evaluator, scope)
                widths.update(isinstance(value, tuple) for value in values)
                if len(widths) > 1:
                    raise Error("some cells of this table have one number, and some have one for each player")
                if is_filled[place].all():
                    raise Error("this row can never match: an earlier row covers it")
                own = np.array([payoffs_of(value, len(players)) for value in values], object)
                cells[place] = np.where(is_filled[place][..., None], cells[place], own)
                is_filled[place] = True
            if findings.is_full:
                break
    if findings.failures > failures:
        raise Skipped
    if not is_filled.all():
        keyed = len(players) - (not is_filled[..., 0].all() and len(players) > 1)
        case = case_text(players[:keyed], strategies[:keyed], int(is_filled.argmin()) // math.prod(shape[keyed:]))
        raise Error(f"there is no row for {case}", table.head.span)
    return strategic(players, strategies, np.moveaxis(cells, -1, 0))


def _place(
    row: tree.Row, players: Sequence[str], strategies: Sequence[Domain], evaluator: Evaluator, scope: Scope
) -> tuple[slice, ...]:
    if len(row.keys) not in (len(players) - 1, len(players)):
        message = f"a row is keyed by every player but the last, so by {count(len(players) - 1, 'label')}"
        raise Error(message, row.keys[0].span.to(row.keys[-1].span))
    place = []
    for key, player, domain in zip(row.keys, players, strategies, strict=False):
        if isinstance(key, tree.Name) and key.text == "_":
            place.append(slice(None))
        else:
            at = domain.position(names.value_for(evaluator, key, scope, domain, in_key=True), player, key.span)
            place.append(slice(at, at + 1))
    return tuple(place)


def _cells(
    row: tree.Row, players: Sequence[str], strategies: Sequence[Domain], evaluator: Evaluator, scope: Scope
) -> list[Value]:
    """A cell for each strategy of the last player, or one if the row's key names that too."""
    values = [node.value if isinstance(node, tree.Number) else evaluator.known(node, scope) for node in row.values]
    if len(row.keys) == len(players):
        return values if len(values) == 1 else [tuple(values)]
    if len(values) != strategies[-1].size:
        hint = "a cell is one number, or one for each player in brackets, as in `(3, 0)`"
        message = (
            f"this row has {count(len(values), 'cell')}, but `{players[-1]}` has {count(strategies[-1].size, 'value')}"
        )
        raise Error(message, hint=hint)
    return values
