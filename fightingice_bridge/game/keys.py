"""Key words, the game's input buffer, and the action that the buffer asks for.

A key word is one frame's input, with a bit for each key. A lever, the game's own term,
is a direction in numpad notation: 6 is forward, 2 is down and 5 is neutral.
"""

from typing import Any

import numpy as np

from catneuro_base.jit import inlined
from fightingice_bridge.game.actions import Action, Posture

A, B, C, UP, DOWN, LEFT, RIGHT = (1 << bit for bit in range(7))
BUTTONS = A | B | C
NEUTRAL_LEVER = 5

_WINDOW = (1 << 30) - 1  # the game remembers 30 words

# Commands depend only on the newest runs (stretches of one lever other than 5), so
# those are kept, not the words.
KEY_HISTORY = np.dtype(
    [
        ("word", "i4"),  # the newest word
        ("pressed", "i4"),  # the buttons that went down with it
        # four bits a run, newest lowest, as read when facing right
        ("run_levers", "i4"),
        ("run_ends", "i4"),  # bit k: a run's last word is k frames old
        ("run_joined", "i4"),  # bit k: no neutral word lay just before run k
    ],
    align=True,
)

_LEVER_OF_WORD = np.array(
    [
        5 + 3 * bool(w & UP) - 3 * bool(w & DOWN) + bool(w & RIGHT) - bool(w & LEFT)
        for w in range(128)
    ],
    np.int8,
)
_MIRRORED = np.array([0, 3, 2, 1, 6, 5, 4, 9, 8, 7], np.int8)
_WORD_OF_LEVER = np.array(
    [0, DOWN | LEFT, DOWN, DOWN | RIGHT, LEFT, 0, RIGHT, UP | LEFT, UP, UP | RIGHT],
    np.int8,
)


def _by_lever(default: Action, exceptions: dict[int, Action]) -> np.ndarray:
    return np.array([exceptions.get(lever, default) for lever in range(10)], np.int8)


_GROUND_MOVES = _by_lever(
    Action.STAND,
    {
        1: Action.CROUCH_GUARD,
        2: Action.CROUCH,
        4: Action.STAND_GUARD,
        6: Action.FORWARD_WALK,
        7: Action.BACK_JUMP,
        8: Action.JUMP,
        9: Action.FOR_JUMP,
    },
)
_GROUND_ATTACKS = _by_lever(
    Action.STAND_A,
    {2: Action.CROUCH_A, 3: Action.CROUCH_FA, 4: Action.THROW_A, 6: Action.STAND_FA},
)
_AIR_ATTACKS = _by_lever(
    Action.AIR_A, {2: Action.AIR_DA, 6: Action.AIR_FA, 8: Action.AIR_UA}
)


@inlined
def _as_faced(lever: int, facing_right: int) -> int:
    """Mirror a lever if the player faces left."""
    return lever if facing_right else _MIRRORED[lever]


@inlined
def lever_of(word: int, facing_right: int) -> int:
    return _as_faced(_LEVER_OF_WORD[word & 127], facing_right)


@inlined
def word_of(lever: int, facing_right: int) -> int:
    return _WORD_OF_LEVER[_as_faced(lever, facing_right)]


@inlined
def forget_keys(history: Any) -> None:
    """Empty an input buffer."""
    history.word = 0
    history.pressed = 0
    history.run_levers = 0
    history.run_ends = 0
    history.run_joined = 0


@inlined
def remember_word(history: Any, word: int) -> None:
    """Add one frame's key word to an input buffer."""
    lever = lever_of(word, 1)
    previous = lever_of(history.word, 1)
    ends = history.run_ends << 1
    if lever != NEUTRAL_LEVER:
        if lever == previous:
            ends &= ~2
        else:
            history.run_levers = (history.run_levers << 4 | lever) & 0xFFFF
            is_joined = previous != NEUTRAL_LEVER
            history.run_joined = (history.run_joined << 1 | is_joined) & 0xF
        ends |= 1
    history.run_ends = ends & _WINDOW
    history.pressed = word & ~history.word & BUTTONS
    history.word = word


@inlined
def run_lever(history: Any, run: int, facing_right: int) -> int:
    """Return the lever of a run, counting from 0 for the newest.

    A run that has left the buffer reads as neutral.
    """
    ends = history.run_ends
    for _ in range(run):
        ends &= ends - 1  # drop the newest run that is left
    if not ends:
        return NEUTRAL_LEVER
    return _as_faced(history.run_levers >> 4 * run & 15, facing_right)


@inlined
def _wanted_attack(history: Any, lever: int, airborne: bool, facing_right: int) -> int:
    """Return the attack that a newly pressed button asks for, special moves first."""
    motion = 0  # the three newest runs as digits, oldest first
    for run in range(2, -1, -1):
        motion = 10 * motion + run_lever(history, run, facing_right)
    if history.pressed & C and not airborne:
        return Action.STAND_D_DF_FC.value if motion == 236 else Action.STAND.value
    heavy = 1 if history.pressed & B else 0
    if motion == 236:
        return heavy + (
            Action.AIR_D_DF_FA.value if airborne else Action.STAND_D_DF_FA.value
        )
    if motion == 623 or (
        motion == 323
        and history.run_joined & 4
        and run_lever(history, 3, facing_right) == 6
    ):
        return heavy + (
            Action.AIR_F_D_DFA.value if airborne else Action.STAND_F_D_DFA.value
        )
    if motion == 214:
        return heavy + (
            Action.AIR_D_DB_BA.value if airborne else Action.STAND_D_DB_BA.value
        )
    return heavy + (_AIR_ATTACKS[lever] if airborne else _GROUND_ATTACKS[lever])


@inlined
def wanted_action(history: Any, posture: int, facing_right: int) -> int:
    """Return the action that the input buffer asks for, even if it is not allowed."""
    airborne = posture == Posture.AIR
    lever = lever_of(history.word, facing_right)
    if history.pressed & (A | B if airborne else BUTTONS):
        return _wanted_attack(history, lever, airborne, facing_right)
    if airborne:
        return Action.AIR_GUARD.value if lever == 4 else Action.AIR.value
    if (lever == 4 or lever == 6) and run_lever(history, 1, facing_right) == lever:
        return Action.DASH.value if lever == 6 else Action.BACK_STEP.value
    return _GROUND_MOVES[lever]
