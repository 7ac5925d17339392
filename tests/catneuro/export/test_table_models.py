import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
from scipy.special import softmax

from catneuro import load
from catneuro.data.dataset import prepare
from catneuro.data.roles import Roles
from catneuro.data.rows import DataError
from catneuro.data.splits import Holdout
from catneuro.export.encoder import encoded, inputs_of
from catneuro.export.float_form import describe_float_inputs
from catneuro.export.onnx_graph import to_onnx
from catneuro.export.runtime import session_of
from catneuro.export.table_graph import table_onnx
from catneuro.export.table_model import TableModel
from catneuro.genome.perceptron import mlp
from catneuro.network.network import Network
from catneuro.network.values import Input
from catneuro.network.weights import initial_weights
from catneuro.ops.activation import Activate
from catneuro.ops.dense import Linear
from catneuro.ops.embed import Embed
from catneuro.runs.verify import torch_outputs

ROWS = 300
RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "numbers": np.r_[
            np.inf, -np.inf, np.nan, 1e200, RNG.lognormal(0, 2, ROWS - 4)
        ],  # names that the graph uses too
        "label": RNG.choice(["a", " b", "ü", None], ROWS),
        "_v1": 1e10 + RNG.normal(size=ROWS),
        "when": pd.to_datetime(
            np.r_[np.nan, RNG.integers(1.6e9, 1.7e9, ROWS - 1)], unit="s"
        ),
        "flag": RNG.random(ROWS) < 0.5,
        "code": pd.Categorical(RNG.integers(3, size=ROWS)),
    }
)
TARGETS = {
    "text": {"y": RNG.choice(["x", "y", "z"], ROWS)},
    "whole": {"y": RNG.choice([-1, 7], ROWS)},
    "boolean": {"y": RNG.random(ROWS) < 0.5},
    "value": {"y": RNG.normal(1e9, 3, ROWS)},
    "values": {"y": RNG.normal(size=ROWS), "z": RNG.normal(5, 100, ROWS)},
}


def untrained(kind="text"):
    """A schema, a random network that reads every input, and what PyTorch makes of the
    table's rows, in order.
    """
    roles = Roles(targets=list(TARGETS[kind]), group="group")
    dataset = prepare(
        X.assign(**TARGETS[kind], group=np.arange(ROWS)), roles, Holdout(0.2, 0, 0)
    )
    dataset = replace(dataset, rows=encoded(dataset.schema.encoding, dataset.rows))
    _, bins, kinds = (inputs := inputs_of(dataset.schema.encoding))
    target = dataset.schema.target
    ops = (
        Embed("b", ("bins",), 2, bins.levels, 1),
        Embed("c", ("categories",), 2, kinds.levels),
        Linear("h", ("numbers", "b", "c"), 9),
        Activate("a", ("h",), "elu"),
        Linear("output", ("a",), target.outputs),
    )
    network = Network(inputs, ops)
    weights = {
        name: 2 * w
        for name, w in initial_weights(network, np.random.default_rng(0)).items()
    }
    outputs = torch_outputs(network, weights, dataset.rows)[dataset.recipe.examples]
    expected = (
        softmax(outputs, 1)
        if target.classes
        else (outputs * np.array(target.scales) + target.centres).squeeze()
    )
    return (dataset.schema, network, weights), expected


@pytest.fixture(scope="module")
def model():
    return TableModel(table_onnx(*untrained()[0]))


def plain_feed(frame):
    texts = {
        name: frame[name].astype(object).fillna("").map(str).to_numpy(object)
        for name in ("label", "code")
    }
    when = (frame["when"] - pd.Timestamp(0)).dt.total_seconds().to_numpy()
    return (
        texts
        | {"when": when}
        | {name: frame[name].to_numpy(float) for name in ("numbers", "_v1", "flag")}
    )


@pytest.mark.parametrize("kind", TARGETS)
def test_plain_onnx_runtime_takes_raw_columns_and_gives_labels_or_units(kind):
    parts, expected = untrained(kind)
    content = table_onnx(*parts)
    onnx.checker.check_model(content, full_check=True)
    for rows in (1, 17, ROWS):
        outputs = session_of(content).run(None, plain_feed(X[:rows]))
        np.testing.assert_allclose(
            outputs[-1], expected[:rows], rtol=0, atol=1e-4 * max(np.ptp(expected), 1)
        )
    if classes := parts[0].target.classes:
        assert outputs[0].tolist() == [classes[at] for at in expected.argmax(1)]
        assert set(classes) == set(TARGETS[kind]["y"])
    assert TableModel(content).predict(X).tolist() == outputs[0].tolist()


def test_the_float_form_has_no_text_and_its_description_is_enough():
    parts, expected = untrained()
    content = table_onnx(*parts, float_inputs=True)
    feed = plain_feed(X)
    graph = onnx.load_from_string(content).graph
    assert not any(node.domain for node in graph.node)
    assert onnx.TensorProto.STRING not in {
        tensor.data_type for tensor in graph.initializer
    }
    columns = [
        (
            [each["codes"].get(cell, each["other"]) for cell in feed[each["name"]]]
            if "codes" in each
            else np.clip(feed[each["name"]] - each["subtract"], -1e38, 1e38)
        )
        for each in describe_float_inputs(parts[0])["columns"]
    ]
    labels, probabilities = session_of(content).run(
        None, {"input": np.column_stack(columns).astype("f4")}
    )
    np.testing.assert_allclose(probabilities, expected, atol=1e-4)
    assert labels.tolist() == expected.argmax(1).tolist()
    np.testing.assert_allclose(
        TableModel(content).predict_proba(X), expected, atol=1e-4
    )


def test_the_file_holds_no_more_fitted_numbers_than_are_counted():
    (schema, network, weights), _ = untrained()
    tensors = onnx.load_from_string(
        table_onnx(schema, network, weights)
    ).graph.initializer
    stored = sum(
        np.prod(each.dims)
        for each in tensors
        if each.dims and each.data_type == onnx.TensorProto.FLOAT
    )
    # the dates' periods and the tables' sizes
    assert network.weight_count <= stored <= network.weight_count + 20


@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
def test_dates_cast_straight_to_doubles_are_not_misread(model, unit):
    session = session_of(model.content)
    cast = X["when"].dt.as_unit(unit).to_numpy().view(np.int64).astype(float)
    np.testing.assert_allclose(
        session.run(None, plain_feed(X) | {"when": cast})[1],
        model.predict_proba(X),
        atol=1e-3,
    )


def test_columns_may_be_reordered_extra_respelt_or_text_but_not_missing(model):
    expected = model.predict_proba(X)
    for same in (
        X.iloc[:, ::-1].assign(extra="x"),
        X.rename(columns=str.upper),
        X.astype("string"),
        X.to_numpy(),
    ):
        np.testing.assert_allclose(model.predict_proba(same), expected, atol=1e-6)
    with pytest.raises(DataError, match="no column 'when', 'flag'"):
        model.predict(X.drop(columns=["when", "flag"]))
    with pytest.raises(
        DataError, match="'heavy' in row 0 of the column 'numbers' is not a number"
    ):
        model.predict(X.assign(numbers="heavy"))
    assert model.predict_proba(X[:0]).shape == (0, 3)


def test_a_row_does_not_depend_on_its_neighbours(model):
    alone = np.vstack([model.predict_proba(X[at : at + 1]) for at in range(20)])
    assert np.array_equal(alone, model.predict_proba(X)[:20])


def test_new_categories_are_all_one_unknown(model):
    new, newer, known = (
        model.predict_proba(X.assign(label=each)) for each in ("new", "newer", "a")
    )
    assert np.array_equal(new, newer)
    assert np.abs(new - known).max() > 1e-3


def test_loading_needs_no_torch_and_names_a_wrong_file(model, tmp_path):
    (tmp_path / "model.onnx").write_bytes(model.content)
    script = (
        "import sys, catneuro; print(catneuro.load(sys.argv[1]).columns[0], {'torch',"
        " 'numba'} & set(sys.modules))"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True)
        == "numbers set()\n"
    )
    other = mlp([Input("x", (1,))], [], 1)
    for content, cause in (
        (b"junk", "not an ONNX model"),
        (to_onnx(other, initial_weights(other, RNG), {}), "of a table"),
    ):
        (tmp_path / "model.onnx").write_bytes(content)
        with pytest.raises(DataError, match=cause):
            load(tmp_path / "model.onnx")


def test_the_float_form_of_a_run_is_exported_without_pytorch(tmp_path):
    run = Path(__file__).parents[1] / "tables/stored/3/finished"
    program = f"""
import sys
from pathlib import Path
from catneuro.exports import export_member
export_member(Path({str(run)!r}), Path({str(tmp_path / "m.onnx")!r}), float_inputs=True)
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)
    assert load(tmp_path / "m.onnx").columns == load(run).columns
