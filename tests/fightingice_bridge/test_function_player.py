import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from fightingice_bridge import Controller, FunctionPlayer
from fightingice_bridge.arena import BuiltIn
from fightingice_bridge.game.errors import GameError
from fightingice_bridge.matches import Match
from fightingice_bridge.model import Model
from fightingice_bridge.opponents import simulated_opponent


def at_random(view):
    return view.legal[int(view.random * len(view.legal))]


@pytest.fixture
def match(tabby):
    return lambda *players: Match(players, (tabby, tabby), "7.1")


def rounds_of(match, count, side="both", pool=None):
    groups = match.groups(count, side, 0, pool)
    return [played for group in groups for played in group.rounds()]


@pytest.mark.parametrize("stateless", [False, True])
def test_a_function_can_press_the_very_keys_of_the_built_in_random_player(
    match, stateless
):
    function = FunctionPlayer(at_random, stateless=stateless)
    built_in = rounds_of(match(BuiltIn.RANDOM, BuiltIn.RANDOM), 4)
    written = rounds_of(match(function, function), 4)
    for expected, played in zip(built_in, written, strict=True):
        np.testing.assert_array_equal(played.keys, expected.keys)


@pytest.mark.parametrize("side", ["p1", "p2"])
def test_a_view_is_the_present_against_an_idle_player_but_for_the_delayed_hp(
    match, side
):
    views = []

    def watching(view):
        views.append(view)
        return at_random(view)

    (played,) = rounds_of(match(watching, BuiltIn.IDLE), 1, side)
    me = played.our_side
    assert views[0].side == side
    assert views[-1].opponent.hp < 400 and any(view.me.y > 0 for view in views)
    for view in views:
        for index, fighter in ((me, view.me), (1 - me, view.opponent)):
            left, right, energy = (
                played.player(name)[view.frame, index]
                for name in ("left", "right", "energy")
            )
            assert (fighter.x, fighter.energy) == ((left + right) // 2, energy)
            assert fighter.hp == played.player("hp")[view.frame - 14, index]


def test_a_view_shows_nothing_of_the_opponents_last_frames(match):
    def first_sight_of_a_jump_at(frame):
        sightings = []

        def watching(view):
            if view.opponent.y > 0:
                sightings.append(view.frame)
            return view.legal[0]

        def jumping(view):
            is_due = view.frame >= frame and "JUMP" in view.legal
            return "JUMP" if is_due else view.legal[0]

        rounds_of(match(watching, jumping), 1)
        return sightings[0]

    assert 90 + 15 <= first_sight_of_a_jump_at(90) < 90 + 21


def test_a_function_with_state_meets_its_rounds_in_turn(match):
    frames = []

    def remembering(view):
        frames.append(view.frame)
        return at_random(view)

    with ThreadPoolExecutor(2) as pool:
        rounds_of(match(BuiltIn.RANDOM, remembering), 3, pool=pool)
    assert (np.diff(frames) <= 0).sum() == 2


def test_a_controller_gives_a_function_the_views_of_the_simulator(match, model_file):
    def chasing(view):
        wanted = "STAND_B" if abs(view.me.x - view.opponent.x) < 150 else "FOR_JUMP"
        return wanted if wanted in view.legal else view.legal[-1]

    (played,) = rounds_of(match(chasing, BuiltIn.RANDOM), 1, "p2")
    matchup = Model(model_file).matchup
    controller = Controller(FunctionPlayer(chasing), matchup=matchup)
    controller.start_game(1, ["TABBY", "TABBY"])
    keys = [controller.key(fight) for fight in played.fights()[1:-15]]
    assert keys == played.keys[15:, 1].tolist()


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda view: 1 / 0, r"raised ZeroDivisionError.* frame 15, at line \d+ of"),
        (lambda view: sys.exit(), "raised SystemExit.* in frame 15"),
        (lambda: "JUMP", "raised TypeError.* must take one argument"),
        (lambda view: None, "returned None in frame 15, which is not an action's"),
        (lambda view: ["JUMP"], r"returned \['JUMP'\] in frame 15"),
        (lambda view: "jump", "returned 'jump' in frame 15.* Did you mean 'JUMP'"),
        (lambda view: "AIR_A", "returned 'AIR_A' in frame 15, which is not legal"),
    ],
)
def test_a_faulty_function_is_named_with_the_frame(match, function, message):
    with pytest.raises(GameError, match=f"The player mine {message}"):
        match(BuiltIn.IDLE, FunctionPlayer(function, "mine")).score(1, 0)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("absent:play", "No module named 'absent'"),
        ("json:play", "has no attribute 'play'.* was found is .*json"),
        ("broken_player:play", "ZeroDivisionError"),
        ("math:pi", "not a function"),
        ("folder/mine.py:play", "without .py"),
    ],
)
def test_what_cannot_be_loaded_is_explained(tmp_path, monkeypatch, name, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "broken_player.py").write_text("1 / 0")
    with pytest.raises(GameError, match=message):
        simulated_opponent(name)
