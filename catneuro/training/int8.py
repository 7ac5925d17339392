"""Quantising a trained network: finding its values' ranges, and tuning it if need be.

Tuning needs no labels. The rounded network learns to give the float network's outputs.
"""

import numpy as np
import torch

from catneuro.export.rounding import Range, in_int8, rounded_values
from catneuro.export.simplify import simplified
from catneuro.network.int8 import LARGEST_BYTE
from catneuro.network.module import NetworkModule
from catneuro.network.network import Network
from catneuro.network.values import Weights

CALIBRATION_ROWS = 512
"""So many training rows are enough for `quantised`."""

_BATCH = 32
_SAMPLED_NUMBERS = 50_000
_NARROWINGS = np.linspace(0.3, 1, 15)
# Below this error in the outputs, relative to their spread, accuracy hardly moves.
_HARMLESS_ERROR = 0.04
_TUNING_STEPS = 100
_TUNING_RATE = 1e-3  # relative to each array's typical size


def _best_range(numbers: np.ndarray, low: float, high: float) -> Range:
    """The range, narrowed so far as rounding gains more than clipping loses."""
    step = (max(high, 0) - min(low, 0)) / LARGEST_BYTE

    def error(share: float) -> float:
        clipped = numbers - numbers.clip(share * min(low, 0), share * max(high, 0))
        return float(np.mean(clipped**2)) + (share * step) ** 2 / 12

    share = min(_NARROWINGS, key=error)
    return share * low, share * high


def _calibrate(
    network: Network, weights: Weights, x: torch.Tensor
) -> tuple[dict[str, Range], torch.Tensor]:
    """The range for each value that is rounded, and the float network's outputs."""
    module = NetworkModule(network, weights).eval()
    samples: dict[str, list[np.ndarray]] = {
        name: [] for name in rounded_values(network)
    }
    rng = np.random.default_rng(0)
    outputs = []
    with torch.no_grad():
        for batch in x.split(_BATCH):
            values = module.values(batch)
            outputs.append(values[network.ops[-1].name])
            for name, seen in samples.items():
                numbers = values[name].numpy().ravel()
                count = _SAMPLED_NUMBERS * len(batch) // len(x)
                seen += [rng.choice(numbers, count), [numbers.min(), numbers.max()]]
    ranges = {}
    for name, seen in samples.items():
        numbers = np.concatenate(seen)
        ranges[name] = _best_range(numbers, float(numbers.min()), float(numbers.max()))
    return ranges, torch.cat(outputs)


def _error(module: NetworkModule, x: torch.Tensor, expected: torch.Tensor) -> float:
    with torch.no_grad():
        actual = torch.cat([module(batch) for batch in x.split(_BATCH)])
    spread = expected.var(0, correction=0).mean()
    return float(((actual - expected).square().mean() / spread).sqrt())


def _tuned(
    network: Network,
    weights: Weights,
    ranges: dict[str, Range],
    x: torch.Tensor,
    expected: torch.Tensor,
) -> Weights:
    """Adam on the float weights, with the gradients of their rounded form."""
    rounded, start = in_int8(network, weights, ranges.__getitem__)
    module = NetworkModule(rounded, start).eval()
    # Rounding renames some arrays, but keeps their order.
    pairs = dict(zip(network.parameters, rounded.parameters, strict=True))
    masters = {key: torch.tensor(weights[key]) for key in pairs}
    groups = [
        {"params": [each], "lr": _TUNING_RATE * float(each.square().mean().sqrt())}
        for each in masters.values()
    ]
    optimiser = torch.optim.Adam(groups)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, _TUNING_STEPS)
    current = weights | {key: each.numpy() for key, each in masters.items()}
    rng = np.random.default_rng(0)
    for rows in rng.integers(len(x), size=(_TUNING_STEPS, _BATCH)):
        module.assign(in_int8(network, current, ranges.__getitem__)[1])
        module.zero_grad()
        with torch.enable_grad():
            (module(x[rows]) - expected[rows]).square().mean().backward()
        gradients = module.weights(
            lambda each: each if each.grad is None else each.grad
        )
        for key, master in masters.items():
            master.grad = torch.tensor(gradients[pairs[key]])
            if network.kept is not None and key in network.connections:
                master.grad[master == 0] = 0  # what was pruned stays so
        optimiser.step()
        schedule.step()
    return current


def quantised(
    network: Network, weights: Weights, inputs: np.ndarray
) -> tuple[Network, Weights]:
    """The network in int8. It is run, scored and exported like any other.

    Args:
        network: A trained network.
        weights: Its arrays.
        inputs: Some training rows, as the network takes them.
    """
    network, weights = simplified(network, weights)
    x = torch.tensor(inputs[:CALIBRATION_ROWS], dtype=torch.float32)
    x = x.reshape(len(x), *network.input_shape)
    ranges, expected = _calibrate(network, weights, x)
    plain = in_int8(network, weights, ranges.__getitem__)

    # Tuning is judged on rows that it does not see.
    held = len(x) // 4
    error = (
        _error(NetworkModule(*plain).eval(), x[:held], expected[:held]) if held else 0
    )
    if not error > _HARMLESS_ERROR:
        return plain
    weights = _tuned(network, weights, ranges, x[held:], expected[held:])
    tuned = in_int8(network, weights, ranges.__getitem__)
    if _error(NetworkModule(*tuned).eval(), x[:held], expected[:held]) < error:
        return tuned
    return plain
