"""Which members make the model that is handed over."""

from collections.abc import Sequence

import numpy as np

from catneuro.data.outputs import row_losses
from catneuro.genome.limits import Limit
from catneuro.search.ranking import fronts
from catneuro.tasks.table.members import (
    FinalistTrainer,
    Fits,
    Member,
    ensemble_of,
    size_of,
)

# A further network may raise an ensemble's validation loss by this share: it is noise.
_HARMLESS = 0.002
# A smaller model may have a validation loss that is higher by this share.
_NEAR = 0.01
# A smaller ensemble must be this many times smaller, since the refit enlarges only the
# best one, which gains more than the validation rows show.
_WORTHWHILE = 3
# The best of many candidates may seem this many standard errors better than it is, on
# the rows that ranked them.
_LUCK = 2.0
_ENOUGH_ROWS = 600


def front_of(members: Sequence[Member], limits: Sequence[Limit] = ()) -> list[Member]:
    """Those that no other beats in loss, size and each limited cost, the best first."""
    ordered = sorted(members, key=lambda each: each.loss)
    numbers = fronts(
        [each.loss for each in ordered],
        [each.trained.network.weight_count for each in ordered],
        *(
            [limit.measure(each.trained.network) for each in ordered]
            for limit in limits
        ),
    )
    return [each for each, number in zip(ordered, numbers, strict=True) if number == 0]


def most_accurate(
    trainer: FinalistTrainer, members: Sequence[Member], most: int, fits: Fits
) -> list[Member]:
    """The best member, joined by each next best that fits and does no harm.

    Together they must beat it. The linear model is always tried, since it errs in other
    ways than the networks do.
    """
    best, *others = sorted(members, key=lambda each: each.loss)
    tried = [each for each in others if each.linear]
    tried += [each for each in others if not each.linear][: 2 * most]
    chosen = [best]
    loss = best.loss
    for other in tried:
        joined = [*chosen, other]
        if len(joined) <= most and fits(ensemble_of(joined)):
            joint = trainer.loss(trainer.outputs(joined))
            if joint < min(loss + _HARMLESS * abs(loss), best.loss):
                chosen = joined
                loss = joint
    return chosen


def smallest_within_noise(
    trainer: FinalistTrainer,
    members: Sequence[Member],
    best: Sequence[Member],
    most: int,
) -> list[Member] | None:
    """The smallest model that the validation rows cannot tell from `best`, if any.

    Single members are tried, and ensembles under ever lower limits.
    """
    yardstick = _Yardstick(trainer, best)
    limit = size_of(best) / _WORTHWHILE
    small = [each for each in members if size_of([each]) <= limit]
    found = [[each] for each in front_of(members) if yardstick.is_near([each])]
    while small:
        ensemble = most_accurate(trainer, small, most, _at_most(limit))
        if not yardstick.is_near(ensemble):
            break
        found.append(ensemble)
        limit = size_of(ensemble) / 2
        small = [each for each in small if size_of([each]) <= limit]
    return min(found, key=size_of, default=None)


def linear_unless_beaten(
    trainer: FinalistTrainer, members: Sequence[Member], best: Sequence[Member]
) -> list[Member] | None:
    """The linear model, if the lead of `best` may be only the luck of few rows.

    That can be so if there is one small fold, on which the search also ranked.
    """
    if len(trainer.splits) > 1 or trainer.held.size >= _ENOUGH_ROWS:
        return None
    linear = [each for each in members if each.linear]
    if linear and _Yardstick(trainer, best).is_within(trainer.outputs(linear), _LUCK):
        return linear
    return None


def _at_most(weights: float) -> Fits:
    return lambda network: network.weight_count <= weights


class _Yardstick:
    """Holds models against the best one, row by row."""

    def __init__(self, trainer: FinalistTrainer, best: Sequence[Member]) -> None:
        self._trainer = trainer
        outputs = trainer.outputs(best)
        self._loss = trainer.loss(outputs)
        self._row_losses = self._by_row(outputs)

    def _by_row(self, outputs: np.ndarray) -> np.ndarray:
        """Each row's training loss. Unlike any metric, it gives a standard error."""
        targets = self._trainer.held.targets
        return row_losses(self._trainer.problem.loss, outputs, targets.astype(float))

    def is_near(self, members: Sequence[Member]) -> bool:
        """Whether it is within 1% in the metric, and within one standard error."""
        outputs = self._trainer.outputs(members)
        if not self._trainer.loss(outputs) <= self._loss + _NEAR * abs(self._loss):
            return False
        return self.is_within(outputs, standard_errors=1)

    def is_within(self, outputs: np.ndarray, standard_errors: float) -> bool:
        gaps = self._by_row(outputs) - self._row_losses
        shares = self._trainer.held.sample_weight.prod(1, dtype=float)
        shares /= shares.sum()
        mean = (shares * gaps).sum()
        error = np.sqrt(((shares * (gaps - mean)) ** 2).sum())
        return bool(mean <= standard_errors * error)
