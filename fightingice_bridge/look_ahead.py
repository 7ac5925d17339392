"""A built-in opponent that tries every legal choice in imagined futures, under the same
delay as any player.
"""

from typing import Any

import numpy as np

from catneuro_base.jit import compiler
from fightingice_bridge.chance import any_choice, uniform
from fightingice_bridge.choices import (
    CHOICE_ACTIONS,
    CHOICE_COUNT,
    legal_choices,
    word_at,
)
from fightingice_bridge.game.rules import attempt, finish_frame, press
from fightingice_bridge.game.state import centre, copy_fight

_FUTURES = 6
_HORIZON_FRAMES = 44
_DISCOUNT = 0.975  # a frame; the further ahead, the less the guessed replies are worth
_ENERGY_WORTH_HP = 0.12
_PIXEL_COST_HP = 0.01  # of distance, so that it comes forward when nothing is in reach
_GUESS_EVERY_FRAMES = 8


@compiler(_nrt=False)
def _imagine(
    mind: Any, roster: Any, me: int, choice: int, seed: int, guessing: bool
) -> float:
    """The worth of one future, in which the opponent stands still or else makes random
    moves.
    """
    fight = mind.imagined
    copy_fight(mind.predicted, fight)
    player = fight.players[me]
    other = fight.players[1 - me]
    build = roster.builds[me]
    other_build = roster.builds[1 - me]
    facing_right = player.facing_right
    worth = 0.0
    weight = 1.0
    for frame in range(_HORIZON_FRAMES):
        press(player, build, word_at(choice, frame, facing_right))
        if guessing and other.control and frame % _GUESS_EVERY_FRAMES == 0:
            guess = any_choice(legal_choices(other, other_build), uniform(seed, frame))
            attempt(other, other_build, CHOICE_ACTIONS[guess])
        lead = player.hp - other.hp
        finish_frame(fight, roster)
        worth += weight * (player.hp - other.hp - lead)
        weight *= _DISCOUNT
    distance = abs(centre(player, build) - centre(other, other_build))
    return worth + _ENERGY_WORTH_HP * player.energy - _PIXEL_COST_HP * distance


@compiler(_nrt=False)
def look_ahead_choice(mind: Any, roster: Any, me: int, legal: int, seed: int) -> int:
    """The best legal choice in `mind.predicted`. Every choice meets the same futures."""
    best = 0
    best_worth = -np.inf
    for choice in range(CHOICE_COUNT):
        if legal >> choice & 1:
            worth = uniform(seed, -2 - choice)  # breaks ties
            for future in range(_FUTURES):
                worth += _imagine(mind, roster, me, choice, seed + future, future > 0)
            if worth > best_worth:
                best = choice
                best_worth = worth
    return best
