"""Whole worlds: the likeliest one, and samples from the posterior."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pmdsl.core import limits
from pmdsl.core.arrays import Array
from pmdsl.core.labels import Domain
from pmdsl.core.shapes import Assignment, Record, Table
from pmdsl.engines.logic.closed import in_order
from pmdsl.engines.logic.weights import Weighed
from pmdsl.kinds.rules.backends import compilation
from pmdsl.kinds.rules.ground import Choice
from pmdsl.kinds.rules.question import Question
from pmdsl.kinds.rules.worlds import Worlds, drawn, log_chances


def _world(question: Question) -> tuple[list[list[int]], list[int]]:
    """The uncertain atoms in the order of derivation, and those to show."""
    ground = question.ground
    order = ground.components([*ground.everything(), *question.evidence])
    predicates = {name: place for place, name in enumerate(ground.compiled.predicates)}
    shown = [node for members in order for node in members if not ground.is_hidden(node)]
    return order, sorted(shown, key=lambda node: (predicates[ground.atoms[node][0]], in_order(ground.atoms[node])))


def likeliest(question: Question) -> tuple[Record, list[int]]:
    """The answer, and its literals."""
    ground, (order, shown) = question.ground, _world(question)
    outcomes, log = question.solver.best(question.evidence), 0.0
    for choice in ground.choices(node for members in order for node in members):
        logs = log_chances(choice)
        log += logs[outcomes.setdefault(choice, len(logs) - 1 - int(logs[::-1].argmax()))]
    worlds = Worlds(ground, 1, lambda choice: np.array([outcomes[choice]]))
    worlds.derive(order)
    values = Assignment(Domain(tuple(map(ground.text, shown))), [bool(worlds.atoms[node]) for node in shown])
    literals = [node if worlds.atoms[node] else -node for node in shown]
    return Record.of({"values": values, "logP": float(log)}), literals


def sample(question: Question, size: int, seed: int) -> Table:
    ground, (order, shown), random = question.ground, _world(question), np.random.default_rng(seed)
    knowledge, graph = compilation.Solver(ground).graph((), question.evidence)
    limits.require(size * len(shown), limits.TABLE_CELLS, "cells in a table")
    ground.context.reserve(size * (10 * len(knowledge.asks) + len(shown)), "this many samples")
    weights = knowledge.weights()
    draws = random.random((len(weights), size)) < weights[:, 1:]
    Weighed(graph, weights, ground.context).condition(draws, random)
    outcomes = _outcomes(knowledge.asks, draws)
    worlds = Worlds(
        ground, size, lambda choice: outcomes[choice] if choice in outcomes else drawn(choice, size, random)
    )
    worlds.derive(order)
    return Table({ground.text(node): worlds.flags(worlds.atoms[node]) for node in shown})


def _outcomes(asks: Sequence[tuple[Choice, int]], draws: Array) -> dict[Choice, Array]:
    outcomes: dict[Choice, Array] = {}
    for (choice, outcome), is_taken in zip(asks, draws, strict=True):
        last = outcomes.get(choice, max(x for x, chance in enumerate(choice.chances) if chance))
        outcomes[choice] = np.where(is_taken, np.int32(outcome), last)
    return outcomes
