import dataclasses

import numpy as np
import pytest

from fightingice_bridge.client import wire
from fightingice_bridge.client.frames import FrameReader, MoveDataWarning
from fightingice_bridge.game.actions import Action
from fightingice_bridge.game.characters import roster_of
from fightingice_bridge.game.errors import GameError
from fightingice_bridge.game.state import MOVE, new_fight
from fightingice_bridge.match_log import read_rounds
from fightingice_bridge.rounds import Round
from tests.fightingice_bridge.client.captures import P1_CAPTURE, states_of
from tests.fightingice_bridge.client.fake_game import frame_of

pytestmark = pytest.mark.filterwarnings("error")


def altered(character, action, column, change):
    moves = [list(move) for move in character.moves]
    moves[action][MOVE.names.index(column)] += change
    return dataclasses.replace(character, moves=tuple(map(tuple, moves)))


def punching(roster):
    fight = new_fight(roster)
    fight["players"]["action"][1] = fight["players"]["attack"]["action"][1] = (
        Action.STAND_B
    )
    return fight


@pytest.mark.parametrize(
    "trace", ["zen_garnet_projectiles", "lud_zen_air", "garnet_lud_brawl"]
)
def test_all_that_the_wire_hides_is_recovered(shared_game, trace):
    (played,) = read_rounds(shared_game / "traces" / f"{trace}.npz", shared_game)
    roster = roster_of(*played.characters)
    fights = played.fights()[::5]
    reader = FrameReader(roster, ["P1", "P2"])
    recovered = np.array([reader.fight(frame_of(fight, roster)) for fight in fights])
    seen = Round.from_fights(played.characters, "7.1", 0, recovered, played.keys)
    assert (recovered["frame"] == fights["frame"]).all()
    assert (seen.players == played.players[::5]).all()
    assert (seen.attacks == played.attacks[::5]).all()
    assert (
        seen.projectiles == played.projectiles[::5, : seen.projectiles.shape[1]]
    ).all()


def test_the_delayed_frame_is_the_undelayed_one_of_14_frames_before(shared_game, zen):
    reader = FrameReader(roster_of(zen, zen), ["ZEN", "ZEN"])
    payloads = states_of(shared_game, P1_CAPTURE)[1:421]
    delayed = [reader.fight(wire.decode_state(payload).delayed) for payload in payloads]
    present = [reader.fight(wire.decode_undelayed(payload)) for payload in payloads]
    assert delayed[:14] == [None] * 14
    assert (np.array(delayed[14:]) == np.array(present[:-14])).all()
    assert [fight["frame"] for fight in present] == list(range(1, 421))


@pytest.mark.parametrize(
    ("column", "named"),
    [
        ("hit_damage", r"hit_damage \d+, not \d+"),
        ("body_right", r"a body of \d+ by \d+, not"),
    ],
)
def test_other_move_data_is_named_once_and_play_goes_on(tabby, column, named):
    games_roster = roster_of(tabby, altered(tabby, Action.STAND_B, column, 3))
    frame = frame_of(punching(games_roster), games_roster)
    reader = FrameReader(roster_of(tabby, tabby), ["ZEN", "LUD"])
    with pytest.warns(MoveDataWarning, match=f"LUD's STAND_B has {named}") as caught:
        fights = [reader.fight(frame), reader.fight(frame)]
    assert len(caught) == 1
    assert fights[1]["players"]["attack"]["action"].tolist() == [-1, Action.STAND_B]


def test_an_action_number_out_of_range_never_reaches_compiled_code(tabby):
    roster = roster_of(tabby, tabby)
    frame = frame_of(new_fight(roster), roster)
    frame.character_data[0].action = 56
    with pytest.raises(GameError, match="action number 56"):
        FrameReader(roster, ["ZEN", "ZEN"]).fight(frame)
