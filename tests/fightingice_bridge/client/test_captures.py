"""The whole client against what the real game once sent, through a real socket."""

import pytest

from fightingice_bridge.client import wire
from fightingice_bridge.client.matches import RealMatch, play_connected
from fightingice_bridge.controller import Controller
from fightingice_bridge.game.characters import load_character
from fightingice_bridge.game.errors import GameError
from fightingice_bridge.match_log import read_rounds
from tests.fightingice_bridge.client.captures import (
    P1_CAPTURE,
    P2_CAPTURE,
    is_state,
    records_of,
    serving,
)
from tests.fightingice_bridge.client.fake_game import HOST, framed

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def zen_model(make_model, zen):
    return make_model(zen)


def play(records, model, rounds, side, log=None):
    # which may compile, while no server waits
    match = RealMatch(Controller(model, seed=0), "MctsAi23i", rounds, side)
    with serving(records) as (port, received):
        results = play_connected(match, HOST, port, log=log)
    return [
        (each.own_hp, each.opponent_hp, each.frames) for each in results
    ], received.result()


def test_three_rounds_as_p1_are_played_and_logged_as_the_simulator_has_them(
    shared_game, zen_model, tmp_path
):
    log = tmp_path / "match.parquet"
    results, (run, join, *keys) = play(
        records_of(shared_game, P1_CAPTURE), zen_model, 3, "p1", log
    )
    assert results == [(395, 370, 420), (365, 385, 420), (390, 375, 420)]
    assert run == b'\x02\n\x03ZEN\x12\x03ZEN\x1a\x08CATNeuro"\tMctsAi23i(\x01'
    assert join == b"\x01\x08\x01\x12\x08CATNeuro"
    assert len(keys) == 1260
    logged = list(read_rounds(log))
    assert [played.player("hp")[-1].tolist() for played in logged] == [
        [395, 370],
        [365, 385],
        [390, 375],
    ]
    for played in logged:
        played.keys[:] = -1  # the recorded frames answer to another client's keys
        assert played.first_difference() is None


def test_two_games_as_p2_share_a_connection(shared_game, zen_model):
    results, (run, join, *keys) = play(
        records_of(shared_game, P2_CAPTURE), zen_model, 2, "p2"
    )
    assert results == [(25, 0, 594), (10, 0, 894)]
    assert wire.Run.FromString(run[1:]).player_2 == "CATNeuro"
    assert join == b"\x01\x12\x08CATNeuro"
    assert len(keys) == 1488


def test_real_frames_get_the_same_keys_without_their_undelayed_part(
    shared_game, zen_model
):
    records = records_of(shared_game, P1_CAPTURE)
    stripped = [
        record._replace(
            payload=framed(wire.decode_state(record.payload[5:]).SerializeToString())
        )
        if is_state(record)
        else record
        for record in records
    ]
    assert not wire.decode_undelayed(stripped[100].payload[5:]).character_data
    _, sent = play(records, zen_model, 3, "p1")
    assert len(set(sent)) > 10
    assert play(stripped, zen_model, 3, "p1")[1] == sent


def test_a_model_for_another_character_than_the_games_is_refused(
    shared_game, make_model
):
    model = make_model(load_character(shared_game, "LUD"))
    with pytest.raises(GameError, match="learned for LUD and cannot play as ZEN"):
        play(records_of(shared_game, P1_CAPTURE), model, 3, "p1")
