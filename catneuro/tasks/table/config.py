"""The settings of a search on a table, and their fit to its size and the budget."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import BaseModel, Field, model_validator

from catneuro.data.roles import Roles
from catneuro.data.splits import Holdout
from catneuro.runs.config import STRICT, Share
from catneuro.tasks.supervised_config import DEFAULT_BUDGET_S, SupervisedConfig, merged

_ENOUGH_VALIDATION_ROWS = 600
_FOLD_ROWS_PER_S = 600
_MOST_FOLDS = 5
_UNTIMED_TRIALS = 12
_SEARCH_SHARE = 0.22
_DEFAULTS: dict[str, Any] = {
    "search": {
        "population": 12,
        "keep_best": 8,
        "blueprint": {"max_nodes": 10},
        "space": {
            "widths": (64, 512),
            "activations": ("relu", "leaky_relu", "silu"),
            "bias_probability": 1.0,
            "gate_probability": 0.4,
            "scales": (0.25, 1.0),
            "learning_rates": (0.003, 0.02),
            "recipes": {},
        },
    },
    "training": {"inheritance": False, "hurry": True},
}


def _racing_epochs(epochs: int) -> int:
    return max(1, epochs // 3)


class FinalSettings(BaseModel):
    """How the best candidates become the model. Each field describes itself.

    Example:
        >>> FinalSettings(networks=1, most_accurate=True).count
        3
    """

    model_config = STRICT

    count: int = Field(
        3,
        ge=1,
        description="How many of the best assemblies have their training tuned.",
    )
    trials: int | None = Field(
        None, ge=0, description="Most tuning trials. Default: 12 without a budget."
    )
    epochs: int = Field(
        400, ge=1, description="Most passes over the training rows in one trial."
    )
    folds: int | None = Field(
        None,
        ge=1,
        le=20,
        description="Folds that score a trial. Default: up to 5 if small.",
    )
    networks: int = Field(
        8,
        ge=1,
        le=64,
        description="Most networks in the model. 1 rules out an ensemble.",
    )
    most_accurate: bool = Field(
        False,
        description=(
            "Hand over the most accurate model, not the smallest within noise of it."
            " Any limit on size implies this."
        ),
    )
    distil: bool = Field(
        True,
        description=(
            "Teach single networks what an ensemble and boosted trees know. With no"
            " trials there is none of this."
        ),
    )
    refit: bool = Field(
        True, description="Train the chosen networks again, on the validation rows too."
    )


class TableConfig(SupervisedConfig):
    """The settings of a search on a table. Each field describes itself.

    Example:
        >>> TableConfig(roles={"targets": ["churned"]}).budget_s
        60.0
    """

    file_settings: ClassVar[tuple[str, ...]] = ("table", "validation")
    untimed_plan_s: ClassVar[float] = DEFAULT_BUDGET_S

    roles: Roles
    table: Path | None = Field(None, description="A table's file.")
    validation: Path | None = Field(
        None, description="A second table, to choose on in place of held-out rows."
    )
    encoding: str | None = Field(
        None,
        description="The encoding of text files. Default: UTF-8, UTF-16 or cp1252.",
    )
    sheet: str | None = Field(
        None, description="A workbook's sheet. Default: the one that has the targets."
    )
    header: int | None = Field(
        None,
        ge=0,
        description="The header's row, or 0 if there is none. Default: found.",
    )
    metric: str | None = Field(
        None, description="What is optimised. Default: log_loss or rmse."
    )
    validation_share: Share = Field(
        0.2, description="Share of the rows, groups or times held out to choose on."
    )
    test_share: float = Field(
        0.1, ge=0, lt=1, description="Share held out only to report the result."
    )
    search_share: Share | None = Field(
        None, description="Share of the budget for evolving. Default: 0.22."
    )
    sized_for_s: float | None = Field(
        None,
        gt=0,
        description=(
            "The budget that networks and plans are sized for. Default: budget_s,"
            " or 60."
        ),
    )
    screen_columns: bool = Field(
        True, description="Let the model leave out columns that seem to be useless."
    )
    cross_columns: bool = Field(
        True, description="Let the model read some pairs of columns as categories."
    )
    screened_columns: tuple[str, ...] | None = Field(
        None, description="The columns that screening kept. The search fills this in."
    )
    finalists: FinalSettings = FinalSettings()

    @model_validator(mode="before")
    @classmethod
    def _with_defaults(cls, fields: Any) -> Any:
        if not isinstance(fields, Mapping):
            return fields
        fields = dict(fields)
        search = fields.get("search")
        is_counted = isinstance(search, Mapping) and bool(
            search.get("generations") or search.get("patience")
        )
        if fields.get("budget_s") is None and not is_counted:
            fields["budget_s"] = DEFAULT_BUDGET_S
        training = fields.get("training")
        if isinstance(training, Mapping) and isinstance(training.get("epochs"), int):
            racing_epochs = _racing_epochs(training["epochs"])
            fields["training"] = {"racing_epochs": racing_epochs, **training}
        return merged(_DEFAULTS, fields)

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        if self.validation_share + self.test_share > 0.9:
            raise ValueError(
                "validation_share and test_share must leave at least a tenth of the"
                " rows for training."
            )
        return self

    def holdout(self, rows: int) -> Holdout:
        """How a table of so many rows is split.

        A small table's few validation rows would mislead, so it is cross-validated as
        far as time allows.
        """
        rows = max(rows, 1)
        folds = 1
        if self.validation_share * rows < _ENOUGH_VALIDATION_ROWS:
            affordable = int(_FOLD_ROWS_PER_S * self.planned_s / rows)
            folds = min(max(affordable, 1), _MOST_FOLDS)
        folds = self.finalists.folds or folds
        return Holdout(self.validation_share, self.test_share, self.seed, folds)

    def useful_weights(self, rows: int) -> int:
        """The size that so many rows support, and that the budget can train many of."""
        return int(min(8100 * self.planned_s**0.5, 200 * rows, 2_000_000))

    @property
    def wants_small(self) -> bool:
        """Whether the smallest good model is wanted. A limit has settled the size."""
        limits = (self.max_weights, self.max_flash, self.max_ram, self.max_macs)
        return not (self.finalists.most_accurate or any(limits))

    @property
    def distils(self) -> bool:
        return self.finalists.distil and self.finalists.trials != 0

    def room(self, rows: int) -> float:
        """About how many networks of that size the user's limits hold."""
        by_flash = self.max_flash and self.max_flash / (1 if self.int8 else 4)
        limits = [each for each in (self.max_weights, by_flash, self.max_macs) if each]
        return min(limits, default=math.inf) / self.useful_weights(rows)

    def sized(self, rows: int) -> Self:
        """With the settings filled in that depend on the number of training rows."""
        training = {
            key: value
            for key, value in self._training_for(rows).items()
            if key not in self.training.model_fields_set
        }
        generations = self.search.generations
        if self.budget_s and not generations:
            # More candidates would only be fitted to the noise of the validation rows.
            generations = 1 + rows // 50
        trials = self.finalists.trials
        if trials is None:
            trials = 4 + rows // 25 if self.budget_s else _UNTIMED_TRIALS
        sections = {
            "training": self.training.model_copy(update=training),
            "search": self.search.model_copy(update={"generations": generations}),
            "finalists": self.finalists.model_copy(update={"trials": trials}),
            "search_share": self.search_share or _SEARCH_SHARE,
        }
        return self.model_copy(update=sections)

    def _training_for(self, rows: int) -> dict[str, int]:
        # A candidate's cost, which is its weights times the rows that it sees, grows
        # more slowly than the budget, so that a longer search also has more
        # generations. Networks that a limit keeps small see more rows.
        smallness = min(max(self.room(rows), 0.2), 1)
        rows_seen = int(33_700 * self.planned_s**0.3 / smallness**0.8)
        sample = min(rows, rows_seen // 3)
        epochs = max(min(rows_seen // sample, 40), self.training.racing_epochs)
        near_root = 2 ** round(math.log2(rows**0.5))
        return {
            "sample_rows": sample,
            "validation_rows": 20_000,
            "epochs": epochs,
            "racing_epochs": _racing_epochs(epochs),
            "batch_size": min(max(near_root, 16), 256),
        }
