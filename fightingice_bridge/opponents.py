"""Opponents for the simulator, by name or from a model file."""

import os
from pathlib import Path

from fightingice_bridge.arena import BuiltIn
from fightingice_bridge.game.errors import GameError
from fightingice_bridge.model import Model

BUILT_IN_OPPONENTS = {each.name.lower().replace("_", "-"): each for each in BuiltIn}


def names_a_model(name: str) -> bool:
    return name not in BUILT_IN_OPPONENTS and (
        Path(name).is_file() or name.lower().endswith(".onnx")
    )


def simulated_opponent(name: str | os.PathLike[str]) -> Model | BuiltIn:
    if names_a_model(str(name)):
        return Model(name)
    if str(name).lower() not in BUILT_IN_OPPONENTS:
        raise GameError(
            f"The simulator has no opponent {str(name)!r}. Choose"
            f" {', '.join(BUILT_IN_OPPONENTS)} or a model file. The game's own"
            " opponents play only in the real game (--real --game DIR)."
        )
    return BUILT_IN_OPPONENTS[str(name).lower()]
