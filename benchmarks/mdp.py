"""MDPs beside QuantEcon, Q-learning beside pymdptoolbox, and POMDPs beside published bounds."""

import json
import os
import time
import warnings

import numpy as np
from common import ROOT, command, duration, heading, ratio, row, run_parts, scratch, timed
from quantecon.markov import DiscreteDP
from scipy import sparse

import pmdsl

TOLERANCE = 1e-6
INVENTORY = """mdp Shop {
  var Stock: 0..499
  action Order: 0..99
  require Stock + Order <= 499
  Demand ~ binomial(100, 0.4)
  Sold := min(Stock + Order, Demand)
  Stock' := Stock + Order - Sold
  reward 5 * Sold - 2 * Order - (if Order > 0 then 40 else 0) - 0.1 * Stock'
  discount 0.95
}"""


def grid_text(size, walls=0.0, discount=0.99):
    cells = np.where(np.random.default_rng(0).random((size, size)) < walls, "#", ".").astype("U2")
    cells[0, -1], cells[1, -1], cells[-1, 0] = "+1", "-1", "S"
    rows = "\n".join(map(" ".join, cells.tolist()))
    return f'mdp Maze {{\n grid """\n{rows}\n"""\n slip 0.1\n reward -0.04\n discount {discount}\n}}'


def random_arrays(size=100_000, actions=4, successors=10):
    random = np.random.default_rng(0)
    rows = np.arange(size).repeat(successors)
    moves = [
        sparse.csr_array(
            (random.dirichlet(np.ones(successors), size).ravel(), (rows, random.integers(size, size=len(rows)))),
            (size, size),
        )
        for _ in range(actions)
    ]
    return moves, random.random((size, actions)), 0.95


def peer_of(model):
    """The same numbers, in QuantEcon's form for sparse models."""
    table = model.ir
    size, allowed = table.states.size, np.flatnonzero(table.rewards > -np.inf)
    moves = sparse.csr_matrix((table.chances, table.targets, table.starts), (table.rewards.size, size))[allowed]
    return DiscreteDP(table.rewards.ravel()[allowed], moves, table.discount, *np.divmod(allowed, table.actions.size))


def compare(name, make, methods):
    make().values()
    built, solved = [], []
    for _ in range(3):
        start = time.perf_counter()
        model = make()
        assert model.world
        built.append(time.perf_counter() - start)
        start = time.perf_counter()
        answer = model.values()
        solved.append(time.perf_counter() - start)
    peer, others = peer_of(model), {}
    # QuantEcon's epsilon is twice the error of its values.
    for method, options in methods:
        peer.solve(method, max_iter=2, **options)
        seconds, found = timed(lambda m=method, o=options: peer.solve(m, epsilon=2 * TOLERANCE, max_iter=10**6, **o))
        assert np.abs(found.v[: model.world.states.size] - answer.value["value"]).max() <= 2 * TOLERANCE
        others[f"{method}{''.join(f', k = {k}' for k in options.values())}"] = seconds
    best = min(others, key=others.get)
    gains = ratio(others[best] / min(solved)), ratio(others[best] / (min(solved) + min(built)))
    row(
        name,
        duration(min(built)),
        f"{duration(min(solved))}, {answer.backend}",
        f"{duration(others[best])}, {best}",
        *gains,
    )


def solvers():
    heading("MDPs beside QuantEcon", "Model", "Build", "Solve", "QuantEcon's best", "Solving", "With the build")
    swept, arrays = [("mpi", {"k": k}) for k in (5, 20, 60)], random_arrays()
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    for name, text in (
        ("300×300 grid", grid_text(300)),
        ("200×200 grid, 20% walls, discount 0.95", grid_text(200, 0.2, 0.95)),
    ):
        compare(name, lambda text=text: pmdsl.loads(text), [*swept, ("vi", {})])
    compare("inventory, 500×100", lambda: pmdsl.loads(INVENTORY), [*swept, ("pi", {})])
    compare("random, 100,000 states", lambda: pmdsl.MDP.from_arrays(*arrays), [("mpi", {"k": 2}), *swept[:2]])
    os.sched_setaffinity(0, cores)
    compare(f"the same on {len(cores)} cores", lambda: pmdsl.MDP.from_arrays(*arrays), [("mpi", {"k": 2}), *swept[:2]])
    small = (ROOT / "models" / "mdp" / "gridworld.pm").read_text().replace("patience = 1", "patience = 0.9")
    compare("4×3 grid", lambda: pmdsl.loads(small), [*swept, ("pi", {})])


def million():
    heading("A million-state grid, as one command", "Seconds", "Peak memory")
    path = scratch("million.pm")
    path.write_text(grid_text(1000))
    done = command("run", path, "-e", "policy()")
    row(f"{done.seconds:.1f}", done.memory)


def commands():
    heading("One command, from a cold start", "Model", "pmdsl", "A QuantEcon script", "Ratio")
    for name, text in (("4×4 grid", grid_text(4)), ("inventory", INVENTORY), ("300×300 grid", grid_text(300))):
        (path := scratch("model.pm")).write_text(text)
        peer, stem = peer_of(pmdsl.loads(text)), str(scratch("arrays"))
        np.savez(stem, R=peer.R, s=peer.s_indices, a=peer.a_indices)
        sparse.save_npz(f"{stem}Q", peer.Q, compressed=False)
        # The peer is spared building its matrices.
        other = command(
            script=f"""import numpy as np, scipy.sparse
from quantecon.markov import DiscreteDP
own, Q = np.load({stem + ".npz"!r}), scipy.sparse.load_npz({stem + "Q.npz"!r})
print(DiscreteDP(own["R"], Q, {peer.beta}, own["s"], own["a"]).solve("mpi", epsilon=2e-6, max_iter=10**6).v[0])"""
        )
        own = command("run", path, "--json", "-e", "values()[1].value")
        assert abs(json.loads(own.output)["value"] - float(other.output)) < 2 * TOLERANCE
        row(name, duration(own.seconds), duration(other.seconds), ratio(other.seconds / own.seconds))


def learning():
    from mdptoolbox.mdp import QLearning

    heading("Q-learning beside pymdptoolbox", "States", "Steps a second", "pymdptoolbox", "Ratio")
    for size in (10, 100):
        random = np.random.default_rng(size)
        moves, rewards = random.dirichlet(np.ones(size), (4, size)), random.random((size, 4))
        pmdsl.MDP.from_arrays(moves, rewards, 0.9).values(using="q_learning", episodes=1)
        own, answer = timed(
            lambda m=moves, r=rewards: pmdsl.MDP.from_arrays(m, r, 0.9).values(using="q_learning", steps=100)
        )
        other, _ = timed(lambda m=moves, r=rewards: QLearning(m, r, 0.9, n_iter=50_000).run())
        assert (
            np.abs(answer.value["value"] - pmdsl.MDP.from_arrays(moves, rewards, 0.9).values().value["value"]).max()
            < 0.5
        )
        row(size, f"{1e6 / own:,.0f}", f"{50_000 / other:,.0f}", ratio(1e6 / own / (50_000 / other)))


def hidden():
    heading("POMDPs, with 10 s at most", "File", "Seconds", "Lower", "Upper", "SARSOP's lower", "SARSOP's upper")
    folder = ROOT.parent / "shared" / "data" / "pomdp"
    pmdsl.load(folder / "hallway.pomdp").value(seconds=1)
    for name, facts in json.loads((folder / "expected.json").read_text())["files"].items():
        if wanted := facts.get("optimal_value_at_start"):
            answer = pmdsl.load(folder / name).value()
            lower, upper = answer.value - answer.error_bound, answer.value + answer.error_bound
            slack = 1e-3 * (facts["largest_row_sum_error"] > 1e-9)
            assert lower <= wanted["upper"] + slack and upper >= wanted["lower"] - slack
            row(
                name.partition(".")[0], f"{answer.seconds:.2g}", *(f"{x:.5f}" for x in (lower, upper, *wanted.values()))
            )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run_parts(solvers, million, commands, learning, hidden)
