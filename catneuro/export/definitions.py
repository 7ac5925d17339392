"""Collecting the source of some classes and functions, with all that they refer to.

Only what they need is taken, since the rest of a user's file may be a script that
imports CATNeuro and runs a search. What comes from an installed library is imported.
"""

import ast
import inspect
import symtable
import sys
import sysconfig
import textwrap
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import torch

from catneuro.network.errors import NetworkError

_LIBRARY_FOLDERS = ("site-packages", "dist-packages")
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))


def is_installed(module_name: str) -> bool:
    """Whether the exported file can import it. It may not import CATNeuro."""
    if module_name == "__main__" or module_name.partition(".")[0] == "catneuro":
        return False
    if module_name not in sys.modules:
        return False
    file = getattr(sys.modules[module_name], "__file__", None)
    if file is None or not Path(file).is_absolute():
        return True  # it is built in
    in_library = any(folder in Path(file).parts for folder in _LIBRARY_FOLDERS)
    return in_library or Path(file).is_relative_to(_STANDARD_LIBRARY)


def _global_names(table: symtable.SymbolTable) -> Iterator[str]:
    for symbol in table.get_symbols():
        if symbol.is_global() and symbol.is_referenced():
            yield symbol.get_name()
    for child in table.get_children():
        yield from _global_names(child)


def _namespace(thing: Any) -> dict[str, Any]:
    """What names mean inside a class or function, its enclosing function's included."""
    names = dict(vars(sys.modules.get(thing.__module__, ModuleType(""))))
    members = vars(thing).values() if isinstance(thing, type) else [thing]
    for function in filter(inspect.isfunction, map(inspect.unwrap, members)):
        names |= function.__globals__
        names |= inspect.getclosurevars(function).nonlocals
    return names


def _literal(value: Any) -> str | None:
    """An expression that gives a plain value or an array."""
    if isinstance(value, torch.Tensor):
        return f"torch.tensor({value.tolist()!r}, dtype={value.dtype})"
    if isinstance(value, np.ndarray):
        return f"numpy.array({value.tolist()!r}, {value.dtype.name!r})"
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not np.isfinite(value):
        return f"float({str(value)!r})"
    try:
        ast.literal_eval(repr(value))
    except (ValueError, SyntaxError):
        return None
    return repr(value)


class Definitions:
    """The imports, constants, functions and classes of one Python file."""

    def __init__(self) -> None:
        self._meanings: dict[str, Any] = {}
        self._imports: set[str] = set()
        self._blocks: list[str] = []

    def __contains__(self, name: str) -> bool:
        return name in self._meanings

    def source(self) -> str:
        imports = sorted(
            self._imports, key=lambda line: (line.startswith("from"), line)
        )
        return "\n\n\n".join(["\n".join(imports), *self._blocks])

    def add(self, name: str, thing: Any) -> None:
        """Make `name` stand for `thing` in the file."""
        if name in self._meanings:
            if self._meanings[name] is not thing:
                raise NetworkError(
                    f"The name {name} has two meanings in the model's source. Rename it"
                    " in your layer's file."
                )
            return
        self._meanings[name] = thing
        home = getattr(thing, "__module__", None) or ""
        if isinstance(thing, ModuleType):
            self._add_module(name, thing)
        elif is_installed(home) and hasattr(thing, "__name__"):
            self._add_import(home, thing.__name__, name)
        elif inspect.isclass(thing) or inspect.isfunction(inspect.unwrap(thing)):
            self._add_source(name, thing)
        elif (expression := _literal(thing)) is not None:
            if isinstance(thing, np.ndarray):
                self.add("numpy", np)
            self._blocks.append(f"{name} = {expression}")
        else:
            raise NetworkError(
                f"A layer uses {name}, a {type(thing).__name__}, which cannot be"
                " written as source. Make it inside the layer's constructor."
            )

    def _add_import(self, module: str, attribute: str, name: str) -> None:
        alias = "" if name == attribute else f" as {name}"
        self._imports.add(f"from {module} import {attribute}{alias}")

    def _add_module(self, name: str, module: ModuleType) -> None:
        if not is_installed(module.__name__):
            raise NetworkError(
                f"A layer uses the module {module.__name__}, which is not installed."
                f" Import the names that it needs: from {module.__name__} import NAME"
            )
        package, _, attribute = module.__name__.rpartition(".")
        if package:
            self._add_import(package, attribute, name)
        else:
            alias = "" if name == attribute else f" as {name}"
            self._imports.add(f"import {attribute}{alias}")

    def _add_source(self, name: str, thing: Any) -> None:
        try:
            source = textwrap.dedent(inspect.getsource(thing)).strip()
            table = symtable.symtable(source, name, "exec")
        except (OSError, TypeError, SyntaxError) as error:
            raise NetworkError(
                f"The source of {name} cannot be found ({error}). Put it in a .py file."
            ) from error
        namespace = _namespace(thing)
        for used in dict.fromkeys(_global_names(table)):
            if used in namespace and not used.startswith("__"):
                self.add(used, namespace[used])
        if thing.__name__ not in (name, "<lambda>"):
            source += f"\n\n\n{name} = {thing.__name__}"
        self._blocks.append(source)
