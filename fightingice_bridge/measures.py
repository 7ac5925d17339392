"""The raw features of a fight, as whole numbers from one player's point of view.

Each is called a measure. Horizontal ones are positive in the direction that the player
faces, so both sides look alike. Stored models name the measures that they read: add new
ones freely, but never change the meaning of one.
"""

from typing import Any

import numpy as np

from catneuro_base.jit import compiler, inlined
from fightingice_bridge.game.actions import Action
from fightingice_bridge.game.keys import lever_of, run_lever
from fightingice_bridge.game.state import (
    FLOOR,
    FRAMES_PER_SECOND,
    NO_ATTACK,
    ROUND_FRAMES,
    STAGE_WIDTH,
    body,
    integer_fields,
)

ABSENT = -1_000_000
TRAIL_FRAMES = 6
_COMING_FRAMES = 8

_SIDE = np.dtype(
    [
        *integer_fields(
            "identity "  # of its character
            "hp action stance posture energy combo "
            "since_hit "  # frames since it last hit, or since the round began
            "busy "  # frames until it has control
            # frames until its attack appears; negative while that is live; else ABSENT
            "attack_in "
            # pixels below its feet, and behind it as seen from the other player
            "height wall "
            "speed_x speed_y "
            # Of its projectile nearest the other player, else ABSENT. The gap is
            # negative once it has passed.
            "shot_gap shot_height shot_damage shot_speed "
            # Of its live attack or else that projectile, else 0.
            "strike_speed_x strike_speed_y strike_shot_x strike_shot_y strike_is_shot"
            " strike_live strike_downs "
            "strike_type"
        ),
        # newest first
        *[
            (f"trail_{what}", "i4", TRAIL_FRAMES)
            for what in ("action", "wall", "height")
        ],
    ]
)
_NAMED = np.dtype(
    [
        ("own", _SIDE),
        ("other", _SIDE),
        *integer_fields(
            # from own centre to the other's, and from own feet up to the other's
            "distance rise "
            "coming_distance "  # after _COMING_FRAMES at the present speeds
            "lead seconds_left "
            "quiet_frames "  # since either player last hit
            "guessed_hit "  # whether the other is hit in the unseen frames, if idle
            "turned_away "  # the other faces the same way
            "seen_stance "  # the other's stance in the delayed frame
            # how many of the unseen frames the other has had control in
            "unseen_freedom "
            "held_lever newest_lever older_lever "
            "opponent_kind"  # known only to the learner's value network
        ),
    ]
)
_COUNT = _NAMED.itemsize // 4

# The same bytes seen in two ways: by name for writing, and by number for encoding.
MEASURES = np.dtype(
    {
        "names": ["named", "numbered"],
        "formats": [_NAMED, ("i4", _COUNT)],
        "offsets": [0, 0],
    }
)


def _names(dtype: np.dtype, name: str) -> list[str]:
    """List the dotted name of every number in a record, in the order of its bytes."""
    if dtype.names:
        names = []
        for field in dtype.names:
            names += _names(dtype[field], f"{name}.{field}".lstrip("."))
        return names
    if dtype.shape:
        return [f"{name}.{index}" for index in range(dtype.shape[0])]
    return [name]


MEASURE_NAMES = _names(_NAMED, "")

_STANCES = (
    Action.STAND,
    Action.FORWARD_WALK,
    Action.DASH,
    Action.CROUCH,
    Action.AIR,
    Action.STAND_GUARD,
    Action.CROUCH_GUARD,
    Action.AIR_GUARD,
)
STANCE_COUNT = len(_STANCES) + 1  # the last stands for every other action
STANCE_OF = np.array(
    [
        _STANCES.index(action) if action in _STANCES else len(_STANCES)
        for action in Action
    ],
    np.int8,
)


@inlined
def _place(fight: Any, roster: Any, index: int, backed_left: bool) -> tuple[int, int]:
    """Return a player's distance from the wall behind it, and its height."""
    left, right, _, bottom = body(fight.players[index], roster.builds[index])
    wall = left if backed_left else STAGE_WIDTH - right
    return wall, FLOOR - bottom


@inlined
def mark_trail(fight: Any, roster: Any, me: int, age: int, measures: Any) -> None:
    """Store both players' actions and positions as those of `age` frames ago."""
    facing_right = fight.players[me].facing_right != 0
    for index, side in ((me, measures.named.own), (1 - me, measures.named.other)):
        backed_left = facing_right == (index == me)
        wall, height = _place(fight, roster, index, backed_left)
        side.trail_action[age] = fight.players[index].action
        side.trail_wall[age] = wall
        side.trail_height[age] = height


@inlined
def _measure_attacks(
    fight: Any, roster: Any, index: int, forward: int, side: Any
) -> None:
    """Measure a player's nearest projectile and its live attack."""
    moves = roster.builds[index].moves
    left, right, _, _ = body(fight.players[1 - index], roster.builds[1 - index])
    strike = fight.players[index].attack
    side.shot_gap = ABSENT
    side.shot_height = ABSENT
    side.shot_damage = ABSENT
    side.shot_speed = ABSENT
    for slot in range(fight.projectile_count):
        shot = fight.projectiles[slot]
        gap = left - shot.right if shot.speed_x >= 0 else shot.left - right
        # A projectile that has passed its target counts only if there is no other.
        remoteness = gap if gap > -100 else STAGE_WIDTH - gap
        nearest = side.shot_gap if side.shot_gap > -100 else STAGE_WIDTH - side.shot_gap
        if shot.owner == index and remoteness < nearest:
            side.shot_gap = gap
            side.shot_height = FLOOR - shot.bottom
            side.shot_damage = moves[shot.action].hit_damage
            side.shot_speed = abs(shot.speed_x)
            if fight.players[index].attack.action == NO_ATTACK:
                strike = shot
    live = strike.action != NO_ATTACK and moves[strike.action].attack_type != 0
    move = moves[max(strike.action, 0)]
    # Multiplying by the flag zeroes these measures without a branch in the hot path.
    side.strike_live = live
    side.strike_type = live * move.attack_type
    side.strike_downs = live * move.knock_down
    side.strike_speed_x = live * forward * strike.speed_x
    side.strike_speed_y = live * strike.speed_y
    side.strike_shot_x = live * move.shot_x
    side.strike_shot_y = live * move.shot_y
    side.strike_is_shot = live and move.shot_x + move.shot_y != 0


@compiler(_nrt=False)
def _measure_side(
    fight: Any, roster: Any, index: int, forward: int, backed_left: bool, side: Any
) -> None:
    player = fight.players[index]
    move = roster.builds[index].moves[player.action]
    side.identity = roster.builds[index].identity
    side.hp = player.hp
    side.since_hit = fight.frame - player.last_hit_frame
    side.action = player.action
    side.stance = STANCE_OF[player.action]
    side.posture = player.posture
    side.energy = player.energy
    side.combo = player.hit_count
    side.busy = 0 if player.control else player.remaining_frames
    attack_in = player.remaining_frames - (move.length - move.start_up)
    coming = move.attack_type != 0 and (
        attack_in > 0 or player.attack.action == player.action
    )
    side.attack_in = attack_in if coming else ABSENT
    side.wall, side.height = _place(fight, roster, index, backed_left)
    side.speed_x = forward * player.speed_x
    side.speed_y = player.speed_y
    _measure_attacks(fight, roster, index, forward, side)


@compiler(_nrt=False)
def measure(fight: Any, roster: Any, me: int, measures: Any) -> None:
    """Fill in all the measures that a single state determines."""
    named = measures.named
    player = fight.players[me]
    forward = 1 if player.facing_right else -1
    _measure_side(fight, roster, me, forward, forward > 0, named.own)
    _measure_side(fight, roster, 1 - me, forward, forward < 0, named.other)
    own = body(player, roster.builds[me])
    other = body(fight.players[1 - me], roster.builds[1 - me])
    named.distance = forward * (other[0] + other[1] - own[0] - own[1]) >> 1
    named.rise = own[3] - other[3]
    parting_speed = named.other.speed_x - named.own.speed_x
    named.coming_distance = named.distance + _COMING_FRAMES * parting_speed
    named.lead = named.own.hp - named.other.hp
    named.seconds_left = (ROUND_FRAMES - fight.frame) // FRAMES_PER_SECOND
    named.quiet_frames = min(named.own.since_hit, named.other.since_hit)
    named.turned_away = player.facing_right == fight.players[1 - me].facing_right
    named.held_lever = lever_of(player.keys.word, player.facing_right)
    named.newest_lever = run_lever(player.keys, 0, player.facing_right)
    named.older_lever = run_lever(player.keys, 1, player.facing_right)
