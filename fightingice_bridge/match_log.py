"""Writes match logs, and reads them and traces of the game's own loop.

A finished log is Parquet, with a row group for each round. Until then the same path
holds a journal, so a match that is killed keeps its rounds. A trace is one round as
NumPy's .npz.
"""

import json
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from catneuro_base.files import replacing, unpacked_bytes
from catneuro_base.formats import DAMAGED_JSON, require_format
from fightingice_bridge.game.actions import ACTION_COUNT, Posture
from fightingice_bridge.game.characters import (
    Character,
    load_character,
    require_rules,
)
from fightingice_bridge.game.errors import GameError
from fightingice_bridge.game.state import MAX_PROJECTILES, MAX_ROUND_FRAMES, NO_ATTACK
from fightingice_bridge.log_columns import ARRAY_NAMES, Arrays, from_table, to_table
from fightingice_bridge.log_journal import (
    MAX_ROUND_BYTES,
    Journal,
    is_journal,
    read_journal,
)
from fightingice_bridge.rounds import (
    ATTACK_FIELDS,
    PLAYER_FIELDS,
    PROJECTILE_FIELDS,
    UNKNOWN_KEY,
    Round,
)

FORMAT_VERSION = 1

_METADATA_KEY = "catneuro.match_log"
_KEY_WORDS = 128
_DAMAGED = (
    *DAMAGED_JSON,
    EOFError,
    MemoryError,  # NumPy allocates the shape that an array's header claims
    pa.ArrowException,
    zipfile.BadZipFile,
    zlib.error,
)


class _LogWriter:
    """Writes each round twice: to the journal, and to a nameless Parquet file.

    Closing puts the Parquet file in the journal's place. A kill leaves only the
    journal.
    """

    def __init__(self, path: Path, schema: pa.Schema) -> None:
        self._path = path
        self._characters: dict[Character, int] = {}
        self._rounds: list[dict[str, Any]] = []
        self._write_failed = False
        with ExitStack() as files:
            self._scratch = files.enter_context(tempfile.TemporaryFile(dir=path.parent))
            self._journal = Journal(path)
            files.callback(self._journal.close)
            self._parquet = pq.ParquetWriter(
                self._scratch, schema, compression="zstd", store_schema=False
            )
            self._files = files.pop_all()

    def append(self, played: Round) -> None:
        new_characters = []
        for character in played.characters:
            if character not in self._characters:
                self._characters[character] = len(self._characters)
                new_characters.append(asdict(character))
        described = {
            "characters": [self._characters[each] for each in played.characters],
            "rules": played.rules,
            "hp_limit": played.hp_limit,
            "our_side": played.our_side,
            "players": played.player_names,
        }
        # Described first, so that Ctrl-C cannot leave a row group with no description.
        self._rounds.append(described)
        table = to_table(played, len(self._rounds))
        arrays = {name: getattr(played, name) for name in ARRAY_NAMES}
        try:
            self._parquet.write_table(table, row_group_size=len(table))
            self._journal.append(described | {"new_characters": new_characters}, arrays)
        except OSError:
            self._write_failed = True
            raise

    def close(self) -> None:
        with self._files:
            if self._write_failed:
                # The Parquet file may be broken, and the journal is sound: keep that.
                with suppress(OSError, pa.ArrowException):
                    self._parquet.close()
                return
            about = {
                "version": FORMAT_VERSION,
                "characters": [asdict(each) for each in self._characters],
                "rounds": self._rounds,
            }
            self._parquet.add_key_value_metadata({_METADATA_KEY: json.dumps(about)})
            self._parquet.close()
            self._journal.close()
            self._scratch.seek(0)
            with replacing(self._path) as finished, finished.open("wb") as file:
                shutil.copyfileobj(self._scratch, file)


def write_log(path: Path, rounds: Iterable[Round]) -> None:
    """Write rounds to a new file as they come.

    However the writing ends, `read_rounds` can read every round that was finished.
    """
    if path.exists():
        raise GameError(f"{path} already exists. Choose another name for the log.")
    remaining = iter(rounds)
    first = next(remaining, None)
    if first is None:
        return
    writer = _LogWriter(path, to_table(first, 1).schema)
    try:
        for played in chain([first], remaining):
            writer.append(played)
    finally:
        writer.close()


def read_rounds(path: Path, game: Path | None = None) -> Iterator[Round]:
    """Yield the rounds of a match log, finished or not, or of a trace.

    A log carries its characters' moves. If `game` is given, that folder's are used.
    """
    if not path.is_file():
        raise GameError(f"There is no file {path}.")
    if is_journal(path):
        rounds = _read_journal(path, game)
    elif zipfile.is_zipfile(path):
        rounds = _read_trace(path, game)
    else:
        rounds = _read_parquet(path, game)
    count = 0
    try:
        for played in rounds:
            _require_short(path, len(played.keys))
            if not _has_right_shapes(played) or not _is_in_range(played):
                raise GameError(
                    f"{path} is damaged: a shape, key or action number is out of range."
                )
            count += 1
            yield played
    except GameError:
        raise
    except (*_DAMAGED, OSError) as error:
        raise GameError(
            f"{path} is neither a match log nor a trace ({error})."
        ) from error
    if not count:
        raise GameError(f"{path} holds no finished round.")


def _require_short(path: Path, frames: int) -> None:
    if frames > MAX_ROUND_FRAMES:
        raise GameError(
            f"{path} has a round of {frames:,} frames, and the limit is"
            f" {MAX_ROUND_FRAMES:,}. Record shorter rounds."
        )


def _require_small(path: Path, unpacked_size: int) -> None:
    if unpacked_size > MAX_ROUND_BYTES:
        raise GameError(
            f"A round in {path} unpacks to over {MAX_ROUND_BYTES // 2**20} MiB, the"
            " limit. Give a match log, or a trace of one round."
        )


def _characters(stored: Iterable[dict[str, Any]], game: Path | None) -> list[Character]:
    if game:
        return [load_character(game, fields["name"]) for fields in stored]
    return [Character.from_json(fields) for fields in stored]


def _round(
    described: dict[str, Any], characters: Sequence[Character], arrays: Arrays
) -> Round:
    p1, p2 = described["characters"]
    require_rules(described["rules"])
    player_names = None
    if described.get("players"):  # the logs of 0.2.0 have none
        p1_name, p2_name = described["players"]
        player_names = (str(p1_name), str(p2_name))
    return Round(
        characters=(characters[p1], characters[p2]),
        rules=described["rules"],
        hp_limit=int(described["hp_limit"]),
        our_side=described["our_side"],
        player_names=player_names,
        **arrays,
    )


def _read_journal(path: Path, game: Path | None) -> Iterator[Round]:
    characters = []
    for described, arrays in read_journal(path):
        characters += _characters(described["new_characters"], game)
        yield _round(described, characters, arrays)


def _read_parquet(path: Path, game: Path | None) -> Iterator[Round]:
    with pq.ParquetFile(path) as file:
        about = json.loads((file.metadata.metadata or {})[_METADATA_KEY.encode()])
        require_format(path, "match log", about["version"], FORMAT_VERSION, GameError)
        characters = _characters(about["characters"], game)
        for index in range(file.num_row_groups):
            group = file.metadata.row_group(index)
            _require_short(path, group.num_rows - 1)
            values = sum(group.column(at).num_values for at in range(group.num_columns))
            _require_small(path, max(4 * values, group.total_byte_size))
            arrays = from_table(file.read_row_group(index))
            yield _round(about["rounds"][index], characters, arrays)


def _read_trace(path: Path, game: Path | None) -> Iterator[Round]:
    _require_small(path, unpacked_bytes(path))
    with np.load(path) as trace:
        p1, p2 = trace["characters"]
        characters = load_character(game, str(p1)), load_character(game, str(p2))
        arrays = {name: trace[name].astype(np.int32) for name in ARRAY_NAMES}
        yield Round(characters, "7.1", int(trace["hp_limit"]), our_side=None, **arrays)


def _has_right_shapes(played: Round) -> bool:
    """Check the shapes and types that compiled code trusts."""
    if any(getattr(played, name).dtype.kind != "i" for name in ARRAY_NAMES):
        return False
    frames = len(played.keys)
    slots = played.projectiles.shape[1]
    return (
        played.keys.shape == (frames, 2)
        and played.players.shape == (frames + 1, 2, len(PLAYER_FIELDS))
        and played.attacks.shape == (frames + 1, 2, len(ATTACK_FIELDS))
        and played.projectiles.shape == (frames + 1, slots, len(PROJECTILE_FIELDS))
        and slots <= MAX_PROJECTILES
    )


def _is_in_range(played: Round) -> bool:
    """Check the numbers that compiled code uses as indices."""
    if played.our_side not in (None, 0, 1) or not 0 <= played.hp_limit < 2**31:
        return False
    projectiles = played.projectiles[played.projectiles[..., 0] >= 0]
    ranges = [
        (played.keys, UNKNOWN_KEY, _KEY_WORDS),
        (played.player("action"), 0, ACTION_COUNT),
        (played.player("posture"), 0, len(Posture)),
        (played.attacks[..., 0], NO_ATTACK, ACTION_COUNT),
        (projectiles[:, 0], 0, 2),
        (projectiles[:, 1], 0, ACTION_COUNT),
    ]
    return all(
        ((values >= low) & (values < high)).all() for values, low, high in ranges
    )
