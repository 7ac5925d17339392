import dataclasses
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

from catneuro.tasks.fighter.players import NetworkPlayer
from fightingice_bridge.arena import BuiltIn
from fightingice_bridge.matches import Match
from fightingice_bridge.model import Model
from policy.exploiters import Exploiter
from policy.fine_tuning import FineTuner
from policy.table_building import build_table


def test_a_few_iterations_learn_to_beat_chance(new_league, tabby, pool):
    league = new_league(episodes=12, learning_rate=0.005)

    def score():
        return Match(
            (league.learners[0].policy, BuiltIn.RANDOM), (tabby, tabby), "7.1"
        ).score(60, 0)

    before = score()
    for iteration in range(3):
        league.run_iteration(iteration / 3, pool)
    assert abs(before.mean_hp_difference) < 60
    assert score().wins >= 57


@pytest.mark.parametrize(
    "selection", ["policy", "epsilon-greedy", "standard", "tactic"]
)
def test_a_restored_league_on_one_thread_equals_an_unbroken_one_on_two(
    new_league, pool, selection
):
    unbroken = new_league(selection=selection)
    restored = new_league(selection=selection)
    unbroken.run_iteration(0, pool)
    halfway = unbroken.state()
    unbroken.run_iteration(0.5, pool)
    restored.restore(halfway)
    with ThreadPoolExecutor(1) as alone:
        restored.run_iteration(0.5, alone)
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


def test_tuning_in_play_strengthens_a_student_of_a_weak_teacher(
    new_league, tabby, pool
):
    league = new_league(episodes=8)
    league.run_iteration(0, pool)
    table = build_table(league, pool)
    teacher = league.learners[0].policy
    student = NetworkPlayer(
        teacher.layout, teacher.network, teacher.weights(), "divergence"
    )
    fine_tuner = FineTuner(
        table, student, league.settings, NetworkPlayer.untrained, [0]
    )
    while fine_tuner.rows < 30_000:
        fine_tuner.cycle(fine_tuner.rows / 30_000, pool)
    score = Match((fine_tuner.student, teacher), (tabby, tabby), "7.1").score(100, 0)
    assert score.mean_hp_difference > 2 * score.margin


def test_sparring_that_is_restored_between_terms_equals_unbroken_sparring(
    new_league, tabby, pool
):
    league = new_league(opponent=dataclasses.replace(tabby, name="TOM", pivot=140))
    table = build_table(league, pool)
    teacher = league.learners[0].policy
    student = NetworkPlayer(
        teacher.layout, teacher.network, teacher.weights(), "divergence"
    )
    learning = league.settings, NetworkPlayer.untrained
    unbroken, restored = (
        FineTuner(
            table,
            student,
            *learning,
            [0],
            Exploiter(table.matchup, *learning, 0.3, 2, 0),
        )
        for _ in range(2)
    )
    unbroken.cycle(0, pool)
    while not unbroken.at_checkpoint:
        unbroken.cycle(0, pool)
    halfway = unbroken.state()
    restored.restore(halfway)
    for fine_tuner in (unbroken, restored):
        fine_tuner.cycle(0.5, pool)
    np.testing.assert_equal(restored.state(), unbroken.state())
    for learner in ("student", "partner"):
        assert (
            unbroken.state()[f"{learner}:policy:output/bias"]
            != halfway[f"{learner}:policy:output/bias"]
        ).any()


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
    teacher = league.learners[0].policy
    student = NetworkPlayer(
        teacher.layout, teacher.network, teacher.weights(), "divergence"
    )
    views.clear()
    tuner = FineTuner(table, student, league.settings, NetworkPlayer.untrained, [0])
    for _ in range(3):
        tuner.cycle(0, pool)
    assert views and not table.threats
