"""Who enters each round of the finalists. Each function takes them best first."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from catneuro.genome.signal_breeder import stages_of
from catneuro.genome.signal_designs import heavy_augmentation, usual_augmentation
from catneuro.genome.signal_genes import SignalSpaceSettings
from catneuro.genome.signal_lowering import augmentation_of, with_augmentation
from catneuro.network.values import Weights
from catneuro.ops.signal_cells import Augmentation
from catneuro.runs.evolve import Trained

_MOST_OF_A_LAYOUT = 2
_STRONGER = 1.7
_WEAKER = 0.4
_STRONGER_STILL = 1.4


@dataclass(frozen=True)
class Contender:
    """A finalist, as far as it has trained.

    Attributes:
        trained: The candidate, with the augmentation that it now trains with.
        weights: Its weights on each fold that it has trained on.
        epochs: The passes that it has made so far.
        outputs: Its outputs for those folds' validation rows, one after the other.
        loss: Their loss.
        final: Its weights after a last course on the validation rows too.
    """

    trained: Trained
    weights: list[Weights]
    epochs: float
    outputs: np.ndarray
    loss: float
    final: Weights | None = None

    @property
    def augmentation(self) -> Augmentation:
        return augmentation_of(self.trained.assembly)


def _varied(contender: Contender, augmentation: Augmentation) -> Contender:
    assembly = with_augmentation(contender.trained.assembly, augmentation)
    return replace(contender, trained=replace(contender.trained, assembly=assembly))


def _distinct(contenders: Sequence[Contender]) -> list[Contender]:
    by_key: dict[object, Contender] = {}
    for each in contenders:
        key = (each.trained.number, each.augmentation)
        by_key.setdefault(key, each)
    return list(by_key.values())


def _layout(trained: Trained) -> tuple[object, ...]:
    """What close relatives have in common."""
    stages = stages_of(trained.assembly.blueprint).values()
    return tuple((stage.species, stage.reduction) for stage in stages)


def shortlist(best: Sequence[Trained], count: int) -> list[Trained]:
    """The best candidates, but no third of one layout while there are other layouts.

    Close relatives share their luck on the validation rows, so more would add little.
    """
    seen: Counter[object] = Counter()
    is_surplus = {}
    for each in best:
        seen[_layout(each)] += 1
        is_surplus[each.number] = seen[_layout(each)] > _MOST_OF_A_LAYOUT
    return sorted(best, key=lambda each: is_surplus[each.number])[:count]


def first_round(
    ranked: Sequence[Contender], space: SignalSpaceSettings
) -> list[Contender]:
    """All as they are, and the best also with the usual and with heavy augmentation.

    If time is short, only the first few enter.
    """
    best = ranked[0]
    usual = _varied(best, usual_augmentation(space))
    heavy = _varied(best, heavy_augmentation(space))
    return _distinct([best, *ranked[1:2], usual, heavy, *ranked[2:]])


def second_round(
    ranked: Sequence[Contender], space: SignalSpaceSettings
) -> list[Contender]:
    """The best with other amounts of augmentation, and the next network beside it."""
    best = ranked[0]
    own = best.augmentation
    stronger = own.times(_STRONGER)
    entrants = [best, _varied(best, stronger)]
    rivals = [each for each in ranked if each.trained.number != best.trained.number]
    for rival in rivals[:1]:
        other = stronger if rival.augmentation == own else own
        entrants += [rival, _varied(rival, other)]
    entrants.append(_varied(best, own.times(_WEAKER)))
    if "flip" in (space.augmentations or ()):
        entrants.append(_varied(best, replace(own, flip=not own.flip)))
    elif "offset" in (space.augmentations or ()):
        entrants.append(
            _varied(best, replace(own, offset=min(3 * own.offset, 0.5) or 0.1))
        )
    return _distinct(entrants)


def third_round(
    ranked: Sequence[Contender], space: SignalSpaceSettings
) -> list[Contender]:
    """The best two. But if more augmentation has just won, more still is tried."""
    best = ranked[0]
    amounts = [
        sum(each.augmentation.strengths.values())
        for each in ranked
        if each.trained.number == best.trained.number
    ]
    if amounts[0] > max(amounts[1:], default=amounts[0]):
        return _distinct(
            [best, _varied(best, best.augmentation.times(_STRONGER_STILL))]
        )
    return list(ranked[:2])


ROUNDS = (first_round, second_round, third_round)
