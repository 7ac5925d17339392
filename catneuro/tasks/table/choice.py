"""Which members make the model that is handed over."""

from collections.abc import Sequence

import numpy as np

from catneuro.data.outputs import row_losses
from catneuro.genome.limits import Limit
from catneuro.search.ranking import fronts
from catneuro.tasks.table.config import TableConfig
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
# A student's validation loss is from a short trial, and the networks' is the best of
# many. So a student is expected to be as good even if its loss is this much higher.
_STUDENTS_HANDICAP = 0.015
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


def choose(
    trainer: FinalistTrainer, members: Sequence[Member], config: TableConfig, fits: Fits
) -> list[Member]:
    """The members of the model: one student, the linear model, or other networks."""
    linear = [each for each in members if each.linear]
    students = [each for each in members if each.is_student]
    others = [each for each in members if not each.is_student]
    best = most_accurate(trainer, others, config.finalists.networks, fits)
    if students:
        leader = min(students, key=lambda each: each.loss)
        if _is_as_good(trainer, leader, best, config.wants_small):
            best = [leader]
            members = [*students, *linear]
    yardstick = _Yardstick(trainer, best)
    # With one small fold, on which the search also ranked, a lead may be only luck.
    has_few_rows = len(trainer.splits) == 1 and trainer.held.size < _ENOUGH_ROWS
    if linear and has_few_rows and yardstick.is_within_errors(linear, _LUCK):
        return linear
    if not config.wants_small:
        return best
    near = [[each] for each in front_of(members) if yardstick.is_near([each], _NEAR)]
    return min([best, *near], key=size_of)


def _is_as_good(
    trainer: FinalistTrainer, student: Member, best: Sequence[Member], wants_small: bool
) -> bool:
    """Whether the student is to be handed over rather than the best other model."""
    yardstick = _Yardstick(trainer, best)
    if size_of(best) < size_of([student]):
        return yardstick.is_within_share([student], 0.0)
    if yardstick.is_within_share([student], _STUDENTS_HANDICAP):
        return True
    if not wants_small:
        return False
    is_close = yardstick.is_within_share([student], 2 * _STUDENTS_HANDICAP)
    return is_close or yardstick.is_within_errors([student], _LUCK)


class _Yardstick:
    """Holds models against the best one, row by row."""

    def __init__(self, trainer: FinalistTrainer, best: Sequence[Member]) -> None:
        self._trainer = trainer
        self._loss = trainer.loss(trainer.outputs(best))
        self._row_losses = self._by_row(best)

    def _by_row(self, members: Sequence[Member]) -> np.ndarray:
        """Each row's training loss. Unlike any metric, it gives a standard error."""
        trainer = self._trainer
        targets = trainer.held.targets.astype(float)
        return row_losses(trainer.problem.loss, trainer.outputs(members), targets)

    def is_near(self, members: Sequence[Member], share: float) -> bool:
        """Whether it is within that share in the metric, and one standard error."""
        is_close = self.is_within_share(members, share)
        return is_close and self.is_within_errors(members, 1)

    def is_within_share(self, members: Sequence[Member], share: float) -> bool:
        loss = self._trainer.loss(self._trainer.outputs(members))
        return loss <= self._loss + share * abs(self._loss)

    def is_within_errors(self, members: Sequence[Member], count: float) -> bool:
        """Whether its training loss is higher by at most so many standard errors."""
        gaps = self._by_row(members) - self._row_losses
        shares = self._trainer.held.sample_weight.prod(1, dtype=float)
        shares /= shares.sum()
        mean = (shares * gaps).sum()
        error = np.sqrt(((shares * (gaps - mean)) ** 2).sum())
        return bool(mean <= count * error)
