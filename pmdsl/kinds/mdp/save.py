"""A decision problem as `.pm` statements, or as the numbers that other formats hold."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import numpy as np

from pmdsl.core import limits
from pmdsl.core.arrays import Floats, Ints, offsets
from pmdsl.core.context import Context
from pmdsl.core.errors import Unsupported
from pmdsl.core.labels import At, Domain
from pmdsl.core.source import NOWHERE
from pmdsl.engines.states.space import Space
from pmdsl.kinds.mdp.model import Problem
from pmdsl.kinds.mdp.tabular import Tabular, domains_of
from pmdsl.kinds.mdp.world import World, text_of
from pmdsl.syntax import spell, tree
from pmdsl.variables.save import declaration
from pmdsl.variables.timed import save as timed


def statements(problem: Problem, only: Sequence[str]) -> list[tree.Statement]:
    written, speller = timed.statements(problem.process, only), timed.speller_of(problem.process)
    if only:
        return written
    for word, clauses in (("require", problem.requires), ("reward", problem.rewards), ("terminal", problem.terminals)):
        for place, clause in enumerate(clauses):
            statement = clause.statement(word, speller)
            written.insert(place if word == "terminal" and place < problem.early_terminals else len(written), statement)
    ends = {"discount": problem.discount, "horizon": problem.horizon}
    return written + [tree.Directive(NOWHERE, word, [spell.number(x)]) for word, x in ends.items() if x is not None]


def tabular_statements(model: Tabular) -> list[tree.Statement]:
    domains = domains_of(model)
    speller, width = spell.Speller(domains), model.actions.size
    words = {"State": "var", "Action": "action", "Obs": "observed"}
    written = [declaration(words[name], name, domain, speller) for name, domain in domains.items()]
    states, actions = ([speller.label(label) for label in domain.labels] for domain in (model.states, model.actions))
    state, action, later = spell.word("State"), spell.word("Action"), speller.variable(At("State", 1, True))

    def record(domain: Domain, places: Ints, chances: Floats) -> tuple[tuple[str, float], ...]:
        totals = Counter[int]()
        for place, chance in zip(places.tolist(), chances.tolist(), strict=True):
            totals[place] += chance
        return tuple((domain.labels[place], chance) for place, chance in totals.items() if chance)

    def spelt(value: object) -> tree.Node:
        if not isinstance(value, tuple):
            return speller.label(value)
        return tree.RecordOf(NOWHERE, [tree.Entry(NOWHERE, speller.label(x), spell.number(p)) for x, p in value])

    def match(subjects: list[tree.Node], keys: Sequence[list[tree.Node]], values: Sequence[object]) -> tree.Node:
        """The commonest value stands last, under `_`. None is a row that never occurs."""
        usual = Counter(value for value in values if value is not None).most_common(1)[0][0]
        rows = [
            tree.Row(NOWHERE, key, [spelt(x)])
            for key, x in zip(keys, values, strict=True)
            if x is not None and x != usual
        ]
        rows.append(tree.Row(NOWHERE, [spell.word("_")] * len(subjects), [spelt(usual)]))
        return tree.Match(NOWHERE, subjects, rows) if len(rows) > 1 else spelt(usual)

    if model.start is not None:
        first = spelt(record(model.states, np.arange(model.states.size), model.start))
        written.append(tree.Definition(NOWHERE, speller.variable(At("State", 0)), "~", first))
    keys, rewards = [[x, y] for x in states for y in actions], model.rewards.ravel().tolist()
    bounds = zip(model.starts[:-1].tolist(), model.starts[1:].tolist(), rewards, strict=True)
    moves = [
        record(model.states, model.targets[a:b], model.chances[a:b]) if r > -np.inf else None for a, b, r in bounds
    ]
    written.append(tree.Definition(NOWHERE, later, "~", match([state, action], keys, moves)))
    if model.sensing is not None and model.observations:
        rows = [model.sensing[row % width, row // width] for row in range(len(keys))]
        seen = [record(model.observations, np.flatnonzero(row), row[row > 0]) for row in rows]
        written.append(
            tree.Definition(NOWHERE, speller.variable(At("Obs", 1, True)), "~", match([later, action], keys, seen))
        )
    if -np.inf in rewards:
        written.append(
            tree.Directive(NOWHERE, "require", [match([state, action], keys, [x > -np.inf for x in rewards])])
        )
    written.append(
        tree.Directive(NOWHERE, "reward", [match([state, action], keys, [x if x > -np.inf else None for x in rewards])])
    )
    return [*written, tree.Directive(NOWHERE, "discount", [spell.number(model.discount)])]


def as_tabular(name: str, world: World, context: Context) -> Tabular:
    """A terminal state pays its worth once, and leads to a last state where nothing happens."""
    problem, width = world.decisions, world.actions.size
    has_end = bool(problem.is_terminal.any())
    size = problem.size + has_end
    rewards = np.where(np.append(problem.is_terminal, True), np.append(problem.worths, 0), -np.inf)[:size, None].repeat(
        width, axis=1
    )
    rewards[problem.owners, problem.actions] = problem.rewards
    own, outcomes = problem.outcomes(np.arange(len(problem.rewards)), context)
    ending = np.flatnonzero(np.append(problem.is_terminal, True)[:size].repeat(width))
    rows = np.concatenate([(problem.owners * width + problem.actions)[own], ending])
    targets = np.concatenate([problem.targets[outcomes], np.full(len(ending), size - 1)])
    chances = np.concatenate([problem.chances[outcomes], np.ones(len(ending))])
    cells, groups = np.unique(rows * size + targets, return_inverse=True)
    totals, sensing = np.bincount(groups, chances), None
    if world.signs is not None:
        limits.require(width * size * world.signals.size, limits.TABLE_CELLS, "cells in a table")
        signs = np.concatenate([world.signs[outcomes], np.zeros(len(ending), np.int64)])
        pairs, alike = np.unique(groups * world.signals.size + signs, return_inverse=True)
        cell, sign = np.divmod(pairs, world.signals.size)
        shares, place = (
            np.bincount(alike, chances) / totals[cell],
            (cells[cell] // size % width, cells[cell] % size, sign),
        )
        sensing = np.zeros((width, size, world.signals.size))
        sensing[place] = shares
        if not np.allclose(sensing[place], shares, 0, 1e-12) or sensing.sum(axis=2).max() > 1 + 1e-9:
            raise Unsupported(
                "in this format an observation cannot depend on the state before the step", hint="save as .pm"
            )
        sensing[sensing.sum(axis=2) == 0, 0] = 1
    starts = offsets(np.bincount(cells // size, minlength=size * width))
    first = world.first_belief if world.signs is not None else world.start
    start = None if first is None else np.append(first, 0)[:size]
    arrays = starts, cells % size, totals, rewards, problem.discount, start
    seen = None if sensing is None else _flat_domain(world.signals)
    return Tabular(name, _flat_domain(world.states, has_end), _flat_domain(world.actions), *arrays, seen, sensing)


def _flat_domain(space: Space, has_end: bool = False) -> Domain:
    if len(space.parts) == 1 and space.codes is None and not has_end:
        return space.domain_of(space.parts[0])
    texts = [text_of(space, number).replace(" = ", "").replace(", ", "_") for number in range(space.size)] + [
        "end"
    ] * has_end
    return Domain(texts) if len(set(texts)) == len(texts) and all(texts) else Domain(range(len(texts)))
