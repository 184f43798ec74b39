"""A policy that the user writes, and running a policy."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pmdsl.core.arrays import Flags, Floats, Ints, offsets
from pmdsl.core.context import Context
from pmdsl.core.distributions import Uniform
from pmdsl.core.errors import Error
from pmdsl.core.labels import Value, label_text
from pmdsl.core.operations import item
from pmdsl.core.series import Series
from pmdsl.core.shapes import Estimate, Record, Table
from pmdsl.core.terms import Op, Ref, mentioned
from pmdsl.engines.beliefs.model import Plans
from pmdsl.engines.decisions.graph import Graph
from pmdsl.engines.decisions.model import Decisions
from pmdsl.kinds.mdp.beliefs import Beliefs
from pmdsl.kinds.mdp.world import World, labels_of, text_of
from pmdsl.variables.floats import Arithmetic
from pmdsl.variables.rows import sparse_row_of

_MOST_STEPS = 100_000
_TRACED = 30
_NO_ACTION = -(2**40)
# Steps are simulated until the discount leaves less than this.
_FAINT = 1e-7


def listed_rule(world: World, rule: Value) -> list[Value]:
    """A table such as `policy()`, or a record or list of each state's action, as formulas. Any other rule stays."""
    states, actions = world.states, world.actions.parts
    is_single, domain = len(actions) == 1, world.actions.domain_of(actions[0])
    if is_single and isinstance(rule, tuple | Series) and None not in map(domain.find, rule):
        for own in (np.arange(states.size), np.flatnonzero(~world.decisions.is_terminal)):
            if len(own) == len(rule):
                return _matching(world, {**labels_of(states, own), actions[0]: rule})
    if isinstance(rule, Table) or (type(rule) is Record and set(rule.keys.texts) == {*states.parts, *actions}):
        return _matching(world, {name: item(rule, name) for name in (*states.parts, *actions)})
    if is_single and type(rule) is Record and len(states.parts) == 1:
        places = [*map(states.domain_of(states.parts[0]).find, rule.keys.labels), *map(domain.find, rule.values)]
        if None not in places:
            return _matching(world, {states.parts[0]: rule.keys.labels, actions[0]: rule.values})
    return [rule]


def _matching(world: World, columns: Mapping[str, Value]) -> list[Value]:
    """A state that has no row, or an unknown action, gets no action."""
    states, actions = world.states, world.actions.parts
    lists = [list(x) if isinstance(x, tuple | list | range | Series) else [x] for x in columns.values()]
    if len(set(map(len, lists))) > 1:
        raise Error("the columns of this rule differ in length")
    rows: dict[tuple[Value, ...], tuple[Value, ...]] = {}
    for row in (row for row in zip(*lists, strict=True) if None not in row):
        own = tuple(states.domain_of(name).own(label, name) for name, label in zip(columns, row, strict=True))
        key, chosen = own[: len(states.parts)], own[len(states.parts) :]
        if rows.setdefault(key, chosen) != chosen:
            raise Error(f"this rule has two rows for the state {', '.join(map(label_text, key))}")
    subjects, keys = list(map(Ref, states.parts)), [*rows, (None,) * len(states.parts)]
    terms = [
        Op("match", [*subjects, *(x[at] for x in rows.values()), _NO_ACTION], None, keys) for at in range(len(actions))
    ]
    return [Op("=", (Ref(x), y)) if len(actions) > 1 else y for x, y in zip(actions, terms, strict=True)]


def following(
    world: World, rules: Sequence[Value], start: Floats, horizon: int | None, context: Context
) -> tuple[Decisions, Flags]:
    """The problem in which each state has only what the rule does there. Where it is a mix, its action is -1.

    The rule may fail in states that it does not reach from `start`. The flags say from which states it never fails.
    """
    problem, shares = world.decisions, _shares(world, rules, context)
    totals = np.bincount(problem.owners, shares, problem.size)
    is_wrong = ~problem.is_terminal & (np.abs(totals - 1) > 1e-9)
    chosen = np.flatnonzero((shares > 0) & ~is_wrong[problem.owners])
    own, is_known = problem.only(chosen), np.ones(problem.size, bool)
    if is_wrong.any():
        graph = Graph(own, context)
        depths = graph.depths(is_wrong, graph.every)[0]
        is_known = (depths < 0) | (depths >= (horizon or math.inf))
        if (is_reached := (start > 0) & ~is_known).any():
            state = own.nearest(int(is_reached.argmax()), depths, context)
            fault = "fits several actions" if totals[state] > 1 else "picks no action that is allowed"
            raise Error(f"this rule {fault} in the state {text_of(world.states, state)}")
    if np.diff(own.firsts).max(initial=0) <= 1:
        return own, is_known
    places, outcomes = own.outcomes(np.arange(len(chosen)), context)
    states, firsts, counts = np.unique(own.owners, return_index=True, return_counts=True)
    rewards = np.bincount(own.owners, shares[chosen] * own.rewards)[states]
    gains = own.rewards[places] - rewards.repeat(counts)[places] + (own.gains[outcomes] if len(own.gains) else 0)
    return Decisions(
        offsets((~own.is_terminal).astype(np.int64)),
        np.where(counts == 1, own.actions[firsts], -1),
        rewards,
        np.arange(len(states)),
        offsets(np.add.reduceat(own.widths, firsts)),
        own.targets[outcomes],
        own.chances[outcomes] * shares[chosen][places],
        own.worths,
        own.discount,
        gains,
    ), is_known


def _shares(world: World, rules: Sequence[Value], context: Context) -> Floats:
    """The chance that the rule makes each choice."""
    problem, actions, arithmetic = world.decisions, world.actions, Arithmetic(world.states.domain_of, context)
    if len(rules) == 1 and not set(mentioned(rules)).intersection(actions.parts):
        found, codes = arithmetic.labels(rules[0], world.states.columns, ~problem.is_terminal)
        if len(actions.parts) > 1 and not all(isinstance(value, Uniform) for value in found):
            raise Error(
                "with several actions, a rule names each",
                hint=f"write `{actions.parts[0]} = …, {actions.parts[1]} = …`",
            )
        table = np.zeros((len(found), actions.size))
        for row, value in zip(table, found, strict=True):
            if not isinstance(value, Uniform) and (
                actions.domain_of(actions.parts[0]).find(value) is not None or not isinstance(value, int)
            ):
                chances = sparse_row_of(value, actions.domain_of(actions.parts[0]), actions.parts[0])
                row[list(chances)] = list(chances.values())
        is_even = np.array([isinstance(value, Uniform) for value in found], bool)[codes[problem.owners]]
        return np.where(
            is_even, 1 / np.diff(problem.firsts)[problem.owners], table[codes[problem.owners], problem.actions]
        )
    columns = {name: column[problem.owners] for name, column in world.states.columns.items()}
    columns |= {name: column[problem.actions] for name, column in actions.columns.items()}
    holds = np.ones(len(problem.rewards), bool)
    for rule in rules:
        holds &= arithmetic.truth(rule, columns, holds)
    return holds.astype(np.float64)


class Actor(NamedTuple):
    """`choose` is given the step, the episodes that go on, and their states. `learn` is told their outcomes."""

    choose: Callable[[int, Ints, Ints], Ints]
    learn: Callable[[Ints, Ints, Ints], None] = lambda *_: None


def simulate(
    world: World,
    problem: Decisions,
    start: Floats,
    actor: Actor,
    count: int,
    horizon: int | None,
    seed: int,
    context: Context,
) -> tuple[Record, list[str]]:
    """Run many episodes side by side."""
    context.reserve(100.0 * count, "the episodes", "run fewer")
    random, discount = np.random.default_rng(seed), problem.discount
    faint = math.ceil(math.log(_FAINT) / math.log(discount)) if 0 < discount < 1 else math.inf if discount else 1
    last = horizon or min(faint, _MOST_STEPS)
    states, running = random.choice(problem.size, count, p=start / start.sum()), np.append(0, problem.chances.cumsum())
    returns, lengths, live = np.zeros(count), np.zeros(count, np.int64), np.arange(count)
    trace: list[tuple[int, int, int, float]] = []
    for step in range(int(last) + 1):
        context.check("simulating", step / last)
        is_over = problem.is_terminal[states]
        returns[live[is_over]] += discount**step * problem.worths[states[is_over]]
        if len(live) and live[0] == 0 and is_over[0] and step < _TRACED:
            trace.append((states[0], -1, -1, problem.worths[states[0]]))
        live, states = live[~is_over], states[~is_over]
        if not len(live) or step == last:
            break
        choices = actor.choose(step, live, states)
        low, high = (problem.starts[problem.rows[choices] + end] for end in (0, 1))
        draws = running[low] + random.random(len(live)) * (running[high] - running[low])
        outcomes = np.clip(running.searchsorted(draws, "right") - 1, low, high - 1)
        rewards = problem.rewards[choices] + (problem.gains[outcomes] if len(problem.gains) else 0)
        if live[0] == 0 and step < _TRACED:
            trace.append((states[0], problem.actions[choices[0]], outcomes[0], round(float(rewards[0]), 11)))
        returns[live] += discount**step * rewards
        lengths[live] += 1
        actor.learn(live, choices, outcomes)
        states = problem.targets[outcomes].astype(np.int64)
    visited, actions, seen, paid = map(np.array, zip(*trace, strict=True))
    first = {**labels_of(world.states, visited), **labels_of(world.actions, actions)}
    if world.signs is not None:
        first |= labels_of(world.signals, np.where(seen < 0, -1, world.signs[seen]))
    table = Table.of_rows(
        ["step", *first, "reward"], list(zip(range(len(trace)), *first.values(), paid.tolist(), strict=True))
    )
    mean = Estimate(float(returns.mean()), float(returns.std(ddof=1) / math.sqrt(count)) if count > 1 else None)
    notes = [f"{len(live):,} of the episodes had not ended after {last:,} steps, and were cut there"] * bool(
        len(live) and last < faint and not horizon
    )
    return Record.of({"mean": mean, "steps": float(lengths.mean()), "returns": Series(returns), "first": table}), notes


def believer(beliefs: Beliefs, plans: Sequence[Plans], start: Floats, count: int, context: Context) -> Actor:
    """An actor that keeps a belief for each episode. Episodes that have seen the same share one."""
    problem, hidden, signs = beliefs.world.decisions, beliefs.hidden, beliefs.world.signs
    assert signs is not None
    context.reserve(24.0 * count * problem.size, "the beliefs of the episodes", "run fewer")
    held, own = [start], np.zeros(count, np.int64)

    def choose(step: int, live: Ints, states: Ints) -> Ints:
        vectors, actions = plans[max(len(plans) - 1 - step, 0)][:2]
        return np.asarray(problem.firsts[states] + actions[(np.array(held) @ vectors.T).argmax(axis=1)][own[live]])

    def learn(live: Ints, choices: Ints, outcomes: Ints) -> None:
        actions = choices - problem.firsts[problem.owners[choices]]
        cases, places = np.unique([own[live], actions, signs[outcomes]], axis=1, return_inverse=True)
        numbers: dict[bytes, int] = {}
        after, found, joint, last = list[Floats](), [], np.zeros(0), None
        for belief, action, signal in cases.T.tolist():
            context.check()
            joint, last = (
                joint if last == (belief, action) else hidden.following(held[belief], action),
                (belief, action),
            )
            # Still going on is news too.
            shares = joint[signal] * ~problem.is_terminal if joint[signal] @ ~problem.is_terminal else joint[signal]
            shares = shares / (shares.sum() or 1)
            found.append(numbers.setdefault(shares.round(12).tobytes(), len(numbers)))
            after += [shares] * (len(numbers) > len(after))
        held[:], own[live] = after, np.array(found)[places.ravel()]

    return Actor(choose, learn)
