"""Output folders that are never overwritten, and files that are whole or absent."""

import hashlib
import itertools
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from catneuro.runs.errors import RunError
from catneuro_base import shell
from catneuro_base.files import remove, unless_in_use
from catneuro_base.files import replacing as replacing

if TYPE_CHECKING:
    import pandas as pd

RUNS = Path("runs")
RUN = "run.json"
LOCK = ".lock"

_SCRAP = ".*.part"


def is_unused(folder: Path) -> bool:
    """Whether it is absent, or holds only what a killed command leaves at its start."""
    if not folder.exists():
        return True
    if not folder.is_dir():
        return False
    return all(path.name == LOCK or path.match(_SCRAP) for path in folder.iterdir())


def remove_scraps(folder: Path) -> None:
    """Remove the scratch files of writes that were killed."""
    for path in folder.rglob(_SCRAP):
        with unless_in_use():
            remove(path)


def new_folder(out: Path | None, name: str, parent: Path = RUNS) -> Path:
    """Make `out`, which must be new or empty, or else `NAME-TIME` in `parent`."""
    if out is not None:
        if not is_unused(out):
            advice = "Choose another --out."
            if (out / RUN).exists():
                resume = shell.command("catneuro", "resume", out)
                advice = f"Choose another --out, or go on with that run: {resume}"
            raise RunError(f"{out} already exists and is not an empty folder. {advice}")
        out.mkdir(parents=True, exist_ok=True)
        return out
    stem = f"{name}-{time.strftime('%Y%m%d-%H%M%S')}"
    for attempt in itertools.count(1):
        folder = parent / (stem if attempt == 1 else f"{stem}-{attempt}")
        with suppress(FileExistsError):
            folder.mkdir(parents=True)
            break
    return folder


def require_new_file(path: Path) -> None:
    """Check that a file can be written and would replace none, and make its folder."""
    if path.exists() or path.is_symlink():
        raise RunError(f"{path} already exists. Remove it, or choose another name.")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(exist_ok=False)
    remove(path)


def digest(path: Path) -> str:
    """The SHA-256 of a file, or of the names and contents of a folder's files.

    Hidden files and writers' marks, which begin with `.` or `_`, do not count.
    """
    if path.is_dir():
        # By name, since Windows sorts paths without regard to case.
        members = sorted(path.glob("[!._]*"), key=lambda member: member.name)
        listing = [f"{member.name} {digest(member)}" for member in members]
        return hashlib.sha256(os.fsencode("\n".join(listing))).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_bytes(path: Path, content: bytes) -> None:
    """Write or replace a file, which is at every moment whole or absent."""
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def write_frame(path: Path, frame: "pd.DataFrame", about: Mapping[str, Any]) -> None:
    """Write a frame as Parquet.

    `about` holds the format's version, and comes back as the frame's `attrs`.
    """
    stamped = frame.copy(deep=False)
    stamped.attrs = {**about}
    with replacing(path) as scratch:
        stamped.to_parquet(scratch, index=False)
