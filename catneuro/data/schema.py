"""All that a model knows of its table. It is stored in the ONNX file."""

import json
from dataclasses import dataclass

from pydantic import TypeAdapter, ValidationError

from catneuro.data.encoding import Encoding
from catneuro.data.frames import listed
from catneuro.data.rows import DataError
from catneuro.data.targets import Target

VERSION = 1
METADATA_KEY = "catneuro.table"
FORM_KEY = "catneuro.inputs"


@dataclass(frozen=True)
class Schema:
    # every input column of the table in order, dropped ones too
    offered: tuple[str, ...]
    encoding: Encoding
    target: Target
    version: int = VERSION

    @property
    def kinds(self) -> dict[str, str]:
        """The kind of each column that is read."""
        return {column.name: column.form.kind for column in self.encoding.columns}

    def describe_columns(self) -> str:
        by_kind: dict[str, list[str]] = {}
        for column in self.encoding.columns:
            by_kind.setdefault(column.form.kind, []).append(column.name)
        return " ".join(
            f"Read as {kind}: {listed(names)}." for kind, names in by_kind.items()
        )

    def to_json(self) -> str:
        return _ADAPTER.dump_json(self).decode()

    @staticmethod
    def from_json(text: str, source: str) -> "Schema":
        try:
            if (version := json.loads(text)["version"]) > VERSION:
                raise DataError(
                    f"{source} has format {version}, and this CATNeuro reads up to"
                    f" {VERSION}. Upgrade it."
                )
            return _ADAPTER.validate_json(text)
        except (ValidationError, json.JSONDecodeError, KeyError, TypeError) as error:
            raise DataError(
                f"{source} is damaged: its description of the table cannot be read."
            ) from error


_ADAPTER = TypeAdapter(Schema)
