"""Finding the class behind the name of a user's layer.

Settings and stored files hold only the name, `module:Class`, and never any code.
"""

import importlib.util
import pkgutil
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from torch import nn

from catneuro.network.errors import NetworkError

_classes: dict[str, type[nn.Module]] = {}


def class_name(name: str) -> str:
    """The `Class` of `module:Class`."""
    return name.rpartition(":")[2].rpartition(".")[2]


def _from_file(path: Path, attribute: str) -> Any:
    module_name = path.stem
    known = sys.modules.get(module_name)
    if known and getattr(known, "__file__", None) == str(path):
        return getattr(known, attribute)
    if known:
        module_name = f"{module_name}_layers"  # a file may be called random.py
    spec = importlib.util.spec_from_file_location(module_name, path)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    _search_last(path.parent)  # for the files beside it that it imports
    sys.modules[module_name] = module
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[module_name]
        raise
    return getattr(module, attribute)


def _search_last(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def _imported(name: str) -> Any:
    """A console script leaves the working folder off the path, so it is added."""
    where, _, attribute = name.rpartition(":")
    if not where or not attribute:
        raise NetworkError(
            f"A layer is named as module:Class or FILE.py:Class, not as {name!r}."
        )
    try:
        if where.endswith(".py"):
            return _from_file(Path(where).expanduser().resolve(), attribute)
        _search_last(Path.cwd())
        return pkgutil.resolve_name(name)
    except Exception as error:  # a user's file can raise anything
        raise NetworkError(
            f"The layer {name} cannot be loaded ({type(error).__name__}: {error})."
            " Work in the folder that holds its file, or say where it is with"
            f" --layer FILE.py:{class_name(name)}"
        ) from error


def _checked(found: Any, name: object) -> type[nn.Module]:
    if isinstance(found, nn.Module):
        kind = type(found).__name__
        raise NetworkError(f"Give the class {kind} as a layer, not an instance of it.")
    if not (isinstance(found, type) and issubclass(found, nn.Module)):
        raise NetworkError(f"The layer {name} is not a subclass of torch.nn.Module.")
    return found


def layer_names(layers: Iterable[type[nn.Module] | str] | None) -> tuple[str, ...]:
    """The names of layers, given as classes or as `module:Class` or `FILE.py:Class`.

    From now on this process knows each class by its name, even if it cannot be
    imported. A later class of the same name takes the place of an earlier one.
    """
    if isinstance(layers, str | type | nn.Module):
        layers = [layers]
    found: dict[str, type[nn.Module]] = {}
    for layer in layers or ():
        cls = _checked(_imported(layer) if isinstance(layer, str) else layer, layer)
        if found.setdefault(cls.__name__, cls) is not cls:
            raise NetworkError(f"Two layers are called {cls.__name__}. Rename one.")
    named = {f"{cls.__module__}:{cls.__name__}": cls for cls in found.values()}
    _classes.update(named)
    return tuple(named)


def stand_in(name: str, cls: type[nn.Module]) -> None:
    """Let that class answer to a stored name, as when its file has moved."""
    _classes[name] = cls


def layer_class(name: str) -> type[nn.Module]:
    if name not in _classes:
        _classes[name] = _checked(_imported(name), name)
    return _classes[name]
