import dataclasses
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from fightingice_bridge.client import connection, matches, wire
from fightingice_bridge.client.connection import join, request_game
from fightingice_bridge.client.frames import MoveDataWarning
from fightingice_bridge.client.matches import RealMatch, play_connected
from fightingice_bridge.controller import Controller
from fightingice_bridge.game.errors import GameError
from fightingice_bridge.game.state import MOVE
from fightingice_bridge.match_log import read_rounds
from tests.fightingice_bridge.client.fake_game import HOST, SPARRING, FakeGame

pytestmark = pytest.mark.filterwarnings("error")

BRIEF_S = 0.5


def play(game, controller, opponent=SPARRING, rounds=1, side="p1", **options):
    return play_connected(
        RealMatch(controller, opponent, rounds, side), HOST, game.port, **options
    )


def test_each_side_gets_its_share_of_rounds_from_games_of_another_length(controller):
    reported = []
    with FakeGame(rounds_per_game=2, p2_handicap=100) as game:
        results = play(
            game, controller, rounds=5, side="both", on_round=reported.append
        )
    assert reported == results
    assert [each.player_index for each in results] == [0, 0, 0, 1, 1]
    p1_hps = [each["hps"] for each in game.rounds[:3]]
    p2_hps = [each["hps"][::-1] for each in game.rounds[4:]]
    assert [[each.own_hp, each.opponent_hp] for each in results] == p1_hps + p2_hps
    assert [each.own_hp > each.opponent_hp for each in results] == [
        True,
        True,
        True,
        False,
        False,
    ]
    assert [(run.player_1, run.games) for run in game.requests] == [
        ("CATNeuro", 1),
        ("CATNeuro", 1),
        (SPARRING, 1),
    ]
    assert not game.frozen and not game.probed


@pytest.mark.parametrize("side", ["p1", "p2"])
def test_keys_do_not_depend_on_the_undelayed_frame_even_while_it_is_logged(
    fake_zen_model, side, tmp_path
):
    def keys_with(log=None, **faults):
        with FakeGame(rounds_per_game=1, frames=400, **faults) as game:
            play(game, Controller(fake_zen_model, seed=0), side=side, log=log)
        return game.rounds[0]["keys"][:, ["p1", "p2"].index(side)].tolist()

    def swapped(frame):
        lie = wire.Undelayed(frame=frame)
        lie.frame.character_data.reverse()
        return lie.SerializeToString()

    honest = keys_with()
    assert len(set(honest)) > 3
    assert keys_with(undelayed=lambda frame: b"") == honest
    assert keys_with(undelayed=lambda frame: b"\x22\x04\xff\xff\xff\xff") == honest
    assert keys_with(undelayed=swapped, log=tmp_path / "match.parquet") == honest


def test_two_models_fight_and_the_log_replays_exactly(
    controller, fake_zen_model, tmp_path
):
    with FakeGame(rounds_per_game=2, frames=120) as game:
        play(
            game,
            controller,
            Controller(fake_zen_model, seed=1),
            4,
            "both",
            log=tmp_path / "match.parquet",
        )
    logged = list(read_rounds(tmp_path / "match.parquet"))
    assert len(logged) == 4
    for played, truth in zip(logged, game.rounds, strict=True):
        assert (played.keys == truth["keys"]).all()
        assert played.keys.any(axis=0).all()
        assert played.first_difference() is None


def test_a_game_that_another_program_asked_for_is_joined(controller):
    with (
        FakeGame(rounds_per_game=1) as game,
        request_game(HOST, game.port, ["ZEN"] * 2, [SPARRING, "Entrant"], 5),
    ):
        (result,) = play(game, controller, opponent=None, side="p2")
    assert (result.player_index, len(game.requests)) == (1, 1)


def test_a_joining_player_takes_the_model_of_the_character_that_it_is_given(
    fake_zen_model, make_model, tabby
):
    lud_model = make_model(dataclasses.replace(tabby, name="LUD"))
    controller = Controller([fake_zen_model, lud_model])
    with (
        FakeGame(rounds_per_game=1) as game,
        request_game(HOST, game.port, ["ZEN", "LUD"], [SPARRING, "Entrant"], 5),
    ):
        play(game, controller, opponent=None, side="p2")
    assert controller.model.name == str(lud_model)
    assert game.rounds[0]["keys"][:, 1].any()


def test_a_round_that_the_clock_ends_tells_the_length_of_the_next(controller):
    with FakeGame(rounds_per_game=1, frames=77) as game:
        play(game, controller)
    assert controller.round_frames == 77


def test_a_joining_player_waits_and_takes_the_side_that_each_game_gives_it(
    controller, monkeypatch
):
    monkeypatch.setattr(matches, "TIMEOUT_S", 0.01)
    with FakeGame(rounds_per_game=1) as game, ThreadPoolExecutor(1) as pool:
        joined = pool.submit(play, game, controller, None, rounds=2, side="both")
        for players in ([SPARRING, "Entrant"], ["Entrant", SPARRING]):
            assert game.joins.acquire(timeout=20) and game.joins.acquire(timeout=20)
            with pytest.raises(TimeoutError):
                joined.result(timeout=0.3)
            request_game(HOST, game.port, ["ZEN"] * 2, players, 5).close()
        results = joined.result(timeout=20)
    assert [each.player_index for each in results] == [1, 0]
    assert game.rounds[0]["keys"][:, 1].any() and game.rounds[1]["keys"][:, 0].any()


def test_a_joining_player_keeps_the_place_that_another_program_leaves_it(
    controller, fake_zen_model
):
    other = Controller(fake_zen_model, seed=1)
    with FakeGame(rounds_per_game=1) as game, ThreadPoolExecutor(2) as pool:
        joined = pool.submit(play, game, controller, None, side="both")
        assert game.joins.acquire(timeout=20) and game.joins.acquire(timeout=20)
        rival = pool.submit(play, game, other, None, side="p1")
        assert game.joins.acquire(timeout=20)
        with request_game(HOST, game.port, ["ZEN"] * 2, ["One", "Two"], 5):
            results = [*joined.result(timeout=20), *rival.result(timeout=20)]
    assert [each.player_index for each in results] == [1, 0]


def test_a_joining_player_does_not_play_both_sides(controller):
    with (
        FakeGame(rounds_per_game=1) as game,
        request_game(HOST, game.port, ["ZEN"] * 2, ["One", "Two"], 5),
        pytest.raises(GameError, match="--side p1 or --side p2"),
    ):
        play(game, controller, None, side="both")


def test_a_joining_player_that_loses_its_place_says_so(controller):
    with FakeGame() as game, ThreadPoolExecutor(1) as pool:
        joined = pool.submit(play, game, controller, None, side="p2")
        assert game.joins.acquire(timeout=20)
        with (
            join(HOST, game.port, 1, "Other", 5),
            pytest.raises(GameError, match="did not use CATNeuro as P2"),
        ):
            joined.result(timeout=20)


@pytest.mark.parametrize("joined_at", [25, "never"])
def test_rounds_that_began_without_us_are_played_again(controller, joined_at, tmp_path):
    with FakeGame(rounds_per_game=2, joined_at=joined_at) as game:
        results = play(game, controller, rounds=2, log=tmp_path / "log")
    assert [each.skipped_frames for each in results] == [0, 0]
    assert len(game.requests) == 2
    for played in read_rounds(tmp_path / "log"):
        assert played.first_difference() is None
        assert played.player_names[1] == SPARRING


def test_skipped_frames_are_counted_survived_and_marked_in_the_log(
    controller, tmp_path
):
    skipped = {*range(30, 35), *range(60, 78)}
    with (
        FakeGame(rounds_per_game=1, frames=200, skipped=skipped) as game,
        pytest.warns(match="never sent 4 frames"),
    ):
        (result,) = play(game, controller, log=tmp_path / "match.parquet")
    (played,) = read_rounds(tmp_path / "match.parquet")
    pressed = game.rounds[0]["keys"][:, 0]
    known = played.keys[:, 0] >= 0
    assert result.skipped_frames == len(skipped)
    assert len(set(pressed[80:])) > 3
    assert np.flatnonzero(~known).tolist() == [*range(30, 36), *range(60, 79)]
    assert (played.keys[known, 0] == pressed[known]).all()


def test_a_game_whose_result_was_missed_is_made_up_for(controller):
    with (
        FakeGame(rounds_per_game=1, missed_game_ends=1) as game,
        pytest.warns(match="ended without a result"),
    ):
        assert len(play(game, controller)) == 1
    assert len(game.rounds) == 2


def test_games_that_never_give_a_result_are_not_played_for_ever(controller):
    with (
        FakeGame(rounds_per_game=1, missed_game_ends=9) as game,
        pytest.warns(match="ended without a result"),
        pytest.raises(GameError, match=r"3 games in a row.*--input-sync"),
    ):
        play(game, controller)


def test_a_game_that_is_not_ready_is_asked_again(controller):
    with FakeGame(
        rounds_per_game=1, refusals=["The game is not ready for running the game."] * 2
    ) as game:
        assert len(play(game, controller)) == 1
    assert len(game.requests) == 3


@pytest.mark.parametrize(
    ("faults", "opponent", "cause"),
    [
        ({}, "sparring", "'sparring' is not exactly the name of a jar"),
        ({"jars": [SPARRING, "CATNeuro"]}, SPARRING, "a jar of that name"),
        ({"refusals": ["The game is not in auto mode."]}, SPARRING, "--pyftg-mode"),
        ({"refusals": ["Busy."] * 99}, SPARRING, "refused to start.*Busy"),
        ({"freezes_at": 1}, SPARRING, "old interface"),
        ({"freezes_at": 30}, SPARRING, "in the middle of a game"),
        ({"dies_at": 30}, SPARRING, "connection to the game .* was lost"),
    ],
)
def test_a_game_that_will_not_go_on_is_explained(controller, faults, opponent, cause):
    with (
        FakeGame(rounds_per_game=1, **faults) as game,
        pytest.raises(GameError, match=cause),
    ):
        play(
            game, controller, opponent, timeout_s=BRIEF_S if "jars" not in faults else 5
        )


def test_sound_only_play_is_refused_by_name_and_leaves_the_game_going(controller):
    with (
        FakeGame(blind=True) as game,
        pytest.raises(GameError, match=r"sound-only play \(--blind-player\)"),
    ):
        play(game, controller)
    assert not game.frozen and len(game.rounds) == 3


def test_ctrl_c_while_keys_are_awaited_keeps_the_log_and_the_game(
    controller, monkeypatch, tmp_path
):
    def interrupt(delayed):
        raise KeyboardInterrupt

    with FakeGame() as game:
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            log = tmp_path / "match.parquet"
            play(
                game,
                controller,
                rounds=3,
                log=log,
                on_round=lambda _: patch.setattr(controller, "key", interrupt),
            )
        assert len(play(game, controller)) == 1
    assert len(list(read_rounds(log))) == 1


def test_a_listener_killed_by_a_port_check_is_explained(controller):
    with FakeGame() as game, pytest.raises(GameError, match="port checks"):
        socket.create_connection((HOST, game.port)).close()
        play(game, controller, timeout_s=BRIEF_S)


def test_no_game_at_the_port(controller):
    with (
        socket.socket() as reserved,
        pytest.raises(GameError, match="No game is listening"),
    ):
        reserved.bind((HOST, 0))
        play_connected(
            RealMatch(controller, SPARRING, 1),
            *reserved.getsockname(),
            timeout_s=BRIEF_S,
        )


def test_another_kind_of_server_at_the_port(controller):
    def answer():
        with listener.accept()[0] as client:
            client.recv(100)
            client.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")

    with (
        socket.create_server((HOST, 0)) as listener,
        pytest.raises(GameError, match="does not talk like FightingICE"),
    ):
        threading.Thread(target=answer, daemon=True).start()
        play_connected(RealMatch(controller, SPARRING, 1), *listener.getsockname())


def test_other_move_data_gets_one_warning_in_a_whole_match(make_model, tabby):
    column = MOVE.names.index("body_right")
    wider = tuple(
        (*move[:column], move[column] + 2, *move[column + 1 :]) for move in tabby.moves
    )
    controller = Controller(
        make_model(dataclasses.replace(tabby, name="ZEN", moves=wider))
    )
    with (
        FakeGame(rounds_per_game=1) as game,
        pytest.warns(MoveDataWarning, match="ZEN's .* a body of") as caught,
    ):
        assert len(play(game, controller, rounds=3, side="both")) == 3
    assert len(caught) == 1


def test_a_game_without_an_hp_limit_gets_a_warning(controller):
    with (
        FakeGame(rounds_per_game=1, hp=0) as game,
        pytest.warns(match="--limithp 400 400"),
    ):
        play(game, controller)


def test_what_would_kill_the_game_or_waste_a_match_is_refused_before_connecting(
    controller, model_file, tmp_path
):
    with FakeGame() as game:
        for match, log, cause in [
            (
                RealMatch(Controller(model_file), SPARRING, 1),
                None,
                "TABBY is the built-in fighter",
            ),
            (
                RealMatch(controller, SPARRING, 1, opponent_character="RYU"),
                None,
                "'RYU'. Choose from: ZEN, GARNET",
            ),
            (
                RealMatch(controller, SPARRING, 1),
                tmp_path / "absent" / "match.parquet",
                "a folder that exists",
            ),
        ]:
            with pytest.raises(GameError, match=cause):
                play_connected(match, HOST, game.port, log=log)
    assert not game.requests


def test_a_senseless_match_is_refused(controller):
    for arguments, cause in [
        ((SPARRING, 0), "at least 1"),
        ((SPARRING, 1, "p3"), "'p3'"),
        ((controller, 1), "both"),
    ]:
        with pytest.raises(GameError, match=cause):
            RealMatch(controller, *arguments)


def test_a_damaged_undelayed_frame_is_explained_and_leaves_the_game_running(
    controller, tmp_path
):
    damaged = b"\x22\x01\x0a"  # field 4, which ends within its first field
    with (
        FakeGame(rounds_per_game=1, undelayed=lambda _: damaged) as game,
        pytest.raises(GameError, match="cannot be logged"),
    ):
        play(game, controller, log=tmp_path / "match.parquet")
    assert not game.frozen


def test_a_joining_player_waits_for_the_game_to_listen(controller, monkeypatch):
    refusals = [ConnectionRefusedError()] * 3

    def connect(*arguments, connect=socket.create_connection):
        if refusals:
            raise refusals.pop()
        return connect(*arguments)

    monkeypatch.setattr(connection, "_LISTEN_WAIT_S", 0)
    with (
        FakeGame(rounds_per_game=1) as game,
        request_game(HOST, game.port, ["ZEN"] * 2, [SPARRING, "Entrant"], 5),
    ):
        monkeypatch.setattr(socket, "create_connection", connect)
        assert len(play(game, controller, opponent=None, side="p2")) == 1
