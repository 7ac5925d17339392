"""Converts a round to and from the columns of a match log, with a row a state."""

import numpy as np
import pyarrow as pa

from fightingice_bridge.game.state import MAX_PROJECTILES
from fightingice_bridge.rounds import (
    ATTACK_FIELDS,
    PLAYER_FIELDS,
    PROJECTILE_FIELDS,
    UNKNOWN_KEY,
    UNUSED_SLOT,
    Round,
)

# A round's arrays, by the names of the fields of `Round`.
Arrays = dict[str, np.ndarray]
ARRAY_NAMES = ("keys", "players", "attacks", "projectiles")

_SIDES = ("p1", "p2")
_PLAYER_COLUMNS = [f"{side}_{field}" for side in _SIDES for field in PLAYER_FIELDS]
_ATTACK_COLUMNS = [
    f"{side}_attack_{field}" for side in _SIDES for field in ATTACK_FIELDS
]


def to_table(played: Round, number: int) -> pa.Table:
    """Lay out a round as a table. `number` is its place in the log, from 1."""
    rows = len(played.players)
    columns = {
        "round": np.full(rows, number, np.int32),
        "frame": np.arange(-1, rows - 1, dtype=np.int32),
    }
    # No key leads to the first state.
    keys = np.vstack([[UNKNOWN_KEY, UNKNOWN_KEY], played.keys]).astype(np.int16)
    for side, words in zip(_SIDES, keys.T, strict=True):
        columns[f"{side}_key"] = pa.array(words, mask=words < 0)
    for names, states in (
        (_PLAYER_COLUMNS, played.players),
        (_ATTACK_COLUMNS, played.attacks),
    ):
        by_column = np.ascontiguousarray(states.reshape(rows, -1).T)
        columns.update(zip(names, by_column, strict=True))
    is_used = played.projectiles[..., 0] >= 0
    fields = list(played.projectiles[is_used].T)
    projectiles = pa.StructArray.from_arrays(fields, names=PROJECTILE_FIELDS)
    offsets = np.append(0, is_used.sum(1).cumsum())
    columns["projectiles"] = pa.ListArray.from_arrays(offsets, projectiles)
    return pa.table(columns)


def from_table(table: pa.Table) -> Arrays:
    """Do the inverse of `to_table`."""
    keys = [table[f"{side}_key"].fill_null(UNKNOWN_KEY).to_numpy() for side in _SIDES]
    return {
        "keys": np.stack(keys, axis=1)[1:],
        "players": _by_side(table, _PLAYER_COLUMNS),
        "attacks": _by_side(table, _ATTACK_COLUMNS),
        "projectiles": _projectiles(table),
    }


def _by_side(table: pa.Table, names: list[str]) -> np.ndarray:
    columns = [table[name].to_numpy() for name in names]
    return np.stack(columns, axis=1).reshape(len(table), 2, -1)


def _projectiles(table: pa.Table) -> np.ndarray:
    lists = table["projectiles"].combine_chunks()
    counts = lists.value_lengths().to_numpy()
    slots = max(1, counts.max())
    if slots > MAX_PROJECTILES:
        raise ValueError(f"a state has {slots} projectiles")
    projectiles = np.tile(UNUSED_SLOT, (len(table), slots, 1))
    is_used = np.arange(slots) < counts[:, None]
    flat = lists.flatten()
    fields = [flat.field(name).to_numpy() for name in PROJECTILE_FIELDS]
    projectiles[is_used] = np.stack(fields, axis=1)
    return projectiles
