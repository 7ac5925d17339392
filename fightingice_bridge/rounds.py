"""A recorded round, and replaying one to see whether the simulator agrees with it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from catneuro_base.jit import compiler
from fightingice_bridge.choices import CHOICE_ACTIONS
from fightingice_bridge.game.characters import Character, Rules, roster_of
from fightingice_bridge.game.rules import attempt, finish_frame, press
from fightingice_bridge.game.state import (
    ATTACK,
    FIGHT,
    FIGHTER,
    NO_ATTACK,
    body,
    copy_fight,
    new_fight,
)

UNKNOWN_KEY = -1

_STATE_FIELDS = (FIGHTER.names or ())[:-2]
PLAYER_FIELDS = (*_STATE_FIELDS, "left", "right", "top", "bottom")
PROJECTILE_FIELDS = ATTACK.names or ()
ATTACK_FIELDS = PROJECTILE_FIELDS[1:]

# The row of `Round.projectiles` that stands for no projectile.
UNUSED_SLOT = np.zeros(len(PROJECTILE_FIELDS), np.int32)
UNUSED_SLOT[:2] = -1, NO_ATTACK


@dataclass(frozen=True)
class Round:
    """The keys and states of a round of N frames.

    Row 0 of the states is the start, and row t + 1 is the state after frame t.
    """

    characters: tuple[Character, Character]
    rules: Rules
    hp_limit: int  # 0 for none
    keys: np.ndarray  # (N, 2): P1's and P2's key words, or UNKNOWN_KEY
    players: np.ndarray  # (N + 1, 2, PLAYER_FIELDS)
    attacks: np.ndarray  # (N + 1, 2, ATTACK_FIELDS); no attack is action -1 and zeros
    # (N + 1, slots, PROJECTILE_FIELDS); an unused slot is owner and action -1, and
    # zeros
    projectiles: np.ndarray
    our_side: int | None = None  # of the player who made the record: 0 for P1
    player_names: tuple[str, str] | None = None  # P1's and P2's, if they are known

    @classmethod
    def from_fights(
        cls,
        characters: tuple[Character, Character],
        rules: Rules,
        hp_limit: int,
        fights: np.ndarray,
        keys: np.ndarray,
    ) -> Self:
        """Make a round from the N + 1 FIGHT records of consecutive frames."""
        bodies = np.empty((len(fights), 2, 4), np.int32)
        _place_bodies(fights, np.array([roster_of(*characters, rules)]), bodies)
        players = np.concatenate(
            [_columns(fights["players"], _STATE_FIELDS), bodies], axis=-1
        )
        attacks = _columns(fights["players"]["attack"], ATTACK_FIELDS)
        attacks[attacks[..., 0] == NO_ATTACK, 1:] = 0
        counts = fights["projectile_count"]
        projectiles = _columns(
            fights["projectiles"][:, : max(1, counts.max())], PROJECTILE_FIELDS
        )
        projectiles[np.arange(projectiles.shape[1]) >= counts[:, None]] = UNUSED_SLOT
        return cls(
            characters,
            rules,
            hp_limit,
            keys.astype(np.int16),
            players,
            attacks,
            projectiles,
        )

    @classmethod
    def from_keys(
        cls,
        characters: tuple[Character, Character],
        rules: Rules,
        hp_limit: int,
        keys: np.ndarray,
    ) -> Self:
        """Simulate a round whose keys are all known."""
        fights = _replay(characters, rules, hp_limit, keys, None)
        return cls.from_fights(characters, rules, hp_limit, fights, keys)

    def fights(self) -> np.ndarray:
        """The states as FIGHT records, with empty key histories."""
        fights = np.zeros(len(self.players), FIGHT)
        fights["frame"] = np.arange(len(fights))
        fights["projectile_count"] = (self.projectiles[..., 0] >= 0).sum(1)
        slots = self.projectiles.shape[1]
        _fill(fights["players"], self.players, _STATE_FIELDS)
        _fill(fights["players"]["attack"], self.attacks, ATTACK_FIELDS)
        _fill(fights["projectiles"][:, :slots], self.projectiles, PROJECTILE_FIELDS)
        fights["players"]["attack"]["owner"] = [0, 1]
        return fights

    def player(self, field: str) -> np.ndarray:
        """One field of both players in every state."""
        return self.players[..., PLAYER_FIELDS.index(field)]

    def title(self, index: int) -> str:
        """Name a player and its character, as in "Thunder (ZEN)"."""
        character = self.characters[index].name
        if self.player_names is None:
            return character
        name = "".join(filter(str.isprintable, self.player_names[index]))
        return f"{name} ({character})"

    def final_hp(self) -> np.ndarray:
        """Return P1's and P2's HP at the end. A knocked-out player has 0."""
        hp = self.player("hp")[-1]
        return hp.clip(0) if self.hp_limit else hp

    def first_difference(self) -> str | None:
        """Replay the keys, and describe where the simulator first departs from the
        record.

        Return None if it never does. Where a key is unknown, any action that the player
        could have asked for may stand in for it.
        """
        fights = _replay(
            self.characters, self.rules, self.hp_limit, self.keys, self.fights()
        )
        replayed = Round.from_fights(
            self.characters, self.rules, self.hp_limit, fights, self.keys
        )
        slots = max(self.projectiles.shape[1], replayed.projectiles.shape[1])
        recorded = self._flat(slots)
        simulated = replayed._flat(slots)
        differences = np.argwhere(recorded != simulated)
        if not len(differences):
            return None
        row, column = differences[0]
        names = _flat_names(slots)
        moment = f"after frame {row - 1}" if row else "at the start"
        return (
            f"{moment}, {names[column]} is {recorded[row, column]} but the simulator"
            f" has {simulated[row, column]}"
        )

    def _flat(self, slots: int) -> np.ndarray:
        """Return each state as one row of numbers, padded to this many projectiles."""
        states = len(self.players)
        tables = (self.players, self.attacks, self.projectiles)
        columns = [table.reshape(states, -1) for table in tables]
        padding = np.tile(UNUSED_SLOT, (states, slots - self.projectiles.shape[1]))
        return np.hstack([*columns, padding])


def _flat_names(slots: int) -> list[str]:
    """Name the columns that `Round._flat` gives."""
    names = []
    for side in ("P1", "P2"):
        names += [f"{side} {field}" for field in PLAYER_FIELDS]
    for side in ("P1", "P2"):
        names += [f"{side} attack {field}" for field in ATTACK_FIELDS]
    for slot in range(slots):
        names += [f"projectile {slot} {field}" for field in PROJECTILE_FIELDS]
    return names


def _columns(records: np.ndarray, names: tuple[str, ...]) -> np.ndarray:
    """Copy the named fields of some records into the last axis of a plain array."""
    return np.stack([records[name] for name in names], axis=-1)


def _fill(records: np.ndarray, table: np.ndarray, names: tuple[str, ...]) -> None:
    """Do the inverse of `_columns`, in place."""
    for column, name in enumerate(names):
        records[name] = table[..., column]


def _replay(
    characters: tuple[Character, Character],
    rules: Rules,
    hp_limit: int,
    keys: np.ndarray,
    recorded: np.ndarray | None,
) -> np.ndarray:
    """Simulate the keys. Unknown keys are guessed from the `recorded` states."""
    rosters = np.array([roster_of(*characters, rules)])
    fights = np.zeros(len(keys) + 1, FIGHT)
    fights[0] = new_fight(rosters[0], hp_limit)
    if recorded is not None:
        fights["players"]["energy"][0] = recorded["players"]["energy"][0]
    _run_keys(
        fights,
        rosters,
        np.array(keys, np.int64, order="C"),
        fights if recorded is None else recorded,
    )
    return fights


@compiler(_nrt=False)
def _place_bodies(fights: np.ndarray, rosters: np.ndarray, bodies: np.ndarray) -> None:
    for row in range(len(fights)):
        for index in range(2):
            box = body(fights[row].players[index], rosters[0].builds[index])
            for edge, position in enumerate(box):
                bodies[row, index, edge] = position


@compiler(_nrt=False)
def _mismatches(fight: Any, recorded: Any) -> int:
    """Count the telling fields in which a simulated state and a recorded one differ."""
    count = 0
    for index in range(2):
        ours = fight.players[index]
        theirs = recorded.players[index]
        count += ours.action != theirs.action
        count += ours.remaining_frames != theirs.remaining_frames
        count += ours.x != theirs.x
        count += ours.y != theirs.y
        count += ours.hp != theirs.hp
        count += ours.energy != theirs.energy
        count += ours.speed_x != theirs.speed_x
        count += ours.speed_y != theirs.speed_y
        count += ours.attack.action != theirs.attack.action
        count += ours.hit_confirm != theirs.hit_confirm
    return count


@compiler(_nrt=False)
def _run_frame(
    before: Any, after: Any, roster: Any, words: np.ndarray, guess: int
) -> None:
    """Run one frame, in which `guess` stands in for the unknown keys.

    It has a digit for each such player: 0 for no action, and otherwise a choice plus 1.
    """
    copy_fight(before, after)
    for index in range(2):
        if words[index] != UNKNOWN_KEY:
            press(after.players[index], roster.builds[index], words[index])
        else:
            guess, choice = divmod(guess, len(CHOICE_ACTIONS) + 1)
            if choice:
                action = CHOICE_ACTIONS[choice - 1]
                attempt(after.players[index], roster.builds[index], action)
    finish_frame(after, roster)


@compiler(_nrt=False)
def _run_keys(
    fights: np.ndarray, rosters: np.ndarray, keys: np.ndarray, recorded: np.ndarray
) -> None:
    """Fill `fights`, taking for unknown keys the guess that best fits the record."""
    for frame in range(len(keys)):
        unknown = (keys[frame, 0] == UNKNOWN_KEY) + (keys[frame, 1] == UNKNOWN_KEY)
        best = 0
        fewest = 1000
        guesses = (len(CHOICE_ACTIONS) + 1) ** unknown if unknown else 0
        for guess in range(guesses):
            _run_frame(fights[frame], fights[frame + 1], rosters[0], keys[frame], guess)
            count = _mismatches(fights[frame + 1], recorded[frame + 1])
            if count < fewest:
                best = guess
                fewest = count
            if count == 0:
                break
        _run_frame(fights[frame], fights[frame + 1], rosters[0], keys[frame], best)
