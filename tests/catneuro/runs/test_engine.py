import numpy as np
import pytest
import torch

from catneuro.genome.perceptron import mlp
from catneuro.network.values import Input
from catneuro.network.weights import initial_weights
from catneuro.runs.config import RunConfig
from catneuro.runs.engine import engine_and_pool, resolve_device
from catneuro.runs.errors import RunError
from catneuro.training import device as devices
from catneuro.training.kernel.step import KernelStep


def list_gpus(monkeypatch, count):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: count > 0)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: count)


@pytest.mark.parametrize("gpus", [0, 2])
def test_auto_makes_a_gpu_the_rival_of_the_cores_for_whole_populations(
    monkeypatch, gpus
):
    list_gpus(monkeypatch, gpus)
    monkeypatch.setattr(devices, "fault_of", lambda device: None)
    with engine_and_pool(RunConfig(device="auto")) as (engine, _):
        assert (engine.device, engine.together) == ("cpu", 1)
        assert (engine.rival is not None) == (gpus > 0)
        if engine.rival:
            assert (engine.rival.device, engine.rival.together >= 36) == ("cuda", True)


def test_a_single_flat_network_stays_on_the_cpu(monkeypatch):
    list_gpus(monkeypatch, 1)
    monkeypatch.setattr(devices, "fault_of", lambda device: None)
    network = mlp([Input("x", (3,))], [4], 1)
    weights = initial_weights(network, np.random.default_rng(0))
    with engine_and_pool(RunConfig(device="cuda")) as (engine, _):
        assert isinstance(engine.step(network, weights, "squared"), KernelStep)


@pytest.mark.skipif(torch.cuda.is_available(), reason="the GPU works")
def test_a_gpu_that_is_listed_but_cannot_compute_is_refused_at_once(monkeypatch):
    list_gpus(monkeypatch, 1)
    with pytest.raises(RunError, match=r"(?s)cannot compute on it: .+--device cpu"):
        resolve_device("cuda")
    assert resolve_device("auto") == "cpu"
