"""All that a model knows of its table. It is stored in the ONNX file."""

import json
from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter, ValidationError

from catneuro.data.encoding import Encoding
from catneuro.data.frames import listed
from catneuro.data.rows import DataError
from catneuro.data.targets import Target

VERSION = 3
METADATA_KEY = "catneuro.table"
FORM_KEY = "catneuro.inputs"


@dataclass(frozen=True)
class Schema:
    """How a model reads its rows, and what its outputs mean.

    Attributes:
        offered: Every input column of the table in order, dropped ones too.
        encoding: The columns that are read.
        target: What is predicted.
        missing: The user's words and numbers for a missing cell.
        unnamed: Whether the columns had only places, as those of an array have.
    """

    offered: tuple[str, ...]
    encoding: Encoding
    target: Target
    missing: tuple[str, ...] = ()
    unnamed: bool = False

    @property
    def kinds(self) -> dict[str, str]:
        """The kind of each of the table's columns that is read."""
        columns = reversed(self.encoding.columns)
        kinds = {column.source: column.form.kind for column in columns}
        return {name: kinds[name] for name in self.offered if name in kinds}

    @property
    def matrix_columns(self) -> tuple[str, ...]:
        """The offered columns, and then the inputs that are made from them."""
        columns = self.encoding.columns
        derived = (each.name for each in columns if each.source != each.name)
        return (*self.offered, *derived)

    @property
    def version(self) -> int:
        """The lowest that can hold it, so that older releases read what they can."""
        encoding = self.encoding
        has_new_inputs = encoding.texts or encoding.spare or encoding.crosses
        return 3 if has_new_inputs or self.target.is_multi_label else 2

    def describe_columns(self) -> str:
        by_kind: dict[str, list[str]] = {}
        for name, kind in self.kinds.items():
            by_kind.setdefault(kind, []).append(name)
        return " ".join(
            f"Read as {kind}: {listed(names)}." for kind, names in by_kind.items()
        )

    def to_json(self) -> str:
        """Whatever has its default is left out, so no default may ever change."""
        fields = _ADAPTER.dump_python(self, mode="json", exclude_defaults=True)
        versioned = {"version": self.version, **fields}
        return json.dumps(versioned, ensure_ascii=False, separators=(",", ":"))

    @staticmethod
    def from_json(text: str, source: str) -> "Schema":
        try:
            fields = json.loads(text)
            version = fields.pop("version")
            if version > VERSION:
                raise DataError(
                    f"{source} has format {version}, and this CATNeuro reads up to"
                    f" {VERSION}. Upgrade it."
                )
            if version == 1:
                _lift_version_1(fields)
            return _ADAPTER.validate_python(fields)
        except (ValidationError, json.JSONDecodeError, *_WRONG_SHAPE) as error:
            raise DataError(
                f"{source} is damaged: its description of the table cannot be read."
            ) from error


def _lift_version_1(fields: dict[str, Any]) -> None:
    """Such a model goes on reading cells as it did when it was trained."""
    for column in fields["encoding"]["columns"]:
        column["form"]["version_1"] = True
    target = fields["target"]
    target["forms"] = [{"version_1": True} for _ in target["names"]]


_WRONG_SHAPE = (AttributeError, KeyError, TypeError)
_ADAPTER = TypeAdapter(Schema)
