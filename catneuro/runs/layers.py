"""Users' layers in a run: trying their export, finding them again, and sending them.

A run folder holds a layer's name, its file's path and a digest, and never its code.
"""

import ast
import functools
import hashlib
import pickle
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import torch
from torch import nn

from catneuro.export.definitions import Definitions, is_installed
from catneuro.export.onnx_graph import INPUT, to_onnx
from catneuro.export.runtime import session_of
from catneuro.genome.checks import require_usable_layers
from catneuro.genome.settings import SpaceSettings
from catneuro.network.errors import NetworkError
from catneuro.network.module import NetworkModule
from catneuro.network.network import Network
from catneuro.network.values import Input
from catneuro.network.weights import initial_weights
from catneuro.ops.layer_classes import class_name, layer_class, layer_names, stand_in
from catneuro.runs.errors import RunError
from catneuro.runs.verify import require_agreement

_TRIAL_ROWS = (1, 7)  # neither is the size at which a layer is traced
_OUR_PACKAGES = ("catneuro", "catneuro_base", "fightingice_bridge", "policy")


def _try_export(network: Network) -> None:
    rng = np.random.default_rng(0)
    weights = initial_weights(network, rng)
    module = NetworkModule(network, weights).eval()
    session = session_of(to_onnx(network, weights, {}))
    for rows in _TRIAL_ROWS:
        x = rng.standard_normal((rows, *network.input_shape), np.float32)
        with torch.no_grad():
            expected = module(torch.tensor(x)).numpy()
        (actual,) = session.run(None, {INPUT: x})
        if actual.shape != expected.shape:
            raise ValueError("the exported layer works for only one size of batch")
        # A layer such as a logarithm may be undefined on some of these inputs.
        defined = np.isfinite(expected)
        require_agreement(np.where(defined, actual, 0), np.where(defined, expected, 0))


@functools.cache
def _require_exportable(name: str, cls: Any, inputs: tuple[Input, ...]) -> None:
    """The class is part of the cache's key, since a later one may take its name."""
    for network in require_usable_layers(SpaceSettings(layers=(name,)), inputs):
        try:
            _try_export(network)
        except Exception as error:  # the exporter and the runtime have many kinds
            reason = str(error).strip().partition("\n")[0]
            raise NetworkError(
                f"The layer {cls.__name__} cannot be exported to ONNX: {reason}"
            ) from error


def require_exportable_layers(space: SpaceSettings, inputs: Sequence[Input]) -> None:
    """Refuse, before a search, a layer that it could not train or hand over."""
    for name in space.layers:
        cls: Any = layer_class(name)
        _require_exportable(name, cls, tuple(inputs))


def _digest(cls: type[nn.Module]) -> str | None:
    """Of the class's code and all that it uses, whatever its layout and comments."""
    definitions = Definitions()
    try:
        definitions.add(cls.__name__, cls)
    except NetworkError:  # it has no source, as in a notebook
        return None
    code = ast.unparse(ast.parse(definitions.source()))
    return hashlib.sha256(code.encode()).hexdigest()


def _file(cls: type[nn.Module]) -> str | None:
    """A script's path is not kept, since importing it again would run it."""
    if cls.__module__ == "__main__" or is_installed(cls.__module__):
        return None
    return getattr(sys.modules.get(cls.__module__), "__file__", None)


def describe_layers(names: Iterable[str]) -> dict[str, dict[str, str | None]]:
    """What `run.json` keeps under `layers`."""
    classes = {name: layer_class(name) for name in names}
    return {
        name: {"file": _file(cls), "digest": _digest(cls)}
        for name, cls in classes.items()
    }


def _find(name: str, file: str | None) -> type[nn.Module]:
    if file and Path(file).is_file():
        with suppress(NetworkError):  # a package's module may load only by its name
            return layer_class(f"{file}:{class_name(name)}")
    return layer_class(name)


def require_same_layers(described: Mapping[str, Mapping[str, Any]]) -> None:
    """Refuse a layer whose code has changed since `describe_layers` saw it."""
    for name, facts in described.items():
        digest = _digest(layer_class(name))
        if digest and facts["digest"] and digest != facts["digest"]:
            raise RunError(
                f"The layer {class_name(name)} has changed since the run began, so the"
                " saved weights do not fit it. Restore it, or give the earlier one with"
                f" --layer FILE.py:{class_name(name)}"
            )


def find_layers(
    described: Mapping[str, Mapping[str, Any]],
    given: Iterable[type[nn.Module] | str] | None = None,
) -> None:
    """Load the layers of a stored run, and refuse any whose code has changed.

    Args:
        described: What `describe_layers` gave when the run began.
        given: Classes that take the place of the stored ones of the same names.
    """
    classes = {class_name(name): layer_class(name) for name in layer_names(given)}
    stored = [class_name(name) for name in described]
    for unknown in classes.keys() - set(stored):
        raise RunError(
            f"This run began without the layer {unknown}, and cannot be given it."
        )
    for name, facts in described.items():
        cls = classes.get(class_name(name)) or _find(name, facts["file"])
        stand_in(name, cls)
    require_same_layers(described)


def _users_modules(classes: Iterable[type[nn.Module]]) -> list[ModuleType]:
    """The modules that lie beside or below the classes' files, but for our own."""
    folders = {Path(file).parent for file in map(_file, classes) if file}
    if script := getattr(sys.modules["__main__"], "__file__", None):
        folders.add(Path(script).resolve().parent)
    return [
        module
        for name, module in list(sys.modules.items())
        if name.partition(".")[0] not in (*_OUR_PACKAGES, "__main__")
        and (file := vars(module).get("__file__") if module else None)
        and any(Path(file).is_relative_to(folder) for folder in folders)
        and not is_installed(name)
    ]


def _register_sent(content: bytes) -> None:
    for name, cls in pickle.loads(content).items():
        stand_in(name, cls)


class SentLayers:
    """Carries layers' code to Dask workers, which need not have the users' files.

    Unpickling it makes the layers known to that process.
    """

    def __init__(self, names: Iterable[str]) -> None:
        import cloudpickle

        classes = {name: layer_class(name) for name in names}
        already = cloudpickle.list_registry_pickle_by_value()
        with ExitStack() as stack:
            for module in _users_modules(classes.values()):
                if module.__name__ not in already:
                    cloudpickle.register_pickle_by_value(module)
                    stack.callback(cloudpickle.unregister_pickle_by_value, module)
            self._content = cloudpickle.dumps(classes)

    def __reduce__(self) -> tuple[Any, ...]:
        return _register_sent, (self._content,)
