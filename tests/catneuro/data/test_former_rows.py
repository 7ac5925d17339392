"""`former_rows.json` holds the row numbers and schemas that release 0.2.0 computed."""

import json
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest

from catneuro.data.dataset import build
from catneuro.data.files import read_table
from catneuro.data.recipe import first_rows
from catneuro.data.roles import Roles
from catneuro.data.rows import DataError
from catneuro.data.schema import METADATA_KEY
from catneuro.data.splits import Holdout
from catneuro.data.table import Table
from catneuro.runs.migrations.table_rows import former_episode_split, former_recipe

FORMER = json.loads((Path(__file__).parent / "former_rows.json").read_text())
HOLDOUT = Holdout(0.2, 0.1, 5, 3)


def former_table(case):
    """A table's text and its roles."""
    rng = np.random.default_rng(3)
    frame = pd.DataFrame(
        {
            "id": np.arange(60),
            "name": [f"person {row}" for row in range(60)],
            "x": rng.normal(size=60).round(3),
            "zip": rng.choice(["02134", "10001", "00501"], 60),
            "mass": rng.choice(["1 kg", "2 kg", "NA", ""], 60),
            "month": [f"{2000 + row // 12}-{row % 12 + 1:02}" for row in range(60)],
            "born": [f"13/{row % 12 + 1}/{row + 30}" for row in range(60)],
            "length": [f"{row}.5 cm" for row in range(60)],
            "count": [f"{row}" if row % 4 else f"<{row}" for row in range(60)],
            "y": rng.choice(["a", "b", "c", ""], 60, p=[0.5, 0.3, 0.15, 0.05]),
        }
    )
    roles = {"targets": ["y"]}
    if case == "copies":
        frame = pd.concat([frame, frame[:20]])
    if case == "regression":
        frame["y"] = frame["x"] * 3 + 1
        frame["x"] = frame["id"] % 3
        roles["weight"] = "x"
    if case == "group":
        frame["id"] //= 3
        roles["group"] = "id"
    if case == "time":
        roles["time"] = "born"
    return frame.to_csv(index=False), roles


def former_run(folder, case, with_model=True):
    text, roles = former_table(case)
    (folder / "t.csv").write_text(text)
    frame = read_table(folder / "t.csv", ["y"])
    if with_model:
        model = onnx.ModelProto()
        schema = json.dumps(FORMER[case]["schema"])
        onnx.helper.set_model_props(model, {METADATA_KEY: schema})
        onnx.save(model, folder / "model.onnx")
    return Table(frame, Roles(**roles), frame[:10] if case == "validation" else None)


@pytest.mark.parametrize("with_model", [True, False])
@pytest.mark.parametrize(
    "case", ["random", "copies", "regression", "group", "time", "validation"]
)
def test_a_former_run_keeps_its_rows_and_encodings(tmp_path, case, with_model):
    table = former_run(tmp_path, case, with_model)
    recipe = former_recipe(tmp_path, table, HOLDOUT, None)
    rows = first_rows(recipe.examples)
    folds = [[rows[part].tolist() for part in split] for split in recipe.splits]
    assert folds == FORMER[case]["folds"]
    former = FORMER[case]["schema"]["encoding"]["columns"]
    for column, was in zip(recipe.schema.encoding.columns, former, strict=True):
        assert (column.name, column.centre) == (was["name"], was["centre"])
        assert np.float32(column.edges).tolist() == was["edges"]
        assert (list(column.periods_s), column.codes) == (
            was["periods_s"],
            was["codes"],
        )
    assert build(table, recipe, []).rows.size == len(rows)


def test_a_former_run_whose_rows_cannot_be_found_is_refused(tmp_path):
    table = former_run(tmp_path, "random")
    with pytest.raises(DataError, match="cannot be found again"):
        former_recipe(tmp_path, table, Holdout(0.2, 0.1, 6, 3), None)


def test_a_former_fighter_keeps_its_episodes():
    split = former_episode_split(np.arange(60) // 2, HOLDOUT)
    assert [part.tolist() for part in split] == FORMER["episodes"]
