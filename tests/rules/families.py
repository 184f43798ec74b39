"""Families of programs in ProbLog's syntax, which the tests and the benchmarks share."""


def smokers(n):
    friends = {(i, (i + step) % n) for i in range(n) for step in (-2, -1, 1, 2)}
    return f"""{" ".join(f"person({i})." for i in range(n))}
{" ".join(f"friend({i}, {j})." for i, j in sorted(friends))}
0.3::stress(X) :- person(X).
0.2::influences(X, Y) :- friend(X, Y).
smokes(X) :- stress(X).
smokes(X) :- friend(Y, X), influences(Y, X), smokes(Y).
0.4::asthma(X) :- smokes(X).
evidence(smokes(0)). evidence(asthma(1), false).
query(smokes(1)). query(asthma({n // 2})).
"""


def grid(n, is_two_way=False):
    steps = [(i, j, i + a, j + b) for i in range(n) for j in range(n) for a, b in ((0, 1), (1, 0))]
    edges = "\n".join(f"0.5::edge(n{i}_{j}, n{k}_{m})." for i, j, k, m in steps if max(k, m) < n)
    return f"""{edges}
link(X, Y) :- edge(X, Y). {"link(X, Y) :- edge(Y, X)." * is_two_way}
path(X, Y) :- link(X, Y).
path(X, Y) :- link(X, Z), path(Z, Y).
query(path(n0_0, n{n - 1}_{n - 1})).
"""


def umbrella(days):
    seen = " ".join(f"evidence(umbrella({day}), {str(day % 3 > 0).lower()})." for day in range(1, days + 1))
    return f"""0.5::rain(0).
0.7::rain(T) :- T > 0, S is T - 1, rain(S).
0.3::rain(T) :- T > 0, S is T - 1, \\+ rain(S).
0.9::umbrella(T) :- rain(T).
0.2::umbrella(T) :- \\+ rain(T).
{seen}
query(rain({days // 2})).
"""


def pedigree(generations):
    people = range(1, 2**generations)
    return f"""{" ".join(f"parents({i}, {2 * i}, {2 * i + 1})." if 2 * i in people else f"founder({i})." for i in people)}
0.3::gene(X, a); 0.1::gene(X, b); 0.6::gene(X, o) :- founder(X).
0.5::mothers(X) :- parents(X, _, _).
gene(X, G) :- parents(X, M, _), mothers(X), gene(M, G).
gene(X, G) :- parents(X, _, F), \\+ mothers(X), gene(F, G).
evidence(gene(1, b)).
query(gene({people[-1]}, G)).
"""
