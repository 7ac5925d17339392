"""All that a page knows of a search."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from catneuro.report.architecture import Architecture
from catneuro.report.fights import Fights

_LONGEST_NAME = 60


@dataclass(frozen=True)
class ReportData:
    """`trials` has the columns of `trials.parquet`.

    `finalists` has each one's `candidate` and figures, winner first.

    Until the search is finished there are no finalists, `summary` is empty, and
    `network` is the best so far.
    """

    name: str
    config: Mapping[str, Any]
    summary: Mapping[str, Any]
    spent_s: float
    trials: pd.DataFrame
    finalists: pd.DataFrame
    architecture: Architecture | None
    data: str  # equal for searches whose losses can be compared
    characters: Sequence[str] = ()  # of a fighter: its own, and its opponent's
    classes: Sequence[str] = ()
    # of a table: names, by how they are read
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    fights: Mapping[str, Fights] = field(default_factory=dict)  # by opponent

    @property
    def subject(self) -> str:
        if self.characters:
            return " against ".join(map(shortened, self.characters))
        first, *others = self.config["roles"]["targets"]
        return quoted(first) + f" and {len(others):,} more" * bool(others)

    @property
    def loss_name(self) -> str:
        """What candidates were ranked by. It is not in the targets' own units."""
        if self.characters:
            return "divergence from the table"
        metric = self.config["metric"]
        names = {
            "log_loss": "log-loss",
            "rmse": "RMSE of the scaled target",
            "mae": "MAE of the scaled target",
        }
        return names.get(metric, f"1 \N{MINUS SIGN} {metric_name(metric)}")


def metric_name(metric: str) -> str:
    names = {
        "log_loss": "log-loss",
        "accuracy": "accuracy",
        "balanced_accuracy": "balanced accuracy",
        "r2": "R²",
    }
    return names.get(metric, metric.upper().replace("_", " "))


def shortened(text: object) -> str:
    """A user's text, with its middle cut out if it is long, and with escapes for what
    would not show.
    """
    text = str(text)
    half = _LONGEST_NAME // 2
    text = (
        text
        if len(text) <= _LONGEST_NAME
        else f"{text[:half]}\N{HORIZONTAL ELLIPSIS}{text[1 - half :]}"
    )
    return "".join(
        letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text
    )


def quoted(text: object) -> str:
    """For a sentence, whose order a right-to-left name must not change."""
    return f"“\N{FIRST STRONG ISOLATE}{shortened(text)}\N{POP DIRECTIONAL ISOLATE}”"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
