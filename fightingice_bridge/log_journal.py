"""The form of a match log while its match is being played: an append-only journal.

A Parquet file cannot be read until its footer is written, so a killed match would lose
every round. A journal is readable after each round.

It starts with MAGIC and the format's version in four bytes. Each record then has its
packed size and its unpacked size, in four bytes each, and a round's arrays as
safetensors, compressed by Zstandard. The array `about` holds JSON. All numbers are
little-endian.
"""

import json
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import safetensors.numpy

from catneuro_base.formats import require_format
from fightingice_bridge.game.errors import GameError
from fightingice_bridge.log_columns import Arrays

MAGIC = b"CATNeuro match journal\n"
FORMAT_VERSION = 1
MAX_ROUND_BYTES = 256 * 2**20

_SIZES = struct.Struct("<II")
_CODEC = pa.Codec("zstd", compression_level=1)


class Journal:
    """Appends rounds to a new file. Each is handed to the system at once."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("xb")
        self._file.write(MAGIC + FORMAT_VERSION.to_bytes(4, "little"))

    def append(self, about: dict[str, Any], arrays: Arrays) -> None:
        tensors = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
        tensors["about"] = np.frombuffer(json.dumps(about).encode(), np.uint8)
        unpacked = safetensors.numpy.save(tensors)
        packed = _CODEC.compress(unpacked, asbytes=True)
        self._file.write(_SIZES.pack(len(packed), len(unpacked)) + packed)
        self._file.flush()

    def close(self) -> None:
        self._file.close()


def is_journal(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def read_journal(path: Path) -> Iterator[tuple[dict[str, Any], Arrays]]:
    """Yield what was appended. A last record that was cut short is left out."""
    with path.open("rb") as file:
        file.seek(len(MAGIC))
        version = int.from_bytes(file.read(4), "little")
        require_format(path, "match journal", version, FORMAT_VERSION, GameError)
        while True:
            sizes = file.read(_SIZES.size)
            if len(sizes) < _SIZES.size:
                return
            packed_size, unpacked_size = _SIZES.unpack(sizes)
            if max(packed_size, unpacked_size) > MAX_ROUND_BYTES:
                raise GameError(f"{path} is damaged: a round has an impossible size.")
            packed = file.read(packed_size)
            if len(packed) < packed_size:
                return
            try:
                unpacked = _CODEC.decompress(packed, unpacked_size, asbytes=True)
                arrays = safetensors.numpy.load(unpacked)
            except (OSError, safetensors.SafetensorError) as error:
                raise GameError(f"{path} is damaged: {error}") from error
            yield json.loads(arrays.pop("about").tobytes()), arrays
