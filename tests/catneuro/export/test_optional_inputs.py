"""Spare columns and crossed pairs, in every form of a model."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import softmax

from catneuro.data.dataset import prepare
from catneuro.data.encoding import Cross
from catneuro.data.roles import Roles
from catneuro.data.splits import Holdout
from catneuro.export.c_source import c_files
from catneuro.export.encoder import encoded
from catneuro.export.table_graph import table_onnx
from catneuro.export.table_inputs import as_read_by, inputs_of
from catneuro.export.table_model import TableModel
from catneuro.network.module import NetworkModule
from catneuro.network.network import Network
from catneuro.network.weights import initial_weights
from catneuro.ops.dense import Linear
from catneuro.ops.embed import Embed
from catneuro.runs.verify import torch_outputs
from catneuro.tasks.table.models import whole_model
from tests.catneuro.device.conftest import compiled  # noqa: F401

ROWS = 120
RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "noise": np.where(RNG.random(ROWS) < 0.1, np.nan, RNG.normal(size=ROWS)),
        "size": np.where(RNG.random(ROWS) < 0.1, np.nan, RNG.integers(5, size=ROWS)),
        "colour": pd.Categorical(RNG.choice([7, 8, 9], ROWS)),
        "shop": pd.Categorical(RNG.choice([11, 12, 13], ROWS)),
        "far": 1e5 + RNG.integers(9, size=ROWS),
    }
)
CROSSES = (
    Cross(("shop", "size"), ((1.5, 2.5), (0.0, 2.0, 3.5))),
    Cross(("far", "shop"), ((-1.5,), (1.5,))),
)


@pytest.fixture(scope="module")
def table():
    """The schema, and the table's rows in their order, as the network's inputs."""
    frame = X.assign(y=np.arange(ROWS) % 2, group=np.arange(ROWS))
    dataset = prepare(frame, Roles(targets=("y",), group="group"), Holdout(0.2, 0, 0))
    noise, *others = dataset.schema.encoding.columns
    encoding = replace(
        dataset.schema.encoding,
        columns=(replace(noise, edges=()), *others),
        spare=("noise", "colour"),
        crosses=CROSSES,
    )
    rows = encoded(encoding, dataset.rows.take(dataset.recipe.examples))
    return replace(dataset.schema, encoding=encoding), rows


def test_a_cross_numbers_the_cells_of_its_grid(table):
    schema, rows = table
    shop = schema.encoding.columns[3]
    codes = np.array([shop.code_of(str(each)) for each in X.shop])
    cells = pd.cut(X["size"], [-1, 0, 2, 3.5, 9], labels=False).fillna(0)
    assert rows.dense[:, -2].tolist() == (4 * (codes - 1) + cells).tolist()
    assert inputs_of(schema.encoding)[-1].levels == (12, 4)


def network_reading(inputs, names):
    read = [each for each in inputs if each.name in names]
    embeddings = [
        Embed(f"{each.name}.vectors", (each.name,), 2, each.levels)
        for each in read
        if each.levels
    ]
    sources = (
        *(each.name for each in read if not each.levels),
        *(each.name for each in embeddings),
    )
    return Network(inputs, (*embeddings, Linear("output", sources, 2)))


@pytest.mark.parametrize(
    ("optional", "unread"),
    [
        ((), ["noise", "colour"]),
        (("crosses", "spare_categories"), ["noise"]),
        (("spare_numbers",), ["colour"]),
        (("crosses", "spare_numbers", "spare_categories"), []),
    ],
)
def test_a_model_needs_only_what_its_network_reads(table, optional, unread, compiled):  # noqa: F811
    schema, rows = table
    network = network_reading(inputs_of(schema.encoding), ("numbers", *optional))
    rng = np.random.default_rng(0)
    weights = {
        key: rng.normal(size=array.shape).astype("f4")
        for key, array in initial_weights(network, rng).items()
    }
    expected = softmax(torch_outputs(network, weights, rows), 1)
    encoding, trimmed = as_read_by(schema.encoding, network)
    assert trimmed.weight_count == network.weight_count
    schema = replace(schema, encoding=encoding)

    for float_inputs in (False, True):
        model = TableModel(table_onnx(schema, trimmed, weights, float_inputs))
        assert model.columns == [name for name in X if name not in unread]
        found = model.predict_proba(X.drop(columns=unread))
        assert found == pytest.approx(expected, abs=1e-5)

    whole = whole_model(model.content, trimmed, weights)
    assert whole.network.weight_count == network.weight_count
    matrix = X.assign(**dict.fromkeys(unread, np.nan)).to_numpy(float)
    logits = NetworkModule(whole.network, whole.weights)(torch.tensor(matrix))
    assert logits.softmax(1).detach() == pytest.approx(expected, abs=1e-5)
    if not unread:
        printed = compiled(c_files(whole)[0], "model.c", "example.c")(matrix)
        found = np.array(printed.split(), float).reshape(-1, 2)
        assert found == pytest.approx(expected, abs=1e-4)
