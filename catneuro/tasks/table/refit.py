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
from catneuro_base import clock

# The refit's share of the budget.
_SHARE = 0.36
_SHARE_AFTER_FOLDS = 0.24
# Fewer validation rows than this share of the training rows would add too little.
_WORTH_FROM_SHARE = 0.09
_LEAST_EPOCHS = 5
# A network is refitted, in a hurry, if it has this share of the time that it needs.
_LEAST_TIME_SHARE = 0.7


class Refit:
    """Plans the refit, and carries it out.

    Args:
        trainer: Trains the networks.
        linear: Fits the linear model.
        config: The settings, sized to the table.
        pool: The threads that train.
    """

    def __init__(
        self,
        trainer: FinalistTrainer,
        linear: LinearFinalist,
        config: TableConfig,
        pool: Executor,
    ) -> None:
        self._trainer = trainer
        self._linear = linear
        self._config = config
        self._pool = pool
        # The latest rows may show what no earlier one does, such as a new category.
        self._is_needed = bool(config.roles.time)

    def share(self, best: Trained, total_s: float) -> float:
        """Its share of the budget: 0 if it would add few rows or lack the time."""
        if not self._config.finalists.refit:
            return 0.0
        splits = self._trainer.splits
        share = _SHARE if len(splits) == 1 else _SHARE_AFTER_FOLDS
        share = min(share, (1 - (self._config.search_share or 0)) / 2)
        if self._is_needed:
            return share
        if len(splits[0].validation) < _WORTH_FROM_SHARE * len(splits[0].train):
            return 0.0
        if total_s == math.inf:
            return share
        least_s = _LEAST_EPOCHS * self._trainer.epoch_s(best)
        return share if least_s < share * total_s else 0.0

    def linear_twin(self, member: Member) -> Member:
        return self._linear.refitted(member, self._trainer.known_rows)

    def run(
        self,
        chosen: Sequence[Member],
        most: int,
        fits: Fits,
        deadline: float,
        report: Report,
    ) -> list[Member]:
        """Refit the chosen in turn, until there are `most` or no more would fit.

        If time runs out first, the chosen themselves fill what room is left.
        """
        wanted = list(itertools.islice(itertools.cycle(chosen), most))
        while len(wanted) > 1 and not fits(ensemble_of(wanted)):
            wanted.pop()

        def refit(number: int) -> Member | None:
            member = wanted[number]
            if member.linear:
                return self.linear_twin(member)
            is_needed = self._is_needed and number == 0
            if is_needed or self._has_time(member, deadline):
                return self._trainer.refitted(member, number, deadline)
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
            if len(joined) <= most and fits(ensemble_of(joined)):
                members = joined
        return sorted(members, key=lambda each: each.loss)

    def _has_time(self, member: Member, deadline: float) -> bool:
        if deadline == math.inf:
            return True
        trainer = self._trainer
        growth = len(trainer.known_rows) / len(trainer.splits[0].train)
        needed_s = growth * member.epochs * trainer.epoch_s(member.trained)
        return _LEAST_TIME_SHARE * needed_s < deadline - clock.now()
