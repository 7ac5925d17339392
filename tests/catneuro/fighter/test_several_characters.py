"""A model that is learned against several characters."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest

from catneuro.tasks.fighter.config import configured_matchup, fighter_config
from catneuro.tasks.fighter.yardstick import against_yardstick, challenge, same_game
from fightingice_bridge.controller import Controller
from fightingice_bridge.game.characters import BUILT_IN_GAME, load_character
from fightingice_bridge.game.errors import GameError
from fightingice_bridge.match_log import read_rounds
from fightingice_bridge.model import METADATA_KEY, Model

NAMES = ("ZEN", "GARNET", "LUD")


@pytest.fixture(scope="module")
def game(tmp_path_factory):
    """Three characters with the built-in fighter's moves, but for one's length."""
    game = tmp_path_factory.mktemp("game")
    for length, name in enumerate(NAMES, 27):
        folder = game / "data" / "characters" / name
        shutil.copytree(BUILT_IN_GAME / "data/characters/TABBY", folder)
        moves = (folder / "Motion.csv").read_text()
        moves = moves.replace("STAND_B,27", f"STAND_B,{length}")
        (folder / "Motion.csv").write_text(moves)
    return game


@pytest.fixture(scope="module")
def characters(game):
    return [load_character(game, name) for name in NAMES]


@pytest.fixture(scope="module")
def generalist(make_model, characters):
    """A ZEN for all three."""
    path = make_model(characters[0])
    matchup = replace(Model(path).matchup, further_opponents=tuple(characters[1:]))
    network = onnx.load(path)
    onnx.helper.set_model_props(network, {METADATA_KEY: matchup.to_json()})
    onnx.save(network, path)
    return path


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ([], ["ZEN"]),
        ("lud", ["LUD"]),
        (["lud"], ["LUD"]),
        (["LUD", "zen", " Lud", "GARNET"], ["LUD", "ZEN", "GARNET"]),
    ],
)
def test_the_setting_takes_a_name_or_a_list(game, given, expected):
    config = fighter_config("quick", {"game": game, "opponent_character": given})
    assert [each.name for each in configured_matchup(config).opponents] == expected


def test_an_unknown_name_stops_a_search_before_anything_is_written(catneuro, game):
    names = ["--opponent-character", "LUD", "--opponent-character", "RYU"]
    ended = catneuro("search", "quick", "--game", game, *names, "--out", "run")
    assert (ended.status, "no character 'RYU'" in ended.err) == (2, True)
    assert not Path("run").exists()


@pytest.mark.filterwarnings("error")
def test_each_opponent_is_played_as_each_character_and_a_model_as_its_own(
    catneuro, generalist, make_model, characters
):
    zen, garnet, lud = characters
    specialist = make_model(lud, zen)
    command = ["play", generalist, "--rounds", 1]
    command += ["--opponent", "idle", "--opponent", specialist]
    usual = catneuro(*command, "--json").json["results"]
    assert [row["opponent_character"] for row in usual] == ["ZEN", "LUD"]

    for name in ("garnet", "LUD", "GARNET"):
        command += ["--opponent-character", name]
    table = catneuro(*command, "--log", "log").out.splitlines()
    assert table[1].split()[:2] == ["idle", "(GARNET)"]
    met = [played.characters[1] for played in read_rounds(Path("log"))]
    assert met == [garnet, lud, lud]


def test_a_controller_has_the_moves_of_every_opponent(generalist, characters):
    controller = Controller(generalist)
    for character in characters:
        controller.start_game(1, [character.name.lower(), "ZEN"])
        assert controller.characters == (character, characters[0])


def test_a_controller_of_several_models_takes_that_of_its_character(
    make_model, characters
):
    zen, garnet, _ = characters
    models = [Model(make_model(zen)), Model(make_model(garnet))]
    controller = Controller(models)
    assert controller.model is models[0]
    for side in (1, 0):
        controller.start_game(side, ["ZEN", "GARNET"])
        assert controller.model is models[side]
        assert controller.characters == (zen, garnet)
    with pytest.raises(GameError, match="ZEN and GARNET and cannot play as LUD"):
        controller.start_game(0, ["LUD", "ZEN"])


def test_the_yardstick_gives_each_character_an_equal_share(generalist):
    model = Model(generalist)
    matchup = model.matchup
    alone = [
        against_yardstick(model, matchup.against(each), 2).hp_differences
        for each in matchup.opponents
    ]
    together = against_yardstick(model, matchup, 6).hp_differences
    assert together.tolist() == np.concatenate(alone).tolist()
    assert "each played the yardstick" in challenge(model, model).reason


def test_models_compare_only_if_they_have_the_same_opponents(generalist, characters):
    zen, garnet, lud = characters
    matchup = Model(generalist).matchup
    reordered = replace(matchup, opponent=lud, further_opponents=(garnet, zen))
    assert same_game(matchup, reordered)
    assert not same_game(matchup, matchup.against(zen))
