"""A built-in opponent that tries every legal choice in short rollouts.

It sees the game with the same delay as any other player.
"""

from typing import Any

import numpy as np

from catneuro_base.jit import compiler
from fightingice_bridge.choices import (
    CHOICE_ACTIONS,
    CHOICE_COUNT,
    legal_choices,
    word_at,
)
from fightingice_bridge.game.rules import attempt, finish_frame, press
from fightingice_bridge.game.state import centre, copy_fight
from fightingice_bridge.sampling import any_choice, uniform

_ROLLOUTS = 6
_HORIZON_FRAMES = 44
_DISCOUNT = 0.975  # per frame, since later replies are less certain
_ENERGY_WORTH_HP = 0.12
_PIXEL_COST_HP = 0.01  # of distance, so that it comes forward when nothing is in reach
_GUESS_EVERY_FRAMES = 8


@compiler(_nrt=False)
def _rollout_value(
    workspace: Any, roster: Any, me: int, choice: int, seed: int, guessing: bool
) -> float:
    """Return the value in HP of one rollout that begins with `choice`.

    The opponent makes random moves if `guessing` is set, and otherwise stands still.
    """
    fight = workspace.rollout
    copy_fight(workspace.predicted, fight)
    player = fight.players[me]
    other = fight.players[1 - me]
    build = roster.builds[me]
    other_build = roster.builds[1 - me]
    facing_right = player.facing_right
    value = 0.0
    weight = 1.0
    for frame in range(_HORIZON_FRAMES):
        press(player, build, word_at(choice, frame, facing_right))
        if guessing and other.control and frame % _GUESS_EVERY_FRAMES == 0:
            guess = any_choice(legal_choices(other, other_build), uniform(seed, frame))
            attempt(other, other_build, CHOICE_ACTIONS[guess])
        lead = player.hp - other.hp
        finish_frame(fight, roster)
        value += weight * (player.hp - other.hp - lead)
        weight *= _DISCOUNT
    distance = abs(centre(player, build) - centre(other, other_build))
    return value + _ENERGY_WORTH_HP * player.energy - _PIXEL_COST_HP * distance


@compiler(_nrt=False)
def look_ahead_choice(
    workspace: Any, roster: Any, me: int, legal: int, seed: int
) -> int:
    """Return the best legal choice in `workspace.predicted`.

    All choices are tried against the same random replies.
    """
    best = 0
    best_value = -np.inf
    for choice in range(CHOICE_COUNT):
        if legal >> choice & 1:
            value = uniform(seed, -2 - choice)  # breaks ties
            for rollout in range(_ROLLOUTS):
                guessing = rollout > 0
                value += _rollout_value(
                    workspace, roster, me, choice, seed + rollout, guessing
                )
            if value > best_value:
                best = choice
                best_value = value
    return best
