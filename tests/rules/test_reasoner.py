"""The neural reasoner, judged by the exact backends."""

import numpy as np
import pytest
from deductions import FAMILY, ROUTES
from programs import Program, text
from support import error, is_drawn, last

import pmdsl
from pmdsl.engines.neural.network import Network
from pmdsl.engines.neural.q_network import QNetwork
from pmdsl.kinds.rules.reasoner.teacher import NEVER, Teacher

PEOPLE = "rules M { for p in [ann, bob, cat] { A(p); B(p) }; for p in [eve, fay, gus] { C(p) }; A(dan) }\n"


@pytest.fixture(scope="module")
def routes():
    model = pmdsl.loads(ROUTES)
    return model, model.marginals(using="reasoner")


def test_it_agrees_with_the_exact_backend_on_new_sets_of_facts(routes):
    model, _ = routes
    teacher, reasoner = next(iter(model._grounds[True].kept.values()))
    names = {place: teacher.ground.text(node) for node, place in teacher.places.items()}
    facts = teacher.worlds(80, np.random.default_rng(5))
    truths, rules = np.zeros((80, 3), bool), "\n".join(ROUTES.splitlines()[2:4])
    for row, own in zip(truths, facts, strict=True):
        given = "; ".join(names[place] for place in np.flatnonzero(own))
        row[[x["y"] - 1 for x in pmdsl.loads(f"rules M {{ {given}\n{rules} }}").ask("Reach(4, y)").value]] = True
    places = [list(names.values()).index(f"Reach(4, {y})") for y in (1, 2, 3)]
    verdicts = reasoner.concluded(facts, pmdsl.Context())[:, places]
    assert reasoner.deducer.steps == 4 and verdicts[truths].mean() >= 0.95 and verdicts[~truths].mean() <= 0.05


def test_its_answers_are_marked(routes):
    model, answer = routes
    assert answer.status == "learned" and "held-out" in answer.notes[0] and "needs 4 steps" in answer.explain()
    assert answer.value["P"] == pytest.approx(model.marginals().value["P"], abs=0.02) and is_drawn(answer)
    given = model.P("Reach(4, 1)", given="Reach(2, 2)", using="reasoner")
    assert given.value == pytest.approx(model.P("Reach(4, 1)", given="Reach(2, 2)").value, abs=0.03)
    assert model.P("Reach(4, 1)").backend == "compilation"
    assert "must say how close" in str(error(FAMILY + "\nassert P(Ancestor(1, 2)) using reasoner = 0.5"))


def test_knowledge_is_never_lost(routes):
    deducer = next(iter(routes[0]._grounds[True].kept.values()))[1].deducer
    known = np.random.default_rng(0).uniform(0, 3, (200, deducer.meanings.shape[1])).astype(np.float32)
    facts = np.random.default_rng(0).random((200, len(deducer.meanings))) < 0.3
    assert (deducer.thought(known) >= known).all() and deducer.entailed(deducer.encoded(facts))[facts].all()


@pytest.mark.parametrize("seed", range(15))
def test_the_teacher_is_exact(seed):
    truth = Program(seed)
    with pmdsl.loads(truth.text)._question(None, "reasoner", {}) as question:
        event = question.event(pmdsl.loads(truth.text)._terms([text(truth.sentences[0])]))
        teacher = Teacher(question.ground, list(map(abs, event)))
    follows = teacher.depths(teacher.worlds(20_000, np.random.default_rng(0))) < NEVER
    share = np.all([follows[:, teacher.places[abs(x)]] == (x > 0) for x in event], 0).mean()
    assert share == pytest.approx(truth.P(truth.sentences[0]), abs=0.015)


def test_it_generalises_only_when_asked():
    found = {x: last(f"{PEOPLE}P({x}) using reasoner(generalise: true)") for x in ("B(dan)", "C(dan)", "B(eve)")}
    assert [answer.value for answer in found.values()] == [1, 0, 0] and "held-out" in found["B(dan)"].notes[0]
    assert found["B(dan)"].explain() and is_drawn(found["B(dan)"])
    assert last(f"{PEOPLE}P(B(dan)) using reasoner").value == 0


def test_back_propagation_gives_the_slope():
    random = np.random.default_rng(0)
    network, inputs = Network([3, 5, 4, 2], random), random.normal(size=(6, 3))
    network.arrays = [array + random.normal(0, 0.1, array.shape) for array in network.arrays]
    slopes = [np.zeros_like(array) for array in network.arrays]
    slopes.append(network.back(network.layers(inputs), np.ones((6, 2)), slopes))
    for array, slope in zip([*network.arrays, inputs], slopes, strict=True):
        before, nudge = network(inputs).sum(), 1e-7 * random.normal(size=array.shape)
        array += nudge
        assert network(inputs).sum() - before == pytest.approx((slope * nudge).sum(), rel=1e-4)


def test_ascent_finds_the_best_action():
    random = np.random.default_rng(0)
    q = QNetwork(3, 64, random)
    for done in np.linspace(0, 1, 1500):
        inputs = random.uniform(-1, 1, (64, 3)).astype(np.float32)
        q.learn(inputs, -np.abs(inputs[:, 1:] - inputs[:, :1] * [0.8, -0.5]).sum(1), 5e-3 * (1 - done))
    states = np.linspace(-1, 1, 20, dtype=np.float32)[:, None]
    assert np.abs(q.ascend(states, 2, 5) - states * [0.8, -0.5]).mean() < 0.08
