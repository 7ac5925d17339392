"""Opponents for the simulator: built in, from a model file, or a Python function."""

import os
from pathlib import Path

from fightingice_bridge.arena import BuiltIn
from fightingice_bridge.function_player import Function, FunctionPlayer
from fightingice_bridge.game.errors import GameError
from fightingice_bridge.model import Model

BUILT_IN_OPPONENTS = {each.name.lower().replace("_", "-"): each for each in BuiltIn}

SimulatedOpponent = Model | BuiltIn | FunctionPlayer
OpponentLike = str | os.PathLike[str] | Function | SimulatedOpponent


def names_a_model(name: str) -> bool:
    """Return whether an opponent's name is meant as the path of a model file."""
    if name in BUILT_IN_OPPONENTS:
        return False
    return name.lower().endswith(".onnx") or Path(name).is_file()


def own_player(name: str) -> Model | FunctionPlayer | None:
    """Load a model file or a `module:function`. Return None for any other name."""
    if names_a_model(name):
        return Model(name)
    if ":" in name:
        return FunctionPlayer.load(name)
    return None


def simulated_opponent(opponent: OpponentLike) -> SimulatedOpponent:
    """Make a player from a name, a path, a `module:function` or a function."""
    if isinstance(opponent, SimulatedOpponent):
        return opponent
    if callable(opponent):
        return FunctionPlayer(opponent)
    name = str(opponent)
    player = own_player(name) or BUILT_IN_OPPONENTS.get(name.lower())
    if player is None:
        raise GameError(
            f"The simulator has no opponent {name!r}. Choose"
            f" {', '.join(BUILT_IN_OPPONENTS)}, a model file or module:function. The"
            " game's own opponents play only in the real game (--real --game DIR)."
        )
    return player


def name_of(player: object) -> str:
    """Return what logs and pictures call a player."""
    if isinstance(player, BuiltIn):
        return player.name.lower().replace("_", "-")
    if isinstance(player, Model):
        # Most are called model.onnx, so the folder tells them apart.
        return "/".join(Path(player.name).parts[-2:])
    if isinstance(player, FunctionPlayer):
        return player.name
    return "network"
