"""The `catneuro` command: its subcommands, and how errors and signals end it."""

import signal
import sys

import typer

from catneuro.cli.cones import cones
from catneuro.cli.truth_table import truth_table

app = typer.Typer(
    help="Find small neural networks with a Cultural Algorithm.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(cones)
app.command()(truth_table)

_PACKAGES = ("catneuro", "fightingice_bridge", "policy")


def _is_bad_input(error: Exception) -> bool:
    """Each package reports bad input with its own subclass of ValueError. Anything but that or I/O is a bug."""
    return isinstance(error, OSError) or type(error).__module__.partition(".")[0] in _PACKAGES


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app()
    except (ValueError, OSError) as error:
        if not _is_bad_input(error):
            raise
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
