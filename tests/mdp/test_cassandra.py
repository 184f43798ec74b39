import itertools
import json
import random

import numpy as np
import pytest

from pmdsl.core.errors import Error, LimitReached, Unsupported
from pmdsl.core.labels import Domain
from pmdsl.kinds.mdp.formats import cassandra

MDP = "discount: 0.9\nvalues: reward\nstates: a b c\nactions: go stay\n"
POMDP = MDP + "observations: dark light\n"
WHOLE = POMDP + "T: * identity\nO: * uniform\n"


@pytest.fixture
def read(tmp_path):
    def run(text, encoding="utf-8"):
        (tmp_path / "my model.pomdp").write_bytes(text.encode(encoding))
        return cassandra.read(tmp_path / "my model.pomdp")

    return run


def moves(model):
    """The chances by action, state and next state."""
    dense = np.zeros((model.rewards.size, model.states.size))
    np.add.at(dense, (np.arange(len(dense)).repeat(np.diff(model.starts)), model.targets), model.chances)
    return dense.reshape(*model.rewards.shape, -1).swapaxes(0, 1)


def assert_same(model, other):
    assert np.array_equal(moves(model), moves(other))
    for field in ("rewards", "discount", "start", "sensing"):
        assert np.array_equal(getattr(model, field), getattr(other, field)), field


def test_public_files_give_the_published_values_and_read_back(shared, read):
    folder = shared / "data" / "pomdp"
    for name, expected in json.loads((folder / "expected.json").read_text())["files"].items():
        model = cassandra.read(folder / name)
        sizes = model.states.size, model.actions.size, model.observations.size if model.observations else 0
        assert sizes == (expected["states"], expected["actions"], expected["observations"])
        assert (len(model.targets), model.discount) == (expected["nonzero_transitions"], expected["discount"])
        if "mdp_value_at_start" in expected:
            values = np.zeros(model.states.size)
            for _ in range(600):
                ahead = np.add.reduceat(model.chances * values[model.targets], model.starts[:-1])
                values = (model.rewards + model.discount * ahead.reshape(model.rewards.shape)).max(axis=1)
            assert values @ model.start == pytest.approx(expected["mdp_value_at_start"], rel=1e-5), name
        again = read(cassandra.write(model))
        assert_same(model, again)
        assert (again.states.labels, again.actions.labels) == (model.states.labels, model.actions.labels)


@pytest.mark.parametrize("seed", range(60))
def test_random_entries_agree_with_dense_assignment(read, seed):
    rng, is_hidden = np.random.default_rng(seed), seed % 3 > 0
    names = {"a": ["go", "stay"], "s": ["a", "b", "c"], "o": ["dark", "light"]}
    axes = {"T": "ass", "O": "aso", "R": "asso"} if is_hidden else {"T": "ass", "R": "ass"}
    dense = {word: np.zeros([len(names[axis]) for axis in axes[word]]) for word in axes}
    lines = [POMDP if is_hidden else MDP, "start: 0.25 0 0.75"]

    def put(word, index, value, text=None):
        fields = ["*" if i < 0 else rng.choice([str(i), names[x][i]]) for i, x in zip(index, axes[word], strict=False)]
        dense[word][tuple(slice(None) if i < 0 else i for i in index)] = value
        lines.append(
            f"{word}:{rng.choice([':', ' : ']).join(fields)} {text or ' '.join(map(str, np.ravel(value)))} # T: x"
        )

    for word, table in dense.items():
        if word != "R":
            put(word, [-1], 1 / table.shape[-1], "uniform")
        for _ in range(6):
            index = [rng.integers(-1, size) for size in table.shape[: rng.integers(table.ndim - 2, table.ndim + 1)]]
            shape = table.shape[len(index) :]
            if word == "R":
                put(word, index, rng.integers(-2, 3, shape))
            elif not shape:
                put(word, [*index[:2], -1], 0)
                put(word, index, 1 / table.shape[-1] if index[2] < 0 else 1)
            elif word == "T" and rng.random() < 0.4:
                put(word, index, *((np.eye(3), "identity") if len(shape) == 2 else ([0.25, 0, 0.75], "reset")))
            else:
                put(word, index, rng.multinomial(4, [1 / shape[-1]] * shape[-1], shape[:-1]) / 4)
    model = read("\n".join(lines))
    rewards = np.einsum("ato,asto->ast", dense["O"], dense["R"]) if is_hidden else dense["R"]
    assert np.allclose(moves(model), dense["T"])
    assert np.allclose(model.rewards, (dense["T"] * rewards).sum(axis=2).T)
    assert np.array_equal(model.sensing, dense.get("O"))
    assert_same(model, read(cassandra.write(model)))


@pytest.mark.parametrize(
    ("line", "start"),
    [
        ("", [1, 1, 1]),
        ("start: uniform", [1, 1, 1]),
        ("start:\n.5 2.5e-1 +25E-2", [2, 1, 1]),
        ("start: 0.333 0.333 0.333", [1, 1, 1]),
        ("start: 0 0 1", [0, 0, 1]),
        ("start: b", [0, 1, 0]),
        ("start: 2", [0, 0, 1]),
        ("start: a c", [1, 0, 1]),
        ("start include: a 2 c", [1, 0, 1]),
        ("start exclude : 0", [0, 1, 1]),
    ],
)
def test_every_form_of_start(read, line, start):
    model = read(f"{POMDP}{line}\nT: * : * reset\nO: * uniform")
    assert np.allclose(model.start, np.divide(start, sum(start)), rtol=1e-12)
    assert np.allclose(moves(model), model.start)


def test_an_mdp_with_costs_counts_and_rows_that_nearly_sum_to_one(read):
    model = read("actions: L R states: 3 values: cost discount: 1 T: * : * : * 0.333 R: R : 1 : * 4")
    assert (model.name, model.states.labels, model.actions.labels) == ("my_model", range(3), ("L", "R"))
    assert model.start is model.observations is model.sensing is None
    assert model.rewards.tolist() == [[0, 0], [0, -4], [0, 0]]
    assert np.allclose(model.chances, 1 / 3, rtol=1e-12)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_files_from_windows(read, encoding):
    assert_same(read(f"# café\n{WHOLE}".replace("\n", "\r\n"), encoding), read(WHOLE))


@pytest.mark.parametrize(
    ("text", "place", "cause"),
    [
        ("", "", "no `discount:`"),
        (WHOLE.replace("0.9", "1.5"), "1.5", "from 0 to 1"),
        (WHOLE.replace("0.9", "0,9"), "0,9", "with a point"),
        (WHOLE.replace("reward", "gain"), "gain", "`reward` or `cost`"),
        (WHOLE.replace("states", "States"), "States", "did you mean `states`"),
        (WHOLE.replace("a b c", "a b a"), "a", "listed twice"),
        (WHOLE.replace("a b c", "1 2 3"), "1", "cannot name"),
        (WHOLE.replace("a b c", "a, b, c"), "a,", "cannot name"),
        (WHOLE.replace("a b c", "0"), "0", "at least one state"),
        (WHOLE + "states: 4", "states", "given twice"),
        (WHOLE + "start: 0.5 0.4 0", "0.5", "sum to 0.9"),
        (WHOLE + "start: 0.5 0.5", "start", "needs 3 numbers"),
        (WHOLE + "start exclude: a b c", "a", "every state"),
        (WHOLE + "T: go : b : c 0.002", "0.002", "action `go` in state `b` sum to 1.002"),
        (WHOLE + "O: stay : c : dark 0.1", "0.1", "action `stay` leads to state `c` sum to 0.6"),
        (WHOLE + "T: go : b -0.5 1 0.5", "-0.5", "`T: go : b` has a chance of -0.5"),
        (WHOLE + "T: go 1 0 0 0 1 0", "T", "needs 9 numbers (3 rows of 3), but has 6"),
        (WHOLE + "T: go : a : a 1 7e-1", "7e-1", "needs 1 number"),
        (WHOLE + "T: goo identity", "goo", "did you mean `go`"),
        (WHOLE + "T: go : 3 uniform", "3", "from 0 to 2"),
        (WHOLE + "T: go : a : a : a 1", "a", "at most 3 fields"),
        (WHOLE + "T: go :", "", "the end of the file"),
        (WHOLE + "O: go identity", "identity", "square"),
        (WHOLE + "O: go : a reset", "reset", "only for a row"),
        (WHOLE + "R: go : a : * : * nan", "nan", "expected a number"),
        (WHOLE + "R: go : a : * : * 1e999", "1e999", "too large"),
        (WHOLE + "R: go 5", "5", "and a state"),
        (POMDP + "T: go identity", "", "no `T:` entry gives the next states after action `stay` in state `a`"),
        (MDP + "O: * uniform", "O", "no `observations:`"),
        (MDP + "T: * : * reset", "reset", "no `start:`"),
    ],
)
def test_a_fault_has_a_place_and_a_cause(read, text, place, cause):
    with pytest.raises(Error) as caught:
        read(text)
    assert caught.value.span.text == place and cause in str(caught.value)


def test_damaged_files_give_only_our_errors(read):
    words = (
        (WHOLE + "start include: a\nT: go : a 0 1 0\nR: go : a : b : dark 2\nR: * : b : * 1 2")
        .replace(":", " : ")
        .split()
    )
    rng, refused = random.Random(0), 0
    for _ in range(1000):
        changed = words[: rng.choice([None, rng.randrange(len(words))])]
        at = rng.randrange(len(words))
        changed[at : at + rng.randrange(3)] = rng.choices([*words, "reset", "²", "9" * 5000], k=rng.randrange(3))
        try:
            assert np.allclose(moves(read(" ".join(changed))).sum(axis=2), 1)
        except Error as error:
            assert error.span and str(error)
            refused += 1
    assert 500 < refused < 1000


@pytest.mark.parametrize(
    "rest",
    [
        "states: 99999999999999999999 actions: 2",
        "states: 100000 actions: 100000",
        "states: 100000 actions: 2 observations: 100000",
        "states: 100000 actions: 2 T: * uniform",
    ],
)
def test_absurd_sizes_are_refused(read, rest):
    with pytest.raises(LimitReached) as caught:
        read(f"discount: 0.9 values: reward {rest}")
    assert caught.value.span


def test_wildcards_over_many_states_stay_sparse(read):
    model = read(
        "discount: 0.9 values: reward states: 100000 actions: 1 observations: 4\n"
        "T: * : * : * 0 T: * identity O: * uniform R: * : * : * : 3 8"
    )
    assert len(model.targets) == 100000 and (model.rewards == 2).all()


def test_written_labels_are_safe_and_distinct(read):
    model = read(WHOLE + "R: go : a : * : * 1e-7")
    for labels in itertools.permutations(["x y", "x_y", "T", "#:", 1, -1, "é", "uniform", "s1"], 3):
        text = cassandra.write(model._replace(states=Domain.of(labels)))
        again = read(text)
        assert_same(model, again)
        assert text.isascii() and "0.0000001" in text
        assert all(new == old for old, new in zip(labels, again.states.labels, strict=True) if old in ("x_y", "s1"))


def test_a_next_state_listed_twice_is_written_once(read):
    model = read(WHOLE)
    doubled = model._replace(starts=model.starts * 2, targets=model.targets.repeat(2), chances=np.full(12, 0.5))
    assert_same(model, read(cassandra.write(doubled)))


def test_an_action_that_is_not_allowed_cannot_be_written(read):
    model = read(WHOLE)
    model.rewards[1, 0] = -np.inf
    with pytest.raises(Unsupported, match="`go` is not allowed in `b`"):
        cassandra.write(model)
