import dataclasses
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from catneuro.tasks.fighter.players import NetworkPlayer
from fightingice_bridge.arena import BuiltIn
from fightingice_bridge.choices import CHOICE_COUNT
from fightingice_bridge.matches import Match
from fightingice_bridge.model import Model
from policy.curriculum import STAGES, hyperparameters_at, stage_at
from policy.fine_tuning import FineTuner
from policy.opponents import OpponentKind
from policy.selection import probabilities
from policy.settings import LearnSettings
from policy.table import read_table, write_table
from policy.table_building import build_table


def untrained_student(table):
    layout = table.matchup.layout
    return NetworkPlayer.untrained(layout, [32], CHOICE_COUNT, "divergence", 0)


@pytest.fixture(scope="module")
def trained_league(new_league, pool):
    league = new_league(episodes=36, learning_rate=0.005)
    for progress in (0, 0.15, 0.3, 0.8):
        league.run_iteration(progress, pool)
    return league


def test_a_few_iterations_learn_to_beat_chance(new_league, trained_league, tabby):
    def score(league):
        players = (league.settled(), BuiltIn.RANDOM)
        return Match(players, (tabby, tabby), "7.1").score(60, 0)

    assert abs(score(new_league()).mean_hp_difference) < 60
    assert score(trained_league).wins >= 57


@pytest.mark.parametrize(
    "selection", ["policy", "epsilon-greedy", "standard", "tactic"]
)
def test_a_restored_league_on_one_thread_equals_an_unbroken_one_on_two(
    new_league, pool, selection, monkeypatch
):
    monkeypatch.setattr("policy.exploiters._LIFE_CYCLES", 2)
    unbroken = new_league(selection=selection)
    restored = new_league(selection=selection)
    for progress in (0.15, 0.3):
        unbroken.run_iteration(progress, pool)
    halfway = unbroken.state()
    for progress in (0.4, 0.9):
        unbroken.run_iteration(progress, pool)
    restored.restore(halfway)
    with ThreadPoolExecutor(1) as alone:
        restored.run_iteration(0.4, alone)
        restored.run_iteration(0.9, alone)
    np.testing.assert_equal(restored.settled().weights(), unbroken.settled().weights())
    np.testing.assert_equal(restored.state(), unbroken.state())
    weights = unbroken.learners[0].policy.weights()
    np.testing.assert_equal(restored.learners[0].policy.weights(), weights)
    assert (
        weights["output/bias"] != halfway["trainee0:policy:output/bias"]
    ).mean() > 0.9


def test_two_characters_are_learned_against_each_other(new_league, tabby, pool):
    league = new_league(opponent=dataclasses.replace(tabby, name="TOM", pivot=140))
    league.run_iteration(0, pool)
    table = build_table(league, pool)
    assert Model(table.teacher).matchup.character.name == "TABBY"
    assert {Model(rival).matchup.character.name for rival in table.rivals} == {"TOM"}


def test_one_player_is_learned_against_several_characters(new_league, tabby, pool):
    further = [dataclasses.replace(tabby, name=name) for name in ("TOM", "FELIX")]
    league = new_league(further=further)
    before = [learner.policy.weights() for learner in league.learners]
    league.run_iteration(0.5, pool)
    for learner, weights in zip(league.learners, before, strict=True):
        assert (learner.policy.weights()["output/bias"] != weights["output/bias"]).any()
    table = build_table(league, pool)
    names = [Model(rival).matchup.character.name for rival in table.rivals]
    assert names[:3] == ["TABBY", "TOM", "FELIX"]
    layout = table.matchup.layout
    assert set(table.slots[:, -1]) == set(range(layout.width - 3, layout.width))
    assert table.values[:, -1].all()


def test_tuning_in_play_brings_a_student_to_its_teachers_strength(
    trained_league, tabby, pool
):
    table = build_table(trained_league, pool)
    tuner = FineTuner(table, untrained_student(table), trained_league.settings, [0])

    def lead():
        players = (tuner.student, trained_league.settled())
        return Match(players, (tabby, tabby), "7.1").score(100, 0).mean_hp_difference

    assert lead() < -150
    while tuner.rows < 150_000:
        tuner.cycle(tuner.rows / 150_000, pool)
    assert lead() > -50


def test_tuning_that_is_restored_between_cycles_equals_unbroken_tuning(
    new_league, tabby, pool
):
    league = new_league(opponent=dataclasses.replace(tabby, name="TOM", pivot=140))
    table = build_table(league, pool)
    unbroken, restored = (
        FineTuner(table, untrained_student(table), league.settings, [0])
        for _ in range(2)
    )
    for _ in range(3):
        unbroken.cycle(0, pool)
    halfway = unbroken.state()
    restored.restore(halfway)
    unbroken.cycle(0.5, pool)
    with ThreadPoolExecutor(1) as alone:
        restored.cycle(0.5, alone)
    np.testing.assert_equal(restored.student.weights(), unbroken.student.weights())
    bias = unbroken.student.weights()["output/bias"]
    assert (bias != halfway["student:policy:output/bias"]).any()


def test_in_a_mirror_match_the_first_rival_is_the_teacher(new_league, pool):
    table = build_table(new_league(), pool)
    assert table.rivals[0] == table.teacher


def test_a_function_spars_in_learning_and_in_tuning(new_league, pool, monkeypatch):
    views = []

    def jumper(view):
        views.append(view)
        return "JUMP" if "JUMP" in view.legal else view.legal[0]

    monkeypatch.setitem(sys.modules, "mine", SimpleNamespace(jumper=jumper))
    league = new_league(opponents=["mine:jumper", "idle"])
    league.run_iteration(0, pool)
    assert {view.side for view in views} == {"p1", "p2"}
    assert 0 < min(view.me.hp for view in views) < max(view.me.hp for view in views)
    assert max(view.me.hp for view in views) == 400

    table = build_table(league, pool)
    views.clear()
    tuner = FineTuner(table, untrained_student(table), league.settings, [0])
    for _ in range(3):
        tuner.cycle(0, pool)
    assert views and not table.threats


def bias_of(network):
    return network.weights()["output/bias"].tolist()


def test_in_a_frozen_stage_the_opponents_stand_still(new_league, pool):
    league = new_league()
    league.run_iteration(0, pool)
    settled = bias_of(league.settled())
    league.run_iteration(0.15, pool)
    opponents = league.opponents(0, 0, league.rng())
    current = [each.player for each in opponents if each.kind == OpponentKind.CURRENT]
    assert current and len(league.snapshots[0]) == 2
    assert all(bias_of(network) == settled for network in current)
    assert bias_of(league.learners[0].averaged()) != settled


def test_the_last_stage_and_the_table_meet_the_policies_of_the_frozen_stages(
    new_league, pool
):
    league = new_league()
    attackers = []
    for frozen, self_play in ((0.15, 0.3), (0.4, 0.9)):
        league.run_iteration(frozen, pool)
        attackers.append(league.learners[0].averaged())
        league.run_iteration(self_play, pool)
    table = build_table(league, pool)

    def logits(player, factor=1):
        return (factor * player.logits(table.slots[:5], table.values[:5])).tobytes()

    met = league.opponents(0, 0, league.rng(), [OpponentKind.EARLIER] * 40)
    assert {logits(each.player) for each in met} == {
        logits(attacker, factor) for attacker in attackers for factor in (1, 3)
    }
    np.testing.assert_allclose(
        Model(table.rivals[1]).logits(table.slots, table.values),
        league.attackers[0][-1].logits(table.slots, table.values),
        atol=1e-4,
    )


@given(st.floats(0, 1))
def test_only_self_play_is_drawn_to_its_average(progress):
    hyperparameters = hyperparameters_at(progress, LearnSettings())
    assert (hyperparameters.magnet_hp == 0) == STAGES[stage_at(progress)].is_frozen
    assert 0 < hyperparameters.policy_rate <= LearnSettings().learning_rate


def test_the_stages_fill_the_schedule_and_end_in_self_play():
    assert sum(stage.share for stage in STAGES) == pytest.approx(1)
    assert not STAGES[stage_at(1)].is_frozen


def test_a_table_holds_the_distributions_of_the_teacher_in_its_file(
    trained_league, pool, tmp_path
):
    write_table(build_table(trained_league, pool), tmp_path / "table.parquet")
    table = read_table(tmp_path / "table.parquet")
    legal = ~np.isnan(table.probabilities)

    def error(player):
        odds = probabilities(player.logits(table.slots, table.values), legal)
        return np.abs(odds - table.probabilities)[legal].max()

    assert error(table.whole_teacher()) < 1e-3
    assert error(Model(table.rivals[-1])) > 0.05
