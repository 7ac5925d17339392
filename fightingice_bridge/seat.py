"""The controller's two compiled halves: `look` at a delayed frame, then `act` on a choice.

The key for frame t is chosen from the state after frame t - 15. A seat remembers its own keys, so it can roll that
state forward to the present, supposing that the opponent pressed nothing meanwhile. These functions are never given
a later state, nor the opponent's keys.
"""

from typing import Any

import numpy as np

from catneuro_jit import compiler, inlined
from fightingice_bridge.choices import CHOICE_COUNT, frames_of, legal_choices, word_at
from fightingice_bridge.game.keys import KEY_HISTORY, forget_keys, remember_word
from fightingice_bridge.game.rules import step
from fightingice_bridge.game.state import FIGHT, copy_fight, integer_fields
from fightingice_bridge.measures import MEASURES, STANCE_OF, TRAIL_FRAMES, mark_trail, measure

UNSEEN_FRAMES = 14
FIRST_INFORMED_FRAME = UNSEEN_FRAMES + 1

_LONGEST_WAIT = 7  # a hit that has not been seen yet may open a cancel, so look again this often
_RING = 64

SEAT = np.dtype(
    [
        ("words", "u1", _RING),  # own key words by frame number, past and planned
        ("history", KEY_HISTORY),  # the game's memory of them, as it was before `history_frame`
        # `wake` is the first frame with no word planned; `facing_right` is as predicted for it.
        *integer_fields("history_frame wake facing_right"),
    ],
    align=True,
)

# Working space, which any number of seats can share in turn.
MIND = np.dtype(
    [("predicted", FIGHT), ("imagined", FIGHT), ("measures", MEASURES), ("weights", "f4", CHOICE_COUNT)], align=True
)


@inlined
def word_in(seat: Any, frame: int) -> int:
    return np.int64(seat.words[frame & _RING - 1])


@inlined
def plan(seat: Any, word: int) -> None:
    seat.words[seat.wake & _RING - 1] = word
    seat.wake += 1


@inlined
def catch_up(seat: Any, frame: int) -> None:
    """Bring the history up to a frame, before the ring overwrites the words that lead there."""
    while seat.history_frame < frame:
        remember_word(seat.history, word_in(seat, seat.history_frame))
        seat.history_frame += 1


@inlined
def step_as(fight: Any, roster: Any, me: int, own_word: int, other_word: int) -> None:
    if me:
        step(fight, roster, other_word, own_word)
    else:
        step(fight, roster, own_word, other_word)


@compiler(_nrt=False)
def look(seat: Any, seen: Any, roster: Any, me: int, mind: Any) -> int:
    """Predict the state at `seat.wake`, and return the bits of the choices that are legal there.

    If there are any, `mind` holds the prediction and its measures. If not, the seat has planned a wait.
    """
    predicted, build, nothing = mind.predicted, roster.builds[me], np.int64(0)
    player, other = predicted.players[me], predicted.players[1 - me]
    catch_up(seat, seen.frame)
    copy_fight(seen, predicted)
    player.keys = seat.history
    forget_keys(other.keys)
    freedom = 0
    for frame in range(seen.frame, seat.wake):
        freedom += other.control
        if seat.wake - frame <= TRAIL_FRAMES:
            mark_trail(predicted, roster, me, seat.wake - frame - 1, mind.measures)
        step_as(predicted, roster, me, word_in(seat, frame), nothing)

    legal = legal_choices(player, build)
    if legal:
        seat.facing_right = player.facing_right
        measure(predicted, roster, me, mind.measures)
        mind.measures.named.seen_stance = STANCE_OF[seen.players[1 - me].action]
        mind.measures.named.unseen_freedom = freedom
        return legal
    for _ in range(_LONGEST_WAIT):
        plan(seat, nothing)
        step(predicted, roster, nothing, nothing)
        if legal_choices(player, build):
            break
    return 0


@inlined
def act(seat: Any, choice: int) -> None:
    """Plan the keys of a choice."""
    for frame in range(frames_of(choice)):
        plan(seat, word_at(choice, frame, seat.facing_right))
