import pytest
import torch

from catneuro.runs.config import RunConfig
from catneuro.runs.engine import engine_and_pool


@pytest.mark.parametrize(("gpus", "device"), [(0, "cpu"), (2, "cuda")])
def test_auto_takes_a_gpu_if_there_is_one_and_trains_a_population_together_there(
    monkeypatch, gpus, device
):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: gpus > 0)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    with engine_and_pool(RunConfig(device="auto")) as (engine, _):
        assert (engine.device, engine.together >= 36) == (device, gpus > 0)
