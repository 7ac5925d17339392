"""A network as an ordinary PyTorch module."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from catneuro.network.errors import NetworkError
from catneuro.network.network import Network
from catneuro.network.operation import Op, TorchForm, Types
from catneuro.network.seeding import seeded
from catneuro.network.values import Weights
from catneuro.network.weights import arrays_of


class Layer(NamedTuple):
    """An operation, with its PyTorch form and its attribute's name in the module."""

    op: Op
    inputs: Types
    form: TorchForm
    attribute: str


def layers_of(network: Network) -> list[Layer]:
    """The attributes are named by what they do: linear_1, relu_1, linear_2."""
    counts: Counter[str] = Counter()
    layers = []
    for op, inputs in network.typed_ops():
        stem = re.sub(r"\W", "_", op.label.lower())
        counts[stem] += 1
        layers.append(
            Layer(op, inputs, op.torch_form(inputs), f"{stem}_{counts[stem]}")
        )
    return layers


def build(form: TorchForm, inputs: Types, seed: int = 0) -> nn.Module:
    """The form's module, with the starting weights that its own constructor gives."""
    with seeded(seed):
        module = form.target(*form.positional, **form.arguments)
        if any(map(nn.parameter.is_lazy, module.state_dict(keep_vars=True).values())):
            module.eval()(*(torch.zeros(2, *each.shape) for each in inputs))
            module.train()
    return module


def load_arrays(module: nn.Module, state: Weights) -> None:
    tensors = module.state_dict()
    for name, array in state.items():
        if name not in tensors or tensors[name].shape != array.shape:
            raise NetworkError(
                f"The stored array {name!r} of the shape {array.shape} does not fit"
                f" {type(module).__name__}. Has that layer changed since the search?"
            )
        tensors[name].copy_(torch.tensor(array))


class NetworkModule(nn.Module):
    """A network with its weights, as a module that trains like any other.

    It takes a float tensor of the shape `(batch, *network.input_shape)`.

    Args:
        network: The architecture.
        weights: Its arrays, which are copied.
        description: What its input and output mean. It is kept as an attribute.

    Example:
        >>> import torch
        >>> from catneuro import NetworkSearch
        >>> module = NetworkSearch((3,), 1).ask().module()
        >>> module(torch.zeros(5, 3)).shape
        torch.Size([5, 1])
    """

    def __init__(
        self,
        network: Network,
        weights: Weights,
        description: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__()
        self.description = dict(description or {})
        self.network = network
        self._layers = layers_of(network)
        for op, inputs, form, attribute in self._layers:
            if form.is_module:
                module = build(form, inputs)
                load_arrays(module, op.to_state(arrays_of(op, weights)))
                self.add_module(attribute, module)

    def forward(self, x: Tensor) -> Tensor:
        return self.values(x)[self.network.ops[-1].name]

    def values(self, x: Tensor) -> dict[str, Tensor]:
        """Every input's and operation's value, by name."""
        inputs = self.network.inputs
        parts = [x] if len(inputs) == 1 else x.split([each.width for each in inputs], 1)
        values = {each.name: part for each, part in zip(inputs, parts, strict=True)}
        for op, _, form, attribute in self._layers:
            sources = [values[name] for name in op.sources]
            if form.concatenates and len(sources) > 1:
                sources = [torch.cat(sources, 1)]
            if form.is_module:
                values[op.name] = getattr(self, attribute)(*sources)
            else:
                values[op.name] = form.target(*sources, **form.arguments)
        return values

    def weights(
        self, of: Callable[[Tensor], Tensor] = lambda tensor: tensor
    ) -> Weights:
        """A copy of its arrays; or of what belongs to each, such as its gradient."""
        weights = {}
        for op, inputs, form, attribute in self._layers:
            if form.is_module:
                tensors = getattr(self, attribute).state_dict(keep_vars=True)
                state = {
                    name: of(tensor).detach().cpu().numpy()
                    for name, tensor in tensors.items()
                }
                arrays = op.from_state(state, inputs)
                for part in op.parameters(inputs):
                    weights[op.key(part)] = np.array(arrays[part], order="C")
        return weights

    def assign(
        self, weights: Weights, to: Callable[[Tensor], Tensor] = lambda tensor: tensor
    ) -> None:
        """The reverse of `weights`."""
        for op, _, form, attribute in self._layers:
            if form.is_module:
                tensors = getattr(self, attribute).state_dict(keep_vars=True)
                for name, array in op.to_state(arrays_of(op, weights)).items():
                    to(tensors[name]).detach().copy_(torch.tensor(array))
