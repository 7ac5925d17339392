"""A model as an AI for a user's own pyftg script.

pyftg checks no types, so it is not imported.
"""

import logging
from collections.abc import Callable, Sequence
from typing import Any

from fightingice_bridge.client import wire
from fightingice_bridge.client.player import NAME, Player
from fightingice_bridge.controller import Controller
from fightingice_bridge.game.errors import GameError
from fightingice_bridge.model import ModelLike

logger = logging.getLogger(__name__)


class PyftgAgent:
    """A model with the interface of a pyftg AI. Make one agent for each player.

    An exception that reached pyftg would leave a lockstep game frozen. So a failure
    during a game is logged at once and kept in `error`, the fighter stands still for
    the rest of that game, and `close` raises the error at the end.

    Args:
        model: The path of a fighter's ONNX file, a list of such paths with one for each
            character, or a `Controller`.
        name: The name that the agent gives the game.

    Example:
        >>> agent = PyftgAgent("model.onnx")
        >>> agent.name()
        'CATNeuro'
        >>> gateway.register_ai("CATNeuro", agent)  # doctest: +SKIP
    """

    def __init__(
        self, model: Controller | ModelLike | Sequence[ModelLike], name: str = NAME
    ) -> None:
        self.error: Exception | None = None
        self._name = name
        self._player = Player(
            model if isinstance(model, Controller) else Controller(model)
        )
        self._frame: Any = None
        self._word = 0
        self._failed = False

    def name(self) -> str:
        return self._name

    def is_blind(self) -> bool:
        return False

    def initialize(self, game_data: Any, player_number: bool) -> None:
        self._failed = False
        index = 0 if player_number else 1
        self._attempt(self._player.start_game, index, game_data.character_names)

    def get_non_delay_frame_data(self, frame_data: Any) -> None:
        """Discarded: the competition allows only the delayed frame."""

    def get_information(self, frame_data: Any, is_control: bool) -> None:
        self._frame = frame_data

    def get_screen_data(self, screen_data: Any) -> None:
        """The model does not see the screen."""

    def get_audio_data(self, audio_data: Any) -> None:
        """The model does not hear."""

    def processing(self) -> None:
        self._word = self._attempt(self._player.key, self._frame) or 0

    def input(self) -> Any:
        return wire.keys_message(self._word)

    def round_end(self, round_result: Any) -> None:
        self._attempt(self._player.finish_round, round_result)

    def game_end(self) -> None:
        """pyftg has called `round_end` already."""

    def close(self) -> None:
        error = self.error
        self.error = None
        if error is not None:
            raise error

    def _attempt(
        self, action: Callable[..., int | None], *arguments: Any
    ) -> int | None:
        """Call `action`, unless this game has failed, and let no exception through."""
        if self._failed:
            return None
        try:
            return action(*arguments)
        except Exception as error:
            self._failed = True
            self.error = error
            is_a_bug = not isinstance(error, GameError)
            logger.error(
                "%s stands still for the rest of this game: %s",
                self._name,
                error,
                exc_info=is_a_bug,
            )
            return None
