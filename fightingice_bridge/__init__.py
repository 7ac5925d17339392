"""Plays FightingICE with a network, in a simulator or in the real game.

Imports neither torch nor mlflow.
"""

import importlib
from typing import Any

# Handed on lazily, and with no library to do it, since a bundle installs only what
# playing needs.
_HOMES = {
    "Controller": "controller",
    "FightEnv": "environment",
    "PyftgAgent": "client.pyftg_agent",
    "VectorFightEnv": "environment",
}
__all__ = ["Controller", "FightEnv", "PyftgAgent", "VectorFightEnv"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
