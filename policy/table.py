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

from catneuro_base.errors import CATNeuroError
from catneuro_base.formats import DAMAGED_JSON, require_format
from fightingice_bridge.arena import Network
from fightingice_bridge.choices import CHOICE_COUNT
from fightingice_bridge.model import Matchup, Model
from fightingice_bridge.observation import Layout
from policy.blended_teacher import BlendedTeacher
from policy.errors import PolicyError
from policy.settings import MAX_TABLE_ROWS

FORMAT_VERSION = 2

_METADATA_KEY = "catneuro.policy_table"
_GROUP_ROWS = 65_536


@dataclass(frozen=True)
class Critic:
    """The learner's value network, as it was when the table was filled."""

    layout: Layout
    hidden: tuple[int, ...]
    weights: bytes  # as safetensors


@dataclass(frozen=True)
class PolicyTable:
    """States that a teacher policy meets, each with its distribution over actions.

    Rows of one episode are near copies of each other, so hold them out together.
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
    # a second policy, which release 0.4.0 blended with the teacher, as a model file
    bold: bytes | None = None

    def whole_teacher(self) -> Network:
        """The player whose distributions the rows hold."""
        teacher = Model(self.teacher)
        return BlendedTeacher(teacher, Model(self.bold)) if self.bold else teacher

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


def _as_base64(content: bytes) -> str:
    return b64encode(content).decode()


def write_table(table: PolicyTable, path: Path) -> None:
    """Write a table as Parquet, with its networks in the file's metadata."""
    about = {
        "version": FORMAT_VERSION,
        "matchup": json.loads(table.matchup.to_json()),
        "units": [unit._asdict() for unit in table.matchup.layout.units],
        "teacher": table.teacher,
        "bold": table.bold,
        "rivals": table.rivals,
        "threats": table.threats,
        "critic": asdict(table.critic) if table.critic else None,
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
        text = json.dumps(about, default=_as_base64)
        writer.add_key_value_metadata({_METADATA_KEY: text})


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


def _critic(fields: dict[str, Any] | None) -> Critic | None:
    if fields is None:
        return None
    layout = Layout.from_json(fields["layout"])
    return Critic(layout, tuple(fields["hidden"]), b64decode(fields["weights"]))


def _slot_bounds(layout: Layout) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each entry, the first slot of its unit and the first beyond it."""
    widths = [unit.width for unit in layout.units]
    entries = [unit.entries for unit in layout.units]
    edges = np.cumsum([0, *widths])
    return np.repeat(edges[:-1], entries), np.repeat(edges[1:], entries)


def _matrix(batch: pa.RecordBatch, name: str) -> np.ndarray:
    flat = batch[name].flatten().to_numpy(zero_copy_only=False)
    return flat.reshape(len(batch), -1)


def _read(file: pq.ParquetFile, path: Path) -> PolicyTable:
    about = _about(file, path)
    rows = file.metadata.num_rows
    if rows > MAX_TABLE_ROWS:
        raise PolicyError(
            f"{path} has {rows:,} rows, and the limit is {MAX_TABLE_ROWS:,}."
            " `catneuro learn` makes a table within it."
        )
    matchup = read_matchup(path)
    shape = (rows, matchup.layout.entries)
    table = PolicyTable(
        matchup=matchup,
        episodes=np.empty(rows, np.int32),
        slots=np.empty(shape, np.int16),
        values=np.empty(shape, np.float32),
        probabilities=np.empty((rows, CHOICE_COUNT), np.float32),
        teacher=b64decode(about["teacher"]),
        rivals=tuple(map(b64decode, about["rivals"])),
        threats=tuple(map(b64decode, about["threats"])),
        critic=_critic(about["critic"]),
        bold=b64decode(about.get("bold") or "") or None,  # version 1 has none
    )
    lowest, beyond = _slot_bounds(matchup.layout)
    start = 0
    for batch in file.iter_batches(_GROUP_ROWS):
        slots = _matrix(batch, "slots")
        values = _matrix(batch, "values")
        legal = _matrix(batch, "legal")
        probabilities = _matrix(batch, "probabilities")
        # The training kernel checks no bounds, so each row is checked here.
        is_valid = ((slots >= lowest) & (slots < beyond)).all(1)
        is_valid &= np.isfinite(values).all(1)
        is_valid &= (probabilities >= 0).all(1)
        is_valid &= np.abs((probabilities * legal).sum(1) - 1) < 1e-3
        if not is_valid.all():
            raise PolicyError(
                f"Row {start + is_valid.argmin()} of {path} has an impossible state or"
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
    except CATNeuroError:
        raise
    except (*DAMAGED_JSON, pa.ArrowException, OSError) as error:
        raise PolicyError(
            f"{path} is not a policy table, or is damaged: {error}"
        ) from error


def read_matchup(path: Path) -> Matchup:
    """Read what a table was learned for, without reading its rows."""
    with _opened(path) as file:
        return Matchup.from_json(json.dumps(_about(file, path)["matchup"]), str(path))


def read_teacher_and_rival(path: Path) -> tuple[bytes, bytes]:
    """Read the model files of a table's teacher and last opponent, but not its rows."""
    with _opened(path) as file:
        about = _about(file, path)
        return b64decode(about["teacher"]), b64decode(about["rivals"][0])


def read_table(path: Path) -> PolicyTable:
    """Read and check a whole table."""
    with _opened(path) as file:
        return _read(file, path)
