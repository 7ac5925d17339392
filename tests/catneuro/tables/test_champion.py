"""Tables' models in the registry, from real searches."""

import json
import re
import shutil
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from catneuro import CATNeuroRegressor
from catneuro.kinds import resume
from catneuro.runs.files import digest
from catneuro.runs.folder import existing_run
from catneuro.runs.mlflow_client import connect
from catneuro.runs.mlflow_store import Store
from catneuro.runs.tracked import Registered
from catneuro.tasks.table.config import TableConfig
from catneuro.tasks.table.kind import KIND
from catneuro_base.errors import CATNeuroError

STORED = Path(__file__).parent / "stored"
SECRET = "Ada Lovelace"
NO_TRACKING = {"enabled": False}


def houses(rows, seed=0):
    rng = np.random.default_rng(seed)
    area = rng.uniform(30, 200, rows).round(2)
    age = rng.uniform(0, 80, rows).round(2)
    price = 40 * (area - 115) * (age - 40) + rng.normal(0, 2000, rows)
    owner = [f"{SECRET} {seed}-{row}" for row in range(rows)]
    return pd.DataFrame({"owner": owner, "area": area, "age": age, "price": price})


def settings(strong):
    widths = [24, 32] if strong else [1, 1]
    return {
        "search": {"population": 4, "generations": 1, "space": {"widths": widths}},
        "training": {"epochs": 30 if strong else 2},
        "finalists": {"trials": 0, "folds": 1, "networks": 1, "refit": False},
    }


def search(frame, name, strong=False, target="price", **fields):
    frame.to_csv(f"{name}.csv", index=False)
    roles = {"targets": [target], "ignore": ["owner"] if "owner" in frame else []}
    fields = {"table": f"{name}.csv", "roles": roles, "workers": 1} | fields
    config = TableConfig.model_validate(settings(strong) | fields)
    return KIND.search(config, Path("runs", name))


def client():
    return connect(Store.choose())


def holder(name="catneuro-price"):
    return int(client().get_model_version_by_alias(name, "champion").version)


@pytest.fixture(scope="module")
def first_project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("houses")
    with chdir(folder), pytest.MonkeyPatch.context() as patch:
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        search(houses(500), "weak")
    return folder


@pytest.fixture(autouse=True)
def _in_a_copy(first_project, tmp_path, monkeypatch):
    shutil.copytree(first_project, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)


def test_a_better_model_of_a_grown_table_wins_without_the_holders_folder(capsys):
    shutil.rmtree("runs/weak")
    grown = pd.concat([houses(500), houses(200, seed=1)]).sample(frac=1, random_state=0)
    result = search(grown, "grown", strong=True, seed=5)
    rows = result["assessment"]["rows"]
    assert f"On {rows} rows that neither trained on" in capsys.readouterr().err
    assert holder() == 2

    # Half of these test rows were the holder's training rows.
    result = search(grown, "wider", test_share=0.2)
    assert result["assessment"]["rows"] > 1.5 * rows
    said = capsys.readouterr().err
    assert f"On {rows} rows that neither trained on, it is worse in RMSE" in said
    assert holder() == 2


def test_other_columns_or_other_rows_are_another_task(capsys):
    search(houses(100, seed=2), "flats")
    assert "version 1 of catneuro-price-flats" in capsys.readouterr().err
    assert holder() == 1

    weak = Registered(Path("runs/weak"), {})
    search(houses(500).rename(columns={"age": "miles"}), "cars", tracking=NO_TRACKING)
    with existing_run(Path("runs/cars")) as run:
        assert not KIND.same_task(run, weak)


def test_rows_of_groups_that_a_model_has_seen_are_no_fair_ground():
    grouped = Registered(Path("runs/weak"), {"roles.group": "street"})
    with existing_run(Path("runs/weak")) as run:
        with pytest.raises(CATNeuroError, match="--group 'street'"):
            KIND.challenge(run, grouped)
        itself = KIND.challenge(run, Registered(Path("runs/weak"), {}))
    assert not itself.won
    assert "level" in itself.reason


def test_an_estimator_is_compared_on_its_data_frame(capsys):
    frame = houses(500)
    fields = settings(strong=True)
    del fields["search"]["generations"]
    model = CATNeuroRegressor(
        generations=1,
        settings=fields | {"test_share": 0.1},
        tracking=True,
        random_state=0,
    )
    model.fit(frame[["area", "age"]], frame["price"])
    assert "It takes the alias champion from version 1" in capsys.readouterr().err


def test_the_rows_of_an_older_releases_holder_are_found_again(capsys):
    old = shutil.copytree(STORED / "2/finished", Path("runs/old"))
    about = json.loads((old / "run.json").read_text())
    about["config"]["tracking"]["enabled"] = True
    (old / "run.json").write_text(json.dumps(about))
    resume(old)
    table = pd.read_csv(STORED / "1/t.csv")
    number = table.select_dtypes(float).columns[0]
    more = table.assign(**{number: table[number] + 0.001})

    search(table, "same", target="risk")
    assert "test rows that neither trained on, and" in capsys.readouterr().err
    search(pd.concat([more, table]), "changed", target="risk")
    assert "not known which rows the holder trained on" in capsys.readouterr().err
    search(pd.concat([table, more]), "longer", target="risk", test_share=0.2)
    assert re.search(r"On \d+ rows that neither trained on", capsys.readouterr().err)


def test_mlflow_has_the_assessment_and_losses_in_the_targets_units():
    summary = json.loads(Path("runs/weak/result.json").read_text())["summary"]
    (run,) = client().search_runs(["1"], "attributes.run_name = 'weak'")
    (data,) = run.inputs.dataset_inputs
    assert data.dataset.digest == digest(Path("weak.csv"))[:8]
    metrics = run.data.metrics
    assert metrics["test_rows"] == summary["assessment"]["rows"]
    assert metrics["test_r2_low"] < metrics["test_r2"] < metrics["boosting_r2"]
    assert 0.5 < metrics["best_loss"] / metrics["test_loss"] < 2
    assert "no better than a constant guess" in run.data.tags["mlflow.note.content"]
    version = client().get_model_version("catneuro-price", "1")
    assert version.tags.keys() >= {"test_rmse", "test_r2", "weights", "search"}


def test_no_cell_of_an_unread_column_reaches_the_store():
    files = [Path("runs/mlflow.db"), *Path("runs/mlflow-artifacts").rglob("*.*")]
    assert {"rows.parquet", "model.onnx"} < {each.name for each in files}
    assert not any(SECRET.encode() in each.read_bytes() for each in files)
