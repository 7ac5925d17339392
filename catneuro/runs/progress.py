"""What a job tells the user while it runs. All of it goes to standard error."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)

_LOG_INTERVAL_S = 10.0


class Report(Protocol):
    def __call__(self, fraction: float, status: str = "") -> None:
        """Say how much of the work is done, from 0 to 1."""


@contextmanager
def progress(title: str) -> Iterator[Report]:
    """A bar with the time left on a terminal; a plain line every ten seconds in a log."""
    columns = TextColumn(title, markup=False), BarColumn(20), TaskProgressColumn()
    status_column = TextColumn("{task.description}", markup=False)
    logged = time.monotonic()
    # the pace is counted from here, after any compiling or resuming
    first: tuple[float, float] | None = None
    with Progress(
        *columns, status_column, console=console, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("", total=1.0)

        def report(fraction: float, status: str = "") -> None:
            nonlocal logged, first
            now = time.monotonic()
            fraction = min(fraction, 1.0)
            began, done_before = first = first or (now, fraction)
            gained = fraction - done_before
            left_s = (
                round((now - began) * (1 - fraction) / gained) if gained > 0 else None
            )
            text = (
                status
                if left_s is None
                else f"{left_s // 60}:{left_s % 60:02} left  {status}"
            )
            bar.update(task, completed=fraction, description=text)
            if not console.is_terminal and now - logged >= _LOG_INTERVAL_S:
                logged = now
                console.print(f"{title} {fraction:4.0%}  {text}")

        yield report
