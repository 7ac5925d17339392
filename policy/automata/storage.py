"""An automaton's file: NumPy's zip of arrays, one of which is a JSON header.

Loading it runs no code.
"""

import json
import os
import zipfile
import zlib
from collections.abc import Callable, Hashable
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from policy.automata.errors import AutomatonError
from policy.automata.memory import NONE, Memory, new_memory
from policy.automata.settings import Settings, Thresholds

FORMAT = "catneuro-automaton"
VERSION = 1

Convert = Callable[[Any], Any] | None


class Saved(NamedTuple):
    settings: Settings
    responses: list[Hashable]
    stimuli: list[Hashable]
    memory: Memory
    history: NDArray[Any]


def _to_json(value: Any, encode: Convert) -> Any:
    """No hashable value is a list or a dict, so those are free to stand for the types
    that JSON lacks.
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
    """The file is replaced whole or not at all."""
    header = {"format": FORMAT, "version": VERSION, "settings": asdict(saved.settings)}
    for name, values in ("responses", saved.responses), ("stimuli", saved.stimuli):
        header[name] = _to_json(tuple(values), encode)
    text = np.frombuffer(json.dumps(header, default=np.generic.item).encode(), np.uint8)
    scratch = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        with scratch.open("wb") as file:
            np.savez(file, header=text, history=saved.history, **saved.memory._asdict())
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def _checked_memory(arrays: dict[str, NDArray[Any]], empty: Memory) -> Memory:
    """The compiled loops check no bounds, so every array must have its shape, and every
    index its range.
    """
    for name, expected in empty._asdict().items():
        if arrays[name].shape != expected.shape:
            raise ValueError(
                f"{name} has shape {arrays[name].shape}, not {expected.shape}"
            )
        np.copyto(expected, arrays[name], casting="equiv")
    for name, least in ("primary", 0), ("supported", 0), ("tactic", NONE):
        if (
            (empty.stimulants[name] < least)
            | (empty.stimulants[name] >= len(empty.tactics))
        ).any():
            raise ValueError(f"a stimulant's {name} is not a response")
    return empty


def read(path: Path, decode: Convert) -> Saved:
    with path.open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                arrays = dict(archive)
            header = json.loads(arrays["header"].tobytes())
            if header["format"] != FORMAT:
                raise ValueError(f"its format is {header['format']!r}")
            if header["version"] > VERSION:
                raise AutomatonError(
                    f"{path} is a {FORMAT} file of version {header['version']}, and"
                    f" this CATNeuro reads up to version {VERSION}. Upgrade CATNeuro."
                )
            settings = Settings(
                **header["settings"]
                | {"thresholds": Thresholds(**header["settings"]["thresholds"])}
            )
            responses, stimuli = (
                list(_from_json(header[name], decode))
                for name in ("responses", "stimuli")
            )
            if len(set(stimuli)) < len(stimuli):
                raise AutomatonError(
                    f"Two stimuli in {path} load as equal. `encode` and `decode` must"
                    " keep them apart."
                )
            memory = _checked_memory(
                arrays, new_memory(settings, len(stimuli), len(responses), 0)
            )
            return Saved(settings, responses, stimuli, memory, arrays["history"])
        except AutomatonError:
            raise
        except (
            zipfile.BadZipFile,
            zlib.error,
            EOFError,
            KeyError,
            TypeError,
            ValueError,
        ) as error:
            raise AutomatonError(
                f"{path} is not a saved automaton, or is damaged: {error}."
            ) from error
