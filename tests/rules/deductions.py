"""Programs for the reasoner to learn, whose conclusions need up to four steps."""

import random


def layered(seed, width=6):
    """Each atom of a layer follows from either of two pairs of earlier ones. The query rests on the last layer."""
    r, layers = (
        random.Random(seed),
        [[f"A{depth}_{at}" for at in range(2 * width if depth == 0 else width)] for depth in range(5)],
    )
    lines = [f"0.7 :: {atom}" for atom in layers[0]]
    for depth in range(1, 5):
        earlier = [atom for layer in layers[:depth] for atom in layer]
        lines += [f"{x} if {r.choice(layers[depth - 1])} and {r.choice(earlier)}" for x in layers[depth] * 2]
    return "rules Layers {\n" + "\n".join([*lines, f"goal {', '.join(layers[4])}"]) + "\n}"


ROUTES = """rules Routes {
  for n in 1..4 { for a in 1..3 { for b in 1..3 { 0.4 :: Road(n, a, b) } } }
  Reach(1, y) if Road(1, 1, y)
  Reach(x, z) if x in 2..4 and Reach(x - 1, y) and Road(x, y, z)
  goal Reach(4, y)
}"""
FAMILY = """rules Family {
  for a in 1..5 { for b in 1..5 { 0.5 :: Parent(a, b) if a < b } }
  Ancestor(x, y) if Parent(x, y)
  Ancestor(x, z) if Parent(x, y) and Ancestor(y, z)
  goal Ancestor(x, y)
}"""
