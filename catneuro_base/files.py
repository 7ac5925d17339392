"""Writing a file whole or not at all, and sizing an archive before it is unpacked.

On Windows, a file that any program has open can be neither replaced nor removed. A
report, a virus scanner or a backup soon lets go, so these functions wait for that.
"""

import os
import time
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from catneuro_base import clock

# Windows' codes for a denied access, a sharing violation and a lock violation.
_IN_USE = (5, 32, 33)
_PATIENCE_S = 120.0
_BRIEF_PATIENCE_S = 0.05
_WARN_AFTER_S = 2.0
_RETRY_EVERY_S = 0.02

_may_skip: ContextVar[bool] = ContextVar("may_skip", default=False)


class FileInUseError(PermissionError):
    """Another program has kept a file open for too long."""


def when_free(path: Path, change: Callable[[], object]) -> None:
    """Call `change`, which replaces, moves or removes `path`, once Windows lets it."""
    patience_s = _BRIEF_PATIENCE_S if _may_skip.get() else _PATIENCE_S
    cause = f"{path} is open in another program, or is read-only."
    began = clock.now()
    has_warned = False
    while True:
        try:
            change()
            return
        except PermissionError as error:
            if getattr(error, "winerror", None) not in _IN_USE:
                raise
            waited_s = clock.now() - began
            if waited_s >= patience_s:
                raise FileInUseError(f"{cause} Close it, and try again.") from error
        if waited_s >= _WARN_AFTER_S and not has_warned:
            warnings.warn(f"{cause} Waiting for it to be closed.", stacklevel=1)
            has_warned = True
        time.sleep(_RETRY_EVERY_S)


@contextmanager
def unless_in_use() -> Iterator[None]:
    """Leave the block, and do not wait, if another program has its file open.

    This is for a change that a later one makes up for, such as the best model so far.
    """
    token = _may_skip.set(True)
    try:
        with suppress(FileInUseError):
            yield
    finally:
        _may_skip.reset(token)


def remove(path: Path) -> None:
    """Remove a file, if it is there."""
    when_free(path, lambda: path.unlink(missing_ok=True))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path, which replaces `path` once it is complete and on disk."""
    scratch = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        yield scratch
        with scratch.open("r+b") as written:
            os.fsync(written.fileno())
        when_free(path, lambda: scratch.replace(path))
    finally:
        # A writer that failed may still have it open, and its error is the one to tell.
        with unless_in_use():
            remove(scratch)


def unpacked_bytes(path: Path) -> int:
    """Return the size of all that a zip archive holds, such as a NumPy .npz file."""
    with zipfile.ZipFile(path) as archive:
        return sum(member.file_size for member in archive.infolist())
