"""Writing an export of several files without replacing any work of the user's."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

from catneuro.runs.errors import RunError
from catneuro.runs.files import digest, write_bytes

_RECORD = ".catneuro-export.json"
_VERSION = 1


def _recorded_digests(folder: Path) -> dict[str, str]:
    try:
        return dict(json.loads((folder / _RECORD).read_bytes())["files"])
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def write_export(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write all of the files, or none.

    A file of an earlier export is replaced, unless it has been edited since.
    """
    if folder.exists() and not folder.is_dir():
        raise RunError(f"{folder} is a file, but this export needs a folder.")
    recorded = _recorded_digests(folder)
    for name in files:
        path = folder / name
        if path.exists() and not (
            path.is_file() and digest(path) == recorded.get(name)
        ):
            raise RunError(
                f"{path} already exists, and is not an unchanged export. Remove it, or"
                " choose another folder."
            )
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        write_bytes(folder / name, content)
        recorded[name] = hashlib.sha256(content).hexdigest()
    record = json.dumps({"version": _VERSION, "files": recorded}, indent=1)
    write_bytes(folder / _RECORD, record.encode())
