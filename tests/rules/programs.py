"""Random programs, and their worlds by the definition: every outcome of every coin, then each layer's least model."""

import itertools
import math
import random
from collections import defaultdict

THINGS = ("ann", "bob")
LAYERS = [{"A": 1, "B": 0, "R": 2}, {"C": 1, "D": 0}, {"E": 1, "F": 0}]
ARITIES = {name: arity for layer in LAYERS for name, arity in layer.items()}


def text(f):
    match f:
        case ("atom", name, args):
            return f"{name}({', '.join(args)})" if args else name
        case ("not", g):
            return f"not ({text(g)})"
        case ("!=", a, b):
            return f"{a} != {b}"
        case ("exists" | "forall" as word, name, is_typed, g):
            return f"({word} {name}{' in T' * is_typed}: {text(g)})"
        case ("at_least" | "exactly" as word, parts):
            return f"{word}(2, {', '.join(map(text, parts))})"
    return "(" + f" {f[0]} ".join(map(text, f[1:])) + ")"


def ground(f, values):
    return ("atom", f[1], tuple(values.get(x, x) for x in f[2]))


def holds(f, true, values):
    match f:
        case ("atom", *_):
            return ground(f, values) in true
        case ("not", g):
            return not holds(g, true, values)
        case ("!=", a, b):
            return values.get(a, a) != values.get(b, b)
        case ("exists" | "forall" as word, name, _, g):
            return (any if word == "exists" else all)(holds(g, true, {**values, name: x}) for x in THINGS)
        case ("at_least" | "exactly" as word, parts):
            total = sum(holds(g, true, values) for g in parts)
            return total == 2 or (total > 2 and word == "at_least")
    a, b = (holds(g, true, values) for g in f[1:])
    return {"and": a and b, "or": a or b, "=>": b or not a, "<=>": a == b, "xor": a != b}[f[0]]


def atom(r, names, terms):
    name = r.choice(names)
    return "atom", name, tuple(r.choice(terms) for _ in range(ARITIES[name]))


def formula(r, same, lower, terms, depth):
    """The predicates of the `same` layer are never denied."""

    def part(is_denied=False, more=()):
        return formula(r, [] if is_denied else same, lower, [*terms, *more], depth - 1)

    kinds = [
        "and",
        "or",
        "exists",
        "forall",
        "at_least",
        *["not", "not", "=>", "<=>", "xor", "exactly", "some"] * bool(lower),
    ]
    kind, name = r.choice(kinds) if depth and r.random() < 0.7 else "atom", f"q{depth}"
    if kind == "atom":
        return (
            ("!=", terms[-1], r.choice(terms))
            if terms[-1] in "xy" and r.random() < 0.1
            else atom(r, same + lower, terms)
        )
    if kind == "some":
        return "exists", name, False, ("and", ("atom", "A", (name,)), part(more=[name]))
    if kind in ("exists", "forall"):
        return kind, name, True, part(more=[name])
    if kind in ("at_least", "exactly"):
        return kind, [part(kind == "exactly") for _ in range(3)]
    return (
        (kind, part(True)) if kind == "not" else (kind, part(kind not in ("and", "or")), part(kind in ("<=>", "xor")))
    )


class Program:
    def __init__(self, seed):
        r, self.layers, lower, lines, self.coins = random.Random(seed), [], [], [], []
        for layer in LAYERS:
            self.layers.append([])
            for name in [*layer, *r.choices(list(layer), k=2)]:
                variables = ["x", "y"][: r.choice([0, 1, 1, 2])]
                terms = [*THINGS, *variables, *variables]
                heads = [atom(r, [name], terms), *[atom(r, list(layer), terms)] * (r.random() < 0.25)]
                is_fact = not lower and len(self.layers[-1]) < len(layer)
                body = None if is_fact else formula(r, list(layer), lower, terms, 2)
                cases = [dict(zip(variables, x, strict=True)) for x in itertools.product(THINGS, repeat=len(variables))]
                size = math.prod(len(chances) + 1 for chances in self.coins) * (len(heads) + 1) ** len(cases)
                is_sure = size > 250 * len(self.layers) or (not is_fact and r.random() < 0.4)
                heads = heads[: 1 if is_sure else 2]
                chances = [r.choice([0.1, 0.3, 0.45, 0.5]) for _ in heads]
                for values in cases:
                    self.layers[-1].append((heads, body, values, None if is_sure else len(self.coins)))
                    self.coins += [] if is_sure else [chances]
                tests = [*([text(body)] if body else []), *(f"{x} in T" for x in variables)]
                r.shuffle(tests)
                choice = "{" + ", ".join(f"{text(x)}: {p}" for x, p in zip(heads, chances, strict=True)) + "}"
                head = choice if len(heads) > 1 else f"{chances[0]} :: " * (not is_sure) + text(heads[0])
                lines.append(head + f" if {' and '.join(tests)}" * bool(tests))
            lower += layer
        self.text = "rules M {\n  type T: ann, bob\n  " + "\n  ".join(lines) + "\n}"
        self.sentences = [formula(r, [], lower, list(THINGS), r.choice([0, 0, 2])) for _ in range(6)]
        self.worlds, self.peaks = defaultdict(float), defaultdict(float)
        for outcomes in itertools.product(*(range(len(chances) + 1) for chances in self.coins)):
            p = math.prod([*chances, 1 - sum(chances)][x] for chances, x in zip(self.coins, outcomes, strict=True))
            self.worlds[world := self._model(outcomes)] += p
            self.peaks[world] = max(self.peaks[world], p)

    def _model(self, outcomes):
        true = set()
        for rules in self.layers:
            size = -1
            while size < (size := len(true)):
                for heads, body, values, coin in rules:
                    outcome = 0 if coin is None else outcomes[coin]
                    if outcome < len(heads) and (body is None or holds(body, true, values)):
                        true.add(ground(heads[outcome], values))
        return frozenset(true)

    def P(self, *sentences):
        return sum(p for world, p in self.worlds.items() if all(holds(f, world, {}) for f in sentences))
