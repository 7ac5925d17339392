"""Quantising a trained network: finding its values' ranges, and tuning it if need be.

Tuning needs no labels. The rounded network learns to give the float network's outputs.
"""

import numpy as np
import torch

from catneuro.export.rounding import Range, in_int8, rounded_values
from catneuro.export.simplify import simplified
from catneuro.network.module import NetworkModule
from catneuro.network.network import Network
from catneuro.network.values import Weights

CALIBRATION_ROWS = 512
"""So many training rows are enough for `quantised`."""

_BATCH = 32
_RANGE_ROWS = 128
_NARROWINGS = (0.7, 0.5, 0.35, 0.25)
# Below this error in the outputs, relative to their spread, accuracy hardly moves.
_HARMLESS_ERROR = 0.02
_TUNING_STEPS = 100
_TUNING_RATE = 1e-3  # relative to each array's typical size


def _observed(
    network: Network, weights: Weights, x: torch.Tensor
) -> tuple[dict[str, Range], torch.Tensor]:
    """The whole range of each value that is rounded, and the float outputs."""
    module = NetworkModule(network, weights).eval()
    ranges = dict.fromkeys(rounded_values(network), (0.0, 0.0))
    outputs = []
    with torch.no_grad():
        for batch in x.split(_BATCH):
            values = module.values(batch)
            outputs.append(values[network.ops[-1].name])
            for name, (low, high) in ranges.items():
                least, most = map(float, values[name].aminmax())
                ranges[name] = (min(low, least), max(high, most))
    return ranges, torch.cat(outputs)


def _error(
    model: tuple[Network, Weights], x: torch.Tensor, expected: torch.Tensor
) -> float:
    module = NetworkModule(*model).eval()
    with torch.no_grad():
        actual = torch.cat([module(batch) for batch in x.split(_BATCH)])
    spread = expected.var(0, correction=0).mean()
    return float(((actual - expected).square().mean() / spread).sqrt())


def _narrowed(
    network: Network,
    weights: Weights,
    ranges: dict[str, Range],
    x: torch.Tensor,
    expected: torch.Tensor,
) -> dict[str, Range]:
    """Clip each value in turn, for as long as finer steps gain more than that loses."""
    least = _error(in_int8(network, weights, ranges.__getitem__), x, expected)
    for name, (low, high) in list(ranges.items()):
        for share in _NARROWINGS:
            tried = ranges | {name: (share * low, share * high)}
            error = _error(in_int8(network, weights, tried.__getitem__), x, expected)
            if not error < least:
                break
            least = error
            ranges = tried
    return ranges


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
    ranges, expected = _observed(network, weights, x)
    first = slice(_RANGE_ROWS)
    ranges = _narrowed(network, weights, ranges, x[first], expected[first])
    plain = in_int8(network, weights, ranges.__getitem__)

    # Tuning is judged on rows that it does not see.
    seen = len(x) - len(x) // 4
    if seen == len(x):
        return plain
    error = _error(plain, x[seen:], expected[seen:])
    if not error > _HARMLESS_ERROR:
        return plain
    weights = _tuned(network, weights, ranges, x[:seen], expected[:seen])
    tuned = in_int8(network, weights, ranges.__getitem__)
    return tuned if _error(tuned, x[seen:], expected[seen:]) < error else plain
