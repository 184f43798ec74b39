"""Random planning problems as text, with their own meaning of a state and an action."""

import itertools
import random

ATOMS = ["A", "B", "C", "D", "E"]


def text(f):
    if isinstance(f, str):
        return f
    return f"not {text(f[1])}" if f[0] == "not" else "(" + f" {f[0]} ".join(map(text, f[1:])) + ")"


def holds(f, state):
    if isinstance(f, str):
        return f in state
    truths = [holds(part, state) for part in f[1:]]
    return {"not": not truths[0], "and": all(truths), "or": any(truths), "xor": sum(truths) % 2 == 1}[f[0]]


def changes(effect, state):
    """Each outcome, as a list of literals."""
    if effect == "nothing" or (effect[0] == "=>" and not holds(effect[1], state)):
        return [[]]
    if effect[0] == "=>":
        return changes(effect[2], state)
    if effect[0] in ("and", "or"):
        parts = [changes(part, state) for part in effect[1:]]
        return (
            list(itertools.chain(*parts))
            if effect[0] == "or"
            else [list(itertools.chain(*x)) for x in itertools.product(*parts)]
        )
    return [[effect]]


class Problem:
    def __init__(self, seed, costs=(1,), slips=False, hidden=0, senses=False):
        r = random.Random(seed)

        def literal():
            return r.choice(ATOMS) if r.random() < 0.6 else ("not", r.choice(ATOMS))

        def test():
            return literal() if r.random() < 0.5 else (r.choice(["and", "and", "or", "xor"]), literal(), literal())

        def effect():
            own = ("=>", test(), literal()) if r.random() < 0.3 else literal()
            return ("or", own, r.choice(["nothing", literal()])) if slips and r.random() < 0.25 else own

        self.actions = {
            f"Do{n}": (test() if r.random() < 0.75 else None, ("and", *(effect() for _ in range(r.randint(1, 3)))), r.choice(costs), r.sample(ATOMS, senses and r.random() < 0.6))
            for n in range(8)
        }  # fmt: skip
        true = {atom for atom in ATOMS[hidden:] if r.random() < 0.4}
        self.starts = [
            frozenset(true.union(x)) for n in range(hidden + 1) for x in itertools.combinations(ATOMS[:hidden], n)
        ]
        self.goal = ("and", *(x if r.random() < 0.6 else ("not", x) for x in r.sample(ATOMS, 2 + (not hidden))), test())
        if not hidden and not slips and seed % 2:
            reached = list(self.starts)
            for state in reached:
                reached += sorted(
                    {x for name in self.actions for x in self.results(name, state) or ()} - {*reached}, key=sorted
                )
            self.goal = ("and", *(x if x in reached[-1] else ("not", x) for x in ATOMS[1:]))
        self.sees_all = not hidden and not any(action[3] for action in self.actions.values())
        lines = [f"unknown {x}" for x in ATOMS[:hidden]] + [f"start {x}" for x in sorted(true)]
        for name, (needs, does, cost, sees) in self.actions.items():
            parts = [
                f"require {text(needs)}" if needs else "",
                f"effect {text(does)}",
                f"cost {cost}",
                *(f"observe {x}" for x in sees),
            ]
            lines.append(f"action {name} {{ {'; '.join(filter(None, parts))} }}")
        self.text = "planning M {\n" + "\n".join([*lines, f"goal {text(self.goal)}"]) + "\n}"

    def results(self, name, state):
        """None if it is not allowed."""
        needs, effect, *_ = self.actions[name]
        if needs and not holds(needs, state):
            return None
        return {
            state - {x[1] for x in own if x[0] == "not"} | {x for x in own if x[0] != "not"}
            for own in changes(effect, state)
        }

    def branches(self, name, belief):
        results = [self.results(name, state) for state in belief]
        if None in results:
            return None
        after, sees = set().union(*results), set(ATOMS if self.sees_all else self.actions[name][3])
        return {frozenset(x for x in after if x & sees == state & sees) for state in after}

    def least_worst_cost(self):
        """By value iteration over every belief. None if no plan is sure to end."""
        beliefs, edges = [frozenset(self.starts)], {}
        for belief in beliefs:
            edges[belief] = [(self.actions[x][2], own) for x in self.actions if (own := self.branches(x, belief))]
            beliefs += {other for _, own in edges[belief] for other in own}.difference(beliefs)
        values = {belief: 0 if all(holds(self.goal, x) for x in belief) else 1e9 for belief in beliefs}
        while values != (values := {x: min([values[x], *(cost + max(map(values.get, own)) for cost, own in edges[x])]) for x in beliefs}):  # fmt: skip
            continue
        return values[beliefs[0]] if values[beliefs[0]] < 1e9 else None

    def can_keep_trying(self):
        """With all seen: whether some states hold the start, keep to themselves, and each lead to the goal."""
        safe = {frozenset(x) for n in range(6) for x in itertools.combinations(ATOMS, n)}
        while True:
            good = {x for x in safe if holds(self.goal, x)}
            for _ in safe:
                good |= {
                    x
                    for x in safe
                    for name in self.actions
                    if (own := self.results(name, x)) and own <= safe and own & good
                }
            if good == safe:
                return self.starts[0] in safe
            safe = good

    def worst_cost(self, plan):
        """Of a plan as `.value` has it, which must work. It is infinite for one that loops."""
        if isinstance(plan, list):
            plan = {
                "step": range(len(plan)),
                "action": plan,
                "if": [""] * len(plan),
                "then": [*range(1, len(plan)), "done"][: len(plan)],
            }
        rows, edges = list(zip(*plan.values(), strict=True)), {}
        firsts = [(rows[0][0] if rows else "done", state) for state in self.starts]
        for step, state in (queue := list(firsts)):
            own = [row for row in rows if row[0] == step]
            assert own or holds(self.goal, state)
            edges[step, state] = []
            for after in self.results(own[0][1], state) if own else ():
                (then,) = (
                    x[3] for x in own if all((y[-1] in after) != y.startswith("not") for y in x[2].split(" and ") if y)
                )
                assert self.sees_all or all(
                    y[-1] in self.actions[own[0][1]][3] for x in own for y in x[2].split(" and ") if y
                )
                edges[step, state].append((self.actions[own[0][1]][2], (then, after)))
                queue += [(then, after)] * ((then, after) not in queue)
        ending, worst = set(), dict.fromkeys(edges, float("inf"))
        for _ in edges:
            ending |= {x for x in edges if not edges[x] or any(y in ending for _, y in edges[x])}
            worst = {x: max((cost + worst[y] for cost, y in edges[x]), default=0) for x in edges}
        assert ending == edges.keys()
        return max(map(worst.get, firsts))
