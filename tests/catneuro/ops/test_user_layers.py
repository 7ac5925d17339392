"""A user's own layers inside evolved networks."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from catneuro.data.rows import Rows
from catneuro.export.onnx_graph import to_onnx
from catneuro.export.runtime import session_of
from catneuro.export.torch_source import torch_source
from catneuro.genome.breeder import OPERATIONS, Breeder
from catneuro.genome.checks import require_usable_layers
from catneuro.genome.graph import Slot, minimal
from catneuro.genome.lowering import Assembly, Lowering
from catneuro.genome.settings import SpaceSettings
from catneuro.network.errors import NetworkError
from catneuro.network.module import NetworkModule
from catneuro.network.values import Input
from catneuro.network.weights import inherit, initial_weights
from catneuro.ops.dense import Dense
from catneuro.ops.user_layer import Layer, layer_names
from catneuro.training.ensemble import blend
from catneuro.training.trainer import Engine, Trainer, TrainingPlan

FREQUENCY = 3.0


def wave(x):
    return torch.sin(FREQUENCY * x)


class Wave(nn.Module):
    def __init__(self, in_shape, width):
        super().__init__()
        self.inner = nn.LazyLinear(width)
        self.gain = nn.Parameter(torch.tensor(1.0))

    def forward(self, x):
        return self.gain * wave(self.inner(x.flatten(1)))


class Block(nn.Sequential):
    def __init__(self, in_shape, width):
        channels, _ = in_shape
        layers = nn.Conv1d(channels, width, 3), nn.BatchNorm1d(width), nn.Dropout(0.2)
        super().__init__(*layers, nn.GELU())


class Recurrent(nn.Module):
    def __init__(self, in_shape, width):
        super().__init__()
        self.gru = nn.GRU(in_shape[0], width, batch_first=True)

    def forward(self, x):
        return self.gru(x.transpose(1, 2))[0][:, -1]


class Halves(nn.Module):
    def __init__(self, in_shape, width):
        super().__init__()
        self.inner = nn.Linear(in_shape[-1], width)
        self.register_buffer("order", torch.randperm(width))

    def forward(self, x):
        return nn.functional.glu(self.inner(x)[..., self.order])


SIGNAL = (Input("x", (2, 9)),)


def evolved(seed):
    rng = np.random.default_rng(seed)
    layers = layer_names([Wave, Block, Recurrent, Halves])
    space = SpaceSettings(layers=layers, layer_probability=0.7, widths=(3, 9))
    graphs = []
    for first, rate in ((Slot(0), 0.01), (Layer(layers[1], 4), None), (Dense(5), None)):
        graph, counters = minimal(1, first)
        graph = replace(graph, learning_rate=rate)
        breeder = Breeder(space, 2, 6, counters, rng)
        for operation in rng.choice(OPERATIONS[1:4], 6):
            graph = breeder.apply(operation, graph, graph, [])
        graphs.append(graph)
    assembly = Assembly(graphs[0], dict(enumerate(graphs[1:])))
    return Lowering(SIGNAL, 3, 64, 600)(assembly)


@settings(max_examples=12)
@given(st.integers(0, 10_000))
def test_any_mix_of_layers_inherits_blends_and_exports(seed):
    rng = np.random.default_rng(seed)
    parent = evolved(seed + 1)
    child = evolved(seed)
    donor = initial_weights(parent, rng)
    weights = inherit(child, initial_weights(child, rng), donor)
    network, weights = blend([(child, weights, 0.5), (parent, donor, 0.5)])
    module = NetworkModule(network, weights).eval()
    assert sum(each.numel() for each in module.parameters()) == network.weight_count
    x = torch.tensor(rng.normal(size=(5, 2, 9)), dtype=torch.float32)
    session = session_of(to_onnx(network, weights, {}))
    names = {"__file__": "model.py"}
    exec(torch_source(network), names)
    written = names["Model"]().eval()
    written.load_state_dict(module.state_dict())
    with torch.no_grad():
        (exported,) = session.run(None, {"input": x.numpy()})
        np.testing.assert_allclose(exported, module(x), atol=1e-4)
        torch.testing.assert_close(written(x), module(x))


def alone(layer, width, inputs=SIGNAL):
    blueprint = replace(minimal(1, Slot(0))[0], learning_rate=0.01)
    module = minimal(1, Layer(*layer_names([layer]), width))[0]
    return Lowering(inputs, 1, 64)(Assembly(blueprint, {0: module}))


def test_a_layer_gets_real_shapes_a_width_that_suits_it_or_is_left_out():
    assert alone(Block, 4).shapes["n2.0.Block"] == (4, 7)
    assert alone(Halves, 7).shapes["n2.0.Halves"] == (2, 3)
    assert [op.kind for op in alone(Block, 4, (Input("x", (9,)),)).ops] == ["linear"]


def test_random_layers_train_alike_on_any_thread_and_leave_the_global_seed():
    network = alone(Block, 4)
    x = np.random.default_rng(0).normal(size=(64, 18)).astype("f4")
    before = torch.get_rng_state()

    def train(_):
        rng = np.random.default_rng(0)
        step = Engine().step(network, initial_weights(network, rng), "squared")
        plan = TrainingPlan(5, 0.01, 8)
        data = Rows.of(x, x[:, :1])
        return Trainer(step, data, np.arange(64), plan, rng, threading.Event()).run()

    with ThreadPoolExecutor(3) as pool:
        for weights in pool.map(train, range(3)):
            np.testing.assert_equal(weights, train(0))
    assert weights["n2.0.Block/1.num_batches_tracked"] == 40
    assert torch.equal(torch.get_rng_state(), before)


def layer_with(forward, **attributes):
    class Odd(nn.Module):
        def __init__(self, in_shape, width):
            super().__init__()
            self.inner = nn.Linear(in_shape[0], width)
            vars(self).update({name: make() for name, make in attributes.items()})

        def forward(self, x):
            return forward(self, self.inner(x))

    return Odd


@pytest.mark.parametrize(
    ("layer", "cause"),
    [
        (nn.ReLU, r"made as Class\(in_shape, width\)"),
        (layer_with(lambda _, x: (x, x)), "one float32 tensor, not tuple"),
        (layer_with(lambda _, x: x.sum(0)), r"the shape \(batch, \.\.\.\)"),
        (layer_with(lambda _, x: x if x.sum() > 0 else -x), "value into Python"),
        (layer_with(lambda _, x: torch.tensor(x.detach().numpy())), "into Python"),
        (layer_with(lambda _, x: x + torch.randn_like(x)), "from call to call"),
        (layer_with(lambda _, x: x.detach()), "no gradient"),
        (layer_with(lambda m, x: x * m.f, f=lambda: torch.randn(1)), "register_buffer"),
        (nn.ReLU(), "not an instance"),
        (dict, "not a subclass"),
        ("absent:Wave", "cannot be loaded.*No module named 'absent'"),
        ("Wave", "module:Class"),
    ],
)
def test_a_layer_that_cannot_work_is_refused_with_the_cause(layer, cause, monkeypatch):
    monkeypatch.setattr("sys.path", list(__import__("sys").path))
    with pytest.raises(NetworkError, match=cause):
        space = SpaceSettings(layers=layer_names([layer]))
        require_usable_layers(space, [Input("x", (3,))])


def test_sound_layers_pass_the_check():
    space = SpaceSettings(layers=layer_names([Wave, Block, Recurrent, Halves]))
    tried = require_usable_layers(space, SIGNAL)
    assert {each.ops[0].label for each in tried} == {
        "Wave",
        "Block",
        "Recurrent",
        "Halves",
    }
