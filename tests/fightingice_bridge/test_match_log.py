import dataclasses

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from fightingice_bridge import match_log
from fightingice_bridge.animation import draw_state, write_gif
from fightingice_bridge.arena import BuiltIn
from fightingice_bridge.game.errors import GameError
from fightingice_bridge.match_log import read_rounds, write_log
from fightingice_bridge.matches import Match
from fightingice_bridge.rounds import PLAYER_FIELDS, UNKNOWN_KEY, Round


@pytest.fixture(scope="module")
def group(tabby):
    return next(
        Match((BuiltIn.LOOK_AHEAD, BuiltIn.RANDOM), (tabby, tabby), "7.1").groups(
            2, "both", 1
        )
    )


@pytest.fixture
def played(group):
    return list(group.rounds())


def test_a_log_gives_back_its_rounds(group, played, tmp_path):
    write_log(tmp_path / "log", played)
    for before, after in zip(played, read_rounds(tmp_path / "log"), strict=True):
        np.testing.assert_equal(vars(after), vars(before))
    assert [each.our_side for each in played] == [0, 1]
    assert (played[0].projectiles[..., 0] >= 0).any()
    last = pd.read_parquet(tmp_path / "log").groupby("round").last()
    assert (
        (last.p1_hp.clip(0) - last.p2_hp.clip(0)) * [1, -1]
    ).tolist() == group.hp_differences.tolist()
    assert {
        f"p{n}_{field}"
        for n in (1, 2)
        for field in ("action", "last_hit_frame", "energy", "key")
    } < set(last)


def test_an_interrupted_log_keeps_its_finished_rounds(played, tmp_path):
    def rounds():
        yield played[0]
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_log(tmp_path / "log", rounds())
    assert len(list(read_rounds(tmp_path / "log"))) == 1


@pytest.mark.parametrize("unknown", [[], [1], [0, 1]])
def test_the_check_finds_one_wrong_field_whatever_keys_are_known(played, unknown):
    first = played[0]
    first.keys[:, unknown] = UNKNOWN_KEY
    assert first.first_difference() is None
    first.players[301, 1, PLAYER_FIELDS.index("energy")] += 1
    assert first.first_difference().startswith("after frame 300, P2 energy is ")


def test_the_check_tells_the_two_versions_apart(played):
    assert dataclasses.replace(played[0], rules="7.0").first_difference() is not None


def test_other_files_are_refused(played, tmp_path, monkeypatch):
    (tmp_path / "text").write_text("hello")
    pd.DataFrame({"a": [1]}).to_parquet(tmp_path / "table")
    np.savez(tmp_path / "arrays.npz", a=[1])
    for name in ("text", "table", "arrays.npz"):
        with pytest.raises(GameError, match="neither a match log nor a trace"):
            list(read_rounds(tmp_path / name))
    played[0].players[5, 0, PLAYER_FIELDS.index("action")] = 99
    write_log(tmp_path / "log", played)
    with pytest.raises(GameError, match="out of range"):
        list(read_rounds(tmp_path / "log"))
    monkeypatch.setattr(match_log, "FORMAT_VERSION", 0)
    with pytest.raises(GameError, match=r"format 1.*Upgrade"):
        list(read_rounds(tmp_path / "log"))


def test_a_gif_lasts_as_long_as_its_round(tabby, played, tmp_path):
    write_gif(
        Round.from_keys((tabby, tabby), "7.1", 400, played[0].keys[:240]),
        tmp_path / "round.gif",
    )
    with Image.open(tmp_path / "round.gif") as gif:
        durations = [
            gif.seek(index) or gif.info["duration"] for index in range(gif.n_frames)
        ]
    assert len(durations) > 40
    assert sum(durations) == 4000 + 1500


def test_players_names_are_logged_and_drawn_and_may_be_absent(tabby, tmp_path):
    match = Match((BuiltIn.LOOK_AHEAD, BuiltIn.RANDOM), (tabby, tabby), "7.1")
    (played,) = next(match.groups(1, "p2", 0)).rounds()
    names = [played.player_names, ("long " * 99, "\x1b[2J"), None]
    variants = [dataclasses.replace(played, player_names=each) for each in names]
    write_log(tmp_path / "log", variants)
    logged = list(read_rounds(tmp_path / "log"))
    assert [each.player_names for each in logged] == names
    titles = [each.title(1) for each in logged]
    assert titles == ["look-ahead (TABBY)", "[2J (TABBY)", "TABBY"]
    assert len({draw_state(each, 0, 0).tobytes() for each in logged}) == 3
