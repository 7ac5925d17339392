"""All that a model knows of its signals. It is stored in the ONNX file."""

import json
from dataclasses import dataclass
from typing import Literal

from pydantic import TypeAdapter, ValidationError

from catneuro.data.rows import DataError
from catneuro.data.targets import Target

VERSION = 1
METADATA_KEY = "catneuro.signal"

Kind = Literal["series", "sound", "picture"]
Layout = Literal["first", "last", "none"]


@dataclass(frozen=True)
class Windows:
    """How a long table is cut into examples.

    Attributes:
        columns: The channels, in order.
        stride: The rows from the start of one window to the start of the next.
        breaks: Columns across whose changes no window is cut.
        time: The column whose gaps no window spans.
    """

    columns: tuple[str, ...]
    stride: int
    breaks: tuple[str, ...] = ()
    time: str | None = None


@dataclass(frozen=True)
class SignalForm:
    """What one example is, and so how any other is brought to the same shape.

    Attributes:
        kind: What the numbers are.
        shape: (channels, time) or (channels, height, width).
        sample_rate: The samples in a second of sound.
        full_scale: The value of white, or of the loudest possible sample.
        layout: Where the user's arrays have their channels.
        stretched: Whether series of any length are stretched to `shape`.
        windows: How the examples were cut from a long table, if they were.

    Example:
        >>> SignalForm("sound", (1, 8000), sample_rate=8000).describe()
        'sound of 1 s at 8,000 Hz'
    """

    kind: Kind
    shape: tuple[int, ...]
    sample_rate: int | None = None
    full_scale: float = 1.0
    layout: Layout = "first"
    stretched: bool = False
    windows: Windows | None = None

    def describe(self) -> str:
        channels, *lengths = self.shape
        if self.sample_rate:
            seconds = lengths[0] / self.sample_rate
            return f"sound of {seconds:.3g} s at {self.sample_rate:,} Hz"
        counted = "1 channel" if channels == 1 else f"{channels:,} channels"
        if self.kind == "series":
            return f"series of {counted} and {lengths[0]:,} steps"
        return f"pictures of {counted}, {lengths[0]:,} high and {lengths[1]:,} wide"


@dataclass(frozen=True)
class SignalSchema:
    """The form of a model's examples, and what it predicts of them."""

    form: SignalForm
    target: Target
    version: int = VERSION

    def to_json(self) -> str:
        return _ADAPTER.dump_json(self).decode()

    @staticmethod
    def from_json(text: str, source: str) -> "SignalSchema":
        try:
            version = json.loads(text)["version"]
            if version <= VERSION:
                return _ADAPTER.validate_json(text)
        except (ValidationError, json.JSONDecodeError, KeyError, TypeError) as error:
            message = f"{source} is damaged: its description cannot be read."
            raise DataError(message) from error
        raise DataError(
            f"{source} has format {version}, which needs a newer CATNeuro than this."
        )


_ADAPTER = TypeAdapter(SignalSchema)
