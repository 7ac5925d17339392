"""Plans one player's keys under the game's observation delay.

The keys for frame t are chosen from the state after frame t - 15. A planner remembers
its own keys, so `predict` can roll that state forward to the present, supposing that
the opponent pressed nothing meanwhile. `plan_choice` then queues the keys of an action.
These functions are never given a later state, nor the opponent's keys.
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
_RING = 64  # the size of the ring buffer of key words; a power of two

PLANNER = np.dtype(
    [
        ("words", "u1", _RING),  # own key words by frame number, past and planned
        # the game's input buffer for those words, as it was before `history_frame`
        ("history", KEY_HISTORY),
        # `planned_until` is the first frame that has no word planned, and
        # `facing_right` is predicted for that frame. From `wait_from` on, the planned
        # words are only a wait, which ends early if `hit_signal` changes.
        *integer_fields("history_frame planned_until facing_right"),
        *integer_fields("wait_from hit_signal"),
    ],
    align=True,
)

# Scratch space, which any number of planners can share in turn.
WORKSPACE = np.dtype(
    [
        ("predicted", FIGHT),
        ("rollout", FIGHT),
        ("measures", MEASURES),
        ("weights", "f4", CHOICE_COUNT),
    ],
    align=True,
)


@inlined
def word_in(planner: Any, frame: int) -> int:
    """Return the key word that was pressed in a frame, or is planned for it."""
    return int64(planner.words[frame & _RING - 1])


@inlined
def plan_word(planner: Any, word: int) -> None:
    """Queue a key word for the first frame that has none."""
    planner.words[planner.planned_until & _RING - 1] = word
    planner.planned_until += 1


@inlined
def catch_up(planner: Any, frame: int) -> None:
    """Bring the input buffer up to a frame, before the ring overwrites its words."""
    while planner.history_frame < frame:
        remember_word(planner.history, word_in(planner, planner.history_frame))
        planner.history_frame += 1


@inlined
def step_as(fight: Any, roster: Any, me: int, own_word: int, other_word: int) -> None:
    """Run one frame, with the key words given from the side of player `me`."""
    p1_word = other_word if me else own_word
    p2_word = own_word if me else other_word
    step(fight, roster, p1_word, p2_word)


@inlined
def _hit_signal(seen: Any, me: int) -> int:
    """Return a number that changes when the player is seen to hit or to be hit.

    Only those events can free the player sooner than was predicted.
    """
    return 2 * seen.players[me].hp + seen.players[me].hit_confirm


@inlined
def is_due(planner: Any, seen: Any, me: int, frame: int) -> bool:
    """Return whether the planner must call `predict` for this frame.

    It must if its plan has run out, or if a hit cuts its wait short.
    """
    if frame >= planner.wait_from and _hit_signal(seen, me) != planner.hit_signal:
        planner.planned_until = frame
    return frame >= planner.planned_until


@inlined
def _frames_until_free(player: Any, build: Any) -> int:
    """Return the fewest frames until the player's action ends, lands or can cancel."""
    move = build.moves[player.action]
    frames = player.remaining_frames
    elapsed = move.length - frames
    may_hit = elapsed <= move.start_up or player.attack.action != NO_ATTACK
    if move.cancel_level >= 0 and (player.hit_confirm or may_hit):
        until_cancel = max(move.cancel_frame - elapsed, move.start_up + 1 - elapsed, 1)
        frames = min(frames, until_cancel)
    if player.posture == Posture.AIR or move.landing:
        bottom = player.y + move.body_bottom
        speed = player.speed_y
        for frame in range(1, frames):
            bottom += speed
            top = bottom - move.body_bottom + move.body_top
            speed = 1 if top <= 0 else speed + 1
            if bottom >= FLOOR:
                return frame
    return max(frames, 1)


@inlined
def begin_prediction(planner: Any, seen: Any, me: int, predicted: Any) -> None:
    """Copy the delayed state, with our own input buffer and none for the opponent."""
    catch_up(planner, seen.frame)
    copy_fight(seen, predicted)
    predicted.players[me].keys = planner.history
    forget_keys(predicted.players[1 - me].keys)


@inlined
def roll_forward(
    planner: Any, roster: Any, me: int, workspace: Any, controls: int, with_trail: bool
) -> int:
    """Run `workspace.predicted` on to `planner.planned_until`.

    `controls` has a bit for each frame before, the newest lowest, which says whether
    the opponent had control. It is returned with those of the new frames.
    """
    predicted = workspace.predicted
    other = predicted.players[1 - me]
    for frame in range(predicted.frame, planner.planned_until):
        controls = controls << 1 | (other.control != 0)
        age = planner.planned_until - frame - 1
        if with_trail and age < TRAIL_FRAMES:
            mark_trail(predicted, roster, me, age, workspace.measures)
        step_as(predicted, roster, me, word_in(planner, frame), 0)
    return controls


@compiler(_nrt=False)
def conclude_prediction(
    planner: Any, seen: Any, roster: Any, me: int, workspace: Any, controls: int
) -> int:
    """Measure the predicted state and return its legal choices, or else plan a wait."""
    predicted = workspace.predicted
    build = roster.builds[me]
    player = predicted.players[me]
    other = predicted.players[1 - me]
    planner.wait_from = planner.planned_until
    planner.hit_signal = _hit_signal(seen, me)
    legal = legal_choices(player, build)
    if legal:
        planner.facing_right = player.facing_right
        measure(predicted, roster, me, workspace.measures)
        freedom = 0
        for age in range(planner.planned_until - seen.frame):
            freedom += controls >> age & 1
        workspace.measures.named.seen_stance = STANCE_OF[seen.players[1 - me].action]
        workspace.measures.named.unseen_freedom = freedom
        workspace.measures.named.guessed_hit = other.hp != seen.players[1 - me].hp
        return legal
    guessed_hit = player.hp != seen.players[me].hp
    longest_wait = _SHORT_WAIT if guessed_hit else _LONG_WAIT
    for _ in range(min(_frames_until_free(player, build), longest_wait)):
        plan_word(planner, 0)
    return 0


@compiler(_nrt=False)
def predict(planner: Any, seen: Any, roster: Any, me: int, workspace: Any) -> int:
    """Predict the state at `planner.planned_until`, and return its legal choices.

    They come as a bit mask. If there are any, `workspace` holds the predicted state and
    its measures. If there are none, a wait has been planned.
    """
    begin_prediction(planner, seen, me, workspace.predicted)
    controls = roll_forward(planner, roster, me, workspace, 0, True)
    return conclude_prediction(planner, seen, roster, me, workspace, controls)


@inlined
def plan_choice(planner: Any, choice: int) -> None:
    """Queue the keys of a choice."""
    for frame in range(frames_of(choice)):
        plan_word(planner, word_at(choice, frame, planner.facing_right))
    planner.wait_from = planner.planned_until
