"""The tasks that can be searched, by the name that `run.json` gives them.

A new task is a folder with a `Task` and a `SearchKind`, and one line in `SEARCHES`.
"""

import importlib
from dataclasses import dataclass
from types import ModuleType
from typing import TYPE_CHECKING, Any, cast

from catneuro.tasks.shadowing import require_policy_package

if TYPE_CHECKING:  # the pipeline loads Numba, which an export does not need
    from catneuro.runs.kind import RunKind
    from catneuro.runs.pipeline import SearchKind


@dataclass(frozen=True)
class Registration:
    """Where a kind of run is defined.

    Attributes:
        module: The module whose `KIND` it is.
        needs_policy: Whether that module imports CATNeuro's `policy` package.
    """

    module: str
    needs_policy: bool = False

    def load(self) -> "RunKind":
        if self.needs_policy:
            require_policy_package()
        return importlib.import_module(self.module).KIND

    def models(self) -> ModuleType:
        """The module `models` beside it, whose `whole_model` the exports start from."""
        package = self.module.rpartition(".")[0]
        return importlib.import_module(f"{package}.models")


SEARCHES = {
    "table": Registration("catneuro.tasks.table.kind"),
    "signal": Registration("catneuro.tasks.signal.kind"),
    "fighter": Registration("catneuro.tasks.fighter.kind", needs_policy=True),
}


def search_kind(name: str) -> "SearchKind[Any]":
    return cast("SearchKind[Any]", SEARCHES[name].load())
