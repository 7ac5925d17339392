"""Trying a user's layers before a search, so that none fails in it or at its export."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from catneuro.genome.settings import SpaceSettings
from catneuro.network.errors import NetworkError
from catneuro.network.module import load_arrays
from catneuro.network.network import Network
from catneuro.network.seeding import seeded
from catneuro.network.values import Input, Shape, ValueType
from catneuro.network.weights import arrays_of, initial_weights
from catneuro.ops.traced import ShapeError, example_inputs
from catneuro.ops.user_layer import UserLayer

_READS_VALUES = {
    Tensor.__bool__,
    Tensor.__int__,
    Tensor.__float__,
    Tensor.__index__,
    Tensor.__array__,
    Tensor.item,
    Tensor.tolist,
    Tensor.numpy,
    torch.equal,
    torch.allclose,
}
_HIDDEN_WIDTH = 16
_TRIAL_WIDTH = 8
_SMALLEST_TRAINING_BATCH = 2


class _NoValuesInPython(TorchFunctionMode):
    """A traced export would keep whichever value, or branch, it happened to see."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func in _READS_VALUES:
            raise ValueError(
                f"it takes a tensor's value into Python ({func.__name__}), as in"
                " `if x.sum() > 0` or `x.numpy()`. Use torch's own functions, such as"
                " torch.where"
            )
        return func(*args, **(kwargs or {}))


def _fitting_networks(name: str, shapes: Sequence[Shape]) -> list[Network]:
    """The layer alone, on each of the shapes that it takes."""
    networks = []
    failures = []
    for shape in shapes:
        op = UserLayer("layer", ("x",), name, _TRIAL_WIDTH)
        try:
            op.output([ValueType(shape)])
        except ShapeError as error:
            failures.append(error)
        else:
            networks.append(Network((Input("x", shape),), (op,)))
    if not networks:
        raise NetworkError(
            f"The layer {failures[0]}\nA layer is made as Class(in_shape, width), and"
            " maps a tensor of the shape (batch, *in_shape) to one of (batch, ...)."
        )
    return networks


def _require_repeatable(first: nn.Module, twin: nn.Module, x: Tensor) -> None:
    """The twin was made with other random numbers, and given the first one's state."""
    with torch.no_grad():
        with seeded(1), _NoValuesInPython():
            expected = first(x.clone())
        with seeded(2):
            again = first(x.clone())
            of_twin = twin(x.clone())
    if not torch.allclose(expected, again, equal_nan=True):
        raise ValueError("its answer changes from call to call in evaluation mode")
    if not torch.allclose(expected, of_twin, equal_nan=True):
        raise ValueError(
            "it keeps random numbers outside its state_dict. Make them an nn.Parameter,"
            " or use register_buffer"
        )


def _require_trainable(module: nn.Module, x: Tensor) -> None:
    given = x.clone().requires_grad_()
    with seeded(0), torch.enable_grad():
        output = module.train()(given + 0)
        if not output.requires_grad:
            raise ValueError("no gradient flows through it")
        output.sum().backward()


def _try(network: Network) -> None:
    ((op, inputs),) = network.typed_ops()
    assert isinstance(op, UserLayer)
    weights = initial_weights(network, np.random.default_rng(0))
    first, twin = (op.module(inputs, seed).eval() for seed in (1, 2))
    for module in (first, twin):
        load_arrays(module, arrays_of(op, weights))
    _require_repeatable(first, twin, *example_inputs(inputs, 5))
    _require_trainable(first, *example_inputs(inputs, _SMALLEST_TRAINING_BATCH))


def require_usable_layers(
    space: SpaceSettings, inputs: Sequence[Input]
) -> list[Network]:
    """Refuse a layer that cannot be built, trained or stored.

    Returns:
        Networks of one layer each, on which a caller can try its export.
    """
    shapes = [each.shape for each in inputs if len(each.shape) > 1]
    shapes += [(sum(each.width for each in inputs),), (_HIDDEN_WIDTH,)]
    tried = []
    for name in space.layers:
        for network in _fitting_networks(name, list(dict.fromkeys(shapes))):
            try:
                _try(network)
            except Exception as error:  # a user's code can raise anything
                label = network.ops[0].label
                raise NetworkError(
                    f"The layer {label} cannot be used: {error}."
                ) from error
            tried.append(network)
    return tried
