"""The pages that `catneuro report` is asked for: of runs, and of match logs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from google.protobuf.message import DecodeError

from catneuro.kinds import STUDIES
from catneuro.report.fights import Fights
from catneuro.report.page import is_page
from catneuro.report.search.data import ReportData
from catneuro.report.search.headline import sentence, warnings_of
from catneuro.report.search.html import search_page
from catneuro.report.search.play import logs_page
from catneuro.report.search.side_by_side import side_by_side_page
from catneuro.report.words import for_terminal, shortened
from catneuro.runs.errors import RunError
from catneuro.runs.files import new_folder, require_new_file
from catneuro.runs.folder import REPORT, RUN, RunFolder
from catneuro.runs.kind import StudyKind
from catneuro.runs.progress import console
from catneuro.runs.report_data import read_report_data
from catneuro.runs.reporting import write_page
from catneuro.runs.result import Result
from catneuro.tasks.registry import SEARCHES, search_kind


def _kind_name(path: Path) -> str:
    """The kind of the run in that folder, or an empty text if there is no run."""
    return RunFolder(path).read_about().get("kind", "")


def _names(paths: Sequence[Path]) -> list[str]:
    """A short name for each path, different from all the others."""
    whole = [path.resolve() for path in paths]
    names = [path.name for path in whole]
    if len(set(names)) < len(names):
        # On Windows, paths on two drives have no folder in common.
        common = set.intersection(*(set(path.parents) for path in whole))
        names = [Path(*path.parts[len(common) :]).as_posix() for path in whole]
    names = [shortened(name) for name in names]
    return [
        f"{name} ({number})" if names.count(name) > 1 else name
        for number, name in enumerate(names, 1)
    ]


def _distinct(paths: Sequence[Path]) -> list[Path]:
    return list({path.resolve(): path for path in paths}.values())


def _not_a_search(path: Path) -> RunError:
    message = f"{path} is not a search's run folder: it has no {RUN} of one."
    if path.is_file():
        message += " Give a match log with --log."
    if _kind_name(path) in STUDIES:
        message += " Name a comparison alone."
    return RunError(message)


def _searches(paths: Sequence[Path]) -> list[Path]:
    """The paths that are searches.

    `runs/*` also names MLflow's files and other commands' folders, which are left out.
    """
    runs = [path for path in _distinct(paths) if _kind_name(path) in SEARCHES]
    others = [path for path in paths if _kind_name(path) not in SEARCHES]
    for path in others:
        if not runs or not path.exists() or path.suffix in (".parquet", ".npz"):
            raise _not_a_search(path)
    if others:
        names = ", ".join(map(str, others))
        console.print(f"Left out, as they are not searches: {names}")
    return runs


def _recorded_fights(logs: Sequence[Path], game: Path | None) -> dict[str, Fights]:
    """The rounds of each log, apart for each opponent if it has several."""
    from catneuro.tasks.fighter.analysis import fights_by_opponent
    from fightingice_bridge.match_log import read_rounds

    logs = _distinct(logs)
    fights = {}
    for name, log in zip(_names(logs), logs, strict=True):
        by_opponent = fights_by_opponent(read_rounds(log, game))
        for opponent, each in by_opponent.items():
            title = shortened(opponent) if len(by_opponent) > 1 else "the opponent"
            fights[f"{title} in {name}"] = each
    return fights


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    """Turn the errors that a damaged run folder causes into one that names it."""
    try:
        yield
    except RunError:
        raise
    except (LookupError, TypeError, AttributeError, ValueError, DecodeError) as error:
        raise RunError(
            f"{path} is damaged, or is beyond this CATNeuro: {error!r:.300}"
        ) from error


def _write_search(
    path: Path, name: str, recorded: dict[str, Fights], page: Path
) -> ReportData:
    kind = search_kind(_kind_name(path))
    with _blaming(path):
        data = read_report_data(RunFolder(path), name, kind.describe)
        html = search_page(replace(data, fights={**recorded, **data.fights}))
    if recorded and not data.characters:
        raise RunError(
            f"{path} is a search on a {kind.name}, and --log is for a fighter."
        )
    write_page(page, html)
    return data


def report(
    paths: Sequence[Path],
    logs: Sequence[Path],
    out: Path | None,
    game: Path | None = None,
) -> Result:
    """Write each search's page, and for several also a page with them side by side.

    Args:
        paths: Run folders of searches, or that of one comparison.
        logs: Match logs to analyse, alone or on the page of one fighter.
        out: Where to write the main page, which the result gives as `report`.
        game: The FightingICE folder, if a log is a trace.
    """
    if out and not is_page(out):
        require_new_file(out)
    if len(paths) == 1 and not logs and _kind_name(paths[0]) in STUDIES:
        study = STUDIES[_kind_name(paths[0])].load()
        assert isinstance(study, StudyKind)
        return study.report(RunFolder(paths[0]), out)
    runs = _searches(paths)
    if not runs and not logs:
        raise RunError("Name a run folder, or a match log with --log.")
    if logs and len(runs) > 1:
        raise RunError("A log is of one player, so --log takes one run folder at most.")
    recorded = _recorded_fights(logs, game) if logs else {}
    searches = []
    entries = []
    for path, name in zip(runs, _names(runs), strict=True):
        page = out if out and len(runs) == 1 else path / REPORT
        data = _write_search(path, name, recorded, page)
        searches.append(data)
        entries.append(
            {
                "run": path,
                "report": page,
                "finished": bool(data.summary),
                "result": for_terminal(" ".join([sentence(data), *warnings_of(data)])),
            }
        )
    if len(runs) != 1:
        html = side_by_side_page(searches) if runs else logs_page(recorded)
        page = write_page(out or new_folder(None, "report") / REPORT, html)
    lines = [f"{each['run']}: {each['result']}" for each in entries]
    lines.append(f"Report: {page}")
    return Result({"report": page, "runs": entries}, "\n".join(lines))
