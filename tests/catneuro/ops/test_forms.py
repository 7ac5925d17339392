"""Every operation, held to one contract in PyTorch, ONNX, C, source and JSON."""

import ctypes
import json
import shutil
import subprocess
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from torch import nn

from catneuro.data.rows import Rows
from catneuro.export.c_source import c_files
from catneuro.export.onnx_graph import to_onnx
from catneuro.export.runtime import session_of
from catneuro.export.torch_source import torch_source
from catneuro.export.whole_model import WholeModel
from catneuro.genome.perceptron import mlp
from catneuro.network.cost import Cost
from catneuro.network.errors import NetworkError
from catneuro.network.module import NetworkModule
from catneuro.network.network import Network
from catneuro.network.operation import Op, TorchForm
from catneuro.network.values import Input
from catneuro.network.weights import initial_weights
from catneuro.ops import encode, sound, units
from catneuro.ops.activation import Activate, Softmax
from catneuro.ops.convolution import Convolve
from catneuro.ops.cross import CrossPairs
from catneuro.ops.dense import Linear
from catneuro.ops.dropout import Dropout
from catneuro.ops.embed import Embed
from catneuro.ops.merge import Flatten, Merge, Multiply
from catneuro.ops.norm import Normalise, StandardiseChannels
from catneuro.ops.pooling import GlobalPool, Pool
from catneuro.ops.quantise import Quantise
from catneuro.ops.recurrent import GRU
from catneuro.ops.traced import TracedOp
from catneuro.ops.user_layer import UserLayer
from catneuro.runs.export_folder import write_export
from catneuro.training.trainer import Engine

X = ("x",)


@dataclass(frozen=True)
class Convolution(TracedOp):
    """All that a new built-in operation needs."""

    kind = "test_convolution"

    channels: int

    def torch_form(self, inputs):
        sizes = (inputs[0].shape[0], self.channels, 3)
        return TorchForm(nn.Conv1d, positional=sizes)


class Gate(nn.Module):
    def __init__(self, in_shape, width):
        super().__init__()
        self.gate = nn.Parameter(torch.randn(in_shape))

    def forward(self, x):
        return x * self.gate.sigmoid()


EDGES = {"edges": np.array([-1, 0, 2, -3, 0.5, 1, 1.5, 2, 0, 3], "f4")}
CASES = [
    (Linear("y", X, 4), (3,), {}),
    (Activate("y", X, "silu"), (2, 5), {}),
    (Softmax("y", X), (3,), {}),
    (Quantise("y", X, 0.3, 251), (2, 5), {}),
    (Dropout("y", X, 0.5), (2, 5), {}),
    (Multiply("y", X * 2), (2, 5), {}),
    (Merge("y", X * 2, 4, (0, 2)), (2, 5), {}),
    (Merge("y", X * 2, 5, (1, 2)), (2, 5), {}),
    (Flatten("y", X), (2, 5), {}),
    (Normalise("y", X, "batch"), (3,), {}),
    (Normalise("y", X, "layer"), (3,), {}),
    (Normalise("y", X, "batch"), (3, 4), {}),
    (Normalise("y", X, "batch"), (3, 4, 2), {}),
    (StandardiseChannels("y", X), (3, 4, 2), {}),
    (Convolve("y", X, 4, (3,), (2,), (2,), (1,)), (2, 9), {}),
    (Convolve("y", X, 3, (2, 3), (1, 2), (2, 1), (0, 1), norm=True), (2, 5, 6), {}),
    (Convolve.padded("y", X, 4, (3,), depthwise=True, norm=True), (2, 5), {}),
    (Convolve.padded("y", X, 3, (1, 1), bias=False), (2, 5, 4), {}),
    (Pool("y", X, "max", (2,), (2,)), (2, 5), {}),
    (Pool("y", X, "mean", (3, 2), (1, 2)), (2, 5, 5), {}),
    (GlobalPool("y", X, "max"), (2, 2, 2), {}),
    (GlobalPool("y", X, "mean"), (2, 5), {}),
    (GRU("y", X, 3), (2, 5), {}),
    (GRU("y", X, 3, last=False), (2, 5), {}),
    (sound.PowerSpectrum("y", X, 8, 3), (2, 19), {}),
    (sound.MelBands("y", X, 3, 8000), (9, 4), {}),
    (sound.Cepstrum("y", X, 3), (5, 4), {}),
    (sound.Log("y", X), (5, 4), {}),
    (Embed("y", X, 2, (3, 4, 3)), (3,), {}),
    (Embed("y", X, 2, (3, 2, 5), step=2), (3,), {}),
    (encode.Select("y", X, (2, 2, 0)), (3,), {}),
    (encode.FlagMissing("y", X), (3,), {}),
    (encode.Impute("y", X, 2.0), (3,), {}),
    (encode.Standardise("y", X), (3,), {"scales": np.array([0.1, 1, 1e-6], "f4")}),
    (encode.Phases("y", X), (3,), {}),
    (encode.Bin("y", X, (2, 4, 1)), (3,), EDGES),
    (CrossPairs("y", X, (2, 1, 1, 3)), (4,), {}),
    (encode.KnownCodes("y", X, (2, 3, 1)), (3,), {}),
    (units.ReadColumns("y", X, (2, 0)), (3,), {"origins": np.array([1.0, 2.0])}),
    (units.LookUpCodes("y", X, 1, 2), (3,), {"numbers": np.array([0, 2], "f4")}),
    (units.Rescale("y", X), (3,), {}),
    (Convolution("y", X, 4), (2, 5), {}),
    (UserLayer("y", X, "forms:Gate", 1), (2, 5), {}),
]


@pytest.fixture(autouse=True)
def _gate_is_known():
    from catneuro.ops.layer_classes import stand_in

    stand_in("forms:Gate", Gate)


def test_every_operation_has_a_case():
    assert {op.kind for op, _, _ in CASES} == set(Op.kinds())


@pytest.mark.parametrize(("op", "shape", "given"), CASES, ids=lambda c: str(c)[:12])
def test_all_forms_of_an_operation_agree(op, shape, given, tmp_path):
    rng = np.random.default_rng(0)
    network = Network((Input("x", shape),), (op,))
    network = Network.from_json(json.loads(json.dumps(network.to_json())))
    assert network.ops == (op,)
    weights = {
        key: rng.uniform(0.5, 1.5, each.shape).astype("f4")
        for key, each in network.arrays.items()
    } | {op.key(part): array for part, array in given.items()}
    x = rng.integers(0, 3, (7, *shape)).astype("f4")
    if isinstance(op, encode.FlagMissing | encode.Impute):
        x[0] = np.nan, np.inf, -np.inf

    module = NetworkModule(network, weights).eval()
    expected = module(torch.tensor(x)).detach().numpy()
    assert expected.shape == (7, *network.output_shape)
    assert np.ptp(expected) > 0
    np.testing.assert_equal(module.weights(), weights)

    session = session_of(to_onnx(network, weights, {}))
    (exported,) = session.run(None, {"input": x})
    np.testing.assert_allclose(exported, expected, atol=1e-5)

    names = {"__file__": "model.py"}
    exec(torch_source(network), names)
    written = names["Model"]().eval()
    written.load_state_dict(module.state_dict())
    np.testing.assert_equal(written(torch.tensor(x)).detach().numpy(), expected)

    if type(op).write_c is Op.write_c:
        assert isinstance(op, TracedOp)
        with pytest.raises(NetworkError, match="has no C form"):
            c_files(WholeModel(network, weights, {}))
    else:
        in_c = run_in_c(WholeModel(network, weights, {}), x, tmp_path)
        np.testing.assert_allclose(in_c, expected, rtol=1e-6, atol=1e-5)


def run_in_c(model, x, folder):
    if not shutil.which("cc"):
        pytest.skip("there is no C compiler on PATH")
    write_export(folder, c_files(model)[0])
    command = ["cc", "-shared", "-fPIC", "model.c", "-o", "model.so"]
    subprocess.run(command, cwd=folder, check=True)
    predict = ctypes.CDLL(folder / "model.so").model_predict
    outputs = np.zeros((len(x), *model.network.output_shape), "f4")
    for row, output in zip(x, outputs, strict=True):
        predict(row.ctypes, output.ctypes)
    return outputs


def convolutional():
    ops = (
        Convolution("c", X, 4),
        Activate("a", ("c",), "relu"),
        Flatten("f", ("a",)),
        Linear("output", ("f",), 1),
    )
    return Network((Input("x", (2, 8)),), ops)


def test_an_operation_with_only_a_pytorch_form_learns_with_its_own_weights():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 16)).astype("f4")
    rows = Rows.of(x, np.abs(np.diff(x[:, :8])).mean(1, keepdims=True))
    weights = initial_weights(convolutional(), rng)
    step = Engine().step(convolutional(), weights, "squared")
    step.train(rows, np.tile(np.arange(200), (150, 1)), np.full(150, 0.02), 0.0)
    assert step.loss(rows, np.arange(200)) < rows.targets.var() / 3
    assert np.abs(step.weights()["c/weight"] - weights["c/weight"]).min() > 0


def test_costs_are_a_vector():
    weights = (2 * 3 + 1) * 4 + 24 + 1
    macs = 2 * 3 * 24 + 24
    assert convolutional().cost == Cost(weights, 4 * weights, macs, 4 * 2 * 24)
    wide = mlp([Input("x", (64,))], [64], 1)
    pruned = wide.thinned(0.25).cost
    assert pruned.macs == wide.cost.macs == 64 * 65
    assert pruned.bytes == 4 * pruned.weights < wide.cost.bytes / 3


@pytest.mark.parametrize("change", [{"kind": "unheard_of"}, {"kind": None}])
def test_an_unknown_kind_is_an_error_and_never_a_guess(change):
    stored = mlp([Input("x", (2,))], [], 1).to_json()
    stored["ops"][0] |= change
    with pytest.raises(ValueError, match="There is no Op of the kind"):
        Network.from_json(stored)


def test_a_dense_layer_refuses_a_value_with_more_axes():
    network = Network((Input("x", (2, 8)),), (Linear("y", X, 3),))
    with pytest.raises(NetworkError, match=r"'x' has the shape \(2, 8\)"):
        _ = network.output_shape
