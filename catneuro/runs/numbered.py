"""The folders `OUT`, `OUT-2`, `OUT-3` and so on, for an estimator that is fitted often.

Cross-validation fits copies of one estimator, possibly at the same time, and all of
them have the same `out`.
"""

import itertools
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import filelock

from catneuro.runs.errors import RunError
from catneuro.runs.files import LOCK
from catneuro.runs.folder import RESULT, RUN, Run, RunFolder, new_run


def _folders(out: Path) -> Iterator[Path]:
    yield out
    if out.name in ("", ".."):
        out = out.resolve()
    for number in itertools.count(2):
        yield out.with_name(f"{out.name}-{number}")


def _is_in_use(folder: Path) -> bool:
    try:
        with filelock.FileLock(folder / LOCK, blocking=False):
            return False
    except filelock.Timeout:
        return True


def _is_unfinished(folder: Path) -> bool:
    return (folder / RUN).is_file() and not (folder / RESULT).exists()


def unfinished_runs(out: Path | None) -> Iterator[RunFolder]:
    """The runs in those folders that were cut short, and that nobody is working on."""
    if out is None:
        return
    for folder in itertools.takewhile(Path.exists, _folders(out)):
        # The second look sees a run that ended while its lock was tried.
        if _is_unfinished(folder) and not _is_in_use(folder) and _is_unfinished(folder):
            yield RunFolder(folder)


@contextmanager
def numbered_run(
    out: Path | None, name: str, about: dict[str, Any], spent_s: float
) -> Iterator[Run]:
    """As `new_run`, but in the first of those folders that holds no run.

    An `out` that holds other files is refused.
    """
    with ExitStack() as stack:
        for folder in _folders(out) if out else [None]:
            try:
                run = stack.enter_context(new_run(folder, name, about, spent_s))
            except RunError:
                has_run = folder and any(
                    (folder / file).exists() for file in (RUN, LOCK)
                )
                if folder == out and not has_run:
                    raise
            else:
                break
        yield run
