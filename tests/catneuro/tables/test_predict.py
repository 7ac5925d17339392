"""`catneuro predict`, with a stored model of the columns in `stored/1/t.csv`."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from catneuro import load
from catneuro.cli.app import app
from catneuro.data.rows import DataError
from catneuro.runs.errors import RunError
from catneuro.runs.migrations.table_files import former_frame
from catneuro.tasks.table.config import TableConfig
from catneuro.tasks.table.files import read_frame

STORED = Path(__file__).parent / "stored/1"
TABLE = pd.read_csv(STORED / "t.csv").drop(columns="risk")[:6]
IDS = ["007", "=1+1", "-5", " @cmd", "a\r=2", "+49 30"]


@pytest.fixture(autouse=True)
def _users_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(STORED / "finished/model.onnx", "model.onnx")
    table = TABLE.assign(**{"id": IDS, "row": list("abcdef"), "=A1": ""})
    table.to_csv("new.csv", index=False, quoting=1)


def predict(*arguments):
    ended = CliRunner().invoke(
        app, ["predict", "model.onnx", *arguments], catch_exceptions=False
    )
    assert ended.exit_code == 0, ended.output
    return ended


def labels():
    return load("model.onnx").predict(TABLE).tolist()


def test_each_result_has_the_number_of_its_row():
    lines = TABLE.to_csv(index=False).splitlines(keepends=True)
    Path("gaps.csv").write_text("".join([*lines[:3], ",,\n\n", *lines[3:]]))
    result = pd.read_csv(io.StringIO(predict("gaps.csv").stdout))
    assert result.columns[0] == "prediction"
    assert result["row"].tolist() == [2, 3, 6, 7, 8, 9]
    assert result["prediction"].str.lstrip("'").tolist() == labels()


def test_kept_columns_come_as_the_file_has_them():
    keep = ["--keep", "ID", "--keep", "row", "--keep", "ID"]
    result = json.loads(predict("new.csv", *keep, "--json").stdout)
    assert list(result)[-3:] == ["row", "id", "input_row"]
    assert result["id"] == IDS
    assert result["input_row"] == list("abcdef")
    with pytest.raises(DataError, match="no column 'name'"):
        predict("new.csv", "--keep", "name")


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("p.csv", pd.read_csv),
        ("p.csv.gz", pd.read_csv),
        ("p.TSV", lambda path: pd.read_csv(path, sep="\t")),
        ("p.json", pd.read_json),
        ("p.jsonl", lambda path: pd.read_json(path, lines=True)),
        ("more/p.PARQUET", pd.read_parquet),
        ("p.feather", pd.read_feather),
    ],
)
def test_the_suffix_gives_the_format(name, read):
    predict("new.csv", "--out", name, "--keep", "id")
    result = read(name)
    assert result["row"].tolist() == [2, 3, 4, 5, 6, 7]
    np.testing.assert_allclose(
        result.filter(like="probability_"),
        load("model.onnx").predict_proba(TABLE),
        atol=1e-6,
    )


@pytest.mark.parametrize("name", ["p.xlsx", "p.html", "p.parquet.gz"])
def test_any_other_suffix_is_refused(name):
    with pytest.raises(RunError, match="cannot be written as"):
        predict("new.csv", "--out", name)
    assert not Path(name).exists()


def test_no_cell_and_no_name_is_a_formula():
    predict("new.csv", "--out", "p.csv", "--keep", "id", "--keep", "=A1")
    result = pd.read_csv("p.csv", dtype=str)
    assert result.columns[-1] == "'=A1"
    assert result["id"].tolist() == ["007", "'=1+1", "-5", "' @cmd", "a\n=2", "'+49 30"]


def test_the_same_command_may_run_again_but_replaces_nothing_else():
    predict("new.csv", "--out", "p.csv")
    TABLE[:2].to_csv("new.csv", index=False)
    predict("new.csv", "--out", "p.csv")
    assert len(pd.read_csv("p.csv")) == 2

    shutil.copy("new.csv", "other.csv")
    shutil.copy("p.csv", "copy.csv")
    predict("new.csv", "--out", "edited.csv")
    Path("edited.csv").write_text(Path("edited.csv").read_text() + "checked\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    for table, out in [
        ("other.csv", "p.csv"),
        ("new.csv", "copy.csv"),
        ("new.csv", "edited.csv"),
        ("new.csv", "new.csv"),
    ]:
        with pytest.raises(RunError, match="already exists"):
            predict(table, "--out", out)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_file_without_a_header_has_the_training_tables_columns():
    TABLE.to_csv("bare.csv", index=False, header=False)
    assert json.loads(predict("bare.csv", "--json").stdout)["prediction"] == labels()
    TABLE.assign(more=1).to_csv("bare.csv", index=False, header=False)
    with pytest.raises(DataError, match="seems to have no header"):
        predict("bare.csv")


def test_a_search_on_a_file_without_a_header_is_told_the_names():
    TABLE.to_csv("bare.csv", index=False, header=False)
    with pytest.raises(DataError, match=r"no header.*--target x\d"):
        read_frame(TableConfig(roles={"targets": ["risk"]}), Path("bare.csv"))
    assert (
        len(read_frame(TableConfig(roles={"targets": ["x1"]}), Path("bare.csv"))) == 6
    )


def test_a_run_of_an_earlier_release_keeps_the_rows_that_it_had():
    rows = "".join(f"a,{row},{2 * row},\n" for row in range(1, 21))
    Path("t.csv").write_text(
        f"Title\nshop,n,y,\nname,count,sum,\n\n{rows}Alle,210,420,\n"
    )
    former = former_frame(Path("t.csv"), ["y"], "utf-8")
    assert list(former) == ["shop", "n", "y"]
    assert former.index.tolist() == [3, *range(5, 26)]
    now = read_frame(TableConfig(roles={"targets": ["y"]}), Path("t.csv"))
    assert now.index.tolist() == list(range(5, 25))
