"""Predicting with a signal's model in ONNX Runtime."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from catneuro.data.rows import DataError
from catneuro.data.signals.arrays import array_examples
from catneuro.data.signals.examples import Examples, Request
from catneuro.data.signals.schema import METADATA_KEY, SignalSchema
from catneuro.export.onnx_graph import INPUT
from catneuro.export.runtime import opened

_CHUNK_VALUES = 500_000


class NoSignalModelError(DataError):
    """A sound ONNX file is of another task."""


def _is_path(data: Any) -> bool:
    return isinstance(data, str | os.PathLike)


class SignalModel:
    """A model of series, sound or pictures, as `catneuro.load` gives it.

    It predicts for an array in the layout of its training data, for a path of any kind
    that a search takes, or for a list of files of sound or pictures.

    Args:
        content: The ONNX file.
        source: What to call it in messages.

    Example:
        ```python
        model = catneuro.load("runs/words")
        model.predict(["yes.wav", "no.wav"])
        ```
    """

    def __init__(self, content: bytes, source: str = "The model") -> None:
        self.content = content
        self._session, metadata = opened(content, source)
        if METADATA_KEY not in metadata:
            raise NoSignalModelError(f"{source} is not CATNeuro's model of signals.")
        self.schema = SignalSchema.from_json(metadata[METADATA_KEY], source)

    def __reduce__(self) -> tuple[Any, ...]:
        return SignalModel, (self.content,)

    @property
    def classes_(self) -> np.ndarray:
        """In the order of the probabilities. A regression has none."""
        return np.array(self.schema.target.classes)

    def predict(self, data: Any) -> np.ndarray:
        """The labels, or the values in the targets' units."""
        outputs = self.run(self.read(data).values)
        target = self.schema.target
        return self.classes_[target.decide(outputs)] if target.classes else outputs

    def predict_proba(self, data: Any) -> np.ndarray:
        if not self.schema.target.classes:
            raise DataError(
                "The model is a regression, so it has no probabilities. Use predict."
            )
        return self.run(self.read(data).values)

    def read(self, data: Any, request: Request | None = None) -> Examples:
        """The data in the model's own form. Of an .npz with parts, only the test."""
        from catneuro.data.signals.files import read_examples
        from catneuro.data.signals.media import read_media

        request = request or Request(form=self.schema.form)
        if _is_path(data):
            path = Path(data)
            examples = read_examples(path, request, wants_labels=False)
            return examples.tested() if path.suffix.lower() == ".npz" else examples
        is_list = isinstance(data, list | tuple) or getattr(data, "ndim", 0) == 1
        if is_list and len(data) and all(map(_is_path, data)):
            return read_media([Path(each) for each in data], request)
        return array_examples(data, request)

    def run(self, values: np.ndarray) -> np.ndarray:
        """Probabilities or values, for examples in the model's own form."""
        step = max(1, _CHUNK_VALUES // values[0].size)
        chunks = []
        for start in range(0, len(values), step):
            chunk = np.ascontiguousarray(values[start : start + step], np.float32)
            chunks.append(self._session.run(None, {INPUT: chunk})[-1])
        outputs = np.concatenate(chunks, dtype=float)
        if self.schema.target.classes:
            outputs /= outputs.sum(1, keepdims=True)
        return outputs
