"""Every backend of `planning` against brute force, on seeded random problems; and the published problems."""

import itertools
import json
import math
import random

import pytest
from problems import Problem, holds

import pmdsl
from pmdsl.kinds.planning.links import order_of

SEEDS = range(80)


@pytest.mark.parametrize("backend", ["progression", "regression", "partial_order", "sat", "belief"])
@pytest.mark.parametrize("costs", [(1,), (1, 1.5, 4), (0, 1, 2.5, 4)])
def test_certain_problems(backend, costs):
    options = {"steps": 32} if backend == "sat" else {}
    solved = 0
    for seed in SEEDS:
        best, model = (
            (problem := Problem(seed, costs)).least_worst_cost(),
            pmdsl.loads(pmdsl.loads(problem.text).source()),
        )
        for optimal in [False, True][: 2 - (backend == "sat" and len(costs) > 1)]:
            # `partial_order` cannot always prove that there is no plan, nor that many cheap actions give no cheaper one.
            may_give_up = backend == "partial_order" and (
                best is None or (optimal and best > 6 * costs[0] and costs[1:])
            )
            answer = model.plan(optimal=optimal, using=backend, **{"nodes": 100} if may_give_up else options)
            if answer.status == "unknown":
                assert may_give_up and answer.value is None
            elif best is None:
                assert answer.value is False
            else:
                assert problem.worst_cost(answer.value) == best or not optimal
                solved += len(answer.value) > 1
    assert solved >= 15


def test_both_forms_of_the_kernels(kernels):
    test_certain_problems("progression", (0, 1, 2.5, 4))


@pytest.mark.parametrize(
    "kind",
    [{"hidden": 2}, {"hidden": 1, "slips": True}, {"slips": True}, {"hidden": 2, "senses": True}, {"hidden": 1, "senses": True, "slips": True}],
    ids=str,
)  # fmt: skip
def test_uncertain_problems(kind):
    seen = set()
    for seed in range(150):
        best, model = (problem := Problem(seed, (1, 2), **kind)).least_worst_cost(), pmdsl.loads(problem.text)
        answer = model.plan(using="belief")
        cost = None if answer.value is False else problem.worst_cost(answer.value)
        assert cost == best or (best is None and cost == math.inf)
        assert not problem.sees_all or (cost is not None) == problem.can_keep_trying()
        assert cost is None or (model.check(answer).value and model.check(answer.value).value)
        assert (model.plan(optimal=False).value is False) == (cost is None)
        seen.add((cost is None, cost == math.inf, isinstance(answer.value, dict)))
    assert len(seen) >= 2 + ("senses" in kind) + (kind == {"slips": True})


@pytest.mark.parametrize("seed", range(40))
def test_check_and_every_order_that_the_links_allow(seed):
    model, r = pmdsl.loads((problem := Problem(seed)).text), random.Random(seed)

    def works(plan):
        (state,) = problem.starts
        for name in plan:
            if not (results := problem.results(name, state)):
                return False
            (state,) = results
        return holds(problem.goal, state)

    plans = [r.choices(list(problem.actions), k=r.randint(0, 5)) for _ in range(1500)]
    for plan in [*plans[:10], *list(filter(works, plans))[:10]]:
        assert model.check(plan).value == works(plan)
        if works(plan):
            before = order_of(model._grounded.task, [model._grounded.actions[x,] for x in plan]).before
            for steps in itertools.permutations(range(1, len(plan) + 1)):
                assert works(plan[x - 1] for x in steps) or any(
                    before[a] >> b & 1 for a, b in itertools.combinations(steps, 2)
                )


@pytest.mark.parametrize("seed", range(30))
def test_schedules_are_shortest_and_their_slack_is_safe(seed):
    r = random.Random(seed)
    jobs = [
        (r.randint(1, 6), r.choices(range(3), k=2), r.sample(range(n), min(n, r.choice([0, 0, 1])))) for n in range(6)
    ]
    lines = [
        f"action J{n} {{ {''.join(f'require Done({x}); ' for x in needs)}effect Done({n}); duration {time}; uses {a} * R, {b} * S }}"
        for n, (time, (a, b), needs) in enumerate(jobs)
    ]
    found = pmdsl.loads(
        f"planning M {{ resource R: 2; resource S: 3; {'; '.join(lines)}; goal forall n in 0..5: Done(n) }}"
    ).schedule()

    def fits(starts):
        loads = ([jobs[x][1] for x in starts if starts[x] <= time < starts[x] + jobs[x][0]] for time in starts.values())
        is_ordered = all(y in starts and starts[y] + jobs[y][0] <= starts[x] for x in starts for y in jobs[x][2])
        return is_ordered and all(sum(a for a, _ in load) <= 2 and sum(b for _, b in load) <= 3 for load in loads)

    def length(order):
        starts = {}
        for job in order:
            times = sorted({0, *(starts[x] + jobs[x][0] for x in starts)})
            starts[job] = next(time for time in times if fits({**starts, job: time}))
        return max(starts[x] + jobs[x][0] for x in starts)

    orders = (
        x for x in itertools.permutations(range(6)) if all(x.index(y) < x.index(n) for n in x for y in jobs[n][2])
    )
    assert found.value["length"] == min(map(length, orders)) and found.status == "exact"
    steps = found.value["steps"]
    for column in ("earliest", "latest"):
        assert fits({int(name[1]): start for name, start in zip(steps["action"], steps[column], strict=True)})
    assert sum(jobs[int(name[1])][0] for name in found.value["critical"]) == found.value["length"]


@pytest.mark.parametrize("backend", ["progression", "regression", "sat", "belief"])
@pytest.mark.parametrize("fuel", [3, 4, 5, 6.5, 9, 10])
def test_a_stock_limits_the_plan(fuel, backend):
    model = pmdsl.loads(f"""planning M {{ resource Fuel: {fuel}
      action Jump(from: 0..4, by: 1..3) {{ require At(from); effect At(from + by), not At(from); consumes by^2 * Fuel }}
      start At(0); goal At(4) }}""")
    jumps = (x for n in range(5) for x in itertools.product([1, 2, 3], repeat=n))
    best = min((len(x) for x in jumps if sum(x) == 4 and sum(y * y for y in x) <= fuel), default=None)
    answer = model.plan(using=backend, **{"steps": 8} if backend == "sat" else {})
    assert len(answer.value) == best if best else not answer.value


@pytest.mark.parametrize("rule", ["refine S, S", "refine Up, S, Down, S", "refine S, Up, S, Down"])
def test_recursive_refinements_end(rule):
    text = f"""planning M {{
      action S {{ refine nothing; refine Up, S, Down; {rule} }}
      action Up {{ require not At(3); effect forall n in 0..2: At(n) => At(n + 1) and not At(n) and Seen(n + 1) }}
      action Down {{ effect forall n in 1..3: At(n) => At(n - 1) and not At(n) }}
      start At(0); task S; goal GOAL }}"""
    assert pmdsl.loads(text.replace("GOAL", "Seen(2)")).plan().value == ["Up", "Up", "Down", "Down"]
    assert pmdsl.loads(text.replace("GOAL", "At(1)")).plan().value is False


def published(shared):
    folder = shared / "data" / "planning"
    return [
        (folder / name, facts) for name, facts in json.loads((folder / "expected.json").read_text())["problems"].items()
    ]


def test_every_published_problem_has_a_plan_also_when_saved(shared):
    for path, facts in published(shared):
        plan = (model := pmdsl.load(path)).plan(optimal=False)
        assert pmdsl.loads(model.source()).cost(plan).value == model.cost(plan).value >= facts["optimal_cost"]


def test_published_costs(shared):
    slow = (
        "BLOCKS-10",
        "BLOCKS-14",
        "depot/p03",
        "depot/p07",
        "prob05",
        "prob10",
        "LOGISTICS-12",
        "transport/p03",
        "transport/p04",
    )
    for path, facts in published(shared):
        if not any(part in path.as_posix() for part in slow):
            assert pmdsl.load(path).cost().value == facts["optimal_cost"], path.name


@pytest.mark.parametrize("backend", ["regression", "partial_order", "sat", "belief"])
def test_the_other_backends_on_a_published_problem(shared, backend):
    assert pmdsl.load(shared / "data" / "planning" / "blocks" / "probBLOCKS-4-0.pddl").cost(using=backend).value == 6
