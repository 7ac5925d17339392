"""A network as readable PyTorch source and its weights, which need no CATNeuro."""

import json
import keyword
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import nn

from catneuro.export.definitions import Definitions
from catneuro.network.module import Layer, NetworkModule, layers_of
from catneuro.network.network import Network
from catneuro.network.values import Weights

SOURCE = "model.py"
WEIGHTS = "model.safetensors"
DESCRIPTION = "model.json"
FORMAT_VERSION = 1

_LINE_LENGTH = 88
_INDENT = " " * 8
_TEMPLATE = '''\
"""A network that CATNeuro found. It needs only torch and safetensors.

    from model import load

    model = load()
    outputs = model(inputs)  # inputs: {input_shape}; outputs: {output_shape}

{description} says what they mean. To fine-tune it, call model.train() and train it as
any other module.
"""

from __future__ import annotations

{definitions}


class {name}(nn.Module):
    def __init__(self) -> None:
        super().__init__()
{layers}

    def forward(self, x: torch.Tensor) -> torch.Tensor:
{steps}


def load(path: str | Path = Path(__file__).with_name("{weights}")) -> {name}:
    """The model with its trained weights, in evaluation mode."""
    model = {name}()
    model.load_state_dict(load_file(path))
    return model.eval()
'''


def _statement(target: str, function: str, arguments: Sequence[str]) -> str:
    line = f"{_INDENT}{target} = {function}({', '.join(arguments)})"
    if len(line) <= _LINE_LENGTH:
        return line
    lines = [f"{_INDENT}    {argument}," for argument in arguments]
    return "\n".join([f"{_INDENT}{target} = {function}(", *lines, f"{_INDENT})"])


def _reference(layer: Layer, definitions: Definitions) -> str:
    """The name by which the file calls the layer's class or function."""
    target = layer.form.target
    if getattr(nn, target.__name__, None) is target:
        return f"nn.{target.__name__}"
    definitions.add(target.__name__, target)
    return target.__name__


def _arguments(layer: Layer) -> list[str]:
    keywords = [f"{name}={value!r}" for name, value in layer.form.arguments.items()]
    return [*map(repr, layer.form.positional), *keywords]


def _input_variable(name: str) -> str:
    plain = re.sub(r"\W", "_", name)
    return (
        plain if plain.isidentifier() and not keyword.iskeyword(plain) else f"_{plain}"
    )


def _body(network: Network, definitions: Definitions) -> tuple[list[str], list[str]]:
    """The lines of the constructor, and those of `forward`."""
    layers = []
    steps = []
    if len(network.inputs) == 1:
        variables = {network.inputs[0].name: "x"}
    else:
        variables = {each.name: _input_variable(each.name) for each in network.inputs}
        widths = [each.width for each in network.inputs]
        steps.append(_statement("parts", "x.split", [repr(widths), "dim=1"]))
        for place, variable in enumerate(variables.values()):
            steps.append(f"{_INDENT}{variable} = parts[{place}]")
    for layer in layers_of(network):
        sources = [variables[name] for name in layer.op.sources]
        variable = variables[layer.op.name] = layer.attribute
        if layer.form.concatenates and len(sources) > 1:
            listed = f"[{', '.join(sources)}]"
            steps.append(_statement(variable, "torch.cat", [listed, "dim=1"]))
            sources = [variable]
        function = _reference(layer, definitions)
        if not layer.form.is_module:
            steps.append(_statement(variable, function, sources + _arguments(layer)))
        elif layer.form.target is not nn.Identity or sources != [variable]:
            layers.append(_statement(f"self.{variable}", function, _arguments(layer)))
            steps.append(_statement(variable, f"self.{variable}", sources))
    steps.append(f"{_INDENT}return {variable}")
    return layers, steps


def torch_source(network: Network) -> str:
    """A file whose class `Model` has the `state_dict` of the `NetworkModule`."""
    definitions = Definitions()
    definitions.add("torch", torch)
    definitions.add("nn", nn)
    definitions.add("Path", Path)
    definitions.add("load_file", safetensors.torch.load_file)
    layers, steps = _body(network, definitions)
    return _TEMPLATE.format(
        name="SearchedModel" if "Model" in definitions else "Model",
        definitions=definitions.source(),
        layers="\n".join(layers),
        steps="\n".join(steps),
        input_shape=f"(rows, {', '.join(map(str, network.input_shape))})",
        output_shape=f"(rows, {', '.join(map(str, network.output_shape))})",
        weights=WEIGHTS,
        description=DESCRIPTION,
    )


def torch_files(
    network: Network, weights: Weights, description: Mapping[str, Any]
) -> dict[str, bytes]:
    """The files of the export, by name. Users' text goes only into the description."""
    state = NetworkModule(network, weights).state_dict()
    tensors = {name: tensor.contiguous().clone() for name, tensor in state.items()}
    about = {"version": FORMAT_VERSION, **description}
    return {
        SOURCE: torch_source(network).encode(),
        WEIGHTS: safetensors.torch.save(tensors, {"version": str(FORMAT_VERSION)}),
        DESCRIPTION: json.dumps(about, indent=1, ensure_ascii=False).encode(),
    }
