"""Writing pages: a search's own as it ends, and those that `catneuro report` is asked
for.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError

from catneuro.report.fights import Fights
from catneuro.report.page import is_page
from catneuro.report.search.data import shortened
from catneuro.report.search.html import search_page, sentence
from catneuro.report.search.play import logs_page
from catneuro.report.search.side_by_side import side_by_side_page
from catneuro.runs.errors import RunError
from catneuro.runs.files import new_folder, require_new_file, write_bytes
from catneuro.runs.folder import RUN, RunFolder
from catneuro.runs.progress import console
from catneuro.runs.report_data import is_search, read_story

REPORT = "report.html"

# terminals show them
_ISOLATES = dict.fromkeys(
    map(ord, "\N{FIRST STRONG ISOLATE}\N{POP DIRECTIONAL ISOLATE}")
)


@contextmanager
def at_no_risk(what: str) -> Iterator[None]:
    """For drawing, which must never cost a search its result."""
    try:
        yield
    except Exception as error:
        console.print(f"The result is safe, but {what} could not be made: {error!r}")


def _write(path: Path, html: str) -> Path:
    write_bytes(path, html.encode(errors="replace"))
    return path


def ensure_report(run: RunFolder) -> Path | None:
    """The page of a finished search, made now if it has none."""
    if not (run / REPORT).is_file():
        with at_no_risk("its report"):
            _write(
                run / REPORT, search_page(read_story(run.path, _names([run.path])[0]))
            )
    return run / REPORT if (run / REPORT).is_file() else None


def _names(paths: Sequence[Path]) -> list[str]:
    """Short, and all different."""
    whole = [path.resolve() for path in paths]
    common = os.path.commonpath([path.parent for path in whole])
    names = [path.name for path in whole]
    names = (
        names
        if len(set(names)) == len(names)
        else [path.relative_to(common).as_posix() for path in whole]
    )
    names = [shortened(name) for name in names]
    return [
        f"{name} ({at})" if names.count(name) > 1 else name
        for at, name in enumerate(names, 1)
    ]


def _distinct(paths: Sequence[Path]) -> list[Path]:
    return list({path.resolve(): path for path in paths}.values())


def _is_comparison(path: Path) -> bool:
    return (RunFolder(path).read(RUN) or {}).get("kind") == "compare"


def _run_folders(paths: Sequence[Path]) -> list[Path]:
    """`runs/*` also names MLflow's files and other commands' folders, which are passed
    over.
    """
    runs = [path for path in _distinct(paths) if is_search(path)]
    others = [path for path in paths if not is_search(path)]
    for path in others:
        if not runs or not path.exists() or path.suffix in (".parquet", ".npz"):
            hint = (
                " Give a match log with --log." * path.is_file()
                + " Name a comparison alone." * _is_comparison(path)
            )
            raise RunError(
                f"{path} is not a search's run folder: it has no {RUN} of one.{hint}"
            )
    if others:
        console.print(
            f"Left out, as they are not searches: {', '.join(map(str, others))}"
        )
    return runs


def _recorded(logs: Sequence[Path], game: Path | None) -> dict[str, Fights]:
    from catneuro.tasks.fighter.analysis import fights_of
    from fightingice_bridge.match_log import read_rounds

    logs = _distinct(logs)
    return {
        f"the opponent in {name}": fights_of(read_rounds(log, game))
        for name, log in zip(_names(logs), logs, strict=True)
    }


@contextmanager
def _readable(path: Path) -> Iterator[None]:
    try:
        yield
    except RunError:
        raise
    except (LookupError, TypeError, AttributeError, ValueError, DecodeError) as error:
        raise RunError(
            f"{path} is damaged, or is beyond this CATNeuro: {error!r:.300}"
        ) from error


def report(
    paths: Sequence[Path],
    logs: Sequence[Path],
    out: Path | None,
    game: Path | None = None,
) -> dict[str, Any]:
    """`report` is the page to open.

    Several runs get their own pages, and one side by side.
    """
    if out and not is_page(out):
        require_new_file(out)
    if len(paths) == 1 and not logs and _is_comparison(paths[0]):
        from catneuro.studies.compare.results import write_results

        return write_results(RunFolder(paths[0]), out)
    runs = _run_folders(paths)
    if not runs and not logs:
        raise RunError("Name a run folder, or a match log with --log.")
    if logs and len(runs) > 1:
        raise RunError("A log is of one player, so --log takes one run folder at most.")
    recorded = _recorded(logs, game) if logs else {}
    stories = []
    pages = []
    for path, name in zip(runs, _names(runs) if runs else [], strict=True):
        with _readable(path):
            story = read_story(path, name)
            html = search_page(replace(story, fights={**recorded, **story.fights}))
        if recorded and not story.characters:
            raise RunError(
                f"{path} is a search on a table, and --log is for a fighter."
            )
        stories.append(story)
        pages.append(_write(out if out and len(runs) == 1 else path / REPORT, html))
    if len(runs) == 1:
        main = pages[0]
    else:
        html = side_by_side_page(stories) if runs else logs_page(recorded)
        main = _write(out or new_folder(None, "report") / REPORT, html)
    described = [
        {
            "run": path,
            "report": page,
            "finished": bool(story.summary),
            "result": sentence(story).translate(_ISOLATES),
        }
        for path, page, story in zip(runs, pages, stories, strict=True)
    ]
    return {"report": main, "runs": described}
