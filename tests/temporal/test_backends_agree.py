"""Every backend against brute force, on seeded random models."""

import math
import random

import numpy as np
import pytest
from dynamic import Dynamic

import pmdsl

EXACT = ["auto", "forward_backward", "unrolled"]


def test_every_backend_is_tested():
    assert {*EXACT, "kalman", "particles"} == set(pmdsl.HMM.backends)


def shares(dynamic, weights, name, step):
    return np.bincount(dynamic.at(name, step), weights, dynamic.sizes[name]) / weights.sum()


def rows(table):
    return np.column_stack([column for name, column in table.items() if name != "step"])


def check_exact(seed, backend):
    dynamic, pick = Dynamic(seed), random.Random(seed)
    model, last = pmdsl.loads(dynamic.text), dynamic.last
    if seed % 3 == 0:
        model = pmdsl.loads(model.source())
    given, weights = dynamic.evidence(pick)
    whole = weights[last]

    def ask(query):
        return model.query(f"{query} using {backend}").value

    assert ask(f"logP(given {given})") == pytest.approx(math.log(whole.sum()), abs=1e-10)
    for name in dynamic.rules:
        smoothed = [shares(dynamic, whole, name, t) for t in range(1, last + 1)]
        assert rows(ask(f"smooth({name} | {given})")) == pytest.approx(np.array(smoothed), abs=1e-10)
        filtered = [shares(dynamic, weights[t], name, t) for t in range(1, last + 1)]
        assert rows(ask(f"filter({name} | {given})")) == pytest.approx(np.array(filtered), abs=1e-10)
    (a, s), (b, t), (c, u) = [(pick.choice(list(dynamic.rules)), pick.randint(dynamic.first, last)) for _ in range(3)]
    x, y, z = dynamic.at(a, s), dynamic.at(b, t), dynamic.at(c, u)
    A, B, C = f"{a}[{s}]", f"{b}[{t}]", f"{c}[{u}]"
    for event, holds in [
        (f"{A} = 1, {B} = 0", (x == 1) & (y == 0)),
        (f"{A} + {B} > {C}", x + y > z),
        (f"{A} != 1", x != 1),
    ]:
        assert ask(f"P({event} | {given})") == pytest.approx(whole[holds].sum() / whole.sum(), abs=1e-10)
        if whole[holds].sum():
            assert ask(f"logP({event} | {given})") == pytest.approx(
                math.log(whole[holds].sum() / whole.sum()), abs=1e-9
            )
            assert list(ask(f"P({C} | {given}, {event})").values()) == pytest.approx(
                shares(dynamic, whole * holds, c, u), abs=1e-10
            )
            assert ask(f"logP(given {given}, {event})") == pytest.approx(math.log(whole[holds].sum()), abs=1e-9)
    assert ask(f"E({A} * {B} + {C} - 2 * {A} + 1 | {given})") == pytest.approx(
        whole @ (x * y + z - 2 * x + 1) / whole.sum()
    )
    names = pick.sample(list(dynamic.rules), pick.randint(1, len(dynamic.rules)))
    try:
        best = ask(f"viterbi({', '.join(names)} | {given})")
    except pmdsl.Unsupported:
        assert backend == "forward_backward"
        return
    cells = [(name, t) for name in names for t in range(1, last + 1)]
    code = np.ravel_multi_index([dynamic.at(*cell) for cell in cells], [dynamic.sizes[name] for name, _ in cells])
    assert best["logP"] == pytest.approx(math.log(np.bincount(code, whole).max()), abs=1e-9)
    path = best["path"] if len(names) > 1 else {names[0]: best["path"]}
    is_path = np.all([dynamic.at(name, t) == path[name][t - 1] for name, t in cells], axis=0)
    assert math.log(whole[is_path].sum()) == pytest.approx(best["logP"], abs=1e-9)


@pytest.mark.parametrize("backend", EXACT)
@pytest.mark.parametrize("seed", range(40))
def test_exact_backends(seed, backend):
    check_exact(seed, backend)


@pytest.mark.parametrize("seed", [41, 42, 43, 44])
def test_both_forms_of_the_kernels(seed, kernels):
    check_exact(seed, "auto")


@pytest.mark.parametrize("seed", range(25))
def test_particles_lie_within_their_error(seed):
    dynamic, pick = Dynamic(seed), random.Random(seed)
    model, (given, weights) = pmdsl.loads(dynamic.text), dynamic.evidence(pick)
    whole, name = weights[dynamic.last], pick.choice(list(dynamic.rules))
    using = "using particles(count: 40000)"
    answer = model.query(f"logP(given {given}) {using}")
    assert answer.status == "sampled" and abs(answer.value - math.log(whole.sum())) <= 5 * answer.error_bound + 1e-9
    for query, weight_at in (("smooth", lambda t: whole), ("filter", weights.get)):
        answer = model.query(f"{query}({name} | {given}) {using}")
        exact = [shares(dynamic, weight_at(t), name, t) for t in range(1, dynamic.last + 1)]
        assert (
            rows(answer.value) == pytest.approx(np.array(exact), abs=5 * answer.error_bound)
            and answer.error_bound < 0.05
        )


@pytest.mark.parametrize("seed", range(30))
def test_one_step_of_baum_welch_is_the_expected_counts(seed):
    dynamic, pick = Dynamic(seed), random.Random(seed)
    model, (given, weights) = pmdsl.loads(dynamic.text), dynamic.evidence(pick)
    fitted, whole = model.query(f"fit({given}, iterations: 1)").value, weights[dynamic.last]
    seen = [name for name in dynamic.rules if f"{name} = " in given]
    # A variable that nothing observed depends on has no data, and nor has a leaf where it is not observed.
    relevant = model.process.ancestors(seen)
    for name in set(relevant).intersection(model.process.persistent):
        for step, (parents, table) in dynamic.rules[name].items():
            counts = np.zeros((len(table), dynamic.sizes[name]))
            own = (
                [step]
                if step is not None
                else [t for t in range(dynamic.first, dynamic.last + 1) if t not in dynamic.rules[name]]
            )
            for t in own[:1] if name == dynamic.static else [t for t in own if t <= dynamic.last]:
                row = np.zeros(len(whole), int)
                for other, lag in parents:
                    row = row * dynamic.sizes[other] + dynamic.at(other, t - lag)
                np.add.at(counts, (row, dynamic.at(name, t)), whole)
            stream = fitted.process.streams[name]
            found = (stream.rules[0] if name == dynamic.static else stream.starts.get(step, stream.rule)).rule.values
            has_data = counts.sum(axis=1) > 0
            assert found[has_data] == pytest.approx(
                counts[has_data] / counts[has_data].sum(axis=1, keepdims=True), abs=1e-9
            )
    assert fitted.training().value["logP"] >= math.log(whole.sum()) - 1e-9


class LinearGaussian:
    """A random linear model, with the joint Gaussian of all its steps."""

    def __init__(self, seed):
        pick, self.last = random.Random(seed), 5
        names = "XYZW"[: pick.randint(2, 4)]
        self.inputs = [round(pick.uniform(-2, 2), 2) for _ in range(self.last)]
        lines, self.places = (
            ["action U: real"],
            {(x, t): len(names) * (t - 1) + at for at, x in enumerate(names) for t in range(1, 6)},
        )
        slopes, offsets, sds = np.zeros((len(self.places),) * 2), np.zeros(len(self.places)), np.zeros(len(self.places))
        for place, name in enumerate(names):
            parents = [(x, 0) for x in names[:place] if pick.random() < 0.6] + [
                (x, pick.choice([1, 1, 2])) for x in names if pick.random() < 0.3
            ]
            parents = parents or [(name, 1)] if place else [*parents, *[(name, 1)] * ((name, 1) not in parents)]
            longest = max(lag for _, lag in parents)
            for step in [*range(1, longest + 1), None]:
                own = {x: round(pick.uniform(-1.2, 1.2), 2) for x in parents if step is None or step > x[1]}
                offset, push, sd = round(pick.uniform(-1, 1), 2), pick.choice([0, 0.5]), pick.choice([0.1, 0.7, 2])
                index = (lambda lag: f"t-{lag}") if step is None else (lambda lag, step=step: step - lag)
                mean = " + ".join(
                    [
                        f"{offset}",
                        f"{push} * U[{index(0)}]",
                        *(f"{k} * {x}[{index(lag)}]" for (x, lag), k in own.items()),
                    ]
                )
                lines.append(f"{name}[{index(0)}] ~ normal({mean}, {sd})")
                for t in [step] if step else range(longest + 1, self.last + 1):
                    at = self.places[name, t]
                    offsets[at], sds[at] = offset + push * self.inputs[t - 1], sd
                    for (x, lag), k in own.items():
                        slopes[at, self.places[x, t - lag]] += k
        spread = np.linalg.inv(np.eye(len(sds)) - slopes)
        self.mean, self.cov = spread @ offsets, spread * sds**2 @ spread.T
        self.names, self.text = names, "hmm M {\n" + "\n".join(lines) + "\n}"
        case = self.mean + spread @ (sds * np.random.default_rng(seed).normal(size=len(sds)))
        observed = pick.sample(names, pick.randint(1, len(names) - 1))
        self.seen = {
            (x, t): round(float(case[self.places[x, t]]), 2)
            for x in observed
            for t in range(1, 6)
            if pick.random() < 0.8
        }
        lists = [f"{x} = [{', '.join(str(self.seen.get((x, t), '?')) for t in range(1, 6))}]" for x in observed]
        self.given = ", ".join([f"U = {self.inputs}", *lists])

    def posterior(self, until):
        seen = {self.places[cell]: value for cell, value in self.seen.items() if cell[1] <= until}
        at, errors = list(seen), np.array(list(seen.values())) - self.mean[list(seen)]
        inverse = np.linalg.inv(self.cov[np.ix_(at, at)])
        log = -(errors @ inverse @ errors - np.linalg.slogdet(inverse)[1] + len(at) * math.log(2 * math.pi)) / 2
        return self.mean + self.cov[:, at] @ inverse @ errors, self.cov - self.cov[:, at] @ inverse @ self.cov[at], log

    def moments(self, name, step, until):
        mean, cov, _ = self.posterior(until)
        at = self.places[name, step]
        return mean[at], math.sqrt(max(cov[at, at], 0))


def check_linear(seed, backend):
    linear = LinearGaussian(seed)
    model = pmdsl.loads(pmdsl.loads(linear.text).source())

    def ask(query):
        return model.query(f"{query} using {backend}").value

    mean, cov, log = linear.posterior(5)
    assert ask(f"logP(given {linear.given})") == pytest.approx(log, abs=1e-7)
    for name in linear.names:
        for query, until in (("smooth", lambda t: 5), ("filter", lambda t: t)):
            exact = np.array([linear.moments(name, t, until(t)) for t in range(1, 6)])
            assert rows(ask(f"{query}({name} | {linear.given})")) == pytest.approx(exact, abs=2e-5)
    x, y = linear.places["X", 3], linear.places["Y", 3]
    assert ask(f"E(X[3] * Y[3] + X[1] | {linear.given})") == pytest.approx(
        mean[x] * mean[y] + cov[x, y] + mean[0], abs=1e-7
    )
    if ("X", 3) not in linear.seen:
        chance = math.erfc((mean[y] - mean[x]) / math.sqrt(2 * (cov[x, x] + cov[y, y] - 2 * cov[x, y]))) / 2
        assert ask(f"P(X[3] > Y[3] | {linear.given})") == pytest.approx(chance, abs=1e-7)


@pytest.mark.parametrize("backend", ["auto", "kalman", "unrolled"])
@pytest.mark.parametrize("seed", range(20))
def test_linear_models(seed, backend):
    check_linear(seed, backend)


@pytest.mark.parametrize("seed", [20, 21])
def test_both_forms_of_the_kalman_kernels(seed, kernels):
    check_linear(seed, "kalman")


@pytest.mark.parametrize("seed", range(12))
def test_particles_on_linear_models(seed):
    linear = LinearGaussian(seed)
    answer = pmdsl.loads(linear.text).query(f"E(Y[4] | {linear.given}) using particles(count: 100000)")
    assert abs(answer.value - linear.moments("Y", 4, 5)[0]) <= 5 * answer.error_bound + 1e-6
