from types import SimpleNamespace

import pytest

from fightingice_bridge.client import wire
from fightingice_bridge.client.connection import join, request_game
from fightingice_bridge.client.matches import RealMatch, play_connected
from fightingice_bridge.client.pyftg_agent import PyftgAgent
from fightingice_bridge.controller import Controller
from fightingice_bridge.game.errors import GameError
from tests.fightingice_bridge.client.fake_game import HOST, SPARRING, FakeGame, word_of


def as_pyftg_has_it(frame):
    """pyftg gives None for a missing fighter, and enumerations for a posture and an
    action.
    """

    def fighter(message):
        fields = {
            field.name: getattr(message, field.name)
            for field in message.DESCRIPTOR.fields
        }
        named = {
            name: SimpleNamespace(to_int=lambda number=fields[name]: number)
            for name in ("state", "action")
        }
        return SimpleNamespace(**fields | named)

    return SimpleNamespace(
        character_data=[fighter(each) for each in frame.character_data] or [None, None],
        current_frame_number=frame.current_frame_number,
        projectile_data=list(frame.projectile_data),
        empty_flag=frame.empty_flag,
    )


def run_as_pyftg_does(agent, game, character="ZEN"):
    with (
        request_game(HOST, game.port, [character] * 2, [SPARRING, agent.name()], 5),
        join(HOST, game.port, 1, agent.name(), 5) as connection,
    ):
        for state, payload in iter(connection.read_state, None):
            if state.kind == wire.Kind.GAME_START:
                agent.initialize(state.game, False)
            elif state.kind == wire.Kind.FRAME:
                agent.get_non_delay_frame_data(
                    as_pyftg_has_it(wire.decode_undelayed(payload))
                )
                agent.get_information(as_pyftg_has_it(state.delayed), state.is_control)
                agent.get_audio_data(None)
                agent.processing()
                connection.send_keys(word_of(agent.input()))
            else:
                agent.round_end(state.result)
    agent.game_end()
    agent.close()


def test_the_agent_presses_the_keys_that_our_own_client_does(fake_zen_model):
    def controller():
        made = Controller(fake_zen_model)
        start_round = made.start_round
        made.start_round = lambda: (start_round(), setattr(made, "seed", 7))
        return made

    with FakeGame(rounds_per_game=2, frames=300) as under_pyftg:
        run_as_pyftg_does(PyftgAgent(controller()), under_pyftg)
    with FakeGame(rounds_per_game=2, frames=300) as direct:
        play_connected(RealMatch(controller(), SPARRING, 2, "p2"), HOST, direct.port)
    keys = [each["keys"][:, 1].tolist() for each in under_pyftg.rounds]
    assert keys == [each["keys"][:, 1].tolist() for each in direct.rounds]
    assert len(set(keys[1])) > 3


@pytest.mark.parametrize(
    ("faults", "character", "cause"),
    [({"blind": True}, "ZEN", "sound-only"), ({}, "LUD", "cannot play as LUD")],
)
def test_a_failure_is_logged_once_and_raised_only_after_the_game(
    fake_zen_model, caplog, faults, character, cause
):
    with FakeGame(**faults) as game, pytest.raises(GameError, match=cause):
        run_as_pyftg_does(PyftgAgent(fake_zen_model), game, character)
    assert [each["keys"][:, 1].any() for each in game.rounds] == [False] * 3
    assert [cause in message for message in caplog.messages] == [True]


def test_the_agent_plays_again_after_a_failed_game(fake_zen_model):
    agent = PyftgAgent(fake_zen_model)
    with FakeGame(rounds_per_game=1) as game:
        with pytest.raises(GameError):
            run_as_pyftg_does(agent, game, "LUD")
        run_as_pyftg_does(agent, game)
    assert game.rounds[1]["keys"][:, 1].any()
