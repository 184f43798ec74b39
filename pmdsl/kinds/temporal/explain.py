"""The working behind an answer, as a textbook would set it out."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from pmdsl.core.arrays import Floats, Ints
from pmdsl.core.errors import count
from pmdsl.core.labels import label_text
from pmdsl.core.shapes import Step, Table
from pmdsl.core.text import number_text
from pmdsl.engines.chains.trellis import Trellis
from pmdsl.kinds.temporal.chain import Chain
from pmdsl.kinds.temporal.linear import LinearModel
from pmdsl.kinds.temporal.paths import BestPath
from pmdsl.kinds.temporal.run import Run
from pmdsl.kinds.temporal.timeline import Timeline
from pmdsl.syntax import spell

_MOST_STEPS = 8
_MOST_STATES = 8
_MOST_EQUATIONS = 12


def evidence_at(timeline: Timeline, position: int) -> list[str]:
    step = int(timeline.steps[position])
    values = {name: track.at(step) for name, track in timeline.tracks.items() if track.constant is None}
    seen = [f"{name} = {label_text(timeline.tracks[name].label_at(x))}" for name, x in values.items() if x is not None]
    return [*seen, *map(spell.text_of, timeline.tests.get(step, ()))]


def passes(run: Run, is_smoothed: bool) -> list[Step]:
    chain, timeline, moves = run.chain, run.timeline, run.trellis.moves
    shown = min(run.length, _MOST_STEPS)
    steps = [Step(f"The state is {chain.state_title or 'empty'}, with {count(moves.size, 'value')}.")]
    chunks = [chunk for _, chunk in zip(range(shown), run.chunks(), strict=False) if chunk.first < shown]
    kinds = np.concatenate([chunk.moves for chunk in chunks])
    logs = np.hstack([chunk.likelihoods.logs[:, chunk.codes[:shown]] for chunk in chunks])
    chunks = [chunk._replace(is_own=False) for chunk in chunks]
    opening = Trellis(moves, lambda: chunks, chunks[-1].last, chain.context).filtered()
    for position in range(shown):
        step, seen = int(timeline.steps[position]), evidence_at(timeline, position)
        ahead = moves.matrices[kinds[position] - 1].pushed(opening[position - 1]) if position else moves.prior
        states = _likeliest(opening[position])
        columns = {chain.state_title: chain.state_names(states), "predicted" if position else "start": ahead[states]}
        text = "predict, by summing over the state before" if position else "start"
        if position in run.jumps:
            text = f"predict {run.jumps[position]:,} steps at once, by a power of the matrix"
        if seen:
            columns |= {"likelihood": np.exp(logs[states, position]), "updated": opening[position, states]}
            with np.errstate(divide="ignore"):
                total = score_text(float(np.logaddexp.reduce(np.log(ahead) + logs[:, position])), 6)
            text += f"; then update on {', '.join(seen)}, and divide by the sum, {total}"
        steps.append(Step(f"Step {step:,}: {text}.", _left_out(moves.size), Table(columns)))
    if run.length > shown:
        jumps = [f"a power of the matrix takes {x:,} steps at once" for at, x in run.jumps.items() if at >= shown]
        steps.append(
            Step(f"Go on in the same way to step {timeline.steps[-1]:,}{'; ' * bool(jumps)}{', '.join(jumps[:3])}.")
        )
    if is_smoothed:
        posteriors = run.trellis.smoothed()[1][:shown]
        text = "Smooth: multiply each updated belief by that."
        states, filtered = _likeliest(posteriors.sum(axis=0)), opening[:shown]
        ratios = np.divide(posteriors, filtered, out=np.full(filtered.shape, None), where=filtered > 0)
        back = (
            "Go back: find the likelihood of all later evidence in each state, over its mean under the updated belief."
        )
        steps.append(Step(back, table=_by_step(chain, timeline, ratios, states)))
        steps.append(Step(text, table=_by_step(chain, timeline, posteriors, states)))
    if run.trellis.was_in_logs:
        steps.append(Step("Some state became too unlikely for a float and mattered later, so this ran in logarithms."))
    return steps


def best_path(best: BestPath) -> list[Step]:
    shown, last = best.shown(_MOST_STEPS, _MOST_STATES), best.run.timeline.steps[-1]
    table = {shown.title: shown.names}
    for step, (logs, chosen) in enumerate(zip(shown.scores.T.tolist(), shown.path.tolist(), strict=True), 1):
        table[f"step {step}"] = [score_text(log, 4) + " *" * (row == chosen) for row, log in enumerate(logs)]
    rule = "a cell is the best of (a cell one step back × the transition), × the likelihood of the reading"
    more = [f"It goes on to step {last:,}."] * bool(last > _MOST_STEPS)
    return [
        Step(f"Fill in the trellis: {rule}.", [*_left_out(shown.total), *more], Table(table)),
        Step("Take the largest cell of the last step, and follow back the choices that made it. They are starred."),
    ]


def score_text(log: float, digits: int) -> str:
    return f"{math.exp(log):.{digits}g}" if abs(log) < 700 or log == -math.inf else f"e^{log:.0f}"


def kalman(model: LinearModel, timeline: Timeline, is_smoothed: bool) -> list[Step]:
    (systems, kinds), length = model.systems(timeline), len(timeline.steps)
    kinds = timeline.kinds(0, min(length, _MOST_STEPS), model.process.settled) if kinds is None else kinds
    _, means, covs = model.filter(timeline._replace(steps=timeline.steps[:_MOST_STEPS]), True)
    parts = model.parts[:_MOST_STATES]
    steps = [Step(f"The state is {', '.join(model.parts) or 'empty'}. It stays Gaussian at every step.")]
    for position in range(len(means) if parts else 0):
        F, c, Q = (array[kinds[position]] for array in systems[:3])
        mean, cov = F @ means[position - 1] + c, F @ covs[position - 1] @ F.T + Q
        word, seen = "predicted" if position else "start", evidence_at(timeline, position)
        columns = {"variable": parts, f"{word} mean": mean[: len(parts)], f"{word} sd": _sds(cov)[: len(parts)]}
        text = "predict, by moving the mean and adding the noise" if position else "start"
        if seen:
            columns |= {"updated mean": means[position, : len(parts)], "updated sd": _sds(covs[position])[: len(parts)]}
            text += f"; then update on {', '.join(seen)}, by the gain times the surprise"
            values = [timeline.values(name, position, position + 1)[0] for name in model.readings]
            for place in np.flatnonzero(~np.isnan(values)).tolist() if np.isfinite(values).sum() == 1 else ():
                h, d, R = (array[kinds[position], place] for array in systems[3:6])
                columns["gain"] = (cov @ h / (h @ cov @ h + R))[: len(parts)]
                text += f", {number_text(float(values[place] - d - h @ mean))}"
        steps.append(Step(f"Step {timeline.steps[position]:,}: {text}.", table=Table(columns)))
    if length > _MOST_STEPS:
        steps.append(Step(f"Go on in the same way to step {timeline.steps[-1]:,}."))
    if is_smoothed:
        means = model.filter(timeline, True, True)[1][:_MOST_STEPS]
        table = Table(
            {"step": list(timeline.steps[: len(means)]), **{f"mean of {x}": means[:, at] for at, x in enumerate(parts)}}
        )
        steps.append(
            Step("Smooth: from the last step back, correct each by the surprises that came later.", table=table)
        )
    return steps


def long_run(query: str, chain: Chain, values: Floats, goals: Floats | None, bound: float | None) -> list[Step]:
    matrix = chain.moves.matrices[-1]
    states = np.arange(min(matrix.size, _MOST_EQUATIONS))
    letter = {"stationary": "π", "reach": "r", "hitting_time": "h"}[query]
    ends = (matrix.targets, matrix.sources) if goals is None else (matrix.sources, matrix.targets)
    lines = []
    for state, name in zip(states.tolist(), chain.state_names(states), strict=True):
        own = np.flatnonzero(ends[0] == state)
        pairs = zip(matrix.chances[own[:6]].tolist(), chain.state_names(ends[1][own[:6]]), strict=True)
        terms = [
            *["1"] * (letter == "h"),
            *(f"{number_text(p)} {letter}({x})" for p, x in pairs),
            *["…"] * (len(own) > 6),
        ]
        is_goal = goals is not None and goals[state]
        lines.append(f"{letter}({name}) = {int(letter == 'r') if is_goal else ' + '.join(terms) or 0}")
    rule = {
        "π": "What flows into each state equals its share, and the shares sum to 1.",
        "r": "The chance is 1 at the event, 0 where no path leads to it, and elsewhere the mean over the next step.",
        "h": "The time is 0 where the event holds. Elsewhere it is one step more than the mean over the next step.",
    }[letter]
    how = "by taking the states out one at a time" if bound is None else f"as a sparse system, to within {bound:.2g}"
    more = [f"… and {matrix.size - len(states):,} more"] * (matrix.size > len(states))
    steps = [
        Step(rule, [*lines, *more]),
        Step(
            f"Solve these {how}.", table=Table({chain.state_title: chain.state_names(states), letter: values[states]})
        ),
    ]
    return steps + [Step("Average that over where the chain starts.")] * (goals is not None)


def _likeliest(shares: Floats) -> Ints:
    return np.sort((-shares).argsort(kind="stable")[:_MOST_STATES])


def _left_out(size: int) -> Sequence[str]:
    return [f"These are the likeliest of {size:,} states."] * (size > _MOST_STATES)


def _sds(cov: Floats) -> Floats:
    return np.asarray(np.sqrt(np.maximum(cov.diagonal(), 0)))


def _by_step(chain: Chain, timeline: Timeline, rows: Floats, states: Ints) -> Table:
    columns = {f"step {step:,}": row[states] for step, row in zip(timeline.steps, rows, strict=False)}
    return Table({chain.state_title: chain.state_names(states), **columns})
