import dataclasses
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from packaging.requirements import Requirement

from fightingice_bridge.game.characters import BUILT_IN_GAME
from fightingice_bridge.match_log import read_rounds, write_log
from policy.table import read_table
from tests.fightingice_bridge.client.fake_game import SPARRING, FakeGame


@pytest.fixture(scope="module")
def zen_model(make_model, tabby):
    return make_model(dataclasses.replace(tabby, name="ZEN"))


@pytest.fixture
def game():
    """A game folder whose ZEN has the built-in fighter's moves."""
    shutil.copytree(BUILT_IN_GAME / "data/characters/TABBY", "game/data/characters/ZEN")
    return Path("game")


def test_a_match_is_reported_as_its_log_has_it(catneuro, model_file):
    result = catneuro(
        "play",
        model_file,
        "--opponent",
        model_file,
        "--rounds",
        5,
        "--side",
        "p2",
        "--log",
        "log",
        "--json",
    )
    last = pd.read_parquet("log").groupby("round").last()
    differences = last.p2_hp.clip(0) - last.p1_hp.clip(0)
    expected = {
        "rounds": 5,
        "wins": (differences > 0).sum(),
        "mean_hp_difference": differences.mean(),
    }
    assert result.json.items() >= expected.items()
    assert (
        len(
            catneuro(
                "replay", "log", "--gif", "round.gif", "--round", 5, "--json"
            ).json["rounds"]
        )
        == 5
    )
    assert Path("round.gif").read_bytes().startswith(b"GIF89a")


def test_the_check_exits_with_1_at_the_first_difference(catneuro, model_file):
    catneuro("play", model_file, "--rounds", 2, "--log", "log")
    assert catneuro("replay", "log", "--check")[:2] == (
        0,
        catneuro("replay", "log", "--check").out,
    )
    rounds = list(read_rounds(Path("log")))
    rounds[1].players[50:, 0, 0] -= 1
    write_log(Path("altered"), rounds)
    ended = catneuro("replay", "log", "altered", "--check")
    assert ended.status == 1
    assert ended.out.startswith("altered, round 2: after frame 49, P1 hp is ")


def test_the_check_passes_on_the_games_traces(catneuro, shared_game):
    ended = catneuro("replay", shared_game / "traces", "--game", shared_game, "--check")
    assert (ended.status, ended.out.endswith("frames of 140 rounds.\n")) == (0, True)


def test_changed_move_data_is_played_and_named(catneuro, zen_model, game):
    moves = game / "data/characters/ZEN/Motion.csv"
    moves.write_text(moves.read_text().replace("STAND_B,27", "STAND_B,29"))
    with pytest.warns(
        UserWarning, match="differs from the ZEN that was learned, in STAND_B"
    ):
        assert (
            catneuro(
                "play", zen_model, "--game", game, "--opponent", "idle", "--json"
            ).json["wins"]
            > 0
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--opponent", "Thunder"], "no opponent 'Thunder'"),
        (["--opponent", "missing.onnx"], "no model file missing.onnx"),
        (["--character", "LUD"], "learned for ZEN and cannot play as LUD"),
        (["--real"], "--game DIR"),
        (
            ["--real", "--game", "game", "--opponent", "MctsAi23i"],
            "has no FightingICE.jar",
        ),
        (["--watch"], "needs --real"),
        (["--connect", "31415"], "HOST:PORT"),
        (["--log", "game"], "already exists"),
    ],
)
def test_bad_input_is_named(catneuro, zen_model, game, options, message):
    ended = catneuro("play", zen_model, *options)
    assert ended.status == 2
    assert message in ended.err


def test_the_built_in_fighter_does_not_play_a_games_character(
    catneuro, model_file, game
):
    assert "learned for TABBY" in catneuro("play", model_file, "--game", game).err


def test_connecting_plays_in_a_running_game(catneuro, zen_model):
    with FakeGame() as fake:
        options = (
            "--connect",
            f"127.0.0.1:{fake.port}",
            "--opponent",
            SPARRING,
            "--rounds",
            2,
            "--log",
            "log",
        )
        assert catneuro("play", zen_model, *options, "--json").json["rounds"] == 2
    assert [played.our_side for played in read_rounds(Path("log"))] == [0, 1]
    assert catneuro("replay", "log", "--check").status == 0


def test_a_bundle_plays_with_its_own_copy_of_the_bridge(catneuro, zen_model):
    assert catneuro("bundle", zen_model, "--out", "player").status == 0
    lines = Path("player/requirements.txt").read_text().splitlines()
    for python, series in (("3.13", 4), ("3.14", 7)):
        pins = {
            each.name: str(each.specifier)
            for each in map(Requirement, lines)
            if not each.marker or each.marker.evaluate({"python_version": python})
        }
        assert sorted(pins) == ["numba", "numpy", "onnxruntime", "protobuf"]
        assert pins["protobuf"].startswith(f"=={series}.")

    with FakeGame() as fake:
        options = (
            "--host",
            "127.0.0.1",
            "--port",
            str(fake.port),
            "--opponent",
            SPARRING,
            "--rounds",
            "1",
        )
        out = subprocess.check_output(
            [sys.executable, "player/main.py", *options], text=True
        )
    assert out.startswith("As P1: ")
    assert list(Path("player/fightingice_bridge").rglob("*.nbi"))


def test_a_bundle_of_several_models_plays_each_character(
    catneuro, zen_model, make_model, tabby
):
    odd_model = make_model(dataclasses.replace(tabby, name="../Odd one"))
    lud_model = make_model(dataclasses.replace(tabby, name="LUD"))
    twice = catneuro("bundle", zen_model, lud_model, zen_model, "--out", "player")
    assert (twice.status, "both play ZEN" in twice.err) == (2, True)
    assert not Path("player").exists()

    models = (zen_model, odd_model, lud_model)
    result = catneuro("bundle", *models, "--out", "player", "--json").json
    assert result["characters"] == ["ZEN", "../Odd one", "LUD"]
    files = sorted(Path("player/models").iterdir())
    assert [each.read_bytes() for each in files] == [
        each.read_bytes() for each in models
    ]

    main = runpy.run_path("player/main.py")["main"]
    with FakeGame(rounds_per_game=1) as fake:
        usual = ["main.py", "--port", str(fake.port), "--opponent", SPARRING]
        statuses = []
        for options in ([], ["--character", "lud"], ["--character", "GARNET"]):
            sys.argv = [*usual, "--rounds", "1", *options]
            statuses.append(main())
    assert statuses == [0, 0, 2]
    assert [each.character_1 for each in fake.requests] == ["ZEN", "LUD"]


def test_a_best_response_is_scored_and_can_be_played(catneuro, model_file):
    result = catneuro(
        "exploit", model_file, "--budget", 1, "--out", "response.onnx", "--json"
    ).json
    again = catneuro(
        "play", "response.onnx", "--opponent", model_file, "--rounds", 1000, "--json"
    ).json
    assert (result["rounds"], again["mean_hp_difference"]) == (
        1000,
        pytest.approx(result["mean_hp_difference"], abs=1),
    )


def test_logged_matches_prepare_a_table_and_its_finalists(
    catneuro, model_file, tiny_config
):
    catneuro("play", model_file, "--rounds", 2, "--log", "log")
    assert (
        catneuro(
            "learn",
            "--config",
            tiny_config(),
            "--from-matches",
            "log",
            "--out",
            "table",
        ).status
        == 0
    )
    table = read_table(Path("table"))
    assert len(table.threats) == 1
    result = catneuro(
        "search", tiny_config(finalists={"rounds": 2}), "--table", "table", "--json"
    ).json
    assert result["rounds"] == 2 * (len(table.rivals) + 1)


@pytest.fixture
def my_players(monkeypatch):
    """A module in the working folder, with a player that talks."""
    monkeypatch.setattr(sys, "path", sys.path.copy())
    Path("my_players.py").write_text(
        "def talker(view):\n    print('hello')\n    return view.legal[0]\n"
    )
    yield
    sys.modules.pop("my_players", None)


def test_several_opponents_give_one_table_one_log_and_each_round(
    catneuro, model_file, my_players
):
    names = ["my_players:talker", "look-ahead"]
    command = ["play", model_file, "--rounds", 2]
    command += ["--opponent", names[0], "--opponent", names[1]]
    result = catneuro(*command, "--log", "log", "--json").json
    logged = list(read_rounds(Path("log")))
    assert result["rounds"] == len(result["results"]) == len(logged) == 4
    for row, played in zip(result["results"], logged, strict=True):
        me = played.our_side
        hp = played.final_hp()
        assert row == {
            "opponent": played.player_names[1 - me],
            "opponent_character": "TABBY",
            "side": f"p{me + 1}",
            "hp": hp[me],
            "opponent_hp": hp[1 - me],
            "frames": len(played.keys),
            "knock_out_s": None if hp.all() else len(played.keys) / 60,
        }
    assert result["results"][-1]["knock_out_s"]
    assert [each["opponent"] for each in result["opponents"]] == names
    assert [each["wins"] for each in result["opponents"]] == [2, 0]

    table = catneuro(*command).out.splitlines()
    assert table[1].split()[:4] == [names[0], "2", "0", "0"]
    assert table[2].split()[:4] == [names[1], "0", "0", "2"]
    listed = catneuro("replay", "log").out.splitlines()
    assert listed[3].startswith("log, round 4: look-ahead (TABBY) ")


def test_a_bad_opponent_is_found_before_any_is_played(catneuro, model_file):
    opponents = ["--opponent", "idle", "--opponent", "absent:player"]
    ended = catneuro("play", model_file, *opponents, "--log", "log")
    assert (ended.status, Path("log").exists()) == (2, False)


def test_a_function_plays_in_a_running_game(catneuro, zen_model, my_players):
    opponents = ["--opponent", "my_players:talker", "--opponent", SPARRING]
    with FakeGame(rounds_per_game=1) as fake:
        options = ["--connect", f"127.0.0.1:{fake.port}", "--rounds", 1, "--log", "log"]
        ended = catneuro("play", zen_model, *opponents, *options, "--json")
    assert "hello" in ended.err
    assert [row["opponent"] for row in ended.json["results"]] == opponents[1::2]
    logged = [played.player_names[1] for played in read_rounds(Path("log"))]
    assert logged == opponents[1::2]
