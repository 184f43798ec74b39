"""How well a network does on rows that it has not learned from."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pmdsl.core.arrays import Floats, Ints
from pmdsl.core.context import Context
from pmdsl.core.errors import Error, count
from pmdsl.core.labels import Domain, Value
from pmdsl.core.series import Series
from pmdsl.core.shapes import Step, Table
from pmdsl.kinds.bayes.learning.cases import Cases, cases_of, matched
from pmdsl.kinds.bayes.learning.fit import as_observed, data_domains
from pmdsl.kinds.bayes.learning.likelihood import Likelihood
from pmdsl.kinds.bayes.model import Network
from pmdsl.variables.model import Variable

_MOST_CLASSES = 12


class Judged(NamedTuple):
    """Each row's log chance, and with a target its true and its likeliest value, which is -1 if none can be."""

    logs: Floats
    truths: Ints | None = None
    guesses: Ints | None = None

    def facts(self) -> dict[str, Value]:
        facts: dict[str, Value] = {"logP": float(self.logs.mean()), "rows": len(self.logs)}
        if self.truths is None:
            return facts
        baseline = float(np.bincount(self.truths).max() / len(self.truths))
        return {"accuracy": float(np.mean(self.truths == self.guesses)), "baseline": baseline, **facts}

    def notes(self) -> list[str]:
        impossible = int(np.isinf(self.logs).sum())
        return [f"the model gives no chance to {count(impossible, 'row')}; `smoothing` prevents that"] * bool(
            impossible
        )

    def confusion(self, target: str, domain: Domain) -> list[Step]:
        if self.truths is None or self.guesses is None or domain.size > _MOST_CLASSES:
            return []
        rows = [
            (x, *(int(((self.truths == at) & (self.guesses == y)).sum()) for y in range(domain.size)))
            for at, x in enumerate(domain.labels)
        ]
        return [
            Step(
                "The rows, by their true and their likeliest value:",
                table=Table.of_rows((target, *(f"taken for {x}" for x in domain.texts)), rows),
            )
        ]


def judged(
    network: Network, columns: Mapping[str, Series], rows: Ints | slice, target: str | None, context: Context
) -> Judged:
    """With a target, only the rows that give it count, and their chance is that of the target given the rest."""
    if network.unlearned:
        raise Error(f"the table of `{network.unlearned[0].name}` is still `?`", hint="`fit` the model first")
    domains = data_domains(network)
    variables, cases = as_observed(network.variables, domains), cases_of(columns, domains, context).taken(rows)
    if target is None:
        return Judged(Likelihood(variables, cases, context).logs(variables))
    if not len((cases := cases.taken(np.flatnonzero(cases.columns[target] >= 0))).numbers):
        return Judged(np.zeros(0), np.zeros(0, np.int64), np.zeros(0, np.int64))
    truths = cases.columns[target].astype(np.int64)
    joint = joint_logs(variables, cases, target, context)
    total = np.logaddexp.reduce(joint, axis=0)
    is_possible = total > -np.inf
    logs = joint[truths, np.arange(len(truths))] - np.where(is_possible, total, 0)
    return Judged(logs, truths, np.where(is_possible, joint.argmax(axis=0), -1))


def joint_logs(variables: Mapping[str, Variable], cases: Cases, target: str, context: Context) -> Floats:
    """For each value of the target, each row's log chance with that value."""
    supposed = (
        cases._replace(columns={**cases.columns, target: np.full(len(cases.numbers), x)})
        for x in range(variables[target].domain.size)
    )
    joint = np.stack([Likelihood(variables, own, context).logs(variables) for own in supposed])
    joint[joint < -1e299] = -np.inf
    return joint


def truths_of(network: Network, columns: Mapping[str, Series], target: str, context: Context) -> Ints:
    domains = data_domains(network)
    if domains[target].is_real or domains[target].is_text:
        raise Error(f"the target must have a list of values, and `{target}` has not")
    if target not in (headings := matched(columns, domains)):
        raise Error(f"the table has no column for the target, `{target}`")
    truths = cases_of({target: columns[headings[target]]}, {target: domains[target]}, context).columns[target]
    if truths.max() < 0:
        raise Error(f"no row gives the target, `{target}`")
    return truths


def dealt(strata: Ints, folds: int, seed: int) -> Ints:
    """Each row's fold. The folds share each stratum."""
    if folds > len(strata):
        raise Error(
            f"{count(len(strata), 'row')} cannot make {folds:,} folds", hint=f"write `folds: {len(strata)}` or fewer"
        )
    shuffled, fold_of = np.random.default_rng(seed).permutation(len(strata)), np.empty(len(strata), np.int64)
    fold_of[shuffled[strata[shuffled].argsort(kind="stable")]] = np.arange(len(strata)) % folds
    return fold_of


def cross_validated(
    again: Callable[[Ints, float], Network],
    columns: Mapping[str, Series],
    strata: Ints,
    target: str | None,
    folds: int,
    smoothings: Sequence[float],
    seed: int,
    context: Context,
) -> list[Judged]:
    """For each smoothing, every row as judged by the model of the other folds."""
    fold_of = dealt(strata, folds, seed)
    results = []
    for number, smoothing in enumerate(smoothings):
        parts = []
        for fold in range(folds):
            context.check("cross-validating", (number * folds + fold) / (len(smoothings) * folds))
            network = again(np.flatnonzero(fold_of != fold), smoothing)
            parts.append(judged(network, columns, np.flatnonzero(fold_of == fold), target, context))
        results.append(Judged(*(None if own[0] is None else np.concatenate(own) for own in zip(*parts, strict=True))))  # type: ignore[arg-type]
    return results
