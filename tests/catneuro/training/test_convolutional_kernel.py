"""The convolutional kernel, held to PyTorch's autograd on seeded random networks."""

from concurrent.futures import ThreadPoolExecutor
from typing import get_args

import numpy as np
import pytest
import torch

from catneuro.data.rows import Loss, Rows
from catneuro.network.errors import NetworkError
from catneuro.network.module import NetworkModule
from catneuro.network.network import Network
from catneuro.network.operation import Op
from catneuro.network.values import Input
from catneuro.network.weights import initial_weights
from catneuro.ops.activation import Activate, Activation
from catneuro.ops.convolution import Convolve
from catneuro.ops.dense import Linear
from catneuro.ops.dropout import Dropout
from catneuro.ops.merge import Flatten, Merge, Multiply
from catneuro.ops.norm import Normalise
from catneuro.ops.pooling import GlobalPool, Pool
from catneuro.ops.recurrent import GRU
from catneuro.training.kernel.choice import kernel_for
from catneuro.training.kernel.convolutional.forward import ForwardPass, supports
from catneuro.training.kernel.convolutional.step import ConvolutionalStep
from catneuro.training.step import ADAM_BETAS
from catneuro.training.torch_losses import loss_of
from catneuro.training.torch_step import TorchStep

OUTPUTS = 5
SEEDS = range(60)


def pick(rng, options):
    return options[rng.integers(len(options))]


def random_op(rng, name, shapes):
    """It mostly reads the latest value. Its window may not fit."""
    source = list(shapes)[-1] if rng.random() < 0.8 else pick(rng, list(shapes))
    channels, *lengths = shapes[source]
    alike = pick(rng, [each for each in shapes if shapes[each][1:] == (*lengths,)])
    equal = pick(rng, [each for each in shapes if shapes[each] == shapes[source]])
    offset = pick(rng, [0, 0, 1, channels])
    width = max(channels, offset + shapes[alike][0])

    def sizes(low, high):
        return tuple(rng.integers(low, high + 1, len(lengths)).tolist())

    window = (sizes(1, 4), sizes(1, 2), sizes(1, 2), sizes(0, 2))
    ending = pick(rng, [{"norm": True}, {"norm": True}, {}, {"bias": False}])
    copies = int(rng.integers(1, 3))
    options = [
        Convolve(name, (source,), int(rng.integers(1, 15)), *window, **ending),
        Convolve.padded(name, (source,), 9, (1,) * len(lengths), **ending),
        Convolve(name, (source,), copies * channels, *window, True, **ending),
        Activate(name, (source,), "relu"),
        Activate(name, (source,), pick(rng, get_args(Activation))),
        Pool(name, (source,), pick(rng, ["max", "mean"]), sizes(1, 3), sizes(1, 2)),
        Normalise(name, (source,), "batch"),
        Merge(name, (source, alike), width, (0, offset)),
        Multiply(name, (source, equal)),
    ]
    return pick(rng, options)


def random_network(rng):
    lengths = pick(rng, [(5,), (37,), (6, 7), (9, 4)])
    inputs = (Input("x", (int(rng.integers(1, 6)), *lengths)),)
    network = Network(inputs, ())
    while len(network.ops) < 7:
        op = random_op(rng, f"v{len(network.ops)}", network.shapes)
        longer = Network(inputs, (*network.ops, op))
        try:
            network = longer if longer.output_shape else network
        except NetworkError:
            continue
    last = (network.ops[-1].name,)
    heads = [
        GlobalPool("head", last, "max"),
        GlobalPool("head", last, "mean"),
        Flatten("head", last),
    ]
    ending = (
        pick(rng, heads),
        GlobalPool("side", (pick(rng, network.ops).name,), "mean"),
        Linear("output", ("head", "side"), OUTPUTS, start_gain=0.3),
    )
    return Network(inputs, network.ops + ending)


def random_rows(rng, network, count):
    dense = rng.normal(0.5, 1, (count, network.inputs[0].width)).astype("f4")
    targets = rng.dirichlet(np.ones(OUTPUTS), count).astype("f4")
    return Rows.of(dense, targets, rng.uniform(0.2, 2, count))


def example(seed):
    rng = np.random.default_rng(seed)
    network = random_network(rng)
    weights = {
        key: array + rng.uniform(-0.2, 0.2, array.shape).astype("f4")
        for key, array in initial_weights(network, rng).items()
    }
    rows = random_rows(rng, network, pick(rng, [7, 32, 45, 64]))
    return network, weights, rows


def one_update(network, weights, loss, rows):
    """The step, and its gradients, of which Adam's first mean is a known share."""
    step = ConvolutionalStep(network, weights, loss)
    step.train(rows, np.arange(rows.size)[None], np.zeros(1), 0.0)
    places = step._layout.places
    return step, {
        key: places[key].view(step._adam.means) / (1 - ADAM_BETAS[0])
        for key in network.parameters
    }


def gradient_of(tensor):
    return torch.zeros_like(tensor) if tensor.grad is None else tensor.grad


def test_the_random_networks_hold_every_operation_of_the_kernel():
    known = {kind for kind in Op.kinds() if hasattr(ForwardPass, f"_write_{kind}")}
    used = {op.kind for seed in SEEDS for op in example(seed)[0].ops}
    assert used | {"dropout"} == known


@pytest.mark.parametrize("seed", SEEDS)
def test_outputs_gradients_and_statistics_are_those_of_pytorch(seed):
    network, weights, rows = example(seed)
    loss = get_args(Loss)[seed % 4]
    assert supports(network)
    module = NetworkModule(network, weights).double()
    x = torch.tensor(rows.dense).view(-1, *network.input_shape).double()
    targets = torch.tensor(rows.targets)
    sample_weight = torch.tensor(rows.sample_weight)

    fresh = ConvolutionalStep(network, weights, loss)
    outputs = module.eval()(x).detach()
    np.testing.assert_allclose(fresh.predict(rows), outputs, rtol=1e-4, atol=1e-4)
    expected_loss = loss_of(loss, outputs, targets, sample_weight).item()
    assert fresh.loss(rows, np.arange(rows.size)) == pytest.approx(expected_loss, 1e-4)

    loss_of(loss, module.train()(x), targets, sample_weight).backward()
    expected = module.weights(of=gradient_of)
    largest = max(np.abs(each).max() for each in expected.values())
    step, gradients = one_update(network, weights, loss, rows)
    for key, gradient in gradients.items():
        tolerance = 1e-4 * np.abs(expected[key]).max() + 1e-5 * largest
        np.testing.assert_allclose(gradient, expected[key], 0, tolerance, err_msg=key)
    for key in network.statistics:
        np.testing.assert_allclose(
            step.weights()[key], module.weights()[key], 1e-4, 1e-5, err_msg=key
        )


def small_network(*body):
    ops = (
        Convolve.padded("a", ("x",), 6, (3,), norm=True),
        Activate("b", ("a",), "relu"),
        *(body or [GlobalPool("c", ("b",), "max")]),
        Linear("output", ("c",), OUTPUTS),
    )
    network = Network((Input("x", (2, 20)),), ops)
    return network, initial_weights(network, np.random.default_rng(0))


def test_several_updates_lead_to_the_weights_of_pytorch():
    network, weights = small_network()
    rows = random_rows(np.random.default_rng(0), network, 120)
    kernel = ConvolutionalStep(network, weights, "divergence")
    reference = TorchStep(network, weights, "divergence")
    for step in (kernel, reference):
        step.train(
            rows, np.arange(120).reshape(3, 40), np.array([0.01, 0.02, 0.01]), 0.3
        )
        step.train(rows, np.arange(10).reshape(1, 10), np.array([0.01]), 0.0)
    for key, array in kernel.weights().items():
        assert not np.array_equal(array, weights[key])
        np.testing.assert_allclose(array, reference.weights()[key], atol=1e-4)


def test_integers_and_the_division_into_calls_change_no_bit(monkeypatch):
    monkeypatch.setattr(
        "catneuro.training.kernel.convolutional.step._CAST_ENTRIES", 3000
    )
    network, weights = small_network(Flatten("f", ("b",)), Dropout("c", ("f",), 0.2))
    rng = np.random.default_rng(0)
    integers = rng.integers(0, 256, (100, 40), np.uint8)
    rows = random_rows(rng, network, 100)._replace(dense=integers)
    floats = rows._replace(dense=integers.astype("f4"))
    batches = rng.integers(100, size=(7, 20))
    rates = np.linspace(0.01, 0.02, 7)

    whole = ConvolutionalStep(network, weights, "divergence")
    whole.train(rows, batches, rates, 0.1)
    divided = ConvolutionalStep(network, weights, "divergence")
    divided.train(floats, batches[:3], rates[:3], 0.1)
    divided.train(floats, batches[3:], rates[3:], 0.1)
    np.testing.assert_equal(whole.weights(), divided.weights())
    with ThreadPoolExecutor(2) as pool:
        for outputs in pool.map(whole.predict, [rows] * 4):
            np.testing.assert_equal(outputs, divided.predict(floats))


def test_dropout_drops_its_share_and_passes_gradients_only_through_the_rest():
    ops = (Linear("a", ("x",), 1000, bias=False), Dropout("output", ("a",), 0.3))
    network = Network((Input("x", (1,)),), ops)
    weights = {"a/x": np.ones((1, 1000), "f4")}
    rows = Rows.of(np.ones((1, 1), "f4"), np.zeros((1, 1000), "f4"))
    step, gradients = one_update(network, weights, "squared", rows)
    kept = gradients["a/x"] != 0
    assert kept.mean() == pytest.approx(0.7, abs=0.05)
    np.testing.assert_allclose(gradients["a/x"][kept], 2 / 0.7**2 / 1000, 1e-4)
    assert (step.predict(rows) == 1).all()


def test_equal_maxima_share_no_gradient_and_a_large_offset_costs_no_precision():
    network, weights = small_network()
    rows = random_rows(np.random.default_rng(0), network, 32)
    constant = np.repeat(rows.dense[:, :2], 20, axis=1)
    for dense in (constant, rows.dense + 300):
        rows = rows._replace(dense=dense)
        module = NetworkModule(network, weights).double()
        outputs = module(torch.tensor(dense).view(32, 2, 20).double())
        loss_of("squared", outputs, *map(torch.tensor, rows[3:])).backward()
        expected = module.weights(of=gradient_of)["a/gain"]
        _, gradients = one_update(network, weights, "squared", rows)
        np.testing.assert_allclose(gradients["a/gain"], expected, 1e-3)


def test_divergence_is_not_hidden_by_a_rectifier_or_a_maximum():
    network, weights = small_network()
    rows = random_rows(np.random.default_rng(0), network, 2)
    rows.dense[0, 7] = np.nan
    outputs = ConvolutionalStep(network, weights, "squared").predict(rows)
    assert np.isnan(outputs[0]).all()
    assert np.isfinite(outputs[1]).all()


@pytest.mark.parametrize("backend", [ConvolutionalStep, TorchStep])
def test_no_rows_give_no_outputs(backend):
    step = backend(*small_network(), "squared")
    assert step.predict(Rows.of(np.empty((0, 40), "f4"))).shape == (0, OUTPUTS)


def test_the_kernel_is_chosen_where_it_can_run_and_a_gru_is_left_to_pytorch():
    assert kernel_for(small_network()[0]) is ConvolutionalStep
    assert kernel_for(small_network(GRU("c", ("b",), 4))[0]) is None


def test_rows_that_are_too_narrow_are_refused_and_not_read_beyond():
    step = ConvolutionalStep(*small_network(), "squared")
    with pytest.raises(ValueError, match="reads 40 dense columns"):
        step.predict(Rows.of(np.zeros((3, 39), "f4")))
