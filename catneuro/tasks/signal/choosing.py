"""Telling signals from tables, for the command."""

from collections.abc import Sequence
from pathlib import Path

from catneuro.data.roles import Roles
from catneuro.data.signals.examples import LABEL, Request
from catneuro.data.signals.files import holds_signals


def is_signal_source(
    path: Path, targets: Sequence[str], ignore: Sequence[str], encoding: str | None
) -> bool:
    """Whether that data is signals even without `--window`."""
    roles = Roles(targets=tuple(targets) or (LABEL,), ignore=tuple(ignore))
    return holds_signals(path, Request(roles, encoding=encoding))
