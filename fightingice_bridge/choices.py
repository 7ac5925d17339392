"""The 43 actions that a player can ask for: their keys, and which of them are legal.

A choice is an index into CHOICES. A network has one output per choice.
"""

from typing import Any

import numpy as np

from catneuro_base.jit import inlined
from fightingice_bridge.game.actions import Action, Posture
from fightingice_bridge.game.keys import A, B, C, word_of
from fightingice_bridge.game.rules import allowed, in_cancel_window

# Each action's keys in numpad notation: one direction a frame, and a button that goes
# down with the last. Walks and guards last only while they are held, so they repeat.
# The game's own table has 7 for AIR_GUARD and 9 for AIR_FA and AIR_FB, but those keys
# give other actions.
_KEYS = {
    "STAND": "555",
    "FORWARD_WALK": "6666",
    "DASH": "656",
    "BACK_STEP": "454",
    "CROUCH": "222",
    "JUMP": "8",
    "FOR_JUMP": "9",
    "BACK_JUMP": "7",
    "STAND_GUARD": "444444",
    "CROUCH_GUARD": "111111",
    "AIR": "555",
    "AIR_GUARD": "444444",
    "STAND_D_DF_FC": "236C",
} | {
    stem + button: levers + button
    for stem, levers in {
        "THROW_": "4",
        "STAND_": "5",
        "CROUCH_": "2",
        "STAND_F": "6",
        "CROUCH_F": "3",
        "STAND_D_DF_F": "236",
        "STAND_F_D_DF": "623",
        "STAND_D_DB_B": "214",
        "AIR_": "5",
        "AIR_D": "2",
        "AIR_F": "6",
        "AIR_U": "8",
        "AIR_D_DF_F": "236",
        "AIR_F_D_DF": "623",
        "AIR_D_DB_B": "214",
    }.items()
    for button in "AB"
}

# Ground choices come first, and each group begins with doing nothing.
CHOICES = tuple(
    sorted(
        (Action[name] for name in _KEYS),
        key=lambda action: (action.name.startswith("AIR"), action),
    )
)
CHOICE_COUNT = len(CHOICES)
CHOICE_ACTIONS = np.array(CHOICES, np.int64)

FIRST_IN_AIR = CHOICES.index(Action.AIR)
_SPELLINGS = [_KEYS[action.name] for action in CHOICES]
_LENGTHS = np.array([len(keys.rstrip("ABC")) for keys in _SPELLINGS], np.int64)
_LEVERS = np.array(
    [[int(lever) for lever in keys.rstrip("ABC").ljust(6, "5")] for keys in _SPELLINGS],
    np.int8,
)
_BUTTONS = np.array(
    [{"A": A, "B": B, "C": C}.get(keys[-1], 0) for keys in _SPELLINGS], np.int8
)


@inlined
def frames_of(choice: int) -> int:
    """Return how many frames it takes to enter a choice's keys."""
    return _LENGTHS[choice]


@inlined
def word_at(choice: int, frame: int, facing_right: int) -> int:
    """Return the key word of a choice, `frame` frames after the choice was made.

    No key is pressed once the whole command has been entered.
    """
    if frame >= _LENGTHS[choice]:
        return 0
    direction = word_of(_LEVERS[choice, frame], facing_right)
    is_last_frame = frame == _LENGTHS[choice] - 1
    button = _BUTTONS[choice] if is_last_frame else 0
    return direction | button


@inlined
def legal_choices(player: Any, build: Any) -> int:
    """Return a bit mask of the choices that would come out now.

    Doing nothing is among them, unless it is the only one: then the mask is 0.
    """
    if not player.control and not in_cancel_window(player, build):
        return 0
    is_airborne = player.posture == Posture.AIR
    idle = FIRST_IN_AIR if is_airborne else 0
    end = CHOICE_COUNT if is_airborne else FIRST_IN_AIR
    legal = 0
    for choice in range(idle + 1, end):
        legal |= int(allowed(player, build, CHOICE_ACTIONS[choice])) << choice
    return legal | 1 << idle if legal else 0
