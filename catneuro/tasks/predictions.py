"""`catneuro predict`: a finished model's answers for a file, for any task."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from catneuro.export.models import load
from catneuro.export.signal_model import SignalModel
from catneuro.tasks.table.predictions import predict_file


def predict(
    model_path: Path, data: Path, keep: Sequence[str], **reading: Any
) -> pd.DataFrame:
    """A row for each example. `reading` has the keywords of `predict_file`."""
    model = load(model_path)
    if not isinstance(model, SignalModel):
        return predict_file(model_path, data, keep=keep, **reading)
    from catneuro.tasks.signal.evaluation import predict_examples, request_for

    roles = {key: reading[key] for key in ("decimal", "dates", "missing")}
    request = request_for(model, reading["encoding"], **roles)
    return predict_examples(model, data, request, keep)
