"""Reading folders of sounds or pictures, with a folder for each class."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from catneuro.data.frames import listed
from catneuro.data.rows import DataError
from catneuro.data.signals.examples import (
    PART_NAMES,
    TRAIN,
    Examples,
    Request,
    text_labels,
)
from catneuro.data.signals.media import SUFFIXES, read_media
from catneuro.data.signals.speakers import speakers_of

_SHOWN = 3


def _is_hidden(path: Path) -> bool:
    return path.name.startswith((".", "__MACOSX"))


def _is_no_class(folder: Path) -> bool:
    """As `_background_noise_` is."""
    return folder.name.startswith("_") and folder.name.endswith("_")


def _files_in(folder: Path, above: frozenset[Path] = frozenset()) -> list[Path]:
    """All that are not hidden, in order. A link back to a folder above is passed by."""
    above |= {folder.resolve()}
    files = []
    # By name, since Windows sorts paths without regard to case.
    for path in sorted(folder.iterdir(), key=lambda each: each.name):
        if _is_hidden(path):
            continue
        if not path.is_dir():
            files.append(path)
        elif path.resolve() not in above:
            files += _files_in(path, above)
    return files


@dataclass
class _Listing:
    """The files of a folder. A file outside every class's folder has the label ""."""

    paths: list[Path] = field(default_factory=list)
    within_class: list[Path] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    parts: list[int] = field(default_factory=list)
    others: list[str] = field(default_factory=list)


def _listing(root: Path, wants_labels: bool) -> _Listing:
    files = _files_in(root)
    tops = {path.relative_to(root).parts[0].lower() for path in files}
    has_parts = any(PART_NAMES.get(name) == TRAIN for name in tops)
    listing = _Listing()
    for path in files:
        steps = path.relative_to(root).parts
        part: int | None = TRAIN
        if has_parts:
            part = PART_NAMES.get(steps[0].lower())
            steps = steps[1:]
        is_labelled = part is not None and len(steps) > 1
        is_labelled = is_labelled and not _is_no_class(Path(steps[0]))
        if path.suffix.lower() not in SUFFIXES or (wants_labels and not is_labelled):
            listing.others.append(path.relative_to(root).as_posix())
            continue
        listing.paths.append(path)
        listing.within_class.append(Path(*steps[1:]))
        listing.labels.append(steps[0] if is_labelled else "")
        listing.parts.append(part or TRAIN)
    return listing


def has_media(root: Path) -> bool:
    return any(path.suffix.lower() in SUFFIXES for path in _files_in(root))


def read_folder(root: Path, request: Request, wants_labels: bool) -> Examples:
    """ROOT/CLASS/FILE, or ROOT/train/CLASS/FILE beside `test` and `val`."""
    listing = _listing(root, wants_labels)
    if not listing.paths and has_media(root):
        raise DataError(
            f"The files in {root} have no labels. Put them in a folder for each class,"
            " or list their paths and labels in a table and give its --target."
        )
    if not listing.paths:
        raise DataError(
            f"{root} holds no files of sound or pictures: {listed(SUFFIXES)}."
        )
    examples = read_media(listing.paths, request)
    notes = list(examples.notes)
    if listing.others:
        notes.append(
            f"Left out {len(listing.others):,} files that are of another kind or in no"
            f" class, such as {listed(listing.others[:_SHOWN])}."
        )
    if not wants_labels:
        return replace(examples, notes=notes)
    groups, on_groups = speakers_of(
        listing.within_class,
        listing.labels,
        request.roles.group,
        is_sound=examples.form.kind == "sound",
    )
    if request.form is None:
        notes += on_groups
    places = [str(path) for path in listing.paths]
    return replace(
        examples,
        labels=text_labels(listing.labels, request.roles.targets[0], places),
        task="classification",
        parts=np.array(listing.parts),
        groups=groups,
        notes=notes,
    )
