"""What a signal's model is held against: plain models on summaries of the examples."""

from collections.abc import Callable, Sequence

import numpy as np

from catneuro.assessment.baselines import fit_baselines
from catneuro.assessment.constant import Baseline
from catneuro.assessment.linear import Features, LinearModel
from catneuro.assessment.record import Predictor
from catneuro.assessment.truth import at_most
from catneuro.data.rows import Split
from catneuro.data.signals.dataset import SignalDataset
from catneuro.data.signals.summaries import summaries
from catneuro.tasks.signal.truth import truth_of
from catneuro.training.metrics import in_units

BASELINE_SHARE = 0.005
"""The share of the budget for each of the two baselines that learn."""

_TRAINING_ROWS = 5000
_TUNING_ROWS = 1250


def baselines_of(
    dataset: SignalDataset,
    folds: Sequence[Split],
    features: Callable[[np.ndarray], np.ndarray],
    planned_s: float,
) -> dict[Predictor, Baseline]:
    """Their predictions for the test rows, or else for those folds' validation rows.

    Args:
        dataset: The examples.
        folds: The folds on which the model was scored.
        features: What the network reads of a matrix of raw rows.
        planned_s: The budget that the work is sized for.
    """
    train = at_most(folds[0].train, _TRAINING_ROWS)
    tuning = at_most(folds[0].validation, _TUNING_ROWS)
    if len(folds[0].test):
        plans = [(np.union1d(train, tuning), folds[0].test)]
    else:
        plans = [
            (at_most(each.train, _TRAINING_ROWS), each.validation) for each in folds
        ]
    used = np.unique(np.concatenate([rows for plan in plans for rows in plan]))
    place = used.searchsorted
    numbers = summaries(features(dataset.rows.dense[used]))
    seconds = BASELINE_SHARE * planned_s / len(plans)
    truth = truth_of(dataset, used, own_units=False)
    linear = LinearModel(Features(numbers), truth, seconds)
    penalty, _ = linear.tune([(place(train), place(tuning))])
    by_fold = [
        fit_baselines(linear, penalty, place(known), place(scored), seconds)
        for known, scored in plans
    ]
    target = dataset.schema.target
    baselines = {}
    for name, first in by_fold[0].items():
        predictions = np.vstack([each[name].predictions for each in by_fold])
        if not target.classes:
            predictions = in_units(target, predictions)
        baselines[name] = Baseline(predictions, first.training_rows)
    return baselines
