"""Opponents for the simulator, by name or from a model file."""

import os
from pathlib import Path

from fightingice_bridge.arena import BuiltIn
from fightingice_bridge.game.errors import GameError
from fightingice_bridge.model import Model

BUILT_IN_OPPONENTS = {each.name.lower().replace("_", "-"): each for each in BuiltIn}


def names_a_model(name: str) -> bool:
    """Return whether an opponent's name is meant as the path of a model file."""
    if name in BUILT_IN_OPPONENTS:
        return False
    return Path(name).is_file() or name.lower().endswith(".onnx")


def simulated_opponent(name: str | os.PathLike[str]) -> Model | BuiltIn:
    """Load a model file, or look up a built-in opponent by its name."""
    if names_a_model(str(name)):
        return Model(name)
    if str(name).lower() not in BUILT_IN_OPPONENTS:
        raise GameError(
            f"The simulator has no opponent {str(name)!r}. Choose"
            f" {', '.join(BUILT_IN_OPPONENTS)} or a model file. The game's own"
            " opponents play only in the real game (--real --game DIR)."
        )
    return BUILT_IN_OPPONENTS[str(name).lower()]
