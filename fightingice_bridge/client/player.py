"""Feeds the real game's frames to a controller, for our own client and for pyftg."""

import warnings
from collections.abc import Sequence
from typing import Any

from fightingice_bridge.client.frames import FrameReader
from fightingice_bridge.competition import ended_by_clock
from fightingice_bridge.controller import Controller

NAME = "CATNeuro"


class Player:
    """A controller together with the reader that turns frames into its states."""

    def __init__(self, controller: Controller) -> None:
        self.controller = controller
        self._reader = FrameReader(
            controller.roster, [each.name for each in controller.characters]
        )

    def start_game(self, player_index: int, character_names: Sequence[str]) -> None:
        self.controller.start_game(player_index, character_names)
        self._reader = FrameReader(
            self.controller.roster, character_names, warn=self._reader.may_warn
        )

    def finish_round(self, result: Any) -> None:
        """Prepare for the next round. One that the clock ended tells their length."""
        if ended_by_clock(*result.remaining_hps):
            self.controller.round_frames = result.elapsed_frame
        self.controller.start_round()

    def key(self, delayed_frame: Any) -> int:
        fight = self._reader.fight(delayed_frame)
        if fight is None:
            return self.controller.key(None)
        if fight["frame"] == 1 and not fight["players"]["hp"].any():
            warnings.warn(
                "The game has no HP limit, so HP starts at 0 and nobody is knocked out."
                " Start the game with --limithp 400 400.",
                stacklevel=1,
            )
        return self.controller.key(fight)
