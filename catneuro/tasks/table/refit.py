"""Training the chosen networks again, on the validation rows too."""

import itertools
import math
from collections.abc import Sequence
from concurrent.futures import Executor

from catneuro.runs.evolve import Trained
from catneuro.runs.progress import Report
from catneuro.runs.workers import worker_count
from catneuro.tasks.table.config import TableConfig
from catneuro.tasks.table.linear import LinearFinalist
from catneuro.tasks.table.members import FinalistTrainer, Fits, Member, ensemble_of
from catneuro.training.ensemble import blend
from catneuro_base import clock

# The refit's share of the budget.
_ENSEMBLE_SHARE = 0.32
_SINGLE_SHARE = 0.12
# Fewer validation rows than this share of the training rows would add too little.
_WORTH_FROM_SHARE = 0.09
_LEAST_EPOCHS = 5
# A network is refitted, in a hurry, if it has this share of the time that it needs.
_LEAST_TIME_SHARE = 0.7


class Refit:
    """Plans the refit, and carries it out.

    Args:
        config: The settings, sized to the table.
        linear: Refits the linear model.
        pool: The threads that train.
        fits: Whether a model keeps to the limits.
    """

    def __init__(
        self,
        config: TableConfig,
        linear: LinearFinalist,
        pool: Executor,
        fits: Fits,
    ) -> None:
        self._config = config
        self._linear = linear
        self._pool = pool
        self._fits = fits
        # The latest rows may show what no earlier one does, such as a new category.
        self._is_needed = bool(config.roles.time)

    def share(self, trainer: FinalistTrainer, best: Trained, total_s: float) -> float:
        """Its share of the budget: 0 if it would add few rows or lack the time."""
        settings = self._config.finalists
        if not settings.refit:
            return 0.0
        two_fit = self._fits(blend([(best.network, {}, 1.0)] * 2)[0])
        share = _ENSEMBLE_SHARE if settings.networks > 1 and two_fit else _SINGLE_SHARE
        share /= len(trainer.splits) ** 0.5
        share = min(share, (1 - (self._config.search_share or 0)) / 2)
        if self._is_needed:
            return share
        split = trainer.splits[0]
        if len(split.validation) < _WORTH_FROM_SHARE * len(split.train):
            return 0.0
        if total_s == math.inf:
            return share
        least_s = _LEAST_EPOCHS * trainer.epoch_s(best)
        return share if least_s < share * total_s else 0.0

    def run(
        self,
        trainer: FinalistTrainer,
        chosen: Sequence[Member],
        most: int,
        deadline: float,
        report: Report,
    ) -> list[Member]:
        """Refit the chosen in turn, until there are `most`.

        If time runs out first, the chosen themselves fill what room is left.
        """
        wanted = list(itertools.islice(itertools.cycle(chosen), most))
        while len(wanted) > 1 and not self._fits(ensemble_of(wanted)):
            wanted.pop()

        def refit(number: int) -> Member | None:
            member = wanted[number]
            if member.linear:
                return self._linear.refitted(member, trainer.known_rows)
            is_needed = self._is_needed and number == 0
            if is_needed or self._has_time(trainer, member, deadline):
                return trainer.refitted(member, number, deadline)
            return None

        twins: list[Member | None] = []
        wave = worker_count(self._config.workers)
        for start in range(0, len(wanted), wave):
            twins += self._pool.map(refit, range(len(wanted))[start : start + wave])
            done = sum(each is not None for each in twins)
            report(len(twins) / len(wanted), f"{done} networks")
        members = [each for each in twins if each]
        if self._is_needed and any(not each.linear for each in members):
            return members
        # Those that were not refitted come first.
        for number in sorted(range(len(chosen)), key=lambda at: bool(twins[at])):
            joined = [*members, chosen[number]]
            if len(joined) <= most and self._fits(ensemble_of(joined)):
                members = joined
        return sorted(members, key=lambda each: each.loss)

    def _has_time(
        self, trainer: FinalistTrainer, member: Member, deadline: float
    ) -> bool:
        if deadline == math.inf:
            return True
        growth = len(trainer.known_rows) / len(trainer.splits[0].train)
        needed_s = growth * member.epochs * trainer.epoch_s(member.trained)
        return _LEAST_TIME_SHARE * needed_s < deadline - clock.now()
