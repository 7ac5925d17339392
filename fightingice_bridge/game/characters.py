"""Characters: read from a game folder, or the built-in fighter, and paired into a
roster.
"""

import csv
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from fightingice_bridge.game.actions import ACTION_COUNT, Action, Posture
from fightingice_bridge.game.errors import GameError
from fightingice_bridge.game.state import MOVE, ROSTER

Rules = Literal["7.0", "7.1"]

BUILT_IN = "TABBY"
BUILT_IN_GAME = Path(__file__).parent
MAX_NUMBER = 100_000

_COLUMNS: tuple[str, ...] = MOVE.names or ()
_FLAGS = ("knock_down", "control", "landing")


@dataclass(frozen=True)
class Character:
    name: str
    width: int
    pivot: int
    start_offsets: tuple[int, int]
    moves: tuple[tuple[int, ...], ...]  # one row per action, with the fields of MOVE

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        """The inverse of `dataclasses.asdict`."""
        moves = tuple(tuple(int(value) for value in row) for row in fields["moves"])
        if np.shape(moves) != (ACTION_COUNT, len(_COLUMNS)):
            raise GameError(f"The stored move table of {fields['name']} is damaged.")
        p1_offset, p2_offset = fields["start_offsets"]
        return cls(
            fields["name"],
            fields["width"],
            fields["pivot"],
            (p1_offset, p2_offset),
            moves,
        )

    def differences(self, other: Self) -> str:
        """Where the numbers differ, in a few words; empty if nowhere."""
        rows = zip(Action, self.moves, other.moves, strict=True)
        changed = [action.name for action, ours, theirs in rows if ours != theirs]
        if (self.width, self.pivot, self.start_offsets) != (
            other.width,
            other.pivot,
            other.start_offsets,
        ):
            changed.insert(0, "gSetting.txt")
        return ", ".join(changed[:4]) + (
            f" and {len(changed) - 4} more" if len(changed) > 4 else ""
        )


def roster_of(p1: Character, p2: Character, rules: Rules = "7.1") -> np.void:
    roster = np.zeros(1, ROSTER)[0]
    for index, character in enumerate((p1, p2)):
        moves = np.array(list(character.moves), MOVE)
        roster["builds"][index] = (
            moves,
            character.width,
            character.pivot,
            character.start_offsets[index],
        )
    roster["rules_7_0"] = rules == "7.0"
    return roster


def character_names(game: Path) -> list[str]:
    folder = game / "data" / "characters"
    if not folder.is_dir():
        raise GameError(
            f"{game} is not a FightingICE folder: it has no data/characters."
        )
    return sorted(path.name for path in folder.iterdir() if path.is_dir())


def load_character(game: Path | None, name: str | None = None) -> Character:
    """Read `name`, in any letter case, from a game folder: by default ZEN. With no
    folder, the built-in fighter.
    """
    name = name or ("ZEN" if game else BUILT_IN)
    names = character_names(game or BUILT_IN_GAME)
    found = next(
        (known for known in names if known.casefold() == name.strip().casefold()), None
    )
    if found is None and game is None:
        raise GameError(
            f"{name} is not built in ({BUILT_IN} is). Give your FightingICE folder with"
            " --game."
        )
    if found is None:
        raise GameError(
            f"{game} has no character {name!r}. It has: {', '.join(names) or 'none'}."
        )
    folder = (game or BUILT_IN_GAME) / "data" / "characters" / found
    width, pivot, *start_offsets = _read_settings(folder / "gSetting.txt")
    return Character(
        found,
        width,
        pivot,
        (start_offsets[0], start_offsets[1]),
        _read_moves(folder / "Motion.csv"),
    )


def _read_rows(path: Path) -> list[tuple[int, list[str]]]:
    """The rows that hold anything, each with its line number."""
    if not path.is_file():
        raise GameError(f"The character file {path} is missing.")
    # Only digits and ASCII words are consulted, so names in another encoding do no
    # harm.
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        reader = csv.reader(file)
        try:
            rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
        except csv.Error as error:
            raise GameError(
                f"{path} is not a comma-separated UTF-8 file: {error}."
            ) from error
    return [(line, row) for line, row in rows if any(row)]


def _integer(cell: str, where: str) -> int:
    try:
        value = int(cell)
    except ValueError:
        raise GameError(f"{where} should be a whole number, but is {cell!r}.") from None
    if abs(value) > MAX_NUMBER:
        raise GameError(f"{where} is {value}, beyond the limit of {MAX_NUMBER:,}.")
    return value


def _read_settings(path: Path) -> list[int]:
    rows = _read_rows(path)
    if len(rows) < 2 or len(rows[1][1]) < 4:
        raise GameError(
            f"{path} needs the sprite's size on line 1 and four comma-separated numbers"
            " on line 2."
        )
    places = {
        "width": (0, 0),
        "pivot": (1, 0),
        "P1 offset": (1, 2),
        "P2 offset": (1, 3),
    }
    return [
        _integer(rows[row][1][column], f"{path}, line {rows[row][0]}: the {name}")
        for name, (row, column) in places.items()
    ]


def _move_field(column: str, cell: str, where: str) -> int:
    if column in _FLAGS:
        return int(cell.lower() == "true")
    if column != "posture":
        return _integer(cell, where)
    if cell.upper() not in Posture.__members__:
        raise GameError(
            f"{where} should be one of {', '.join(Posture.__members__)}, but is"
            f" {cell!r}."
        )
    return Posture[cell.upper()].value


def _read_moves(path: Path) -> tuple[tuple[int, ...], ...]:
    """Columns and rows are read by position, as the game does: header spellings differ
    between characters.
    """
    rows = _read_rows(path)
    for line, row in rows:
        if len(row) <= len(_COLUMNS):
            raise GameError(
                f"{path}, line {line}: expected at least {len(_COLUMNS) + 1}"
                f" comma-separated columns in UTF-8, found {len(row)}."
            )
    if len(rows) != ACTION_COUNT + 1:
        raise GameError(
            f"{path} should have a header and {ACTION_COUNT} actions, but has"
            f" {len(rows)} rows in all."
        )
    return tuple(
        tuple(
            _move_field(column, cell, f"{path}, line {line}: {column} of {action.name}")
            for column, cell in zip(_COLUMNS, row[1:], strict=False)
        )
        for action, (line, row) in zip(Action, rows[1:], strict=True)
    )
