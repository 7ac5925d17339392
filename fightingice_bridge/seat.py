"""The controller's two compiled halves: `look` at a delayed frame, then `act` on a
choice.

The key for frame t is chosen from the state after frame t - 15. A seat remembers its
own keys, so it can roll that state forward to the present, supposing that the opponent
pressed nothing meanwhile. These functions are never given a later state, nor the
opponent's keys.
"""

from typing import Any

import numpy as np

from catneuro_base.jit import compiler, inlined, int64
from fightingice_bridge.choices import CHOICE_COUNT, frames_of, legal_choices, word_at
from fightingice_bridge.game.actions import Posture
from fightingice_bridge.game.keys import KEY_HISTORY, forget_keys, remember_word
from fightingice_bridge.game.rules import step
from fightingice_bridge.game.state import (
    FIGHT,
    FLOOR,
    NO_ATTACK,
    copy_fight,
    integer_fields,
)
from fightingice_bridge.measures import (
    MEASURES,
    STANCE_OF,
    TRAIL_FRAMES,
    mark_trail,
    measure,
)

UNSEEN_FRAMES = 14
FIRST_INFORMED_FRAME = UNSEEN_FRAMES + 1

_SHORT_WAIT = 7  # after a hit that is only predicted, and may not have happened
_LONG_WAIT = 32
_RING = 64

SEAT = np.dtype(
    [
        ("words", "u1", _RING),  # own key words by frame number, past and planned
        # the game's memory of them, as it was before `history_frame`
        ("history", KEY_HISTORY),
        # `wake` is the first frame with no word planned; `facing_right` is as predicted
        # for it.
        # From `watch_from` on, the planned words are only a wait, which ends if `news`
        # no longer holds.
        *integer_fields("history_frame wake facing_right watch_from news"),
    ],
    align=True,
)

# Working space, which any number of seats can share in turn.
MIND = np.dtype(
    [
        ("predicted", FIGHT),
        ("imagined", FIGHT),
        ("measures", MEASURES),
        ("weights", "f4", CHOICE_COUNT),
    ],
    align=True,
)


@inlined
def word_in(seat: Any, frame: int) -> int:
    return int64(seat.words[frame & _RING - 1])


@inlined
def plan(seat: Any, word: int) -> None:
    seat.words[seat.wake & _RING - 1] = word
    seat.wake += 1


@inlined
def catch_up(seat: Any, frame: int) -> None:
    """Bring the history up to a frame, before the ring overwrites the words that lead
    there.
    """
    while seat.history_frame < frame:
        remember_word(seat.history, word_in(seat, seat.history_frame))
        seat.history_frame += 1


@inlined
def step_as(fight: Any, roster: Any, me: int, own_word: int, other_word: int) -> None:
    if me:
        step(fight, roster, other_word, own_word)
    else:
        step(fight, roster, own_word, other_word)


@inlined
def _news(seen: Any, me: int) -> int:
    """Changes when the player is seen to hit or be hit, which is what can free it
    sooner than was predicted.
    """
    return 2 * seen.players[me].hp + seen.players[me].hit_confirm


@inlined
def is_due(seat: Any, seen: Any, me: int, frame: int) -> bool:
    """Whether the seat must `look` for this frame: its plan has run out, or news cuts
    its wait short.
    """
    if frame >= seat.watch_from and _news(seen, me) != seat.news:
        seat.wake = frame
    return frame >= seat.wake


@inlined
def _frames_until_free(player: Any, build: Any) -> int:
    """The soonest that the player's action can end, land or be cancelled."""
    move = build.moves[player.action]
    frames = player.remaining_frames
    elapsed = move.length - frames
    may_hit = elapsed <= move.start_up or player.attack.action != NO_ATTACK
    if move.cancel_level >= 0 and (player.hit_confirm or may_hit):
        frames = min(
            frames, max(move.cancel_frame - elapsed, move.start_up + 1 - elapsed, 1)
        )
    if player.posture == Posture.AIR or move.landing:
        bottom = player.y + move.body_bottom
        speed = player.speed_y
        for frame in range(1, frames):
            bottom += speed
            speed = 1 if bottom - move.body_bottom + move.body_top <= 0 else speed + 1
            if bottom >= FLOOR:
                return frame
    return max(frames, 1)


@compiler(_nrt=False)
def look(seat: Any, seen: Any, roster: Any, me: int, mind: Any) -> int:
    """Predict the state at `seat.wake`, and return the bits of the choices that are
    legal there.

    If there are any, `mind` holds the prediction and its measures. If not, the seat has
    planned a wait.
    """
    predicted = mind.predicted
    build = roster.builds[me]
    nothing = int64(0)
    player = predicted.players[me]
    other = predicted.players[1 - me]
    seat.watch_from = seat.wake
    seat.news = _news(seen, me)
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
    guessed_hit = player.hp != seen.players[me].hp
    for _ in range(
        min(
            _frames_until_free(player, build),
            _SHORT_WAIT if guessed_hit else _LONG_WAIT,
        )
    ):
        plan(seat, nothing)
    return 0


@inlined
def act(seat: Any, choice: int) -> None:
    """Plan the keys of a choice."""
    for frame in range(frames_of(choice)):
        plan(seat, word_at(choice, frame, seat.facing_right))
    seat.watch_from = seat.wake
