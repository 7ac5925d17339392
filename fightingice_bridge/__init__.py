"""Plays FightingICE with a network, in a simulator or in the real game.

Imports neither torch nor mlflow.
"""

import importlib
from typing import Any

# Each name is imported on first use. No library does this for us, because a bundle
# installs only what playing needs.
_MODULES = {
    "Controller": "controller",
    "FightEnv": "environment",
    "FunctionPlayer": "function_player",
    "ParallelFightEnv": "parallel_environment",
    "PyftgAgent": "client.pyftg_agent",
    "VectorFightEnv": "environment",
    "View": "views",
}
# ParallelFightEnv is left out, because `import *` would then need PettingZoo.
__all__ = [
    "Controller",
    "FightEnv",
    "FunctionPlayer",
    "PyftgAgent",
    "VectorFightEnv",
    "View",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
