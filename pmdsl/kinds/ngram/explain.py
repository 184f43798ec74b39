"""What an answer remembers, to show its counts and arithmetic or to draw itself."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pmdsl.core.arrays import Floats, Ints
from pmdsl.core.drawing import Diagram
from pmdsl.core.errors import count
from pmdsl.core.shapes import Step, Table
from pmdsl.kinds.ngram import draw
from pmdsl.kinds.ngram.counts import NOTHING, Counts, Smoothing
from pmdsl.kinds.ngram.tokens import BREAK, OTHER, START

_WORKED, _LISTED = 6, 30


def rule(counts: Counts, smoothing: Smoothing) -> Step:
    size = f"V = {counts.size:,} tokens, with `<unk>`{' and `</s>`' * counts.has_ends}"
    if smoothing.name == "laplace":
        return Step(f"Smooth by {smoothing}, over {size}.", ["P(w | h) = (count(h w) + k) / (count(h …) + k V)"])
    return Step(
        f"Smooth by {smoothing}, over {size}.",
        [
            "P(w | h) = max(count(h w) - d, 0) / count(h …) + d × (distinct tokens after h) / count(h …) × P′(w | h′)",
            "h′ is h without its first token. P′ is alike, but counts the distinct tokens before an n-gram.",
            "Below the empty context is 1 / V.",
        ],
    )


class Scoring(NamedTuple):
    """Tokens, each after its history. They follow one another, unless they are the `alternatives` after one history."""

    counts: Counts
    smoothing: Smoothing
    histories: Ints
    codes: Ints
    logs: Floats
    before: Sequence[Step] = ()
    after: Sequence[Step] = ()
    alternatives: bool = False
    texts: Sequence[str] = ()  # how the tokens were spelt, if that is known

    def steps(self) -> Sequence[Step]:
        steps = [*self.before, rule(self.counts, self.smoothing)]
        for place in range(min(len(self.codes), _WORKED)):
            steps.append(Step(f"{self._term(place)} = {np.exp(self.logs[place]):.6g}", self._worked(place)))
        if len(self.codes) > _WORKED:
            rows = [(self._context(at), token, p) for at, (token, p) in enumerate(self._listed())]
            title = f"All {count(len(rows), 'token')}" if len(rows) == len(self.codes) else f"The first {len(rows)}"
            steps.append(Step(f"{title}, in the same way:", table=Table.of_rows(("after", "token", "P"), rows)))
        return [*steps, *self.after]

    def diagram(self, caption: Sequence[str], tables: bool) -> Diagram:
        if self.alternatives:
            return draw.bars(f"after {self._context(0) or 'anything'}", self._listed(), caption)
        return draw.chain(self._context(0) if len(self.codes) else "", self._listed(), len(self.codes), caption)

    def _listed(self) -> list[tuple[str, float]]:
        names = [self.counts.tokens[code] for code in self.codes[:_LISTED]]
        for place, text in enumerate(self.texts[:_LISTED]):
            names[place] += f" ({text})" * bool(self.codes[place] == OTHER)
        return list(zip(names, np.exp(self.logs[:_LISTED]).tolist(), strict=True))

    def _context(self, place: int, length: int | None = None) -> str:
        codes = [code for code in self.histories[place][:length][::-1] if code != NOTHING]
        return " ".join(START if code == BREAK else self.counts.tokens[code] for code in codes)

    def _term(self, place: int, length: int | None = None, mark: str = "") -> str:
        context = self._context(place, length)
        return f"P{mark}({self.counts.tokens[self.codes[place]]}{' | ' * bool(context)}{context})"

    def _worked(self, place: int) -> list[str]:
        history, code = self.histories[place : place + 1], self.codes[place : place + 1]
        size, amount, longest = self.counts.size, self.smoothing.amount, int((history != NOTHING).sum())
        lines, below, chance = [], f"1/{size}", 1 / size
        for length, blend in enumerate(list(self.counts.blends(history, self.smoothing))[: longest + 1]):
            seen, where = blend.counts(code)[0], (blend.rows[0], blend.places[0])
            total, kinds = blend.level.totals[where], blend.level.kinds[where]
            chance = max(seen - blend.discount, 0) * blend.scale[0] + blend.rest[0] * chance
            if not total:
                sums = f"{below}, as this context has no counts"
            elif self.smoothing.name == "laplace":
                sums = f"({seen:.0f} + {amount:g}) / ({total:.0f} + {amount:g} × {size})"
            else:
                own = f"({seen:.0f} - {amount:g})" if seen else "0"
                sums = f"{own}/{total:.0f} + {amount:g} × {kinds:.0f}/{total:.0f} × {below} = {chance:.6g}"
            if self.smoothing.name != "laplace" or length == longest:
                lines.append(f"{self._term(place, length, '′' * (length < longest))} = {sums}")
                below = f"{chance:.6g}"
        return lines


class Told(NamedTuple):
    """An answer that is explained in words, and drawn as its model."""

    counts: Counts
    smoothing: Smoothing
    told: Sequence[Step]

    def steps(self) -> Sequence[Step]:
        return self.told

    def diagram(self, caption: Sequence[str], tables: bool) -> Diagram:
        return draw.model(self.counts, self.smoothing, caption)
