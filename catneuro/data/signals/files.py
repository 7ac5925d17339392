"""Reading examples from a path of any kind."""

from dataclasses import replace
from pathlib import Path

from catneuro.data.files import read_table
from catneuro.data.frames import as_frame, find_columns, skipped_rows
from catneuro.data.rows import DataError
from catneuro.data.signals.examples import LABEL, Examples, Request
from catneuro.data.signals.folders import has_media, read_folder
from catneuro.data.signals.media import SUFFIXES, read_media
from catneuro.data.signals.npz import read_npz
from catneuro.data.signals.path_table import path_column, read_path_table
from catneuro.data.signals.ts import read_ts
from catneuro.data.signals.windows import read_windows

_ARRAY_SUFFIXES = (".npz", ".npy")
_HEAD_BYTES = 1 << 16


def _training_file(folder: Path) -> Path | None:
    """The one file of a set of the UCR archive that is for training."""
    found = list(folder.glob("*_TRAIN.ts"))
    return found[0] if len(found) == 1 else None


def _read_table(path: Path, request: Request, wants_labels: bool) -> Examples:
    plan = request.form.windows if request.form else None
    wanted = [*request.roles.targets, *(plan.columns if plan else ())]
    frame = as_frame(read_table(path, wanted, request.encoding))
    if not request.form and request.roles.targets == (LABEL,):
        try:
            find_columns(frame, [LABEL])
        except DataError as error:
            raise DataError(f"{error} Name the labels with --target COLUMN.") from None
    if plan or (request.reading.window and not request.form):
        examples = read_windows(frame, request, wants_labels)
    else:
        examples = read_path_table(path, frame, request, wants_labels)
    return replace(examples, notes=[*skipped_rows(frame), *examples.notes])


def _read(path: Path, request: Request, wants_labels: bool) -> Examples:
    suffix = path.suffix.lower()
    is_table = not (path.is_dir() or suffix in (*_ARRAY_SUFFIXES, ".ts", *SUFFIXES))
    if is_table:
        return _read_table(path, request, wants_labels)
    if request.reading.window and not request.form:
        raise DataError(
            f"--window cuts a long table, and {path} is none. Leave it out."
        )
    if path.is_dir():
        if not request.form and (training := _training_file(path)):
            return read_ts(training, request)
        return read_folder(path, request, wants_labels)
    if suffix in _ARRAY_SUFFIXES:
        return read_npz(path, request)
    return read_ts(path, request) if suffix == ".ts" else read_media([path], request)


def read_examples(path: Path, request: Request, wants_labels: bool = True) -> Examples:
    """Read a folder, an .npz or .ts file, a table of paths, or a long table.

    Args:
        path: The data. Without labels it may also be one file of sound or a picture.
        request: How to read it.
        wants_labels: Whether data without labels is refused.
    """
    if not path.exists():
        raise DataError(f"There is no file or folder {path}.")
    try:
        examples = _read(path, request, wants_labels)
    except OSError as error:
        raise DataError(f"{error.filename or path} cannot be read: {error}") from error
    if wants_labels and examples.labels is None:
        raise DataError(
            f"{path} has no labels. Give an .npz with x and y, a folder with a folder"
            " for each class, a labelled .ts file, or a table with --target."
        )
    return examples


def holds_signals(path: Path, request: Request) -> bool:
    """Whether that path is for `read_examples`, and no plain table.

    A table is read only if its first bytes may name files of sound or pictures.
    """
    suffix = path.suffix.lower()
    if suffix in (*_ARRAY_SUFFIXES, ".ts"):
        return True
    if path.is_dir():
        return bool(_training_file(path)) or has_media(path)
    if not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES).replace(b"\0", b"").lower()
    if suffix != ".xlsx" and not any(each.encode() in head for each in SUFFIXES):
        return False
    frame = read_table(path, request.roles.targets, request.encoding)
    return path_column(path, as_frame(frame), request) is not None
