"""The result of a command."""

import json
from collections.abc import Iterator, Mapping
from typing import Any


class Result(Mapping[str, Any]):
    """A command's result, as figures by name and as text for a person.

    Args:
        fields: The figures and paths, under the keys that `--json` prints.
        text: What the command prints without `--json`.
    """

    def __init__(self, fields: Mapping[str, Any], text: str) -> None:
        self._fields = dict(fields)
        self.text = text

    def __getitem__(self, key: str) -> Any:
        return self._fields[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    def to_json(self) -> str:
        return json.dumps(self._fields, default=str, allow_nan=False)
