"""Characters: their frame data, read from a game folder and paired into a roster."""

import csv
import io
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self, get_args

import numpy as np

from fightingice_bridge.game.actions import ACTION_COUNT, Action, Posture
from fightingice_bridge.game.errors import GameError
from fightingice_bridge.game.state import MOVE, ROSTER

Rules = Literal["7.0", "7.1"]

BUILT_IN = "TABBY"
BUILT_IN_GAME = Path(__file__).parent
MAX_NUMBER = 100_000
MAX_IDENTITY = 9999
MAX_FILE_BYTES = 2**20  # the game's own files have 7 kB

_COLUMNS: tuple[str, ...] = MOVE.names or ()
_FLAGS = ("knock_down", "control", "landing")
_POSTURE_COLUMN = _COLUMNS.index("posture")
_DIFFERENCES_NAMED = 4


def require_rules(rules: Rules) -> None:
    if rules not in get_args(Rules):
        raise GameError(f"The rules must be '7.0' or '7.1', not {rules!r:.40}.")


@dataclass(frozen=True)
class Character:
    """A character's frame data, as `load_character` reads it.

    Args:
        name: The name of its folder in the game's data/characters.
        width: The width of its sprite, in pixels.
        pivot: The x offset in the sprite about which it turns.
        start_offsets: What is added to its starting x as P1, and as P2.
        moves: A row for each action, with the fields of `state.MOVE`.

    Example:
        >>> tabby = load_character(None)
        >>> tabby.name, len(tabby.moves)
        ('TABBY', 56)
    """

    name: str
    width: int
    pivot: int
    start_offsets: tuple[int, int]
    moves: tuple[tuple[int, ...], ...]

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        """Rebuild a character from what `dataclasses.asdict` gave, and check it."""
        p1_offset, p2_offset = fields["start_offsets"]
        character = cls(
            str(fields["name"]),
            int(fields["width"]),
            int(fields["pivot"]),
            (int(p1_offset), int(p2_offset)),
            tuple(tuple(map(int, row)) for row in fields["moves"]),
        )
        if not character._is_in_range():
            raise GameError(f"The stored move table of {fields['name']} is damaged.")
        return character

    @property
    def identity(self) -> int:
        """A number from 1 to 9,999 that stands for the name, in any letter case.

        Stored models hold these numbers, so the formula must never change.
        """
        name = self.name.casefold().encode(errors="replace")
        return 1 + zlib.crc32(name) % MAX_IDENTITY

    @property
    def _sprite(self) -> tuple[int, ...]:
        return self.width, self.pivot, *self.start_offsets

    def _is_in_range(self) -> bool:
        """Check the shapes and indices that compiled code trusts."""
        if len(self.moves) != ACTION_COUNT:
            return False
        for row in self.moves:
            if len(row) != len(_COLUMNS) or max(map(abs, row)) > MAX_NUMBER:
                return False
            if not 0 <= row[_POSTURE_COLUMN] < len(Posture):
                return False
        return max(map(abs, self._sprite)) <= MAX_NUMBER

    def differences(self, other: Self) -> str:
        """Name the first few actions whose numbers differ, or return ""."""
        rows = zip(Action, self.moves, other.moves, strict=True)
        changed = [action.name for action, ours, theirs in rows if ours != theirs]
        if self._sprite != other._sprite:
            changed.insert(0, "gSetting.txt")
        text = ", ".join(changed[:_DIFFERENCES_NAMED])
        if len(changed) > _DIFFERENCES_NAMED:
            text += f" and {len(changed) - _DIFFERENCES_NAMED} more"
        return text


def roster_of(p1: Character, p2: Character, rules: Rules = "7.1") -> np.void:
    """Pack two characters and the rules into the record that the simulator reads."""
    roster = np.zeros(1, ROSTER)[0]
    for index, character in enumerate((p1, p2)):
        moves = np.array(list(character.moves), MOVE)
        offset = character.start_offsets[index]
        sprite = (character.width, character.pivot, offset)
        roster["builds"][index] = (moves, *sprite, character.identity)
    roster["rules_7_0"] = rules == "7.0"
    return roster


def character_names(game: Path) -> list[str]:
    """List the characters in a game folder."""
    folder = game / "data" / "characters"
    if not folder.is_dir():
        raise GameError(
            f"{game} is not a FightingICE folder: it has no data/characters."
        )
    return sorted(path.name for path in folder.iterdir() if path.is_dir())


def load_character(game: Path | None, name: str | None = None) -> Character:
    """Read a character from a game folder. Its name may be in any letter case.

    The default name is ZEN. Without a folder there is only the built-in fighter.
    """
    if not name:
        name = "ZEN" if game else BUILT_IN
    names = character_names(game or BUILT_IN_GAME)
    matches = [known for known in names if known.casefold() == name.strip().casefold()]
    if not matches and game is None:
        raise GameError(
            f"{name} is not built in ({BUILT_IN} is). Give your FightingICE folder with"
            " --game."
        )
    if not matches:
        raise GameError(
            f"{game} has no character {name!r}. It has: {', '.join(names) or 'none'}."
        )
    folder = (game or BUILT_IN_GAME) / "data" / "characters" / matches[0]
    width, pivot, p1_offset, p2_offset = _read_settings(folder / "gSetting.txt")
    moves = _read_moves(folder / "Motion.csv")
    return Character(matches[0], width, pivot, (p1_offset, p2_offset), moves)


class _Row(NamedTuple):
    place: str  # the file and the line, for messages
    cells: list[str]


def _read_rows(path: Path) -> Iterator[_Row]:
    """Yield the rows of a comma-separated file that hold anything."""
    if not path.is_file():
        raise GameError(f"The character file {path} is missing.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise GameError(
            f"{path} is over {MAX_FILE_BYTES // 2**20} MiB, the limit for a character"
            " file. Restore it from the game's download."
        )
    # Only digits and ASCII words are read, so names in another encoding do no harm.
    text = path.read_bytes().decode("utf-8-sig", errors="replace")
    reader = csv.reader(io.StringIO(text, newline=""))
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells):
                yield _Row(f"{path}, line {reader.line_num}", cells)
    except csv.Error as error:
        raise GameError(
            f"{path} is not a comma-separated UTF-8 file: {error}."
        ) from error


def _integer(cell: str, where: str) -> int:
    try:
        value = int(cell)
    except ValueError:
        raise GameError(
            f"{where} should be a whole number, but is {cell[:40]!r}."
        ) from None
    if abs(value) > MAX_NUMBER:
        raise GameError(f"{where} is {cell[:40]}, beyond the limit of {MAX_NUMBER:,}.")
    return value


def _read_settings(path: Path) -> tuple[int, int, int, int]:
    """Read the sprite's width, its pivot, and the starting offsets of P1 and P2."""
    rows = list(_read_rows(path))
    if len(rows) < 2 or len(rows[1].cells) < 4:
        raise GameError(
            f"{path} needs the sprite's size on line 1 and four comma-separated numbers"
            " on line 2."
        )
    size, offsets = rows[:2]
    return (
        _integer(size.cells[0], f"{size.place}: the width"),
        _integer(offsets.cells[0], f"{offsets.place}: the pivot"),
        _integer(offsets.cells[2], f"{offsets.place}: the P1 offset"),
        _integer(offsets.cells[3], f"{offsets.place}: the P2 offset"),
    )


def _move_field(column: str, cell: str, where: str) -> int:
    if column in _FLAGS:
        return int(cell.lower() == "true")  # the game reads anything else as false
    if column != "posture":
        return _integer(cell, where)
    if cell.upper() not in Posture.__members__:
        raise GameError(
            f"{where} should be one of {', '.join(Posture.__members__)}, but is"
            f" {cell[:40]!r}."
        )
    return Posture[cell.upper()].value


def _read_moves(path: Path) -> tuple[tuple[int, ...], ...]:
    """Read Motion.csv by position, as the game does.

    The header is skipped, because its spellings differ between characters.
    """
    rows = list(_read_rows(path))
    for row in rows:
        if len(row.cells) <= len(_COLUMNS):
            raise GameError(
                f"{row.place}: expected at least {len(_COLUMNS) + 1} comma-separated"
                f" columns in UTF-8, found {len(row.cells)}."
            )
    if len(rows) != ACTION_COUNT + 1:
        raise GameError(
            f"{path} should have a header and {ACTION_COUNT} actions, but has"
            f" {len(rows)} rows in all."
        )
    moves = []
    for action, row in zip(Action, rows[1:], strict=True):
        move = []
        for column, cell in zip(_COLUMNS, row.cells[1:], strict=False):
            where = f"{row.place}: {column} of {action.name}"
            move.append(_move_field(column, cell, where))
        moves.append(tuple(move))
    return tuple(moves)
