"""The names and units of the metric that a search aims at, and of its loss."""

from typing import NamedTuple

from catneuro.assessment.record import FIGURE_TITLES
from catneuro.report.words import shortened

_IN_UNITS = ("rmse", "mae")
_FROM_ONE = ("accuracy", "balanced_accuracy", "f1", "roc_auc", "r2")
_METRIC_NAMES = FIGURE_TITLES | {
    "log_loss": "log-loss",
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
}


class Loss(NamedTuple):
    """How to show the loss by which a search ranks its candidates.

    Attributes:
        name: Its name within a sentence.
        scale: The factor from a stored loss to the one of that name.
    """

    name: str
    scale: float = 1.0


FIGHTER_LOSS = Loss("divergence from the policy table")


def metric_name(metric: str) -> str:
    """A metric's name within a sentence. One that is not built in keeps its own."""
    return _METRIC_NAMES.get(metric) or shortened(metric)


def loss_of(metric: str, target_scale: float | None) -> Loss:
    """The loss that goes with a metric.

    A search stores RMSE and MAE in the targets' standard deviations. `target_scale` is
    that deviation, or None if the targets have several.
    """
    name = metric_name(metric)
    if metric in _IN_UNITS:
        if target_scale is None:
            return Loss(f"{name} in standard deviations")
        return Loss(name, target_scale)
    if metric in _FROM_ONE:
        return Loss(f"1 \N{MINUS SIGN} {name}")
    if metric in _METRIC_NAMES:
        return Loss(name)
    return Loss(f"loss by {name}")
