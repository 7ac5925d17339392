"""From a file's bytes to lines of text, within the limits."""

import io
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import charset_normalizer
import numpy as np
import pyarrow as pa

from catneuro.data import limits
from catneuro.data.reading.formats import COMPRESSION, SAVE_AS
from catneuro.data.rows import DataError

WINDOWS = "cp1252"

# Nearly any bytes are valid Windows-1252, so it comes last.
_ENCODINGS = ["utf_8", "utf_16", WINDOWS]
_CHUNK_BYTES = 1 << 20
_NOT_ASCII = bytes(range(128, 256))
# Titles, headers and footers do not count towards the limit on rows.
SPARE_LINES = 2000


@dataclass(frozen=True)
class TextFile:
    """A text file that is within the limits, perhaps a compressed one.

    Args:
        path: Where it is.
        name: What messages call it.
        encoding: Python's name for its encoding.
        line_ends: How many it has.

    Example:
        >>> first_line = next(TextFile.open(Path("sales.csv.gz")).lines())
    """

    path: Path
    name: str
    encoding: str
    line_ends: int

    @classmethod
    def open(cls, path: Path, encoding: str | None = None) -> "TextFile":
        """Check the limits in one pass that keeps nothing, and find the encoding."""
        stored_bytes = path.stat().st_size
        limits.require_bytes(path, stored_bytes, stored_bytes)
        expanded_bytes = 0
        line_ends = 0
        line_bytes = 0
        evidence = b""
        with _stream(path) as stream:
            while chunk := stream.read(_CHUNK_BYTES):
                expanded_bytes += len(chunk)
                limits.require_bytes(path, stored_bytes, expanded_bytes)
                line_end = b"\n" if b"\n" in chunk else b"\r"
                first_end = chunk.find(line_end)
                line_bytes += len(chunk) if first_end < 0 else first_end
                _require_line(path, line_ends + 1, line_bytes)
                if first_end >= 0:
                    line_bytes = len(chunk) - chunk.rfind(line_end) - 1
                    line_ends += _count(chunk, line_end)
                    limits.require_size(line_ends - SPARE_LINES, 1)
                if not evidence and not chunk.isascii():
                    evidence = chunk
        return cls(path, str(path), encoding or _encoding(path, evidence), line_ends)

    def lines(self) -> Iterator[str]:
        """Each line with its own line end, and without a byte-order mark."""
        try:
            with io.TextIOWrapper(
                _stream(self.path), self.encoding, newline=""
            ) as text:
                if first_line := text.readline():
                    yield first_line.lstrip("\N{BOM}")
                yield from text
        except LookupError:
            raise DataError(
                f"There is no text encoding {self.encoding!r}. Try utf-8, utf-16 or"
                " cp1252."
            ) from None
        except UnicodeError as error:
            raise not_text(self.name, self.encoding.replace("_", "-")) from error


def not_text(name: str, encodings: str) -> DataError:
    """The refusal of a file in another encoding, or of one that is not text at all."""
    return DataError(
        f"{name} is not {encodings} text. If it is other text, give its --encoding,"
        " such as cp1251, shift-jis or utf-16-le. If it is a workbook, Parquet or"
        f" gzip, give it that format's suffix. Otherwise: {SAVE_AS}"
    )


def _stream(path: Path) -> pa.NativeFile:
    return pa.input_stream(path, COMPRESSION.get(path.suffix.lower()))


def _count(chunk: bytes, line_end: bytes) -> int:
    """As `chunk.count`, which is several times slower."""
    return int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord(line_end)))


def _require_line(path: Path, number: int, line_bytes: int) -> None:
    if line_bytes > limits.MAX_LINE_BYTES:
        raise DataError(
            f"Line {number:,} of {path} is longer than {limits.MAX_LINE_BYTES >> 20}"
            " MiB, which is the limit. A table has a line for each row."
        )


def _encoding(path: Path, evidence: bytes) -> str:
    """The first of our encodings that fits `evidence`, the first chunk beyond ASCII."""
    if len(evidence) == _CHUNK_BYTES:
        # The chunk may end within a character.
        evidence = evidence.rstrip(_NOT_ASCII).ljust(_CHUNK_BYTES)
    matches = charset_normalizer.from_bytes(
        evidence,
        cp_isolation=_ENCODINGS,
        threshold=math.inf,
        preemptive_behaviour=False,
    )
    valid = {name for match in matches for name in match.could_be_from_charset}
    for encoding in _ENCODINGS:
        if encoding in valid:
            return encoding
    raise not_text(str(path), "UTF-8, UTF-16 or Windows-1252")
