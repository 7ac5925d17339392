import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fightingice_bridge.choices import CHOICES, word_at
from fightingice_bridge.game.actions import Action
from fightingice_bridge.game.characters import roster_of
from fightingice_bridge.game.errors import GameError
from fightingice_bridge.game.keys import UP, A
from fightingice_bridge.game.rules import step
from fightingice_bridge.game.state import (
    FLOOR,
    MAX_ENERGY,
    MOVE,
    STAGE_WIDTH,
    new_fight,
)
from fightingice_bridge.match_log import read_rounds
from fightingice_bridge.rounds import Round


def test_every_field_of_every_recorded_frame_matches(shared_game):
    traces = sorted((shared_game / "traces").glob("*.npz"))
    differences = {
        path.name: played.first_difference()
        for path in traces
        for played in read_rounds(path, shared_game)
    }
    assert len(differences) >= 140
    assert {name: text for name, text in differences.items() if text} == {}


@given(st.integers(0, 2**32), st.sampled_from(["7.0", "7.1"]))
def test_any_keys_leave_a_lawful_state(tabby, seed, rules):
    keys = np.repeat(
        np.random.default_rng(seed).integers(128, size=(400, 2)), 3, axis=0
    )
    played = Round.from_keys((tabby, tabby), rules, 0, keys)
    assert played.player("left").min() >= 0
    assert played.player("right").max() <= STAGE_WIDTH
    assert played.player("bottom").max() <= FLOOR
    assert (
        0
        <= played.player("energy").min()
        <= played.player("energy").max()
        <= MAX_ENERGY
    )
    assert (np.diff(played.player("hp"), axis=0) <= 0).all()


def run(fight, roster, p1_words):
    actions = []
    for word in p1_words:
        step(fight, roster, int(word), 0)
        actions.append(Action(fight["players"]["action"][0]))
    return actions


@pytest.mark.parametrize(
    "choice", range(len(CHOICES)), ids=[action.name for action in CHOICES]
)
def test_each_choices_keys_give_its_action(tabby, choice):
    roster = roster_of(tabby, tabby)
    fight = new_fight(roster)
    fight["players"]["energy"] = MAX_ENERGY
    run(
        fight,
        roster,
        [0, UP, *[0] * 32] if CHOICES[choice].name.startswith("AIR") else [0],
    )
    assert CHOICES[choice] in run(
        fight, roster, [word_at(choice, frame, 1) for frame in range(3)]
    )


@pytest.mark.parametrize(
    ("rules", "lands_in"), [("7.1", Action.STAND), ("7.0", Action.LANDING)]
)
def test_only_7_0_has_a_landing(tabby, rules, lands_in):
    roster = roster_of(tabby, tabby, rules)
    actions = run(new_fight(roster), roster, [0, UP, *[0] * 60])
    assert actions[len(actions) - actions[::-1].index(Action.AIR)] == lands_in


@pytest.mark.parametrize(
    ("rules", "pushed"), [("7.1", [True, False]), ("7.0", [False, True])]
)
def test_only_7_1_pushes_an_attacker_out_of_the_corner(tabby, rules, pushed):
    roster = roster_of(tabby, tabby, rules)
    fight = new_fight(roster)
    fight["players"]["x"] = [690, 770]
    run(fight, roster, [0, A, *[0] * 6])
    assert fight["players"]["hp"].tolist() == [400, 394]
    assert (fight["players"]["speed_x"] != 0).tolist() == pushed


def test_a_character_past_the_projectile_limit_is_refused(tabby):
    moves = np.array(list(tabby.moves), MOVE)
    moves[["length", "start_up", "active", "shot_y"]][Action.STAND_A] = 2, 1, 5000, -1
    sprayer = dataclasses.replace(tabby, moves=tuple(moves.tolist()))
    with pytest.raises(GameError, match="over 32 projectiles"):
        Round.from_keys((sprayer, tabby), "7.1", 0, np.array([[0, 0], [A, 0]] * 100))
