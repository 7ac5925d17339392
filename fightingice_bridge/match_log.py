"""Recorded rounds on disk: our match logs (Parquet, one row per state), and traces of
the game's own loop (npz).
"""

import json
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from catneuro_base.formats import require_format
from fightingice_bridge.game.actions import ACTION_COUNT
from fightingice_bridge.game.characters import Character, load_character
from fightingice_bridge.game.errors import GameError
from fightingice_bridge.game.state import MAX_PROJECTILES, NO_ATTACK
from fightingice_bridge.rounds import (
    ATTACK_FIELDS,
    PLAYER_FIELDS,
    PROJECTILE_FIELDS,
    UNKNOWN_KEY,
    UNUSED_SLOT,
    Round,
)

FORMAT_VERSION = 1

_METADATA_KEY = "catneuro.match_log"
_ROUND_FIELDS = ("rules", "hp_limit", "our_side")
_SIDES = ("p1", "p2")
_PLAYER_COLUMNS = [f"{side}_{field}" for side in _SIDES for field in PLAYER_FIELDS]
_ATTACK_COLUMNS = [
    f"{side}_attack_{field}" for side in _SIDES for field in ATTACK_FIELDS
]


def _to_table(played: Round, number: int) -> pa.Table:
    rows = len(played.players)
    keys = np.vstack([[UNKNOWN_KEY] * 2, played.keys]).astype(np.int16)
    columns = {
        "round": np.full(rows, number, np.int32),
        "frame": np.arange(-1, rows - 1, dtype=np.int32),
    }
    columns |= {
        f"{side}_key": pa.array(words, mask=words < 0)
        for side, words in zip(_SIDES, keys.T, strict=True)
    }
    columns |= dict(
        zip(_PLAYER_COLUMNS, played.players.reshape(rows, -1).T, strict=True)
    )
    columns |= dict(
        zip(_ATTACK_COLUMNS, played.attacks.reshape(rows, -1).T, strict=True)
    )
    used = played.projectiles[..., 0] >= 0
    shots = pa.StructArray.from_arrays(
        list(played.projectiles[used].T), names=PROJECTILE_FIELDS
    )
    columns["projectiles"] = pa.ListArray.from_arrays(
        np.append(0, used.sum(1).cumsum()), shots
    )
    return pa.table(columns)


def write_log(path: Path, rounds: Iterable[Round]) -> None:
    """Write rounds as they come.

    If they stop with an error or Ctrl-C, the log holds those that were finished.
    """
    writer = None
    described = []
    characters: dict[Character, int] = {}
    try:
        for number, played in enumerate(rounds, 1):
            table = _to_table(played, number)
            writer = writer or pq.ParquetWriter(
                path, table.schema, compression="zstd", store_schema=False
            )
            writer.write_table(table, row_group_size=len(table))
            pair = [
                characters.setdefault(character, len(characters))
                for character in played.characters
            ]
            described.append(
                {"characters": pair}
                | {name: getattr(played, name) for name in _ROUND_FIELDS}
            )
    finally:
        if writer is not None:
            about = {
                "version": FORMAT_VERSION,
                "characters": [asdict(each) for each in characters],
                "rounds": described,
            }
            writer.add_key_value_metadata({_METADATA_KEY: json.dumps(about)})
            writer.close()


def _from_table(
    table: pa.Table, characters: tuple[Character, Character], described: dict[str, Any]
) -> Round:
    def per_side(names: list[str]) -> np.ndarray:
        return np.stack([table[name].to_numpy() for name in names], axis=1).reshape(
            len(table), 2, -1
        )

    keys = np.stack(
        [table[f"{side}_key"].fill_null(UNKNOWN_KEY).to_numpy() for side in _SIDES],
        axis=1,
    )[1:]
    shots = table["projectiles"].combine_chunks()
    counts = shots.value_lengths().to_numpy()
    projectiles = np.tile(UNUSED_SLOT, (len(table), max(1, counts.max()), 1))
    used = np.arange(projectiles.shape[1]) < counts[:, None]
    projectiles[used] = np.stack(
        [shots.flatten().field(name).to_numpy() for name in PROJECTILE_FIELDS], axis=1
    )
    rules, hp_limit, our_side = (described[name] for name in _ROUND_FIELDS)
    states = per_side(_PLAYER_COLUMNS), per_side(_ATTACK_COLUMNS), projectiles
    return Round(characters, rules, hp_limit, keys, *states, our_side)


def _read_log(path: Path, game: Path | None) -> Iterator[Round]:
    with pq.ParquetFile(path) as file:
        about = json.loads((file.metadata.metadata or {})[_METADATA_KEY.encode()])
        require_format(path, "match log", about["version"], FORMAT_VERSION)
        stored = [Character.from_json(fields) for fields in about["characters"]]
        characters = (
            [load_character(game, each.name) for each in stored] if game else stored
        )
        for index, described in enumerate(about["rounds"]):
            p1, p2 = (characters[number] for number in described["characters"])
            yield _from_table(file.read_row_group(index), (p1, p2), described)


def _read_trace(path: Path, game: Path | None) -> Iterator[Round]:
    with np.load(path) as trace:
        p1, p2 = (load_character(game, str(name)) for name in trace["characters"])
        tables = (
            trace[name].astype(np.int32)
            for name in ("keys", "players", "attacks", "projectiles")
        )
        yield Round((p1, p2), "7.1", int(trace["hp_limit"]), *tables)


def _is_sound(played: Round) -> bool:
    """Compiled code trusts these shapes and indices."""
    states = len(played.keys) + 1
    shapes = (
        played.keys.shape[1:],
        played.players.shape,
        played.attacks.shape,
        played.projectiles.shape[::2],
    )
    if shapes != (
        (2,),
        (states, 2, len(PLAYER_FIELDS)),
        (states, 2, len(ATTACK_FIELDS)),
        (states, len(UNUSED_SLOT)),
    ):
        return False
    shots = played.projectiles[played.projectiles[..., 0] >= 0]
    ranges = [
        (played.keys, UNKNOWN_KEY, 128),
        (played.player("action"), 0, ACTION_COUNT),
        (played.player("posture"), 0, 4),
        (played.attacks[..., 0], NO_ATTACK, ACTION_COUNT),
        (shots[:, 0], 0, 2),
        (shots[:, 1], 0, ACTION_COUNT),
    ]
    in_range = all(
        ((values >= low) & (values < high)).all() for values, low, high in ranges
    )
    return in_range and played.projectiles.shape[1] <= MAX_PROJECTILES


def read_rounds(path: Path, game: Path | None = None) -> Iterator[Round]:
    """The rounds of a log or trace.

    A log carries its characters' moves, but those of `game` go first.
    """
    if not path.is_file():
        raise GameError(f"There is no file {path}.")
    try:
        for played in (_read_trace if zipfile.is_zipfile(path) else _read_log)(
            path, game
        ):
            if not _is_sound(played):
                raise GameError(
                    f"{path} is damaged: a shape, key or action number is out of range."
                )
            yield played
    except GameError:
        raise
    except (pa.ArrowException, zipfile.BadZipFile, KeyError, ValueError) as error:
        raise GameError(
            f"{path} is neither a match log nor a trace ({error})."
        ) from error
