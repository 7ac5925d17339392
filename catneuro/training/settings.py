"""How candidates are trained and scored."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from catneuro.genome.graph import Schedule


class TrainingSettings(BaseModel):
    """The `training` section of a run's config. Each field has its description.

    Example:
        >>> TrainingSettings(epochs=10, racing=False).batch_size
        256
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    sample_rows: int = Field(
        200_000, ge=1, description="Training rows that candidates see, at most."
    )
    validation_rows: int = Field(
        30_000, ge=1, description="Held-out rows that score candidates, at most."
    )
    epochs: int = Field(
        6, ge=1, description="Passes over the sample that a candidate gets in all."
    )
    batch_size: int = Field(256, ge=2, le=65_536, description="Rows in one update.")
    schedule: Schedule = Field(
        "anneal", description="The schedule of the learning rate, unless it is a gene."
    )
    early_stopping: bool = Field(
        False, description="Stop at the first epoch that raises the held-out loss."
    )
    racing: bool = Field(
        True, description="Give only the most promising candidates all their epochs."
    )
    racing_epochs: int = Field(
        2, ge=1, description="Epochs that every candidate gets in a race."
    )
    racing_share: float = Field(
        0.3, gt=0, le=1, description="Share of the candidates that go on."
    )
    inheritance: bool = Field(
        True, description="Start a candidate from its parent's weights."
    )
    cache: bool = Field(True, description="Reuse the result of an identical assembly.")
    hurry: bool = Field(
        False,
        description=(
            "Shorten a candidate's plan, if need be, to end with the search's time."
        ),
    )
    engine: Literal["auto", "torch"] = Field(
        "auto", description="On a CPU, `auto` is the fused kernel."
    )

    @model_validator(mode="after")
    def _race_fits(self) -> Self:
        if self.racing and self.racing_epochs > self.epochs:
            raise ValueError(
                f"racing_epochs ({self.racing_epochs}) must not be above epochs"
                f" ({self.epochs})"
            )
        return self
