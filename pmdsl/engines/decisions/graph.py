"""The graph of an MDP: what can be reached, for sure or at all, and where a policy can stay for ever."""

from __future__ import annotations

import numpy as np

from pmdsl.core.arrays import Flags, Ints, offsets
from pmdsl.core.context import Context
from pmdsl.core.kernel import Kernel
from pmdsl.engines.chains.classes import components
from pmdsl.engines.decisions.model import Decisions

_EDGE_SECONDS = 8e-7


@Kernel
def _turned(rows: Ints, starts: Ints, targets: Ints, size: int) -> tuple[Ints, Ints]:
    """For each state, the choices that may lead to it."""
    places = np.zeros(size + 2, np.int64)
    for row in rows:
        for k in range(starts[row], starts[row + 1]):
            places[targets[k] + 2] += 1
    places = places.cumsum()
    choices = np.empty(places[-1], np.uint32)
    for choice in range(len(rows)):
        for k in range(starts[rows[choice]], starts[rows[choice] + 1]):
            choices[places[targets[k] + 1]] = choice
            places[targets[k] + 1] += 1
    return places[:-1], choices


@Kernel
def _spread(places: Ints, choices: Ints, owners: Ints, is_allowed: Flags, needs: Ints, depths: Ints) -> Ints:
    """Spread back from depth 0. A state joins once `needs` of its allowed choices lead to those that have.

    Each such choice is used up. It returns the states in the order that they joined.
    """
    queue, size, done = np.empty(len(depths), np.int64), 0, 0
    for state in range(len(depths)):
        if depths[state] == 0:
            queue[size], size = state, size + 1
    while done < size:
        state, done = queue[done], done + 1
        for k in range(places[state], places[state + 1]):
            if is_allowed[choices[k]]:
                is_allowed[choices[k]] = False
                owner = owners[choices[k]]
                needs[owner] -= 1
                if needs[owner] == 0 and depths[owner] < 0:
                    depths[owner] = depths[state] + 1
                    queue[size], size = owner, size + 1
    return queue[:size]


class Graph:
    def __init__(self, problem: Decisions, context: Context) -> None:
        self.problem = problem
        self.context = context
        edges = int(problem.widths.sum())
        context.reserve(4.0 * edges, "the graph of the states")
        self._seconds = edges * _EDGE_SECONDS
        self._turned = _turned.choose(2 * self._seconds, context)(
            problem.rows, problem.starts, problem.targets, problem.size
        )
        self.every = np.ones(len(problem.rows), bool)

    def depths(self, goals: Flags, is_allowed: Flags) -> tuple[Ints, Ints]:
        """The fewest steps in which each state may reach a goal, or -1; and the states that may, nearest first."""
        depths = goals.astype(np.int64) - 1
        return depths, self._run(is_allowed.copy(), np.ones(len(goals), np.int64), depths)

    def avoiding(self, is_bad: Flags, is_allowed: Flags) -> Flags:
        """The allowed choices by which one can keep clear of the bad states for sure."""
        is_allowed = is_allowed & ~is_bad[self.problem.owners]
        self._run(
            is_allowed, np.bincount(self.problem.owners[is_allowed], minlength=len(is_bad)), is_bad.astype(np.int64) - 1
        )
        return is_allowed

    def sure_choices(self, goals: Flags) -> Flags:
        """The choices that keep it possible to reach a goal with probability 1."""
        is_allowed = ~goals[self.problem.owners]
        while True:
            kept = self.avoiding(self.depths(goals, is_allowed)[0] < 0, is_allowed)
            if (kept == is_allowed).all():
                return kept
            is_allowed = kept

    def towards(self, goals: Flags, is_allowed: Flags) -> Ints:
        """For each state, the allowed choice that is likeliest to come nearer a goal, or -1."""
        problem, depths = self.problem, self.depths(goals, is_allowed)[0]
        choices = np.flatnonzero(is_allowed & (depths[problem.owners] > 0))
        own, outcomes = problem.outcomes(choices, self.context)
        later = depths[problem.targets[outcomes]]
        is_nearer = (later >= 0) & (later < depths[problem.owners[choices]][own])
        ranked = choices[np.bincount(own, problem.chances[outcomes] * is_nearer, len(choices)).argsort(kind="stable")]
        chosen = np.full(problem.size, -1)
        chosen[problem.owners[ranked]] = ranked
        return chosen

    def end_components(self, is_allowed: Flags) -> tuple[Ints, Flags]:
        """The largest sets in which allowed choices can stay for ever and go everywhere: each state's set, named by
        one of its states, or -1; and the choices that stay."""
        problem = self.problem
        while True:
            has_choice = np.bincount(problem.owners[is_allowed], minlength=problem.size) > 0
            is_allowed = self.avoiding(~has_choice, is_allowed)
            choices = np.flatnonzero(is_allowed)
            own, outcomes = problem.outcomes(choices, self.context)
            sources, targets = problem.owners[choices][own], problem.targets[outcomes].astype(np.int64)
            roots = components(offsets(np.bincount(sources, minlength=problem.size)), targets, self.context)
            if not len(leaving := choices[own[roots[sources] != roots[targets]]]):
                return np.where(np.bincount(sources, minlength=problem.size) > 0, roots, -1), is_allowed
            is_allowed[leaving] = False

    def _run(self, is_allowed: Flags, needs: Ints, depths: Ints) -> Ints:
        self.context.check("analysing the graph of the states")
        return _spread.choose(self._seconds, self.context)(
            *self._turned, self.problem.owners, is_allowed, needs, depths
        )
