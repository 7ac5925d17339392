from collections import Counter

import pytest

from fightingice_bridge.client import wire
from fightingice_bridge.game import keys
from tests.fightingice_bridge.client.captures import P1_CAPTURE, P2_CAPTURE, states_of


@pytest.mark.parametrize(
    ("name", "kinds", "in_control", "empty", "with_projectile", "x", "speed_x"),
    [
        (P1_CAPTURE, {1: 1, 3: 1260, 4: 2, 5: 1}, 148, 42, 287, 696_714, -1_019),
        (P2_CAPTURE, {1: 2, 3: 1488, 5: 2}, 188, 28, 462, 2_089_427, 1_678),
    ],
)
def test_captures_decode_to_what_pyftg_found(
    shared_game, name, kinds, in_control, empty, with_projectile, x, speed_x
):
    states = [wire.decode_state(payload) for payload in states_of(shared_game, name)]
    frames = [state.delayed for state in states if state.kind == wire.Kind.FRAME]
    fighters = [fighter for frame in frames for fighter in frame.character_data]
    assert Counter(state.kind for state in states) == kinds
    assert sum(state.is_control for state in states) == in_control
    assert sum(frame.empty_flag for frame in frames) == empty
    assert sum(bool(frame.projectile_data) for frame in frames) == with_projectile
    assert (
        sum(each.x for each in fighters),
        sum(each.speed_x for each in fighters),
    ) == (x, speed_x)


@pytest.mark.parametrize(
    ("word", "field"),
    [
        (keys.A, 1),
        (keys.B, 2),
        (keys.C, 3),
        (keys.UP, 4),
        (keys.RIGHT, 5),
        (keys.DOWN, 6),
        (keys.LEFT, 7),
    ],
)
def test_each_key_has_the_games_field_number(word, field):
    assert wire.block(wire.keys_message(word)) == bytes([2, 0, 0, 0, field << 3, 1])


def test_no_key_is_an_empty_block():
    assert wire.block(wire.keys_message(0)) == bytes(4)


def test_a_decoded_state_keeps_no_byte_of_the_undelayed_frame():
    allowed = wire.State(
        kind=wire.Kind.FRAME, delayed={"current_frame_number": 6}
    ).SerializeToString()
    payload = (
        allowed + wire.Undelayed(frame={"current_frame_number": 20}).SerializeToString()
    )
    assert wire.decode_undelayed(payload).current_frame_number == 20
    assert wire.decode_state(payload).SerializeToString() == allowed
