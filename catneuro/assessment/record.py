"""What is known of a model's quality: the content of a run's `assessment.json`.

It holds counts, means and quantiles, and never a single row's values.
"""

import json
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

from catneuro_base.errors import CATNeuroError
from catneuro_base.formats import require_format

ASSESSMENT = "assessment.json"
VERSION = 1

Predictor = Literal["model", "constant", "linear", "boosting"]
Part = Literal["test", "validation", "given"]
Standing = Literal["better", "level", "worse"]

PREDICTOR_TITLES: dict[Predictor, str] = {
    "model": "This model",
    "constant": "Constant guess",
    "linear": "Linear model",
    "boosting": "Boosted trees",
}
FIGURE_TITLES = {
    "log_loss": "Log-loss",
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "exact_match": "All answers right",
    "roc_auc": "AUC",
    "f1": "F1",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
}
LOWER_IS_BETTER = ("log_loss", "rmse", "mae")


class AssessmentError(CATNeuroError):
    """A model cannot be assessed, or its assessment cannot be read."""


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Figure(_Record):
    """A measured value with its 95% interval, which is None with too few rows."""

    value: float
    low: float | None = None
    high: float | None = None


class Difference(_Record):
    """A model's figure minus another's, on the same rows.

    Attributes:
        name: The figure that is compared, a key of `FIGURE_TITLES`.
        figure: The difference, with its interval.
        standing: The first model's. It is "level" if the interval includes zero, if
            both are the linear model, or if very few rows rank two fitted models.
    """

    name: str
    figure: Figure
    standing: Standing


class Scores(_Record):
    """The figures of the model, or of one baseline.

    Attributes:
        figures: By the keys of `FIGURE_TITLES`, in the order to show them. A figure
            that is undefined on these rows is absent. With several targets, each is the
            mean over the targets.
        by_target: The figures of each target, if there are several.
        training_rows: How many rows a baseline was fitted to.
        difference: For a baseline, how the model stands against it.
    """

    figures: dict[str, Figure]
    by_target: dict[str, dict[str, Figure]] = {}
    training_rows: int | None = None
    difference: Difference | None = None

    @property
    def target_figures(self) -> list[str]:
        """The names of the figures that some target has by itself."""
        by_target = self.by_target.values()
        return [name for name in self.figures if any(name in own for own in by_target)]


class Verdict(_Record):
    """Plain sentences on the model, with what to do if `warning` is set."""

    code: str
    warning: bool
    text: str


class Summary(_Record):
    """The part of an assessment that `result.json` repeats.

    Attributes:
        part: Which rows were scored. Validation rows were also used to choose the
            model, so they flatter it. Given rows are those of `catneuro evaluate`.
        rows: How many rows were scored.
        loss: Which figure is the loss: "log_loss" or "rmse".
        positive: With two classes, the one whose F1 is given. With more, F1 and AUC
            are means over the classes.
        scores: The model's first, and then each baseline's.
        verdicts: The most important first.
    """

    part: Part
    rows: int
    loss: str
    positive: str | None = None
    scores: dict[Predictor, Scores]
    verdicts: list[Verdict] = []

    def metrics(self) -> dict[str, float]:
        """The figures under flat names, such as `test_f1` and `linear_f1_low`."""
        flat = {f"{self.part}_rows": float(self.rows)}
        for predictor, scores in self.scores.items():
            prefix = self.part if predictor == "model" else predictor
            for name, figure in scores.figures.items():
                flat[f"{prefix}_{name}"] = figure.value
                if figure.low is not None and figure.high is not None:
                    flat[f"{prefix}_{name}_low"] = figure.low
                    flat[f"{prefix}_{name}_high"] = figure.high
        return flat


class Confusion(_Record):
    """`counts[true][predicted]` are numbers of rows, by their weights if they have any.

    With very many classes, the rarest are merged into a last one.
    """

    classes: list[str]
    counts: list[list[float]]


class Answers(_Record):
    """How one target of a multi-label task was answered.

    Attributes:
        target: The target's name.
        counts: As in `Confusion`, for no and then yes.
        threshold: The probability above which the answer is yes.
    """

    target: str
    counts: list[list[float]]
    threshold: float


class CalibrationBin(_Record):
    """Rows with similar probabilities: their mean, and how often it came true."""

    rows: int
    predicted: float
    observed: Figure


class Calibration(_Record):
    """Whether probabilities can be taken at their word.

    Attributes:
        of: The class whose probability is binned; None for each row's likeliest.
        bins: From the lowest probability to the highest.
        error: The mean gap between `predicted` and `observed`.
    """

    of: str | None
    bins: list[CalibrationBin]
    error: float


class ResidualBin(_Record):
    """Rows with similar predictions, and the spread of their true values.

    `low` and `high` are `predicted` plus the residuals' 10th and 90th percentiles.
    """

    rows: int
    predicted: float
    actual: float
    low: float
    high: float


class Residuals(_Record):
    """One numeric target's errors, in its units. A residual is actual - predicted.

    Attributes:
        target: The target's name.
        bins: From the lowest predictions to the highest.
        edges: The edges of a histogram of the residuals. Its outer bars also hold the
            few residuals beyond them.
        counts: The histogram's numbers of rows.
    """

    target: str
    bins: list[ResidualBin]
    edges: list[float]
    counts: list[int]


class Importance(_Record):
    """How much the loss rises when one input is shuffled among the rows."""

    name: str
    rise: Figure


class Cost(_Record):
    """The model's size, and the speed of its ONNX file on the machine that made it.

    `macs` are the multiply-adds for one row.
    """

    weights: int
    networks: int
    bytes: int
    macs: int | None = None
    one_row_s: float
    rows_per_s: float


class Assessment(Summary):
    """All that is known of a model's quality.

    Attributes:
        version: The format's version.
        confusion: For classes.
        calibration: For classes.
        threshold: With two classes, the probability from which `positive` is
            predicted, if it was fitted.
        answers: For each target of a multi-label task.
        residuals: For each numeric target.
        importances: The inputs that matter most come first.
        cost: Size and speed.

    Example:
        >>> assessment = read_assessment(Path("runs/churn"))
        >>> assessment.scores["model"].figures["accuracy"].value
    """

    version: int = VERSION
    confusion: Confusion | None = None
    calibration: Calibration | None = None
    threshold: float | None = None
    answers: list[Answers] = []
    residuals: list[Residuals] = []
    importances: list[Importance] = []
    cost: Cost | None = None

    def summary(self) -> Summary:
        return Summary(**{name: getattr(self, name) for name in Summary.model_fields})

    def to_json(self) -> bytes:
        return self.model_dump_json(indent=1).encode()


def read_assessment(folder: Path) -> Assessment | None:
    """A run folder's assessment. A fighter's run has none, and nor has an older one."""
    file = folder / ASSESSMENT
    if not file.is_file():
        return None
    try:
        fields = json.loads(file.read_bytes())
        version = int(fields["version"])
    except (ValueError, KeyError, TypeError) as error:
        raise AssessmentError(f"{file} is damaged ({error!r}).") from error
    require_format(file, "assessment", version, VERSION, AssessmentError)
    try:
        return Assessment.model_validate(fields)
    except ValueError as error:
        raise AssessmentError(f"{file} is damaged: {error}") from error
