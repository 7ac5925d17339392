"""Short rounds in the game that FIGHTINGICE_HOME names."""

import time

import pytest

from fightingice_bridge.client.launcher import LOOPBACK, launch
from fightingice_bridge.client.matches import RealMatch, play_connected, play_launched
from fightingice_bridge.client.server import Server
from fightingice_bridge.controller import Controller
from fightingice_bridge.game.characters import load_character
from fightingice_bridge.game.errors import GameError
from fightingice_bridge.match_log import read_rounds

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def controller_for(real_game, make_model):
    def make(name, against):
        model = make_model(
            *(load_character(real_game.folder, each) for each in (name, against))
        )
        return Controller(model, seed=0, rules=real_game.version)

    return make


def test_exactly_the_rounds_asked_for_are_played_against_a_jar(
    real_game, controller_for, tmp_path
):
    match = RealMatch(controller_for("ZEN", "ZEN"), "MctsAi23i", 3)
    log = tmp_path / "match.parquet"
    results = play_launched(match, real_game, round_frames=150, log=log)
    assert [
        (each.player_index, each.frames, each.skipped_frames) for each in results
    ] == [
        (0, 150, 0),
        (0, 150, 0),
        (1, 150, 0),
    ]
    assert [played.first_difference() for played in read_rounds(log)] == [None] * 3


def test_the_keys_of_two_models_give_the_same_rounds_in_the_simulator(
    real_game, controller_for, tmp_path
):
    match = RealMatch(
        controller_for("ZEN", "GARNET"), controller_for("GARNET", "ZEN"), 3
    )
    results = play_launched(
        match, real_game, round_frames=900, log=tmp_path / "match.parquet"
    )
    assert any(each.own_hp < 400 for each in results)
    for played in read_rounds(tmp_path / "match.parquet"):
        assert (played.keys >= 0).all()
        assert played.first_difference() is None


def test_the_game_is_usable_after_ctrl_c_and_after_a_misspelt_opponent(
    real_game, controller_for, monkeypatch
):
    def interrupt(delayed):
        raise KeyboardInterrupt

    def join_late(*arguments, join=Server.join):
        time.sleep(1)
        return join(*arguments)

    controller = controller_for("ZEN", "ZEN")
    with launch(real_game, rounds_per_game=2, round_frames=60) as port:
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(controller, "key", interrupt)
            play_connected(RealMatch(controller, "Keyboard", 1), LOOPBACK, port)
        assert (
            len(play_connected(RealMatch(controller, "Keyboard", 1), LOOPBACK, port))
            == 1
        )
        with pytest.raises(GameError, match="'Keybord' is not exactly the name"):
            play_connected(
                RealMatch(controller, "Keybord", 1), LOOPBACK, port, timeout_s=4
            )
        # The game now begins on the abandoned connection, as soon as it is asked. On a
        # busy machine that is long before we join.
        monkeypatch.setattr(Server, "join", join_late)
        results = play_connected(RealMatch(controller, "Keyboard", 3), LOOPBACK, port)
        assert [each.skipped_frames for each in results] == [0, 0, 0]
