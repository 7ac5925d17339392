"""Reading a request in CSV to a served model as the text that was sent.

MLflow's server parses such a request with pandas before any model sees it, whatever the
model's signature. The category `NA` then becomes a gap, the code `007` becomes 7, and
the German `1.846` becomes a decimal. So its parser is wrapped, to keep the text beside
the frame. The frame itself, which any other model gets, stays as it was.
"""

import functools
import io
from pathlib import Path
from typing import Any, TextIO

import pandas as pd

from catneuro.data.rows import DataError

_TEXT = "catneuro.csv"  # a key of the frame's `attrs`


@functools.cache
def keep_text_of_requests() -> None:
    """Have MLflow's scoring server, in this process, keep the text for `as_sent`."""
    from mlflow.pyfunc import scoring_server

    parse = scoring_server.parse_csv_input

    @functools.wraps(parse)
    def parse_and_keep(csv_input: str | TextIO, *given: Any, **named: Any) -> Any:
        if isinstance(csv_input, str):  # as `mlflow models predict` gives it
            text = Path(csv_input).read_text("utf-8")
        else:
            text = csv_input.read()
        frame = parse(io.StringIO(text), *given, **named)
        frame.attrs[_TEXT] = text
        return frame

    scoring_server.parse_csv_input = parse_and_keep


def as_sent(data: Any) -> Any:
    """A request in CSV with all of its cells as text, or any other request as it is."""
    if not isinstance(data, pd.DataFrame) or _TEXT not in data.attrs:
        return data
    text = io.StringIO(data.attrs[_TEXT])
    # As a header, pandas would rename repeated names and let rows be longer than it.
    try:
        rows = pd.read_csv(text, header=None, dtype=str, na_filter=False)
    except pd.errors.ParserError as error:
        raise DataError(f"The request is not CSV with a header: {error}") from error
    names = rows.iloc[0].tolist()
    return rows.iloc[1:].set_axis(names, axis="columns").reset_index(drop=True)
