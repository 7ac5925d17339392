"""A match that ends without closing its log keeps every finished round."""

import dataclasses
import os
import signal
import subprocess
import sys

import numpy as np
import pytest

from fightingice_bridge import log_journal
from fightingice_bridge.game.errors import GameError
from fightingice_bridge.match_log import read_rounds, write_log
from fightingice_bridge.rounds import Round
from tests.fightingice_bridge.client.fake_game import HOST, SPARRING, FakeGame

# A real match, whose process kills itself when it is told of its second round.
KILLED_MATCH = """
import os, signal, sys
from pathlib import Path
from fightingice_bridge.client.matches import RealMatch, play_connected
from fightingice_bridge.controller import Controller

model, opponent, host, port, log = sys.argv[1:]
told = []

def on_round(result):
    told.append(result)
    if len(told) == 2:
        os.kill(os.getpid(), signal.SIGKILL)

match = RealMatch(Controller(model), opponent, 3, "p1")
play_connected(match, host, int(port), log=Path(log), on_round=on_round)
"""


@pytest.fixture(scope="module")
def rounds(tabby):
    keys = np.random.default_rng(0).integers(128, size=(3, 40, 2))
    return [Round.from_keys((tabby, tabby), "7.1", 400, each) for each in keys]


@pytest.fixture
def journals(rounds, tmp_path):
    """What the log's path holds after each round, while the match goes on."""
    contents = []

    def played():
        for each in rounds:
            yield each
            contents.append((tmp_path / "log").read_bytes())

    write_log(tmp_path / "log", played())
    assert [path.name for path in tmp_path.iterdir()] == ["log"]
    assert (tmp_path / "log").read_bytes().startswith(b"PAR1")
    return contents


def read(content, folder):
    (folder / "left").write_bytes(content)
    return list(read_rounds(folder / "left"))


def test_the_log_can_be_read_after_each_round(rounds, journals, tmp_path):
    for count, content in enumerate(journals, 1):
        kept = read(content, tmp_path)
        np.testing.assert_equal([*map(vars, kept)], [*map(vars, rounds[:count])])


def test_a_round_that_was_cut_short_costs_no_other(journals, tmp_path):
    for length in range(len(journals[1]), len(journals[2]), 97):
        assert len(read(journals[2][:length], tmp_path)) == 2
    with pytest.raises(GameError, match="no finished round"):
        read(journals[0][:-1], tmp_path)


def test_a_damaged_or_newer_journal_is_refused(journals, tmp_path):
    start = len(log_journal.MAGIC)
    for place, cause in [
        (start, "Upgrade"),
        (start + 8, "size"),
        (start + 12, "damaged"),
    ]:
        content = journals[0][:place] + b"\x7f" * 4 + journals[0][place + 4 :]
        with pytest.raises(GameError, match=cause):
            read(content, tmp_path)


@pytest.mark.skipif(os.name != "posix", reason="it needs SIGKILL")
def test_a_killed_real_match_keeps_the_rounds_that_it_reported(
    make_model, tabby, tmp_path
):
    model = make_model(dataclasses.replace(tabby, name="ZEN"))
    with FakeGame(rounds_per_game=3) as game:
        given = [model, SPARRING, HOST, str(game.port), tmp_path / "log"]
        ended = subprocess.run(
            [sys.executable, "-c", KILLED_MATCH, *given], timeout=300
        )
    assert ended.returncode == -signal.SIGKILL
    kept = [each.final_hp().tolist() for each in read_rounds(tmp_path / "log")]
    assert kept == [each["hps"] for each in game.rounds[:2]]
