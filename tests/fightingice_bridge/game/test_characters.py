import shutil

import numpy as np
import pytest

from fightingice_bridge.game.characters import BUILT_IN, BUILT_IN_GAME, load_character
from fightingice_bridge.game.errors import GameError


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(
        BUILT_IN_GAME / "data" / "characters" / BUILT_IN,
        tmp_path / "data" / "characters" / "ZEN",
    )


def edit(path, change):
    path.write_bytes(change(path.read_text()).encode())


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", ",image.png,\n") + "\n,,,\n",
        lambda text: text.replace(",", " , ").replace("TRUE", "true"),
    ],
    ids=["saved on Windows", "extra columns and empty rows", "spaces and letter case"],
)
def test_files_as_people_save_them_give_the_same_character(
    folder, tmp_path, tabby, change
):
    edit(folder / "Motion.csv", change)
    edit(folder / "gSetting.txt", change)
    assert load_character(tmp_path, " zen").differences(tabby) == ""


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        (
            "Motion.csv",
            lambda text: text.replace("DASH,20", "DASH,2.5"),
            r"line 5: length of DASH .* '2.5'",
        ),
        (
            "Motion.csv",
            lambda text: text.replace("DASH,20", "DASH,99999999999"),
            "beyond the limit",
        ),
        (
            "Motion.csv",
            lambda text: text.replace(",CROUCH,", ",KNEEL,"),
            "posture of CROUCH .* 'KNEEL'",
        ),
        (
            "Motion.csv",
            lambda text: text.replace(",", ";"),
            "line 1: expected at least 33 comma-separated",
        ),
        (
            "Motion.csv",
            lambda text: text[: text.index("THROW_A")],
            "56 actions, but has 24 rows",
        ),
        (
            "gSetting.txt",
            lambda text: "300,320",
            "four comma-separated numbers on line 2",
        ),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(
    folder, tmp_path, name, change, message
):
    edit(folder / name, change)
    with pytest.raises(GameError, match=message):
        load_character(tmp_path)


def test_missing_things_are_named(folder, tmp_path):
    with pytest.raises(GameError, match=r"no character 'LUD'\. It has: ZEN"):
        load_character(tmp_path, "LUD")
    with pytest.raises(GameError, match="--game"):
        load_character(None, "ZEN")
    with pytest.raises(GameError, match="no data/characters"):
        load_character(folder)
    (folder / "Motion.csv").unlink()
    with pytest.raises(GameError, match=r"Motion\.csv is missing"):
        load_character(tmp_path)


def test_a_changed_move_is_named(folder, tmp_path, tabby):
    edit(folder / "Motion.csv", lambda text: text.replace("DASH,20", "DASH,21"))
    assert load_character(tmp_path).differences(tabby) == "DASH"


def test_the_built_in_fighter_shares_no_move_with_the_games(shared_game, tabby):
    for name in ("ZEN", "GARNET", "LUD"):
        assert (
            not (np.array(load_character(shared_game, name).moves) == tabby.moves)
            .all(1)
            .any()
        )
