"""The actions that one cycle tries, and their rollouts, a batch at a time."""

from collections.abc import Sequence
from concurrent.futures import Executor, Future
from typing import NamedTuple

import numpy as np

from fightingice_bridge.choices import CHOICE_COUNT
from policy.actors import Played
from policy.rollouts import UNTRIED
from policy.selection import Selection, coarse_keys


class Tried(NamedTuple):
    """Observations, with the values that rollouts gave to some of their choices."""

    slots: np.ndarray
    values: np.ndarray
    action_values: np.ndarray  # NaN where a choice was not tried


class Trials:
    """Chooses the actions to try in the actors' decisions, and deals them into batches.

    Args:
        played: What each actor collected.
        selection: Chooses the actions.
        batches: Their number. Each has a random part of every actor's decisions.
        rng: For the choices and the batches.

    Attributes:
        action_values: The values of the chosen actions, in the order of the choice.
            Those of a batch are there once its `results` have been taken.

    Example:
        >>> trials = Trials(played, selection, 4, rng)
        >>> tried = trials.results(0, trials.start(0, pool))
    """

    def __init__(
        self,
        played: Sequence[Played],
        selection: Selection,
        batches: int,
        rng: np.random.Generator,
    ) -> None:
        self._played = played
        counts = [len(each.logits) for each in played]
        self._first_rows = np.cumsum([0, *counts[:-1]])
        # For each actor, and then for each batch, the actor's own rows.
        self._rows = [
            [np.sort(part) for part in np.array_split(rng.permutation(count), batches)]
            for count in counts
        ]
        keys = np.empty(0)
        if selection.needs_keys:
            keys = np.concatenate(
                [
                    coarse_keys(each.states, np.arange(count), each.rosters)
                    for each, count in zip(played, counts, strict=True)
                ]
            )
        logits = np.concatenate([each.logits for each in played])
        legal = np.concatenate([each.decisions.legal for each in played])
        self._choices = selection.choose(logits, legal, keys, rng)
        self.action_values = np.full(self._choices.shape, np.nan, np.float32)

    def _parts(self, batch: int) -> list[tuple[Played, np.ndarray, np.ndarray]]:
        """Each actor, with its rows in a batch as it counts them, and among all."""
        actors = zip(self._played, self._rows, self._first_rows, strict=True)
        return [(each, own[batch], first + own[batch]) for each, own, first in actors]

    def start(self, batch: int, pool: Executor) -> list[Future[np.ndarray]]:
        """Give the pool a batch's rollouts."""
        return [
            pool.submit(played.action_values, own, self._choices[rows])
            for played, own, rows in self._parts(batch)
        ]

    def results(self, batch: int, started: Sequence[Future[np.ndarray]]) -> Tried:
        """Wait for the rollouts that `start` began for a batch."""
        parts = self._parts(batch)
        rows = np.concatenate([rows for _, _, rows in parts])
        action_values = np.concatenate([each.result() for each in started])
        self.action_values[rows] = action_values
        choices = self._choices[rows]
        row, column = np.nonzero(choices != UNTRIED)
        by_choice = np.full((len(rows), CHOICE_COUNT), np.nan, np.float32)
        by_choice[row, choices[row, column]] = action_values[row, column]
        return Tried(
            np.concatenate([each.decisions.slots[own] for each, own, _ in parts]),
            np.concatenate([each.decisions.values[own] for each, own, _ in parts]),
            by_choice,
        )
