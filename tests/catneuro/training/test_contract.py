"""Every operation and loss in the kernel, held to PyTorch's autograd and to ONNX
Runtime.
"""

from typing import get_args

import numpy as np
import pytest
import torch

from catneuro.data.rows import Loss, Rows
from catneuro.export.onnx_graph import to_onnx
from catneuro.network.module import NetworkModule
from catneuro.network.network import Network
from catneuro.network.operation import Op
from catneuro.network.values import Input
from catneuro.network.weights import initial_weights
from catneuro.ops.activation import Activate, Activation
from catneuro.ops.dense import Linear
from catneuro.ops.dropout import Dropout
from catneuro.ops.embed import Embed
from catneuro.ops.merge import Merge, Multiply
from catneuro.ops.norm import Normalise
from catneuro.runs.verify import verify_export
from catneuro.training.ensemble import blend
from catneuro.training.kernel.instructions import Code
from catneuro.training.kernel.plan import Plan
from catneuro.training.kernel.simd import LANES
from catneuro.training.kernel.step import KernelStep
from catneuro.training.step import ADAM_BETAS
from catneuro.training.torch_losses import loss_of
from catneuro.training.torch_step import TorchStep
from catneuro.training.trainer import Engine

# neither fills its last tile or vector
ROWS = 75
OUTPUTS = 19
INPUTS = (
    Input("x", (21,)),
    Input("bins", (3,), levels=(9, 1, 4), ordered=True),
    Input("kinds", (2,), levels=(3, 11)),
    Input("s", (40,), entries=3),
    Input("t", (7,), entries=2),
)
A = Linear("a", ("x",), 37)
B = Linear("b", ("x", "s", "t"), 37, bias=False)


def gated(width, function, bias):
    sources = ("first", "s", "t")
    return [
        Linear("first", ("x",), 11),
        Linear("a", sources, width, bias),
        Activate("activated", ("a",), function),
        Linear("b", sources, width),
        Multiply("y", ("activated", "b")),
    ]


BODIES = {
    "dense": [A],
    "neighbouring inputs": [Linear("y", ("x", "bins", "kinds", "t"), 37)],
    "sparse": [Linear("wide", ("s", "t"), 117)],
    **{name: [A, Activate("y", ("a",), name)] for name in get_args(Activation)},
    "gate": [A, B, Multiply("y", ("a", "b"))],
    **{
        f"gated layer of {width}": gated(width, function, bias)
        for width, function, bias in [
            (3, "tanh", True),
            (9, "silu", False),
            (16, "relu", True),
            (37, "elu", False),
        ]
    },
    "gated layer that is read halfway": [
        *gated(9, "silu", True),
        Merge("both", ("y", "a"), 18, (0, 9)),
    ],
    "merge": [A, B, Merge("y", ("a", "b", "x", "t"), 50, (0, 13, 5, 40))],
    "layer norm": [A, Normalise("y", ("a",), "layer")],
    "batch norm": [B, Normalise("y", ("b",), "batch")],
    "categories": [Embed("y", ("kinds",), 5, (3, 11))],
    "wide categories": [Embed("y", ("kinds",), 19, (3, 11))],
    "bins": [Embed("y", ("bins",), 5, (9, 1, 4), step=1)],
    "merged wide bins": [Embed("y", ("bins",), 18, (5, 1, 2), step=2)],
    "dropout": [A, Dropout("y", ("a",), 0.3)],
}
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


def example(body, seed=0):
    network = Network(INPUTS, (*body, Linear("output", (body[-1].name,), OUTPUTS)))
    rng = np.random.default_rng(seed)
    weights = initial_weights(network, rng)
    return network, {
        name: w + rng.uniform(-0.2, 0.2, w.shape).astype("f4")
        for name, w in weights.items()
    }


def data(loss="squared", weighted=False):
    rng = np.random.default_rng(1)
    positions = (rng.uniform(-0.1, 1.1, (ROWS, 3)).clip(0, 1) * [9, 1, 4]).round(1)
    dense = np.hstack(
        [rng.normal(size=(ROWS, 21)), positions, rng.integers([3, 11], size=(ROWS, 2))]
    ).astype("f4")
    slots = np.hstack(
        [rng.integers(40, size=(ROWS, 3)), rng.integers(40, 47, size=(ROWS, 2))]
    ).astype("i2")
    targets = np.where(
        rng.random((ROWS, OUTPUTS)) < 0.2, np.nan, rng.random((ROWS, OUTPUTS))
    ).astype("f4")
    targets /= np.nansum(targets, 1, keepdims=True) if loss == "divergence" else 1
    sample_weight = rng.uniform(0.1, 3, (ROWS, int(weighted))).astype("f4")
    return Rows(
        dense, slots, rng.normal(size=slots.shape).astype("f4"), targets, sample_weight
    )


def kernel_gradients(network, weights, loss, rows):
    """After one update, Adam's running mean is a known share of the gradient."""
    step = KernelStep(network, weights, loss)
    step.train(rows, np.arange(rows.size)[None], np.zeros(1), 0.0)
    return {
        name: step._layout.places[name].view(step._adam.means) / (1 - ADAM_BETAS[0])
        for name in network.parameters
    }


def assert_gradients_agree(network, weights, loss, rows):
    reference = NetworkModule(network, weights)
    matrix, targets, sample_weight = map(
        torch.tensor, (rows.matrix(73), rows.targets, rows.sample_weight)
    )
    loss_of(loss, reference(matrix), targets, sample_weight).backward()
    gradients = reference.weights(
        of=lambda each: each if each.grad is None else each.grad
    )
    for name, gradient in kernel_gradients(network, weights, loss, rows).items():
        expected = gradients[name]
        assert np.abs(expected).max() > 1e-5
        np.testing.assert_allclose(
            gradient, expected, atol=1e-4 * np.abs(expected).max(), err_msg=name
        )


def test_every_operation_of_the_kernel_has_a_case():
    known = {kind for kind in Op.kinds() if hasattr(Plan, f"_write_{kind}")}
    assert {op.kind for body in BODIES.values() for op in body} == known


@pytest.mark.parametrize("name", BODIES)
def test_kernel_torch_and_onnx_give_the_same_outputs(name):
    network, weights = example(BODIES[name])
    rows = data()
    expected = TorchStep(network, weights, "squared").predict(rows)
    np.testing.assert_allclose(
        KernelStep(network, weights, "squared").predict(rows), expected, atol=2e-5
    )
    assert verify_export(to_onnx(network, weights, {}), network, weights, rows) < 1e-5


@pytest.mark.parametrize("name", [name for name in BODIES if "gated" in name])
def test_a_gated_layer_still_means_the_same_after_training(name):
    network, weights = example(BODIES[name])
    rows = data()
    step = KernelStep(network, weights, "squared")
    step.train(rows, np.tile(np.arange(ROWS), (20, 1)), np.full(20, 0.01), 0.0)
    expected = TorchStep(network, step.weights(), "squared").predict(rows)
    np.testing.assert_allclose(step.predict(rows), expected, atol=2e-5)
    assert (Code.GATE in step._plan.instructions["code"]) == ("halfway" not in name)


@pytest.mark.parametrize("name", [name for name in BODIES if name != "dropout"])
def test_kernel_gradients_are_autograds(name):
    assert_gradients_agree(*example(BODIES[name]), "squared", data())


@pytest.mark.parametrize("width", [*range(LANES - 1, 10 * LANES, LANES), 17 * LANES])
def test_sparse_layers_of_any_width_take_zeros_and_repeated_slots(width):
    network, weights = example([Linear("y", ("s", "t"), width)])
    rows = data()
    rows.values[np.random.default_rng(2).random(rows.values.shape) < 0.4] = 0
    rows.values[5] = 0
    rows.slots[::3, 1] = rows.slots[::3, 0]
    assert_gradients_agree(network, weights, "squared", rows)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("loss", get_args(Loss))
def test_losses_and_their_gradients_agree(loss, weighted):
    network, weights = example(BODIES["silu"])
    rows = data(loss, weighted)
    kernel, reference = (
        kind(network, weights, loss).loss(rows, np.arange(ROWS))
        for kind in (KernelStep, TorchStep)
    )
    assert kernel == pytest.approx(reference, rel=1e-5)
    assert_gradients_agree(network, weights, loss, rows)


def test_dropouts_gradient_is_autograds_under_the_same_mask(monkeypatch):
    network, weights = example(BODIES["dropout"])
    rows = data().take(np.arange(32))
    step = KernelStep(network, weights, "squared")
    masks = []
    for _ in range(2):
        step.train(rows, np.arange(32)[None], np.zeros(1), 0.0)
        mask = step._plan.values["y/mask"]
        values = step._training.values[mask.offset :][: 32 * mask.stride]
        masks.append(values.reshape(32, -1)[:, :37] > 0)
    assert masks[0].mean() == pytest.approx(0.7, abs=0.04)
    assert (masks[0] & masks[1]).mean() == pytest.approx(0.49, abs=0.04)
    monkeypatch.setattr(
        torch.nn.functional, "dropout", lambda x, *_: x * torch.tensor(masks[0]) / 0.7
    )
    assert_gradients_agree(network, weights, "squared", rows)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize("name", ["gate", "batch norm", "bins", "categories"])
def test_several_updates_lead_to_the_same_weights(name, device):
    network, weights = example(BODIES[name])
    rows = data()
    steps = (
        KernelStep(network, weights, "squared"),
        TorchStep(network, weights, "squared", device),
    )
    for step in steps:
        step.train(
            rows, np.arange(ROWS).reshape(3, -1), np.array([0.01, 0.02, 0.01]), 0.3
        )
    for key, array in steps[0].weights().items():
        assert not np.array_equal(array, weights[key])
        np.testing.assert_allclose(
            array, steps[1].weights()[key], atol=5e-4, err_msg=key
        )


@needs_gpu
@pytest.mark.parametrize("name", BODIES)
def test_a_gpu_trains_every_operation(name):
    network, weights = example(BODIES[name])
    rows = data()
    step = Engine("cuda", fused=False).step(network, weights, "squared")
    before = step.loss(rows, np.arange(ROWS))
    step.train(rows, np.tile(np.arange(ROWS), (30, 1)), np.full(30, 0.01), 0.0)
    assert step.loss(rows, np.arange(ROWS)) < before


def test_a_blend_is_the_weighted_sum_of_its_members():
    members = [
        (*example(BODIES[name]), f)
        for name, f in (("gate", 0.5), ("bins", 2.0), ("batch norm", 1))
    ]
    rows = data()
    expected = sum(
        f * KernelStep(network, weights, "squared").predict(rows)
        for network, weights, f in members
    )
    np.testing.assert_allclose(
        KernelStep(*blend(members), "squared").predict(rows), expected, atol=2e-5
    )


def test_an_export_that_differs_is_caught():
    network, weights = example(BODIES["dense"])
    wrong = to_onnx(
        network, weights | {"output/bias": weights["output/bias"] + 0.01}, {}
    )
    with pytest.raises(RuntimeError, match="differs from its PyTorch network"):
        verify_export(wrong, network, weights, data())
