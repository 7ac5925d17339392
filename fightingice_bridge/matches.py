"""Matches of many simulated rounds, and their results."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Any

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
from fightingice_bridge.function_player import Function, FunctionPlayer
from fightingice_bridge.game.characters import Character, Rules
from fightingice_bridge.game.state import COMPETITION_HP, ROUND_FRAMES
from fightingice_bridge.opponents import name_of
from fightingice_bridge.rounds import Round
from fightingice_bridge.sides import Side, sides_of

_GROUP_ROUNDS = 128  # the rounds that step together in one batch
_GROUPS_AT_ONCE = 64  # bounds the memory of a long match

_NORMAL_QUANTILE = 1.959964
_FIRST_T_QUANTILES = (12.70620, 4.302653, 3.182446, 2.776445, 2.570582)


def t_quantile(freedom: int) -> float:
    """The 97.5% quantile of Student's t with that many degrees of freedom.

    SciPy is not among the libraries that playing needs. Beyond the listed values, the
    series of Abramowitz and Stegun (26.7.5) is right to four digits.
    """
    if freedom <= len(_FIRST_T_QUANTILES):
        return _FIRST_T_QUANTILES[freedom - 1]
    z = _NORMAL_QUANTILE
    terms = (
        z,
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return sum(term / freedom**power for power, term in enumerate(terms))


@dataclass(frozen=True)
class Score:
    """The result of a match, from our player's side.

    Args:
        hp_differences: Our HP minus the opponent's, at the end of each round.

    Example:
        >>> score = Score(np.array([120, 0, -30]))
        >>> score.rounds, score.wins, score.draws, score.mean_hp_difference
        (3, 1, 1, 30.0)
    """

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
        """Half the width of the mean's 95% interval, or None for a single round."""
        if self.rounds < 2:
            return None
        deviation = float(self.hp_differences.std(ddof=1))
        return t_quantile(self.rounds - 1) * deviation / self.rounds**0.5

    def figures(self) -> dict[str, Any]:
        """Return the summary as plain numbers, for JSON."""
        return {
            name: getattr(self, name)
            for name in ("rounds", "wins", "draws", "mean_hp_difference", "margin")
        }


@dataclass(frozen=True)
class Group:
    """A batch of finished rounds, kept as their keys. Each array has a row a round."""

    match: "Match"
    homes: np.ndarray  # our player's side
    frames: np.ndarray
    words: np.ndarray
    hp: np.ndarray  # ours and the opponent's at the end, floored at 0

    @property
    def hp_differences(self) -> np.ndarray:
        return self.hp[:, HOME] - self.hp[:, AWAY]

    def rounds(self) -> Iterator[Round]:
        """Replay each round from its keys, and yield it with all its states."""
        ours, theirs = self.match.characters
        our_name, their_name = map(name_of, self.match.arena_players)
        for side, frames, words in zip(
            self.homes, self.frames, self.words, strict=True
        ):
            characters = (theirs, ours) if side else (ours, theirs)
            played = Round.from_keys(
                characters, self.match.rules, COMPETITION_HP, words[:frames]
            )
            names = (their_name, our_name) if side else (our_name, their_name)
            yield replace(played, our_side=int(side), player_names=names)


@dataclass(frozen=True)
class Match:
    """Two players in the simulator, under the competition's rules.

    Rounds start at 400 HP and last at most a minute. Both players see the game 15
    frames late.

    Args:
        players: Our player and the opponent, each a `Model`, a `BuiltIn`, or a
            function from a `View` to an action's name.
        characters: Our character and the opponent's.
        rules: The game's version, "7.0" or "7.1".

    Example:
        >>> from fightingice_bridge.arena import BuiltIn
        >>> from fightingice_bridge.model import Model
        >>> player = Model("model.onnx")
        >>> characters = player.matchup.character, player.matchup.opponent
        >>> match = Match((player, BuiltIn.RANDOM), characters, player.matchup.rules)
        >>> match.score(10, seed=0).rounds
        10
    """

    players: Sequence[Player | Function]
    characters: tuple[Character, Character]
    rules: Rules

    @property
    def arena_players(self) -> list[Player]:
        """The players, with any bare function wrapped."""
        return [
            FunctionPlayer(each) if callable(each) else each for each in self.players
        ]

    def _play(self, homes: np.ndarray, seeds: np.ndarray) -> Group:
        rosters = rosters_of(*self.characters, self.rules)
        bouts = new_bouts(rosters, homes, seeds, COMPETITION_HP)
        words = np.zeros((len(homes), ROUND_FRAMES, 2), "u1")
        Arena(rosters, self.arena_players, len(bouts)).run(bouts, words=words)
        hp = np.column_stack([hp_of(bouts, HOME), hp_of(bouts, AWAY)]).clip(0)
        return Group(self, homes, bouts["fight"]["frame"].copy(), words, hp)

    def groups(
        self, rounds: int, side: Side, seed: int, pool: Executor | None = None
    ) -> Iterator[Group]:
        """Play the rounds, on the threads of any `pool`, and yield them in order.

        A function that may keep state meets its rounds one after another.
        """
        group_rounds = _GROUP_ROUNDS
        for player in self.arena_players:
            if isinstance(player, FunctionPlayer) and not player.stateless:
                group_rounds = 1
                pool = None
        homes = sides_of(rounds, side)
        seeds = np.random.default_rng(seed).integers(2**63, size=rounds)

        def play_group(start: int) -> Group:
            group = slice(start, start + group_rounds)
            return self._play(homes[group], seeds[group])

        starts = range(0, rounds, group_rounds)
        map_groups = pool.map if pool else map
        for first in range(0, len(starts), _GROUPS_AT_ONCE):
            yield from map_groups(play_group, starts[first : first + _GROUPS_AT_ONCE])

    def score(self, rounds: int, seed: int, pool: Executor | None = None) -> Score:
        """Play the rounds on alternating sides. The result depends only on the seed."""
        groups = self.groups(rounds, "both", seed, pool)
        return Score(np.concatenate([group.hp_differences for group in groups]))
