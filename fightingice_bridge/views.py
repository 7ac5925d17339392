"""What a player that is written in Python is shown when it must act."""

import functools
from typing import Any, NamedTuple

import numpy as np

from catneuro_base.jit import compiler
from fightingice_bridge.choices import CHOICES
from fightingice_bridge.game.actions import Action
from fightingice_bridge.game.state import (
    FLOOR,
    body,
    centre,
    integer_fields,
)
from fightingice_bridge.planner import predict
from fightingice_bridge.sampling import uniform

_ACTION_NAMES = tuple(action.name for action in Action)
_SIDES = ("p1", "p2")

_FIGHTER = np.dtype(integer_fields("hp energy x y action facing_right"))
# A view as compiled code writes it. `legal` is a bit mask of choices.
VIEW = np.dtype(
    [
        ("me", _FIGHTER),
        ("opponent", _FIGHTER),
        *integer_fields("frame side"),
        ("legal", "i8"),
        ("random", "f8"),
    ],
    align=True,
)


class FighterView(NamedTuple):
    """One of the two fighters in a `View`.

    Attributes:
        hp: As it was last seen, 15 frames ago.
        energy: From 0 to 300.
        x: The centre of its body, in pixels from the left of a stage 960 wide.
        y: The height of its feet above the floor, in pixels.
        action: The name of what it is doing, such as "STAND".
        facing_right: Whether its forward is toward larger `x`.

    Example:
        >>> FighterView(400, 0, 240, 0, "STAND", True).action
        'STAND'
    """

    hp: int
    energy: int
    x: int
    y: int
    action: str
    facing_right: bool


class View(NamedTuple):
    """The round as a player knows it, at a moment when it can act.

    The game shows each player the state of 15 frames ago. A view is that state rolled
    forward with the player's own keys, supposing that the opponent pressed none. A
    model observes the same.

    Attributes:
        me: The player's own fighter.
        opponent: The other fighter.
        frame: The frame in which the action begins. A round has 3,600, 60 a second.
        legal: The names of the actions that can begin now. The first does nothing.
        side: "p1" or "p2".
        random: A number in [0, 1) that depends only on the round's seed and the frame.

    Example:
        >>> def jumper(view: View) -> str:
        ...     return "JUMP" if "JUMP" in view.legal else view.legal[0]
    """

    me: FighterView
    opponent: FighterView
    frame: int
    legal: tuple[str, ...]
    side: str
    random: float


@compiler(_nrt=False)
def _write_fighter(fight: Any, roster: Any, index: int, hp: int, fighter: Any) -> None:
    player = fight.players[index]
    build = roster.builds[index]
    _, _, _, bottom = body(player, build)
    fighter.hp = hp
    fighter.energy = player.energy
    fighter.x = centre(player, build)
    fighter.y = max(FLOOR - bottom, 0)
    fighter.action = player.action
    fighter.facing_right = player.facing_right


@compiler(_nrt=False)
def write_view(
    planner: Any, seen: Any, roster: Any, me: int, workspace: Any, view: Any
) -> None:
    """Fill in all of a VIEW but `random`, for a planner that awaits a choice."""
    view.legal = predict(planner, seen, roster, me, workspace)
    view.frame = planner.planned_until
    view.side = me
    predicted = workspace.predicted
    _write_fighter(predicted, roster, me, seen.players[me].hp, view.me)
    _write_fighter(predicted, roster, 1 - me, seen.players[1 - me].hp, view.opponent)


@compiler(_nrt=False)
def write_views(
    bouts: np.ndarray,
    waiting: np.ndarray,
    role: int,
    rosters: np.ndarray,
    workspaces: np.ndarray,
    views: np.ndarray,
) -> None:
    """Write a role's view of each of `bouts[waiting]`."""
    for row in range(len(waiting)):
        bout = bouts[waiting[row]]
        view = views[row]
        roster = rosters[bout.home]
        me = bout.home ^ role
        write_view(bout.planners[role], bout.seen, roster, me, workspaces[0], view)
        view.random = uniform(bout.seed, 2 * view.frame + role)


@functools.cache
def _legal_names(mask: int) -> tuple[str, ...]:
    return tuple(each.name for choice, each in enumerate(CHOICES) if mask >> choice & 1)


def _fighter(fields: tuple[int, ...]) -> FighterView:
    hp, energy, x, y, action, facing_right = fields
    return FighterView(hp, energy, x, y, _ACTION_NAMES[action], bool(facing_right))


def read_views(records: np.ndarray) -> list[View]:
    """Convert VIEW records to plain Python values."""
    return [
        View(
            _fighter(me),
            _fighter(opponent),
            frame,
            _legal_names(legal),
            _SIDES[side],
            random,
        )
        for me, opponent, frame, side, legal, random in records.tolist()
    ]
