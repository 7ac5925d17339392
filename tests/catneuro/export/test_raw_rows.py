"""The command, `load`, the estimator and the served model must agree on raw rows."""

import decimal
import json
import os
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from typer.testing import CliRunner

from catneuro import CATNeuroClassifier, load
from catneuro.cli.app import app
from catneuro.data.dataset import prepare
from catneuro.data.drift import DriftWarning
from catneuro.data.frames import as_frame
from catneuro.data.raw_rows import RowReader
from catneuro.data.roles import Roles
from catneuro.data.rows import DataError
from catneuro.data.splits import Holdout
from catneuro.export.runtime import session_of
from catneuro.export.served import save_served_model

pytestmark = pytest.mark.filterwarnings("ignore::catneuro.data.drift.DriftWarning")

ROWS = 300
SMALL = {
    "search": {"population": 4, "keep_best": 2, "space": {"widths": [8, 16]}},
    "finalists": {"count": 1, "trials": 1, "epochs": 20, "folds": 1, "networks": 1},
    "roles": {"missing": ["-999"]},
}
# Each is the first of them, respelt, but for the cells that are said to differ.
USUAL = {
    "rent": "1.250,50 €",
    "age": 41,
    "plan": "basic",
    "store": "001",
    "region": "NA",
    "joined": "03/02/2021",
    "opens": "08:30",
    "active": True,
    "dose": "12.5",
}
RESPELT = [
    {},
    {"plan": "Basic", "store": 1, "active": "TRUE", "rent": 1250.5},
    {"plan": " basic", "store": 1.0, "active": 1.0, "joined": "2021-02-03"},
    {"age": "41", "dose": 12.5, "opens": "8:30 am", "joined": "3 Feb 21"},
]
DIFFERENT = [
    {"plan": None},
    {"store": None},
    {"region": None},
    {"age": None},
    {"dose": "<5"},
    {"dose": "unknown"},
    {"plan": "gold", "joined": "25/12/2021", "rent": "1.900,00 €"},
    {"active": False, "opens": None},
]
RECORDS = [USUAL | changes for changes in RESPELT + DIFFERENT + [{"age": -999}]]


def customers():
    rng = np.random.default_rng(0)
    days = pd.to_datetime(rng.integers(18_000, 19_000, ROWS), unit="D")
    doses = [f"{each:.1f}" for each in rng.uniform(5, 50, ROWS)]
    return pd.DataFrame(
        {
            "rent": [f"1.{each},50 €" for each in rng.integers(100, 999, ROWS)],
            "age": np.r_[-999, rng.integers(18, 80, ROWS - 1)],
            "plan": rng.choice(["basic", "plus", None], ROWS),
            "store": rng.choice(["001", "002", "017"], ROWS),
            "region": rng.choice(["NA", "EU", None], ROWS),
            "joined": days.strftime("%d/%m/%Y"),
            "opens": rng.choice(["07:00", "08:30", "10:15"], ROWS),
            "active": rng.random(ROWS) < 0.5,
            "dose": ["<5", "unknown"] * 30 + doses[60:],
        }
    )


@pytest.fixture(scope="module")
def fitted():
    table = customers()
    labels = np.where(table["plan"].isna() ^ (table["store"] == "001"), "yes", "no")
    estimator = CATNeuroClassifier(
        generations=1,
        categorical=["active"],
        settings=SMALL | {"screen_columns": False},
        random_state=0,
    )
    return estimator.fit(table, labels)


@pytest.fixture(scope="module")
def model_file(fitted, tmp_path_factory):
    return fitted.export(tmp_path_factory.mktemp("served") / "model.onnx")


@pytest.fixture(scope="module")
def post(model_file):
    """Sends a request to `mlflow models serve` on the loopback address."""
    folder = model_file.with_name("logged")
    save_served_model(model_file, folder)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "mlflow", "models", "serve", "-m", folder]
    command += ["--env-manager", "local", "-h", "127.0.0.1", "-p", str(port)]
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "MLFLOW_DISABLE_TELEMETRY": "true",
    }
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def send(body):
        request = urllib.request.Request(
            f"http://127.0.0.1:{port}/invocations",
            json.dumps(body).encode(),
            {"Content-Type": "application/json"},
        )
        with direct.open(request) as response:
            return json.load(response)["predictions"]

    with subprocess.Popen(
        command, env=environment, cwd=folder.parent, start_new_session=True
    ) as server:
        try:
            while not is_listening(port):
                assert server.poll() is None
                time.sleep(0.1)
            yield send
        finally:
            os.killpg(server.pid, 9)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_every_way_to_predict_gives_the_same_alone_and_together(
    fitted, model_file, post, tmp_path
):
    model = load(model_file)

    def by_command(records):
        pd.DataFrame(records, dtype=object).to_csv(tmp_path / "new.csv", index=False)
        arguments = ["predict", str(model_file), str(tmp_path / "new.csv"), "--json"]
        answer = json.loads(CliRunner().invoke(app, arguments).stdout)
        return np.column_stack([answer["probability_no"], answer["probability_yes"]])

    def by_columns(records):
        return {name: [record[name] for record in records] for name in USUAL}

    def split(records):
        return {
            "columns": list(USUAL),
            "data": [list(each.values()) for each in records],
        }

    def served(key, shape=list):
        return lambda records: post({key: shape(records)})["probabilities"]

    ways = {
        "command": by_command,
        "records": model.predict_proba,
        "frame": lambda records: model.predict_proba(pd.DataFrame(records)),
        "estimator": lambda records: fitted.predict_proba(pd.DataFrame(records)),
        "served records": served("dataframe_records"),
        "served split": served("dataframe_split", split),
        "served columns": served("inputs", by_columns),
        "served inputs": served("inputs"),
        "served instances": served("instances"),
    }
    expected = model.predict_proba(RECORDS)
    for name, way in ways.items():
        alone = np.vstack([way([record]) for record in RECORDS])
        np.testing.assert_allclose(alone, expected, atol=1e-7, err_msg=name)
        for times in (1, 3):  # a few rows are read otherwise than many
            together = way(RECORDS * times)
            wanted = np.tile(expected, (times, 1))
            np.testing.assert_allclose(together, wanted, atol=1e-7, err_msg=name)

    assert (expected[: len(RESPELT)] == expected[0]).all()
    assert len(np.unique(expected[:, 0])) == 1 + len(DIFFERENT)
    labels = post({"dataframe_records": RECORDS})["label"]
    assert labels == model.predict(RECORDS).tolist() == fitted.predict(RECORDS).tolist()


def test_the_served_model_refuses_what_predict_refuses(post):
    with pytest.raises(urllib.error.HTTPError) as refusal:
        post({"dataframe_records": [USUAL | {"joined": 20220201}]})
    assert refusal.value.code == 400
    assert "'joined' is not a date" in json.load(refusal.value)["message"]


def test_bare_onnx_runtime_needs_only_what_the_manual_says(model_file):
    cells = {"rent": 1250.5, "age": 41.0, "plan": "basic", "store": "001"}
    cells |= {"region": "NA", "joined": 1612310400.0, "opens": 30_600.0}
    cells |= {"active": "True", "dose": np.nan, "dose (word)": "<5"}
    feed = {name: np.array([cell]) for name, cell in cells.items()}
    _, probabilities = session_of(model_file.read_bytes()).run(None, feed)
    expected = load(model_file).predict_proba(USUAL | {"dose": "<5"})
    np.testing.assert_allclose(probabilities, expected, atol=1e-6)


def test_a_model_says_once_which_columns_are_unlike_its_training(model_file):
    model = load(model_file)
    odd = customers().assign(rent=None, plan="ann@example.org", age=4100, region="")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", DriftWarning)
        model.predict(customers())
        model.predict(USUAL | {"plan": None, "dose": None})
        assert not caught
        model.predict(odd)
        model.predict(odd)
    assert [str(each.message) for each in caught] == [
        "Wholly empty: 'rent', 'region'. Far outside the training range: 'age'. Mostly"
        " unknown categories: 'plan'. These predictions may be poor."
    ]
    assert caught[0].filename == __file__
    assert model.unknown_categories(odd) == []
    assert model.unknown_categories(RECORDS) == [
        "In 'plan', 1 of 13 rows have a category that training saw too little or"
        " nothing of, such as 'gold'."
    ]


@pytest.mark.parametrize("labels", [[2019, 2020, 2021], [0, 1, 2], [2, 0, 1]])
def test_columns_named_by_numbers_are_matched_by_name(labels):
    frame = pd.DataFrame(np.random.default_rng(0).random((40, 3)), columns=labels)
    training = as_frame(frame).assign(y=np.arange(40) % 2)
    schema = prepare(training, Roles(targets=["y"]), Holdout(0.2, 0, 0)).schema
    reader = RowReader(schema)
    for same in (frame.iloc[:, ::-1], frame.sort_index(axis=1), frame.to_numpy()):
        np.testing.assert_array_equal(reader.read(same).matrix, frame.T)
        np.testing.assert_array_equal(reader.read(same[:1]).matrix, frame[:1].T)
    if 2019 in labels:
        with pytest.raises(DataError, match="no column '2019'"):
            reader.read(frame.rename(columns={2019: 2022}))


def typed_table():
    """A column of each type that pandas and Arrow have, each with a gap."""
    counts = np.arange(40) % 7
    stamps = pd.Series(pd.to_datetime(counts * 100_000 + 1.7e9, unit="s"))
    columns = {
        "float32": np.float32(counts / 3),
        "integer": pd.array(counts, "Int64"),
        "boolean": pd.array(counts > 3, "boolean"),
        "objects": pd.Series(counts > 3, dtype=object),
        "category": pd.Categorical(counts),
        "decimal": [decimal.Decimal(int(each)) / 4 for each in counts],
        "stamp": stamps,
        "zoned": stamps.dt.tz_localize("Asia/Tokyo"),
        "day": stamps.dt.date,
        "time": stamps.dt.time,
        "period": stamps.dt.to_period("D"),
        "duration": stamps - stamps[0],
    }
    frame = pd.DataFrame(columns).where(pd.Series(np.arange(40) != 5), axis=0)
    for name in ("integer", "boolean", "decimal", "zoned", "day", "time", "duration"):
        cells = pa.array(frame[name], from_pandas=True)
        frame[f"arrow {name}"] = pd.arrays.ArrowExtensionArray(cells)
    return frame


def test_cells_of_every_type_are_read_alike_in_few_rows_and_in_many():
    frame = typed_table()
    training = frame.assign(y=np.arange(40) % 2)
    schema = prepare(training, Roles(targets=["y"]), Holdout(0.2, 0, 0)).schema
    kinds = {"boolean": "boolean", "objects": "boolean", "category": "category"}
    kinds |= dict.fromkeys(("stamp", "zoned", "day", "period"), "date") | {
        "time": "time"
    }
    assert schema.kinds == {
        name: kinds.get(name.split()[-1], "number") for name in frame
    }
    reader = RowReader(schema)
    many = reader.read(frame).matrix
    assert np.isnan(many).sum() == len(many) - 1
    np.testing.assert_array_equal(reader.read(frame[:9]).matrix, many[:, :9])
    np.testing.assert_array_equal(reader.read(frame[5:6]).matrix, many[:, 5:6])
    np.testing.assert_array_equal(
        reader.read(frame[:9].to_dict("records")).matrix, many[:, :9]
    )
