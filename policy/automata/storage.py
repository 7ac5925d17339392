"""An automaton's file: NumPy's zip of arrays, one of which is a JSON header.

Loading it runs no code.
"""

import json
import zipfile
import zlib
from collections.abc import Callable, Hashable
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from catneuro_base.files import replacing, unpacked_bytes
from catneuro_base.formats import DAMAGED_JSON
from policy.automata.errors import AutomatonError
from policy.automata.memory import NONE, Memory, new_memory
from policy.automata.settings import Settings, Thresholds

FORMAT = "catneuro-automaton"
VERSION = 1

# `write` does not compress. A file that was compressed later may grow by this much.
_MAX_GROWTH_BYTES = 256 * 2**20

Convert = Callable[[Any], Any] | None


class Saved(NamedTuple):
    """All that an automaton's file holds."""

    settings: Settings
    responses: list[Hashable]
    stimuli: list[Hashable]
    memory: Memory
    history: NDArray[Any]


def _to_json(value: Any, encode: Convert) -> Any:
    """Convert a hashable value for JSON.

    No hashable value is a list or a dict, so those can stand for the types that JSON
    lacks.
    """
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.integer | np.float32 | np.float16 | np.bool_):
        return value.item()
    if isinstance(value, tuple):
        return [_to_json(part, encode) for part in value]
    if isinstance(value, frozenset):
        return {"frozenset": _to_json(tuple(value), encode)}
    if isinstance(value, bytes):
        return {"bytes": value.hex()}
    if encode is None:
        raise AutomatonError(
            f"{value!r} cannot be saved as it is. Give save() an `encode` that turns it"
            " into numbers, text and tuples, and load() the matching `decode`."
        )
    return {"encoded": _to_json(encode(value), None)}


def _from_json(value: Any, decode: Convert) -> Any:
    if isinstance(value, list):
        return tuple(_from_json(part, decode) for part in value)
    if not isinstance(value, dict):
        return value
    if "frozenset" in value:
        return frozenset(_from_json(value["frozenset"], decode))
    if "bytes" in value:
        return bytes.fromhex(value["bytes"])
    if decode is None:
        raise AutomatonError(
            "This automaton was saved with `encode`. Give load() the matching `decode`."
        )
    return decode(_from_json(value["encoded"], None))


def write(path: Path, saved: Saved, encode: Convert) -> None:
    """Write an automaton. An earlier file is replaced whole or not at all."""
    header = {"format": FORMAT, "version": VERSION, "settings": asdict(saved.settings)}
    for name, values in ("responses", saved.responses), ("stimuli", saved.stimuli):
        header[name] = _to_json(tuple(values), encode)
    text = np.frombuffer(json.dumps(header, default=np.generic.item).encode(), np.uint8)
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez(file, header=text, history=saved.history, **saved.memory._asdict())


def _checked_memory(arrays: dict[str, NDArray[Any]], empty: Memory) -> Memory:
    """Copy stored arrays into an empty memory, checking each shape and index.

    The compiled loops check no bounds themselves.
    """
    for name, expected in empty._asdict().items():
        if arrays[name].shape != expected.shape:
            raise ValueError(
                f"{name} has shape {arrays[name].shape}, not {expected.shape}"
            )
        np.copyto(expected, arrays[name], casting="equiv")
    for name, least in ("primary", 0), ("supported", 0), ("tactic", NONE):
        indices = empty.stimulants[name]
        if ((indices < least) | (indices >= len(empty.tactics))).any():
            raise ValueError(f"a stimulant's {name} is not a response")
    return empty


def _read(path: Path, decode: Convert) -> Saved:
    if unpacked_bytes(path) > path.stat().st_size + _MAX_GROWTH_BYTES:
        raise ValueError(f"it unpacks to over {_MAX_GROWTH_BYTES // 2**20} MiB")
    with np.load(path, allow_pickle=False) as archive:
        arrays = dict(archive)
    header = json.loads(arrays["header"].tobytes())
    if header["format"] != FORMAT:
        raise ValueError(f"its format is {header['format']!r}")
    if header["version"] > VERSION:
        raise AutomatonError(
            f"{path} is a {FORMAT} file of version {header['version']}, and"
            f" this CATNeuro reads up to version {VERSION}. Upgrade CATNeuro."
        )
    thresholds = Thresholds(**header["settings"]["thresholds"])
    settings = Settings(**header["settings"] | {"thresholds": thresholds})
    responses = list(_from_json(header["responses"], decode))
    stimuli = list(_from_json(header["stimuli"], decode))
    if len(set(stimuli)) < len(stimuli):
        raise AutomatonError(
            f"Two stimuli in {path} load as equal. `encode` and `decode` must"
            " keep them apart."
        )
    empty = new_memory(settings, len(stimuli), len(responses), 0)
    memory = _checked_memory(arrays, empty)
    return Saved(settings, responses, stimuli, memory, arrays["history"])


def read(path: Path, decode: Convert) -> Saved:
    """Read and check an automaton's file."""
    try:
        return _read(path, decode)
    except AutomatonError:
        raise
    except (*DAMAGED_JSON, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise AutomatonError(
            f"{path} is not a saved automaton, or is damaged: {error}."
        ) from error
