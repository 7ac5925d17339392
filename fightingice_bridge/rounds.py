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


@dataclass(frozen=True)
class Round:
    """N frames. Row 0 of the states is before frame 0, and row t + 1 is after frame t."""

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

    @classmethod
    def from_fights(
        cls,
        characters: tuple[Character, Character],
        rules: Rules,
        hp_limit: int,
        fights: np.ndarray,
        keys: np.ndarray,
    ) -> Self:
        """From the N + 1 FIGHT records of consecutive frames."""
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
        return cls.from_fights(
            characters,
            rules,
            hp_limit,
            _replay(characters, rules, hp_limit, keys, None),
            keys,
        )

    def fights(self) -> np.ndarray:
        """The states as FIGHT records, with empty key histories."""
        fights = np.zeros(len(self.players), FIGHT)
        fights["frame"] = np.arange(len(fights))
        fights["projectile_count"] = (self.projectiles[..., 0] >= 0).sum(1)
        for records, table, names in (
            (fights["players"], self.players, _STATE_FIELDS),
            (fights["players"]["attack"], self.attacks, ATTACK_FIELDS),
            (
                fights["projectiles"][:, : self.projectiles.shape[1]],
                self.projectiles,
                PROJECTILE_FIELDS,
            ),
        ):
            for column, name in enumerate(names):
                records[name] = table[..., column]
        fights["players"]["attack"]["owner"] = [0, 1]
        return fights

    def player(self, field: str) -> np.ndarray:
        """One field of both players in every state."""
        return self.players[..., PLAYER_FIELDS.index(field)]

    def first_difference(self) -> str | None:
        """Replay the keys, and describe the first field in which the simulator departs
        from the record.

        Where a key is unknown, any action that the player could have asked for may
        stand in for it.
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
        names = [f"P{index} {field}" for index in (1, 2) for field in PLAYER_FIELDS]
        names += [
            f"P{index} attack {field}" for index in (1, 2) for field in ATTACK_FIELDS
        ]
        names += [
            f"projectile {slot} {field}"
            for slot in range(slots)
            for field in PROJECTILE_FIELDS
        ]
        moment = f"after frame {row - 1}" if row else "at the start"
        return (
            f"{moment}, {names[column]} is {recorded[row, column]} but the simulator"
            f" has {simulated[row, column]}"
        )

    def _flat(self, slots: int) -> np.ndarray:
        unused = np.tile(
            UNUSED_SLOT, (len(self.players), slots - self.projectiles.shape[1])
        )
        return np.hstack(
            [
                table.reshape(len(table), -1)
                for table in (self.players, self.attacks, self.projectiles)
            ]
            + [unused]
        )


UNUSED_SLOT = np.array([-1, NO_ATTACK] + [0] * (len(PROJECTILE_FIELDS) - 2), np.int32)


def _columns(records: np.ndarray, names: tuple[str, ...]) -> np.ndarray:
    return np.stack([records[name] for name in names], axis=-1)


def _replay(
    characters: tuple[Character, Character],
    rules: Rules,
    hp_limit: int,
    keys: np.ndarray,
    recorded: np.ndarray | None,
) -> np.ndarray:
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
            for edge, position in enumerate(
                body(fights[row].players[index], rosters[0].builds[index])
            ):
                bodies[row, index, edge] = position


@compiler(_nrt=False)
def _mismatches(fight: Any, recorded: Any) -> int:
    count = 0
    for index in range(2):
        ours = fight.players[index]
        theirs = recorded.players[index]
        count += (ours.action != theirs.action) + (
            ours.remaining_frames != theirs.remaining_frames
        )
        count += (
            (ours.x != theirs.x)
            + (ours.y != theirs.y)
            + (ours.hp != theirs.hp)
            + (ours.energy != theirs.energy)
        )
        count += (ours.speed_x != theirs.speed_x) + (ours.speed_y != theirs.speed_y)
        count += (ours.attack.action != theirs.attack.action) + (
            ours.hit_confirm != theirs.hit_confirm
        )
    return count


@compiler(_nrt=False)
def _run_frame(
    before: Any, after: Any, roster: Any, words: np.ndarray, guess: int
) -> None:
    copy_fight(before, after)
    for index in range(2):
        if words[index] != UNKNOWN_KEY:
            press(after.players[index], roster.builds[index], words[index])
        else:
            guess, choice = divmod(guess, len(CHOICE_ACTIONS) + 1)
            if choice:
                attempt(
                    after.players[index],
                    roster.builds[index],
                    CHOICE_ACTIONS[choice - 1],
                )
    finish_frame(after, roster)


@compiler(_nrt=False)
def _run_keys(
    fights: np.ndarray, rosters: np.ndarray, keys: np.ndarray, recorded: np.ndarray
) -> None:
    for frame in range(len(keys)):
        unknown = (keys[frame, 0] == UNKNOWN_KEY) + (keys[frame, 1] == UNKNOWN_KEY)
        best = 0
        fewest = 1000
        for guess in range((len(CHOICE_ACTIONS) + 1) ** unknown if unknown else 0):
            _run_frame(fights[frame], fights[frame + 1], rosters[0], keys[frame], guess)
            count = _mismatches(fights[frame + 1], recorded[frame + 1])
            if count < fewest:
                best = guess
                fewest = count
            if count == 0:
                break
        _run_frame(fights[frame], fights[frame + 1], rosters[0], keys[frame], best)
