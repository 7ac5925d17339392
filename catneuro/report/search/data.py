"""All that a page knows of a search."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from catneuro.assessment.record import Assessment
from catneuro.report.fights import Fights
from catneuro.report.losses import FIGHTER_LOSS, Loss, loss_of
from catneuro.report.network.architecture import Architecture
from catneuro.report.words import quoted, shortened


@dataclass(frozen=True)
class ReportData:
    """A search, finished or not. A kind of run adds the attributes after `data_key`.

    Attributes:
        name: What the page calls the search.
        folder: Its run folder.
        config: Its settings.
        summary: The summary in `result.json`. It is empty until the search finishes.
        spent_s: The time that it has taken so far.
        trials: The rows of `trials.parquet`.
        finalists: Each finalist's `candidate` and figures, with the winner first.
        architecture: The winner, or else the best network so far.
        assessment: How good the model is. Fighters and older runs have none.
        has_networks: Whether the folder has the weights that exports are made from.
        data_key: Equal for searches that were given the same data.
        loss_scale: The factor that puts an RMSE or MAE of `trials` into the target's
            units, if there is one.
        characters: A fighter's own character, and its opponent's.
        classes: A classifier's labels.
        columns: A table's column names, under a title that says how they were read.
        fights: A fighter's rounds, by opponent.
    """

    name: str
    folder: Path
    config: Mapping[str, Any]
    summary: Mapping[str, Any]
    spent_s: float
    trials: pd.DataFrame
    finalists: pd.DataFrame
    architecture: Architecture | None
    assessment: Assessment | None
    has_networks: bool
    data_key: str
    loss_scale: float | None = None
    characters: Sequence[str] = ()
    classes: Sequence[str] = ()
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    fights: Mapping[str, Fights] = field(default_factory=dict)

    @property
    def is_fighter(self) -> bool:
        return bool(self.characters)

    @property
    def subject(self) -> str:
        """What the model plays or predicts."""
        if self.is_fighter:
            return " against ".join(map(shortened, self.characters))
        targets = self.config.get("roles", {}).get("targets")
        if not targets:
            return "the label" if self.classes else "the target"
        if len(targets) == 1:
            return quoted(targets[0])
        return f"{quoted(targets[0])} and {len(targets) - 1:,} more"

    @property
    def title(self) -> str:
        return self.subject if self.is_fighter else f"Predicting {self.subject}"

    @property
    def data_file(self) -> Path | None:
        """The file or folder of labelled rows that the search read, if it read one."""
        path = self.config.get("table") or self.config.get("data")
        return Path(path) if path and not self.is_fighter else None

    @property
    def loss(self) -> Loss:
        """The loss by which its candidates were ranked."""
        if self.is_fighter:
            return FIGHTER_LOSS
        return loss_of(self.config["metric"], self.loss_scale)

    @property
    def trials_in_units(self) -> pd.DataFrame:
        """The trials, with their losses in the target's units where it has any."""
        return self.trials.assign(loss=self.trials.loss * self.loss.scale)
