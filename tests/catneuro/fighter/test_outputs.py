"""What the fighter's commands write is kept, and is written over nothing else."""

import os
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from fightingice_bridge.game.errors import GameError
from fightingice_bridge.match_log import read_rounds, write_log
from fightingice_bridge.rounds import Round


def count_rounds(log):
    try:
        return sum(1 for _ in read_rounds(log))
    except GameError:
        return 0


@pytest.mark.skipif(os.name != "posix", reason="it needs SIGHUP")
def test_a_closed_terminal_leaves_the_finished_rounds(catneuro, start, model_file):
    options = ["--opponent", "idle", "--rounds", 100_000, "--workers", 1]
    match = start("play", model_file, *options, "--log", "log", cwd=Path.cwd())
    while (finished := count_rounds(Path("log"))) < 2:
        assert match.poll() is None, match.stderr.read()
        time.sleep(0.1)
    match.send_signal(signal.SIGHUP)
    assert match.wait() != 0
    checked = catneuro("replay", "log", "--check", "--json").json
    assert len(checked["rounds"]) >= finished


def test_no_output_replaces_a_file_of_the_users(catneuro, model_file, tabby):
    keys = np.zeros((8, 2), int)
    write_log(Path("log"), [Round.from_keys((tabby, tabby), "7.1", 400, keys)])
    Image.new("P", (4, 4)).save("holiday.gif")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    for taken in before:
        for command in (
            ["replay", "log", "--gif"],
            ["play", model_file, "--log"],
            ["exploit", model_file, "--out"],
            ["bundle", model_file, "--out"],
            ["learn", "--out"],
        ):
            ended = catneuro(*command, taken)
            assert ended.status == 2
            assert "already exists" in ended.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
    for _ in range(2):
        assert catneuro("replay", "log", "--gif", "round.gif").status == 0
