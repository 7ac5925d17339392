"""The `catneuro` command: its subcommands, and how errors and signals end it."""

import _thread
import atexit
import gc
import io
import signal
import sys
import threading
import warnings
from typing import Any

import typer

from catneuro.cli.compare import compare
from catneuro.cli.cones import cones
from catneuro.cli.evaluate import evaluate
from catneuro.cli.export import export
from catneuro.cli.fighter import bundle, exploit, learn, play, replay
from catneuro.cli.promote import promote
from catneuro.cli.report import report
from catneuro.cli.search import resume, search, ui
from catneuro.cli.tables import predict
from catneuro.cli.truth_table import truth_table
from catneuro.runs.stopping import INTERRUPTED_STATUS
from catneuro_base.errors import CATNeuroError

app = typer.Typer(
    help="Find small neural networks with a Cultural Algorithm.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    search,
    resume,
    predict,
    evaluate,
    export,
    learn,
    play,
    replay,
    exploit,
    bundle,
    compare,
    report,
    ui,
    promote,
):
    app.command()(command)
app.command()(cones)
app.command()(truth_table)


_interrupted = threading.Event()


def _raise_again(unraisable: Any) -> None:
    """Ctrl-C during a compile can land in a callback of LLVM's, which swallows it."""
    if issubclass(unraisable.exc_type, KeyboardInterrupt):
        _interrupted.set()
        threading.Timer(0.01, _thread.interrupt_main).start()
    else:
        sys.__unraisablehook__(unraisable)


def _write_utf_8() -> None:
    """Windows would write to a file in a code page, which lacks most letters."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper) and not stream.isatty():
            stream.reconfigure(encoding="utf-8", errors=stream.errors, newline="\n")


def _collect_garbage_seldom() -> None:
    """The libraries make a million lasting objects.

    Searching them at the usual rate, and again at exit, takes a sixth of a
    short command's time.
    """
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)


def main() -> None:
    _collect_garbage_seldom()
    _write_utf_8()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.unraisablehook = _raise_again
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    try:
        app()
    except Exception as error:
        if _interrupted.is_set():
            sys.exit(INTERRUPTED_STATUS)
        if not isinstance(error, CATNeuroError | OSError):
            raise
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
