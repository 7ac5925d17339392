"""Writing a file whole or not at all, and sizing an archive before it is unpacked."""

import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path, which replaces `path` once it is complete and on disk."""
    scratch = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        yield scratch
        with scratch.open("r+b") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def unpacked_bytes(path: Path) -> int:
    """Return the size of all that a zip archive holds, such as a NumPy .npz file."""
    with zipfile.ZipFile(path) as archive:
        return sum(member.file_size for member in archive.infolist())
