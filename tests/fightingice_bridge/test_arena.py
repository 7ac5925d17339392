from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from fightingice_bridge.arena import Arena, BuiltIn, new_bouts, rosters_of
from fightingice_bridge.controller import Controller
from fightingice_bridge.game.state import ROUND_FRAMES
from fightingice_bridge.matches import Match, Score
from fightingice_bridge.model import Model
from fightingice_bridge.rounds import Round


@pytest.fixture(scope="module")
def model(model_file):
    return Model(model_file)


def match(tabby, *players):
    return Match(players, (tabby, tabby), "7.1")


def words_of(tabby, players, home, seed, disturb_at=None):
    """Both players' keys for 600 frames.

    At `disturb_at` the true state alone is changed out of recognition.
    """
    rosters = rosters_of(tabby, tabby, "7.1")
    bouts = new_bouts(rosters, np.array([home]), np.array([seed]), 400)
    words = np.zeros((1, ROUND_FRAMES, 2), "u1")
    arena = Arena(rosters, players, 1)
    if disturb_at is not None:
        bouts["end_frame"] = disturb_at
        arena.run(bouts, words=words)
        bouts["fight"]["players"]["x"] = [400, 480]
        bouts["fight"]["players"]["energy"] = 300
    bouts["end_frame"] = 600
    arena.run(bouts, words=words)
    return words[0, :600]


@settings(max_examples=8)
@given(st.integers(0, 1), st.integers(0, 2**32))
def test_no_player_sees_the_undelayed_state(tabby, model, home, seed):
    players = model, BuiltIn.LOOK_AHEAD
    assert (
        words_of(tabby, players, home, seed)
        == words_of(tabby, players, home, seed, disturb_at=100)
    ).all()


def test_the_delay_is_exactly_fifteen_frames(tabby, model):
    """The opponent's key in frame t first shows after frame t, so it can change our key
    in frame t + 15, no sooner.
    """
    rosters = rosters_of(tabby, tabby, "7.1")
    first_changes = []
    for jump in (False, True):
        bouts = new_bouts(rosters, np.zeros(200, int), np.arange(200), 400)
        words = np.zeros((200, 200, 2), "u1")
        arena = Arena(rosters, (model, BuiltIn.IDLE), len(bouts))
        bouts["end_frame"] = 100
        arena.run(bouts, words=words)
        away = bouts["planners"][:, 1]
        away["words"][:, 100 % 64] = 8 * jump
        away["planned_until"] = 101
        away["wait_from"] = 101
        bouts["end_frame"] = 200
        arena.run(bouts, words=words)
        first_changes.append(words[:, :, 0])
    assert np.flatnonzero((first_changes[0] != first_changes[1]).any(0))[0] == 115


@pytest.mark.parametrize("home", [0, 1])
def test_the_controller_presses_the_keys_that_the_arena_does(tabby, model, home):
    controller = Controller(model, seed=3)
    controller.start_game(home, [tabby.name] * 2)
    words = words_of(tabby, (model, BuiltIn.RANDOM), home, controller.seed)
    fights = Round.from_keys((tabby, tabby), "7.1", 400, words).fights()
    keys = [
        controller.key(fights[frame - 14] if frame >= 15 else None)
        for frame in range(1, 600)
    ]
    assert keys == words[1:, home].tolist()
    assert len(set(keys)) > 8


def test_looking_ahead_beats_chance_which_beats_standing_still(tabby):
    assert match(tabby, BuiltIn.LOOK_AHEAD, BuiltIn.RANDOM).score(20, 0).wins == 20
    assert match(tabby, BuiltIn.RANDOM, BuiltIn.IDLE).score(20, 0).wins == 20


def test_a_match_depends_on_its_seed_and_not_on_its_threads(tabby, model):
    played = match(tabby, model, BuiltIn.RANDOM)
    with ThreadPoolExecutor(2) as pool:
        together = played.score(140, 5, pool).hp_differences
    assert together.tolist() == played.score(140, 5).hp_differences.tolist()
    assert together[:20].tolist() != played.score(20, 6).hp_differences.tolist()
    assert len(set(together.tolist())) > 40


def test_a_score_counts_wins_and_draws():
    score = Score(np.array([30, 0, -10, 20]))
    assert (score.rounds, score.wins, score.draws, score.mean_hp_difference) == (
        4,
        2,
        1,
        10,
    )


@pytest.mark.parametrize("rounds", [2, 3, 4, 5, 6, 7, 8, 24, 1000])
def test_a_scores_margin_is_that_of_students_t(rounds):
    differences = np.random.default_rng(rounds).integers(-400, 400, rounds)
    interval = stats.ttest_1samp(differences, 0).confidence_interval()
    half_width = (interval.high - interval.low) / 2
    assert Score(differences).margin == pytest.approx(half_width, rel=1e-4)


def test_going_on_from_an_earlier_prediction_changes_no_observation(tabby, model):
    def observations(keeps_forecasts):
        rosters = rosters_of(tabby, tabby, "7.1")
        bouts = new_bouts(rosters, np.arange(16) % 2, np.arange(16), 400)
        bouts["fight"]["players"]["energy"] = 300
        bouts["seen"] = bouts["fight"]
        arena = Arena(rosters, (model, BuiltIn.RANDOM), len(bouts))
        observed = []
        reused = 0
        for frame in range(1, 500):
            bouts["end_frame"] = frame
            bouts["forecasts"]["holds"] *= keeps_forecasts
            reused += bouts["forecasts"]["holds"].sum()
            arena.run(bouts, lambda each: observed.append(each.values.copy()))
        assert bool(reused) == keeps_forecasts
        return np.concatenate(observed)

    np.testing.assert_array_equal(observations(True), observations(False))
