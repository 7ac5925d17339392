"""A kind of run: whatever `run.json` names, and `catneuro resume` can go on with."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from catneuro.runs.errors import RunError
from catneuro.runs.folder import Run, RunFolder
from catneuro.runs.result import Result


class RunKind(ABC):
    """How runs of one kind are checked and continued.

    Attributes:
        name: The `kind` in `run.json`.
    """

    name: ClassVar[str]

    @abstractmethod
    def check(self, run: Run, began_with: Mapping[str, Any]) -> None:
        """Raise `RunError` if the run cannot go on, before a resume changes anything.

        `run.about` has the config with the user's changes, and `began_with` has the
        stored one. Data that has moved may be given its new path in `run.about`.
        """

    @abstractmethod
    def carry_on(self, run: Run) -> Result:
        """Do whatever of the run is not yet done."""


class StudyKind(RunKind):
    """A kind of run that is no search, but whose page `catneuro report` rebuilds."""

    @abstractmethod
    def report(self, run: RunFolder, page: Path | None) -> Result:
        """Write the page, in the run folder unless `page` is given."""


def require_same_limits(run: Run, began_with: Mapping[str, Any], what: str) -> None:
    """Refuse a new budget or count of generations. `what` says what the run is."""
    config = run.about["config"]
    if any(config[key] != began_with[key] for key in ("budget_s", "search")):
        raise RunError(
            f"{run.path} is {what}, so it takes no --budget or --generations."
        )
