"""What the Gymnasium environments and the PettingZoo environment share."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import gymnasium
import numpy as np

from fightingice_bridge import layouts
from fightingice_bridge.arena import AWAY, HOME, rosters_of
from fightingice_bridge.choices import CHOICE_COUNT
from fightingice_bridge.game.characters import (
    Character,
    Rules,
    load_character,
    require_rules,
)
from fightingice_bridge.game.errors import GameError
from fightingice_bridge.game.state import COMPETITION_HP
from fightingice_bridge.observation import Layout
from fightingice_bridge.rounds import Round

Info = dict[str, Any]
PathLike = str | os.PathLike[str]

# A picture is drawn for each step, and a step lasts about four frames of 60 or more.
RENDERING: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 15}


class Agent:
    """Stands in the arena for the user's agent, whose actions come from `step`."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout

    def logits(self, slots: np.ndarray, values: np.ndarray) -> np.ndarray:
        raise AssertionError("The arena was asked to answer for the agent.")

    def observation_space(self) -> gymnasium.spaces.Box:
        return gymnasium.spaces.Box(0, 1, (self.layout.width,), np.float32)


@dataclass(frozen=True)
class Pairing:
    """The characters of an environment's home and away players, and its rules."""

    home: Character
    away: Character
    rules: Rules

    @classmethod
    def load(
        cls, game: PathLike | None, home: str | None, away: str | None, rules: Rules
    ) -> Self:
        """Read the characters of these names. By default both are the same."""
        require_rules(rules)
        folder = None if game is None else Path(game)
        first = load_character(folder, home)
        return cls(first, load_character(folder, away or first.name), rules)

    def rosters(self) -> np.ndarray:
        return rosters_of(self.home, self.away, self.rules)

    def layout(self, role: int, hp_and_clock: bool) -> Layout:
        """Return what the home or the away agent observes."""
        characters = (self.home, self.away)
        layout = layouts.standard(characters[role], characters[1 - role])
        return layouts.with_round(layout) if hp_and_clock else layout

    def picture(self, bout: np.void, names: tuple[str, str]) -> np.ndarray:
        """Draw a bout's true state as RGB. `names` are the home and away players'."""
        from fightingice_bridge.animation import draw_state  # pillow is slow to import

        characters = (self.home, self.away)
        if bout["home"]:
            characters = (self.away, self.home)
            names = (names[AWAY], names[HOME])
        fights = np.array([bout["fight"]])
        no_keys = np.empty((0, 2))
        state = Round.from_fights(
            characters, self.rules, COMPETITION_HP, fights, no_keys
        )
        named = replace(state, player_names=names)
        return np.array(draw_state(named, 0, bout["fight"]["frame"]).convert("RGB"))


def require_render_mode(render_mode: str | None) -> None:
    if render_mode not in (None, *RENDERING["render_modes"]):
        raise GameError(
            f"render_mode must be None or 'rgb_array', not {render_mode!r}."
        )


def require_started(bouts: np.ndarray | None) -> np.ndarray:
    if bouts is None:
        raise gymnasium.error.ResetNeeded("Call reset() first.")
    return bouts


def checked_choices(actions: Any, count: int) -> np.ndarray:
    """Return `count` actions as an array that compiled code can trust."""
    choices = np.asarray(actions)
    whole = choices.shape == (count,) and choices.dtype.kind in "iu"
    if not whole or choices.min() < 0 or choices.max() >= CHOICE_COUNT:
        raise GameError(
            f"Each agent takes a whole number from 0 to {CHOICE_COUNT - 1}, not as in"
            f" {actions}."
        )
    return choices.astype(np.int64)
