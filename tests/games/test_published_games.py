"""Gambit's and OpenSpiel's files, against their published answers."""

import json
from fractions import Fraction

import numpy as np
import pytest

import pmdsl
from pmdsl.engines.games import plans


@pytest.fixture(scope="module")
def published(shared):
    folder = shared / "data" / "games"
    files = json.loads((folder / "expected.json").read_text())["files"]

    def of_kind(suffix):
        found = [(name, pmdsl.load(folder / name), facts) for name, facts in files.items() if suffix in name]
        assert len(found) > 10
        return found

    return of_kind


def exact(profiles):
    return sorted([[Fraction(p) for p in own] for own in profile] for profile in profiles)


def listed(answer):
    return [[list(own.values()) for own in profile.values()] for profile in answer.exact or []]


def paid(answer):
    return sorted({tuple(profile.payoffs()) for profile in answer.result})


def test_matrices_have_their_published_equilibria(published, kernels):
    for name, game, facts in published(".nfg"):
        assert list(game.views.matrix.shape) == facts["strategies"], name
        assert game.views.is_constant_sum == facts["constant_sum"], name
        assert [[own.index(1) for own in x] for x in listed(game.nash(pure=True))] == facts["pure_equilibria"], name
        if "value_for_player_1" in facts:
            assert game.value().exact == Fraction(facts["value_for_player_1"]), name
        if facts["players"] == 2:
            expected = facts["extreme_equilibria"]
            assert exact(listed(game.nash())) == exact(x["profile"] for x in expected), name
            assert paid(game.nash()) == sorted({tuple(map(Fraction, x["payoffs"])) for x in expected}), name
        else:
            found = [[p for own in profile.values() for p in own.values()] for profile in game.nash().value]
            assert len(found) == facts["equilibria_found_count"], name
            for profile in facts["equilibria_found"]:
                assert np.abs(np.array(found) - np.concatenate(profile)).max(axis=1).min() < 1e-8, name
            assert "may lack" in game.nash().notes[-1]


def test_every_backend_finds_a_published_equilibrium(published):
    for name, game, facts in published(".nfg"):
        if facts["players"] > 2:
            assert max(game.regret(game.nash(using="logit")).value.values()) < 1e-9, name
            continue
        if sum(facts["strategies"]) <= 12:
            assert listed(game.nash(using="support")) == listed(game.nash()), name
        for label in range(1, sum(facts["strategies"]) + 1):
            assert listed(game.nash(using="lemke_howson", label=label))[0] in listed(game.nash()), (name, label)
        assert set(game.regret(game.nash(using="logit")).exact.values()) == {0}, name


def test_trees_have_their_published_shapes_and_values(published):
    for name, game, facts in published(".efg"):
        tree, form = game.views.tree, game.views.sequences
        assert (len(tree.nodes), len(tree.leaves)) == (facts["nodes"], facts["terminal_nodes"]), name
        assert [len(game.views.sets_of(x)) for x in tree.players] == facts["information_sets"], name
        assert (form.has_perfect_recall, tree.is_constant_sum) == (facts["perfect_recall"], facts["constant_sum"]), name
        if "reduced_strategies" in facts:
            assert [plans.count(form, x) for x in tree.players] == facts["reduced_strategies"], name
            assert list(game.normal_form().views.matrix.shape) == facts["reduced_strategies"], name
        value = facts.get("value_for_player_1", facts.get("value_for_player_1_in_mixed_strategies"))
        if isinstance(value, str):
            for backend in ["auto", "linear_program", "lemke_howson"]:
                assert game.value(using=backend).exact == Fraction(value), (name, backend)
        elif value is not None:
            assert game.value().value == pytest.approx(value, abs=1e-9), name
        if value is not None and facts["perfect_recall"]:
            near = game.value(using="cfr")
            assert abs(near.value - float(Fraction(value))) <= near.error_bound + 1e-9 <= 0.0021, name


def test_trees_have_their_published_equilibria(published):
    for name, game, facts in published(".efg"):
        if "pure_equilibrium_payoffs" in facts:
            assert paid(game.nash(pure=True)) == sorted(
                tuple(map(Fraction, x)) for x in facts["pure_equilibrium_payoffs"]
            ), name
        if "extreme_equilibrium_count" in facts:
            assert len(game.normal_form().nash().value) == facts["extreme_equilibrium_count"], name
            assert paid(game.nash()) == sorted(tuple(map(Fraction, x)) for x in facts["extreme_equilibrium_payoffs"]), (
                name
            )
        if one := facts.get("one_equilibrium"):
            profile = {}
            for player, name_, own in zip(game.views.tree.players, game.players, one["behaviour"], strict=True):
                decisions = [game.views.tree.sets[x].decision for x in game.views.sets_of(player)]
                profile[name_] = {x: list(map(Fraction, row)) for x, row in zip(decisions, own.values(), strict=True)}
            assert list(game.payoffs(profile).exact.values()) == list(map(Fraction, one["payoffs"])), name
            assert set(game.regret(profile).exact.values()) == {0}, name
        if "leduc" not in name:
            for found in (game.nash(), game.nash(first=True)):
                assert all(max(game.regret(x).value.values()) < 1e-12 for x in found.result), name


def test_the_absent_minded_driver_does_best_by_chance(shared):
    game = pmdsl.load(shared / "data" / "games" / "absent_minded_driver.efg")
    assert game.value().exact == Fraction(4, 3)
    assert game.policy().exact == {"1": {"B": Fraction(2, 3), "E": Fraction(1, 3)}}
    assert paid(game.nash(pure=True)) == [(1,)]


def test_a_backend_that_needs_perfect_recall_says_so(shared):
    game = pmdsl.load(shared / "data" / "games" / "wichardt_imperfect_recall.efg")
    with pytest.raises(pmdsl.Unsupported, match="needs perfect recall"):
        game.value(using="cfr")
    assert "recall is imperfect" in game.nash().notes[0]


@pytest.mark.parametrize("suffix", [".pm", ".efg", ".nfg"])
def test_a_saved_game_gives_the_same_answers(published, tmp_path, suffix):
    for name, game, facts in [*published(".nfg"), *published(".efg")]:
        if "leduc" in name and suffix == ".nfg":
            with pytest.raises(pmdsl.LimitReached, match="strategies of one player"):
                game.save(tmp_path / "copy.nfg")
            continue
        game.save(tmp_path / f"copy{suffix}")
        copy = pmdsl.load(tmp_path / f"copy{suffix}")
        assert copy.players == game.players, name
        if ".efg" in name and suffix != ".nfg":
            assert sorted(copy.views.tree.leaves) == sorted(game.views.tree.leaves), name
            assert copy.views.tree.sets and len(copy.views.tree.sets) == len(game.views.tree.sets), name
        if "leduc" in name:
            assert copy.value(using="cfr").value == pytest.approx(facts["value_for_player_1"], abs=0.002)
        else:
            assert (copy.views.matrix.fractions() == game.views.matrix.fractions()).all(), name


@pytest.mark.parametrize(
    ("name", "value"), [("xmlbif/decAsia.xml", 47.55222), ("xmlbif/Pinball.xml", 276.25), ("xdsl/Pinball.xdsl", 276.25)]
)
def test_an_influence_diagram_is_a_game_of_one(shared, tmp_path, name, value):
    """The values are pyAgrum's."""
    game = pmdsl.load(shared / "data" / "bayes" / name)
    assert game.kind == "game"
    assert game.value().value == pytest.approx(value, rel=1e-9)
    game.save(tmp_path / "copy.pm")
    assert pmdsl.load(tmp_path / "copy.pm").policy().exact == game.policy().exact
