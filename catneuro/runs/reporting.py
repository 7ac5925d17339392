"""Writing a search's own page as it ends."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from catneuro.report.search.html import search_page
from catneuro.report.words import shortened
from catneuro.runs.files import write_bytes
from catneuro.runs.folder import REPORT, RunFolder
from catneuro.runs.progress import console
from catneuro.runs.report_data import Describe, read_report_data


@contextmanager
def at_no_risk(what: str) -> Iterator[None]:
    """Only warn if the block fails: drawing must never cost a search its result."""
    try:
        yield
    except Exception as error:
        console.print(f"The result is safe, but {what} could not be made: {error!r}")


def write_page(path: Path, html: str) -> Path:
    write_bytes(path, html.encode(errors="replace"))
    return path


def ensure_report(run: RunFolder, describe: Describe) -> None:
    """Write the page of a finished search, unless it has one."""
    if run.report_page:
        return
    with at_no_risk("its report"):
        name = shortened(run.path.resolve().name)
        write_page(run / REPORT, search_page(read_report_data(run, name, describe)))
