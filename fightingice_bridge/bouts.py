"""A bout: one simulated round in progress, with all that its players remember.

Its players have the roles HOME (ours) and AWAY (the opponent). The bout's `home` field
says which side HOME plays: 0 for P1 and 1 for P2.
"""

from typing import Any, cast

import numpy as np

from catneuro_base.jit import inlined, int64
from catneuro_base.prefetch import CACHE_LINE_BYTES, prefetch
from fightingice_bridge.forecasts import FORECAST, note_keys
from fightingice_bridge.game.characters import (
    Character,
    Rules,
    roster_of,
)
from fightingice_bridge.game.state import (
    FIGHT,
    ROUND_FRAMES,
    copy_fight,
    integer_fields,
    new_fight,
)
from fightingice_bridge.planner import (
    FIRST_INFORMED_FRAME,
    PLANNER,
    step_as,
    word_in,
)

HOME = 0
AWAY = 1

# `fight` is the true state, and `seen` is the delayed state that the players observe.
# `forecasts` follow `seen`, so they must be zeroed if that is rewritten in mid-round.
# A bout stops at `end_frame`, or at a knock-out if `knock_outs` is set. The home player
# stands still once it has used up `choices_left`.
BOUT = np.dtype(
    [
        ("seed", "i8"),
        *integer_fields("home end_frame knock_outs choices_left"),
        ("planners", PLANNER, 2),
        ("forecasts", FORECAST, 2),
        ("fight", FIGHT),
        ("seen", FIGHT),
    ],
    align=True,
)


# The bytes of a bout that are in use at all times, which leaves out most projectiles.
_FIGHT_BYTES = cast(Any, FIGHT.fields)["projectiles"][1] + CACHE_LINE_BYTES
_FIGHT_END = cast(Any, BOUT.fields)["fight"][1] + _FIGHT_BYTES
_SEEN_START = cast(Any, BOUT.fields)["seen"][1]


def rosters_of(home: Character, away: Character, rules: Rules) -> np.ndarray:
    """Return two rosters: with the home player as P1, and as P2."""
    return np.array([roster_of(home, away, rules), roster_of(away, home, rules)])


def new_bouts(
    rosters: np.ndarray, homes: np.ndarray, seeds: np.ndarray, hp: int
) -> np.ndarray:
    """Make bouts at their first frame. With an `hp` of 0 there are no knock-outs."""
    bouts = np.zeros(len(homes), BOUT)
    bouts["seed"] = seeds
    bouts["home"] = homes
    bouts["end_frame"] = ROUND_FRAMES
    bouts["knock_outs"] = hp > 0
    bouts["choices_left"] = ROUND_FRAMES
    bouts["planners"]["planned_until"] = FIRST_INFORMED_FRAME
    bouts["planners"]["wait_from"] = FIRST_INFORMED_FRAME
    starts = np.array([new_fight(roster, hp) for roster in rosters])
    bouts["fight"] = starts[homes]
    bouts["seen"] = bouts["fight"]
    return bouts


def hp_of(bouts: np.ndarray, role: int) -> np.ndarray:
    """Return the HP of the HOME or the AWAY player in each bout."""
    sides = bouts["home"] ^ role
    return bouts["fight"]["players"]["hp"][np.arange(len(bouts)), sides]


@inlined
def copy_bout(source: Any, target: Any) -> None:
    target.seed = source.seed
    target.home = source.home
    target.end_frame = source.end_frame
    target.knock_outs = source.knock_outs
    target.choices_left = source.choices_left
    target.planners[HOME] = source.planners[HOME]
    target.planners[AWAY] = source.planners[AWAY]
    target.forecasts[HOME] = source.forecasts[HOME]
    target.forecasts[AWAY] = source.forecasts[AWAY]
    copy_fight(source.fight, target.fight)
    copy_fight(source.seen, target.seen)


@inlined
def prefetch_bout(bouts: np.ndarray, index: int) -> None:
    """A large batch of bouts does not stay in the cache from one turn to the next."""
    for byte in range(0, _FIGHT_END, CACHE_LINE_BYTES):
        prefetch(bouts, index, byte)
    for byte in range(_SEEN_START, _SEEN_START + _FIGHT_BYTES, CACHE_LINE_BYTES):
        prefetch(bouts, index, byte)


@inlined
def is_over(bout: Any) -> bool:
    if bout.fight.frame >= bout.end_frame:
        return True
    players = bout.fight.players
    return bout.knock_outs != 0 and min(players[0].hp, players[1].hp) <= 0


@inlined
def step_fight(bout: Any, fight: Any, roster: Any) -> None:
    home_word = word_in(bout.planners[HOME], fight.frame)
    away_word = word_in(bout.planners[AWAY], fight.frame)
    step_as(fight, roster, int64(bout.home), home_word, away_word)


@inlined
def step_seen(bout: Any, roster: Any) -> None:
    """Run a frame of the delayed state, which shows each player the other's keys."""
    for role in range(2):
        word = word_in(bout.planners[role], bout.seen.frame)
        note_keys(bout.forecasts[1 - role], bout.seen.players[bout.home ^ role], word)
    step_fight(bout, bout.seen, roster)
