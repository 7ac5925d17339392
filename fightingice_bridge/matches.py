"""Matches of many simulated rounds, and their results."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from fightingice_bridge.arena import (
    AWAY,
    HOME,
    Arena,
    Player,
    hp_of,
    new_bouts,
    rosters_of,
)
from fightingice_bridge.game.characters import Character, Rules
from fightingice_bridge.game.state import COMPETITION_HP, ROUND_FRAMES
from fightingice_bridge.rounds import Round

Side = Literal["p1", "p2", "both"]

_GROUP_ROUNDS = 128  # that step together


@dataclass(frozen=True)
class Score:
    """Own HP minus the opponent's at the end of each round."""

    hp_differences: np.ndarray

    @property
    def rounds(self) -> int:
        return len(self.hp_differences)

    @property
    def wins(self) -> int:
        return int((self.hp_differences > 0).sum())

    @property
    def draws(self) -> int:
        return int((self.hp_differences == 0).sum())

    @property
    def mean_hp_difference(self) -> float:
        return float(self.hp_differences.mean())

    @property
    def margin(self) -> float | None:
        """Half the width of the mean's 95% interval, by the normal approximation."""
        return (
            1.96 * float(self.hp_differences.std(ddof=1)) / self.rounds**0.5
            if self.rounds > 1
            else None
        )

    def figures(self) -> dict[str, Any]:
        return {
            name: getattr(self, name)
            for name in ("rounds", "wins", "draws", "mean_hp_difference", "margin")
        }


def sides_of(rounds: int, side: Side) -> np.ndarray:
    """Our player's index in each round, 0 for P1."""
    return (
        np.arange(rounds) % 2 if side == "both" else np.full(rounds, int(side == "p2"))
    )


@dataclass(frozen=True)
class Group:
    """Rounds that have been played."""

    match: "Match"
    homes: np.ndarray
    frames: np.ndarray
    words: np.ndarray
    hp_differences: np.ndarray

    def rounds(self) -> Iterator[Round]:
        home, away = self.match.characters
        for index, frames, words in zip(
            self.homes, self.frames, self.words, strict=True
        ):
            characters = (away, home) if index else (home, away)
            yield replace(
                Round.from_keys(
                    characters, self.match.rules, COMPETITION_HP, words[:frames]
                ),
                our_side=int(index),
            )


@dataclass(frozen=True)
class Match:
    """Competition rounds between two players, ours first.

    Both see the game 15 frames late.
    """

    players: Sequence[Player]
    characters: tuple[Character, Character]
    rules: Rules

    def _play(self, homes: np.ndarray, seeds: np.ndarray) -> Group:
        rosters = rosters_of(*self.characters, self.rules)
        bouts = new_bouts(rosters, homes, seeds, COMPETITION_HP)
        words = np.zeros((len(homes), ROUND_FRAMES, 2), "u1")
        Arena(rosters, self.players, len(bouts)).run(bouts, words=words)
        differences = hp_of(bouts, HOME).clip(0) - hp_of(bouts, AWAY).clip(0)
        return Group(self, homes, bouts["fight"]["frame"].copy(), words, differences)

    def groups(
        self, rounds: int, side: Side, seed: int, pool: Executor | None = None
    ) -> Iterator[Group]:
        """Play, and yield the rounds in order.

        Only a few thousand are under way at once.
        """
        homes = sides_of(rounds, side)
        seeds = np.random.default_rng(seed).integers(2**63, size=rounds)
        parts = [
            slice(start, start + _GROUP_ROUNDS)
            for start in range(0, rounds, _GROUP_ROUNDS)
        ]
        for first in range(0, len(parts), 64):
            wave = parts[first : first + 64]
            yield from (pool.map if pool else map)(
                lambda at: self._play(homes[at], seeds[at]), wave
            )

    def score(self, rounds: int, seed: int, pool: Executor | None = None) -> Score:
        return Score(
            np.concatenate(
                [
                    group.hp_differences
                    for group in self.groups(rounds, "both", seed, pool)
                ]
            )
        )
