"""The settings of a search on signals, and their fit to the data and the budget."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import BaseModel, Field, model_validator

from catneuro.data.roles import Roles
from catneuro.data.signals.examples import LABEL, Request, SignalReading
from catneuro.data.signals.schema import SignalForm
from catneuro.data.splits import Holdout
from catneuro.genome.signal_genes import SignalSpaceSettings
from catneuro.runs.config import STRICT, Share
from catneuro.runs.search_settings import SearchSettings
from catneuro.tasks.supervised_config import DEFAULT_BUDGET_S, SupervisedConfig, merged

_DEFAULTS: dict[str, Any] = {
    "roles": {"targets": (LABEL,)},
    "search": {
        "population": 16,
        "brood": 8,
        "keep_best": 24,
        "keep_module_probability": 0.9,
        "blueprint": {"max_nodes": 13},
        "modules": [{"max_nodes": 5}] * 5,
    },
    "training": {
        "epochs": 1000,
        "racing_epochs": 1,
        "batch_size": 32,
        "inheritance": False,
        "hurry": True,
    },
}
_MOST_VALIDATION_ROWS = 8000
_LONG_SERIES_STEPS = 2048


class SignalSearchSettings(SearchSettings):
    """The Cultural Algorithm's settings, and those of networks for signals."""

    space: SignalSpaceSettings = Field(
        SignalSpaceSettings(), description="What a network may be made of."
    )


class SignalFinalSettings(BaseModel):
    """How the best candidates are compared, and the winner is trained."""

    model_config = STRICT

    count: int = Field(
        6, ge=1, description="How many of the best candidates train for longer."
    )
    folds: int = Field(
        5, ge=1, le=20, description="Most folds that compare them, if rows are few."
    )
    refit: bool = Field(
        True, description="The winner's last training has the validation rows too."
    )


class SignalConfig(SupervisedConfig):
    """A search on series, sound or pictures.

    Example:
        >>> SignalConfig(data=Path("har.npz"), max_weights=2000).budget_s
        60.0
    """

    has_flat_networks: ClassVar[bool] = False
    file_settings: ClassVar[tuple[str, ...]] = ("data", "validation")
    untimed_plan_s: ClassVar[float] = 20.0

    data: Path | None = Field(
        None, description="A folder, an .npz or .ts file, or a table."
    )
    validation: Path | None = Field(
        None, description="More such data, to choose on in place of held-out rows."
    )
    roles: Roles = Roles(targets=(LABEL,))
    reading: SignalReading = SignalReading()
    encoding: str | None = Field(None, description="The encoding of a text file.")
    metric: str | None = Field(
        None, description="What is optimised. Default: log_loss or rmse."
    )
    validation_share: Share = Field(
        0.2, description="Share held out to choose on. Default: at most 8,000 rows."
    )
    test_share: float = Field(
        0.1, ge=0, lt=1, description="Share held out to test, unless the data has such."
    )
    search_share: Share = Field(0.36, description="Share of the budget for evolving.")
    sized_for_s: float | None = Field(
        None,
        gt=0,
        description="The budget that plans are sized for. Default: budget_s, or 20.",
    )
    search: SignalSearchSettings = SignalSearchSettings()
    finalists: SignalFinalSettings = SignalFinalSettings()

    @model_validator(mode="before")
    @classmethod
    def _with_defaults(cls, fields: Any) -> Any:
        if not isinstance(fields, Mapping):
            return fields
        return merged(_DEFAULTS, fields)

    @model_validator(mode="after")
    def _with_budget(self) -> Self:
        if self.budget_s or self.search.generations or self.search.patience:
            return self
        vars(self)["budget_s"] = DEFAULT_BUDGET_S
        return self

    @property
    def request(self) -> Request:
        return Request(self.roles, self.reading, encoding=self.encoding)

    @property
    def candidate_s(self) -> float:
        """How long a usual candidate trains. A longer search also has more of them."""
        return 2.0 * (self.planned_s / 300) ** 0.7

    def holdout(self, rows: int) -> Holdout:
        share = self.validation_share
        if "validation_share" not in self.model_fields_set:
            share = min(share, _MOST_VALIDATION_ROWS / rows)
        return Holdout(share, self.test_share, self.seed, self.finalists.folds)

    def default_weights(self, rows: int, outputs: int) -> int:
        """The size of network for so many rows, when no limit is given."""
        affordable = 2000 * self.planned_s**0.5
        return int(max(min(affordable, 10 * rows), 8000)) + 32 * outputs

    def sized(self, form: SignalForm, holdout: Holdout) -> Self:
        """With the settings that depend on the data filled in, where not given."""
        is_sound = form.kind == "sound"
        is_long = form.kind == "series" and form.shape[0] == 1
        is_long = is_long and form.shape[1] >= _LONG_SERIES_STEPS
        space = self.search.space.fitted(form.shape, is_sound, is_long)
        is_for_device = self.int8 or self.max_flash or self.max_ram
        if is_for_device and "activations" not in space.model_fields_set:
            space = space.model_copy(update={"activations": ("relu",)})
        rows = {"validation_rows": int(min(1000 + 10 * self.planned_s, 20_000))}
        if space.bands:  # each set of sound features must be computed for them all
            rows["sample_rows"] = int(1000 + 30 * self.planned_s)
        for key in self.training.model_fields_set:
            rows.pop(key, None)
        changes = {
            "search": self.search.model_copy(update={"space": space}),
            "training": self.training.model_copy(update=rows),
            "validation_share": holdout.validation_share,
            "sized_for_s": self.planned_s,
        }
        return self.model_copy(update=changes)
