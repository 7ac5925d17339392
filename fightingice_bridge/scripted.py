"""Simple players that find the holes in a learned one."""

from fightingice_bridge.function_player import FunctionPlayer
from fightingice_bridge.game.state import STAGE_WIDTH
from fightingice_bridge.views import View

_CORNER_PIXELS = 120


def first_legal(view: View, *actions: str) -> str:
    """Return the first of these actions that is legal, or else doing nothing."""
    for action in actions:
        if action in view.legal:
            return action
    return view.legal[0]


def one_move_player(action: str) -> FunctionPlayer:
    """Make a player that takes one action whenever it can.

    For an action in the air, it jumps first.
    """
    preferred = (action, "JUMP") if action.startswith("AIR") else (action,)
    return FunctionPlayer(
        lambda view: first_legal(view, *preferred), f"only {action}", stateless=True
    )


def runner(view: View) -> str:
    """Backs away, and jumps out of a corner."""
    behind = view.me.x if view.me.facing_right else STAGE_WIDTH - view.me.x
    action = "FOR_JUMP" if behind < _CORNER_PIXELS else "BACK_STEP"
    return first_legal(view, action, "AIR_GUARD")
