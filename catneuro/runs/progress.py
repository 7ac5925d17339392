"""What a job tells the user while it runs. All of it goes to standard error."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Protocol

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from catneuro_base import clock

console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)

_LOG_INTERVAL_S = 10.0


class Report(Protocol):
    def __call__(self, fraction: float, status: str = "") -> None:
        """Say how much of the work is done, from 0 to 1."""


Display = Callable[[str], AbstractContextManager[Report]]
"""Opens a display of progress with a title: `progress` or `silent`."""


def silent(title: str) -> AbstractContextManager[Report]:
    """A display that shows nothing."""
    return nullcontext(lambda fraction, status="": None)


@contextmanager
def progress(title: str) -> Iterator[Report]:
    """A bar with the time left on a terminal, or a line every ten seconds in a log."""
    bar = Progress(
        TextColumn(title, markup=False),
        BarColumn(20),
        TaskProgressColumn(),
        TextColumn("{task.description}", markup=False),
        console=console,
        disable=not console.is_terminal,
    )
    logged = clock.now()
    # The pace is counted from the first report, after any compiling or resuming.
    first: tuple[float, float] | None = None

    def report(fraction: float, status: str = "") -> None:
        nonlocal logged, first
        now = clock.now()
        fraction = min(fraction, 1.0)
        first = first or (now, fraction)
        began, done_before = first
        gained = fraction - done_before
        if gained > 0:
            left_s = round((now - began) * (1 - fraction) / gained)
            status = f"{left_s // 60}:{left_s % 60:02} left  {status}"
        bar.update(task, completed=fraction, description=status)
        if not console.is_terminal and now - logged >= _LOG_INTERVAL_S:
            logged = now
            console.print(f"{title} {fraction:4.0%}  {status}")

    with bar:
        task = bar.add_task("", total=1.0)
        yield report
