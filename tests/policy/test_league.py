import dataclasses
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from fightingice_bridge.arena import BuiltIn
from fightingice_bridge.matches import Match
from fightingice_bridge.model import Model
from policy.teaching import table_of


def test_a_few_seasons_learn_to_beat_chance(new_league, tabby, pool):
    league = new_league(episodes=12, learning_rate=0.005)

    def score():
        return Match((league.trainees[0].policy, BuiltIn.RANDOM), (tabby, tabby), "7.1").score(60, 0)

    before = score()
    for season in range(3):
        league.season(season / 3, pool)
    assert abs(before.mean_hp_difference) < 60
    assert score().wins >= 57


@pytest.mark.parametrize("selection", ["policy", "epsilon-greedy", "standard", "tactic"])
def test_a_restored_league_on_one_thread_equals_an_unbroken_one_on_two(new_league, pool, selection):
    unbroken, restored = new_league(selection=selection), new_league(selection=selection)
    unbroken.season(0, pool)
    halfway = unbroken.state()
    unbroken.season(0.5, pool)
    restored.restore(halfway)
    with ThreadPoolExecutor(1) as alone:
        restored.season(0.5, alone)
    weights = unbroken.trainees[0].policy.weights()
    np.testing.assert_equal(restored.trainees[0].policy.weights(), weights)
    assert (weights["output/bias"] != halfway["trainee0:policy:output/bias"]).mean() > 0.9


def test_two_characters_are_learned_against_each_other(new_league, tabby, pool):
    league = new_league(opponent=dataclasses.replace(tabby, name="TOM", pivot=140))
    league.season(0, pool)
    table = table_of(league, pool)
    assert Model(table.teacher).matchup.character.name == "TABBY"
    assert {Model(rival).matchup.character.name for rival in table.rivals} == {"TOM"}
