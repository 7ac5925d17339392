"""Telling from a search's data which task it is for."""

from collections.abc import Sequence
from pathlib import Path

from catneuro.data.reading.formats import is_table
from catneuro.data.roles import Roles
from catneuro.data.signals.examples import LABEL, Request
from catneuro.data.signals.files import holds_signals
from catneuro.runs.config import shipped_configs


def task_for(
    source: str, targets: Sequence[str], ignore: Sequence[str], encoding: str | None
) -> str:
    """The task's name: "signal", "table" or "fighter", whose source is a config."""
    if not targets and source in shipped_configs():
        return "fighter"
    path = Path(source)
    roles = Roles(targets=tuple(targets) or (LABEL,), ignore=tuple(ignore))
    if holds_signals(path, Request(roles, encoding=encoding)):
        return "signal"
    return "table" if targets or is_table(path) else "fighter"
