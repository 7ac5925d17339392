"""Which inputs matter: how much the loss rises when one is shuffled among the rows."""

from collections.abc import Callable, Sequence

import numpy as np

from catneuro.assessment.bootstrap import Bootstrap, figure_of
from catneuro.assessment.figures import loss_samples
from catneuro.assessment.record import Importance
from catneuro.assessment.truth import Truth

MOST_INPUTS = 50
"""Of a wider matrix, the columns that correlate most with the predictions are tried."""


def importances(
    truth: Truth,
    inputs: np.ndarray,
    predict: Callable[[np.ndarray], np.ndarray],
    names: Sequence[str],
) -> list[Importance]:
    """The permutation importance of each input, the highest first.

    Args:
        truth: The targets of the rows.
        inputs: Their inputs. The second axis holds the columns or channels.
        predict: Gives probabilities or values for such inputs.
        names: The name of each column or channel. Those of one name are shuffled
            together.
    """
    bootstrap = Bootstrap(truth)
    predictions = predict(inputs)
    unshuffled = loss_samples(truth, predictions, bootstrap)
    places_of: dict[str, list[int]] = {}
    for place, name in enumerate(names):
        places_of.setdefault(name, []).append(place)
    tried = list(places_of)
    if len(tried) > MOST_INPUTS and inputs.ndim == 2:
        correlations = _correlations(inputs, predictions)
        tried.sort(key=lambda name: -correlations[places_of[name]].max())
        tried = tried[:MOST_INPUTS]
    order = np.random.default_rng(0).permutation(len(inputs))
    shuffled = inputs.copy()
    found = []
    for name in tried:
        places = places_of[name]
        shuffled[:, places] = inputs[:, places][order]
        losses = loss_samples(truth, predict(shuffled), bootstrap)
        shuffled[:, places] = inputs[:, places]
        if rise := figure_of(losses - unshuffled):
            found.append(Importance(name=name, rise=rise))
    return sorted(found, key=lambda each: -each.rise.value)


def _correlations(inputs: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """For each column, the size of its strongest correlation with any output."""

    def unit(matrix: np.ndarray) -> np.ndarray:
        matrix = np.nan_to_num(matrix).astype(float)
        matrix -= matrix.mean(0)
        lengths = np.linalg.norm(matrix, axis=0)
        return matrix / np.where(lengths > 0, lengths, 1)

    return np.abs(unit(inputs).T @ unit(predictions)).max(1)
