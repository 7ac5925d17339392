"""Records real rounds for a match log.

This is the only reader of the undelayed frame, and no player reads from it.
"""

import dataclasses
import warnings
from collections import defaultdict

import numpy as np

from fightingice_bridge.client import wire
from fightingice_bridge.client.frames import FrameReader
from fightingice_bridge.controller import Controller
from fightingice_bridge.game.state import FIGHT, new_fight
from fightingice_bridge.rounds import UNKNOWN_KEY, Round


class Recorder:
    """Collects a round's states, and the keys of those players that are ours.

    The states are those that arrive on the connection of `controller`.
    """

    def __init__(self, controller: Controller) -> None:
        self._controller = controller
        self._last_answers = [0, 0]
        # By player and round, because two connections do not reach a round's end
        # together; then by frame.
        self._answers: dict[tuple[int, int], dict[int, int]] = defaultdict(dict)
        self.start_game()

    def start_game(self) -> None:
        """Take up the move tables that the controller now has."""
        names = [each.name for each in self._controller.characters]
        self._reader = FrameReader(self._controller.roster, names, warn=False)
        self._fights: dict[int, np.void] = {}  # by the number of frames that have run

    def note(self, player_index: int, payload: bytes, answer: int) -> None:
        """Keep an encoded State of a frame, and the key word that was sent back."""
        present = wire.decode_undelayed(payload)
        answers = self._answers[player_index, present.current_round]
        if present.current_frame_number == 0:
            # Frame 0 ran with the last keys of the round before.
            is_first_round = present.current_round <= 1
            answers[0] = 0 if is_first_round else self._last_answers[player_index]
        answers[present.current_frame_number + 1] = answer
        self._last_answers[player_index] = answer
        if player_index != self._controller.player_index:
            return
        # In real time, a frame that was skipped can still arrive as a delayed one.
        for frame in (present, wire.decode_state(payload).delayed):
            row = frame.current_frame_number + 1
            if not frame.character_data or row in self._fights:
                continue
            fight = self._reader.fight(frame)
            if fight is not None:
                self._fights[row] = fight

    def finish_round(self, number: int, frames: int) -> Round:
        """Return the round that has just ended.

        A frame that was never seen repeats the one before.
        """
        seen = self._fights
        self._fights = {}
        hp_limit = 0
        if seen:
            first = seen[min(seen)]
            hp_limit = max(0, int(first["players"]["hp"].max()))
        fights = np.empty(frames + 1, FIGHT)
        fights[0] = new_fight(self._controller.roster, hp_limit)
        for row in range(1, frames + 1):
            fights[row] = seen.get(row, fights[row - 1])
        unseen = sum(row not in seen for row in range(1, frames + 1))
        if unseen:
            warnings.warn(
                f"The game never sent {unseen} frames of a round. The log repeats"
                " earlier ones.",
                stacklevel=1,
            )

        keys = np.full((frames, 2), UNKNOWN_KEY)
        for index in range(2):
            answers = self._answers.pop((index, number), {})
            # An answer is known to have come in time only if the frame that it was for
            # was sent too.
            in_time = [
                frame
                for frame in range(frames)
                if frame in answers and frame + 1 in answers
            ]
            keys[in_time, index] = [answers[frame] for frame in in_time]
        played = Round.from_fights(
            self._controller.characters, self._controller.rules, hp_limit, fights, keys
        )
        return dataclasses.replace(played, our_side=self._controller.player_index)
