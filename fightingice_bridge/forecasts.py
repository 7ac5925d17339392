"""Spares the arena most of a prediction's frames, by going on from the one before.

A prediction supposes that the opponent presses nothing. If the frames that have come
into view since the last one bear that out, it still holds, and only has to be carried
on to the present. The result is exactly that of `predict`, and is likewise made of
nothing but the delayed state and the player's own keys.
"""

from typing import Any

import numpy as np

from catneuro_base.jit import compiler, inlined
from fightingice_bridge.game.state import ATTACK, FIGHTER, copy_fight, integer_fields
from fightingice_bridge.planner import (
    begin_prediction,
    catch_up,
    conclude_prediction,
    roll_forward,
)

# A prediction with more projectiles is not kept, so that a bout stays small.
_MOST_PROJECTILES = 3

# The fields of a FIGHT, and the record of the opponent's control that `roll_forward`
# gave. `holds` is 0 if there is no prediction to go on from.
FORECAST = np.dtype(
    [
        *integer_fields("frame projectile_count holds controls"),
        ("players", FIGHTER, 2),
        ("projectiles", ATTACK, _MOST_PROJECTILES),
    ],
    align=True,
)


@inlined
def note_keys(forecast: Any, opponent: Any, word: int) -> None:
    """Take in the opponent's keys, before the delayed state runs their frame."""
    may_act = opponent.control | opponent.hit_confirm
    forecast.holds &= (word == 0) | (may_act == 0)


@compiler(_nrt=False)
def predict_from(
    forecast: Any,
    planner: Any,
    seen: Any,
    roster: Any,
    me: int,
    workspace: Any,
    with_trail: bool,
) -> int:
    """Do as `predict` does, and keep the prediction in `forecast`.

    The measures of the trail are filled in only if `with_trail` is set.
    """
    predicted = workspace.predicted
    is_of_use = seen.frame < forecast.frame <= planner.planned_until
    if forecast.holds and is_of_use and not with_trail:
        catch_up(planner, seen.frame)
        copy_fight(forecast, predicted)
        controls = forecast.controls
    else:
        begin_prediction(planner, seen, me, predicted)
        controls = 0
    controls = roll_forward(planner, roster, me, workspace, controls, with_trail)
    forecast.holds = predicted.projectile_count <= _MOST_PROJECTILES
    if forecast.holds:
        copy_fight(predicted, forecast)
        forecast.controls = controls
    return conclude_prediction(planner, seen, roster, me, workspace, controls)
