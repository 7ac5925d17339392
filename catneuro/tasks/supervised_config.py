"""What the settings of a search on a table and of one on signals have in common."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from catneuro.runs.config import RunConfig

DEFAULT_BUDGET_S = 60.0

_SHORTEST_PLAN_S = 2.0


def merged(defaults: Mapping[str, Any], fields: Mapping[str, Any]) -> dict[str, Any]:
    """Settings laid over others, section by section."""
    sections = {
        key: merged(defaults[key], value)
        for key, value in fields.items()
        if isinstance(value, Mapping) and isinstance(defaults.get(key), Mapping)
    }
    return {**defaults, **fields, **sections}


class SupervisedConfig(RunConfig):
    """The settings of a search on labelled examples. A subclass describes each field.

    Attributes:
        file_settings: The names of the settings that hold paths of data.
        untimed_plan_s: The budget that is planned for when counts end the search.
    """

    file_settings: ClassVar[tuple[str, ...]]
    untimed_plan_s: ClassVar[float]

    sized_for_s: float | None = None

    @property
    def files(self) -> dict[str, Path]:
        """The data that is in files, by the names of its settings."""
        paths = {name: getattr(self, name) for name in self.file_settings}
        return {name: path for name, path in paths.items() if path}

    @property
    def planned_s(self) -> float:
        """The length of search that the sizes of networks and plans are chosen for."""
        planned_s = self.sized_for_s or self.budget_s or self.untimed_plan_s
        return max(planned_s, _SHORTEST_PLAN_S)
