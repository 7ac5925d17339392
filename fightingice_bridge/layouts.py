"""The observation layouts: ours, the dissertation's, and the value network's."""

from collections.abc import Sequence

import numpy as np

from fightingice_bridge.game.actions import ACTION_COUNT
from fightingice_bridge.game.characters import Character
from fightingice_bridge.game.state import MAX_ENERGY, MOVE, STAGE_WIDTH
from fightingice_bridge.measures import STANCE_COUNT, TRAIL_FRAMES
from fightingice_bridge.observation import Feature, Layout

# The distances, in pixels, between which the observation interpolates.
_CLOSE_RANGE = (-60, 0, 40, 65, 85, 105, 125, 145, 165, 190)
_LONG_RANGE = (215, 245, 290, 360, 480, 760)


def _flags(measure: str, *points: int) -> Feature:
    return Feature(measure, "flags", points)


def _bins(measure: str, *points: int) -> Feature:
    return Feature(measure, "bins", points)


def _scalar(measure: str, lowest: int, highest: int) -> Feature:
    return Feature(measure, "scalar", (lowest, highest))


def _energy(side: str, character: Character) -> Feature:
    """Bin energy at the costs of the two most expensive moves and of a typical one."""
    changes = np.array(list(character.moves), MOVE)["entry_energy"]
    costs = sorted({-int(change) for change in changes if change < 0})
    points = {0, MAX_ENERGY}
    if costs:
        for cost in (costs[len(costs) // 3], *costs[-2:]):
            points.add(min(cost, MAX_ENERGY))
    return _bins(f"{side}.energy", *sorted(points))


def _timing(side: str) -> tuple[Feature, ...]:
    busy = _bins(f"{side}.busy", 0, 3, 7, 12, 18, 26, 38, 60)
    attack_in = _bins(f"{side}.attack_in", -10, -1, 2, 5, 9, 15, 30)
    return busy, attack_in


def standard(own: Character, other: Character) -> Layout:
    """Return the 180 or so inputs that describe the fighters at one moment."""
    return Layout(
        {
            "opponent_action": (_flags("other.action", *range(1, ACTION_COUNT)),),
            "opponent_timing": (
                *_timing("other"),
                _bins("unseen_freedom", 0, 3, 8, 14),
                _flags("seen_stance", 1, 2, 3, 5, 6),
                _flags("turned_away", 1),
            ),
            "distance": (_bins("distance", *_CLOSE_RANGE, *_LONG_RANGE),),
            "heights": (
                _bins("own.height", 0, 25, 80, 160, 300),
                _bins("other.height", 0, 25, 80, 160, 300),
                _bins("rise", -220, -110, -35, 35, 110, 220),
            ),
            "motion": (
                _bins("own.speed_x", -12, 0, 5, 12),
                _bins("own.speed_y", -20, 0, 20),
                _bins("other.speed_x", -16, -5, 0, 12),
                _bins("other.speed_y", -20, 0, 20),
                _bins("own.wall", 0, 60, 200, 600),
                _bins("other.wall", 0, 25, 100, 400),
            ),
            "own_state": (
                _flags("own.stance", *range(1, STANCE_COUNT)),
                _flags("newest_lever", 1, 2, 3, 4, 6),
                _flags("older_lever", 2, 4, 6),
                _scalar("own.combo", 0, 4),
            ),
            "energy": (_energy("own", own), _energy("other", other)),
            "projectiles": (
                _bins("own.shot_gap", -100, 0, 80, 300),
                _scalar("own.shot_damage", 0, 100),
                _bins("other.shot_gap", -160, -60, 0, 40, 100, 200, 450),
                _bins("other.shot_height", 0, 100, 250),
                _scalar("other.shot_damage", 0, 100),
                _scalar("other.shot_speed", 0, 10),
            ),
        }
    )


def with_round(layout: Layout) -> Layout:
    """Add the latest hits, and the standing of the round: HP and the clock."""
    return Layout(
        layout.features
        | {
            "exchange": (
                _bins("own.since_hit", 0, 8, 15, 30, 60),
                _bins("other.since_hit", 0, 15, 30, 60),
                _flags("guessed_hit", 1),
                _bins("coming_distance", -60, 0, 50, 90, 130, 170, 220, 290, 400),
            ),
            "round": (
                _bins("own.hp", 0, 40, 120),
                _bins("other.hp", 0, 40, 120),
                _bins("lead", -150, 0, 150),
                _bins("seconds_left", 0, 5, 40),
                _bins("quiet_frames", 60, 200, 600),
            ),
        }
    )


def with_identities(layout: Layout, opponents: Sequence[Character]) -> Layout:
    """Add an input for each opposing character, if there are several."""
    if len(opponents) == 1:
        return layout
    flags = _flags("other.identity", *(each.identity for each in opponents))
    return Layout(layout.features | {"opponent_character": (flags,)})


def _thesis_state(side: str) -> tuple[Feature, ...]:
    return (
        _scalar(f"{side}.wall", 0, STAGE_WIDTH),
        _scalar(f"{side}.height", 0, 400),
        _scalar(f"{side}.speed_x", -20, 20),
        _scalar(f"{side}.speed_y", -30, 30),
        _scalar(f"{side}.energy", 0, MAX_ENERGY),
        _flags(f"{side}.posture", 2, 0, 1, 3),
    )


def _thesis_attack(side: str) -> tuple[Feature, ...]:
    return (
        *(
            _scalar(f"{side}.strike_{speed}", -10, 10)
            for speed in ("speed_x", "speed_y", "shot_x", "shot_y")
        ),
        *(_flags(f"{side}.strike_{flag}", 1) for flag in ("is_shot", "live", "downs")),
        _flags(f"{side}.strike_type", 1, 2, 3, 4),
    )


def _thesis_positions(side: str) -> tuple[Feature, ...]:
    return tuple(
        _scalar(f"{side}.trail_{axis}.{age}", 0, highest)
        for age in range(TRAIL_FRAMES)
        for axis, highest in (("wall", STAGE_WIDTH), ("height", 400))
    )


def thesis() -> Layout:
    """The 72 inputs of Waris's Table 9-2, in its eight units.

    As there, an action is a single number.
    """
    actions = [
        "other.action",
        *(f"other.trail_action.{age}" for age in range(TRAIL_FRAMES)),
    ]
    return Layout(
        {
            "s1": _thesis_state("own"),
            "prj1": _thesis_attack("own"),
            "a1": (_scalar("own.action", 0, ACTION_COUNT - 1),),
            "s2": _thesis_state("other"),
            "prj2": _thesis_attack("other"),
            "a2": tuple(_scalar(action, 0, ACTION_COUNT - 1) for action in actions),
            "posH1": _thesis_positions("own"),
            "posH2": _thesis_positions("other"),
        }
    )


def true_state(own: Character, other: Character, opponent_kinds: int) -> Layout:
    """Return the value network's layout.

    That network judges undelayed states, also at moments when the player cannot act.
    """
    features = standard(own, other).features
    return Layout(
        features
        | {
            "opponent_timing": (
                *_timing("other"),
                _flags("turned_away", 1),
                _scalar("other.combo", 0, 4),
            ),
            "own_state": (
                _flags("own.action", *range(1, ACTION_COUNT)),
                *_timing("own"),
                _scalar("own.combo", 0, 4),
            ),
            "opponent_kind": (_flags("opponent_kind", *range(opponent_kinds)),),
        }
    )
