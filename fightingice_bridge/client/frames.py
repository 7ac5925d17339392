"""Turns the game's frames into the simulator's FIGHT records.

The frames come from our own client or from pyftg. A frame gives hitboxes where the
rules need sprite positions, and attack parameters where they need the action behind the
attack. Both are recovered through the model's move tables, which also shows when the
game's tables differ.
"""

import operator
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from fightingice_bridge.game.actions import ACTION_COUNT, Action, Posture
from fightingice_bridge.game.errors import GameError
from fightingice_bridge.game.keys import KEY_HISTORY
from fightingice_bridge.game.state import (
    FIGHT,
    MAX_PROJECTILES,
    MAX_ROUND_FRAMES,
    NO_ATTACK,
)

# The columns of a move that travel with its attack, and their names in a frame.
ATTACK_PARAMETERS = {
    "attack_left": "setting_hit_area.left",
    "attack_right": "setting_hit_area.right",
    "attack_top": "setting_hit_area.top",
    "attack_bottom": "setting_hit_area.bottom",
    "shot_x": "setting_speed_x",
    "shot_y": "setting_speed_y",
    "start_up": "start_up",
    "active": "active",
    "hit_damage": "hit_damage",
    "guard_damage": "guard_damage",
    "entry_energy": "start_add_energy",
    "hit_energy": "hit_add_energy",
    "guard_energy": "guard_add_energy",
    "given_energy": "give_energy",
    "impact_x": "impact_x",
    "impact_y": "impact_y",
    "guard_stun": "give_guard_recov",
    "attack_type": "attack_type",
    "knock_down": "down_prop",
}
_parameters_of = operator.attrgetter(*ATTACK_PARAMETERS.values())
_NO_ATTACK = (0, NO_ATTACK, 0, 0, 0, 0, 0, 0, 0)
_NO_KEYS = np.zeros((), KEY_HISTORY).item()


class MoveDataWarning(UserWarning):
    """The game's characters are not quite those that the model was learned with."""


def require_frame_count(frames: int) -> None:
    """Refuse a frame count from the game that would take endless time or memory."""
    if not 0 <= frames <= MAX_ROUND_FRAMES:
        raise GameError(
            f"The game says that a round has run {frames:,} frames, and rounds of 0 to"
            f" {MAX_ROUND_FRAMES:,} can be played. Start it with a smaller -f."
        )


def _number(value: Any) -> int:
    """Return a posture's or action's number. pyftg gives enumerations of words."""
    return value if isinstance(value, int) else int(value.to_int())


class FrameReader:
    """Reads the frames of one pairing of characters.

    Key histories stay empty, since no frame carries them.
    """

    def __init__(
        self, roster: np.void, character_names: Sequence[str], *, warn: bool = True
    ) -> None:
        moves = roster["builds"]["moves"]
        self._names = list(character_names)
        self._widths = roster["builds"]["width"].tolist()
        self._bodies = moves[
            ["body_left", "body_right", "body_top", "body_bottom"]
        ].tolist()
        self._parameters = structured_to_unstructured(moves[list(ATTACK_PARAMETERS)])
        self._parameter_rows = moves[list(ATTACK_PARAMETERS)].tolist()
        self.may_warn = warn  # it does so once

    def fight(self, frame: Any) -> np.void | None:
        """Return the state after a frame, or None for a round's empty first frames."""
        if frame.empty_flag:
            return None
        fighters = frame.character_data
        if len(fighters) != 2 or fighters[0] is None:
            raise GameError(
                "The game is in sound-only play (--blind-player) and hides the"
                " fighters. This player needs frame data: start the game without"
                " --blind-player."
            )
        require_frame_count(frame.current_frame_number + 1)
        fight = np.zeros(1, FIGHT)[0]
        fight["frame"] = frame.current_frame_number + 1
        for index, fighter in enumerate(fighters):
            fight["players"][index] = self._fighter(index, fighter)
        projectiles = frame.projectile_data[:MAX_PROJECTILES]
        fight["projectile_count"] = len(projectiles)
        for slot, projectile in enumerate(projectiles):
            owner = 0 if projectile.player_number else 1
            fight["projectiles"][slot] = self._attack(
                owner, projectile, _number(fighters[owner].action)
            )
        return fight

    def _fighter(self, index: int, fighter: Any) -> tuple[Any, ...]:
        """Return the fields of a FIGHTER record, in order."""
        action = _number(fighter.action)
        posture = _number(fighter.state)
        if not (0 <= action < ACTION_COUNT and 0 <= posture < len(Posture)):
            raise GameError(
                f"The game sent action number {action} in posture {posture}, which"
                " FightingICE 7 lacks."
            )
        left, right, top, bottom = self._bodies[index][action]
        size = (fighter.right - fighter.left, fighter.bottom - fighter.top)
        if size != (right - left, bottom - top):
            self._warn(
                index,
                action,
                f"a body of {size[0]} by {size[1]}, not {right - left} by"
                f" {bottom - top}",
            )
        body_offset = left if fighter.front else self._widths[index] - right
        attack = fighter.attack_data
        return (
            fighter.hp,
            fighter.energy,
            fighter.left - body_offset,
            fighter.bottom - bottom,
            fighter.speed_x,
            fighter.speed_y,
            posture,
            action,
            fighter.remaining_frame,
            fighter.front,
            fighter.control,
            fighter.hit_confirm,
            fighter.hit_count,
            fighter.last_hit_frame,
            _NO_ATTACK if attack.empty_flag else self._attack(index, attack, action),
            _NO_KEYS,
        )

    def _attack(self, owner: int, attack: Any, owners_action: int) -> tuple[int, ...]:
        box = attack.current_hit_area
        action = self._action_behind(owner, _parameters_of(attack), owners_action)
        place = (box.left, box.right, box.top, box.bottom)
        return (
            owner,
            action,
            attack.current_frame,
            *place,
            attack.speed_x,
            attack.speed_y,
        )

    def _action_behind(
        self, owner: int, parameters: tuple[int, ...], owners_action: int
    ) -> int:
        """Find the action whose attack differs from these parameters in the fewest.

        Actions that tie make the same attack, so any of them serves.
        """
        if parameters == self._parameter_rows[owner][owners_action]:
            return owners_action
        differs = self._parameters[owner] != parameters
        action = int(differs.sum(axis=1).argmin())
        if differs[action].any():
            compared = zip(
                ATTACK_PARAMETERS,
                parameters,
                self._parameter_rows[owner][action],
                strict=True,
            )
            differences = [
                f"{name} {int(sent)}, not {known}"
                for name, sent, known in compared
                if sent != known
            ]
            self._warn(owner, action, "; ".join(differences))
        return action

    def _warn(self, index: int, action: int, difference: str) -> None:
        if self.may_warn:
            self.may_warn = False
            warnings.warn(
                f"The game's move data differ from the model's: {self._names[index]}'s"
                f" {Action(action).name} has {difference}. The model plays on, but may"
                " be weaker. Learn one from this game's folder with --game.",
                MoveDataWarning,
                stacklevel=1,
            )
