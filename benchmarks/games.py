"""Games, beside QuantEcon, HiGHS and OpenSpiel. Name parts to run only those: every one zero_sum poker search files."""

import statistics
import time

import numpy as np
from common import ROOT, command, duration, heading, ratio, row, run_parts, scratch, timed

import pmdsl

GAMES = ROOT.parent / "shared" / "data" / "games"


def random_pair(size, seed, is_whole):
    random = np.random.default_rng(seed)
    return random.integers(0, 1000, (2, size, size)) if is_whole else random.random((2, size, size))


def peer_game(first, second):
    from quantecon.game_theory import NormalFormGame

    return NormalFormGame(np.stack([first, second], axis=-1).astype(float))


def flat(profile):
    return np.array([p for own in profile.values() for p in own.values()], float)


def regret(first, second, chances):
    x, y = chances[: len(first)], chances[len(first) :]
    return max((first @ y).max() - x @ first @ y, (x @ second).max() - x @ second @ y) / np.ptp(first)


def every():
    """Each time includes making the game from arrays, and for pmdsl the fractions."""
    from quantecon.game_theory import vertex_enumeration

    vertex_enumeration(peer_game(*random_pair(4, 0, False))), pmdsl.Game.from_arrays(*random_pair(4, 0, False)).nash()
    heading("Every equilibrium, mean of 10 games", "game", "equilibria", "pmdsl, in fractions", "QuantEcon", "ratio")
    for size, is_whole in [(4, False), (8, False), (12, False), (12, True), (14, False)]:
        ours, theirs, counts = [], [], []
        for seed in range(10):
            first, second = random_pair(size, seed, is_whole)
            took, found = timed(lambda: pmdsl.Game.from_arrays(first, second).nash().exact, 0.1)  # noqa: B023
            peer, others = timed(lambda: vertex_enumeration(peer_game(first, second)), 0.1)  # noqa: B023
            found = np.array(list(map(flat, found)))
            assert all(np.abs(found - np.concatenate(own)).max(axis=1).min() < 1e-7 for own in others)
            # Whole numbers can tie, and QuantEcon then misses some.
            assert is_whole or len(found) == len(others)
            ours.append(took), theirs.append(peer), counts.append(len(found))
        name = f"{size}×{size}, {'whole numbers' if is_whole else 'floats'}"
        row(
            name,
            statistics.mean(counts),
            duration(sum(ours) / 10),
            duration(sum(theirs) / 10),
            ratio(sum(theirs) / sum(ours)),
        )


def one():
    from quantecon.game_theory import lemke_howson

    columns = "game", "`first: true`", "`lemke_howson`", "QuantEcon", "ratio", "with `capping=10`", "ratio"
    lemke_howson(peer_game(*random_pair(4, 0, False)), capping=10), lemke_howson(peer_game(*random_pair(4, 0, False)))
    pmdsl.Game.from_arrays(*random_pair(4, 0, False)).nash(using="lemke_howson")
    heading("One equilibrium, mean of 30 games", *columns)
    for size, is_whole in [(100, False), (100, True), (30, False)]:
        times = np.zeros(4)
        for seed in range(30):
            first, second = random_pair(size, seed, is_whole)
            works = [
                lambda: flat(pmdsl.Game.from_arrays(first, second).nash(first=True).value[0]),  # noqa: B023
                lambda: flat(pmdsl.Game.from_arrays(first, second).nash(using="lemke_howson").value[0]),  # noqa: B023
                lambda: np.concatenate(lemke_howson(peer_game(first, second))),  # noqa: B023
                lambda: np.concatenate(lemke_howson(peer_game(first, second), capping=10)),  # noqa: B023
            ]
            for place, work in enumerate(works):
                took, chances = timed(work, 0.02)
                assert regret(first, second, chances) < 1e-8 or (is_whole and place > 1)
                times[place] += took / 30
        name = f"{size}×{size}, {'whole numbers' if is_whole else 'floats'}"
        row(name, *map(duration, times[:3]), ratio(times[2] / times[1]), duration(times[3]), ratio(times[3] / times[1]))


def zero_sum():
    from scipy.optimize import linprog

    heading(
        "The value of a zero-sum game", "game", "pmdsl", "HiGHS, the quicker of simplex and interior point", "ratio"
    )
    for size, is_whole in [(20, True), (100, False), (500, False), (500, True)]:
        payoffs = random_pair(size, 0, is_whole)[0]
        took, value = timed(lambda: pmdsl.Game.from_arrays(payoffs).value().value)  # noqa: B023
        program = [0] * size + [-1], np.c_[-payoffs.T, np.ones(size)], np.zeros(size), [[1] * size + [0]], [1]
        peer, best = min(timed(lambda: -linprog(*program, method=method).fun) for method in ("highs", "highs-ipm"))  # noqa: B023
        assert abs(best - value) < 1e-7 * payoffs.max()
        row(
            f"{size}×{size}, {'whole numbers' if is_whole else 'floats'}",
            duration(took),
            duration(peer),
            ratio(peer / took),
        )


def poker():
    """OpenSpiel is timed on its rounds alone, without the checks of exploitability between them."""
    import pyspiel

    game, peer, rounds = pyspiel.load_game("leduc_poker"), 0.0, 0
    solver = pyspiel.CFRPlusSolver(game)
    while rounds % 10 or pyspiel.exploitability(game, solver.average_policy()) > 0.001:
        start = time.perf_counter()
        solver.evaluate_and_update_policy()
        peer, rounds = peer + time.perf_counter() - start, rounds + 1
    heading(
        "Leduc poker to exploitability 0.001",
        "file",
        "`cfr`",
        f"OpenSpiel, {rounds} rounds",
        "ratio",
        "`linear_program`",
    )
    for name in ["leduc_poker_openspiel.efg.gz", "leduc_poker_weigel.efg"]:
        # A new copy each time, so that building the sequence form is counted.
        copies = [pmdsl.load(GAMES / name) for _ in range(6)]
        took, near = timed(lambda: copies.pop().nash(using="cfr", tolerance=0.001), 2, 5)  # noqa: B023
        exact, value = timed(lambda: copies[0].value().value, most=1)  # noqa: B023
        assert sum(copies[0].regret(near).value.values()) / 2 <= 0.001
        assert (
            abs(value - pyspiel.expected_returns(game.new_initial_state(), solver.average_policy(), -1, True)[0])
            < 0.002
        )
        row(name, duration(took), duration(peer), ratio(peer / took), duration(exact))


def search():
    floor = command(script="import numpy, lark")
    heading("Whole commands", "command", "time", "memory", "times `import numpy, lark`")
    ticks = ROOT / "models" / "game" / "tic_tac_toe.pm"
    for name, words in {
        "tic_tac_toe.pm, with its four searches": ["run", ticks],
        "and then `value() using minimax`": ["run", ticks, "-e", "value() using minimax"],
        "prisoners_dilemma.pm": ["run", ROOT / "models" / "game" / "prisoners_dilemma.pm"],
        "kuhn_poker.pm": ["run", ROOT / "models" / "game" / "kuhn_poker.pm"],
        "Leduc, `value() using cfr`": ["run", GAMES / "leduc_poker_openspiel.efg.gz", "-e", "value() using cfr"],
    }.items():
        done = command(*map(str, words))
        row(name, duration(done.seconds), done.memory, f"{done.seconds / floor.seconds:.1f}")


def files():
    heading("Random matrices as whole commands", "game", "query", ".nfg", ".pm")
    for size, question in [(12, "nash()"), (100, "nash(first: true)"), (500, "value()")]:
        first, second = random_pair(size, 0, True)
        game = pmdsl.Game.from_arrays(first, -first if question == "value()" else second)
        runs = []
        for suffix in (".nfg", ".pm"):
            game.save(scratch(f"game{suffix}"))
            runs.append(command("run", str(scratch(f"game{suffix}")), "-e", question))
        assert runs[0].output == runs[1].output
        row(f"{size}×{size}", f"`{question}`", *(duration(run.seconds) for run in runs))


if __name__ == "__main__":
    run_parts(every, one, zero_sum, poker, search, files)
