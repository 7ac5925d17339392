"""Which members make the model that is handed over."""

from collections.abc import Sequence

from catneuro.search.ranking import fronts
from catneuro.tasks.table.members import (
    FinalistTrainer,
    Fits,
    Member,
    ensemble_of,
)

# A further network may raise an ensemble's validation loss by this share: it is noise.
_HARMLESS = 0.002


def front_of(members: Sequence[Member]) -> list[Member]:
    """Those that no other beats in both loss and size, the lowest loss first."""
    ordered = sorted(members, key=lambda each: each.loss)
    numbers = fronts(
        [each.loss for each in ordered],
        [each.trained.network.weight_count for each in ordered],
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
