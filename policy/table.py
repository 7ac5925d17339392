"""The policy table, and its Parquet file."""

import json
from base64 import b64decode, b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import safetensors.numpy

from catneuro_base.formats import require_format
from fightingice_bridge.choices import CHOICE_COUNT
from fightingice_bridge.model import Matchup
from fightingice_bridge.observation import Layout
from policy.errors import PolicyError
from policy.networks import NewNetwork, Trainable

FORMAT_VERSION = 1

_METADATA_KEY = "catneuro.policy_table"
_GROUP_ROWS = 65_536


@dataclass(frozen=True)
class Critic:
    """The learner's value network, which students need for rollouts of their own."""

    layout: Layout
    hidden: tuple[int, ...]
    weights: bytes  # as safetensors

    def network(self, new_network: NewNetwork) -> Trainable:
        return new_network(self.layout, self.hidden, 1, "squared", 0).copy(
            safetensors.numpy.load(self.weights)
        )


@dataclass(frozen=True)
class PolicyTable:
    """What a teacher does in the states that it meets.

    Rows of one episode are near copies: hold them out together.
    """

    matchup: Matchup
    episodes: np.ndarray  # (rows,) int32
    # (rows, entries) int16, which with `values` are the sparse observation
    slots: np.ndarray
    values: np.ndarray  # (rows, entries) float32
    # (rows, choices) float32; NaN where a choice is not legal
    probabilities: np.ndarray
    teacher: bytes  # as a model file
    # the teacher's last opponent, then earlier snapshots of it, as model files
    rivals: tuple[bytes, ...]
    # imitations of the opponents that it was prepared for, as model files
    threats: tuple[bytes, ...]
    critic: Critic | None

    def __len__(self) -> int:
        return len(self.episodes)


def _as_lists(array: np.ndarray) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(array.ravel(), array.shape[1])


def _group(table: PolicyTable, rows: slice) -> pa.Table:
    probabilities = table.probabilities[rows]
    return pa.table(
        {
            "episode": table.episodes[rows],
            "slots": _as_lists(table.slots[rows]),
            "values": _as_lists(table.values[rows]),
            "legal": _as_lists(~np.isnan(probabilities)),
            "probabilities": _as_lists(np.fmax(probabilities, 0)),
        }
    )


def write_table(table: PolicyTable, path: Path) -> None:
    about = {
        "version": FORMAT_VERSION,
        "matchup": json.loads(table.matchup.to_json()),
        "units": [unit._asdict() for unit in table.matchup.layout.units],
        **{name: getattr(table, name) for name in ("teacher", "rivals", "threats")},
        "critic": table.critic and asdict(table.critic),
    }
    schema = _group(table, slice(1)).schema
    dictionary = ["slots.list.element", "values.list.element"]
    options = {
        "compression": "zstd",
        "use_dictionary": dictionary,
        "write_statistics": False,
    }
    with pq.ParquetWriter(path, schema, write_page_checksum=True, **options) as writer:
        for start in range(0, len(table), _GROUP_ROWS):
            writer.write_table(_group(table, slice(start, start + _GROUP_ROWS)))
        writer.add_key_value_metadata(
            {
                _METADATA_KEY: json.dumps(
                    about, default=lambda file: b64encode(file).decode()
                )
            }
        )


def _about(file: pq.ParquetFile, path: Path) -> dict[str, Any]:
    text = (file.metadata.metadata or {}).get(_METADATA_KEY.encode())
    if text is None:
        raise PolicyError(
            f"{path} is a Parquet file, but not a policy table. `catneuro learn` makes"
            " one."
        )
    about = json.loads(text)
    require_format(path, "policy table", about["version"], FORMAT_VERSION, PolicyError)
    return about


def _read(file: pq.ParquetFile, path: Path) -> PolicyTable:
    about = _about(file, path)
    rows = file.metadata.num_rows
    matchup = read_matchup(path)
    units = matchup.layout.units
    shape = (rows, matchup.layout.entries)
    critic = about["critic"]
    table = PolicyTable(
        matchup,
        np.empty(rows, np.int32),
        np.empty(shape, np.int16),
        np.empty(shape, np.float32),
        np.empty((rows, CHOICE_COUNT), np.float32),
        b64decode(about["teacher"]),
        tuple(map(b64decode, about["rivals"])),
        tuple(map(b64decode, about["threats"])),
        critic
        and Critic(
            Layout.from_json(critic["layout"]),
            tuple(critic["hidden"]),
            b64decode(critic["weights"]),
        ),
    )
    edges = np.cumsum([0, *(unit.width for unit in units)])
    lowest, beyond = (
        np.repeat(bounds, [unit.entries for unit in units])
        for bounds in (edges[:-1], edges[1:])
    )
    start = 0
    for batch in file.iter_batches(_GROUP_ROWS):
        slots, values, legal, probabilities = (
            batch[name].flatten().to_numpy(zero_copy_only=False).reshape(len(batch), -1)
            for name in ("slots", "values", "legal", "probabilities")
        )
        # The training kernel checks no bounds.
        sound = ((slots >= lowest) & (slots < beyond) & np.isfinite(values)).all(1)
        sound &= (probabilities >= 0).all(1) & (
            np.abs((probabilities * legal).sum(1) - 1) < 1e-3
        )
        if not sound.all():
            raise PolicyError(
                f"Row {start + sound.argmin()} of {path} has an impossible state or"
                " distribution."
            )
        at = slice(start, start + len(batch))
        table.episodes[at] = batch["episode"].to_numpy()
        table.slots[at] = slots
        table.values[at] = values
        table.probabilities[at] = np.where(legal, probabilities, np.nan)
        start = at.stop
    return table


@contextmanager
def _opened(path: Path) -> Iterator[pq.ParquetFile]:
    if not path.is_file():
        raise PolicyError(
            f"There is no policy table {path}. `catneuro learn` makes one."
        )
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            yield file
    except (pa.ArrowException, OSError, KeyError) as error:
        raise PolicyError(
            f"{path} is not a policy table, or is damaged: {error}"
        ) from error


def read_matchup(path: Path) -> Matchup:
    """What a table is for, without reading its rows."""
    with _opened(path) as file:
        return Matchup.from_json(json.dumps(_about(file, path)["matchup"]), str(path))


def read_teacher_and_rival(path: Path) -> tuple[bytes, bytes]:
    """The model files of a table's teacher and of its last opponent, without reading
    the rows.
    """
    with _opened(path) as file:
        about = _about(file, path)
        return b64decode(about["teacher"]), b64decode(about["rivals"][0])


def read_table(path: Path) -> PolicyTable:
    with _opened(path) as file:
        return _read(file, path)
