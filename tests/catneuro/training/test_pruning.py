import threading

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from catneuro.data.rows import Rows
from catneuro.export.onnx_graph import to_onnx
from catneuro.genome.perceptron import mlp
from catneuro.network.network import Network
from catneuro.network.values import Input
from catneuro.network.weights import initial_weights
from catneuro.ops.activation import Activate
from catneuro.ops.dense import Linear
from catneuro.ops.merge import Merge, Multiply
from catneuro.ops.norm import Normalise
from catneuro.runs.verify import verify_export
from catneuro.training import trainer
from catneuro.training.ensemble import blend
from catneuro.training.kernel.step import KernelStep
from catneuro.training.pruning import keep_pattern, prune
from catneuro.training.trainer import Engine, Trainer, TrainingPlan

INPUTS = (Input("signal", (4,)), Input("noise", (36,)))
X = np.random.default_rng(0).normal(size=(2000, 40)).astype("f4")
DATA = Rows.of(X, np.abs(X[:, :2]) + X[:, 2:4] ** 2 / 2)
ALL = np.arange(DATA.size)


def start(network, fused=True):
    return Engine(fused=fused).step(
        network, initial_weights(network, np.random.default_rng(0)), "squared"
    )


def train(step, epochs=3, validation=None, **plan):
    plan = TrainingPlan(epochs, 0.02, 64, **plan)
    return Trainer(
        step, DATA, ALL, plan, np.random.default_rng(0), threading.Event()
    ).run(validation)


def pattern(network, weights):
    return network.gathered(weights) != 0


@pytest.mark.parametrize("fused", [True, False])
def test_a_pruned_network_keeps_what_matters_and_beats_a_dense_one_of_its_size(fused):
    thin = mlp(INPUTS, [24], 2).thinned(0.1)
    dense = mlp(INPUTS, [4], 2)
    assert thin.weight_count <= dense.weight_count
    steps = start(thin, fused), start(dense, fused)
    weights, _ = (train(step, 20) for step in steps)
    assert pattern(thin, weights).sum() == thin.kept
    assert (weights["h0/signal"] != 0).mean() > 5 * (weights["h0/noise"] != 0).mean()
    assert steps[0].loss(DATA, ALL) < steps[1].loss(DATA, ALL) / 2


@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    st.lists(st.integers(1, 40), min_size=1, max_size=3),
    st.floats(0.05, 0.9),
    st.sampled_from(
        [{}, {"seconds": 1e-4}, {"validation": ALL, "schedule": "constant"}]
    ),
)
def test_however_a_plan_ends_the_file_holds_no_more_numbers_than_are_counted(
    hidden, density, ending
):
    network = mlp(INPUTS, hidden, 2).thinned(density)
    weights = train(start(network), **ending)
    model = to_onnx(network, weights, {})
    onnx.checker.check_model(model, full_check=True)
    verify_export(model, network, weights, DATA)
    learned = [
        each
        for each in onnx.load_from_string(model).graph.initializer
        if each.data_type != each.INT64
    ]
    assert (
        sum(np.prod(each.dims) for each in learned if each.dims) <= network.weight_count
    )


def test_pruning_does_not_depend_on_the_machines_speed(monkeypatch):
    network = mlp(INPUTS, [24], 2).thinned(0.2)
    usual = train(start(network), 10)
    monkeypatch.setattr(trainer, "_CHUNK_S", 1e-9)
    np.testing.assert_equal(train(start(network), 10), usual)


@pytest.mark.parametrize("fused", [True, False])
def test_a_new_plan_rewires_unless_the_pattern_is_kept(fused):
    network = mlp(INPUTS, [24], 2).thinned(0.2)
    first = train(start(network), 1)
    again, held = (
        train(
            wrap(Engine(fused=fused).step(network, first, "squared")), weight_decay=0.1
        )
        for wrap in (lambda step: step, keep_pattern)
    )
    assert (pattern(network, again) != pattern(network, first)).any()
    assert (pattern(network, held) == pattern(network, first)).all()
    assert (network.gathered(held) != network.gathered(first)).any()


def test_an_ensemble_of_pruned_and_dense_networks_exports():
    networks = mlp(INPUTS, [24], 2).thinned(0.2), mlp(INPUTS, [5], 2)
    network, weights = blend([(each, train(start(each)), 0.5) for each in networks])
    verify_export(to_onnx(network, weights, {}), network, weights, DATA)
    assert network.weight_count < sum(each.weight_count for each in networks) + 10


def test_pruning_that_would_save_nothing_is_left_out():
    assert mlp(INPUTS, [24], 2).thinned(0.98).kept is None


@pytest.mark.parametrize("progress", [0.2, 0.4, 0.6])
def test_the_least_salient_go_and_ties_are_cut_from_all_layers_alike(progress):
    network = mlp(INPUTS, [24, 24], 2).thinned(0.2)
    step = start(network)
    rng = np.random.default_rng(1)
    weights, squares = rng.lognormal(size=(2, network.connection_count)).astype("f4")
    tied = rng.random(len(weights)) < 0.6
    weights[tied] = 0
    step.set_connections(weights, squares)

    assert prune(step, progress, travel=0.0) == (progress == 0.6)
    after, squares_after = step.connections()
    cut = np.isinf(squares_after)
    saliencies = weights**2 * squares ** (11 / 16)
    assert saliencies[cut].max() <= saliencies[~cut].min()
    to_come = (0.6 - progress) / 0.52
    surplus = network.connection_count - network.kept
    assert cut.sum() == round(surplus * (1 - to_come**3))
    np.testing.assert_equal(after, np.where(cut, 0, weights))
    first, second = np.array_split(cut[tied], 2)
    assert first.mean() == pytest.approx(second.mean(), abs=0.01)


def branching(width):
    """Layers that can lose units, and two whose readers need all of theirs."""
    ops = (
        Linear("a", ("signal", "noise"), width),
        Activate("activated", ("a",), "silu"),
        Linear("gate", ("signal", "noise"), width),
        Multiply("gated", ("activated", "gate")),
        Linear("b", ("gated", "signal"), 20, bias=False),
        Activate("rectified", ("b",), "relu"),
        Linear("c", ("gated",), 7),
        Normalise("normalised", ("c",), "layer"),
        Linear("d", ("rectified",), 9),
        Merge("merged", ("d", "normalised"), 9, (0, 1)),
        Linear("output", ("merged", "rectified", "gated"), 2),
    )
    return Network(INPUTS, ops).thinned(0.1)


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.integers(12, 50), st.integers(0, 99))
def test_leaving_out_empty_units_changes_no_result(width, seed):
    network = branching(width)
    rng = np.random.default_rng(seed)
    weights = initial_weights(network, rng)
    narrowing = Engine().step(network, weights, "squared")
    whole = KernelStep(network, weights, "squared")
    cut = network.scattered(np.zeros(network.connection_count, bool))
    layers = {
        "gated": ("a", "gate"),
        "rectified": ("b",),
        "normalised": ("c",),
        "merged": ("d",),
    }
    for _ in range(3):
        for value, makers in layers.items():
            units = rng.permutation(network.widths[value])[: network.widths[value] // 3]
            for key, block in cut.items():
                layer, source = key.split("/")
                block[:, units if layer in makers else []] = True
                block[units if source == value else []] = True
        is_cut = network.gathered(cut)
        batches = rng.integers(DATA.size, size=(4, 64))
        for step in (narrowing, whole):
            connections, squares = step.connections()
            connections[is_cut] = 0
            squares[is_cut] = np.inf
            step.set_connections(connections, squares)
            step.train(DATA, batches, np.full(4, 0.003), 0.01)

    widths = narrowing.narrow.network.widths
    assert widths["gated"] < 0.7 * width
    assert (widths["c"], widths["d"]) == (7, 9)
    np.testing.assert_allclose(narrowing.predict(DATA), whole.predict(DATA), atol=1e-4)
    np.testing.assert_allclose(narrowing.connections(), whole.connections(), atol=1e-4)
    reloaded = KernelStep(network, narrowing.weights(), "squared")
    np.testing.assert_allclose(reloaded.predict(DATA), whole.predict(DATA), atol=1e-4)


def test_a_layer_that_loses_all_its_connections_still_trains():
    network = mlp(INPUTS, [24], 2).thinned(0.2)
    step = start(network)
    nothing = np.zeros(network.connection_count, "f4")
    step.set_connections(nothing, nothing + np.inf)
    weights = train(step, 20)
    assert not pattern(network, weights).any()
    np.testing.assert_allclose(step.predict(DATA)[0], DATA.targets.mean(0), atol=0.05)
