import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fightingice_bridge.game.actions import Action, Posture
from fightingice_bridge.game.keys import (
    DOWN,
    KEY_HISTORY,
    LEFT,
    RIGHT,
    UP,
    A,
    B,
    C,
    remember_word,
    wanted_action,
)


def wanted(words, posture=Posture.STAND, facing_right=True):
    history = np.zeros(1, KEY_HISTORY)[0]
    for word in words:
        remember_word(history, word)
    return Action(wanted_action(history, int(posture), int(facing_right)))


def special_by_the_book(words, facing_right):
    """The rule as it is stated, over the last 30 words themselves."""
    forward, back = (RIGHT, LEFT) if facing_right else (LEFT, RIGHT)
    levers = [
        5 + 3 * bool(w & UP) - 3 * bool(w & DOWN) + bool(w & forward) - bool(w & back)
        for w in words[-30:]
    ]
    runs = [lever for lever, _ in itertools.groupby(reversed(levers))]
    places = [place for place, lever in enumerate(runs) if lever != 5][:3]
    newest = tuple(runs[place] for place in places)
    fourth = [*runs, 5][places[-1] + 1] if len(places) == 3 else 5
    if newest == (3, 2, 6) or (newest, fourth) == ((3, 2, 3), 6):
        return Action.STAND_F_D_DFA
    return {(6, 3, 2): Action.STAND_D_DF_FA, (4, 1, 2): Action.STAND_D_DB_BA}.get(
        newest
    )


MOTIONS = [
    [DOWN, DOWN | RIGHT, RIGHT],
    [RIGHT, DOWN, DOWN | RIGHT],
    [RIGHT, DOWN | RIGHT, DOWN, DOWN | RIGHT],
]


@settings(max_examples=300)
@given(
    st.sampled_from(MOTIONS),
    st.lists(st.sampled_from([0, 0, 1, 2, 5, 12]), min_size=8, max_size=8),
    st.booleans(),
)
def test_remembering_runs_equals_reading_the_last_thirty_words(
    motion, lengths, facing_right
):
    words = []
    for word, held, pause in zip(motion, lengths[::2], lengths[1::2], strict=False):
        words += [word] * (1 + held) + [0] * pause
    words.append(words[-1] | A)
    action = wanted(words, facing_right=facing_right)
    assert (action if action >= Action.STAND_D_DF_FA else None) == special_by_the_book(
        words, facing_right
    )


@pytest.mark.parametrize(
    ("words", "posture", "action"),
    [
        ([RIGHT, *[0] * 28, RIGHT], Posture.STAND, Action.DASH),
        ([RIGHT, *[0] * 29, RIGHT], Posture.STAND, Action.FORWARD_WALK),
        ([LEFT | RIGHT], Posture.STAND, Action.STAND),
        ([A, A], Posture.STAND, Action.STAND),
        ([A | B], Posture.STAND, Action.STAND_B),
        ([A | C], Posture.STAND, Action.STAND),
        ([A | C], Posture.AIR, Action.AIR_A),
        ([LEFT], Posture.AIR, Action.AIR_GUARD),
    ],
)
def test_keys_ask_for(words, posture, action):
    assert wanted(words, posture) == action
