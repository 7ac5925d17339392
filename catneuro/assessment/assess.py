"""From predictions and true targets to an assessment."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import expit

from catneuro.assessment import details
from catneuro.assessment.bootstrap import Bootstrap, figure_of, share_of
from catneuro.assessment.constant import Baseline
from catneuro.assessment.figures import (
    Samples,
    class_figures,
    defined_mean,
    exact_matches,
    predicted_labels,
    value_figures,
    yes_no_figures,
)
from catneuro.assessment.record import (
    LOWER_IS_BETTER,
    Assessment,
    AssessmentError,
    Difference,
    Figure,
    Part,
    Predictor,
    Scores,
    Standing,
)
from catneuro.assessment.truth import Truth
from catneuro.assessment.verdicts import verdicts_on

# Fewer rows may hold none of the hard cases that tell two good models apart.
_NEGLIGIBLE_LOG_LOSS = 0.003
_FEWEST_ROWS_TO_RANK = 20


class _Measured:
    """One predictor's figures, on the rows and on each resample."""

    def __init__(
        self,
        truth: Truth,
        predictions: np.ndarray,
        offsets: Sequence[float],
        bootstrap: Bootstrap,
    ) -> None:
        self._effective_rows = bootstrap.effective_rows
        self._by_target: dict[str, Samples] = {}
        predictions = _as_matrix(truth, predictions)
        if truth.has_one_class:
            self.samples = class_figures(truth, predictions, offsets, bootstrap)
            return
        if truth.multi_label:
            columns = yes_no_figures(truth, predictions, offsets, bootstrap)
        else:
            columns = value_figures(truth, predictions, bootstrap)
        self.samples = {name: defined_mean(each) for name, each in columns.items()}
        if truth.multi_label:
            matches = exact_matches(truth, predictions, offsets)
            self.samples["exact_match"] = bootstrap.means(matches)
        if len(truth.names) > 1:
            for place, target in enumerate(truth.names):
                own = {name: each[:, place] for name, each in columns.items()}
                self._by_target[target] = own

    def _figures(self, samples: Samples, judged_by: str) -> dict[str, Figure]:
        figures = {}
        for name, values in samples.items():
            figure = figure_of(values)
            if figure is None or (name == "balanced_accuracy" and name != judged_by):
                continue
            if name in ("accuracy", "exact_match") and figure.low is None:
                figure = share_of(figure.value, self._effective_rows)
            figures[name] = figure
        return figures

    def scores(self, judged_by: str) -> Scores:
        by_target = {
            target: self._figures(samples, judged_by)
            for target, samples in self._by_target.items()
        }
        figures = self._figures(self.samples, judged_by)
        return Scores(figures=figures, by_target=by_target)


def _as_matrix(truth: Truth, predictions: np.ndarray) -> np.ndarray:
    return np.asarray(predictions, float).reshape(truth.values.shape)


def _usual_judge(truth: Truth) -> str:
    """Several targets have different units, so they are compared by R²."""
    if not truth.classifies and len(truth.names) > 1:
        return "r2"
    return truth.loss_name


def _difference(first: _Measured, second: _Measured, name: str) -> Difference | None:
    gaps = first.samples[name] - second.samples[name]
    figure = figure_of(gaps)
    if figure is None:
        return None
    if figure.low is None and len(gaps) > 1:
        # The same lead in every resample, as a perfect model has over a constant.
        figure = Figure(value=figure.value, low=figure.value, high=figure.value)
    standing: Standing = "level"
    if figure.low is not None and figure.high is not None:
        if figure.high < 0:
            standing = "better" if name in LOWER_IS_BETTER else "worse"
        elif figure.low > 0:
            standing = "worse" if name in LOWER_IS_BETTER else "better"
    return Difference(name=name, figure=figure, standing=standing)


def _is_negligible(difference: Difference) -> bool:
    """Two models that are nearly sure of every row differ surely, but by nothing."""
    is_worse = difference.name == "log_loss" and difference.standing == "worse"
    return is_worse and difference.figure.value < _NEGLIGIBLE_LOG_LOSS


def compare(
    truth: Truth,
    first: np.ndarray,
    second: np.ndarray,
    judged_by: str | None = None,
    offsets: tuple[Sequence[float], Sequence[float]] = ((), ()),
) -> Difference:
    """How the first predictions stand against the second, on the same rows.

    `judged_by` names a figure. By default it is the loss, or R² for several targets.
    `offsets` are each model's, as in `assess`.
    """
    bootstrap = Bootstrap(truth)
    name = judged_by or _usual_judge(truth)
    one = _Measured(truth, first, offsets[0], bootstrap)
    other = _Measured(truth, second, offsets[1], bootstrap)
    difference = _difference(one, other, name)
    if difference is None:
        raise AssessmentError(f"On these {len(truth):,} rows, {name} is undefined.")
    return difference


def assess(
    truth: Truth,
    predictions: np.ndarray,
    baselines: Mapping[Predictor, Baseline],
    part: Part = "test",
    offsets: Sequence[float] = (),
    judged_by: str | None = None,
    is_linear: bool = False,
) -> Assessment:
    """A model's figures beside its baselines', with verdicts and where it errs.

    The caller may add `importances`, `cost` and further verdicts with `model_copy`.

    Args:
        truth: The targets, in their own units.
        predictions: The model's probabilities or values, in the shape of the targets.
        baselines: Their predictions for the same rows, in the same units.
        part: Which rows these are.
        offsets: What the model adds to its log-probabilities before it takes the
            likeliest class. The baselines get the same threshold.
        judged_by: The figure by which the model is held against the baselines. By
            default it is the loss, or R² for several targets.
        is_linear: Whether the model is itself linear, and so level with that baseline.
    """
    judged_by = judged_by or _usual_judge(truth)
    predictions = _as_matrix(truth, predictions)
    bootstrap = Bootstrap(truth)
    model = _Measured(truth, predictions, offsets, bootstrap)
    scores: dict[Predictor, Scores] = {"model": model.scores(judged_by)}
    for name, baseline in baselines.items():
        measured = _Measured(truth, baseline.predictions, offsets, bootstrap)
        difference = _difference(model, measured, judged_by)
        is_itself = is_linear and name == "linear"
        is_unclear = name != "constant" and len(truth) < _FEWEST_ROWS_TO_RANK
        if difference and (is_itself or is_unclear or _is_negligible(difference)):
            difference = difference.model_copy(update={"standing": "level"})
        against = {"training_rows": baseline.training_rows, "difference": difference}
        scores[name] = measured.scores(judged_by).model_copy(update=against)
    is_binary = truth.has_one_class and len(truth.names) == 2
    assessment = Assessment(
        part=part,
        rows=len(truth),
        loss=truth.loss_name,
        positive=truth.names[1] if is_binary else None,
        scores=scores,
    )
    found: dict[str, object] = {"verdicts": verdicts_on(assessment, truth)}
    if truth.multi_label:
        found["answers"] = details.answers(truth, predictions, offsets)
        found["calibration"] = details.yes_no_calibration(truth, predictions)
    elif truth.classifies:
        labels = predicted_labels(predictions, offsets)
        found["confusion"] = details.confusion(truth, labels)
        found["calibration"] = details.calibration(truth, predictions)
    else:
        found["residuals"] = details.residuals(truth, predictions)
    if is_binary and offsets:
        found["threshold"] = float(expit(offsets[0] - offsets[1]))
    return assessment.model_copy(update=found)
