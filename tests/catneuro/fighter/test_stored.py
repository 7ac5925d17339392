"""Files that earlier versions wrote must go on opening.

Add samples of each new format; never remake old ones.
"""

import shutil
from pathlib import Path

import pytest

from policy.table import read_table

STORED = Path(__file__).parent / "stored"


def samples(name):
    return sorted(
        path.relative_to(STORED).as_posix() for path in STORED.glob(f"*/{name}")
    )


@pytest.fixture
def stored():
    copy = shutil.copytree(STORED, Path("stored"))
    # Both runs have the same table, which is stored once.
    shutil.copy(copy / "3/tuning/table.parquet", copy / "3/searching")
    return copy


@pytest.mark.parametrize("sample", samples("model.onnx"))
def test_a_stored_model_plays_as_it_did(stored, sample, catneuro):
    assert (
        catneuro(
            "play", stored / sample, "--opponent", "random", "--rounds", 20, "--json"
        ).json["wins"]
        == 20
    )


@pytest.mark.parametrize("sample", samples("match.parquet"))
def test_a_stored_log_replays(stored, sample, catneuro):
    result = catneuro("replay", stored / sample, "--check", "--json").json
    assert (len(result["rounds"]), result["difference"]) == (1, None)


@pytest.mark.parametrize("sample", samples("*/table.parquet"))
def test_a_stored_table_opens_whole(stored, sample):
    table = read_table(stored / sample)
    assert (len(table), table.matchup.character.name, table.critic.hidden) == (
        2000,
        "TABBY",
        (4,),
    )


@pytest.mark.parametrize("sample", samples("*/run.json"))
def test_a_stored_run_is_reported_and_resumes(stored, sample, catneuro):
    run = (stored / sample).parent
    assert not catneuro("report", run, "--json").json["runs"][0]["finished"]
    assert catneuro("resume", run, "--json").json["generations"] == 2


def test_a_stored_learning_goes_on_to_its_table(stored, catneuro):
    result = catneuro("resume", stored / "2/learn/table-learning", "--json").json
    assert len(read_table(stored / "2/learn/table.parquet")) == result["rows"] == 2000
