"""A hidden chain laid along a timeline: its trellis, and its posteriors in terms of the model's variables."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pmdsl.core.arrays import Array, Floats, Ints
from pmdsl.core.errors import LimitReached
from pmdsl.engines.chains.moves import Chunk, Likelihoods
from pmdsl.engines.chains.trellis import Trellis
from pmdsl.kinds.temporal.chain import Chain
from pmdsl.kinds.temporal.emission import Emission, Values
from pmdsl.kinds.temporal.timeline import Timeline
from pmdsl.variables.conditional import Calculated
from pmdsl.variables.timed.track import as_array

# A chunk is short enough to stay in the processor's cache, and to end soon after Ctrl-C.
_CHUNK_STEPS, _CHUNK_CELLS, _CHUNK_WORK = 2**14, 2**16, 10**8
_IN_ORDER = np.arange(_CHUNK_STEPS)


class Stretch(NamedTuple):
    """The positions of a chunk that share an emission, and their readings."""

    emission: Emission
    places: Ints | slice
    values: Values
    size: int


class Run:
    def __init__(self, chain: Chain, timeline: Timeline) -> None:
        self.chain = chain
        self.timeline = timeline
        self.length = len(timeline.steps)
        self.jumps, moves = timeline.jumps(), chain.moves
        self.powers = sorted(set(self.jumps.values()))
        if self.powers:
            chain.context.reserve(64.0 * moves.size**2 * len(self.powers), "the powers of the matrix")
            moves = moves.with_powers(len(moves.matrices), self.powers, chain.context)
        self.special = sorted(chain.special_steps.union(timeline.tests))
        self.trellis = Trellis(moves, self.chunks, self.length, chain.context)

    def chunks(self) -> Iterator[Chunk]:
        chain, general = self.chain, self.chain.emission()
        stride = min(_CHUNK_STEPS, _CHUNK_WORK // self.trellis.moves.work)
        stride = max(1, stride if general.symbols is not None else min(stride, _CHUNK_CELLS // general.rows))
        for first in range(0, self.length, stride):
            last = min(first + stride, self.length)
            moves = self.timeline.kinds(first, last, chain.general)
            for position, length in self.jumps.items():
                if first <= position < last:
                    moves[position - first] = len(chain.programs) + self.powers.index(length)
            stretches = self.stretches(first, last)
            yield Chunk(first, moves, *self._likelihoods(stretches, last - first), stretches)

    def stretches(self, first: int, last: int, shown: Sequence[str] = ()) -> list[Stretch]:
        timeline, found = self.timeline, []
        steps = timeline.steps[first:last]
        low, high = (steps[0], steps[-1]) if timeline.firsts is None else (timeline.steps[0], np.inf)
        special = [step for step in self.special if low <= step <= high]
        plain: Ints | slice = np.flatnonzero(~np.isin(as_array(steps), special)) if special else slice(None)
        for step, places in [(None, plain), *((x, np.flatnonzero(as_array(steps) == x)) for x in special)]:
            if count := last - first if isinstance(places, slice) else len(places):
                emission = self.chain.emission(step, shown, timeline.tests.get(step, ()))  # type: ignore[arg-type]
                values = {name: timeline.values(name, first, last)[places] for name in emission.inputs}
                found.append(Stretch(emission, places, values, count))
        return found

    def cases(self, names: Sequence[str], position: int, posterior: Floats) -> tuple[dict[str, Array], Floats]:
        """Weighted combinations of some discrete streams at one position."""
        emission, _, values, _ = self.stretches(position, position + 1, names)[0]
        weights = self._weights(emission, values, posterior[:, None])[:, 0]
        return {name: emission.groups[0].columns[name][:, 0] for name in names}, weights

    def by_step(self, name: str, first: int, posteriors: Floats) -> Floats:
        """From the states' posteriors from position `first` on: a stream's distributions, or its means and sds."""
        space, domain = self.chain.space, self.chain.process.domain(name)
        if list(space.parts) == [name] and space.codes is None:
            return posteriors
        self.chain.context.reserve(8.0 * len(posteriors) * domain.size, "the table", "ask about fewer steps")
        table = np.empty((len(posteriors), domain.size or 2))
        stride = max(1, _CHUNK_CELLS // self.chain.emission(shown=[name]).rows)
        for low in range(0, len(table), stride):
            self.chain.context.check()
            part, own = table[low : low + stride], posteriors[low : low + stride]
            for emission, places, values, count in self.stretches(first + low, first + low + len(part), [name]):
                weights = self._weights(emission, values, own[places].T)
                if domain.is_real:
                    part[places] = moments(name, emission, values, weights)
                else:
                    cells = emission.groups[0].columns[name] + domain.size * np.arange(count)
                    cells = np.broadcast_to(cells, weights.shape).ravel()
                    part[places] = np.bincount(cells, weights.ravel(), count * domain.size).reshape(count, -1)
        return table

    def _weights(self, emission: Emission, values: Values, posteriors: Floats) -> Floats:
        weights = emission.weights(emission.groups[0], values, posteriors)
        if weights.sum(axis=0).min() < 0.5:
            raise LimitReached(
                "a count in the evidence lies beyond the values that can be listed", hint="declare its range"
            )
        return weights

    def _likelihoods(self, stretches: Sequence[Stretch], count: int) -> tuple[Ints, Likelihoods, bool]:
        """The codes, their likelihoods, and whether those were made for these steps alone."""
        if len(stretches) == 1 and (emission := stretches[0].emission).symbols is not None:
            return emission.codes(stretches[0].values, count), emission.table, False
        if len(stretches) == 1:
            return _IN_ORDER[:count], Likelihoods(emission.logs(stretches[0].values, count)), True
        codes, tables = np.empty(count, np.int64), list[Floats]()
        for emission, places, values, own in stretches:
            is_listed = emission.symbols is not None and own > 1
            numbers = emission.codes(values, own) if is_listed else np.arange(own)
            codes[places] = numbers + sum(table.shape[1] for table in tables)
            tables.append(emission.table.logs if is_listed else emission.logs(values, own))
        return codes, Likelihoods(np.hstack(tables)), True


def moments(name: str, emission: Emission, values: Values, weights: Floats) -> Floats:
    """A continuous reading's mean and sd at each step."""
    known = values.get(name, np.full(weights.shape[1], np.nan))
    found, steps = np.column_stack([known, np.zeros(len(known))]), np.isnan(known)
    if steps.any():
        rule, weights = emission.by_name[name], weights[:, steps]
        columns = emission.with_reals(rule, emission.groups[0], values, steps)
        means, variances = Calculated(rule, emission.arithmetic).moments(columns)
        mean = (weights * means).sum(axis=0)
        found[steps] = np.column_stack([mean, np.sqrt((weights * (variances + np.square(means - mean))).sum(axis=0))])
    return found
