"""Files that earlier versions wrote must go on opening. Add samples of each new format; never remake old ones."""

import shutil
from pathlib import Path

import pytest

from policy.table import read_table

FORMATS = sorted((Path(__file__).parent / "stored").iterdir())


@pytest.fixture(params=FORMATS, ids=lambda folder: folder.name)
def stored(request):
    return shutil.copytree(request.param, Path("stored"))


def test_a_stored_model_plays_as_it_did(stored, catneuro):
    assert catneuro("play", stored / "model.onnx", "--opponent", "random", "--rounds", 20, "--json").json["wins"] == 20


def test_a_stored_log_replays(stored, catneuro):
    result = catneuro("replay", stored / "match.parquet", "--check", "--json").json
    assert (len(result["rounds"]), result["difference"]) == (1, None)


def test_a_stored_table_opens_whole(stored):
    table = read_table(stored / "searching" / "table.parquet")
    assert (len(table), table.matchup.character.name, table.critic.hidden) == (2000, "TABBY", (4,))


@pytest.mark.parametrize("stage", ["learning", "searching"])
def test_a_stored_run_resumes(stored, catneuro, stage):
    assert catneuro("resume", stored / stage, "--json").json["generations"] == 2
