"""Telling the user how to go on when a run is cut short."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from catneuro.runs.folder import MODEL, Run, RunFolder
from catneuro.runs.progress import console
from catneuro.runs.stopping import before_stopping
from catneuro_base import shell


def resume_command(run: RunFolder) -> str:
    return shell.command("catneuro", "resume", run.path)


def _say_stopped(run: Run, how_to_go_on: str | None) -> None:
    sentences = ["Stopped."]
    if (run / MODEL).exists():
        sentences.append(f"The best model so far is {run / MODEL}.")
    sentences.append(f"To go on: {how_to_go_on or resume_command(run)}")
    console.show_cursor()  # a progress bar may still be hiding it
    console.print(" ".join(sentences))


@contextmanager
def resumable(
    run: Run,
    close: Callable[[str], object] = lambda status: None,
    how_to_go_on: str | None = None,
) -> Iterator[None]:
    """If the block is cut short, say how to go on.

    Args:
        run: The run that the block works on.
        close: Called with MLflow's status for the cause, KILLED or FAILED.
        how_to_go_on: The advice, if it is not the `catneuro resume` command.
    """
    lock = threading.Lock()
    stopped = threading.Event()

    # The main thread and the signal watcher may both call this.
    def stop(status: str = "KILLED") -> None:
        with lock:
            if stopped.is_set():
                return
            stopped.set()
            try:
                _say_stopped(run, how_to_go_on)
            finally:
                close(status)

    before_stopping(stop)
    try:
        yield
    except KeyboardInterrupt:
        stop("KILLED")
        raise
    except OSError:
        stop("FAILED")
        raise
    except Exception:
        close("FAILED")
        raise
