"""Viterbi's path in terms of the model's variables, and the trellis as people are shown it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pmdsl.core.arrays import Floats, Ints
from pmdsl.core.errors import Unsupported
from pmdsl.core.labels import base_of
from pmdsl.engines.chains.scaled import NEVER
from pmdsl.kinds.temporal.run import Run
from pmdsl.variables.conditional import flattened
from pmdsl.variables.model import Lookup
from pmdsl.variables.timed.model import lag_of, lagged


class Shown(NamedTuple):
    """A row for each name and a column for each step from 1: log scores, and the row that gave each, or -1."""

    title: str
    names: Sequence[str]
    scores: Floats
    sources: Ints
    path: Ints
    total: int


class BestPath:
    """The best states are the best path of `names` only if the rest of the state is known or follows from them."""

    def __init__(self, run: Run, names: Sequence[str]) -> None:
        self.run = run
        self.names = names
        self.process = process = run.chain.process
        parts = run.chain.space.parts
        if hidden := list(dict.fromkeys(base_of(x) for x in parts if not self._is_decided(base_of(x), lag_of(x)))):
            hint = f"ask for them together: `viterbi({', '.join([*names, *hidden])} | …)`"
            raise Unsupported(f"the path leaves out `{hidden[0]}`, which the steps also depend on", hint=hint)
        # The steps before the first are summed out, for as long as the state holds them.
        self.depth = 0
        if process.first < 1:
            depths = {base_of(x): 1 + lag_of(x) for x in parts if not self._is_fixed(base_of(x))}
            self.depth = max(depths.values(), default=0)
            if len(set(depths.values())) > 1 or self.depth >= run.length + process.first:
                hint = "try `using unrolled`"
                raise Unsupported("`forward_backward` cannot sum out the steps before this path", hint=hint)
        self.log, self.states, self.scores = run.trellis.best_path(self.depth and self.depth + 1 - process.first)

    def positions(self, name: str) -> Ints:
        """A stream's values at steps 1 to n."""
        space, states = self.run.chain.space, self.states[1 - self.process.first :]
        if len(space.parts) == 1 and space.codes is None:
            return states
        positions = space.columns[name][states]
        for lag in range(1, self.depth):
            if lagged(name, lag) in space.columns:
                positions[self.depth - 1 - lag] = space.columns[lagged(name, lag)][states[self.depth - 1]]
        return positions

    def shown(self, most_steps: int, most_rows: int) -> Shown:
        """The first steps, with the rows of the path and those that come closest to it."""
        chain, moves, first = self.run.chain, self.run.trellis.moves, 1 - self.process.first
        positions = range(first, min(first + most_steps, len(self.states)))
        parts = [part for part in chain.space.parts if base_of(part) in self.names]
        _, examples, rows = np.unique([chain.space.columns[x] for x in parts], True, True, axis=1)
        kinds = self.run.timeline.kinds(0, positions.stop, chain.general)
        scores, sources = np.full((len(examples), len(positions)), NEVER), np.full((len(examples), len(positions)), -1)
        path = rows[self.states[first : positions.stop]]
        for column, position in enumerate(positions):
            np.maximum.at(scores[:, column], rows, self.scores[position])
        closeness = (scores - scores.max(axis=0)).max(axis=1)
        closeness[path] = 1
        kept = np.sort((-closeness).argsort(kind="stable")[: max(most_rows, len(set(path.tolist())))])
        places = np.full(len(examples), -1)
        places[kept] = np.arange(len(kept))
        for column, position in list(enumerate(positions))[1:]:
            for row in kept[scores[kept, column] > NEVER / 2]:
                state = np.where(rows == row, self.scores[position], 2 * NEVER).argmax()
                own = slice(*moves.starts[kinds[position] - 1, state : state + 2])
                source = moves.sources[own][(self.scores[position - 1, moves.sources[own]] + moves.logs[own]).argmax()]
                sources[row, column] = places[rows[source]]
        sources[path[1:], np.arange(1, len(path))] = places[path[:-1]]
        logs = np.where(scores[kept] > NEVER / 2, scores[kept], -np.inf)
        names = chain.state_names(examples[kept], parts)
        return Shown(", ".join(parts), names, logs, sources[kept], places[path], len(examples))

    def _is_function(self, name: str) -> bool:
        return all(
            isinstance(step.rule, Lookup) for rule in self.process.streams[name].rules for step in flattened(rule)
        )

    def _is_fixed(self, name: str) -> bool:
        """Whether no chance enters into it, as into a clock or an action."""
        return all(map(self._is_function, self.process.ancestors([name]))) and (
            name not in self.process.actions or self._is_seen(name, self.run.chain.delays[name])
        )

    def _is_seen(self, name: str, lag: int) -> bool:
        process, timeline = self.process, self.run.timeline
        if (track := timeline.tracks.get(name)) is None:
            return False
        first = max(process.births[name], process.first if name in process.actions else 1)
        return not track.is_gap(
            timeline.values(lagged(name, lag), 0, self.run.length)[first - process.first + lag :]
        ).any()

    def _is_decided(self, name: str, lag: int) -> bool:
        if name in self.names or self._is_fixed(name) or self._is_seen(name, lag):
            return True
        parents = self.process.streams[name].parents
        is_plain = name not in self.process.persistent and name not in self.process.actions and self._is_function(name)
        return is_plain and all(not lag_of(parent) and self._is_decided(parent, lag) for parent in parents)
