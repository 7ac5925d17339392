"""Finding whom examples are from, by the names of files or of columns."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from catneuro.data.frames import listed, plain_name
from catneuro.data.rows import DataError

_SEPARATORS = re.compile(r"[\s_.\-/]+")
_FEWEST_SPEAKERS = 3
_SHOWN = 3
_SUBJECT = re.compile(
    r"(subject|speaker|user|participant|person|patient|volunteer|client) ?(id|name)?"
)


def subject_columns(frame: pd.DataFrame) -> list[str]:
    """The columns whose names say that they tell one person from another."""
    return [name for name in frame if _SUBJECT.fullmatch(plain_name(name))]


def _by_pattern(paths: Sequence[Path], pattern: str) -> np.ndarray:
    try:
        compiled = re.compile(pattern)
    except re.error as error:
        raise DataError(
            f"--group {pattern!r} is no regular expression: {error}."
        ) from None
    groups = []
    for path in paths:
        match = compiled.search(path.as_posix())
        if match is None:
            raise DataError(
                f"For a folder, --group is a regular expression that finds the speaker"
                f" in each file's name, such as '^[^_]+'. {pattern!r} finds nothing in"
                f" {path.as_posix()!r}."
            )
        groups.append(match[1] if compiled.groups else match[0])
    return np.array(groups, str)


def _could_be_speakers(words: pd.Series, labels: pd.Series) -> bool:
    """Speakers are several, and most of them have files in more than one class."""
    classes = labels.groupby(words).nunique()
    return len(classes) >= _FEWEST_SPEAKERS and (classes[words] > 1).mean() > 0.5


def speakers_of(
    paths: Sequence[Path], labels: Sequence[str], pattern: str | None, is_sound: bool
) -> tuple[np.ndarray | None, list[str]]:
    """Each file's group, if it has one, and a note on how that was found.

    Without a pattern, the speaker is the first part of the names that could be one.
    Words are preferred to numbers, and pictures are grouped only by words.

    Args:
        paths: Each file's path within the folder of its class.
        labels: Each file's class.
        pattern: A regular expression that finds the group in a path.
        is_sound: Whether the files are clips.
    """
    if pattern:
        return _by_pattern(paths, pattern), []
    names = []
    for path, label in zip(paths, labels, strict=True):
        # A class's name may have several words, which would move the others.
        name = path.with_suffix("").as_posix()
        if name.startswith((f"{label}_", f"{label}-")):
            name = name.removeprefix(label)
        names.append(_SEPARATORS.split(name))
    words = pd.DataFrame(names).fillna("")
    classes = pd.Series(labels)
    possible = [at for at in words if _could_be_speakers(words[at], classes)]
    chosen = [at for at in possible if not words[at].str.isdecimal().all()]
    if is_sound:  # a number at the very end counts the takes
        chosen += [at for at in possible if at != words.columns[-1]]
    if not chosen or words.shape[1] == 1:
        return None, []
    speakers = words[chosen[0]]
    note = (
        f"Files are held out together if their names share one of"
        f" {speakers.nunique():,} speakers or sources, such as"
        f" {listed(speakers.unique()[:_SHOWN].tolist())}."
        " If that is not who they are from, give --group PATTERN."
    )
    return speakers.to_numpy(str), [note]
