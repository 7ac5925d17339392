"""The state of a round, as NumPy records that compiled code reads by field name.

x grows to the right and y downward. A fighter's `x` and `y` are its sprite's top-left
corner. Player 0 is P1.
"""

from typing import Any

import numpy as np

from catneuro_base.jit import inlined
from fightingice_bridge.game.actions import ACTION_COUNT, Action
from fightingice_bridge.game.keys import KEY_HISTORY

STAGE_WIDTH = 960
FLOOR = 640
MAX_ENERGY = 300
FRAMES_PER_SECOND = 60
ROUND_FRAMES = 3600
# The longest round that is taken from a game or a file: about 28 minutes.
MAX_ROUND_FRAMES = 100_000
COMPETITION_HP = 400
MAX_PROJECTILES = 32
NO_ATTACK = -1


def integer_fields(names: str) -> list[tuple[str, str]]:
    return [(name, "i4") for name in names.split()]


# One row of Motion.csv, in the order of its columns.
MOVE = np.dtype(
    integer_fields(
        "length push_x push_y body_left body_right body_top body_bottom posture"
        " attack_left attack_right attack_top attack_bottom shot_x shot_y start_up"
        " active hit_damage guard_damage entry_energy hit_energy guard_energy"
        " given_energy impact_x impact_y guard_stun attack_type knock_down cancel_frame"
        " cancel_level level control landing"
    ),
    align=True,
)

# A build is one character's frame data: its moves and the size of its sprite.
# `identity` is `Character.identity`, by which a model tells its opponents apart.
BUILD = np.dtype(
    [
        ("moves", MOVE, ACTION_COUNT),
        *integer_fields("width pivot start_offset identity"),
    ],
    align=True,
)

# All that stays fixed in a round: both characters' numbers, and whether the rules are
# those of game 7.0.
ROSTER = np.dtype([("builds", BUILD, 2), ("rules_7_0", "i4")], align=True)

# `action` is the one that made the attack, or NO_ATTACK. Only projectiles use `owner`.
ATTACK = np.dtype(
    integer_fields("owner action age left right top bottom speed_x speed_y"), align=True
)
FIGHTER = np.dtype(
    [
        *integer_fields(
            "hp energy x y speed_x speed_y posture action remaining_frames facing_right"
            " control hit_confirm hit_count last_hit_frame"
        ),
        ("attack", ATTACK),
        ("keys", KEY_HISTORY),
    ],
    align=True,
)

# `frame` is the number of the next frame to run, so the state after frame n has n + 1.
# Projectiles are oldest first.
FIGHT = np.dtype(
    [
        *integer_fields("frame projectile_count"),
        ("players", FIGHTER, 2),
        ("projectiles", ATTACK, MAX_PROJECTILES),
    ],
    align=True,
)


def new_fight(roster: np.void, hp: int = COMPETITION_HP) -> np.void:
    """Make the state at the start of a round.

    Without an HP limit, `hp` starts at 0 and goes negative.
    """
    fight = np.zeros(1, FIGHT)[0]
    players = fight["players"]
    players["hp"] = hp
    players["x"] = roster["builds"]["start_offset"] + [100, 460]
    players["y"] = 335
    players["facing_right"] = [1, 0]
    players["action"] = Action.NEUTRAL
    players["remaining_frames"] = 1
    players["attack"]["action"] = NO_ATTACK
    return fight


@inlined
def copy_fight(source: Any, target: Any) -> None:
    """Copy all but the unused projectile slots, which are most of the record."""
    target.frame = source.frame
    target.projectile_count = source.projectile_count
    target.players[0] = source.players[0]
    target.players[1] = source.players[1]
    for slot in range(source.projectile_count):
        target.projectiles[slot] = source.projectiles[slot]


@inlined
def span(player: Any, build: Any, left: int, right: int) -> tuple[int, int]:
    """Convert two x offsets in a right-facing sprite to positions on the stage."""
    if player.facing_right:
        return player.x + left, player.x + right
    return player.x + build.width - right, player.x + build.width - left


@inlined
def body(player: Any, build: Any) -> tuple[int, int, int, int]:
    """The body's left, right, top and bottom on the stage."""
    move = build.moves[player.action]
    left, right = span(player, build, move.body_left, move.body_right)
    return left, right, player.y + move.body_top, player.y + move.body_bottom


@inlined
def halve(value: int) -> int:
    """Division by two that truncates toward zero, as the game's does."""
    return (value + (value < 0)) >> 1


@inlined
def centre(player: Any, build: Any) -> int:
    left, right, _, _ = body(player, build)
    return halve(left + right)


@inlined
def on_floor(player: Any, build: Any) -> bool:
    return player.y + build.moves[player.action].body_bottom >= FLOOR


@inlined
def overlap(
    first: tuple[int, int, int, int], second: tuple[int, int, int, int]
) -> bool:
    """Boxes that only touch overlap too."""
    return (
        first[0] <= second[1]
        and second[0] <= first[1]
        and first[2] <= second[3]
        and second[2] <= first[3]
    )


@inlined
def enter(player: Any, build: Any, action: int, clean: bool) -> None:
    """Start an action, or repeat the current one without restarting it.

    With `clean`, starting a new action also ends the player's live attack.
    """
    move = build.moves[action]
    if action != player.action:
        player.remaining_frames = move.length
        player.hit_confirm = 0
        player.energy += move.entry_energy
        if clean:
            player.attack.action = NO_ATTACK
    player.action = action
    player.posture = move.posture
    player.control = move.control
    if move.push_x != 0:
        player.speed_x = move.push_x if player.facing_right else -move.push_x
    player.speed_y += move.push_y
