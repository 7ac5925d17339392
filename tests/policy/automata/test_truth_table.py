from collections import Counter

import numpy as np
import pytest

from policy.automata import AutomatonError, Settings
from policy.automata.experiments import design, treatments
from policy.automata.selection import ROLES
from policy.automata.truth_table import MEASURES, STATES, Game, play

SEEDS = np.random.SeedSequence(7).generate_state(4, np.uint64)


def test_the_states_and_switches_give_her_table_12():
    assert [Game(state).advantage for state in STATES] == [
        89_700,
        44_700,
        29_700,
        14_700,
    ]
    switches = [Game(state, switching=True) for state in STATES]
    assert [game.advantage for game in switches] == [44_700, 29_700, 14_700, 89_700]
    expected = [(3 / 6, 0, 1), (3 / 6, 1 / 6, 1), (4 / 6, 1 / 6, 3), (5 / 6, 5 / 6, 0)]
    np.testing.assert_allclose([game.change for game in switches], expected)


@pytest.mark.parametrize("state", STATES)
def test_two_targets_make_as_many_different_pairs_as_the_state_says(state):
    initial, secondary = Game(state, targets=2).phases()
    pairs = {frozenset(pair) for pair in secondary}
    assert (initial.shape, secondary.shape) == ((6, 2), (300, 2))
    assert len(pairs) == state and all(len(pair) == 2 for pair in pairs)


@pytest.mark.parametrize(
    ("game", "first_score"),
    [
        (Game(3, 2), (6 + 294 / 6) / 3),
        (Game(3, 2, targets=2), (6 + 294 / 3) / 3),
        (Game(6, 2, switching=True), 100 / 6),
    ],
)
def test_a_standard_automaton_starts_from_the_phase_before_and_masters_the_last(
    game, first_score
):
    tests, terminations, mastered = play(game, Settings("standard"), SEEDS)
    assert tests[:, 0, 0] == pytest.approx(first_score)
    assert mastered.all() and (terminations > 5000).all()
    assert (tests[:, -1, 0] > 99.9).all() and (tests[:, -1, 1] < 5).all()


def test_every_stimulant_has_one_role_and_all_end_as_supporters():
    tests = play(Game(3, 2), Settings(), SEEDS).tests
    measures = dict(zip(MEASURES, tests.T, strict=True))
    assert (sum(measures[role] for role in ROLES) == 300).all()
    assert (measures["follower"][0] == 294).all() and (
        measures["supporter"][-1] == 300
    ).all()
    assert (measures["tactics"][-1] == 3).all()


def test_at_her_compensation_threshold_standard_never_recovers_from_a_switch():
    trials = play(
        Game(1, 12, switching=True),
        Settings("standard", compensation_threshold=96),
        SEEDS[:2],
    )
    assert not trials.mastered.any() and (trials.terminations == 100_000).all()


@pytest.mark.parametrize(
    ("number", "settings"), [(1, 266), (2, 3), (3, 140), (4, 3), (5, 140), (6, 3)]
)
def test_an_experiment_has_its_settings_in_twenty_conditions(number, settings):
    listed = treatments(design(number), Settings())
    assert Counter(each.learner for each in listed) == {
        "standard": 20,
        "tactic": 20 * settings,
        "control": 60,
    }
    assert len(set(listed)) == len(listed)


@pytest.mark.parametrize(
    "options",
    [
        {"state": 4},
        {"collection_length": 0},
        {"collection_length": 501},
        {"targets": 3},
    ],
)
def test_a_game_outside_the_rules_is_refused(options):
    with pytest.raises(AutomatonError, match=f"not {next(iter(options.values()))}"):
        Game(**options)
