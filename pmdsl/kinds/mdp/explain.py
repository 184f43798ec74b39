"""The working behind an answer: the method, and a state's Bellman backup."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from pmdsl.core.arrays import Floats
from pmdsl.core.errors import count
from pmdsl.core.shapes import Step, Table
from pmdsl.core.text import number_text
from pmdsl.kinds.mdp.backends.solvers import Solved
from pmdsl.kinds.mdp.world import World, text_of

if TYPE_CHECKING:
    from pmdsl.kinds.mdp.beliefs import Beliefs, Outlook

_MOST_ACTIONS, _MOST_TERMS, _MOST_STEPS, _MOST_STATES = 12, 4, 8, 8
_METHODS = {
    "value_iteration": "Back every state up from the newest values, outwards from the rewards: {}",
    "policy_iteration": "Find a policy's values exactly, switch each state to its best action, and repeat: {}",
    "modified_policy_iteration": "Back every state up, follow that policy for some sweeps, and repeat: {}",
    "linear_program": "Find the least values that no action beats, and check their policy exactly: {}",
}
_PARTIAL_METHODS = {
    "point_based": "Back up a lower and an upper bound at the beliefs that the best actions lead to.",
    "pruning": "Build the plans for each number of steps from those for one fewer, keeping any that is best somewhere.",
    "qmdp": "Solve the model as if the state were known after this step. That cannot hurt, so it is an upper bound.",
    "search": "Try every action and observation to the horizon, taking equal beliefs together.",
}


def solution(world: World, solved: Solved, state: int | None) -> list[Step]:
    problem, found = solved.problem, solved.solution
    steps = [
        Step(f"There are {count(problem.size, 'state')}, with {count(len(problem.rewards), 'choice')} of an action.")
    ]
    if solved.left:
        steps.append(Step(f"Start with no steps left, and back every state up {count(solved.left, 'time')}."))
    elif not solved.told:
        rounds = count(found.iterations, "sweep" if solved.backend == "value_iteration" else "round")
        bound = "" if found.bound is None else f" No value is then off by more than {found.bound:.2g}."
        steps.append(Step(f"{_METHODS[solved.backend].format(rounds)}.{bound}"))
    steps += solved.told
    if state is None:
        state = int((~problem.is_terminal if world.start is None else world.start).argmax())
    name = text_of(world.states, state)
    if problem.is_terminal[state]:
        return [*steps, Step(f"The state {name} is terminal, and worth {number_text(problem.worths[state])}.")]
    worths, first = solved.worths(state), problem.firsts[state]
    shown = np.sort(np.nan_to_num(-worths, nan=np.inf).argsort(kind="stable")[:_MOST_ACTIONS]).tolist()
    actions = [text_of(world.actions, x, False) if (x := problem.actions[first + at]) >= 0 else "a mix" for at in shown]
    table = {", ".join(world.actions.parts): actions}
    text = f"In the state {name}, this is what it learned."
    if solved.estimates is None:
        later = found.values if found.later is None else found.later
        table["reward + discount × Σ chance × next value"] = [_backup(world, solved, first + at, later) for at in shown]
        text = f"The Bellman backup of the state {name}. Its value is the largest Q."
    marks = [
        "?" if np.isnan(worths[at]) else number_text(worths[at]) + " *" * bool(first + at == found.choices[state])
        for at in shown
    ]
    more = [f"These are the best of {len(worths):,} actions."] * (len(worths) > len(shown))
    return [*steps, Step(text, more, Table({**table, "Q": marks}))]


def _backup(world: World, solved: Solved, choice: int, values: Floats) -> str:
    problem = solved.problem
    own = slice(*problem.starts[problem.rows[choice] : problem.rows[choice] + 2])
    targets, groups = np.unique(problem.targets[own], return_inverse=True)
    chances = np.bincount(groups, problem.chances[own])
    order = (-chances).argsort(kind="stable")[:_MOST_TERMS]
    terms = [
        f"{chances[at]:.4g} × {values[targets[at]]:.5g} [{text_of(world.states, targets[at], False)}]" for at in order
    ]
    later = " + ".join(terms + ["…"] * (len(targets) > len(order)))
    reward = problem.rewards[choice] if abs(problem.rewards[choice]) > 1e-14 else 0
    return f"{reward:.6g} + {problem.discount:g} × ({later})"


def believing(beliefs: Beliefs, history: Sequence[tuple[Floats, int, int]], outlook: Outlook | None) -> list[Step]:
    world, title = beliefs.world, ", ".join(beliefs.world.states.parts)

    def table(belief: Floats, **columns: Floats) -> Table:
        states = np.sort((-belief).argsort(kind="stable")[: min(_MOST_STATES, len(belief))])
        return Table(
            {title: [text_of(world.states, x, False) for x in states], **{k: v[states] for k, v in columns.items()}}
        )

    steps = [Step("The belief at the start.", table=table(history[0][0], P=history[0][0]))]
    for number in range(max(1, len(history) - _MOST_STEPS), len(history)):
        belief, action, signal = history[number]
        joint = beliefs.hidden.following(history[number - 1][0], action)
        text = f"Step {number}: predict from {text_of(world.actions, action)}"
        if signal >= 0:
            text += f"; then update on {text_of(world.signals, signal)}, whose chance was {joint[signal].sum():.6g}"
        steps.append(Step(f"{text}.", table=table(belief, predicted=joint.sum(axis=0), updated=belief)))
    if outlook:
        steps.append(Step(_PARTIAL_METHODS[outlook.method]))
        worths = beliefs.worths(history[-1][0], outlook)
        marks = [number_text(x) + " *" * (at == outlook.action) for at, x in enumerate(worths.tolist())]
        names = [text_of(world.actions, x, False) for x in beliefs.actions]
        least = " at least" * (outlook.method == "point_based")
        text = f"Each action is worth{least} its reward, plus the discounted value of the beliefs that it may lead to."
        steps.append(Step(text, table=Table({", ".join(world.actions.parts): names, "Q": marks})))
    return steps
