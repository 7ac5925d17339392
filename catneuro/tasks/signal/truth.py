"""The targets of a search's examples, as the assessment takes them."""

import numpy as np

from catneuro.assessment.truth import Truth
from catneuro.data.signals.dataset import SignalDataset
from catneuro.tasks.table.evaluation import class_names
from catneuro.training.metrics import in_units


def truth_of(dataset: SignalDataset, rows: np.ndarray, own_units: bool = True) -> Truth:
    """Without `own_units`, a regression's values stay standardised."""
    target = dataset.schema.target
    values = dataset.rows.targets[rows]
    if own_units and not target.classes:
        values = in_units(target, values)
    return Truth(
        values,
        class_names(target) or target.names,
        bool(target.classes),
        dataset.rows.sample_weight[rows].prod(1),
        dataset.division.units[rows],
    )
