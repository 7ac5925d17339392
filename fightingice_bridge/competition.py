"""Shows a round under other settings to a model, which knows only the competition's.

A model learns in rounds of 3,600 frames that start at 400 HP. The game may be started
with any other length or limit, or with none: HP then starts at 0 and goes negative.
What a model decides by is the lead, the nearness of a knock-out and the time that is
left, so those are kept as far as they fit.
"""

from typing import Any

import numpy as np

from catneuro_base.jit import inlined
from fightingice_bridge.game.state import COMPETITION_HP, ROUND_FRAMES

# A player that is not near a knock-out is shown with at least this.
SAFE_HP = 100
# The clock is shown as standing here while more time is left, or an unknown time.
MIDDLE_FRAME = ROUND_FRAMES // 2


def ended_by_clock(hp: Any, opponent_hp: Any) -> Any:
    """Whether nobody was knocked out, from the final HP of one round or of many.

    A knock-out leaves exactly 0. In a game without a limit, HP is negative.
    """
    return np.minimum(hp, opponent_hp) != 0


@inlined
def _highest_hp(fight: Any) -> int:
    return max(fight.players[0].hp, fight.players[1].hp)


@inlined
def _show_hp(fight: Any, has_limit: bool) -> bool:
    highest = _highest_hp(fight)
    if has_limit and highest <= COMPETITION_HP:
        return False
    for index in range(2):
        player = fight.players[index]
        least = min(player.hp, SAFE_HP) if has_limit else SAFE_HP
        player.hp = max(player.hp - highest + COMPETITION_HP, least)
    return True


@inlined
def _show_clock(fight: Any, frames_left: int) -> bool:
    shown = max(ROUND_FRAMES - frames_left, min(fight.frame, MIDDLE_FRAME))
    shift = shown - fight.frame
    fight.frame = shown
    for index in range(2):
        fight.players[index].last_hit_frame += shift
    return shift != 0


@inlined
def show_as_competition(fight: Any, seen: Any, round_frames: int) -> bool:
    """Change a predicted state's HP and clock, and return whether they had to change.

    Args:
        fight: The state that was predicted from the delayed one.
        seen: The delayed state.
        round_frames: How long the round is taken to be. If it has been seen to last
            longer, its end is unknown.
    """
    frames_left = round_frames - fight.frame
    if seen.frame > round_frames:
        frames_left = ROUND_FRAMES
    changed_hp = _show_hp(fight, _highest_hp(seen) > 0)
    changed_clock = _show_clock(fight, frames_left)
    return changed_hp or changed_clock
