"""Seeded random models over time, each with its text and its joint distribution by brute force."""

import itertools
import random
from fractions import Fraction

import numpy as np


class Dynamic:
    """`rules[name][step]` is (parents as (name, lag), rows by their values); the general rule is under None."""

    def __init__(self, seed):
        pick = random.Random(seed)
        self.first = pick.choice([0, 1])
        self.sizes = {name: pick.choice([2, 2, 3]) for name in "ABCD"[: pick.randint(2, 4)]}
        names = list(self.sizes)
        self.static = names[0] if pick.random() < 0.2 else None
        self.action = names[0] if not self.static and len(names) > 2 and pick.random() < 0.25 else None
        self.rules = {}
        for place, name in enumerate(names):
            if name == self.action:
                continue
            if name == self.static:
                self.rules[name] = {None: self._rule(pick, name, [])}
                continue
            same = [(other, 0) for other in names[:place] if pick.random() < 0.5]
            past = [
                (other, pick.choice([1, 1, 1, 2])) for other in names if pick.random() < 0.3 and other != self.static
            ]
            if place == bool(self.action) and not past:
                past = [(name, 1)]
            parents = [*same, *past][-3:]
            self.rules[name] = {None: self._rule(pick, name, parents)}
            for step in range(self.first, self.first + max((lag for _, lag in parents), default=0)):
                self.rules[name][step] = self._rule(pick, name, [x for x in parents if step - x[1] >= self.first])
        if not any(len(rules) > 1 for rules in self.rules.values()):
            self.first = 1
        per_step = np.prod([size for name, size in self.sizes.items() if name not in (self.static, self.action)])
        self.last = self.first + max(1, min(4, int(np.log(30_000) / np.log(per_step)) - 1))
        self.moves = (
            [pick.randrange(self.sizes[self.action]) for _ in range(self.first, self.last + 1)] if self.action else []
        )
        self.cells = [(self.static, None)] * bool(self.static)
        self.cells += [(x, t) for t in range(self.first, self.last + 1) for x in self.rules if x != self.static]
        grid = np.indices([self.sizes[name] for name, _ in self.cells]).reshape(len(self.cells), -1)
        self.values = dict(zip(self.cells, grid, strict=True))
        self.joint = np.ones(grid.shape[1])
        for name, step in self.cells:
            parents, rows = self.rules[name].get(step, self.rules[name][None])
            table = np.array(list(rows.values()), float).reshape([self.sizes[x] for x, _ in parents] + [-1])
            self.joint *= table[(*(self.at(x, step - lag) for x, lag in parents), self.values[name, step])]

    def at(self, name, step):
        if name == self.action:
            return self.moves[step - self.first]
        return self.values[name, None if name == self.static else step]

    def _rule(self, pick, name, parents):
        rows = {}
        for key in itertools.product(*(range(self.sizes[other]) for other, _ in parents)):
            weights = [pick.choice([0, 1, 2, 5, 9]) for _ in range(self.sizes[name])]
            weights[pick.randrange(len(weights))] += 1
            rows[key] = [Fraction(weight, sum(weights)) for weight in weights]
        return parents, rows

    @property
    def text(self):
        lines = [f"{'action' if x == self.action else 'var'} {x}: 0..{size - 1}" for x, size in self.sizes.items()]
        lines += [f"static {self.static}"] * bool(self.static)
        for name, rules in self.rules.items():
            for step, (parents, rows) in rules.items():

                def spelt(other, lag, step=step):
                    return (
                        other
                        if other == self.static
                        else f"{other}[t-{lag}]"
                        if step is None
                        else f"{other}[{step - lag}]"
                    )

                body = "; ".join(f"{', '.join(map(str, key))}: {', '.join(map(str, row))}" for key, row in rows.items())
                head = f"P({spelt(name, 0)} | {', '.join(spelt(*x) for x in parents)}) {{ {body} }}"
                lines.append(head if parents else f"P({spelt(name, 0)}) = [{body[2:]}]")
        return "hmm M {\n" + "\n".join(lines) + "\n}\n"

    def evidence(self, pick):
        """Lists with gaps, taken from one possible case: their text, and what they rule out up to each step."""
        case = pick.choices(range(len(self.joint)), self.joint)[0]
        texts, holds = [f"{self.action} = {self.moves}"] * bool(self.action), {}
        names = [name for name in self.rules if name != self.static]
        for name in pick.sample(names, pick.randint(1, max(1, len(names) - 1))):
            seen = {t: self.at(name, t)[case] for t in range(1, self.last + 1) if pick.random() < 0.8}
            texts.append(f"{name} = [{', '.join(str(seen.get(t, '?')) for t in range(1, self.last + 1))}]")
            holds |= {(name, t): self.at(name, t) == value for t, value in seen.items()}
        weights = {
            t: self.joint * np.prod([x for (_, at), x in holds.items() if at <= t], axis=0)
            for t in range(1, self.last + 1)
        }
        return ", ".join(texts), weights
