"""Putting a user's layers into a run's settings."""

from collections.abc import Iterable
from typing import Any

from catneuro.runs.task import Config


def with_layers(config: Config, layers: Iterable[Any] | None) -> Config:
    """The config with these layers as well as its own, all named as `module:Class`.

    Args:
        config: The settings of a search.
        layers: Classes, or names as `module:Class` or `FILE.py:Class`.
    """
    search = config.search
    if not (layers or search.space.layers):
        return config
    from catneuro.ops.layer_classes import layer_class, layer_names  # loads PyTorch

    both = (*layer_names(search.space.layers), *layer_names(layers))
    names = layer_names(map(layer_class, both))
    space = search.space.model_copy(update={"layers": names})
    search = search.model_copy(update={"space": space})
    return config.model_copy(update={"search": search})
