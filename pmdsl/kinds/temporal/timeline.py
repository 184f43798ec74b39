"""The positions that a pass goes through: the steps of one sequence, or of several end to end."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pmdsl.core.arrays import Array, Ints
from pmdsl.core.errors import Error, ImpossibleEvidence
from pmdsl.core.labels import Value, base_of
from pmdsl.core.series import Series
from pmdsl.kinds.temporal.given import Given, needed_steps, new_track
from pmdsl.variables.timed.model import Process, lag_of
from pmdsl.variables.timed.track import Track, as_array, earlier


class Timeline(NamedTuple):
    """`steps` gives each position's step. Where it skips some, nothing is known of those, and they are one jump.

    With `firsts`, the position at which each sequence begins, the tracks are by position and not by step.
    """

    steps: range | Ints
    tracks: Mapping[str, Track]
    tests: Mapping[int, Sequence[Value]]
    impossible: Callable[[int], Error]
    firsts: Ints | None = None

    @classmethod
    def of(cls, given: Given, wanted: Iterable[int], margin: int | None = None, longest: int = 0) -> Timeline:
        """Up to the last of the evidence and of `wanted`. With `margin`, a stretch of more than `longest` empty steps
        is a jump, apart from that many steps at each end."""
        process = given.process
        marks = [*wanted, *given.tests, *(step for track in given.tracks.values() for step in track.points)]
        listed = max([track.listed.stop - 1 for track in given.tracks.values() if track.listed], default=process.first)
        last = max([process.first, *wanted, *given.reached.values()])
        steps: range | Ints = range(process.first, last + 1)
        if margin is not None and last - listed > longest:
            spans = [[process.first, min(max(listed, process.settled) + margin, last)]]
            for step in sorted({step for step in [*marks, last] if step <= last}):
                if step - spans[-1][1] > longest + margin:
                    spans.append([step - margin, step])
                spans[-1][1] = max(spans[-1][1], min(step + margin, last))
            steps = np.concatenate([np.arange(low, high + 1) for low, high in spans]) if len(spans) > 1 else steps
        return cls(steps, given.tracks, given.tests, lambda position: given.impossible(int(steps[position])))

    @classmethod
    def joined(cls, process: Process, sequences: Sequence[Mapping[str, Series]]) -> Timeline:
        """Several sequences, each with a list for some of the streams."""
        actions, names = process.actions, list(dict.fromkeys(name for lists in sequences for name in lists))
        nothing = Series(np.zeros(0))
        lengths = {name: np.array([len(lists.get(name, nothing)) for lists in sequences]) for name in names}
        lasts = np.max([np.ones(len(sequences), np.int64), *(lengths[x] for x in names if x not in actions)], axis=0)
        sizes = lasts - process.first + 1
        firsts = sizes.cumsum() - sizes
        steps = np.arange(sizes.sum()) - (firsts - process.first).repeat(sizes)

        def where(number: int, step: int) -> str:
            return f"at step {step:,}" + f" of sequence {number + 1:,}" * (len(sequences) > 1)

        def place(position: int) -> str:
            return where(int(firsts.searchsorted(position, "right")) - 1, int(steps[position]))

        tracks = {}
        for name in names:
            own, first = lengths[name], process.first if name in actions else 1
            offsets, whole = own.cumsum() - own, new_track(process, name)

            def item(at: int, offsets: Ints = offsets, first: int = first) -> str:
                number = int(offsets.searchsorted(at, "right")) - 1
                return where(number, at - offsets[number] + first)

            whole.set_list(Series.joined([lists[name] for lists in sequences if name in lists]), 0, item)
            if first == process.first and (own == sizes).all():
                tracks[name] = whole
            else:
                is_listed = (steps >= first) & (steps < (first + own).repeat(sizes))
                tracks[name] = new_track(process, name)
                tracks[name].set_column(whole.take(np.where(is_listed, offsets.repeat(sizes) + steps - first, -1)))
            if process.births[name] > first:
                is_early = ~whole.is_gap(tracks[name].take(range(len(steps)))) & (steps < process.births[name])
                if is_early.any():
                    early = place(int(is_early.argmax()))
                    raise Error(f"`{name}` begins at step {process.births[name]}, and has a value {early}")
        timeline = cls(steps, tracks, {}, lambda at: ImpossibleEvidence(f"the data is impossible {place(at)}"), firsts)
        far = int(lasts.max())
        for name, span in needed_steps(process, [(name, far) for name in names if name not in actions]).items():
            if name in actions:
                track = tracks.setdefault(name, new_track(process, name))
                is_needed = (steps >= span.start) & (steps < (lasts - far + span.stop).repeat(sizes))
                if (gaps := is_needed & track.is_gap(track.take(range(len(steps))))).any():
                    hint = f"a list of actions starts at step {process.first}"
                    raise Error(f"the data lacks the action `{name}` {place(int(gaps.argmax()))}", hint=hint)
        return timeline

    def values(self, name: str, first: int, last: int) -> Array:
        """A stream's values at these positions, or as `X[t-k]`, those of k steps before."""
        places = self.steps[first:last] if self.firsts is None else range(first, last)
        track = self.tracks[base_of(name)]
        values = track.take(earlier(places, lag_of(name)))
        if self.firsts is not None and lag_of(name):
            values[as_array(self.steps[first:last]) - lag_of(name) < self.steps[0]] = track.gap
        return values

    def position(self, step: int) -> int:
        return self.steps.index(step) if isinstance(self.steps, range) else int(self.steps.searchsorted(step))

    def jumps(self) -> dict[int, int]:
        """The length of each jump, by the position at which it ends."""
        if isinstance(self.steps, range) or self.firsts is not None:
            return {}
        gaps = np.diff(self.steps)
        return {place + 1: int(gaps[place]) for place in np.flatnonzero(gaps > 1).tolist()}

    def kinds(self, first: int, last: int, general: int) -> Ints:
        """For each position, how many steps it is into the model, where every step from `general` on is alike."""
        steps, start = self.steps[first:last], self.steps[0]
        if isinstance(steps, range) and steps.start >= general:
            return np.full(len(steps), general - start)
        return np.asarray(np.minimum(as_array(steps), general) - start)
