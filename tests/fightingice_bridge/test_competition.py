import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from catneuro.genome.perceptron import mlp
from catneuro.network.weights import initial_weights
from catneuro.tasks.fighter.players import NetworkPlayer, inputs_of
from fightingice_bridge import layouts
from fightingice_bridge.choices import CHOICE_COUNT
from fightingice_bridge.competition import SAFE_HP, ended_by_clock, show_as_competition
from fightingice_bridge.controller import Controller
from fightingice_bridge.game.rules import step
from fightingice_bridge.game.state import FIGHT, new_fight
from fightingice_bridge.model import METADATA_KEY, Matchup, Model


def shown(hp=(400, 400), frame=100, round_frames=3600, last_hit_frame=0):
    """The state that a model is shown, and whether it differs from the true one."""
    seen, fight = np.zeros(2, FIGHT)
    for each in (seen, fight):
        each["players"]["hp"] = hp
        each["players"]["last_hit_frame"] = last_hit_frame
    seen["frame"] = frame - 14
    fight["frame"] = frame
    return fight, show_as_competition(fight, seen, round_frames)


@given(st.tuples(st.integers(1, 400), st.integers(1, 400)), st.integers(15, 3600))
def test_a_competition_round_is_shown_as_it_is(hp, frame):
    fight, changed = shown(hp, frame)
    assert not changed
    assert (tuple(fight["players"]["hp"]), fight["frame"]) == (hp, frame)


@pytest.mark.parametrize(
    ("hp", "expected"),
    [
        ((0, 0), (400, 400)),
        ((-900, -870), (370, 400)),
        ((0, -2000), (400, SAFE_HP)),
        ((1000, 950), (400, 350)),
        ((1000, 500), (400, SAFE_HP)),
        ((20, 1000), (20, 400)),
    ],
)
def test_other_limits_keep_the_lead_and_the_nearness_of_a_knock_out(hp, expected):
    fight, changed = shown(hp)
    assert changed
    assert tuple(fight["players"]["hp"]) == expected


@pytest.mark.parametrize(
    ("frame", "round_frames", "expected"),
    [(100, 600, 3100), (3000, 9000, 1800), (8900, 9000, 3500), (5000, 3600, 1800)],
)
def test_other_lengths_keep_the_time_left_and_the_time_since_a_hit(
    frame, round_frames, expected
):
    fight, _ = shown(frame=frame, round_frames=round_frames, last_hit_frame=frame - 40)
    assert fight["frame"] == expected
    assert fight["players"]["last_hit_frame"].tolist() == [expected - 40] * 2


def test_only_a_knock_out_leaves_no_hp():
    ours, theirs = np.transpose([(10, 0), (0, 0), (10, 5), (0, -30), (-40, -30)])
    assert ended_by_clock(ours, theirs).tolist() == [False, False, True, True, True]


@pytest.fixture(scope="module")
def watchful_model(tabby):
    """An untrained player whose choices depend strongly on HP and the clock."""
    layout = layouts.with_round(layouts.standard(tabby, tabby))
    network = mlp(inputs_of(layout), [], CHOICE_COUNT)
    weights = initial_weights(network, np.random.default_rng(0))
    player = NetworkPlayer(layout, network, weights).sharpened(5)
    matchup = Matchup(tabby, tabby, "7.1", layout)
    return Model(player.to_onnx({METADATA_KEY: matchup.to_json()}))


def keys_against_an_idle_player(model, hp, round_frames=3600):
    controller = Controller(model, seed=0, round_frames=round_frames)
    fight = new_fight(controller.roster, hp)
    delayed = [None] * 14
    keys = [0]
    for frame in range(1500):
        step(fight, controller.roster, keys[-1], 0)
        delayed.append(fight.copy())
        keys.append(controller.key(delayed[frame]))
    assert 0 < hp - fight["players"]["hp"][1] <= 400 - SAFE_HP
    return keys


def test_a_model_plays_a_game_without_a_limit_as_it_plays_the_competition(
    watchful_model,
):
    usual = keys_against_an_idle_player(watchful_model, 400)
    assert keys_against_an_idle_player(watchful_model, 0) == usual
    assert keys_against_an_idle_player(watchful_model, 10_000) == usual
    assert keys_against_an_idle_player(watchful_model, 400, round_frames=1500) != usual
